"""What an exception in a backend means for its row."""

import traceback
from dataclasses import dataclass
from pathlib import Path

from headroom_gpu.call import Unsupported

TRACEBACK_FRAMES = 3
MESSAGE_CHARACTERS = 600


class Rejected(Exception):
    """Headroom's own objection to a backend. It needs no traceback."""

    def __init__(self, message: str, status: str = "failed") -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Failure:
    status: str
    message: str
    limit: str | None = None
    """For a launch that a compiler refused: the limit, the kernel, and the two sizes."""
    kernel: str = ""
    asked: int = 0
    allowed: int = 0


def classify(error: BaseException) -> Failure:
    if isinstance(error, Unsupported):
        return Failure("skipped", str(error))
    if isinstance(error, Rejected):
        return Failure(error.status, str(error))
    # By name, so that neither Triton nor CuPy has to be imported.
    if type(error).__name__ == "OutOfResources":
        return _out_of_resources(error)
    is_memory = type(error).__name__ == "OutOfMemoryError" or "RESOURCE_EXHAUSTED" in str(error)
    return Failure("out_of_memory" if is_memory else "failed", _last_lines(error))


def _last_lines(error: BaseException) -> str:
    """The exception, and then where it came from: the innermost frames, and the outermost, which is the backend's."""
    words = " ".join(str(error).split())[:MESSAGE_CHARACTERS]
    harness = Path(__file__).parent
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).parent != harness and not frame.filename.startswith("<frozen")
    ]
    shown = frames if len(frames) <= TRACEBACK_FRAMES else [frames[0], *frames[1 - TRACEBACK_FRAMES :]]
    places = [f"{Path(f.filename).name}:{f.lineno} in {f.name}: {f.line}" for f in reversed(shown)]
    return " | from ".join([f"{type(error).__name__}: {words}", *places])


def _out_of_resources(error: BaseException) -> Failure:
    resource, asked, allowed = (getattr(error, name) for name in ("name", "required", "limit"))
    kernel = "a Triton kernel"
    for frame, _ in traceback.walk_tb(error.__traceback__):
        owner = frame.f_locals.get("self")
        if type(owner).__name__ == "CompiledKernel":
            kernel = getattr(owner, "name", kernel)
    is_shared = resource == "shared memory"
    unit = " B of" if is_shared else ""
    message = f"{kernel} asks for {asked:,}{unit} {resource}; the limit is {allowed:,}{' B' if is_shared else ''}"
    limit = "shared_memory" if is_shared else "block" if resource == "threads" else None
    return Failure("launch_failed", message, limit, kernel, asked, allowed)
