"""FlashInfer's batch wrappers, planned ahead of time: paged for decode, and packed for prefill."""

from typing import Any

import flashinfer
import torch

from headroom_gpu.call import Call

LAYOUT = {"decode": "paged", "fmha": "packed"}
FEATURES = ("window", "ragged", "cached_tokens", "cross_beams", "scale", "softcap")
WORKSPACE_BYTES = 128 << 20  # What its documentation asks for.


def prepare(call: Call) -> Any:
    workspace = torch.zeros(WORKSPACE_BYTES, dtype=torch.uint8, device=call.q.device)
    heads = (call.q_heads, call.kv_heads, call.key_size)
    options = {
        "window_left": call.window - 1,
        "logits_soft_cap": call.softcap,
        "sm_scale": call.scale,
        "q_data_type": call.dtype,
        "kv_data_type": call.dtype,
    }
    if call.page_table is None:
        wrapper = flashinfer.BatchPrefillWithRaggedKVCacheWrapper(workspace, "NHD")
        wrapper.plan(call.q_offsets, call.k_offsets, *heads, causal=call.causal, **options)
        return wrapper

    page_tokens = call.k.shape[2]
    is_used = call.page_table >= 0
    page_offsets = torch.nn.functional.pad(is_used.sum(1).cumsum(0), (1, 0)).int()
    pages = (page_offsets, call.page_table[is_used], (call.lengths - 1) % page_tokens + 1)
    if call.q_len == 1:
        wrapper = flashinfer.BatchDecodeWithPagedKVCacheWrapper(workspace, "HND", use_tensor_cores=True)
        wrapper.plan(*pages, *heads, page_tokens, **options)
    else:
        wrapper = flashinfer.BatchPrefillWithPagedKVCacheWrapper(workspace, "HND")
        wrapper.plan(call.q_offsets, *pages, *heads, page_tokens, causal=call.causal, **options)
    return wrapper


def run(call: Call) -> None:
    cache = (call.k, call.v)
    call.state.run(call.q, *(cache if call.page_table is None else (cache,)), out=call.out)
