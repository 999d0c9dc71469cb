"""Hands work to the joblib backend that the user has set, if any."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import joblib
from joblib.parallel import SequentialBackend, ThreadingBackend, get_active_backend

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")


def worker_count() -> int:
    """The workers of the user's backend, or 0 if work should stay in this process."""
    # The preference for threads is overruled only by a backend that the user has set.
    backend, _ = get_active_backend(prefer="threads")
    if isinstance(backend, ThreadingBackend | SequentialBackend):
        return 0
    workers = int(joblib.effective_n_jobs(None))
    return workers if workers > 1 else 0


def _run(function: Callable[[Any, Any], Any], shared: Any, items: Sequence[Any]) -> list[Any]:
    with joblib.parallel_config(backend="sequential"):
        return [function(shared, item) for item in items]


def _first(box: list[Any]) -> Any:
    return box[0]


def spread(
    function: Callable[[Shared, Item], Result], shared: Shared, items: Sequence[Item]
) -> Iterator[tuple[int, Result]]:
    """Yields each item's position with `function(shared, item)`. A worker gets `shared` once."""
    workers = min(worker_count(), len(items))
    if workers < 2:
        yield from enumerate(function(shared, item) for item in items)
        return
    backend, _ = get_active_backend()
    positions = range(len(items))
    handle: Any = shared
    if client := getattr(backend, "client", None):
        # Unlike scattered data, the result of a task is rebuilt if its worker dies.
        handle = client.submit(_first, [shared], pure=False)
        client.replicate([handle])
        batches = [positions[i : i + 1] for i in positions]
    else:
        batches = [positions[w::workers] for w in range(workers)]
    mode = "generator" if backend.supports_return_generator else "list"
    results = joblib.Parallel(batch_size=1, pre_dispatch="all", return_as=mode)(
        joblib.delayed(_run)(function, handle, [items[i] for i in batch]) for batch in batches
    )
    for batch, values in zip(batches, results, strict=True):
        yield from zip(batch, values, strict=True)
