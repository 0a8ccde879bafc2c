"""What a backend's function is given."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from torch import Tensor, dtype

Candidate = TypeVar("Candidate")


class Unsupported(Exception):
    """A backend may raise this, with a reason, to have the case skipped."""


@dataclass
class Call:
    """One attention call. The shapes of the tensors depend on the backend's LAYOUT:

    dense    q, out: [batch, q_heads, q_len, size]    k, v: [batch, kv_heads, context, size]
    paged    q, out: [queries, q_heads, size]         k, v: [pages, kv_heads, page_tokens, size]
    packed   q, out: [queries, q_heads, size]         k, v: [tokens, kv_heads, size]

    Dense and paged tensors are contiguous. Packed ones may be slices of one QKV tensor. Cache slots that hold no
    token hold NaN. In `supports`, every tensor is on PyTorch's meta device, so it has a shape but no values.
    """

    op: str
    """decode, fmha, tpot or mixed."""
    q: Tensor
    k: Tensor
    v: Tensor
    out: Tensor
    causal: bool
    """Whether a mask is needed. A request's queries are its last tokens, so one new token needs none."""
    scale: float
    softcap: float
    """A score s becomes softcap * tanh(s / softcap), before the mask. 0 is none."""
    window: int
    """How many keys a query sees, its own included. 0 is all."""
    chunked: int
    """A query sees only the keys of its own chunk of this many tokens. 0 is one chunk."""
    sinks: Tensor | None
    """[q_heads], float32: logits that join the softmax's denominator, and have no value."""
    lse: Tensor | None
    """If it is there, to be filled with the natural logarithm of that denominator. It is float32, with the shape of
    `out` less its last dimension."""
    latent: bool
    """Whether v is the first channels of k. In an FP8 latent cache both are the entries' bytes, as uint8."""
    lists: Tensor | None
    """Sparse only. [queries, kv_heads, top_k], int32: the blocks of its own request that each query attends to, with
    -1 for none. The causal mask applies within a block."""
    top_block: int
    """The tokens in such a block."""
    dtype: dtype
    batch: int
    q_heads: int
    kv_heads: int
    key_size: int
    value_size: int
    q_len: int
    """The most queries that a request has."""
    context: int
    """The most keys that a request has, those of its new tokens included."""
    lengths: Tensor
    """[batch], int32: each request's keys."""
    q_offsets: Tensor
    """[batch + 1], int32: where each request's queries start."""
    k_offsets: Tensor | None
    """Packed only. [batch + 1], int32: where each request's keys start."""
    page_table: Tensor | None
    """Paged only. [batch, pages of the longest request], int32, with -1 past a request's end."""
    _seconds_of: Callable[[Callable[[], object]], float] = field(repr=False)
    state: Any = None
    """What `prepare` returned."""

    def fastest(self, candidates: Sequence[Candidate], launch: Callable[[Candidate], object]) -> Candidate:
        """For `prepare`: the candidate for which `launch` takes the least GPU time, by Headroom's own timer."""
        return min(candidates, key=lambda candidate: self._seconds_of(partial(launch, candidate)))
