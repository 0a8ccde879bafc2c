"""Watches the attention calls that a `transformers` model makes, with no weights and no GPU.

The model is built on PyTorch's meta device and run on a few tokens. Nothing here knows a config's keys: the sizes
come from the tensors that reach attention, and the windows from the masks.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from transformers import masking_utils
from transformers.modeling_utils import AttentionInterface

TOKENS = 7  # No model has this many heads or channels, so a score matrix is known by its shape.
FAR_TOKEN = 1_000_003  # Beyond any window, and not at the edge of a chunk.
MOST_ACTIVATION_ELEMENTS = 1 << 21


@dataclasses.dataclass(frozen=True, order=True)
class Layer:
    """One self-attention call of prefill, under the names that `headroom describe` uses."""

    q_heads: int
    kv_heads: int
    key_size: int
    value_size: int
    window: int = 0
    chunked: int = 0
    sparse: bool = False
    scale: float = 0
    softcap: float = 0
    sinks: bool = False


@dataclasses.dataclass
class Observation:
    layers: list[Layer]
    caches: int | None  # How many of the layers stored keys of their own, if the model returned its cache.
    sizes_only: bool  # The model has attention code of its own, in which only the sizes can be seen.


class WithoutWeights(TorchDispatchMode):  # type: ignore[misc]
    """Whatever is computed from a weight becomes a constant on the CPU, so that masks and routing still work."""

    def __init__(self) -> None:
        super().__init__()
        self.softmax_heads: list[int] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if kwargs.get("device") == torch.device("meta"):
            kwargs["device"] = torch.device("cpu")
        if "softmax" in func.__name__ and args[0].shape[-2:] == (TOKENS, TOKENS):
            self.softmax_heads.append(args[0].numel() // TOKENS**2)
        if not any(isinstance(leaf, torch.Tensor) and leaf.is_meta for leaf in tree_leaves((args, kwargs))):
            return func(*args, **kwargs)
        if func is torch.ops.aten._local_scalar_dense.default:
            return 1
        if "device" in kwargs:
            kwargs["device"] = torch.device("meta")
        meta_args, meta_kwargs = tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), (args, kwargs))
        result = func(*meta_args, **meta_kwargs)
        if func.is_view:
            return result
        return args[0] if func._schema.is_mutable else tree_map_only(torch.Tensor, constant_like, result)


def constant_like(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.numel() > MOST_ACTIVATION_ELEMENTS:
        return tensor
    return torch.full(tensor.shape, 0.01, dtype=tensor.dtype)


def reach_of(mask_function: Callable[..., torch.Tensor]) -> dict[str, int]:
    """The window or the chunk of a mask, from the keys that two neighbouring queries see."""

    def first_key(query: int) -> int:
        zero = torch.tensor(0)
        return int(mask_function(zero, zero, torch.tensor(query), torch.arange(query + 1)).int().argmax())

    first = first_key(FAR_TOKEN)
    if first == 0:
        return {}
    if first_key(FAR_TOKEN + 1) != first:
        return {"window": FAR_TOKEN + 1 - first}
    return {"chunked": first - first_key(first - 1)}


@contextlib.contextmanager
def watching(layers: list[Layer]) -> Iterator[None]:
    """Adds to `layers` each call that goes through the package's attention interface."""

    def make_mask(**arguments: Any) -> torch.Tensor:
        mask = masking_utils.eager_mask(**arguments)
        if mask is not None:
            with contextlib.suppress(IndexError):  # It looks up the real tokens, so it cannot be asked about others.
                mask.reach = reach_of(arguments["mask_function"])
        return mask

    def attend(module: Any, query: Any, key: Any, value: Any, attention_mask: Any = None, **options: Any) -> Any:
        batch, heads, tokens, size = query.shape
        scale = options.get("scaling")
        if scale == 1:  # Some models scale their queries first.
            scale = getattr(module, "scaling", 1)
        layer = Layer(
            q_heads=heads,
            kv_heads=key.shape[1],
            key_size=size,
            value_size=value.shape[-1],
            sparse=getattr(module, "indexer", None) is not None or hasattr(module, "skip_topk"),
            scale=size**-0.5 if scale is None else float(scale),
            softcap=options.get("softcap") or 0,
            sinks=options.get("s_aux") is not None,
        )
        reach = getattr(attention_mask, "reach", {"window": options.get("sliding_window") or 0})
        layers.append(dataclasses.replace(layer, **reach))
        return torch.zeros(batch, tokens, heads, layer.value_size, dtype=query.dtype), None

    with (
        mock.patch.object(AttentionInterface, "get_interface", return_value=attend),
        mock.patch.dict(masking_utils.AttentionMaskInterface._global_mapping, eager=make_mask),
    ):
        yield


def filled_caches(output: Any) -> list[Any]:
    cache = getattr(output, "past_key_values", None)
    layers = getattr(getattr(cache, "self_attention_cache", cache), "layers", [])
    return [layer for layer in layers if isinstance(getattr(layer, "keys", None), torch.Tensor) and layer.keys.numel()]


def as_cached(layer: Layer, cache: Any) -> Layer:
    """A model may repeat its KV heads before the call, or leave its window to the cache and not to the mask."""
    if cache.keys.shape[-1] == layer.key_size and cache.values.shape[-1] == layer.value_size:
        layer = dataclasses.replace(layer, kv_heads=cache.keys.shape[1])
    if not layer.window and not layer.chunked:
        layer = dataclasses.replace(layer, window=getattr(cache, "sliding_window", 0))
    return layer


def observe(config: Any) -> Observation:
    """Raises whatever the package raises for a config that it cannot build or run."""
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager", dtype=torch.float32)
    layers: list[Layer] = []
    with torch.no_grad(), watching(layers), WithoutWeights() as mode:
        output = model.eval()(input_ids=torch.full((1, TOKENS), 3), use_cache=True)
    caches = filled_caches(output)
    if layers or not mode.softmax_heads:
        if len(caches) == len(layers):
            layers = list(map(as_cached, layers, caches))
        return Observation(layers, len(caches) or None, sizes_only=False)
    if not caches:
        raise LookupError("it has attention code of its own, and returns no cache")
    for heads, cache in zip(mode.softmax_heads, caches, strict=True):
        layers.append(Layer(heads, cache.keys.shape[1], cache.keys.shape[-1], cache.values.shape[-1]))
    return Observation(layers, len(caches), sizes_only=True)
