"""The time and memory of tuning very many targets: `python -m bench.targets`."""

import argparse
import os
import time
from contextlib import ExitStack

import joblib
import numpy as np

import multipen as mp
from bench import builders
from bench.machine import PeakMemory

N_ROWS, N_COLUMNS = 1000, 3000
# The responses are this many targets' signals, each repeated with fresh noise.
N_SIGNALS = 5000


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.targets", description=__doc__)
    parser.add_argument("targets", nargs="?", type=int, default=100_000)
    parser.add_argument("--workers", type=int, default=0, help="of a local Dask cluster")
    arguments = parser.parse_args()
    problem = builders.many_targets(N_ROWS, N_COLUMNS, targets_per_row=N_SIGNALS / N_ROWS)
    Y = np.random.default_rng(0).normal(0, 0.5, (N_ROWS, arguments.targets))
    for first in range(0, arguments.targets, N_SIGNALS):
        block = Y[:, first : first + N_SIGNALS]
        block += problem.y[:, : block.shape[1]]
    with ExitStack() as stack:
        processes = [os.getpid()]
        if arguments.workers:
            from distributed import Client

            options = {"threads_per_worker": 1, "dashboard_address": None}
            client = stack.enter_context(Client(n_workers=arguments.workers, **options))
            stack.enter_context(joblib.parallel_config(backend="dask"))
            processes += client.run(os.getpid).values()
        peaks, start = list(map(PeakMemory, processes)), time.perf_counter()
        model = mp.MultiGroupRidgeCV(feature_groups=problem.groups).fit(problem.X, Y)
        seconds, sizes = time.perf_counter() - start, [peak.megabytes() for peak in peaks]
    print(
        f"{seconds:.0f} s; Y has {Y.nbytes / 1e6:.0f} MB, and coef_ {model.coef_.nbytes / 1e6:.0f}"
    )
    print("peak MB beyond the input, in the driver and each worker:", *(f"{s:.0f}" for s in sizes))


if __name__ == "__main__":
    main()
