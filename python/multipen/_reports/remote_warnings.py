"""Carries warnings back from workers, so that the caller's filters decide what becomes of them."""

import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple


class Caught(NamedTuple):
    message: str
    category: type[Warning]


class _Catcher:
    """Filters belong to a process, and a worker may run tasks on several threads.

    So the first task to start replaces the filters, and the last to end puts them back.
    """

    def __init__(self) -> None:
        self._lock, self._undo = threading.Lock(), ExitStack()
        self._by_thread: dict[int, list[Caught]] = {}
        self._show = warnings.showwarning

    def _keep(
        self,
        message: Any,
        category: Any,
        filename: str,
        lineno: int,
        file: Any = None,
        line: Any = None,
    ) -> None:
        caught = self._by_thread.get(threading.get_ident())
        if caught is None:
            self._show(message, category, filename, lineno, file, line)
        else:
            caught.append(Caught(str(message), category))

    @contextmanager
    def catching(self) -> Iterator[list[Caught]]:
        with self._lock:
            if not self._by_thread:
                self._undo.enter_context(warnings.catch_warnings(action="always"))
                self._show, warnings.showwarning = warnings.showwarning, self._keep
            caught = self._by_thread[threading.get_ident()] = []
        try:
            yield caught
        finally:
            with self._lock:
                del self._by_thread[threading.get_ident()]
                if not self._by_thread:
                    self._undo.close()


catching = _Catcher().catching


def warn_again(caught: Iterable[Caught]) -> None:
    """Raises each distinct warning once, from the module that would have raised it locally."""
    for warning in dict.fromkeys(caught):
        warnings.warn(*warning, stacklevel=2)
