"""Hands work to the joblib backend that the user has set, if any."""

import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, TypeVar

import joblib
import numpy as np

from multipen._runtime.native import Array
from multipen._runtime.threads import joblib_settings

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")


def _in_dask_task() -> bool:
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return False
    return True


def worker_count() -> int:
    """The workers of the user's backend, or 0 if work should stay in this process."""
    backend, _ = joblib_settings()
    if backend is None or getattr(backend, "uses_threads", False):
        return 0
    # Tasks that wait for further tasks can hold every thread of a cluster.
    if hasattr(backend, "client") and _in_dask_task():
        return 0
    workers = int(joblib.effective_n_jobs(None))
    return workers if workers > 1 else 0


def quiet_about_size() -> Any:
    """A context without Dask's advice to scatter large inputs, which would not outlive a worker."""
    import dask

    # Undoing the setting would also drop any defaults that distributed loaded in the meantime.
    if "distributed" not in sys.modules:
        return nullcontext()
    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"})


class _Parcel:
    """A pickled object. Each thread opens a copy of its own, and the copies share their arrays."""

    def __init__(self, header: bytes, buffers: list[Array]) -> None:
        self._header, self._buffers = header, buffers
        self._opened = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self._header, self._buffers)

    def __sizeof__(self) -> int:
        return len(self._header) + sum(buffer.nbytes for buffer in self._buffers)

    def open(self) -> Any:
        if not hasattr(self._opened, "value"):
            self._opened.value = pickle.loads(self._header, buffers=self._buffers)
        return self._opened.value


def _broadcast(client: Any, shared: Any) -> Any:
    """A future on every worker. Unlike scattered data, it is rebuilt if they all die."""
    import cloudpickle
    from distributed import wait

    views: list[pickle.PickleBuffer] = []
    header = cloudpickle.dumps(shared, buffer_callback=views.append, protocol=5)
    buffers = [np.frombuffer(view.raw(), np.uint8) for view in views]
    with quiet_about_size():
        future = client.submit(_Parcel, header, buffers, pure=False)
    # Tasks go where their data are, so a trivial one draws a copy to each worker. If that worker
    # dies, the scheduler runs it on another.
    wait(
        [
            client.submit(id, future, workers=[address], allow_other_workers=True, pure=False)
            for address in client.nthreads()
        ]
    )
    return future


def _run(function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]) -> list[Any]:
    if isinstance(shared, _Parcel):
        shared = shared.open()
    with joblib.parallel_config(backend="sequential"):
        return [function(shared, item) for item in items]


def _on_dask(
    backend: Any, function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]
) -> Iterator[tuple[int, Any]]:
    """A task for each item. joblib would give up on a cluster that is short of workers just now."""
    from distributed import as_completed

    client, options = backend.client, backend.submit_kwargs | {"pure": False}
    parcel = _broadcast(client, shared)
    with quiet_about_size():
        positions = {
            client.submit(partial(_run, function, items=[item]), parcel, **options): i
            for i, item in enumerate(items)
        }
    try:
        for future in as_completed(positions, loop=client.loop):
            yield positions[future], future.result()[0]
    finally:
        client.cancel(list(positions))


def distribute(
    function: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item]
) -> Iterator[tuple[int, Result]]:
    """Yields each item's position with `function(shared, item)`, in any order.

    A worker gets `shared` once.
    """
    workers = min(worker_count(), len(items)) if len(items) > 1 else 0
    if not workers:
        yield from enumerate(function(shared, item) for item in items)
        return
    backend, _ = joblib_settings()
    if hasattr(backend, "client"):
        yield from _on_dask(backend, function, shared, items)
        return
    # Other backends keep nothing between tasks, so each worker gets a single task.
    batches = [range(w, len(items), workers) for w in range(workers)]
    mode = "generator" if backend.supports_return_generator else "list"
    results = joblib.Parallel(batch_size=1, pre_dispatch="all", return_as=mode)(
        joblib.delayed(_run)(function, shared, [items[i] for i in batch]) for batch in batches
    )
    for batch, values in zip(batches, results, strict=True):
        yield from zip(batch, values, strict=True)
