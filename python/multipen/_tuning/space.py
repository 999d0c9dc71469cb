"""The free penalties: which groups are tied together, and the range of each."""

from collections.abc import Callable, Mapping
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


def _read_range(pair: Any) -> Array:
    ends = finite_array("lambda_range", pair)
    usable = ends.shape == (2,) and 0 < ends[0] <= ends[1]
    require(usable, "lambda_range", pair, "(low, high), with 0 < low <= high")
    return np.asarray(np.log(ends))


@dataclass(frozen=True)
class Space:
    """The groups' log-penalties are z[ties], for the free log-penalties z."""

    labels: list[Any]
    ties: Array
    # The groups that have a coefficient to act on.
    active: Array
    # Gives the groups' span. A grid of values never needs it.
    find_span: Callable[[], Span] | None = None
    lambda_range: Any = None

    @cached_property
    def span(self) -> Span:
        """That of the free penalties."""
        assert self.find_span is not None
        return self._tied(self.find_span())

    def settled(self) -> "Space":
        """With its span found, and without the means to find it, so that it can be pickled."""
        space = replace(self, find_span=None)
        vars(space)["span"] = self.span
        return space

    @cached_property
    def bounds(self) -> Array:
        """The user's (low, high) for each free penalty, in log λ; NaN where there is none."""
        given, ends = self.lambda_range, np.full((self.ties.max(initial=-1) + 1, 2), np.nan)
        if given is not None and not isinstance(given, Mapping):
            ends[:] = _read_range(given)
        for label, pair in given.items() if isinstance(given, Mapping) else ():
            require(label in self.labels, "each key of lambda_range", label, f"in {self.labels}")
            group = self.labels.index(label)
            own, free = _read_range(pair), self.ties[group]
            if self.active[group]:
                agrees = np.isnan(ends[free]).all() or (ends[free] == own).all()
                require(agrees, "lambda_range", given, "the same for groups that are tied")
                ends[free] = own
        return ends

    @property
    def is_bounded(self) -> Array:
        """A mask of the free penalties whose range the user gave."""
        return ~np.isnan(self.bounds[:, 0])

    def totals(self, values: Array) -> Array:
        """Sums over the active groups of each free penalty."""
        return np.bincount(self.ties[self.active], values[self.active])

    def _tied(self, span: Span) -> Span:
        ties, size = self.ties[self.active], self.ties.max() + 1
        low, high = np.full(size, np.inf), np.full(size, -np.inf)
        np.minimum.at(low, ties, span.low[self.active])
        np.maximum.at(high, ties, span.high[self.active])
        low, high = np.where(self.is_bounded, self.bounds.T, [low, high])
        centre = self.totals(span.centre) / np.bincount(ties)
        by_target = tuple(map(self._tied, span.by_target))
        return replace(span, low=low, high=high, centre=centre, by_target=by_target)
