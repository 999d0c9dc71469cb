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

    @property
    def origin(self) -> float:
        """An indicator is measured from its lower value, so that it stays mostly zero."""
        return float(self.knots[0] if self.n_distinct == 2 else self.knots.mean())

    def basis(self) -> core.Basis:
        return core.linear_basis(self.origin, self.unit)

    def native(self, basis: core.Basis) -> core.NumberTerm:
        return core.NumberTerm(self.source, self.origin, self.unit)

    def at_knots(self, basis: core.Basis) -> tuple[Array, Array]:
        values = (self.knots[:, None] - self.origin) * self.unit
        return values, np.full_like(values, self.unit)

    def remark(self, edf: float) -> str:
        return "constant" if len(self.knots) == 1 else "in effect off" if edf < OFF_EDF else ""
