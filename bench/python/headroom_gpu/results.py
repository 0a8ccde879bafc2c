"""What `run`, `plan` and `compare` print, as typed objects. docs/results.md and docs/compare.md define the keys."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas

Json = dict[str, Any]
_NOT_COUNTERS = {"iterations", "real_time", "cpu_time", "repetition_index"}


def table_of(records: Iterable[Mapping[str, object]]) -> pandas.DataFrame:
    import pandas

    return pandas.DataFrame(list(records))


@dataclass(frozen=True)
class Row:
    """One case. Whatever was not measured is None."""

    name: str
    status: str
    message: str
    params: dict[str, int | float | str]
    time_us: float | None
    workspace_peak_bytes: int | None
    counters: dict[str, float]
    kernels: list[str]
    notes: list[str]
    json: Json = field(repr=False)

    @property
    def failed(self) -> bool:
        return self.status not in ("ok", "skipped")

    @staticmethod
    def from_json(row: Json) -> Row:
        details = row["headroom"]
        return Row(
            name=row["name"],
            status=details["status"],
            message=row.get("error_message") or row.get("skip_message") or "",
            params=details["params"],
            time_us=row.get("real_time") or None,
            workspace_peak_bytes=row.get("workspace_peak_bytes"),
            counters={k: v for k, v in row.items() if type(v) in (int, float) and k not in _NOT_COUNTERS},
            kernels=list(dict.fromkeys(launch["kernel"] for launch in details.get("launches", []))),
            notes=details.get("notes", []),
            json=row,
        )


class Result:
    """A result file: its rows, and the context in which they were made."""

    def __init__(self, text: str) -> None:
        parsed = json.loads(text)
        self._text = text
        self.context: Json = parsed["context"]["headroom"]
        self.rows = [Row.from_json(row) for row in parsed["benchmarks"]]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Row:
        return self.rows[index]

    def __repr__(self) -> str:
        return f"<Result: {len(self)} {self.context['mode']} cases, {len(self.failures)} failed>"

    @property
    def failures(self) -> list[Row]:
        return [row for row in self if row.failed]

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self._text, encoding="utf-8")

    def to_pandas(self) -> pandas.DataFrame:
        """A line for each case, and a column for each axis and each counter."""
        return table_of(
            {"name": r.name, "status": r.status, "time_us": r.time_us, **r.params, **r.counters, "message": r.message}
            for r in self
        )


@dataclass(frozen=True)
class ComparedCase:
    name: str
    changes: list[str]
    time_ratio: float | None
    details: dict[str, str]


class Comparison:
    def __init__(self, text: str) -> None:
        self.json: Json = json.loads(text)
        self.verdict: str = self.json["verdict"]
        self.objections: list[str] = self.json["objections"]
        self.cases = [
            ComparedCase(case["name"], case["changes"], case["time_ratio"], case.get("details", {}))
            for part in self.json.get("variants", [self.json])
            for case in part["cases"]
        ]
        self.winners = [Winner(row["name"], row["winner"], row["tied"]) for row in self.json.get("winners", [])]

    def __repr__(self) -> str:
        return f"<Comparison: {self.verdict}, {len(self.cases)} cases>"

    def __bool__(self) -> bool:
        return self.passed

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    def to_pandas(self) -> pandas.DataFrame:
        return table_of(asdict(case) for case in self.cases)


@dataclass(frozen=True)
class Winner:
    """The fastest backend at one shape."""

    name: str
    winner: str
    tied: list[str]
