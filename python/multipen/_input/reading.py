"""Reads the arguments of `fit`."""

from collections.abc import Callable
from typing import Any

from multipen._input import chunks
from multipen._input.checks import (
    check_length,
    check_weights,
    dense_array,
)
from multipen._input.data import Data
from multipen._input.offsets import check_offset
from multipen._input.responses import Response
from multipen._input.table import is_chunked, read_table
from multipen._runtime.native import Array


def read_data(
    X: Any, y: Any, sample_weight: Any, offset: Any, read_response: Callable[[Array], Response]
) -> Data:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    table = read_table(X)
    n_rows = table.values.shape[0]
    statistics = sample = None
    if is_chunked(table.values):
        statistics, sample, (y, sample_weight, offset) = chunks.first_pass(
            table.values, y, sample_weight, offset
        )
    y = dense_array("y", y)
    check_length("y", y, n_rows)
    weights = check_weights(sample_weight, n_rows)
    response = read_response(y)
    if offset is not None:
        offset = check_offset(offset, weights, response.n_targets, table.offset_name)
    return Data(table, response, weights, offset, statistics, sample)
