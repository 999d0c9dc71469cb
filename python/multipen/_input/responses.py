"""Reads y: numbers, or the labels of classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from multipen._input.checks import check_number, encode_labels, finite_array, require
from multipen._runtime.native import Array


@dataclass(frozen=True)
class Response:
    values: Array  # a column per target, each row's class as a number, or survival times
    is_2d: bool = False  # whether y was
    classes: Array | None = None
    # A label for each row, if folds should hold equal shares of each label.
    balance: Array | None = None

    @property
    def n_targets(self) -> int:
        return int(self.values.shape[1]) if self.is_2d else 1

    @property
    def outcomes(self) -> Array:
        """One number for each row: its class, whether it has an event, or its first target."""
        return self.values[:, 0] if self.balance is None else self.balance


def read_targets(y: Array) -> Response:
    """One or several columns of numbers."""
    y = finite_array("y", y)
    require(y.ndim <= 2 and y.size > 0, "y's shape", y.shape, "(n_rows,) or (n_rows, n_targets)")
    return Response(y.reshape(len(y), -1), y.ndim == 2)


def read_numbers(y: Array) -> Response:
    return read_targets(column_or_1d(y, warn=True))


def read_classes(y: Array) -> Response:
    y = column_or_1d(y, warn=True)
    if y.dtype.kind == "f":
        finite_array("y", y)
    classes, codes = encode_labels("y", y)
    if len(classes) > 2:
        check_classification_targets(y)
    return Response(codes[:, None].astype(np.float64), classes=classes, balance=codes)


def class_costs(class_weight: Any, response: Response, weights: Array) -> Array:
    """What multiplies each row's weight."""
    assert response.classes is not None and response.balance is not None
    classes, codes = response.classes.tolist(), response.balance
    totals = np.bincount(codes, weights, len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return np.asarray((totals.mean() / np.where(totals > 0, totals, 1))[codes])
    known = isinstance(class_weight, Mapping) and set(class_weight) <= set(classes)
    require(known, "class_weight", class_weight, f'"balanced", or a dict with keys in {classes}')
    costs = np.array([check_number("class_weight", class_weight.get(c, 1)) for c in classes])
    require(0 < costs @ totals < np.inf, "class_weight", class_weight, "finite and not all zero")
    return np.asarray(costs[codes])
