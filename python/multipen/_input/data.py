"""The rows that a model is fitted to, checked once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from multipen._input.checks import (
    check_length,
    dense_array,
    encode_labels,
    require,
)
from multipen._input.responses import Response
from multipen._input.table import Table
from multipen._runtime.native import Array


@dataclass(frozen=True)
class Data:
    table: Table
    response: Response
    weights: Array
    offset: Array | None
    # The columns' means and variances, if reading X has already found them.
    statistics: tuple[Array, Array] | None = None
    # Every `sample_step`-th row of an X that cannot be read again cheaply.
    sample: Array | None = None
    # Rows with the same number may depend on one another, and stay on one side of each split.
    groups: Array | None = None
    # How many equal rows each one stands for, if the weights are counts.
    frequencies: Array | None = None

    def in_groups(self, groups: Any) -> "Data":
        if groups is None:
            return self
        groups = dense_array("groups", groups)
        check_length("groups", groups, self.n_rows)
        require(
            groups.size == self.n_rows, "the shape of groups", groups.shape, f"({self.n_rows},)"
        )
        return replace(self, groups=encode_labels("groups", groups.ravel())[1])

    @property
    def y(self) -> Array:
        return self.response.values

    @property
    def is_2d(self) -> bool:
        return self.response.is_2d

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_targets(self) -> int:
        return self.response.n_targets

    def shares(self, codes: Array, size: int) -> Array:
        """The share of the rows' weight that each of `size` codes has."""
        totals = np.bincount(codes.astype(np.intp), self.weights, size)
        return np.asarray(totals / totals.sum())

    @cached_property
    def level_shares(self) -> dict[int, Array]:
        """Those of each categorical column's levels."""
        values, categories = self.table.values, self.table.categories
        return {j: self.shares(values[:, j], len(levels)) for j, levels in categories.items()}

    def sample_size(self, rows: Any = slice(None)) -> float:
        """The number of rows with weight, or of the rows that they count."""
        if self.frequencies is None:
            return float(np.count_nonzero(self.weights[rows]))
        return float(np.ceil(self.frequencies[rows][self.weights[rows] > 0]).sum())

    def of_rows(self, rows: Array) -> "Data":
        """Everything but X, on some rows."""

        def some(values: Array | None) -> Array | None:
            return None if values is None else values[rows]

        response = replace(self.response, values=self.y[rows], balance=some(self.response.balance))
        vectors: dict[str, Any] = {
            name: some(getattr(self, name))
            for name in ("weights", "offset", "groups", "frequencies")
        }
        return replace(self, response=response, **vectors)
