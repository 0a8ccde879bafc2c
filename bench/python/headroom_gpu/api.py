"""The commands as functions. A keyword is a flag: `q_len=4` is `--q-len 4`, and a list gives several values."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from headroom_gpu.command import BadInput, output_of
from headroom_gpu.export import export
from headroom_gpu.findings import Findings
from headroom_gpu.results import Comparison, Result

StrPath = str | os.PathLike[str]
Side = Result | StrPath | Sequence[Result | StrPath]


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="headroom-") as folder:
        yield Path(folder)


def _flags(options: Mapping[str, object], scratch: Path) -> list[str]:
    words: list[str] = []
    for key, given in options.items():
        flag = "--" + key.replace("_", "-")
        values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        if not values:
            raise BadInput(f"{key} is empty")
        for value in values:
            if isinstance(value, bool):
                words.append(f"{flag}={str(value).lower()}")
            elif callable(value):
                words.append(f"{flag}={export(value, scratch)}")
            elif value is not None:
                words.append(f"{flag}={value}")
    return words


def run(**options: object) -> Result:
    """Checks, profiles and times cases on the GPU. `backend` may be a function, as well as a name or a file.

    >>> run(op="decode", context=["8K", "128K"], backend=["headroom", my_kernel])
    """
    with _scratch() as scratch:
        flags = _flags({"output": scratch / "result.json", **options}, scratch)
        return Result(output_of(["run", "--format=json", *flags]))


def plan(gpu: StrPath, **options: object) -> Result:
    """Works out the cases' launches and memory for any GPU, without one."""
    with _scratch() as scratch:
        return Result(output_of(["plan", "--format=json", *_flags({"gpu": gpu, **options}, scratch)]))


def find(axis: str | Sequence[str], command: Sequence[str] = (), **options: object) -> Findings:
    """Finds the sizes at which cases, or a command, break, along one axis or across two.

    >>> find("context=1K..8M", gpu="h100", reduce="shared")
    """
    with _scratch() as scratch:
        flags = _flags({"axis": axis, **options}, scratch)
        return Findings(output_of(["find", "--format=json", *flags, *(["--", *command] if command else [])]))


def compare(base: Side, new: Side | None = None, **options: object) -> Comparison:
    """Says what broke, grew or slowed. Each side is a result, a file, a folder, or a list of those.

    >>> compare(result, by="backend").winners
    """
    with _scratch() as scratch:
        paths = _paths(base, scratch / "base")
        if new is None:
            sides = [os.path.abspath(path) for path in paths]
        else:
            sides = _flags({"base": paths, "new": _paths(new, scratch / "new")}, scratch)
        return Comparison(output_of(["compare", "--format=json", *sides, *_flags(options, scratch)]))


def load(*paths: StrPath) -> Result:
    """Reads Headroom's result files as one result, as `headroom merge --force` does."""
    return Result(output_of(["merge", "--force", "--output=-", *(os.path.abspath(path) for path in paths)]))


def _paths(side: Side, folder: Path) -> list[StrPath]:
    folder.mkdir()
    paths: list[StrPath] = []
    for number, item in enumerate([side] if isinstance(side, Result | str | os.PathLike) else side):
        paths.append(folder / f"{number}.json" if isinstance(item, Result) else item)
        if isinstance(item, Result):
            item.save(paths[-1])
    return paths
