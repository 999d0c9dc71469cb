"""Reads X: arrays, sparse matrices, Dask arrays and data frames with categories."""

import sys
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from multipen._input.checks import is_integer, require_convertible
from multipen._runtime.native import Array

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

    @cached_property
    def _by_name(self) -> dict[Any, int]:
        return {name: j for j, name in enumerate(self.names or [])}

    def _position(self, argument: str, column: Any) -> int:
        size = self.n_columns
        usable = isinstance(column, Hashable) and not isinstance(column, bool | np.bool_)
        named = self._by_name.get(column) if usable else None
        if is_integer(column) and -size <= column < size:
            if named not in (None, column):
                raise ValueError(
                    f"in {argument}, {column} is both a column's name and another's position; "
                    "name the columns with strings"
                )
            return int(column) % size
        if named is None:
            raise ValueError(f"{argument} names an unknown column, {column!r}; X has {size}")
        return named

    def positions(self, argument: str, columns: Any) -> list[int]:
        """The positions of columns given by name, by position, or as a slice or mask."""
        if columns is None:
            return []
        if isinstance(columns, slice) and all(
            end is None or is_integer(end) for end in (columns.start, columns.stop)
        ):
            return list(range(self.n_columns)[columns])
        single = isinstance(columns, str) or not isinstance(columns, Iterable)
        items = [columns] if single else list(columns)
        if len(items) == self.n_columns and all(
            isinstance(item, bool | np.bool_) for item in items
        ):
            return [j for j, chosen in enumerate(items) if chosen]
        return [self._position(argument, item) for item in items]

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
    if type(X) is not np.ndarray and nw.dependencies.is_into_dataframe(X):
        if categories or not all(map(_is_number, set(getattr(X, "dtypes", [None])))):
            return _read_frame(nw.from_native(X, eager_only=True), categories)
        names = _check_names(list(X.columns))
    elif hasattr(X, "__dask_graph__"):
        raise ValueError(
            "X is a Dask collection but not an array; pass X.to_dask_array(lengths=True)"
        )
    elif hasattr(X, "collect"):
        raise ValueError("X is a lazy frame; pass X.collect()")
    elif categories:
        raise ValueError("the model was fitted with categorical columns, so X must be a data frame")
    ready = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in ("f8", "f4")
    if not ready:
        require_convertible("X", X)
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


def _is_number(dtype: Any) -> bool:
    """Whether a pandas or polars type is an integer or a float."""
    if hasattr(dtype, "is_float"):
        return bool(dtype.is_float() or dtype.is_integer())
    return getattr(dtype, "kind", "O") in "fiu"


def _check_names(names: list[Any]) -> list[Any]:
    if len(set(names)) < len(names):
        raise ValueError(f"X has several columns named {Counter(names).most_common(1)[0][0]!r}")
    if len({issubclass(kind, str) for kind in set(map(type, names))}) > 1:
        raise ValueError("some of X's column names are strings and some are not; make them all so")
    return names


def _is_labelled(column: Any) -> bool:
    if column.dtype == nw.Object:
        return all(isinstance(value, bool) for value in column.to_list())
    return isinstance(column.dtype, nw.String | nw.Categorical | nw.Enum | nw.Boolean)


def _codes(column: Any, levels: list[Any]) -> list[int]:
    positions = {level: code for code, level in enumerate(levels)}
    values = column.to_list()
    if isinstance(values[0], str) not in {isinstance(level, str) for level in levels}:
        raise ValueError(
            f"column {column.name!r} holds values such as {values[0]!r}, "
            f"but was fitted with levels such as {levels[0]!r}"
        )
    return [positions.get(value, NEW_LEVEL) for value in values]


def _read_frame(frame: nw.DataFrame[Any], known: dict[int, list[Any]] | None) -> Table:
    if 0 in frame.shape:
        raise ValueError(f"X has shape {frame.shape}; it needs at least one row and one column")
    values = np.empty(frame.shape, order="F")
    categories = dict(known or {})
    for j, column in enumerate(frame.iter_columns()):
        if column.null_count():
            raise ValueError(f"X contains NaN or a missing value in column {column.name!r}")
        if known is None and _is_labelled(column):
            categories[j] = sorted(column.unique().to_list(), key=lambda v: (type(v).__name__, v))
        if j in categories:
            values[:, j] = _codes(column, categories[j])
            continue
        try:
            numbers = column.to_numpy()
            if column.dtype.is_temporal() or numbers.dtype.kind == "c":
                raise TypeError(column.dtype)
            values[:, j] = numbers
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"column {column.name!r} has type {column.dtype}; convert it to numbers, "
                "or to a categorical before fitting"
            ) from error
    return Table(values, _check_names(list(frame.columns)), categories)


def _coded_levels(levels: list[Any]) -> range:
    """The codes that get an indicator: a boolean needs only one, for True."""
    if all(isinstance(level, bool) for level in levels):
        return range(len(levels) - 1, len(levels))
    return range(len(levels))


def level_name(column: Any, level: Any) -> str:
    return f"{column}={'<missing>' if level is None else level}"


def coefficient_sources(n_columns: int, categories: dict[int, list[Any]]) -> Array:
    """For each coefficient of a linear model, the column that it comes from."""
    widths = np.ones(n_columns, dtype=np.int64)
    for j, levels in categories.items():
        widths[j] = len(_coded_levels(levels))
    return np.repeat(np.arange(n_columns), widths)


def indicator_sources(table: Table) -> Array:
    """For each column of `with_indicators`, the table's column that it comes from."""
    return coefficient_sources(table.n_columns, table.categories)


def with_indicators(table: Table) -> Table:
    """Replaces each categorical column by the indicators of its levels."""
    if not table.categories:
        return table
    # Each entry of the table becomes one entry of the result, so rows are of equal length.
    entries = np.array(table.values, order="C")
    columns = np.empty(entries.shape, dtype=np.int64)
    names: list[Any] = []
    for j, label in enumerate(table.labels):
        columns[:, j] = len(names)
        if j not in table.categories:
            names.append(label)
            continue
        codes = _coded_levels(table.categories[j])
        steps = table.values[:, j].astype(np.int64) - codes.start
        entries[:, j] = steps >= 0
        columns[:, j] += np.maximum(steps, 0)
        names += [f"{label}={table.categories[j][code]}" for code in codes]
    starts = np.arange(0, entries.size + 1, table.n_columns)
    values = sparse.csr_array(
        (entries.ravel(), columns.ravel(), starts), (len(entries), len(names))
    )
    values.eliminate_zeros()
    return Table(values if len(names) > 8 * table.n_columns else values.toarray(), names, {})
