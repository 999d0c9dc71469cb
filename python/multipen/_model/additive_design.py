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
from multipen._model.design import Design
from multipen._model.term_parameters import Parameters
from multipen._model.terms import Column, Tensor, Term, learn_term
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


def _require_room(names: list[Any], widths: list[int]) -> None:
    if (size := 1 + sum(widths)) > MOST_COLUMNS:
        raise ValueError(
            f"the model has {size} basis functions, and the limit is {MOST_COLUMNS}; "
            f"the term {names[int(np.argmax(widths))]!r} has the most"
        )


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
    """Its terms are those of the table's columns, and then the interactions."""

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
        _require_room(self.names, widths)
        self.terms += [Tensor.centred_on(pair, self.x, data.weights) for pair in margins]
        ends = np.cumsum([1, *widths]).tolist()
        self.columns = list(map(slice, ends, ends[1:]))

        free = {column.source for column in columns if column.is_linear}
        self.parameters = Parameters.of(self.terms, self.names, free, select=asked.select)
        self.term_parameters = self.parameters.first
        fixed = [self.slope_penalty * term.free_variance(variances) for term in self.terms]
        self.penalty = self.parameters.penalty(self.terms, fixed)
        pairs = zip(self.terms, self.term_parameters.tolist(), strict=True)
        self.exact_terms = [exact for term, k in pairs if (exact := term.exact(self.x, k))]

    @property
    def rests_on(self) -> list[list[int]]:
        return self.parameters.rests_on(self.terms)

    def blocks(self, gram: Array) -> Iterator[tuple[int, Term, tuple[Array, Array, Array]]]:
        """For each parameter that acts on a curve: its term, its columns' moments, its factors."""
        for term, columns, own in zip(self.terms, self.columns, self.parameters.own, strict=True):
            for k, factors in zip(own, term.parameter_factors, strict=False):
                if factors.any():
                    yield k, term, (gram[columns, columns], gram[0, columns], factors)

    def line_variances(self, gram: Array) -> dict[int, float]:
        """For each line's parameter, the variance of its column, unless that is constant."""
        triples = zip(self.terms, self.columns, self.parameters.lines.tolist(), strict=True)
        return {
            k: term.line_variance(gram[columns, columns], gram[0, columns])
            for term, columns, k in triples
            if k != UNPENALIZED and term.n_free
        }

    def spectra(self, gram: Array) -> Array:
        """Each parameter's term's `spectrum`, padded with zeros."""
        spectra = np.zeros((len(self.labels), max(term.width for term in self.terms)))
        for k, term, block in self.blocks(gram):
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

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_bases"}

    @cached_property
    def _bases(self) -> dict[int, core.Basis]:
        return {j: term.basis() for j, term in enumerate(self.terms) if term.width}

    def native(self) -> core.Design:
        x = np.require(self.x, requirements="A")  # a worker's copy may not be aligned
        return core.additive_design(x, [self.terms[j].native(b) for j, b in self._bases.items()])

    def at_knots(self, j: int) -> tuple[Array, Array]:
        """The values and slopes of term j's design columns at its knots."""
        return self.terms[j].at_knots(self._bases[j])

    def columns_at(self, table: Table) -> Array:
        x = additive_values(table)
        blocks = [term.evaluate(x, *self.at_knots(j), 1) for j, term in enumerate(self.terms)]
        for term, block in zip(self.terms, blocks, strict=True):
            block[term.is_unknown(x)] = np.nan
        return np.hstack(blocks)

    def curves(self, theta: Array, means: Array, weights: Array) -> tuple[Array, Array, Array]:
        """The centred terms' values and slopes at their knots, end to end, and the intercepts.

        `means` are those of the design's columns.
        """
        values, slopes = [], []
        intercept = theta[..., 0].copy()
        exact = iter(self.exact_terms)
        start = self.n_columns
        for j, (term, columns) in enumerate(zip(self.terms, self.columns, strict=True)):
            if term.width:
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
