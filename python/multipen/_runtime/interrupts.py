"""Keeps Ctrl-C prompt during long calls to BLAS and LAPACK, which never look for signals."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")

# The operations of a symmetric eigendecomposition, over the cube of its order.
EIGH_COST = 10.0
# Fewer operations than this take well under a second, and need no thread.
_LONG = 1e9
# On Windows a signal does not end a wait, so waits are of this many seconds.
_POLL = 0.05


def interruptible(operations: float, function: Callable[..., Result], *arguments: Any) -> Result:
    """`function(*arguments)`, which takes about that many floating-point operations.

    A long call runs on another thread, while this one waits and can take a signal. After Ctrl-C
    the call runs on to its end unseen, so it must change nothing that the caller can reach. It
    must also release the GIL, as NumPy's products and `np.linalg` do.
    """
    if operations < _LONG or threading.current_thread() is not threading.main_thread():
        return function(*arguments)
    # Python joins this thread on exit. A daemon would still be in BLAS as that is unloaded.
    pool = ThreadPoolExecutor(1)
    # NumPy 1 keeps its error state by thread, not in the context.
    guarded = np.errstate(**np.geterr())(function)
    future = pool.submit(copy_context().run, guarded, *arguments)
    pool.shutdown(wait=False)
    while not future.done():
        wait([future], _POLL)
    return future.result()
