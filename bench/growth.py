"""How the time and memory of a Cox model grow with its rows: `python -m bench.growth`."""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import multipen as mp
from bench import simulate

N_COLUMNS, N_GROUPS = 50, 5


def _peak_megabytes() -> float:
    """Linux reports kilobytes."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def measure(n_rows: int, tuned: bool) -> tuple[float, float]:
    """The CPU seconds of one fit on one thread, and what it adds to the peak memory, in MB."""
    rng, groups = np.random.default_rng(0), simulate.equal_groups(N_COLUMNS, N_GROUPS)
    X = rng.standard_normal((n_rows, N_COLUMNS))
    y = simulate.response(rng, X @ simulate.sparse_coefficients(rng, 0.5**groups), "cox")[0]
    model = mp.MultiGroupCoxCV() if tuned else mp.MultiGroupCox(1e-3)
    before, start = _peak_megabytes(), time.process_time()
    model.set_params(feature_groups=groups, n_jobs=1).fit(X, y)
    return time.process_time() - start, _peak_megabytes() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[100_000, 300_000, 1_000_000])
    parser.add_argument("--tuned", action="store_true", help="the default tuning, not one fit")
    arguments = parser.parse_args()
    print("| Rows | Seconds | MB beyond X | µs a row | Bytes a row |\n|---|---|---|---|---|")
    for n in arguments.rows:
        # Each size has a fresh process, so that the peak is its own.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, size = pool.submit(measure, n, arguments.tuned).result()
        each = f"{1e6 * seconds / n:.1f} | {1e6 * size / n:.0f}"
        print(f"| {n:,} | {seconds:.2f} | {size:.0f} | {each} |")


if __name__ == "__main__":
    main()
