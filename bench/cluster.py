"""Large searches on a Dask cluster of two single-threaded workers, on this machine.

OMP_NUM_THREADS=1 python -m bench.cluster grid     one core against the two workers
OMP_NUM_THREADS=1 python -m bench.cluster tall     an array larger than the memory of any process
"""

import argparse
import resource
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import joblib
import numpy as np
from distributed import Client, LocalCluster
from numpy.typing import NDArray

import multipen as mp

MEMORY_LIMIT = 2e9
ROUNDS = 3


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def peak_memory() -> int:
    """This process's peak resident bytes, on Linux."""
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def grid(client: Client, seconds: float) -> None:
    """An elastic net on 2,000 x 300 correlated columns in three groups, with five folds."""
    rng = np.random.default_rng(0)
    groups = np.arange(300) % 3
    X = rng.normal(size=(2000, 300)) + rng.normal(size=(2000, 1))
    y = X @ (rng.normal(size=300) * 0.2**groups) + 5 * rng.normal(size=2000)

    def fit(size: int) -> mp.MultiGroupElasticNetCV:
        model = mp.MultiGroupElasticNetCV(
            feature_groups=groups, grid=size, n_jobs=1, progress=False
        )
        return model.fit(X, y)

    # A point of a finer grid costs less, so the size is settled in steps.
    size = 6
    local, alone = timed(partial(fit, size))
    while alone < 0.85 * seconds:
        size = max(size + 1, round(size * min(seconds / alone, 8) ** (1 / 3)))
        local, alone = timed(partial(fit, size))
    rounds = []
    for k in range(ROUNDS):
        alone = timed(partial(fit, size))[1] if k else alone
        with joblib.parallel_config(backend="dask", client=client):
            fit(4)  # the workers' imports are not timed
            remote, together = timed(partial(fit, size))
        rounds.append((alone, together))
    alone, together = np.median(rounds, axis=0)
    ratios = remote.cv_results_["mean_loss"] / local.cv_results_["mean_loss"]
    print(f"grid of {size**3:,} points, 5 folds")
    print(f"one core {alone:.1f} s, two workers {together:.1f} s: {alone / together:.2f}x")
    print("by round:", *(f"{one / two:.2f}x" for one, two in rounds))
    print(f"largest relative difference in a mean loss: {np.abs(ratios - 1).max():.1e}")


def make_chunk(shape: tuple[int, int], log: Path, block_id: tuple[int, int]) -> NDArray[Any]:
    """Uniform columns, and a last column of noise. Each call leaves a line in `log`."""
    with log.open("a") as lines:
        lines.write(f"{block_id[0]}\n")
    return np.random.default_rng(block_id[0]).random(shape)


def tall(client: Client, n_rows: int, n_columns: int, chunk_rows: int) -> None:
    """Ridge and the elastic net, tuned by gradient with 10 groups and five folds."""
    groups = np.arange(n_columns) % 10
    coefs = np.random.default_rng(0).normal(size=n_columns) * 0.3**groups
    shape, n_chunks = (chunk_rows, n_columns + 1), -(-n_rows // chunk_rows)
    for estimator in (mp.MultiGroupRidgeCV, mp.MultiGroupElasticNetCV):
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "reads")
            chunks = ((chunk_rows,) * n_chunks, shape[1:])
            table = da.map_blocks(make_chunk, shape, log, chunks=chunks, meta=np.empty((0, 0)))
            X = table[:n_rows, :-1]
            y = table[:n_rows].map_blocks(np.dot, np.r_[coefs, 1], drop_axis=1, meta=np.empty(0))
            model = estimator(feature_groups=groups, n_jobs=1, progress=False)
            _, seconds = timed(partial(model.fit, X, y))
            passes = max(Counter(log.read_text().split()).values())
        print(
            f"{estimator.__name__} on {n_rows:,} x {n_columns} ({X.nbytes / 1e9:.1f} GB): "
            f"{seconds:.1f} s, {passes} passes, validation MSE {model.cv_loss_:.5f} "
            f"(noise {1 / 12:.5f}), largest error in coef_ {np.abs(model.coef_ - coefs).max():.1e}"
        )
    workers = client.run(peak_memory).values()
    peaks = {"driver and scheduler": peak_memory()}
    peaks |= {f"worker {i}": peak for i, peak in enumerate(workers)}
    for name, peak in peaks.items():
        print(f"peak memory of {name}: {peak / 1e9:.2f} GB (limit {MEMORY_LIMIT / 1e9:.0f} GB)")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workload", choices=["grid", "tall"])
    parser.add_argument("--seconds", type=float, default=30, help="grid: the time on one core")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--columns", type=int, default=200)
    parser.add_argument("--chunk-rows", type=int, default=50_000)
    args = parser.parse_args()
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # any free port for its status page
        memory_limit=MEMORY_LIMIT,
    )
    with cluster, Client(cluster) as client:
        if args.workload == "grid":
            grid(client, args.seconds)
        else:
            tall(client, args.rows, args.columns, args.chunk_rows)


if __name__ == "__main__":
    main()
