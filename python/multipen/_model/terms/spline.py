"""A natural cubic spline with knots at quantiles of the column's distinct values."""

from functools import cached_property
from typing import Self

import numpy as np

from multipen._model.terms.base import Column, Term
from multipen._runtime.native import Array, core

# With fewer degrees of freedom than this, a curve cannot be told from a line.
LINEAR_EDF = 1.1
# Past this share of its basis, the knots limit a curve more than its penalty does.
_USED_UP = 0.85


def _quantiles(distinct: Array, size: int) -> Array:
    positions = np.arange(size) * ((len(distinct) - 1) / (size - 1))
    below = np.minimum(positions.astype(np.int64), len(distinct) - 2)
    knots = distinct[below] + (positions - below) * (distinct[below + 1] - distinct[below])
    knots[-1] = distinct[-1]
    return np.asarray(knots)


class Spline(Term):
    kind, rank = "spline", 30

    @classmethod
    def learn(cls, column: Column) -> Self | None:
        distinct, size = column.distinct, column.n_knots
        if size is None:
            return None
        knots = _quantiles(distinct, size) if size < len(distinct) else distinct
        return cls(column.source, knots, len(distinct))

    @cached_property
    def penalty_factors(self) -> Array:
        """The first column is the line. The roughness is the sum of the others' squares."""
        factors = np.ones(len(self.knots) - 1)
        factors[0] = 0
        return factors

    def basis(self) -> core.Basis:
        return core.spline_basis(self.knots)

    def remark(self, edf: float) -> str:
        if edf < LINEAR_EDF:
            return "in effect linear"
        used_up = len(self.knots) < self.n_distinct and edf > _USED_UP * self.width
        return "used up its knots; raise n_knots" if used_up else ""
