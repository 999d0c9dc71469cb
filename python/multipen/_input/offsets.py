"""Reads the offset, which is an argument or a column of X."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from multipen._input.checks import check_length, finite_array, real_array, require
from multipen._input.table import OffsetColumn, Table, is_chunked
from multipen._runtime.native import Array


def find_offset_column(table: Table, offset_column: Any) -> int:
    found = table.positions("offset_column", [offset_column])
    require(len(found) == 1, "offset_column", offset_column, "one column's name or position")
    return found[0]


def split_offset(table: Table, position: int, offset: Any) -> tuple[Table, Any]:
    """The table without its offset column, and that column. `offset` is the caller's argument."""
    label = table.labels[position]
    if offset is not None:
        raise ValueError(f"offset_column takes the offset from column {label!r}; pass no offset")
    is_number = position not in table.categories and position not in table.times
    require(is_number, "offset_column", label, "a column of numbers")
    require(table.n_columns > 1, "offset_column", label, "one of several columns")
    values = table.values
    column = values[:, [position]]
    others = np.delete(np.arange(table.n_columns), position)

    def shifted(by_position: dict[int, Any]) -> dict[int, Any]:
        return {j - (j > position): value for j, value in by_position.items()}

    rest = replace(
        table,
        values=values[:, others],
        names=table.names and [table.names[j] for j in others],
        categories=shifted(table.categories),
        times=shifted(table.times),
        new_levels=shifted(table.new_levels),
        offset_column=OffsetColumn(position, label),
    )
    return rest, (column.toarray() if sparse.issparse(column) else column)[:, 0]


def _as_columns(offset: Any, n_rows: int, n_targets: int) -> Any:
    if offset.ndim == 0:
        offset = np.broadcast_to(offset, (n_rows,))
    check_length("offset", offset, n_rows)
    usable = offset.shape[1:] in ((), (1,), (n_targets,))
    require(usable, "offset's shape", offset.shape, "that of y")
    return offset[:, None] if offset.ndim == 1 else offset


def check_offset(offset: Any, weights: Array, n_targets: int, name: str = "offset") -> Array:
    """The offset as one column, or as a column per target.

    A row of no weight may have an infinite one, such as the log of no exposure. It takes that of
    the heaviest row, so that no sum is spoiled.
    """
    values = _as_columns(real_array(name, offset), len(weights), n_targets)
    ignored = np.isinf(values) & (weights == 0)[:, None]
    return finite_array(name, np.where(ignored, values[weights.argmax()], values))


def _checked(offset: Any, name: str, allows_no_exposure: bool) -> Array:
    values = real_array(name, offset)
    finite_array(name, np.where(values == -np.inf, 0, values) if allows_no_exposure else values)
    return values


def check_new_offset(offset: Any, eta: Any, name: str, *, allows_no_exposure: bool) -> Any:
    """An offset to add to `eta`. If both are Dask arrays, values are checked as they come."""
    if is_chunked(offset) and is_chunked(eta):
        if np.isnan(offset.shape).any():
            raise ValueError("a Dask offset must have known chunks; call compute_chunk_sizes()")
        columns = _as_columns(offset, *eta.shape)
        return columns.map_blocks(_checked, name, allows_no_exposure, meta=np.empty((0, 0)))
    return _as_columns(_checked(offset, name, allows_no_exposure), *eta.shape)
