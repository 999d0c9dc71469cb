"""The free penalties: which groups are tied together, and the range of each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from multipen._input.checks import finite_array, in_group_order, require
from multipen._model.ranges import Span
from multipen._runtime.native import Array


def free_penalties(ties: Any, labels: list[Any]) -> Array:
    """For each group, the number of its free penalty, in order of first appearance."""
    if ties is None:
        return np.arange(len(labels))
    given = in_group_order("ties", ties, labels)
    wanted = f"a label for each of the {len(labels)} penalized groups"
    require(np.ndim(given) == 1 and len(given) == len(labels), "ties", ties, wanted)
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in given], dtype=np.int64)


def without_idle(ties: Array, active: Array) -> Array:
    """Ties each free penalty that has nothing to act on, such as a 0/1 column's, to the first."""
    if active.all():
        return ties
    used = np.unique(ties[active])
    return np.where(np.isin(ties, used), np.searchsorted(used, ties), 0)


@dataclass(frozen=True)
class Space:
    """The groups' log-penalties are z[ties], for the free log-penalties z."""

    ties: Array
    # The groups that have a coefficient to act on.
    active: Array
    # Gives the groups' span. A grid of values never needs it.
    find_span: Callable[[], Span]
    lambda_range: Any = None

    @cached_property
    def span(self) -> Span:
        """That of the free penalties."""
        return self._tied(self.find_span())

    def _tied(self, span: Span) -> Span:
        ties, size = self.ties[self.active], self.ties.max() + 1
        low, high = np.full(size, np.inf), np.full(size, -np.inf)
        np.minimum.at(low, ties, span.low[self.active])
        np.maximum.at(high, ties, span.high[self.active])
        centre = np.bincount(ties, span.centre[self.active]) / np.bincount(ties)
        if self.lambda_range is not None:
            ends = finite_array("lambda_range", self.lambda_range)
            usable = ends.shape == (2,) and 0 < ends[0] <= ends[1]
            require(usable, "lambda_range", self.lambda_range, "(low, high), with 0 < low <= high")
            low[:], high[:] = np.log(ends)
        by_target = tuple(map(self._tied, span.by_target))
        return replace(span, low=low, high=high, centre=centre, by_target=by_target)
