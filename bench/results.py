"""What was measured, how it is stored, and what follows from it."""

import json
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from bench.peers import FLOOR, MULTIPEN
from bench.workloads import GRID, OUR_GAP, PEER_GAP, TUNE, WORKLOADS, Task


@dataclass
class Result:
    """One entry on one workload at one thread count."""

    label: str
    library: str
    times: list[float] = field(default_factory=list)
    stopped_after: float | None = None  # a lower bound on the time of a peer that was cut short
    failure: str | None = None
    score: float | None = None
    tolerance: float | None = None
    peak_mb: float | None = None
    versions: dict[str, str] = field(default_factory=dict)
    kernel: str = ""
    reused: bool = False  # measured in an earlier run, so not interleaved with the latest

    @property
    def seconds(self) -> float:
        """The median time."""
        return statistics.median(self.times)

    @property
    def is_peer(self) -> bool:
        """Whether this is a competing library."""
        return self.library not in (MULTIPEN.name, FLOOR.name)


def accurate_peers(task: Task, results: Iterable[Result]) -> list[Result]:
    """The peers that finished and reached the accuracy, fastest first.

    On fresh rows that is multipen's accuracy, unless no peer reaches it: then the closest counts.
    """
    finished = [(r, r.score) for r in results if r.times and r.score is not None]
    scored = [(r, score) for r, score in finished if r.is_peer]
    best = min((score for _, score in scored), default=0.0)
    limit = PEER_GAP if task is GRID else task.slack * best
    if task is TUNE:
        limit = max(best, task.slack * min((score for _, score in finished), default=0.0))
    return sorted((r for r, score in scored if score <= limit), key=lambda r: r.seconds)


@dataclass
class Row:
    """A workload at one thread count."""

    workload: str
    threads: int
    hardware: str
    input_mb: float
    results: dict[str, Result]

    def _timed(self, label: str) -> Result | None:
        result = self.results.get(label)
        return result if result and result.times else None

    @property
    def ours(self) -> Result | None:
        """The multipen entry that is held to the target."""
        return self._timed(WORKLOADS[self.workload].ours[0].label)

    @property
    def floor(self) -> Result | None:
        """The symmetric product, where the workload has one."""
        return self._timed(FLOOR.name)

    @property
    def baseline(self) -> Result | None:
        """The fastest peer that reaches the accuracy."""
        return next(
            iter(accurate_peers(WORKLOADS[self.workload].task, self.results.values())), None
        )

    @property
    def ratio(self) -> float | None:
        """The baseline's time over ours."""
        return self.baseline.seconds / self.ours.seconds if self.baseline and self.ours else None

    @property
    def verdict(self) -> str:
        """Whether the target is met and, if not, which part of it is missed."""
        workload, ours, baseline = WORKLOADS[self.workload], self.ours, self.baseline
        if not (ours and baseline) or ours.score is None:
            return "not compared"
        if workload.task is GRID:
            limit = OUR_GAP
        else:
            best = min(r.score for r in self.results.values() if r.is_peer and r.score is not None)
            limit = best * (1 if workload.lower_loss else workload.task.slack)
        if not ours.score <= limit:
            return "accuracy missed"
        return "met" if baseline.seconds >= workload.target * ours.seconds else "speed missed"

    def summary(self) -> dict[str, Any]:
        """The derived figures, for readers of the JSON."""
        return {
            "measure": WORKLOADS[self.workload].task.measure,
            "seconds": {label: r.seconds for label, r in self.results.items() if r.times},
            "baseline": self.baseline.label if self.baseline else None,
            "ratio": self.ratio,
            "target": WORKLOADS[self.workload].target,
            "verdict": self.verdict,
        }


def read_rows(path: Path) -> list[Row]:
    """The stored rows, if there are any."""
    rows = []
    for stored in json.loads(path.read_text()) if path.exists() else []:
        del stored["summary"]
        stored["results"] = {label: Result(**r) for label, r in stored["results"].items()}
        rows.append(Row(**stored))
    return rows


def merge_row(path: Path, new: Row) -> list[Row]:
    """Store a row and return all rows. Entries that it did not run are kept, marked as reused."""
    rows = {(row.workload, row.threads): row for row in read_rows(path)}
    if old := rows.get((new.workload, new.threads)):
        for label, result in old.results.items():
            result.reused = True
            new.results.setdefault(label, result)
    rows[new.workload, new.threads] = new
    order = list(WORKLOADS)
    merged = sorted(rows.values(), key=lambda row: (row.threads, order.index(row.workload)))
    path.write_text(json.dumps([asdict(r) | {"summary": r.summary()} for r in merged], indent=1))
    return merged
