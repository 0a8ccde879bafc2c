"""Makes a function of this process into a backend file, which a worker in another process can load."""

import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path

DECLARATIONS = ("LAYOUT", "FEATURES", "CAPTURE", "supports", "prepare")


def export(function: Callable[..., object], folder: Path, name: str | None = None, **declared: object) -> str:
    """Returns the value for `--backend`. What is not `declared` is taken from the function's own module."""
    module = inspect.getmodule(function)
    own_name = getattr(function, "__name__", "function")
    is_top_level = getattr(module, own_name, None) is function
    file = getattr(module, "__file__", None)
    # A script's Triton kernels cannot be pickled, so the worker imports the script again.
    if is_top_level and file is not None and function.__module__ == "__main__" and not declared and name is None:
        return f"{file}:{own_name}"

    import cloudpickle

    members = {key: getattr(module, key) for key in DECLARATIONS if hasattr(module, key)} | declared
    path = folder / (re.sub(r"[^\w.]+", "-", name or own_name).strip("-") + ".py")
    path.write_text(
        f"import pickle, sys\nsys.path[:0] = {[str(Path(entry).absolute()) for entry in sys.path]!r}\n"
        f"run, declared = pickle.loads({cloudpickle.dumps((function, members))!r})\nglobals().update(declared)\n"
    )
    return str(path)
