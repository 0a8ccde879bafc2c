"""FlashMLA's dense decode, sparse FP8 decode and sparse prefill. Its tile schedule is made ahead of time, and so are
its lists, which name slots of the cache where Headroom's name tokens."""

import importlib
from typing import Any

import torch

from headroom_gpu.call import Call
from headroom_gpu.peers import FLASHMLA_LIBRARY, package_version
from headroom_gpu.peers.vllm_ops import call_by_name, operators

LAYOUT = "paged"
FEATURES = ("latent", "value_size", "scale", "ragged", "cached_tokens", "sparse", "fp8_cache")
PAGE_TOKENS = 64
_OWN = importlib.import_module("flash_mla") if package_version("flash-mla") else None


def supports(call: Call) -> str | None:
    sizes = (call.kv_heads, call.key_size, call.value_size, call.k.shape[2])
    if not call.latent or sizes != (1, 576, 512, PAGE_TOKENS):
        return "FlashMLA takes a latent cache in pages of 64: --heads N/1/576/512 --values latent"
    if torch.cuda.get_device_capability()[0] != 9:
        return "this adapter calls FlashMLA's kernels for Hopper"
    is_fp8 = call.k.dtype == torch.uint8
    if call.lists is None:
        return "without lists, FlashMLA only decodes a 16-bit cache" if is_fp8 or call.op != "decode" else None
    if _OWN is not None:
        return "the sparse kernels are called in vLLM's build of FlashMLA only"
    if call.op == "tpot" or is_fp8 != (call.op == "decode"):
        return "with lists, FlashMLA decodes an FP8 cache and prefills a 16-bit one"
    if call.top_block != 1 or call.lists.shape[2] % 128 or call.q_heads % 64 or call.dtype != torch.bfloat16:
        return "FlashMLA's sparse kernels take bf16, 64 or 128 heads, and lists of a multiple of 128 tokens"
    return None


def prepare(call: Call) -> Any:
    if _OWN is not None:
        return _OWN.get_mla_metadata(call.lengths, call.q_len * call.q_heads, 1)
    slots = _slots(call)
    return (slots, None, None) if call.op == "fmha" else (slots, *_in_vllm(call, slots, None, None)[2:])


def run(call: Call) -> Any:
    if _OWN is None:
        return _in_vllm(call, *call.state)[0].reshape_as(call.out)
    q, cache = _tensors(call)
    tables = (call.page_table, call.lengths, call.value_size, *call.state)
    return _OWN.flash_mla_with_kvcache(q, cache, *tables, softmax_scale=call.scale, causal=call.causal)[0].flatten(0, 1)


def _tensors(call: Call) -> tuple[torch.Tensor, torch.Tensor]:
    return call.q.unflatten(0, (call.batch, call.q_len)), call.k.flatten(1, 2).unsqueeze(2)


def _slots(call: Call) -> torch.Tensor | None:
    if call.lists is None or call.page_table is None:
        return None
    tokens = call.lists.long()
    requests = torch.repeat_interleave(call.q_offsets.diff().long())[:, None, None]
    slots = call.page_table[requests, tokens // PAGE_TOKENS] * PAGE_TOKENS + tokens % PAGE_TOKENS
    return slots.where(tokens >= 0, -1).int()


def _in_vllm(call: Call, slots: torch.Tensor | None, schedule: torch.Tensor | None, splits: torch.Tensor | None) -> Any:
    library = operators(FLASHMLA_LIBRARY)
    sparse = {"sm_scale": call.scale, "d_v": call.value_size}
    if call.op == "fmha":
        cache = call.k.flatten(0, 2).unsqueeze(1)
        return call_by_name(library.sparse_prefill_fwd, q=call.q, kv=cache, indices=slots, **sparse)
    q, cache = _tensors(call)
    planned = {"tile_scheduler_metadata": schedule, "num_splits": splits}
    if slots is not None:
        indices = slots.view(call.batch, call.q_len, -1)
        return call_by_name(library.sparse_decode_fwd, q=q, kv=cache, indices=indices, **sparse, **planned)
    return call_by_name(
        library.dense_decode_fwd,
        q=q,
        kcache=cache,
        head_size_v=call.value_size,
        seqlens_k=call.lengths,
        block_table=call.page_table,
        softmax_scale=call.scale,
        is_causal=call.causal,
        **planned,
    )
