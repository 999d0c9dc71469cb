"""The compiled core, in the fastest build that this CPU can run."""

import os
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

import joblib
from numpy.typing import NDArray

from multipen._cpu import supported_variants

Array = NDArray[Any]

CPU_VARIANT: str = os.environ.get("MULTIPEN_CPU") or supported_variants()[0]
if CPU_VARIANT not in supported_variants():
    raise ImportError(f"MULTIPEN_CPU={CPU_VARIANT}, but this CPU runs only {supported_variants()}")

if TYPE_CHECKING:
    from multipen import _core_baseline as core
else:
    core = import_module(f"multipen._core_{CPU_VARIANT}")

__all__ = ["CPU_VARIANT", "Array", "core", "thread_count"]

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
