"""Guard bytes around the tensors that a backend's function allocates, which are its workspace."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

GUARD_BYTES = 512
"""A multiple of every alignment that a kernel can expect of PyTorch's allocator."""
GUARD_VALUE = 0xA5
FACTORIES = {"empty", "zeros", "ones", "full", "empty_strided"}


class Guards(TorchDispatchMode):  # type: ignore[misc, unused-ignore]
    """While it is active, each tensor that is made empty or filled with a constant lies between two guards. That
    includes those of C++ extensions, and leaves out the results of PyTorch's own operators."""

    def __init__(self) -> None:
        super().__init__()
        self._buffers: list[tuple[torch.Tensor, str]] = []

    def __torch_dispatch__(
        self, func: Callable[..., Any], types: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        made = func(*args, **(kwargs or {}))
        name = func.__name__.split(".")[0].removeprefix("new_").removesuffix("_like")
        return self._moved(made) if name in FACTORIES and made.is_cuda and made.numel() else made

    def _moved(self, tensor: torch.Tensor) -> torch.Tensor:
        size = tensor.untyped_storage().nbytes()
        buffer = torch.full((size + 2 * GUARD_BYTES,), GUARD_VALUE, dtype=torch.uint8, device=tensor.device)
        self._buffers.append((buffer, f"a tensor of {list(tensor.shape)} {tensor.dtype}, which has {size:,} B"))
        return (
            buffer[GUARD_BYTES:-GUARD_BYTES].view(tensor.dtype).as_strided(tensor.shape, tensor.stride()).copy_(tensor)
        )

    def overrun(self) -> str | None:
        for buffer, description in self._buffers:
            for where, guard in (("past the end", buffer[-GUARD_BYTES:]), ("before the start", buffer[:GUARD_BYTES])):
                if (guard != GUARD_VALUE).any():
                    return f"a kernel wrote {where} of {description}"
        return None
