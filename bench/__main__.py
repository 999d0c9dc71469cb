"""Time multipen against its peers. Results add up across runs, per workload and thread count."""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from bench import RESULTS
from bench.race import race
from bench.report import page
from bench.results import merge_row
from bench.workloads import WORKLOADS


def _arguments() -> argparse.Namespace:
    libraries = sorted({entry.library.name for w in WORKLOADS.values() for entry in w.peers})
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(WORKLOADS)}")
    parser.add_argument("--threads", nargs="+", type=int, default=[1])
    parser.add_argument("--repeats", type=int, default=3, help="rounds of interleaved runs")
    parser.add_argument("--scale", choices=["full", "small"], default="full")
    parser.add_argument("--out", type=Path, default=RESULTS)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--peers", nargs="+", choices=libraries, default=libraries)
    choice.add_argument(
        "--reuse-peers", action="store_true", help="run only multipen, against stored results"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(WORKLOADS):
        parser.error(
            f"no workload {', '.join(sorted(unknown))}; choose from {', '.join(WORKLOADS)}"
        )
    if min(*arguments.threads, arguments.repeats) < 1:
        parser.error("--threads and --repeats must be at least 1")
    return arguments


def main() -> None:
    """Run the chosen workloads, print their results and update the stored ones."""
    arguments = _arguments()
    names = arguments.names or list(WORKLOADS)
    chosen = [] if arguments.reuse_peers else arguments.peers
    arguments.out.mkdir(parents=True, exist_ok=True)
    stem = arguments.out / f"speed-{arguments.scale}"
    for threads in arguments.threads:
        for name in names:
            peers = [entry for entry in WORKLOADS[name].peers if entry.library.name in chosen]
            row = race(name, peers, threads, arguments.repeats, arguments.scale, arguments.out)
            rows = merge_row(stem.with_suffix(".json"), row)
            stem.with_suffix(".md").write_text(page(rows), encoding="utf-8")
    print(page([row for row in rows if row.workload in names]))


if __name__ == "__main__":
    with threadpool_limits(1):  # our own BLAS threads must not spin beside a timed child
        main()
