"""Headroom's seeded buffers as the tensors of a Call."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import cast

import torch

from headroom_gpu import _native
from headroom_gpu.call import Call
from headroom_gpu.descriptions import PACKED_QUERIES, Addresses, Problem

DTYPES = {
    "bf16": torch.bfloat16,
    "fp16": torch.float16,
    "fp32": torch.float32,
    "int32": torch.int32,
    "uint8": torch.uint8,
}


def call_over(p: Problem, at: Addresses | None, seconds_of: Callable[[Callable[[], object]], float]) -> Call:
    """Without addresses, the tensors are on the meta device."""
    device = torch.cuda.current_device()
    is_real = at is not None
    at = at or cast(Addresses, defaultdict(int))

    def view(address: int, shape: Sequence[int], strides: Sequence[int], dtype: str = p["dtype"]) -> torch.Tensor:
        if is_real:
            return _native.view(address, shape, strides, dtype, device)
        return torch.empty(tuple(shape), dtype=DTYPES[dtype], device="meta")

    def table(address: int, *shape: int) -> torch.Tensor:
        return view(address, shape, [math.prod(shape[i + 1 :]) for i in range(len(shape))], "int32")

    q_len = p["q_len"] * p["beams"]  # Beams that share a cache are that many more queries of their request.

    def queries(address: int, token_rows: int, size: int, dtype: str = p["dtype"]) -> torch.Tensor:
        tokens = view(address, (p["queries"], p["q_heads"], size), (token_rows * size, size, 1), dtype)
        return tokens.unflatten(0, (p["batch"], q_len)).transpose(1, 2) if p["layout"] == "dense" else tokens

    def cache(address: int, size: int, dtype: str = p["dtype"]) -> torch.Tensor:
        page, head, token = at["page_stride"] * size, at["head_stride"] * size, at["token_stride"] * size
        if p["layout"] == "packed":
            return view(address, (p["slots"], p["kv_heads"], size), (token, head, 1), dtype)
        tokens = p["page_tokens"] if p["layout"] == "paged" else p["context"]
        return view(address, (p["slots"] // tokens, p["kv_heads"], tokens, size), (page, head, token, 1), dtype)

    if p["fp8_entry_bytes"]:
        k = v = cache(at["k"], p["fp8_entry_bytes"], "uint8")
    else:
        k = cache(at["k"], p["key_size"])
        v = k[..., : p["value_size"]] if p["latent"] else cache(at["v"], p["value_size"])
    if p["op"] in PACKED_QUERIES:
        q_offsets = table(at["first_query"], p["batch"] + 1)
    else:
        q_offsets = torch.arange(0, p["queries"] + 1, q_len, dtype=torch.int32, device=k.device)
    table_width = -(-p["context"] // p["page_tokens"])
    return Call(
        op=p["op"],
        q=queries(at["q"], at["q_token_stride"], p["key_size"]),
        k=k,
        v=v,
        out=queries(at["out"], p["q_heads"], p["value_size"]),
        causal=p["causal"] and p["q_len"] > 1,
        scale=p["scale"],
        softcap=p["softcap"],
        window=p["window"],
        chunked=p["chunked"],
        sinks=view(at["sinks"], (p["q_heads"],), (1,), "fp32") if p["sinks"] else None,
        lse=queries(at["lse"], p["q_heads"], 1, "fp32").squeeze(-1) if p["lse"] else None,
        latent=p["latent"],
        lists=table(at["lists"], p["queries"], p["kv_heads"], p["top_k"]) if p["top_k"] else None,
        top_block=p["top_block"],
        dtype=DTYPES[p["dtype"]],
        batch=p["batch"],
        q_heads=p["q_heads"],
        kv_heads=p["kv_heads"],
        key_size=p["key_size"],
        value_size=p["value_size"],
        q_len=q_len,
        context=p["context"],
        lengths=table(at["lengths"], p["batch"]),
        q_offsets=q_offsets,
        k_offsets=table(at["first_token"], p["batch"] + 1) if p["layout"] == "packed" else None,
        page_table=table(at["page_table"], p["batch"], table_width) if p["layout"] == "paged" else None,
        _seconds_of=seconds_of,
    )
