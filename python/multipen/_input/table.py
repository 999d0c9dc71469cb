"""Reads X: arrays, sparse matrices, Dask arrays and data frames with categories."""

import sys
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from multipen._input.checks import dense_array, is_integer, require, require_unmasked
from multipen._input.frames import Contents, as_frame, column_names, read_frame
from multipen._input.levels import NEW_LEVEL as NEW_LEVEL
from multipen._input.levels import is_boolean, level_codes
from multipen._input.times import TIME_KINDS, as_days
from multipen._runtime.native import Array


def is_chunked(values: Any) -> bool:
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(values, module.Array)


class OffsetColumn(NamedTuple):
    position: int
    label: Any


class Strata(NamedTuple):
    position: int
    levels: list[Any]
    is_categorical: bool


@dataclass(frozen=True)
class Table:
    """X as numbers. A categorical column holds the positions of its levels, and a time its days."""

    values: Any
    names: list[Any] | None
    categories: dict[int, list[Any]]
    # For each column of times, whether they are "dates" or "durations".
    times: dict[int, str] = field(default_factory=dict)
    # For each categorical column, the values that are not among its levels.
    new_levels: dict[int, list[Any]] = field(default_factory=dict)
    # The column of X that was taken out. The user's positions count it, and the table's do not.
    offset_column: OffsetColumn | None = None
    # The column that held a Cox model's strata. It is now zero, and needs no penalty.
    strata: Strata | None = None

    @property
    def n_columns(self) -> int:
        return int(self.values.shape[1])

    @property
    def labels(self) -> list[Any]:
        """Each column's name, or its position in X if it has none."""
        if self.names is not None:
            return self.names
        skipped = self.offset_column.position if self.offset_column else self.n_columns
        return [j + (j >= skipped) for j in range(self.n_columns)]

    @property
    def n_given(self) -> int:
        """The number of columns in X, with any offset column."""
        return self.n_columns + (self.offset_column is not None)

    @property
    def given_names(self) -> list[Any] | None:
        """The names in X, with any offset column."""
        if self.names is None or self.offset_column is None:
            return self.names
        position, label = self.offset_column
        return [*self.names[:position], label, *self.names[position:]]

    @property
    def offset_name(self) -> str:
        """What a message calls the offset."""
        return f"offset_column {self.offset_column.label!r}" if self.offset_column else "offset"

    def per_column(self, values: Any) -> Any:
        """A sequence with an entry for each column, without any entry for the offset column."""
        if self.offset_column is None or len(values) != self.n_given:
            return values
        return [value for j, value in enumerate(values) if j != self.offset_column.position]

    @cached_property
    def _by_name(self) -> dict[Any, int]:
        return {name: j for j, name in enumerate(self.given_names or [])}

    def _position(self, argument: str, column: Any) -> int:
        size = self.n_given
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

    def _sliced(self, argument: str, columns: slice) -> range:
        size, start, stop = self.n_given, columns.start or 0, columns.stop or 0
        inside = abs(stop) <= size and (-size <= start < size or start == stop)
        require(inside, argument, columns, f"within the {size} columns of X")
        return range(size)[columns]

    def positions(self, argument: str, columns: Any) -> list[int]:
        """The positions of columns given by name, by position in X, or as a slice or mask."""
        if columns is None:
            return []
        if isinstance(columns, slice) and all(
            end is None or is_integer(end) for end in (columns.start, columns.stop)
        ):
            found: Iterable[int] = self._sliced(argument, columns)
        else:
            single = isinstance(columns, str) or not isinstance(columns, Iterable)
            items = [columns] if single else list(columns)
            is_mask = all(isinstance(item, bool | np.bool_) for item in items)
            if is_mask and len(items) in (self.n_columns, self.n_given):
                return [j for j, chosen in enumerate(self.per_column(items)) if chosen]
            found = [self._position(argument, item) for item in items]
        skipped = self.offset_column.position if self.offset_column else self.n_columns
        return [j - (j > skipped) for j in found if j != skipped]

    def free_positions(self, argument: str, columns: Any) -> list[int]:
        """The `positions` of columns that carry no penalty, with that of any strata."""
        return self.positions(argument, columns) + ([self.strata.position] if self.strata else [])

    def require_finite(self, summaries: Array) -> None:
        """Refuses the first column whose summary, such as a sum, is not finite."""
        if not np.isfinite(summaries).all():
            label = self.labels[int(np.argmin(np.isfinite(summaries)))]
            raise ValueError(
                f"X contains NaN, infinity or too large a value in column {label!r}; fill missing "
                "numbers first, as with sklearn.impute.SimpleImputer(add_indicator=True)"
            )


