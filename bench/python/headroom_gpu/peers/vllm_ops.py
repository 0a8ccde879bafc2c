"""vLLM's builds of the peers, which register themselves as PyTorch operators. They load without vLLM."""

import ctypes
from functools import cache
from typing import Any

import torch

from headroom_gpu.peers import vllm_library


@cache
def operators(library: str) -> Any:
    ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)  # They use the driver without linking it.
    torch.ops.load_library(str(vllm_library(library)))
    return getattr(torch.ops, library.split(".")[0])


@cache
def _optional_arguments(operator: Any) -> dict[str, None]:
    return {a.name: None for a in operator.default._schema.arguments if isinstance(a.type, torch.OptionalType)}


def call_by_name(operator: Any, **arguments: object) -> Any:
    """These operators have no defaults, and gain arguments from release to release. The optional ones get None."""
    return operator(**{**_optional_arguments(operator), **arguments})
