"""The rows that a model is fitted to, checked once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from multipen import _chunked
from multipen._checks import (
    check_length,
    check_number,
    check_offset,
    check_weights,
    dense_array,
    encode_labels,
    finite_array,
    require,
)
from multipen._native import Array
from multipen._table import Table, is_chunked, read_table

# No two real exposures differ by a factor of e to this power.
_WIDEST_LOG_EXPOSURE = 100


@dataclass(frozen=True)
class Data:
    table: Table
    family: str
    y: Array  # a column per target; 0 or 1 for classes
    weights: Array
    offset: Array | None
    is_2d: bool  # whether y was
    classes: Array | None
    # The columns' means and variances, if reading X has already found them.
    statistics: tuple[Array, Array] | None = None

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_targets(self) -> int:
        return int(self.y.shape[1])

    def sample_size(self, rows: Any = slice(None)) -> float:
        """Weights are frequencies, unless they sum to less than the number of weighted rows."""
        weights = self.weights[rows]
        return max(float(weights.sum()), float(np.count_nonzero(weights)))

    def require_fit_exists(self, rows: Any, where: str) -> None:
        """Refuses rows on which the intercept would be infinite."""
        if self.family == "gaussian":
            return
        y = self.y[rows, 0][self.weights[rows] > 0]
        if self.family == "binomial" and y.min() == y.max():
            raise ValueError(f"y has only one class {where}, so no fit exists")
        if y.max() == 0:
            raise ValueError(f"y is all zero {where}, so no Poisson fit exists")


def read_data(
    X: Any, y: Any, sample_weight: Any, offset: Any, family: str, class_weight: Any = None
) -> Data:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    table = read_table(X)
    n_rows = table.values.shape[0]
    statistics = None
    if is_chunked(table.values):
        statistics, (y, sample_weight, offset) = _chunked.first_pass(X, y, sample_weight, offset)
    y = dense_array("y", y)
    check_length("y", y, n_rows)
    weights = check_weights(sample_weight, n_rows)
    classes = None
    if family != "gaussian":
        y = column_or_1d(y, warn=True)
    if family == "binomial":
        classes, codes = _read_classes(y)
        if class_weight is not None:
            totals = np.bincount(codes, weights, len(classes))
            weights = weights * _class_shares(class_weight, classes.tolist(), totals)[codes]
        y = codes
    y = finite_array("y", y)
    require(y.ndim <= 2 and y.size > 0, "y's shape", y.shape, "(n_rows,) or (n_rows, n_targets)")
    if family == "poisson" and y.min() < 0:
        raise ValueError(f"y is negative at row {y.argmin()}, which a Poisson model does not allow")
    targets = y.reshape(n_rows, -1)
    if offset is not None:
        offset = check_offset(offset, n_rows, targets.shape[1])
        if family == "poisson" and np.ptp(offset[weights > 0]) > _WIDEST_LOG_EXPOSURE:
            raise ValueError(
                f"offset runs from {offset.min():.3g} to {offset.max():.3g}, but is added to the "
                "log of the mean; pass np.log(exposure)"
            )
    data = Data(table, family, targets, weights, offset, y.ndim == 2, classes, statistics)
    data.require_fit_exists(slice(None), "among the rows with weight")
    return data


def _read_classes(y: Array) -> tuple[Array, Array]:
    if y.dtype.kind == "f":
        finite_array("y", y)
    classes, codes = encode_labels("y", y)
    if len(classes) > 2:
        check_classification_targets(y)
        raise ValueError(f"Only binary classification is supported; y has {len(classes)} classes")
    return classes, codes


def _class_shares(class_weight: Any, classes: list[Any], totals: Array) -> Array:
    """What multiplies the weights of each class, given the total weight in each."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return np.asarray(totals.mean() / np.where(totals > 0, totals, 1))
    known = isinstance(class_weight, Mapping) and set(class_weight) <= set(classes)
    require(known, "class_weight", class_weight, f'"balanced", or a dict with keys in {classes}')
    shares = np.array([check_number("class_weight", class_weight.get(c, 1)) for c in classes])
    require(0 < shares @ totals < np.inf, "class_weight", class_weight, "finite and not all zero")
    return shares
