"""How many threads a job may use."""

import os
from functools import cache

import joblib

# Below this many entries in the design, starting threads costs more than they save.
_THREADED_SIZE = 20_000


@cache
def _usable_cores(process: int) -> int:
    """Asked once in each process, since it reads the container's limits from files."""
    return int(joblib.cpu_count())


def thread_count(n_jobs: int | None, size: float = _THREADED_SIZE) -> int:
    """The threads to use on a design with `size` entries."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    if size < _THREADED_SIZE:
        return 1
    cores = _usable_cores(os.getpid())
    if n_jobs is not None:
        return max(1, int(cores + 1 + n_jobs))
    # joblib and Dask set this variable in their workers.
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    return max(1, min(cores, int(limit)) if limit.isdigit() else cores)
