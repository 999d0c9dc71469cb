"""Reads the data frames of pandas, Polars, Arrow and their like, all through narwhals."""

from collections import Counter
from itertools import compress
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_like_dataframe, is_pandas_like_series
from narwhals.stable.v2.dtypes import FloatType, IntegerType

from multipen._input.levels import level_codes, require_labels, sorted_levels
from multipen._input.times import TIME_KINDS, as_days, as_numpy_times
from multipen._runtime.native import Array

Frame = nw.DataFrame[Any]
_Column = nw.Series[Any]
# Up to this many rows, a loop in Python finds the levels sooner than the frame's own library.
_FEW_ROWS = 20_000
_PLAIN_TYPES = {np.ndarray, np.float64, float, int, list, type(None)}


class Contents(NamedTuple):
    """X as numbers, and by position what they stand for."""

    values: Any
    categories: dict[int, list[Any]]
    times: dict[int, str]
    new_levels: dict[int, list[Any]]


def is_plain(values: Any) -> bool:
    """Whether it is an array, a number or the like, which narwhals is slow to rule out."""
    return type(values) in _PLAIN_TYPES


def as_frame(X: Any) -> Frame | None:
    if is_plain(X) or not nw.dependencies.is_into_dataframe(X):
        return None
    frame: Frame = nw.from_native(X, eager_only=True)
    return frame


def column_names(frame: Frame) -> list[Any]:
    names = frame.columns
    if len(set(names)) < len(names):
        raise ValueError(f"X has several columns named {Counter(names).most_common(1)[0][0]!r}")
    if len({issubclass(kind, str) for kind in set(map(type, names))}) > 1:
        raise ValueError("some of X's column names are strings and some are not; make them all so")
    return names


def _row_index(values: Any) -> Any:
    if is_plain(values):
        return None
    has_index = is_pandas_like_dataframe(values) or is_pandas_like_series(values)
    return values.index if has_index else None


def require_same_order(X: Any, **vectors: Any) -> None:
    """Rows go by position. This refuses a vector whose index says that they should not."""
    for name, values in vectors.items():
        if (theirs := _row_index(values)) is None or (ours := _row_index(X)) is None:
            continue
        if not len(ours) or len(theirs) != len(ours) or theirs.equals(ours):
            continue
        # The first label settles most cases of an unrelated index, at no cost.
        if theirs[0] in ours and list(theirs) != list(ours) and Counter(theirs) == Counter(ours):
            raise ValueError(
                f"the index of {name} holds the labels of X's rows in another order; pass "
                f"{name}.loc[X.index] to match rows by label, or {name}.to_numpy() to match them "
                "by position"
            )


def _present(column: _Column) -> Any:
    """What picks the rows that are not missing."""
    return ~column.is_null().to_numpy() if column.null_count() else slice(None)


def _without_nulls(column: _Column) -> _Column:
    return column.drop_nulls() if column.null_count() else column


def _has_quick_codes(column: _Column) -> bool:
    """Arrow cannot replace the values of every dictionary."""
    is_coded = isinstance(column.dtype, nw.Categorical | nw.Enum)
    return is_coded and len(column) > _FEW_ROWS and not column.implementation.is_pyarrow()


def _factorized(column: _Column) -> tuple[list[Any], Array]:
    """The distinct values, with None for a missing one, and each row's position among them."""
    rows = _present(column)
    if column.dtype == nw.Boolean:
        flags, found = np.unique(_without_nulls(column).to_numpy(), return_inverse=True)
        distinct = flags.tolist()
    elif _has_quick_codes(column):
        present = _without_nulls(column)
        distinct = present.unique().to_list()
        found = present.replace_strict(
            distinct, list(range(len(distinct))), return_dtype=nw.Int64
        ).to_numpy()
    else:
        # Arrow cannot drop nulls from every type of string, and pandas turns the integers of a
        # categorical into floats unless they are dropped first.
        if column.dtype == nw.String and column.null_count():
            values = list(compress(column.to_list(), rows))
        else:
            values = _without_nulls(column).to_list()
        positions = {value: position for position, value in enumerate(dict.fromkeys(values))}
        distinct = list(positions)
        found = np.fromiter(map(positions.__getitem__, values), np.intp, len(values))
    if len(found) == len(column):
        return distinct, found
    inverse = np.full(len(column), len(distinct))
    inverse[rows] = found
    return [*distinct, None], inverse


