"""Reads survival times, and the column of X that holds the strata."""

from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
from scipy import sparse

from multipen._input.checks import dense_array, finite_array, require
from multipen._input.data import Data
from multipen._input.responses import Response
from multipen._input.table import Strata, Table
from multipen._input.times import as_days, as_numpy_times
from multipen._runtime.native import Array

# The columns of a survival response. A row with no entry time enters at minus infinity.
ENTRY, EXIT, EVENT, STRATUM = range(4)
_LAYOUTS = "columns (time, event) or (entry, time, event), or scikit-survival's structured array"


def _columns(y: Array) -> list[Array]:
    """With the event last."""
    if y.dtype.names is None:
        require(y.ndim == 2 and y.shape[1] in (2, 3), "y", y.shape, _LAYOUTS)
        return list(y.T)
    names = y.dtype.names
    events = [name for name in names if y.dtype[name].kind == "b"]
    usable = y.ndim == 1 and len(names) in (2, 3) and len(events) == 1
    wanted = "one boolean for the event, and the time, after any entry time"
    require(usable, "the fields of a structured y", y.dtype, wanted)
    return [y[name] for name in names if name not in events] + [y[events[0]]]


def _require_status(event: Array, times: list[Array]) -> None:
    if (usable := np.isin(event, (0, 1))).all():
        return
    if np.isin(event, (1, 2)).all():
        cause = "it looks like R's coding, with 1 for censored and 2 for an event, so subtract 1"
    elif any(np.isin(time, (0, 1)).all() and time.any() for time in times):
        cause = "time and status look swapped; the event is the last column"
    else:
        cause = "for competing risks, count the other causes as censored"
    row = usable.argmin()
    raise ValueError(f"the status in y must be 0 or 1, but is {event[row]:g} at row {row}: {cause}")


def read_times(name: str, values: Any) -> Array:
    """Numbers, or durations in days."""
    times = np.atleast_1d(dense_array(name, values))
    if times.dtype == object and times.ndim == 1 and len(times):
        # pandas' missing time is a date that differs from itself.
        missing = [time is None or (isinstance(time, date) and time != time) for time in times]
        finite_array(name, np.where(missing, np.nan, 0))
        times = as_numpy_times(times)
    if times.dtype.kind == "M":
        raise ValueError(
            f"{name} holds dates; subtract the date on which each row's clock starts, or one "
            "common date for calendar time"
        )
    return finite_array(name, as_days(times, name) if times.dtype.kind == "m" else times)


def read_survival(y: Array) -> Response:
    """All rows are in one stratum."""
    *columns, event = _columns(y)
    times = [read_times("y", column) for column in columns]
    event = finite_array("y", event)
    _require_status(event, times)
    entry = times[0] if len(times) == 2 else np.full(len(event), -np.inf)
    if (early := times[-1] <= entry).any():
        row = early.argmax()
        raise ValueError(
            f"in y, each exit must be after its entry, but row {row} enters at {entry[row]:g} and "
            f"exits at {times[-1][row]:g}; the columns are (entry, time, event)"
        )
    values = np.array([entry, times[-1], event, np.zeros(len(event))]).T
    return Response(values, balance=event.astype(np.intp))


def with_strata(y: Array, strata: Array) -> Array:
    return np.array([*y.T[:STRATUM], strata]).T


def column_values(table: Table, position: int) -> Array:
    column = table.values[:, [position]]
    values = (column.toarray() if sparse.issparse(column) else column)[:, 0]
    return finite_array(f"the strata column {table.labels[position]!r}", values)


def without_strata(table: Table, strata: Strata) -> Table:
    """With zeros in their column, so that the other columns keep their places."""
    position = strata.position
    if sparse.issparse(table.values):
        values = table.values @ sparse.diags_array(1.0 * (np.arange(table.n_columns) != position))
    else:
        values = table.values.copy(order="K")
        values[:, position] = 0

    def others(by_position: dict[int, Any]) -> dict[int, Any]:
        return {j: value for j, value in by_position.items() if j != position}

    return replace(
        table,
        values=values,
        categories=others(table.categories),
        new_levels=others(table.new_levels),
        strata=strata,
    )


def stratified(data: Data, column: Any) -> Data:
    """Moves the strata from this column of X to the response."""
    table = data.table
    found = table.positions("strata", [column])
    require(len(found) == 1, "strata", column, "the name or position of one column of X")
    values, codes = np.unique(column_values(table, found[0]), return_inverse=True)
    is_categorical = found[0] in table.categories
    levels = table.categories[found[0]] if is_categorical else values.tolist()
    codes = values[codes] if is_categorical else codes
    return replace(
        data,
        table=without_strata(table, Strata(found[0], levels, is_categorical)),
        response=replace(data.response, values=with_strata(data.y, codes)),
    )
