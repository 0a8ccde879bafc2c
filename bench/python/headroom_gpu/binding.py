"""A backend's function, bound to the tensors of one case. native/python_backend.cpp calls its methods."""

from __future__ import annotations

import contextlib
import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import torch

from headroom_gpu.call import Call
from headroom_gpu.descriptions import PACKED_QUERIES, Addresses, Problem
from headroom_gpu.failures import Rejected
from headroom_gpu.guards import Guards
from headroom_gpu.views import call_over

if TYPE_CHECKING:
    from headroom_gpu.adapter import Adapter


@dataclass
class Tensors:
    """One set of inputs. A cold cache has many, so that no call finds another's in the L2."""

    seeded: Call
    """Views of Headroom's own buffers."""
    given: Call
    """The same, but with contiguous copies of Q and the output where the dense layout needs them."""
    returned: torch.Tensor | None = None


class Binding:
    def __init__(self, adapter: Adapter, problem: Problem, seconds_of: Callable[[Callable[[], object]], float]) -> None:
        self._adapter = adapter
        self._problem = problem
        self._seconds_of = seconds_of
        self._sets: dict[int, Tensors] = {}
        # In tpot the next layer reads the output and the last one wrote Q, so there is no untimed moment to copy.
        self._is_one_call = problem["op"] != "tpot"

    def load(self, key: int, addresses: Addresses) -> None:
        if key not in self._sets:
            self._sets[key] = self._new_set(call_over(self._problem, addresses, self._seconds_of))
        tensors = self._sets[key]
        if tensors.given.q is not tensors.seeded.q:
            tensors.given.q.copy_(tensors.seeded.q)
        tensors.given.out.fill_(math.nan)
        if tensors.returned is not None:
            tensors.returned.detach().fill_(math.nan)

    def _new_set(self, seeded: Call) -> Tensors:
        given = copy.copy(seeded)
        if self._is_one_call and self._problem["layout"] == "dense":
            given.q, given.out = seeded.q.contiguous(), seeded.out.contiguous()
        if self._sets:  # What `prepare` left on the first set's call is on every other.
            first = next(iter(self._sets.values())).given
            own = {field.name for field in fields(Call)} - {"state"}
            vars(given).update({name: value for name, value in vars(first).items() if name not in own})
        return Tensors(seeded, given)

    def prepare(self, key: int) -> None:
        call = self._sets[key].given
        state = self._adapter.prepare(call)
        if state is not None:
            call.state = state

    def run(self, key: int) -> None:
        tensors = self._sets[key]
        tensors.returned = None
        result = self._adapter.run(tensors.given)
        if result is None:
            return
        output, wanted = _as_output(result, tensors.given.out), tensors.given.out
        if output.data_ptr() == wanted.data_ptr() and output.stride() == wanted.stride():
            return
        if self._is_one_call:
            tensors.returned = output
        else:
            wanted.copy_(output)

    def check_guards(self, key: int) -> str | None:
        """Makes one call with guard bytes. Returns why it could not, if it could not."""
        if not self._adapter.is_users():
            return None
        try:
            with Guards() as guards:
                self._adapter.run(self._sets[key].given)
        except Exception as error:  # The same call has just passed without them.
            return type(error).__name__
        if overrun := guards.overrun():
            raise Rejected(overrun, "workspace_too_small")
        return None

    def unload(self, key: int) -> None:
        tensors = self._sets[key]
        if tensors.given.q is not tensors.seeded.q:
            tensors.seeded.q.copy_(tensors.given.q)  # So that a change to it is seen.
        output = tensors.given.out if tensors.returned is None else tensors.returned
        if output is not tensors.seeded.out:
            tensors.seeded.out.copy_(output)

    def forget_outputs(self) -> None:
        for tensors in self._sets.values():
            tensors.returned = None

    def own_bytes(self) -> int:
        """What PyTorch has allocated for inputs and outputs, which are not workspace."""
        held = []
        for tensors in self._sets.values():
            given, seeded = tensors.given, tensors.seeded
            held += [ours for ours, theirs in ((given.q, seeded.q), (given.out, seeded.out)) if ours is not theirs]
            if self._problem["op"] not in PACKED_QUERIES:
                held.append(given.q_offsets)
            if tensors.returned is not None:
                held.append(tensors.returned)
        return sum(_block_bytes(tensor) for tensor in held)

    @staticmethod
    def forget_error() -> None:
        """After a failed capture, PyTorch's runtime still holds the error, and would raise it at its next launch."""
        with contextlib.suppress(RuntimeError):
            torch.zeros(1, device="cuda")

    def close(self) -> None:
        self._sets.clear()
        self._adapter.release(self)


def _block_bytes(tensor: torch.Tensor) -> int:
    """PyTorch's allocator hands out multiples of 512 bytes."""
    return -(-int(tensor.nbytes) // 512) * 512


def _as_output(result: object, wanted: torch.Tensor) -> torch.Tensor:
    if not hasattr(result, "__dlpack__"):
        kind = type(result).__name__
        raise Rejected(
            f"the function returned a {kind}; it must return the output alone, or fill call.out and return None",
            "wrong_result",
        )
    output = result if isinstance(result, torch.Tensor) else torch.from_dlpack(result)
    if (output.shape, output.dtype, output.device) != (wanted.shape, wanted.dtype, wanted.device):
        got, expected = (f"{list(t.shape)} of {t.dtype} on {t.device}" for t in (output, wanted))
        raise Rejected(f"the function returned {got}; the output must be {expected}", "wrong_result")
    return output
