"""PyTorch's FlexAttention: compiled for each shape, with the block mask made ahead of time."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

from headroom_gpu.call import Call

FEATURES = ("window", "cached_tokens", "cross_beams", "scale", "softcap", "value_size")


def prepare(call: Call) -> Callable[..., object]:
    cached, window, softcap = call.context - call.q_len, call.window or call.context, call.softcap

    def is_visible(_batch: Tensor, _head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return (key <= query + cached) & (key > query + cached - window)

    def capped(score: Tensor, _batch: Tensor, _head: Tensor, _query: Tensor, _key: Tensor) -> Tensor:
        return softcap * torch.tanh(score / softcap)

    torch.compiler.reset()  # After a few shapes, torch.compile would give up and run the unfused version.
    mask = None
    if call.causal or call.window:
        mask = torch.compile(create_block_mask)(is_visible, None, None, call.q_len, call.context, call.q.device)
    compiled = torch.compile(flex_attention, dynamic=False, fullgraph=True)
    score_mod = capped if softcap else None
    return partial(compiled, block_mask=mask, score_mod=score_mod, scale=call.scale, enable_gqa=True)


def run(call: Call) -> object:
    return call.state(call.q, call.k, call.v)
