"""A Python file, or a built-in peer, as a backend. native/python_backend.cpp calls its methods."""

import gc
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import torch

from headroom_gpu import backend_file, peers
from headroom_gpu.binding import Binding
from headroom_gpu.call import Call
from headroom_gpu.descriptions import PACKED_QUERIES, Problem
from headroom_gpu.failures import Rejected
from headroom_gpu.views import call_over

LAYOUTS = ("dense", "paged", "packed")
FEATURES = (
    *("window", "chunked", "ragged", "empty", "growing", "cached_tokens", "cross_beams", "mixed"),
    *("scale", "softcap", "sinks", "lse", "value_size", "latent", "sparse", "fp8_cache"),
)
"""Those of kernels/plan/features.hpp that a Call can describe."""


class Adapter:
    def __init__(self, name: str, file: str, device: int) -> None:
        self._name = name
        self._file = file
        self._device = device
        self._bindings: list[Binding] = []

    @cached_property
    def _backend(self) -> tuple[Any, Callable[[Call], object]]:
        """Imported within the first case, so that an error, a hang or a crash there is that case's."""
        torch.cuda.set_device(self._device)
        if self._file:
            path, function = backend_file.split(self._file)
            module: Any = backend_file.import_file(path)
        else:
            module, function = peers.load(self._name), "run"
        run = getattr(module, function, None)
        if not callable(run):
            raise Rejected(f"{self._file} has no function called {function!r}")
        gc.freeze()  # The collection after each case then looks only at what the cases made.
        return module, run

    def _declared(self, name: str, default: Any = None) -> Any:
        return getattr(self._backend[0], name, default)

    def features(self) -> list[str]:
        declared = self._declared("FEATURES", ())
        names = [declared] if isinstance(declared, str) else list(declared)
        for name in names:
            if name not in FEATURES:
                raise Rejected(f"FEATURES has {name!r}; a Python backend can declare {', '.join(FEATURES)}")
        return names

    def layout(self, op: str) -> str:
        declared = self._declared("LAYOUT", "dense")
        layout = (
            declared.get("fmha" if op == "fmha" else "decode", "dense") if isinstance(declared, Mapping) else declared
        )
        if layout not in LAYOUTS:
            raise Rejected(f"LAYOUT is {layout!r}; it can be {', '.join(map(repr, LAYOUTS))}")
        return str(layout)

    def is_users(self) -> bool:
        return bool(self._file)

    def why_eager(self) -> str | None:
        if not self._declared("CAPTURE", True):
            return "its file sets CAPTURE = False"
        return "JAX runs on a stream of its own" if "jax" in sys.modules else None

    def notes(self) -> list[str]:
        return [] if self.is_users() else peers.notes(self._name)

    def plan(self, problem: Problem, stream: int, seconds_of: Callable[[Callable[[], object]], float]) -> Binding | str:
        """Returns the reason to skip the case, if there is one."""
        if problem["layout"] == "dense" and problem["ragged"] and problem["op"] in PACKED_QUERIES:
            return "ragged prompts and mixed batches need LAYOUT packed or paged"
        if problem["layout"] == "packed" and problem["op"] == "tpot":
            return "a cache that grows needs LAYOUT dense or paged"
        torch.cuda.set_stream(torch.cuda.ExternalStream(stream))
        supports = self._declared("supports")
        reason = supports(call_over(problem, None, seconds_of)) if supports else None
        if isinstance(reason, str):
            return reason
        if reason is not None:
            raise Rejected(f"supports(call) returned {reason!r}; it must return a reason to skip the case, or None")
        self._bindings.append(Binding(self, problem, seconds_of))
        return self._bindings[-1]

    def prepare(self, call: Call) -> object:
        if cupy := sys.modules.get("cupy"):
            cupy.cuda.ExternalStream(torch.cuda.current_stream().cuda_stream).use()
        prepare = self._declared("prepare")
        return prepare(call) if prepare else None

    def run(self, call: Call) -> object:
        return self._backend[1](call)

    def begin_capture(self) -> torch.cuda.CUDAGraph:
        self._empty_caches()
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin(capture_error_mode="thread_local")
        return graph

    def start_counting(self) -> None:
        self._empty_caches()
        # Only while no graph is alive: CuPy does not know that one still uses the blocks that it has freed.
        if cupy := sys.modules.get("cupy"):
            cupy.get_default_memory_pool().free_all_blocks()
        torch.cuda.reset_peak_memory_stats()

    def needed_bytes(self, allocated_bytes: int) -> int:
        """PyTorch's share of what the driver allocated is replaced by the peak of its tensors."""
        others = max(allocated_bytes - torch.cuda.max_memory_reserved(), 0)
        tensors = torch.cuda.max_memory_allocated() - sum(binding.own_bytes() for binding in self._bindings)
        return int(others + max(tensors, 0))

    def release(self, binding: Binding) -> None:
        self._bindings.remove(binding)
        gc.collect()
        torch._C._cuda_clearCublasWorkspaces()
        self.start_counting()

    def _empty_caches(self) -> None:
        for binding in self._bindings:
            binding.forget_outputs()
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
