"""Dates and durations as numbers: days, and for a date the days since 1970 began in UTC."""

from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from multipen._runtime.native import Array

# What a column holds, by the kind of its NumPy type.
TIME_KINDS = {"M": "dates", "m": "durations"}


def as_days(times: Array, name: str = "X") -> Array:
    """NumPy's dates or durations, in any unit. A missing one becomes NaN."""
    if times.dtype.kind == "M":
        times = times - np.datetime64("1970-01-01")
    elif np.datetime_data(times.dtype)[0] in ("Y", "M"):
        raise ValueError(
            f"{name} holds months or years, which differ in length; convert them to numbers"
        )
    day = np.timedelta64(1, "D")
    # Whole days are split off first, so that equal times in any unit round to the same number.
    with np.errstate(invalid="ignore"):
        return np.asarray(times // day + times % day / day)


def _naive(moment: Any) -> Any:
    aware = isinstance(moment, datetime) and moment.tzinfo is not None
    return moment.astimezone(UTC).replace(tzinfo=None) if aware else moment


def as_numpy_times(objects: Array) -> Array:
    """Python's dates or durations as NumPy's. Any other objects stay as they are."""
    # A period of pandas, such as a month, counts from its start.
    if all(
        isinstance(value, date | np.datetime64) or hasattr(value, "start_time") for value in objects
    ):
        return np.array(
            [_naive(getattr(value, "start_time", value)) for value in objects], "M8[us]"
        )
    if all(isinstance(value, timedelta | np.timedelta64) for value in objects):
        return np.array(objects.tolist(), "m8[us]")
    return objects
