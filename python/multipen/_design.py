"""What the solvers need to know about a model on one data set."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from multipen._data import Data
from multipen._native import Array, core

UNPENALIZED = -1


@dataclass(frozen=True)
class Penalty:
    """The kind of penalty, and how closely to solve for it."""

    l1_ratio: float = 0.0
    max_coef: float = np.inf
    tol: float = 1e-6
    max_iter: int = 10_000

    @property
    def is_quadratic(self) -> bool:
        """Whether the fit is a linear smoother, or a reweighted one."""
        return self.l1_ratio == 0 and self.max_coef == np.inf


@dataclass(frozen=True)
class Span:
    """Where penalties matter, in log λ. Arrays have an entry per group."""

    low: Array
    high: Array
    # Pooling draws the penalties towards `centre` plus a common shift.
    centre: Array
    # The shifts, from large to small, at which to look for the best common one.
    shifts: Array
    # Each target's span on its own, where they differ: an L1 penalty has the units of y.
    by_target: tuple["Span", ...] = ()


class Design(ABC):
    """The model matrix and its groups. It holds no compiled object, so it can be pickled."""

    labels: list[Any]  # of the penalized groups
    groups: Array  # for each column, its group's position in `labels`, or UNPENALIZED
    intercept: bool  # whether the first column is one
    # For each exact spline: its knots on [0, 1], each row's knot, and its group.
    exact_terms: list[tuple[Array, Array, int]]
    # The stored entries of a sparse design; None for any other.
    n_stored: int | None = None
    # Whether rows have so few non-zeros that the primal form is always the cheaper.
    is_banded: bool = False
    # A penalty at or below this does not regularise.
    negligible: float = 0.0

    @property
    def sizes(self) -> Array:
        """The number of penalized coefficients in each group."""
        sizes = np.bincount(self.groups[self.groups >= 0], minlength=len(self.labels))
        for knots, _, group in self.exact_terms:
            sizes[group] = len(knots) - 2
        return sizes

    @abstractmethod
    def native(self) -> core.Design: ...

    def moments(
        self, data: Data, blocks: list[Array], y: Array, threads: int
    ) -> list[core.Moments]:
        return self.native().moments(blocks, data.weights, y, threads)
