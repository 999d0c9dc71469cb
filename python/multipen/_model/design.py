"""What the solvers need to know about a model on one data set."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from multipen._input.table import Table
from multipen._model.penalty import Penalty
from multipen._runtime.native import Array, core

# The largest penalized category is eliminated if it has more levels than this.
FEW_LEVELS = 100
# A fit on 5 folds holds about this many matrices of the levels by the other columns.
_LEVEL_MATRICES = 16


def eliminated(n_levels: dict[int, int]) -> int | None:
    """Which of the penalized categories, with these numbers of levels, is eliminated."""
    largest = max(n_levels, key=n_levels.__getitem__, default=None)
    return largest if largest is not None and n_levels[largest] > FEW_LEVELS else None


def level_bytes(n_levels: int, n_dense: int) -> float:
    return 8.0 * _LEVEL_MATRICES * n_levels * n_dense


class ExactTerm(NamedTuple):
    """A spline with a knot at every value, which the solvers take in place of columns."""

    knots: Array  # on [0, 1]
    knot_of: Array  # for each row
    parameter: int


class Design(ABC):
    """The model matrix and its penalty. It can be pickled."""

    penalty: Penalty
    intercept: bool  # whether the first column is one
    # Their values and then their slopes at the knots follow the columns' coefficients.
    exact_terms: Sequence[ExactTerm] = ()
    # The stored entries of a sparse design; None for any other.
    n_stored: int | None = None
    # The last columns, if they are the levels of one category that the solvers eliminate. A Gram
    # matrix or a covariance is then dense only in the others.
    n_levels: int = 0
    # Whether rows have so few non-zeros that the primal form is always the cheaper.
    is_banded: bool = False
    # A penalty at or below this does not regularise.
    negligible: float = 0.0
    _native: core.Design | None = None

    @property
    def labels(self) -> list[Any]:
        return self.penalty.labels

    @property
    def rests_on(self) -> list[list[int]]:
        """For each parameter, those whose labels name the groups of columns that it needs."""
        return [[k] for k in range(len(self.labels))]

    @property
    def n_columns(self) -> int:
        return self.penalty.n_coefficients

    @property
    def n_dense(self) -> int:
        return self.n_columns - self.n_levels

    @property
    def level_codes(self) -> Array:
        """Each row's position among the levels that are eliminated."""
        return np.empty(0, dtype=np.intp)

    @cached_property
    def n_unpenalized(self) -> int:
        """The columns with no penalty, the intercept among them."""
        return int(np.count_nonzero(self.penalty.unpenalized))

    @cached_property
    def sizes(self) -> Array:
        """The number of coefficients that each parameter penalizes."""
        sizes = self.penalty.sizes
        for term in self.exact_terms:
            sizes[term.parameter] = len(term.knots) - 2
        return sizes

    @cached_property
    def acting(self) -> Array:
        """The positions of the parameters that penalize something. The core sees no others."""
        return np.flatnonzero(self.sizes)

    @abstractmethod
    def _compile(self, threads: int) -> core.Design: ...

    def native(self, threads: int = 1) -> core.Design:
        """It is made on first use, and left out of a pickle or a copy."""
        if self._native is None:
            self._native = self._compile(threads)
        return self._native

    def native_by_column(self, table: Table, threads: int) -> core.Design:
        """The same for coordinate descent on the rows, where `table` is the design's own."""
        return self.native(threads)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @abstractmethod
    def columns_at(self, table: Table) -> Array:
        """The dense model matrix of any rows, without the intercept. NaN marks an unknown entry."""

    def moments(
        self, weights: Array, blocks: list[Array], y: Array, threads: int
    ) -> list[core.Moments]:
        return self.native(threads).moments(blocks, weights, y, threads)

    def mean_fit(self, theta: Array, weights: Array, threads: int) -> Array:
        """The training rows' mean linear predictor, for coefficients along the last axis."""
        shares = weights / weights.sum()
        means = [self.native().transpose_times(shares[:, None], threads)[:, 0]]
        means += [np.bincount(t.knot_of, shares, 2 * len(t.knots)) for t in self.exact_terms]
        return np.asarray(theta @ np.concatenate(means))

    def times(self, theta: Array, threads: int) -> Array:
        """The linear predictor of the training rows, for each column of coefficients."""
        start = self.n_columns
        eta = self.native(threads).times(theta[:start], threads)
        for term in self.exact_terms:
            eta += theta[start + term.knot_of]
            start += 2 * len(term.knots)
        return eta
