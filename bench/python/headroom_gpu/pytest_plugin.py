"""The `headroom` fixture, and the options that save and compare what it measured."""

import ctypes
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import pytest

from headroom_gpu import api
from headroom_gpu.command import HeadroomError
from headroom_gpu.export import DECLARATIONS, export
from headroom_gpu.results import Result

_RESULTS = pytest.StashKey[list[Result]]()
_SUMMARY = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("headroom")
    group.addoption("--headroom-save", metavar="FILE", type=Path, help="save every measured case as one result file")
    group.addoption("--headroom-compare", metavar="FILE", type=Path, help="fail on a regression from this saved file")


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_RESULTS] = []
    config.stash[_SUMMARY] = []
    base = config.getoption("headroom_compare")
    if base is not None and not base.exists():
        raise pytest.UsageError(f"--headroom-compare: there is no {base}")
    if (base or config.getoption("headroom_save")) and config.getoption("numprocesses", None):
        raise pytest.UsageError("--headroom-save and --headroom-compare need the GPU to themselves; leave out -n")


@cache
def has_gpu() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0


@pytest.fixture
def headroom(request: pytest.FixtureRequest, tmp_path: Path) -> Callable[..., Result]:
    """headroom(function, context=["1K", "8K"], ...) checks, profiles and times a backend over those cases.

    A failed case fails the test. `layout`, `features`, `capture`, `supports` and `prepare` are the declarations of a
    backend file, and any other keyword is a flag of `headroom run`.
    """
    if not has_gpu():
        pytest.skip("Headroom needs a GPU")

    def measure(backend: Callable[..., object] | str | Path, **options: object) -> Result:
        __tracebackhide__ = True
        if callable(backend):
            declared = {name: options.pop(name.lower()) for name in DECLARATIONS if name.lower() in options}
            name = f"{request.path.stem}.{request.node.name}.{getattr(backend, '__name__', 'function')}"
            backend = export(backend, tmp_path, name, **declared)
        result = api.run(backend=backend, **options)
        request.config.stash[_RESULTS].append(result)
        if result.failures:
            pytest.fail("\n".join(f"{row.name}: {row.status}: {row.message}" for row in result.failures), pytrace=False)
        if all(row.status == "skipped" for row in result):
            pytest.skip(result[0].message)
        return result

    return measure


def pytest_sessionfinish(session: pytest.Session) -> None:
    config = session.config
    save, base = config.getoption("headroom_save"), config.getoption("headroom_compare")
    summary = config.stash[_SUMMARY]
    if save is None and base is None:
        return
    if not config.stash[_RESULTS]:
        summary.append("No case was measured, so nothing was saved or compared.")
        return
    with tempfile.TemporaryDirectory(prefix="headroom-") as folder:
        for number, part in enumerate(config.stash[_RESULTS]):
            part.save(Path(folder) / f"{number:05}.json")
        result = api.load(folder)
    # Compared before it is saved, since the two may be one file.
    if base is not None and not _passes(base, result, summary) and session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
    if save is not None:
        save.parent.mkdir(parents=True, exist_ok=True)
        result.save(save)
        summary.append(f"Saved {len(result)} cases to {save}")


def _passes(base: Path, result: Result, summary: list[str]) -> bool:
    try:
        comparison = api.compare(base, result, allow_missing=True)
    except HeadroomError as error:
        summary.append(f"Cannot compare with {base}: {error}")
        return False
    summary += [
        f"{case.name}: {change}: {words}" for case in comparison.cases for change, words in case.details.items()
    ]
    if added := sum("added" in case.changes for case in comparison.cases):
        summary.append(f"{base} lacks {added} of these cases, so they were not compared.")
    summary += [*comparison.objections, f"Compared with {base}: {comparison.verdict}"]
    return comparison.passed


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    rows = [row for result in config.stash[_RESULTS] for row in result]
    lines = [f"{f'{row.time_us:,.1f} us' if row.time_us else row.status:>14}  {row.name}" for row in rows]
    if lines or config.stash[_SUMMARY]:
        terminalreporter.section("headroom")
    for line in lines + config.stash[_SUMMARY]:
        terminalreporter.line(line)
