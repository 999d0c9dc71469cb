"""The smoothing spline, with a knot at every distinct value."""

from typing import Self

import numpy as np

from multipen._model.design import ExactTerm
from multipen._model.terms.base import Column, Term
from multipen._model.terms.spline import LINEAR_EDF
from multipen._runtime.native import Array, core


class ExactSpline(Term):
    kind, rank = "exact", 40

    @classmethod
    def learn(cls, column: Column) -> Self | None:
        values = column.values
        knots = values[np.r_[True, np.diff(values) > 0]]
        return cls(column.source, knots, len(knots))

    @property
    def penalty_factors(self) -> Array:
        return np.empty(0)

    @property
    def n_free(self) -> int:
        return 1

    def basis(self) -> core.Basis:
        raise TypeError("an exact spline has no design columns")

    def exact(self, x: Array, parameter: int) -> ExactTerm:
        knots, values = self.knots, x[:, self.source]
        # Sorted values are found far faster than scattered ones.
        order = np.argsort(values)
        knot_of = np.empty(len(x), dtype=np.int64)
        knot_of[order] = np.searchsorted(knots, values[order]).clip(max=len(knots) - 1)
        return ExactTerm((knots - knots[0]) / (knots[-1] - knots[0]), knot_of, parameter)

    def remark(self, edf: float) -> str:
        return "in effect linear" if edf < LINEAR_EDF else ""
