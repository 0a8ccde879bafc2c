"""Makes a function of this process into a backend file, which a worker in another process can load."""

import inspect
import re
import sys
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

DECLARATIONS = ("LAYOUT", "FEATURES", "CAPTURE", "supports", "prepare")


def export(function: Callable[..., object], folder: Path, name: str | None = None, **declared: object) -> str:
    """Returns the value for `--backend`. What is not `declared` is taken from the function's own module."""
    inner = function.func if isinstance(function, partial) else function
    module = inspect.getmodule(inner)
    own_name = getattr(inner, "__name__", "function")
    is_top_level = getattr(module, own_name, None) is function
    file = getattr(module, "__file__", None)
    # A script's Triton kernels cannot be pickled, so the worker imports the script again.
    if is_top_level and file is not None and function.__module__ == "__main__" and not declared and name is None:
        return f"{file}:{own_name}"

    import cloudpickle

    members = {key: getattr(module, key) for key in DECLARATIONS if hasattr(module, key)} | declared
    source = (
        f"import pickle, sys\nsys.path[:0] = {[str(Path(entry).absolute()) for entry in sys.path]!r}\n"
        f"run, declared = pickle.loads({cloudpickle.dumps((function, members))!r})\nglobals().update(declared)\n"
    )
    stem = re.sub(r"[^\w.]+", "-", name or own_name).strip("-")
    # Different functions may share a name, as lambdas do. The later ones are numbered.
    paths = (folder / (f"{stem}-{number}.py" if number > 1 else f"{stem}.py") for number in count(1))
    path = next(path for path in paths if not path.exists() or path.read_text(encoding="utf-8") == source)
    path.write_text(source, encoding="utf-8")
    return str(path)
