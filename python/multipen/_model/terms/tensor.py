"""The interaction of two columns, without their main effects: every product of two margins' curves.

A fitted one is its values on the grid of its margins' knots.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from multipen._model.terms.base import OFF_EDF, Column, Term
from multipen._model.terms.category import Category
from multipen._runtime.native import Array, core

# The columns have unit size on the grid. On the rows they are zero if a margin is constant.
_LEAST_VARIANCE = 1e-12


class _Columns(NamedTuple):
    """A margin's columns. They are orthonormal at its knots, and diagonalise its penalty."""

    transform: Array  # from them to the raw basis
    values: Array  # at the knots
    factors: Array


def _margin_columns(term: Term, x: Array, weights: Array) -> _Columns:
    basis, factors = term.basis(), term.penalty_factors
    values, slopes = term.at_knots(basis)
    if isinstance(term, Category):
        return _Columns(basis.transform, values, factors)
    means = np.average(term.evaluate(x, values, slopes, 1), axis=0, weights=weights)
    # A cycle's last knot repeats its first.
    centred = (values - means)[: term.width + 1]
    centred /= np.sqrt(len(centred))
    mix, curved = np.eye(term.width), factors > 0
    for line in np.flatnonzero(~curved):
        mix[line, line] = 1 / (np.linalg.norm(centred[:, line]) or 1)
        # Taking a line off a curve leaves its roughness as it was.
        mix[line, curved] = -(mix[line, line] ** 2) * centred[:, line] @ centred[:, curved]
    _, sizes, axes = np.linalg.svd(centred @ mix[:, curved], full_matrices=False)
    mix[:, curved] = mix[:, curved] @ axes.T / sizes
    roughness = np.zeros(term.width)
    roughness[curved] = sizes**-2
    # The raw functions sum to one, so a mean comes off each of their coefficients.
    return _Columns((basis.transform - means) @ mix, (values - means) @ mix, roughness)


@dataclass(frozen=True)
class Tensor(Term):
    """Its knots are the rows of the grid, on which the first margin varies slowest."""

    kind, rank = "interaction", 100

    margins: tuple[Term, ...] = ()
    # Only a term that is yet to be fitted has these.
    columns: tuple[_Columns, ...] = ()

    @classmethod
    def learn(cls, column: Column) -> None:
        return None

    @classmethod
    def between(cls, margins: tuple[Term, ...], columns: tuple[_Columns, ...] = ()) -> Self:
        grid = np.stack(np.meshgrid(*(term.knots for term in margins), indexing="ij"), axis=-1)
        size = margins[0].n_distinct * margins[1].n_distinct
        return cls(margins[1].source, grid.reshape(-1, 2), size, margins, columns)

    @classmethod
    def centred_on(cls, margins: tuple[Term, ...], x: Array, weights: Array) -> Self:
        return cls.between(margins, tuple(_margin_columns(term, x, weights) for term in margins))

    @property
    def parameter_factors(self) -> list[Array]:
        """Each margin's roughness, averaged over the other's knots."""
        first, second = (columns.factors for columns in self.columns)
        return [np.repeat(first, len(second)), np.tile(second, len(first))]

    @property
    def penalty_factors(self) -> Array:
        return np.asarray(np.add(*self.parameter_factors))

    @property
    def n_free(self) -> int:
        return self.margins[0].n_free * self.margins[1].n_free

    @property
    def unit(self) -> float:
        """It has no range of its own, and its free column is centred already."""
        return 0.0

    def free_variance(self, variances: Array) -> float:
        return 1.0

    def variances(self, gram: Array, means: Array, factors: Array, n_rows: int) -> Array:
        least = _LEAST_VARIANCE / factors[factors > 0]
        variances = np.maximum(super().variances(gram, means, factors, n_rows), least)
        # An outlying knot costs almost no roughness to reach, so its column would swamp the others.
        margin = self.margins[0 if np.array_equal(factors, self.parameter_factors[0]) else 1]
        return np.asarray(np.minimum(variances, margin.greatest_centre))

    def basis(self) -> core.Basis:
        outer, inner = self.columns
        transform, none = np.kron(outer.transform, inner.transform), np.empty((0, 0))
        pieces = self.margins[1].basis()
        return core.Basis(pieces.origin, pieces.rate, pieces.powers, transform, none, none)

    def native(self, basis: core.Basis) -> core.SplineTerm:
        return core.SplineTerm(basis, self.source, self.margins[0].basis(), self.margins[0].source)

    def at_knots(self, basis: core.Basis) -> tuple[Array, Array]:
        values = np.kron(*(columns.values for columns in self.columns))
        return values, np.zeros_like(values)

    def evaluate(self, x: Array, values: Array, slopes: Array, threads: int) -> Array:
        outer, inner = self.margins
        grid = values.reshape(len(outer.knots), len(inner.knots), -1)
        shares = inner.interpolate(x, np.eye(len(inner.knots)), threads)
        total = np.zeros((len(x), grid.shape[2]))
        for j, share in enumerate(shares.T):
            total += share[:, None] * outer.interpolate(x, grid[:, j], threads)
        return total

    def is_unknown(self, x: Array) -> Array:
        return self.margins[0].is_unknown(x)

    def remark(self, edf: float) -> str:
        return "in effect off" if edf < OFF_EDF else ""
