"""The model matrix of an additive model: an intercept, then each term's columns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from multipen._input import chunks
from multipen._input.cycles import read_cycles
from multipen._input.data import Data
from multipen._input.feature_groups import UNPENALIZED
from multipen._input.table import Table, is_chunked
from multipen._model.design import Design
from multipen._model.penalty import Penalty
from multipen._model.terms import Column, Term, learn_term
from multipen._runtime.native import Array, core

MOST_COLUMNS = 10_000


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


class AdditiveDesign(Design):
    is_banded = True
    intercept = True

    def __init__(
        self,
        data: Data,
        n_knots: Sequence[int | None],
        *,
        linear: Any,
        cyclic: Any,
        select: bool,
        slope_penalty: float,
    ) -> None:
        """`n_knots` has an entry per column: a number, or None for a knot at every value.

        The columns that the terms leave free get a parameter of their own with `select`, or the
        fixed ridge penalty `slope_penalty` on the standardized scale.
        """
        table = data.table
        self.x = additive_values(table)
        variances = core.column_statistics(self.x, data.weights, 1)[1]
        table.require_finite(variances)
        straight = set(table.free_positions("linear", linear))
        weighted = slice(None) if data.weights.all() else data.weights > 0
        self.n_knots = list(n_knots)
        cycles = read_cycles(cyclic, table, straight, self.n_knots)
        self.terms: list[Term] = []
        for j, size in enumerate(n_knots):
            n_levels = len(table.categories[j]) if j in table.categories else None
            column = Column(j, self.x[:, j], weighted, n_levels, size, j in straight, cycles.get(j))
            self.terms.append(learn_term(column))
        if cycles:
            self.x = np.column_stack([term.positions(self.x) for term in self.terms])
        widths = [term.width for term in self.terms]
        ends = np.cumsum([1, *widths]).tolist()
        if ends[-1] > MOST_COLUMNS:
            raise ValueError(
                f"the model has {ends[-1]} basis functions, and the limit is {MOST_COLUMNS}; "
                f"column {table.labels[int(np.argmax(widths))]!r} has the most"
            )
        self.columns = list(map(slice, ends, ends[1:]))

        penalized = [j for j in range(len(self.terms)) if j not in straight]
        # Each term's position among the parameters.
        self.term_parameters = np.full(len(self.terms), UNPENALIZED)
        self.term_parameters[penalized] = range(len(penalized))
        pairs = zip(self.terms, self.term_parameters.tolist(), strict=True)
        self.exact_terms = [exact for term, k in pairs if (exact := term.exact(self.x, k))]
        if self.exact_terms and (select or slope_penalty):
            name = "select" if select else "slope_penalty"
            raise ValueError(f'{name} cannot be used with n_knots="all"')
        if select and slope_penalty:
            raise ValueError("select=True penalizes each slope already; leave out slope_penalty")
        # The same for each term's line. These parameters follow those of all the terms.
        selected = [j for j in penalized if select and not self.terms[j].penalty_factors.all()]
        self.line_parameters = np.full(len(self.terms), UNPENALIZED)
        self.line_parameters[selected] = len(penalized) + np.arange(len(selected))
        labels = [table.labels[j] for j in penalized]
        labels += [f"{table.labels[j]} (line)" for j in selected]
        self.slope_penalty = slope_penalty
        self.penalty = self._penalty(labels, variances)

    def _penalty(self, labels: list[Any], variances: Array) -> Penalty:
        def by_column(intercept: float, by_term: Any) -> Array:
            return np.repeat([intercept, *by_term], [1, *(term.width for term in self.terms)])

        factors = np.concatenate([[0], *(term.penalty_factors for term in self.terms)])
        own, free = by_column(UNPENALIZED, self.term_parameters), factors == 0
        parameters = np.where(free, by_column(UNPENALIZED, self.line_parameters), own)
        entries = np.flatnonzero(parameters != UNPENALIZED)
        factors[free] = 1
        penalty = Penalty(labels, len(factors), entries, parameters[entries], factors[entries])
        if not self.slope_penalty:
            return penalty
        # A free column is the term's own column over its range.
        squares = by_column(0, (variances[term.source] * term.unit**2 for term in self.terms))
        return replace(penalty, fixed=self.slope_penalty * (free & (own != UNPENALIZED)) * squares)

    @property
    def owners(self) -> Array:
        owners, has_line = np.arange(len(self.labels)), self.line_parameters != UNPENALIZED
        owners[self.line_parameters[has_line]] = self.term_parameters[has_line]
        return owners

    def line_variances(self, gram: Array) -> dict[int, float]:
        """For each line's parameter, the variance of its column, unless that is constant."""
        triples = zip(self.terms, self.columns, self.line_parameters.tolist(), strict=True)
        return {
            k: term.line_variance(gram[columns, columns], gram[0, columns])
            for term, columns, k in triples
            if k != UNPENALIZED and term.n_free
        }

    def spectra(self, gram: Array) -> Array:
        """Each parameter's term's `spectrum`, padded with zeros."""
        spectra = np.zeros((len(self.labels), max(term.width for term in self.terms)))
        for term, columns, k in zip(self.terms, self.columns, self.term_parameters, strict=True):
            if k != UNPENALIZED:
                values = term.spectrum(gram[columns, columns], gram[0, columns])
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
        sources = [self.terms[j].source for j in self._bases]
        return core.additive_design(x, list(self._bases.values()), sources)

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