def _is_labelled(column: _Column) -> bool:
    if column.dtype == nw.Object:
        return all(isinstance(value, bool | np.bool_) for value in column.drop_nulls().to_list())
    return isinstance(column.dtype, nw.String | nw.Categorical | nw.Enum | nw.Boolean)


def _levels(column: _Column, distinct: list[Any]) -> list[Any]:
    ordered = nw.is_ordered_categorical(column)
    levels = sorted_levels(distinct, column.cat.get_categories().to_list() if ordered else None)
    if column.dtype == nw.String:
        require_labels(column.name, levels, len(column))
    return levels


def _numbers(column: _Column) -> tuple[Array, str | None]:
    """The values, with NaN for a missing one, and the kind of time that they are, if any."""
    found = _without_nulls(column).to_numpy()
    if found.dtype == object and len(found):
        found = as_numpy_times(found)
    time = TIME_KINDS.get(found.dtype.kind)
    if found.dtype.kind == "c" or found.ndim > 1:
        raise TypeError(found.dtype)
    values = np.full(len(column), np.nan)
    values[_present(column)] = as_days(found) if time else found
    return values, time


def _holds_sparse_numbers(frame: Frame, types: list[type]) -> bool:
    """Sparse columns have a type that narwhals does not know, and yet give numbers."""
    return set(types) == {nw.Unknown} and all(
        column.to_numpy().dtype.kind in "biuf" for column in frame.head(1).iter_columns()
    )


def _read_column(column: _Column, j: int, contents: Contents, *, learns_levels: bool) -> None:
    is_labelled = j in contents.categories or (learns_levels and _is_labelled(column))
    try:
        if not is_labelled:
            contents.values[:, j], time = _numbers(column)
            if time:
                contents.times[j] = time
            return
        distinct, inverse = _factorized(column)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"column {column.name!r} has type {column.dtype}; convert it to numbers or dates, "
            "or to a categorical before fitting"
        ) from error
    if learns_levels:
        contents.categories[j] = _levels(column, distinct)
    codes, new = level_codes(column.name, distinct, contents.categories[j])
    contents.values[:, j] = codes.astype(np.float64)[inverse]
    if new:
        contents.new_levels[j] = new


def read_frame(frame: Frame, known: dict[int, list[Any]] | None) -> Contents:
    """Levels are found, unless they are `known`. A frame of plain numbers is not copied."""
    if 0 in frame.shape:
        raise ValueError(f"X has shape {frame.shape}; it needs at least one row and one column")
    categories = dict(known or {})
    types: list[type] = list(map(type, frame.schema.values()))
    if not categories and _holds_sparse_numbers(frame, types):
        # scikit-learn turns this into a sparse matrix.
        return Contents(frame.to_native(), {}, {}, {})
    numeric = {kind for kind in set(types) if issubclass(kind, FloatType | IntegerType)}
    plain = [j for j, kind in enumerate(types) if kind in numeric and j not in categories]
    is_whole = len(plain) == len(types)
    block = (frame if is_whole else frame[:, plain]).to_numpy() if plain else None
    # Nullable types give objects if a value is missing, and are then read one by one.
    if block is None or block.dtype == object:
        block, plain = np.empty((len(frame), 0)), []
    elif is_whole:
        return Contents(block, {}, {}, {})
    contents = Contents(np.empty(frame.shape, order="F"), categories, {}, {})
    contents.values[:, plain] = block
    names = frame.columns
    for j in sorted(set(range(len(types))).difference(plain)):
        _read_column(frame.get_column(names[j]), j, contents, learns_levels=known is None)
    return contents
