"""What `find` prints, as typed objects. docs/find.md defines the keys."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from headroom_gpu.results import Json, table_of

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Cliff:
    """Two neighbouring values between which something breaks."""

    subject: str
    below: int
    above: int
    to: str
    broken_limit: str | None
    reason: str


@dataclass(frozen=True)
class EdgePoint:
    """With two axes: how far the first is safe at one value of the second."""

    subject: str
    gpu: str | None
    value: int
    safe_up_to: int | None
    broken_limit: str | None


@dataclass(frozen=True)
class PredictedLimit:
    """With `predict`: the value past which one limit is expected to break, and its interval."""

    subject: str
    gpu: str | None
    limit: str
    last_safe: int
    low: int
    high: int
    reason: str


class Findings:
    """What `find` found: `cliffs` along one axis, a `frontier` across two, or `predicted` limits."""

    def __init__(self, text: str) -> None:
        self.json: Json = json.loads(text)
        self._searches: list[Json] = self.json.get("searches", [])
        self.cliffs = [
            Cliff(c["subject"], c["below"], c["above"], c["to"], c.get("broken_limit"), c["reason"])
            for c in self.json.get("cliffs", [])
        ]
        self.frontier = [
            EdgePoint(p["subject"], p.get("gpu"), p["value"], p["safe_up_to"], p["broken_limit"])
            for p in self.json.get("frontier", [])
        ]
        self.predicted = [
            PredictedLimit(p["subject"], p.get("gpu"), x["limit"], x["last_safe"], x["low"], x["high"], x["reason"])
            for p in self.json.get("predictions", [])
            for x in p["limits"]
        ]
        self.is_settled: bool = not any(search.get("unsettled") for search in self._searches)

    def __repr__(self) -> str:
        if "predictions" in self.json:
            return f"<Findings: {len(self.predicted)} predicted limits>"
        found = f"{len(self.frontier)} points of an edge" if "frontier" in self.json else f"{len(self.cliffs)} cliffs"
        return f"<Findings: {found}, safe up to {self.safe_up_to}>"

    @property
    def safe_up_to(self) -> int | None:
        """The largest value up to which every search passed. None if any has no such value, and for a prediction."""
        limits = [part.get("safe_up_to") for part in self.json.get("frontier", self._searches)]
        return None if None in limits else min(limits, default=None)

    def to_pandas(self) -> pandas.DataFrame:
        """A line for each value that was tried, each point of the frontier, or each predicted limit."""
        if "predictions" in self.json:
            return table_of(map(asdict, self.predicted))
        if "frontier" in self.json:
            return table_of(map(asdict, self.frontier))
        return table_of(
            {"subject": search["subject"], "gpu": search.get("gpu"), **trial}
            for search in self._searches
            for trial in search["tried"]
        )
