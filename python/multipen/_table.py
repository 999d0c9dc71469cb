"""Reads X: arrays, sparse matrices, Dask arrays and data frames with categories."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from multipen._checks import is_integer
from multipen._native import Array

NEW_LEVEL = -1


def is_chunked(values: Any) -> bool:
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(values, module.Array)


@dataclass(frozen=True)
class Table:
    """X as numbers. A categorical column holds the positions of its levels."""

    values: Any
    names: list[Any] | None
    categories: dict[int, list[Any]]

    @property
    def n_columns(self) -> int:
        return int(self.values.shape[1])

    @property
    def labels(self) -> list[Any]:
        """Each column's name, or its position if it has none."""
        return list(range(self.n_columns)) if self.names is None else self.names

    def positions(self, argument: str, columns: Any) -> list[int]:
        """The positions of columns given by name, by position or as a mask."""
        if columns is None:
            return []
        single = isinstance(columns, str) or not isinstance(columns, Iterable)
        items = [columns] if single else list(columns)
        size = self.n_columns
        if len(items) == size and all(isinstance(item, bool | np.bool_) for item in items):
            return [j for j, chosen in enumerate(items) if chosen]
        by_name = {name: j for j, name in enumerate(self.names or [])}
        found = []
        for item in items:
            if is_integer(item) and -size <= item < size:
                found.append(int(item) % size)
            elif isinstance(item, str) and item in by_name:
                found.append(by_name[item])
            else:
                raise ValueError(f"{argument} names an unknown column, {item!r}; X has {size}")
        return found

    def require_finite(self, summaries: Array) -> None:
        """Refuses the first column whose summary, such as a sum, is not finite."""
        if not np.isfinite(summaries).all():
            label = self.labels[int(np.argmin(np.isfinite(summaries)))]
            raise ValueError(f"X contains NaN, infinity or too large a value in column {label!r}")


def read_table(X: Any, categories: dict[int, list[Any]] | None = None) -> Table:
    """Reads X without a copy where it can. Levels are found, unless `categories` fixes them."""
    if is_chunked(X):
        if X.ndim != 2 or np.isnan(X.shape).any():
            raise ValueError("a Dask X must be 2-D with known chunks; call compute_chunk_sizes()")
        return Table(X, None, {})
    names = None
    if nw.dependencies.is_into_dataframe(X):
        kinds = {getattr(dtype, "kind", "O") for dtype in set(getattr(X, "dtypes", [None]))}
        if categories or not kinds <= set("fiu"):
            return _read_frame(nw.from_native(X, eager_only=True), categories)
        names = list(X.columns)
    elif categories:
        raise ValueError("the model was fitted with categorical columns, so X must be a data frame")
    if np.ma.is_masked(X):
        raise ValueError("X has masked entries; fill or drop them")
    ready = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in ("f8", "f4")
    if not ready:
        X = check_array(
            X,
            accept_sparse=("csc", "csr"),
            dtype=(np.float64, np.float32),
            ensure_all_finite=False,
            input_name="X",
        )
    if not sparse.issparse(X) and not X.flags.aligned:
        X = X.copy()
    return Table(X, names, {})


def _read_frame(frame: nw.DataFrame[Any], known: dict[int, list[Any]] | None) -> Table:
    if 0 in frame.shape:
        raise ValueError(f"X has shape {frame.shape}; it needs at least one row and one column")
    values = np.empty(frame.shape, order="F")
    categories = dict(known or {})
    labelled = (nw.String, nw.Categorical, nw.Enum, nw.Boolean)
    for j, column in enumerate(frame.iter_columns()):
        if column.null_count():
            raise ValueError(f"X contains NaN or a missing value in column {column.name!r}")
        if known is None and isinstance(column.dtype, labelled):
            categories[j] = sorted(column.unique().to_list(), key=lambda v: (type(v).__name__, v))
        if j in categories:
            codes = {level: code for code, level in enumerate(categories[j])}
            values[:, j] = [codes.get(level, NEW_LEVEL) for level in column.to_list()]
            continue
        try:
            if column.dtype.is_temporal():
                raise TypeError(column.dtype)
            values[:, j] = column.to_numpy()
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"column {column.name!r} has type {column.dtype}; convert it to numbers, "
                "or to a categorical before fitting"
            ) from error
    return Table(values, list(frame.columns), categories)


def _coded_levels(levels: list[Any]) -> range:
    """The codes that get an indicator: a boolean needs only one, for True."""
    if all(isinstance(level, bool) for level in levels):
        return range(len(levels) - 1, len(levels))
    return range(len(levels))


def indicator_sources(table: Table) -> Array:
    """For each column of `with_indicators`, the table's column that it comes from."""
    widths = np.ones(table.n_columns, dtype=np.int64)
    for j, levels in table.categories.items():
        widths[j] = len(_coded_levels(levels))
    return np.repeat(np.arange(table.n_columns), widths)


def with_indicators(table: Table) -> Table:
    """Replaces each categorical column by the indicators of its levels."""
    if not table.categories:
        return table
    blocks, names = [], []
    for j, label in enumerate(table.labels):
        column = table.values[:, [j]]
        if j not in table.categories:
            blocks.append(sparse.coo_array(column))
            names.append(label)
            continue
        codes = _coded_levels(table.categories[j])
        rows = np.flatnonzero(column >= codes.start)
        entries = (np.ones(len(rows)), (rows, column[rows, 0].astype(np.int64) - codes.start))
        blocks.append(sparse.coo_array(entries, shape=(len(column), len(codes))))
        names += [f"{label}={table.categories[j][code]}" for code in codes]
    values = sparse.hstack(blocks, format="csc")
    return Table(values if len(names) > 8 * table.n_columns else values.toarray(), names, {})
