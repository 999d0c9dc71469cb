"""The model matrix of an additive model: an intercept, then each term's columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from multipen._input import chunks
from multipen._input.cycles import read_cycles
from multipen._input.data import Data
from multipen._input.feature_groups import UNPENALIZED
from multipen._input.interactions import read_interactions
from multipen._input.table import Table, is_chunked
from multipen._model.design import Design, eliminated, level_bytes
from multipen._model.term_parameters import Parameters
from multipen._model.terms import Column, Tensor, Term, learn_term
from multipen._model.terms.category import Category
from multipen._runtime.memory import require_memory
from multipen._runtime.native import Array, core

MOST_COLUMNS = 10_000


@dataclass(frozen=True)
class TermOptions:
    """An additive estimator's arguments of the same names."""

    linear: Any
    cyclic: Any
    interactions: Any
    select: bool
    slope_penalty: float

    def require_compatible(self, *, has_exact_terms: bool) -> None:
        used = {
            "interactions": self.interactions is not None and len(self.interactions),
            "select": self.select,
            "slope_penalty": self.slope_penalty,
        }
        for name, is_used in used.items():
            if is_used and has_exact_terms:
                raise ValueError(f'{name} cannot be used with n_knots="all"')
        if self.select and self.slope_penalty:
            raise ValueError("select=True penalizes each slope already; leave out slope_penalty")


def additive_values(table: Table) -> Array:
    """The table as an array of finite doubles."""
    if is_chunked(table.values):
        raise chunks.refuse("an additive model")
    if sparse.issparse(table.values):
        raise TypeError("additive models do not take sparse X; pass X.toarray()")
    x = np.asarray(table.values, dtype=np.float64)
    if not np.isfinite(x).all():
        table.require_finite(np.where(np.isfinite(x).all(axis=0), 0, np.nan))
    return x


def _require_room(names: list[Any], widths: list[int], last: int | None) -> None:
    """`last` is the term that is eliminated, whose levels do not count towards the limit."""
    dense = [width * (j != last) for j, width in enumerate(widths)]
    if (size := 1 + sum(dense)) > MOST_COLUMNS:
        raise ValueError(
            f"the model has {size} basis functions, and the limit is {MOST_COLUMNS}, beside the "
            f"levels of one penalized category; {names[int(np.argmax(dense))]!r} has the most"
        )
    if last is not None:
        what = f"the {widths[last]:,} levels of {names[last]!r} beside {size:,} basis functions"
        require_memory(level_bytes(widths[last], size), what)


def _columns(data: Data, x: Array, n_knots: list[int | None], asked: TermOptions) -> list[Column]:
    table = data.table
    straight = set(table.free_positions("linear", asked.linear))
    cycles = read_cycles(asked.cyclic, table, straight, n_knots)
    weighted = slice(None) if data.weights.all() else data.weights > 0
    n_levels = {j: len(levels) for j, levels in table.categories.items()}
    return [
        Column(j, x[:, j], weighted, n_levels.get(j), size, j in straight, cycles.get(j))
        for j, size in enumerate(n_knots)
    ]


