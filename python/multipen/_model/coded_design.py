"""A linear model's design that leaves each categorical column as codes, with no indicators."""

from typing import Any

import numpy as np
from scipy import sparse

from multipen._input.data import Data
from multipen._input.feature_groups import UNPENALIZED
from multipen._input.table import Table, indicator_sources, with_indicators
from multipen._model.design import eliminated, level_bytes
from multipen._model.linear_design import LinearDesign, sparse_native
from multipen._runtime.memory import memory_limit
from multipen._runtime.native import Array, core

# Codes pay once the indicators would make the table this many times as wide.
_WIDENING = 2
# Beyond this many columns beside the largest category's, an iterative solver is faster.
_MOST_DENSE = 2000
# The same for an elastic net, which factorises again whenever its support changes.
_MOST_NET_DENSE = 300


def _last(table: Table, groups: Array) -> int | None:
    """The column whose levels are eliminated."""
    categories = table.categories.items()
    return eliminated({j: len(levels) for j, levels in categories if groups[j] != UNPENALIZED})


def suits_codes(table: Table, groups: Array, quadratic: bool) -> bool:
    """For a penalty on these groups of the table's columns."""
    if not table.categories:
        return False
    widths, last = np.bincount(indicator_sources(table)), _last(table, groups)
    n_levels = 0 if last is None else int(widths[last])
    n_dense = int(widths.sum()) - n_levels
    if not quadratic and (last is None or n_dense > _MOST_NET_DENSE):
        return False
    return bool(
        widths.sum() >= _WIDENING * table.n_columns
        and n_dense <= min(_MOST_DENSE, len(table.values))
        and level_bytes(n_levels, n_dense) <= memory_limit() / 2
    )


class CodedDesign(LinearDesign):
    """Its `x` is the table's values."""

    is_banded = True

    def _read(self, data: Data, threads: int) -> tuple[Array, Array]:
        table = data.table
        self.x = np.asarray(table.values, dtype=np.float64)
        self.sources = indicator_sources(table)
        widths = np.bincount(self.sources)
        self.starts = np.r_[0, np.cumsum(widths)]
        self.first_codes = {j: len(own) - int(widths[j]) for j, own in table.categories.items()}
        mean, variance = (
            values[self.sources] for values in core.column_statistics(self.x, data.weights, threads)
        )
        for j, first in self.first_codes.items():
            own = slice(*self.starts[j : j + 2])
            mean[own] = data.level_shares[j][first:]
            variance[own] = mean[own] * (1 - mean[own])
        self.last = _last(table, self.coef_groups[self.starts[:-1]])
        if self.last is not None:
            self.n_levels = int(widths[self.last])
            self.order = np.argsort(self.sources == self.last, kind="stable")
        return mean, variance

    def _needs_centring(self, mean: Array) -> Any:
        is_number = ~np.isin(self.sources, list(self.first_codes))
        return is_number & (np.abs(mean) > self.deviations)

    @property
    def level_codes(self) -> Array:
        return super().level_codes if self.last is None else self.x[:, self.last].astype(np.intp)

    def _term(self, j: int) -> core.NumberTerm | core.CategoryTerm:
        start, end = self.starts[j : j + 2]
        if j in self.first_codes:
            return core.CategoryTerm(j, self.first_codes[j], self.factor[start:end])
        return core.NumberTerm(j, self.centre[start], self.factor[start])

    def _compile(self, threads: int) -> core.Design:
        x = np.require(self.x, requirements="A")  # a worker's copy may not be aligned
        terms = [self._term(j) for j in sorted(range(x.shape[1]), key=lambda j: j == self.last)]
        return core.table_design(x, terms, self.intercept, self.n_levels, threads)

    def native_by_column(self, table: Table, threads: int) -> core.Design:
        x = sparse.csr_array(with_indicators(table).values)[:, self.order].sorted_indices()
        return sparse_native(x, self.centre[self.order], self.factor[self.order], self.intercept)
