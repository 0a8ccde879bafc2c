"""Split-KV decode in Triton, with a cliff planted in it. docs/python.md finds the cliff and fixes it.

headroom run --backend examples/triton/decode.py --context 1K,32K
"""

import torch
import triton
import triton.language as tl
from headroom_gpu import Call

TILE = 64
ROWS = 16  # A group's query heads are padded to the fewest rows that tl.dot takes.


@triton.jit
def attend_split(
    q,
    k,
    v,
    partials,
    log_sums,
    scale,
    context,
    split_tokens,
    group,
    SIZE: tl.constexpr,
    ROWS: tl.constexpr,
    TILE: tl.constexpr,
):
    """One block attends with one KV head's query heads to one split of its keys."""
    head, split = tl.program_id(0).to(tl.int64), tl.program_id(1)
    rows, channels = tl.arange(0, ROWS), tl.arange(0, SIZE)
    queries = tl.load(q + (head * group + rows[:, None]) * SIZE + channels, mask=rows[:, None] < group, other=0.0)
    top, total = tl.full([ROWS], -1e30, tl.float32), tl.zeros([ROWS], tl.float32)
    output = tl.zeros([ROWS, SIZE], tl.float32)
    end = tl.minimum((split + 1) * split_tokens, context)
    for first in range(split * split_tokens, end, TILE):
        tokens = first + tl.arange(0, TILE)
        places = (head * context + tokens[:, None]) * SIZE + channels
        keys = tl.load(k + places, mask=tokens[:, None] < end, other=0.0)
        values = tl.load(v + places, mask=tokens[:, None] < end, other=0.0)
        scores = tl.where(tokens < end, tl.dot(queries, tl.trans(keys)) * scale, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        fade, weights = tl.exp(top - new_top), tl.exp(scores - new_top[:, None])
        output = output * fade[:, None] + tl.dot(weights.to(values.dtype), values)
        top, total = new_top, total * fade + tl.sum(weights, 1)
    slots = (head * group + rows) * tl.num_programs(1) + split
    tl.store(partials + slots[:, None] * SIZE + channels, output / total[:, None], mask=rows[:, None] < group)
    tl.store(log_sums + slots, top + tl.log(total), mask=rows < group)


def decode(call: Call, split_tokens: int) -> torch.Tensor:
    splits = triton.cdiv(call.context, split_tokens)
    partials = call.q.new_empty((call.batch, call.q_heads, splits, call.key_size), dtype=torch.float32)
    log_sums = call.q.new_empty((call.batch, call.q_heads, splits, 1), dtype=torch.float32)
    sizes = (call.context, split_tokens, call.q_heads // call.kv_heads, call.key_size, ROWS, TILE)
    attend_split[call.batch * call.kv_heads, splits](call.q, call.k, call.v, partials, log_sums, call.scale, *sizes)
    return (log_sums.softmax(2) * partials).sum(2, keepdim=True).to(call.dtype)


def supports(call: Call) -> str | None:
    if call.q_len > 1 or call.q_heads > ROWS * call.kv_heads or call.key_size not in (64, 128):
        return f"it decodes one token, with groups of up to {ROWS} heads of size 64 or 128"
    return None


def run(call: Call) -> torch.Tensor:
    """A split is one tile, and the splits are the grid's second dimension, which ends at 65,535."""
    return decode(call, TILE)


def fixed(call: Call) -> torch.Tensor:
    """There are at most 128 splits, and they grow with the context."""
    return decode(call, TILE * triton.cdiv(call.context, 128 * TILE))
