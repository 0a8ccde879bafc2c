"""The dictionaries that native/descriptions.cpp makes."""

from typing import TypedDict

PACKED_QUERIES = ("fmha", "mixed")
"""The operations in which each request has its own number of queries."""


class Problem(TypedDict):
    op: str
    dtype: str
    layout: str
    q_heads: int
    kv_heads: int
    key_size: int
    value_size: int
    latent: bool
    batch: int
    beams: int
    context: int
    q_len: int
    ragged: bool
    lengths_vary: bool
    causal: bool
    window: int
    scale: float
    softcap: float
    sinks: bool
    chunked: int
    lse: bool
    top_k: int
    top_block: int
    fp8_entry_bytes: int  # 0 for a 16-bit cache.
    page_tokens: int
    queries: int  # In the whole batch.
    slots: int  # Tokens that the cache has room for.


class Addresses(TypedDict):
    """As in kernels/kv/kv_cache.hpp. A stride counts rows, and a row is one head of one token."""

    q: int
    out: int
    k: int
    v: int
    lengths: int
    first_query: int
    first_token: int
    page_table: int
    sinks: int
    lse: int
    lists: int
    q_token_stride: int
    page_stride: int
    head_stride: int
    token_stride: int
    pages_per_sequence: int
