"""Knots, bases and scales of an additive model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from multipen._data import Data
from multipen._design import UNPENALIZED, Design
from multipen._native import Array, core

MOST_COLUMNS = 10_000
# Values closer than this share of their range count as one when knots are placed.
_TIE = 1e-11


@dataclass(frozen=True)
class Term:
    """One column's part of the model."""

    kind: str  # "spline", "exact", "linear" or "category"
    knots: Array
    group: int
    n_distinct: int

    @property
    def width(self) -> int:
        """The number of design columns."""
        size = len(self.knots)
        return {"spline": size - 1, "exact": 0, "linear": 1, "category": size}[self.kind]

    @property
    def rate(self) -> float:
        """The reciprocal of the column's range, or zero for a constant."""
        span = float(self.knots[-1] - self.knots[0])
        return 1 / span if span else 0.0


def _quantiles(distinct: Array, size: int) -> Array:
    positions = np.arange(size) * ((len(distinct) - 1) / (size - 1))
    below = np.minimum(positions.astype(np.int64), len(distinct) - 2)
    knots = distinct[below] + (positions - below) * (distinct[below + 1] - distinct[below])
    knots[-1] = distinct[-1]
    return np.asarray(knots)


class AdditiveDesign(Design):
    """An intercept, then each term's basis: a spline's has its linear part first."""

    is_banded = True
    intercept = True

    def __init__(self, data: Data, n_knots: Any, linear: Any) -> None:
        """`n_knots` has an entry per column: a number, or None for a knot at every value."""
        table = data.table
        if sparse.issparse(table.values):
            raise TypeError("additive models do not take sparse X; pass X.toarray()")
        self.x = np.asarray(table.values, dtype=np.float64)
        self.labels = []
        self.terms: list[Term] = []
        self.exact_terms = []
        straight = set(table.positions("linear", linear))
        weighted = slice(None) if data.weights.all() else data.weights > 0
        table.require_finite(core.column_statistics(self.x, data.weights, 1)[1])
        groups = [UNPENALIZED]
        for j, label in enumerate(table.labels):
            group = UNPENALIZED if j in straight else len(self.labels)
            if j not in straight:
                self.labels.append(label)
            if j in table.categories:
                size = len(table.categories[j])
                term = Term("category", np.arange(float(size)), group, size)
            else:
                term = self._numeric_term(self.x[:, j], weighted, n_knots[j], group)
            self.terms.append(term)
            lines = int(term.kind in ("spline", "linear"))
            groups += [UNPENALIZED] * lines + [group] * (term.width - lines)
        self.groups = np.array(groups)
        if len(groups) > MOST_COLUMNS:
            widest = table.labels[int(np.argmax([term.width for term in self.terms]))]
            raise ValueError(
                f"the model has {len(groups)} basis functions, and the limit is {MOST_COLUMNS}; "
                f"column {widest!r} has the most"
            )
        ends = np.cumsum([1] + [term.width for term in self.terms]).tolist()
        self.columns = list(map(slice, ends, ends[1:]))
        self._bases: dict[int, core.Term] = {}

    def _numeric_term(self, x: Array, weighted: Any, n_knots: int | None, group: int) -> Term:
        values = np.sort(x[weighted])
        gaps = np.diff(values)
        span = values[-1] - values[0]
        apart = gaps > max(_TIE * span, 4e-16 * max(-values[0], values[-1]))
        distinct = values if apart.all() else values[np.r_[True, apart]]
        if len(distinct) < 3 or group == UNPENALIZED:
            ends = values[[0, -1]] if len(distinct) > 1 else values[:1]
            return Term("linear", ends, group, len(distinct))
        if n_knots is not None:
            distinct[-1] = values[-1]
            knots = _quantiles(distinct, n_knots) if n_knots < len(distinct) else distinct
            return Term("spline", knots, group, len(distinct))
        knots = values[np.r_[True, gaps > 0]]
        order = np.argsort(x)
        knot_of = np.empty(len(x), dtype=np.int64)
        knot_of[order] = np.searchsorted(knots, x[order]).clip(max=len(knots) - 1)
        self.exact_terms.append(((knots - knots[0]) / span, knot_of, group))
        return Term("exact", knots, group, len(knots))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_bases": {}}

    def _basis(self, j: int) -> core.Term:
        if j not in self._bases:
            term = self.terms[j]
            if term.kind == "spline":
                self._bases[j] = core.spline_term(term.knots)
            elif term.kind == "category":
                self._bases[j] = core.category_term(len(term.knots))
            else:
                self._bases[j] = core.linear_term(float(term.knots.mean()), term.rate)
        return self._bases[j]

    def native(self) -> core.Design:
        sources = [j for j, term in enumerate(self.terms) if term.width]
        x = np.require(self.x, requirements="A")  # a worker's copy may not be aligned
        return core.additive_design(x, [self._basis(j) for j in sources], sources)

    def at_knots(self, j: int) -> tuple[Array, Array]:
        """The values and slopes of term j's design columns at its knots."""
        term = self.terms[j]
        if term.kind == "spline":
            return self._basis(j).values, self._basis(j).slopes
        if term.kind == "category":
            return np.eye(term.width), np.zeros((term.width, term.width))
        values = (term.knots[:, None] - term.knots.mean()) * term.rate
        return values, np.full_like(values, term.rate)

    def curves(self, theta: Array, means: Array, weights: Array) -> tuple[Array, Array, Array]:
        """The centred terms' values and slopes at their knots, end to end, and the intercepts.

        `means` are those of the design's columns.
        """
        values, slopes = [], []
        intercept = theta[..., 0].copy()
        exact = iter(self.exact_terms)
        start = len(self.groups)
        for j, (term, columns) in enumerate(zip(self.terms, self.columns, strict=True)):
            if term.kind == "exact":
                end = start + 2 * len(term.knots)
                value, slope = np.split(theta[..., start:end], 2, axis=-1)
                slope, start = slope * term.rate, end
                shares = np.bincount(next(exact)[1], weights, len(term.knots)) / weights.sum()
                level = np.einsum("...j,j", value, shares)
            else:
                value, slope = (theta[..., columns] @ basis.T for basis in self.at_knots(j))
                level = theta[..., columns] @ means[columns]
            values.append(value - level[..., None])
            slopes.append(slope)
            intercept += level
        return np.concatenate(values, axis=-1), np.concatenate(slopes, axis=-1), intercept
