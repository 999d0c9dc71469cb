"""Time the whole interface against in-process peers, and check how time and memory grow."""

import argparse
import contextlib
import ctypes
import gc
import json
import os
import statistics
import sys
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench import RESULTS, markdown
from bench.machine import PeakMemory, environment, hardware
from bench.markdown import number
from bench.sweep.cases import CASES, Case
from bench.sweep.ours import Call

LONG_SECONDS = 2.0  # a case whose first round takes longer is not repeated
CASE_SECONDS = 0.3  # rounds are repeated until a case has had this long
HEADER = ["Case", "multipen", "Peak MB", "Against", "Its time", "Its peak MB", "Ours over its"]
HEADER += ["Verdict"]


@dataclass
class Timing:
    """One call's median time, and the peak memory of its first run."""

    seconds: float
    peak_mb: float | None


@dataclass
class Outcome:
    """A case's measurements, and the limits that it broke."""

    ours: Timing | None = None
    against: str = ""
    reference: Timing | None = None
    faults: list[str] = field(default_factory=list)


def _seconds(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _first_run(call: Call) -> Timing:
    gc.collect()
    with contextlib.suppress(AttributeError):  # glibc keeps freed pages, which would hide the peak
        ctypes.CDLL(None).malloc_trim(0)
    memory = PeakMemory(os.getpid())
    return Timing(_seconds(call), memory.megabytes())


def _measure(calls: list[Call]) -> list[Timing]:
    """Time the calls in interleaved rounds. The first round is a warm-up unless it is long."""
    first = [_first_run(call) for call in calls]
    if sum(timing.seconds for timing in first) > LONG_SECONDS:
        return first
    rounds, deadline = [], time.perf_counter() + CASE_SECONDS
    while time.perf_counter() < deadline:
        rounds.append([_seconds(call) for call in calls])
    medians = map(statistics.median, zip(*rounds, strict=True))
    return [Timing(median, timing.peak_mb) for median, timing in zip(medians, first, strict=True)]


def run(case: Case) -> Outcome:
    """Measure a case and hold it to its limits."""
    call, others = case.call(), case.against()
    ours, *timings = _measure([call, *others.values()])
    outcome = Outcome(ours)
    if others:
        fastest = min(zip(others, timings, strict=True), key=lambda pair: pair[1].seconds)
        outcome.against, outcome.reference = fastest
        if case.time_limit and ours.seconds > case.time_limit * fastest[1].seconds:
            outcome.faults.append(f"over {case.time_limit:g}x the time")
    if case.memory_limit_mb and (ours.peak_mb or 0) > case.memory_limit_mb:
        outcome.faults.append(f"over {case.memory_limit_mb:g} MB")
    return outcome


def _line(name: str, outcome: Outcome) -> str:
    def cells(timing: Timing | None) -> list[str]:
        return [number(1e3 * timing.seconds, " ms"), number(timing.peak_mb)] if timing else ["", ""]

    ours, reference = outcome.ours, outcome.reference
    ratio = number(ours.seconds / reference.seconds, "x") if ours and reference else ""
    verdict = "; ".join(outcome.faults) or "ok"
    return markdown.line([name, *cells(ours), outcome.against, *cells(reference), ratio, verdict])


def main() -> None:
    """Run the chosen cases, print their results and update the stored ones."""
    parser = argparse.ArgumentParser(prog="python -m bench.sweep", description=__doc__)
    parser.add_argument("names", nargs="*", help="run the cases whose names contain one of these")
    parser.add_argument("--list", action="store_true", help="print the names and stop")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--out", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    cases = [case for case in CASES if any(part in case.name for part in arguments.names or [""])]
    if not cases:
        parser.error("no case matches; --list prints the names")
    if arguments.list:
        print(*(case.name for case in cases), sep="\n")
        return
    if (wanted := environment(arguments.threads)) != os.environ:
        # BLAS reads its settings as it loads, so start again with them.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], wanted)

    arguments.out.mkdir(parents=True, exist_ok=True)
    store = arguments.out / f"sweep-{arguments.threads}-threads.json"
    stored = json.loads(store.read_text()) if store.exists() else {}
    print(markdown.table(HEADER))
    for case in cases:
        try:
            outcome = run(case)
        except Exception as error:  # one broken case must not cost the rest of the sweep
            outcome = Outcome(faults=[f"failed: {error!r}"])
        stored[case.name] = asdict(outcome) | {"line": _line(case.name, outcome)}
        print(stored[case.name]["line"], flush=True)
        store.write_text(json.dumps(stored, indent=1))
    lines = [stored[case.name]["line"] for case in CASES if case.name in stored]
    page = [markdown.table(HEADER), *lines, "", f"{arguments.threads} thread(s). {hardware()}", ""]
    store.with_suffix(".md").write_text("\n".join(page))


if __name__ == "__main__":
    main()
