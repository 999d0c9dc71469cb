"""How many threads a job may use."""

import multiprocessing
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

# Below this many entries in the design, starting threads costs more than they save.
_THREADED_SIZE = 20_000


def joblib_settings() -> tuple[Any, int | None]:
    """The backend and the `n_jobs` of the enclosing `parallel_config`; None for one not set."""
    with joblib.parallel_config() as config:
        backend, n_jobs = config["backend"], config["n_jobs"]
    return (
        backend if isinstance(backend, joblib.ParallelBackendBase) else None,
        n_jobs if isinstance(n_jobs, int) else None,
    )


@cache
def _usable_cores(process: int) -> int:
    """Asked once in each process, since it reads the container's limits from files."""
    return int(joblib.cpu_count())


@cache
def _native_pools() -> list[Any]:
    """Those of BLAS and OpenMP. Finding them takes milliseconds, but reading a limit is cheap."""
    pools = ThreadpoolController().lib_controllers
    # Some packages bundle an OpenBLAS that was built without threads, and its 1 is nobody's limit.
    return [pool for pool in pools if getattr(pool, "threading_layer", None) != "disabled"]


def _allowed_threads(cores: int) -> int:
    """The least of the limits that the user, or a library around this one, has set."""
    backend, n_jobs = joblib_settings()
    # The workers of joblib's threading and multiprocessing backends are not told their share of
    # the cores. They are threads and daemon processes, unlike loky's, which are told.
    is_thread = threading.current_thread() is not threading.main_thread()
    if (
        backend
        and backend.nesting_level
        and (is_thread or multiprocessing.current_process().daemon)
    ):
        return 1
    limits = [cores, *(pool.num_threads or cores for pool in _native_pools())]
    if n_jobs:
        limits.append(n_jobs if n_jobs > 0 else cores + 1 + n_jobs)
    # Dask sets this in its workers, possibly after those pools have read it.
    variable = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    return min([*limits, int(variable)] if variable.isdigit() else limits)


def thread_count(n_jobs: int | None, size: float = _THREADED_SIZE) -> int:
    """The threads to use on a design with `size` entries."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    if size < _THREADED_SIZE:
        return 1
    cores = _usable_cores(os.getpid())
    return max(1, _allowed_threads(cores) if n_jobs is None else int(cores + 1 + n_jobs))


@contextmanager
def blas_threads(threads: int) -> Iterator[None]:
    """Holds NumPy's products to at most this many threads, and then restores their limit."""
    with ExitStack() as undo:
        for pool in _native_pools():
            if pool.user_api == "blas" and (before := pool.num_threads or 0) > threads:
                undo.callback(pool.set_num_threads, before)
                pool.set_num_threads(threads)
        yield