class AdditiveDesign(Design):
    """Its terms are those of the table's columns, and then the interactions.

    Their columns follow in the same order, but for those of a category that is eliminated.
    """

    is_banded = True
    intercept = True

    def __init__(self, data: Data, n_knots: Sequence[int | None], asked: TermOptions) -> None:
        """`n_knots` has an entry per column: a number, or None for a knot at every value."""
        table = data.table
        self.x = additive_values(table)
        variances = core.column_statistics(self.x, data.weights, 1)[1]
        table.require_finite(variances)
        self.n_knots, self.slope_penalty = list(n_knots), asked.slope_penalty
        columns = _columns(data, self.x, self.n_knots, asked)
        # A copy is learnt from, so that only one column's sorted values are held at a time.
        self.terms = [learn_term(replace(column)) for column in columns]
        if any(column.cycle for column in columns):
            self.x = np.column_stack([term.positions(self.x) for term in self.terms])
        interactions = read_interactions(asked.interactions, table)
        margins = [
            tuple(learn_term(replace(columns[j], n_knots=k)) for j, k in zip(*sized, strict=True))
            for _, *sized in interactions
        ]
        self.names = [*table.labels, *(interaction.name for interaction in interactions)]
        widths = [term.width for term in self.terms] + [a.width * b.width for a, b in margins]
        asked.require_compatible(has_exact_terms=0 in widths)
        free = {column.source for column in columns if column.is_linear}
        # The position of the term that is eliminated, if any.
        self.last = eliminated({j: widths[j] for j in table.categories if j not in free})
        _require_room(self.names, widths, self.last)
        self.terms += [Tensor.centred_on(pair, self.x, data.weights) for pair in margins]
        self.order = sorted(range(len(widths)), key=lambda j: j == self.last)
        self.n_levels = 0 if self.last is None else widths[self.last]
        ends = np.cumsum([1, *(widths[j] for j in self.order)]).tolist()
        self.columns = [slice(*ends[k : k + 2]) for k in np.argsort(self.order).tolist()]

        self.parameters = Parameters.of(self.terms, self.names, free, select=asked.select)
        self.term_parameters = self.parameters.first
        fixed = [self.slope_penalty * term.free_variance(variances) for term in self.terms]
        self.penalty = self.parameters.penalty(self.terms, fixed, self.order)
        pairs = zip(self.terms, self.term_parameters.tolist(), strict=True)
        self.exact_terms = [exact for term, k in pairs if (exact := term.exact(self.x, k))]

    @property
    def rests_on(self) -> list[list[int]]:
        return self.parameters.rests_on(self.terms)

    @property
    def level_codes(self) -> Array:
        return super().level_codes if self.last is None else self.x[:, self.last].astype(np.intp)

    @property
    def column_terms(self) -> Array:
        """The term of each column after the intercept, and then the exact splines."""
        widths = np.array([term.width for term in self.terms])
        return np.append(np.repeat(self.order, widths[self.order]), np.flatnonzero(widths == 0))

    def blocks(
        self, gram: Array, means: Array
    ) -> Iterator[tuple[int, Term, tuple[Array, Array, Array]]]:
        """For each parameter that acts on a curve: its term, its columns' moments, its factors.

        The block of `gram` is empty for a category that is eliminated.
        """
        for term, columns, own in zip(self.terms, self.columns, self.parameters.own, strict=True):
            for k, factors in zip(own, term.parameter_factors, strict=False):
                if factors.any():
                    yield k, term, (gram[columns, columns], means[columns], factors)

    def line_variances(self, gram: Array) -> dict[int, float]:
        """For each line's parameter, the variance of its column, unless that is constant."""
        triples = zip(self.terms, self.columns, self.parameters.lines.tolist(), strict=True)
        return {
            k: term.line_variance(gram[columns, columns], gram[0, columns])
            for term, columns, k in triples
            if k != UNPENALIZED and term.n_free
        }

    def spectra(self, gram: Array, means: Array) -> Array:
        """Each parameter's term's `spectrum`, padded with zeros."""
        spectra = np.zeros((len(self.labels), max(term.width for term in self.terms)))
        for k, term, block in self.blocks(gram, means):
            values = term.spectrum(*block)
            spectra[k, : len(values)] = values
        for k, variance in self.line_variances(gram).items():
            spectra[k, 0] = variance
        return spectra

    def far_rows(self) -> Array:
        """A mask of the rows that lie so far out in some column that no others predict them."""
        far = np.zeros(len(self.x), dtype=bool)
        for term in self.terms:
            far |= term.is_far(self.x)
        return far

    @cached_property
    def _bases(self) -> dict[int, core.Basis]:
        return {
            j: term.basis() for j, term in enumerate(self.terms) if term.width and j != self.last
        }

    def _compile(self, threads: int) -> core.Design:
        x = np.require(self.x, requirements="A")  # a worker's copy may not be aligned
        terms = [self.terms[j].native(basis) for j, basis in self._bases.items()]
        if self.last is not None:
            category = self.terms[self.last]
            assert isinstance(category, Category)
            terms.append(category.native())
        return core.table_design(x, terms, True, self.n_levels, threads)

    def at_knots(self, j: int) -> tuple[Array, Array]:
        """The values and slopes at term j's knots of its design columns, but for any levels."""
        if j == self.last:
            return np.empty((self.n_levels, 0)), np.empty((self.n_levels, 0))
        return self.terms[j].at_knots(self._bases[j])

    def dense_columns_at(self, x: Array) -> Array:
        """At the rows of a table, the columns between the intercept and any levels."""
        blocks = [term.evaluate(x, *self.at_knots(j), 1) for j, term in enumerate(self.terms)]
        for term, block in zip(self.terms, blocks, strict=True):
            block[term.is_unknown(x)] = np.nan
        return np.hstack(blocks)

    def columns_at(self, table: Table) -> Array:
        x = additive_values(table)
        if self.last is None:
            return self.dense_columns_at(x)
        levels = 1.0 * (x[:, [self.last]] == np.arange(self.n_levels))
        levels[self.terms[self.last].is_unknown(x)] = np.nan
        return np.hstack([self.dense_columns_at(x), levels])

    def curves(self, theta: Array, means: Array, weights: Array) -> tuple[Array, Array, Array]:
        """The centred terms' values and slopes at their knots, end to end, and the intercepts.

        `means` are those of the design's columns.
        """
        values, slopes = [], []
        intercept = theta[..., 0].copy()
        exact = iter(self.exact_terms)
        start = self.n_columns
        for j, (term, columns) in enumerate(zip(self.terms, self.columns, strict=True)):
            if j == self.last:
                value, slope = theta[..., columns], np.zeros_like(theta[..., columns])
                level = value @ means[columns]
            elif term.width:
                value, slope = (theta[..., columns] @ basis.T for basis in self.at_knots(j))
                level = theta[..., columns] @ means[columns]
            else:
                end = start + 2 * len(term.knots)
                value, slope = np.split(theta[..., start:end], 2, axis=-1)
                slope, start = slope * term.unit, end
                shares = np.bincount(next(exact).knot_of, weights, len(term.knots)) / weights.sum()
                level = np.einsum("...j,j", value, shares)
            values.append(value - level[..., None])
            slopes.append(slope)
            intercept += level
        return np.concatenate(values, axis=-1), np.concatenate(slopes, axis=-1), intercept
