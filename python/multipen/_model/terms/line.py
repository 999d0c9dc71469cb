"""A straight line: for a column with too few values to bend, or one that the user names."""

from typing import Self

import numpy as np

from multipen._model.terms.base import OFF_EDF, Column, Term
from multipen._runtime.native import Array, core


class Line(Term):
    kind, rank = "linear", 20

    @classmethod
    def learn(cls, column: Column) -> Self | None:
        distinct = column.distinct
        if len(distinct) >= 3 and not column.is_linear:
            return None
        return cls(column.source, np.unique(distinct[[0, -1]]), len(distinct))

    @property
    def penalty_factors(self) -> Array:
        return np.zeros(1)

    @property
    def n_free(self) -> int:
        return len(self.knots) - 1

    def basis(self) -> core.Basis:
        return core.linear_basis(float(self.knots.mean()), self.unit)

    def at_knots(self, basis: core.Basis) -> tuple[Array, Array]:
        values = (self.knots[:, None] - self.knots.mean()) * self.unit
        return values, np.full_like(values, self.unit)

    def remark(self, edf: float) -> str:
        return "constant" if len(self.knots) == 1 else "in effect off" if edf < OFF_EDF else ""
