"""FlashMLA's dense latent decode, with its tile schedule made ahead of time."""

import importlib
from typing import Any

import torch

from headroom_gpu.call import Call
from headroom_gpu.peers import FLASHMLA_LIBRARY, package_version
from headroom_gpu.peers.vllm_ops import call_by_name, operators

LAYOUT = "paged"
FEATURES = ("latent", "value_size", "scale", "ragged", "cached_tokens")
_OWN = importlib.import_module("flash_mla") if package_version("flash-mla") else None


def supports(call: Call) -> str | None:
    if (call.op, call.latent, call.k.shape[1:], call.value_size) != ("decode", True, (1, 64, 576), 512):
        return "FlashMLA decodes a latent cache in pages of 64: --heads N/1/576/512 --values latent"
    return None if torch.cuda.get_device_capability()[0] == 9 else "FlashMLA's dense decode needs a Hopper GPU"


def prepare(call: Call) -> Any:
    if _OWN is not None:
        return _OWN.get_mla_metadata(call.lengths, call.q_len * call.q_heads, 1)
    return _in_vllm(call, None, None)[2:]


def run(call: Call) -> Any:
    if _OWN is None:
        return _in_vllm(call, *call.state)[0].flatten(0, 1)
    q, cache = _tensors(call)
    tables = (call.page_table, call.lengths, call.value_size, *call.state)
    return _OWN.flash_mla_with_kvcache(q, cache, *tables, softmax_scale=call.scale, causal=call.causal)[0].flatten(0, 1)


def _tensors(call: Call) -> tuple[torch.Tensor, torch.Tensor]:
    return call.q.unflatten(0, (call.batch, call.q_len)), call.k.transpose(1, 2)


def _in_vllm(call: Call, schedule: torch.Tensor | None, splits: torch.Tensor | None) -> Any:
    q, cache = _tensors(call)
    return call_by_name(
        operators(FLASHMLA_LIBRARY).dense_decode_fwd,
        q=q,
        kcache=cache,
        head_size_v=call.value_size,
        seqlens_k=call.lengths,
        block_table=call.page_table,
        softmax_scale=call.scale,
        is_causal=call.causal,
        tile_scheduler_metadata=schedule,
        num_splits=splits,
    )
