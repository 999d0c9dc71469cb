"""A progress bar that appears only once the work has proved long."""

import time
from typing import Any, Self

_DELAY = 1.0  # seconds


class Progress:
    """With "auto", the bar shows only in a terminal or a notebook."""

    def __init__(self, mode: bool | str, unit: str, total: int | None = None) -> None:
        self._mode = mode
        self._options = {"unit": f" {unit}", "total": total}
        self._show_at = time.monotonic() + (_DELAY if mode == "auto" else 0)
        self._bar: Any = None
        self._done = 0

    def reach(self, done: int) -> None:
        self._done = done
        if self._bar is None and self._mode and time.monotonic() >= self._show_at:
            from tqdm.auto import tqdm

            hidden = None if self._mode == "auto" else False
            self._bar = tqdm(desc="multipen", leave=False, disable=hidden, **self._options)
        if self._bar is not None:
            self._bar.update(done - self._bar.n)

    def advance(self, steps: int = 1) -> None:
        self.reach(self._done + steps)

    def __enter__(self) -> Self:
        self.reach(0)
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
