"""Writes the stored results as the manual's long tables: `python -m bench.publish`."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from bench import RESULTS
from bench.markdown import number, table
from bench.results import Row, read_rows
from bench.sweep.cases import CASES
from bench.workloads import WORKLOADS

TABLES = Path(__file__).parents[1] / "docs" / "tables"
NOTICE = "<!-- Written by `python -m bench.publish`. -->\n"
SPEED = ["Workload", "X", "multipen", "Fastest accurate peer", "Its time", "Times faster"]
SPEED += ["Our accuracy", "Its accuracy", "Our peak MB", "Its peak MB"]
SWEEP = ["Case", "multipen", "Peak MB", "Against", "Our time over its"]


def _speed(rows: list[Row]) -> Iterator[list[object]]:
    for row in rows:
        workload, ours, peer = WORKLOADS[row.workload], row.ours, row.baseline
        if ours and peer:
            yield [
                row.workload,
                "{:,} x {:,}".format(*workload.shape),
                number(ours.seconds, " s"),
                peer.label,
                number(peer.seconds, " s"),
                number(row.ratio, digits=2),
                f"{workload.task.measure} {number(ours.score, digits=5)}",
                number(peer.score, digits=5),
                number(ours.peak_mb),
                number(peer.peak_mb),
            ]


def _sweep(stored: dict[str, dict]) -> Iterator[list[object]]:
    for case in CASES:
        if ours := stored.get(case.name, {}).get("ours"):
            theirs = stored[case.name]["reference"]
            ratio = ours["seconds"] / theirs["seconds"] if theirs else None
            time, against = number(1e3 * ours["seconds"], " ms"), stored[case.name]["against"]
            yield [case.name, time, number(ours["peak_mb"]), against, number(ratio, "x", 2)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.publish", description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS)
    folder = parser.parse_args().results
    rows = [row for row in read_rows(folder / "speed-full.json") if row.threads == 1]
    sweep = json.loads((folder / "sweep-1-threads.json").read_text())
    TABLES.mkdir(exist_ok=True)
    pages = {
        "speed": ("The workloads", table(SPEED, _speed(rows))),
        "sweep": ("The whole interface", table(SWEEP, _sweep(sweep))),
    }
    for name, (title, body) in pages.items():
        method = "With one thread. [Benchmarks](../benchmarks.md) has the method."
        (TABLES / f"{name}.md").write_text(f"{NOTICE}\n# {title}\n\n{method}\n\n{body}\n", "utf-8")


if __name__ == "__main__":
    main()
