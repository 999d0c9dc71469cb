"""Groups, centres and scales of a linear model."""

from copy import copy
from typing import Any

import numpy as np
from scipy import sparse

from multipen._input import chunks
from multipen._input.data import Data
from multipen._input.feature_groups import UNPENALIZED
from multipen._input.table import (
    Table,
    indicator_names,
    indicator_sources,
    is_chunked,
    with_indicators,
)
from multipen._model.design import Design
from multipen._model.penalty import Penalty
from multipen._runtime.native import Array, core

# A deviation below this share of the mean is the rounding of a constant.
_CONSTANT = 4e-16
# A penalty below this share of a column's mean square is lost in the rounding of their sum.
_NEGLIGIBLE = 1e-13


def _canonical(x: Any) -> Any:
    """A CSR or CSC matrix with sorted, distinct entries. The caller's own is never changed."""
    x = (sparse.csr_array if x.format == "csr" else sparse.csc_array)(x, dtype=np.float64)
    if not x.has_canonical_format:
        x = x.copy()
        x.sum_duplicates()
    return x


def sparse_native(x: Any, centre: Array, factor: Array, intercept: bool) -> core.Design:
    """For an x with sorted, distinct entries."""
    if centre.any():
        ones = sparse.csr_array(np.ones((x.shape[0], 1)))
        x = _canonical(x - ones @ sparse.csr_array(centre[None]))
    return core.sparse_design(x, factor, intercept)


class LinearDesign(Design):
    """The columns (x - centre) * factor, after a column of ones if there is an intercept."""

    # Picks the design's columns from the model's coefficients, whose order its arrays are in.
    order: Any = slice(None)

    def __init__(
        self,
        data: Data,
        labels: list[Any],
        groups: Array,
        standardize: bool,
        intercept: bool,
        threads: int,
    ) -> None:
        """`groups` has each column's position among the `labels`, or UNPENALIZED."""
        sources = indicator_sources(data.table)
        self.coef_groups = groups[sources]
        self.intercept = bool(intercept)
        self.names = indicator_names(data.table)
        with np.errstate(invalid="ignore", over="ignore"):
            mean, variance = self._read(data, threads)
        data.table.require_finite(np.bincount(sources, variance))
        owners = np.concatenate(
            [np.full(int(intercept), UNPENALIZED), self.coef_groups[self.order]]
        )
        self.penalty = Penalty.by_group(labels, owners)
        if (tiny := (variance < 1e-300) & (mean != 0) & (np.abs(mean) < 1e-130)).any():
            label = data.table.labels[sources[tiny.argmax()]]
            raise ValueError(f"X is too small to square in column {label!r}; rescale it")
        deviation = np.sqrt(np.maximum(variance, 0))
        deviation[deviation <= _CONSTANT * np.abs(mean)] = 0
        self.deviations = deviation
        self.centre = mean if intercept else np.zeros_like(mean)
        # Without an intercept, a constant column is not redundant, and is scaled by its size.
        scale = np.where(deviation > 0, deviation, np.abs(mean - self.centre))
        for j in data.table.categories:
            # The levels of a column share one scale, at which their variances sum to one. A rare
            # level then has little variance, and is shrunk the most.
            levels = slice(*np.searchsorted(sources, [j, j + 1]))
            scale[levels] = np.linalg.norm(scale[levels]) * (scale[levels] > 0)
        self.factor = np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)
        if not standardize:
            self.factor = np.sign(self.factor)
        self.squares = (deviation * self.factor) ** 2 + ((mean - self.centre) * self.factor) ** 2
        # For each group: the sum of its columns' mean squares, and how many input columns vary.
        size = len(labels) + 1
        self.masses = np.bincount(self.coef_groups + 1, self.squares, size)[1:]
        self.counts = np.bincount(groups + 1, np.bincount(sources, self.squares) > 0, size)[1:]
        self.squares = self.squares[(self.coef_groups >= 0) & (self.squares > 0)]
        if self.squares.size == 0:
            self.squares = np.ones(1)
        self.negligible = _NEGLIGIBLE * float(self.squares.min())
        self.centre = np.where(self._needs_centring(mean), self.centre, 0)

    def _read(self, data: Data, threads: int) -> tuple[Array, Array]:
        """Sets `x`, and returns each coefficient's column's mean and variance."""
        self.x = with_indicators(data.table).values
        if not sparse.issparse(self.x):
            return data.statistics or core.column_statistics(self.x, data.weights, threads)
        self.x = _canonical(self.x)
        self.n_stored = self.x.nnz
        return core.sparse_statistics(self.x, data.weights)

    def _needs_centring(self, mean: Array) -> Any:
        """The intercept absorbs a mean below the deviation, as that of a mostly empty column is."""
        return self.n_stored is None or np.abs(mean) > self.deviations

    def _compile(self, threads: int) -> core.Design:
        if self.n_stored is None:
            x = np.require(self.x, requirements="A")  # a worker's copy may not be aligned
            return core.dense_design(x, self.centre, self.factor, self.intercept)
        return sparse_native(self.x, self.centre, self.factor, self.intercept)

    def moments(
        self, weights: Array, blocks: list[Array], y: Array, threads: int
    ) -> list[core.Moments]:
        if not is_chunked(self.x):
            return super().moments(weights, blocks, y, threads)
        scaling = (self.centre, self.factor, self.intercept)
        sums = chunks.second_pass(self.x, scaling, blocks, weights, y)
        none = np.empty((self.n_columns, 0)), np.empty(0)
        return [core.Moments(core.Gram(xx, *none), xy, yy, total) for xx, xy, yy, total in sums]

    def of_rows(self, rows: Array, values: Any = None) -> "LinearDesign":
        """The same columns and scales, on some rows, whose `values` may be at hand."""
        design = copy(self)
        if values is None:
            values = self.x if len(rows) == self.x.shape[0] else self.x[rows]
        design.x = chunks.floats(values) if self.n_stored is None else _canonical(values)
        if self.n_stored is not None:
            design.n_stored = design.x.nnz
        return design

    def columns_at(self, table: Table) -> Array:
        values = with_indicators(table).values
        values = values.toarray() if sparse.issparse(values) else values
        return np.asarray((values - self.centre) * self.factor)[:, self.order]

    def unscale(self, theta: Array) -> tuple[Array, Array]:
        """Coefficients in the user's units, and intercepts, from those of the design."""
        coef = np.empty((*theta.shape[:-1], len(self.factor)))
        coef[..., self.order] = theta[..., int(self.intercept) :]
        coef *= self.factor
        intercept = theta[..., 0] if self.intercept else 0.0
        return coef, intercept - np.einsum("...j,j", coef, self.centre)
