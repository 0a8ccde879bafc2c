"""Attention by its definition, in plain PyTorch, with every option that Headroom has for it:

    headroom run --backend examples/python/definition.py --model gpt-oss-20b --context 1K

It is slow and shares no code with Headroom's reference, so a case that passes shows that the two agree.
"""

import torch
from headroom_gpu import Call

LAYOUT = "paged"
FEATURES = {
    *("window", "chunked", "ragged", "empty", "growing", "cached_tokens", "cross_beams", "mixed"),
    *("scale", "softcap", "sinks", "lse", "value_size", "latent", "sparse"),
}
CAPTURE = False  # It reads the lengths on the host.


def attend(call: Call, rows: slice, k: torch.Tensor, v: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The output and log-sum-exp of one request's rows. Each tensor is [heads, tokens, size]."""
    q = call.q[rows].transpose(0, 1).float()
    scores = q @ k.mT * call.scale
    if call.softcap:
        scores = call.softcap * torch.tanh(scores / call.softcap)

    key = torch.arange(k.shape[1], device=k.device)
    query = torch.arange(k.shape[1] - q.shape[1], k.shape[1], device=k.device)[:, None]
    hidden = (key > query) & call.causal
    if call.window:
        hidden |= key <= query - call.window
    if call.chunked:
        hidden |= key // call.chunked != query // call.chunked
    if call.lists is not None:
        lists = call.lists[rows].transpose(0, 1).repeat_interleave(call.q_heads // call.kv_heads, 0)
        hidden = hidden | (lists[..., None] != key // call.top_block).all(-2)
    scores = scores.masked_fill(hidden, -torch.inf)

    lse = scores.logsumexp(-1, keepdim=True)
    if call.sinks is not None:
        lse = torch.logaddexp(lse, call.sinks[:, None, None])
    return (scores - lse).exp().nan_to_num() @ v, lse[..., 0]


def run(call: Call) -> None:
    assert call.page_table is not None
    starts = call.q_offsets.tolist()
    for request, length in enumerate(call.lengths.tolist()):
        rows = slice(starts[request], starts[request + 1])
        k, v = (
            cache[call.page_table[request]]
            .transpose(0, 1)
            .flatten(1, 2)[:, :length]
            .float()
            .repeat_interleave(call.q_heads // call.kv_heads, 0)
            for cache in (call.k, call.v)
        )
        out, lse = attend(call, rows, k, v)
        call.out[rows] = out.transpose(0, 1)
        if call.lse is not None:
            call.lse[rows] = lse.T
