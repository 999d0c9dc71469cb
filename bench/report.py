"""The results as a Markdown page."""

from collections.abc import Iterator

from bench.markdown import number, table
from bench.results import Result, Row, accurate_peers
from bench.workloads import WORKLOADS

SUMMARY = ["Workload", "Threads", "multipen", "Fastest accurate peer", "Ratio", "Target", "Verdict"]
SUMMARY += ["Over the floor", "Over one thread", "Peak MB", "X MB"]
DETAIL = ["Workload", "Threads", "Entry", "Time", "Runs", "Over multipen", "Accuracy", "Tolerance"]
DETAIL += ["Peak MB", "Note"]
LEGEND = (
    "Times are medians of wall-clock time. Peak memory is beyond the input, and leaves out forked "
    "workers. The floor is one symmetric product. † marks a stored result, which was not "
    "interleaved with the latest run."
)


def _time(result: Result | None) -> str:
    if result is None or result.failure:
        return "not run"
    text = (
        number(result.seconds, " s") if result.times else "> " + number(result.stopped_after, " s")
    )
    return text + " †" * result.reused


def _ratio(slow: Result | None, fast: Result | None) -> str:
    return number(slow.seconds / fast.seconds, "x") if slow and slow.times and fast else ""


def _summary(row: Row, serial: dict[str, Result | None]) -> list[object]:
    return [
        row.workload,
        row.threads,
        _time(row.ours),
        f"{row.baseline.label}, {_time(row.baseline)}" if row.baseline else "none",
        number(row.ratio, "x"),
        number(WORKLOADS[row.workload].target, "x"),
        row.verdict,
        _ratio(row.ours, row.floor),
        _ratio(serial.get(row.workload), row.ours) if row.threads > 1 else "",
        number(row.ours.peak_mb if row.ours else None),
        number(row.input_mb),
    ]


def _details(row: Row) -> Iterator[list[object]]:
    task = WORKLOADS[row.workload].task
    accurate = accurate_peers(task, row.results.values())
    for result in row.results.values():
        short = result.is_peer and result.times and result not in accurate
        score = number(result.score, digits=5 if task.measure == "CV loss" else 3)
        yield [
            row.workload,
            row.threads,
            result.label,
            _time(result),
            len(result.times),
            _ratio(result, row.ours),
            score and f"{task.measure} {score}",
            number(result.tolerance),
            number(result.peak_mb),
            result.failure or ("misses the accuracy" if short else ""),
        ]


def _libraries(rows: list[Row]) -> list[tuple[str, str, str]]:
    return sorted(
        {
            (r.library, ", ".join(f"{name} {v}" for name, v in r.versions.items()), r.kernel)
            for row in rows
            for r in row.results.values()
            if r.versions
        }
    )


def page(rows: list[Row]) -> str:
    """A summary, every entry's figures, and the versions and hardware."""
    serial = {row.workload: row.ours for row in rows if row.threads == 1}
    sections = [
        "## Summary",
        table(SUMMARY, (_summary(row, serial) for row in rows)),
        LEGEND,
        "## Every entry",
        table(DETAIL, (cells for row in rows for cells in _details(row))),
        "## Versions and hardware",
        table(["Library", "Versions", "OpenBLAS kernel"], _libraries(rows)),
        *sorted({row.hardware for row in rows}),
    ]
    return "\n\n".join(sections) + "\n"
