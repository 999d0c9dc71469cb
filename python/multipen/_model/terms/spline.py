"""A natural cubic spline with knots at quantiles of the column's distinct values."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from multipen._model.terms.base import OFF_EDF, Column, Term
from multipen._runtime.native import Array, core

# With fewer degrees of freedom than this, a curve cannot be told from a line.
LINEAR_EDF = 1.1
# Past this share of its basis, the knots limit a curve more than its penalty does.
_USED_UP = 0.85
# The share of the values at each end that are not part of the bulk.
_TAIL_SHARE = 0.05
# A value is far out beyond this many widths of the bulk. Normal data never reach that.
_FAR = 3.0
# About its best line, a curve of unit prior roughness has this variance on evenly spread values,
# times the cube of their range. Ordinary tails multiply that by less than the second number.
_EVEN_VARIANCE = 1 / 420
_TAILS = 4.0


def _quantiles(distinct: Array, size: int) -> Array:
    positions = np.arange(size) * ((len(distinct) - 1) / (size - 1))
    below = np.minimum(positions.astype(np.int64), len(distinct) - 2)
    knots = distinct[below] + (positions - below) * (distinct[below + 1] - distinct[below])
    knots[-1] = distinct[-1]
    return np.asarray(knots)


class Spline(Term):
    kind, rank = "spline", 30
    bends = True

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

    @property
    def _bulk(self) -> tuple[float, float]:
        """The range that the values would have, if their tails were as dense as their middle."""
        size = len(self.knots)
        trimmed = max(round(size * _TAIL_SHARE), 1) if size > 4 else 0
        low, high = self.knots[trimmed], self.knots[-1 - trimmed]
        margin = (high - low) * trimmed / (size - 1 - 2 * trimmed)
        return low - margin, high + margin

    def is_far(self, x: Array) -> Any:
        low, high = self._bulk
        low, high = low - _FAR * (high - low), high + _FAR * (high - low)
        if low <= self.knots[0] and self.knots[-1] <= high:
            return False
        return (x[:, self.source] < low) | (x[:, self.source] > high)

    @property
    def greatest_centre(self) -> float:
        low, high = self._bulk
        return _TAILS * _EVEN_VARIANCE * ((high - low) * self.unit) ** 3

    def remark(self, edf: float) -> str:
        if edf < LINEAR_EDF:
            return "in effect off" if edf < OFF_EDF else "in effect linear"
        used_up = len(self.knots) < self.n_distinct and edf > _USED_UP * self.width
        return "used up its knots; raise n_knots" if used_up else ""
