"""What every kind of term provides, and what it learns from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from multipen._model.design import ExactTerm
from multipen._runtime.native import Array, core

# Values closer than this share of their bulk's range, or than their own rounding, count as one.
_TIE = 1e-11
_ROUNDING = 4e-16
# A difference of sums is known only to this share of them.
_RESOLUTION = 1e-12

# With fewer degrees of freedom than this, a term that is all penalized does not show.
OFF_EDF = 0.05

KINDS: dict[str, type["Term"]] = {}


@dataclass(frozen=True)
class Column:
    """A column of the training table, and what the user asked for it."""

    source: int
    x: Array
    weighted: Any  # picks the rows that have weight
    n_levels: int | None  # None for numbers
    n_knots: int | None  # None for a knot at every value
    is_linear: bool
    cycle: tuple[float, float] | None  # the start and end of its period

    @cached_property
    def values(self) -> Array:
        """Those of the rows with weight, in order."""
        return np.sort(self.x[self.weighted])

    @cached_property
    def distinct(self) -> Array:
        """The values without ties and near-ties. The first and the last are the ends."""
        values = self.values
        low, high = values[len(values) // 20], values[-1 - len(values) // 20]
        width = high - low if high - low > _ROUNDING * max(-low, high) else values[-1] - values[0]
        apart = np.diff(values) > np.maximum(_TIE * width, _ROUNDING * np.abs(values[1:]))
        if apart.all():
            return values
        distinct = values[np.r_[True, apart]]
        if len(distinct) > 1:
            distinct[-1] = values[-1]
        return np.asarray(distinct)


@dataclass(frozen=True)
class Term(ABC):
    """One column's part of the model. Its fields are plain data, which a fitted model stores.

    A fitted term is a curve: its values and slopes at the knots.
    """

    kind: ClassVar[str]
    # A column gets the first kind that accepts it, from the lowest rank up.
    rank: ClassVar[int]
    # Whether more knots allow it a finer curve.
    bends: ClassVar[bool] = False

    source: int
    knots: Array
    n_distinct: int

    def __init_subclass__(cls) -> None:
        KINDS[cls.kind] = cls

    @classmethod
    @abstractmethod
    def learn(cls, column: Column) -> Self | None:
        """The term for a column, or None if this kind is not for it."""

    @property
    @abstractmethod
    def penalty_factors(self) -> Array:
        """For each design column, what multiplies the term's λ. Zero leaves a column free."""

    @abstractmethod
    def basis(self) -> core.Basis:
        """The term's design columns, as piecewise cubics in x."""

    def native(self, basis: core.Basis) -> core.SplineTerm | core.NumberTerm | core.CategoryTerm:
        return core.SplineTerm(basis, self.source, None, 0)

    @property
    def parameter_factors(self) -> list[Array]:
        """The parts of `penalty_factors` that have a λ each."""
        return [self.penalty_factors]

    @property
    def width(self) -> int:
        """The number of design columns."""
        return len(self.penalty_factors)

    @property
    def n_free(self) -> int:
        """The degrees of freedom that its penalty leaves alone."""
        return int(np.count_nonzero(self.penalty_factors == 0))

    @property
    def unpenalized_edf(self) -> int:
        """Its degrees of freedom with no penalty at all, beside the intercept."""
        return len(self.knots) - 1

    @property
    def unit(self) -> float:
        """The reciprocal of the column's range, or zero for a constant."""
        width = float(self.knots[-1] - self.knots[0])
        return 1 / width if width else 0.0

    def free_variance(self, variances: Array) -> float:
        """That of a free column, from those of the table's columns."""
        return float(variances[self.source] * self.unit**2)

    def at_knots(self, basis: core.Basis) -> tuple[Array, Array]:
        """The values and slopes of the design columns at the knots."""
        return basis.values, basis.slopes

    def exact(self, x: Array, parameter: int) -> ExactTerm | None:
        """What the solvers take in place of design columns, if the term has none."""
        return None

    def positions(self, x: Array) -> Array:
        """Where the rows of a table lie along the term's knots."""
        return x[:, self.source]

    def evaluate(self, x: Array, values: Array, slopes: Array, threads: int) -> Array:
        """At the rows of a table, the curves with these columns of values and slopes."""
        return core.evaluate_curves(self.knots, values, slopes, self.positions(x), threads)

    @cached_property
    def _slopes_of_values(self) -> Array:
        """The map from a curve's values at the knots to its slopes there."""
        values, slopes = self.at_knots(self.basis())
        sizes = np.abs(values).max(axis=0) + 1e-300
        with_constant = np.column_stack([values / sizes, np.ones(len(values))])
        return np.asarray(slopes / sizes @ np.linalg.pinv(with_constant)[:-1])

    def interpolate(self, x: Array, values: Array, threads: int) -> Array:
        """At the rows of a table, the curves that have these columns of values at the knots."""
        return self.evaluate(x, values, self._slopes_of_values @ values, threads)

    def is_unknown(self, x: Array) -> Array:
        """A mask of the rows of a table that the training rows say nothing about."""
        return np.zeros(len(x), dtype=bool)

    def is_far(self, x: Array) -> Any:
        """A mask of the rows of a table that lie far outside the bulk of the column, or False."""
        return False

    @property
    def greatest_centre(self) -> float:
        """A bound on the sum of `variances`, which outlying rows would inflate."""
        return np.inf

    def _beyond_free(self, gram: Array, means: Array) -> Array:
        """The covariance of the term's columns, less what its free columns explain."""
        block = gram - means[:, None] * means
        for j in np.flatnonzero(self.penalty_factors == 0):
            block -= block[j, :, None] * (block[j] / (block[j, j] or 1))
        return np.asarray(block)

    def line_variance(self, gram: Array, means: Array) -> float:
        """That of the columns that its penalty leaves free."""
        free = self.penalty_factors == 0
        squares = gram.diagonal()[free]
        return float(np.maximum(squares - means[free] ** 2, _RESOLUTION * squares).sum())

    def spectrum(self, gram: Array, means: Array, factors: Array) -> Array:
        """The penalties at which each of the term's penalized directions is shrunk by half."""
        penalized = np.flatnonzero(factors)
        roots = np.sqrt(factors[penalized])
        block = self._beyond_free(gram, means)[penalized[:, None], penalized]
        return np.asarray(np.linalg.eigvalsh(block / roots / roots[:, None]).clip(min=0))

    def variances(self, gram: Array, means: Array, factors: Array, n_rows: int) -> Array:
        """What each penalized column adds to the fit's variance, for a unit of prior variance.

        `gram` and `means` are those of the term's columns, and `factors` those of one parameter.
        """
        free = factors == 0
        left = self._beyond_free(gram, means).diagonal()[~free]
        return np.asarray(
            np.maximum(left, _RESOLUTION * np.abs(gram.diagonal()[~free]) + 1e-100) / factors[~free]
        )

    def remark(self, edf: float) -> str:
        """What a user should know of a fit with these degrees of freedom."""
        return ""


def learn_term(column: Column) -> Term:
    kinds = sorted(KINDS.values(), key=lambda kind: kind.rank)
    return next(term for kind in kinds if (term := kind.learn(column)))
