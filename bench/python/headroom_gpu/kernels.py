"""Headroom's own kernels on PyTorch tensors, to try them in a model. They are forward only."""

import warnings
from functools import lru_cache

import torch

from headroom_gpu import _native

MOST_DECODE_TOKENS = 16
"""With more new tokens than this, the prefill kernel is the faster."""
_DTYPES = {torch.bfloat16: "bf16", torch.float16: "fp16"}


def attention(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    *,
    causal: bool = False,
    scale: float | None = None,
    window: int = 0,
    chunked: int = 0,
    softcap: float = 0.0,
    sinks: torch.Tensor | None = None,
) -> torch.Tensor:
    """Attention over tensors of shape [batch, heads, tokens, size], as in scaled_dot_product_attention.

    K and V may have fewer heads than Q. Under a causal mask the queries are the last tokens. `sinks` has a logit for
    each query head.
    """
    _require_alike(q, k, v)
    if q.dim() != 4 or k.shape[0] != q.shape[0]:
        raise ValueError(f"q must be [batch, heads, tokens, size] with k's batch, not {list(q.shape)}")
    batch, _, q_len, _ = q.shape
    lengths = torch.full((batch,), k.shape[2], dtype=torch.int32, device=q.device)
    options = {"causal": causal, "scale": scale or 0.0, "window": window, "chunked": chunked, "softcap": softcap}
    tokens = q.transpose(1, 2).flatten(0, 1)
    out = _run(tokens, k.contiguous(), v.contiguous(), lengths, None, sinks, q_len, k.shape[2], options)
    return out.unflatten(0, (batch, q_len)).transpose(1, 2)


def paged_attention(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    page_table: torch.Tensor,
    lengths: torch.Tensor,
    *,
    scale: float | None = None,
    window: int = 0,
    chunked: int = 0,
    softcap: float = 0.0,
    sinks: torch.Tensor | None = None,
) -> torch.Tensor:
    """Causal attention of each request's newest tokens over a paged cache. The output has q's layout.

    q is [batch, new tokens, heads, size], and k and v are [pages, kv_heads, page_tokens, size]. page_table is
    [batch, pages] and lengths is [batch], both int32. The lengths include the new tokens, and are read on the
    device, so one captured graph serves a growing cache.
    """
    _require_alike(q, k, v)
    if q.dim() != 4 or not (k.is_contiguous() and v.is_contiguous()):
        raise ValueError("q must be [batch, new tokens, heads, size], and k and v must be contiguous")
    for name, table, rank in (("page_table", page_table, 2), ("lengths", lengths, 1)):
        if (table.dtype, table.device, table.dim(), len(table)) != (torch.int32, q.device, rank, len(q)):
            raise ValueError(f"{name} must be int32 on {q.device}, with {rank} dimensions and a row for each request")
    options = {"causal": True, "scale": scale or 0.0, "window": window, "chunked": chunked, "softcap": softcap}
    context = page_table.shape[1] * k.shape[2]
    out = _run(
        q.flatten(0, 1), k, v, lengths.contiguous(), page_table.contiguous(), sinks, q.shape[1], context, options
    )
    return out.unflatten(0, q.shape[:2])


def _require_alike(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> None:
    if not q.is_cuda or q.dtype not in _DTYPES or any((t.dtype, t.device) != (q.dtype, q.device) for t in (k, v)):
        raise ValueError("q, k and v must all be bfloat16, or all float16, on one GPU")
    if k.dim() != 4 or k.shape[:-1] != v.shape[:-1] or k.shape[-1] != q.shape[-1]:
        raise ValueError(f"the shapes of q, k and v do not agree: {list(q.shape)}, {list(k.shape)}, {list(v.shape)}")
    if torch.is_grad_enabled() and any(t.requires_grad for t in (q, k, v)):
        raise ValueError("these kernels have no backward pass; call them under torch.no_grad()")


@lru_cache(maxsize=256)
def _plan(problem: tuple[tuple[str, object], ...], device: int) -> _native.Kernel:
    kernel = _native.Kernel(dict(problem), device)
    if kernel.fallback:
        warnings.warn(kernel.fallback, stacklevel=4)
    return kernel


def _run(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    lengths: torch.Tensor,
    page_table: torch.Tensor | None,
    sinks: torch.Tensor | None,
    q_len: int,
    context: int,
    options: dict[str, float],
) -> torch.Tensor:
    """q is [queries, heads, size]. Without a page table, each request's cache is one page."""
    if sinks is not None and (sinks.shape, sinks.device) != (q.shape[1:2], q.device):
        raise ValueError(f"sinks must have one value for each of the {q.shape[1]} query heads, on {q.device}")
    q = q.contiguous()
    _, kv_heads, page_tokens, key_size = k.shape
    is_decode = q_len <= MOST_DECODE_TOKENS
    problem: dict[str, object] = {
        "op": "decode" if is_decode else "fmha",
        "dtype": _DTYPES[q.dtype],
        "layout": "dense" if page_table is None else "paged",
        "q_heads": q.shape[1],
        "kv_heads": kv_heads,
        "key_size": key_size,
        "value_size": v.shape[-1],
        "batch": len(lengths),
        "context": context,
        "q_len": q_len,
        "sinks": sinks is not None,
        **({} if page_table is None else {"page_tokens": page_tokens, "lengths_vary": True}),
        **options,
    }
    with torch.cuda.device(q.device):
        kernel = _plan(tuple(problem.items()), q.get_device())
        out = q.new_empty((*q.shape[:2], v.shape[-1]))
        workspace = torch.empty(kernel.workspace_bytes, dtype=torch.uint8, device=q.device)
        first_query = None if is_decode else torch.arange(0, len(q) + 1, q_len, dtype=torch.int32, device=q.device)
        tensors = {
            "q": q,
            "k": k,
            "v": v,
            "out": out,
            "lengths": lengths,
            "page_table": page_table,
            "first_query": first_query,
            "sinks": None if sinks is None else sinks.float().contiguous(),
        }
        addresses = {name: tensor.data_ptr() for name, tensor in tensors.items() if tensor is not None}
        strides = {
            "q_token_stride": q.shape[1],
            "page_stride": kv_heads * page_tokens,
            "head_stride": page_tokens,
            "token_stride": 1,
            "page_tokens": page_tokens,
            "pages_per_sequence": 1 if page_table is None else page_table.shape[1],
        }
        stream = torch.cuda.current_stream().cuda_stream
        kernel.prepare(workspace.data_ptr(), stream)
        kernel.run(addresses | strides, workspace.data_ptr(), stream)
    return out