def _matrix(X: Any) -> Any:
    """An aligned array of floats, or a sparse matrix."""
    ready = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype in ("f8", "f4")
    if not ready:
        require_unmasked("X", X)
        X = check_array(
            X,
            accept_sparse=("csc", "csr"),
            dtype=(np.float64, np.float32),
            ensure_all_finite=False,
            input_name="X",
        )
    return X if sparse.issparse(X) or X.flags.aligned else X.copy()


def _read_array(X: Any, known: dict[int, list[Any]]) -> Contents:
    """Of all kinds of level, only booleans mean the same as the numbers in an array."""
    if known and (sparse.issparse(X) or is_chunked(X) or not all(map(is_boolean, known.values()))):
        raise ValueError("the model was fitted with categorical columns, so X must be a data frame")
    if is_chunked(X):
        if X.ndim != 2 or np.isnan(X.shape).any():
            raise ValueError("a Dask X must be 2-D with known chunks; call compute_chunk_sizes()")
        require(X.dtype.kind in "biuf", "a Dask X's type", X.dtype, "that of real numbers")
        return Contents(X, {}, {}, {})
    if hasattr(X, "__dask_graph__"):
        raise ValueError(
            "X is a Dask collection but not an array; pass X.to_dask_array(lengths=True)"
        )
    if hasattr(X, "collect"):
        raise ValueError("X is a lazy frame; pass X.collect()")
    X = dense_array("X", X) if isinstance(X, list | tuple) else X
    if isinstance(X, np.ndarray) and (time := TIME_KINDS.get(X.dtype.kind)):
        values = _matrix(as_days(dense_array("X", X)))
        return Contents(values, {}, dict.fromkeys(range(values.shape[1]), time), {})
    values, new_levels = _matrix(X), {}
    if known and max(known) < values.shape[1]:
        values = values.copy()
        for j, levels in known.items():
            distinct, inverse = np.unique(values[:, j], return_inverse=True)
            codes, new_levels[j] = level_codes(j, distinct.tolist(), levels)
            values[:, j] = codes[inverse]
    return Contents(values, known, {}, {j: new for j, new in new_levels.items() if new})


def read_table(X: Any, categories: dict[int, list[Any]] | None = None) -> Table:
    """Reads X without a copy where it can. Levels are found, unless `categories` fixes them."""
    if isinstance(X, Table):
        return X
    if (frame := as_frame(X)) is None:
        names, found = None, _read_array(X, categories or {})
    else:
        names, found = column_names(frame), read_frame(frame, categories)
        found = found._replace(values=_matrix(found.values))
    return Table(found.values, names, found.categories, found.times, found.new_levels)


def _coded_levels(levels: list[Any]) -> range:
    """The codes that get an indicator: a boolean needs only one, for True."""
    if is_boolean(levels):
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


def coded_shares(levels: list[Any], shares: Array) -> Array:
    """The means of a column's indicators, from the shares of its levels."""
    return shares[_coded_levels(levels).start :]


def indicator_names(table: Table) -> list[Any] | None:
    """Those of the columns of `with_indicators`."""
    if not table.categories:
        return table.names
    names: list[Any] = []
    for j, label in enumerate(table.labels):
        if (levels := table.categories.get(j)) is None:
            names.append(label)
        else:
            names += [level_name(label, levels[code]) for code in _coded_levels(levels)]
    return names


def with_indicators(table: Table) -> Table:
    """Replaces each categorical column by the indicators of its levels."""
    if not table.categories:
        return table
    # Each entry of the table becomes one entry of the result, so rows are of equal length.
    entries = np.array(table.values, order="C")
    columns = np.empty(entries.shape, dtype=np.int64)
    names = indicator_names(table) or []
    columns[:] = np.searchsorted(indicator_sources(table), np.arange(table.n_columns))
    for j, levels in table.categories.items():
        steps = table.values[:, j].astype(np.int64) - _coded_levels(levels).start
        entries[:, j] = steps >= 0
        columns[:, j] += np.maximum(steps, 0)
    starts = np.arange(0, entries.size + 1, table.n_columns)
    values = sparse.csr_array(
        (entries.ravel(), columns.ravel(), starts), (len(entries), len(names))
    )
    values.eliminate_zeros()
    return Table(values if len(names) > 8 * table.n_columns else values.toarray(), names, {})
