"""Finds and runs the `headroom` command, which does all the measuring and judging."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

IN_WORKER = "HEADROOM_IN_WORKER"


class HeadroomError(RuntimeError):
    """The command gave no result."""


class BadInput(HeadroomError, ValueError):
    """An argument or a file is wrong: exit code 2."""


class Unavailable(HeadroomError):
    """This machine cannot do it, as when it has no GPU: exit code 3."""


def program() -> Path:
    """A wheel has the command inside the package. A build or an install has the package in its lib/python."""
    package = Path(__file__).parent
    inside = package / "bin" / "headroom"
    return inside if inside.exists() else package.parents[2] / "bin" / "headroom"


def _environment() -> dict[str, str]:
    return {"HEADROOM_PYTHON": sys.executable, **os.environ}


def main() -> NoReturn:
    """The `headroom` on the path. Its Python backends run under the interpreter that it was installed for."""
    os.execve(program(), ["headroom", *sys.argv[1:]], _environment())


def output_of(arguments: Sequence[str]) -> str:
    """What a command prints. A failed case, a regression or a verdict of "incomparable" raises nothing."""
    if IN_WORKER in os.environ:
        raise HeadroomError(
            "this file starts Headroom when it is imported, and Headroom imports it to find the backend; "
            'put that call under `if __name__ == "__main__":`'
        )
    done = subprocess.run(
        [program(), *arguments], capture_output=True, text=True, errors="replace", env=_environment(), check=False
    )
    messages = [line.removeprefix("headroom: ") for line in done.stderr.splitlines() if line.startswith("headroom: ")]
    if done.stdout and (done.returncode in (0, 1) or (done.returncode == 3 and arguments[0] in ("compare", "find"))):
        return done.stdout
    error = {2: BadInput, 3: Unavailable}.get(done.returncode, HeadroomError)
    raise error("; ".join(messages) or done.stderr.strip() or done.stdout.strip())
