"""An effect for each level of a categorical column, with a ridge penalty."""

from typing import Self

import numpy as np

from multipen._input.table import NEW_LEVEL
from multipen._model.terms.base import OFF_EDF, Column, Term
from multipen._runtime.native import Array, core


class Category(Term):
    kind, rank = "category", 10

    @classmethod
    def learn(cls, column: Column) -> Self | None:
        size = column.n_levels
        return None if size is None else cls(column.source, np.arange(float(size)), size)

    @property
    def penalty_factors(self) -> Array:
        return np.ones(len(self.knots))

    def basis(self) -> core.Basis:
        return core.category_basis(len(self.knots))

    def native(self, basis: core.Basis | None = None) -> core.CategoryTerm:
        return core.CategoryTerm(self.source, 0, np.ones(self.width))

    def at_knots(self, basis: core.Basis) -> tuple[Array, Array]:
        return np.eye(self.width), np.zeros((self.width, self.width))

    def evaluate(self, x: Array, values: Array, slopes: Array, threads: int) -> Array:
        effects = values[x[:, self.source].astype(np.intp)]
        effects[self.is_unknown(x)] = 0
        return np.asarray(effects)

    def interpolate(self, x: Array, values: Array, threads: int) -> Array:
        return self.evaluate(x, values, values, threads)

    def is_unknown(self, x: Array) -> Array:
        return np.asarray(x[:, self.source] == NEW_LEVEL)

    def variances(self, gram: Array, means: Array, factors: Array, n_rows: int) -> Array:
        return np.asarray(np.maximum(means, 1 / n_rows))

    def spectrum(self, gram: Array, means: Array, factors: Array) -> Array:
        """Many levels have no block of `gram`. Their shares interlace its eigenvalues."""
        return super().spectrum(gram, means, factors) if gram.size else means

    def remark(self, edf: float) -> str:
        return "constant" if len(self.knots) == 1 else "in effect off" if edf < OFF_EDF else ""
