"""Dates and durations are days, whatever their unit, zone or library."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from catalogue import (
    EVERY,
    EVERY_TUNED,
    assert_close,
    build,
    each,
    eta,
    problem,
)


def timed(kind):
    """A frame with times, the same in days, and a response."""
    X, y = problem(kind)
    days = pd.DataFrame(
        {"day": 18_000 + np.round(99 * X[:, 0]), "wait": np.round(99 * X[:, 1]) / 24}
    )
    days["moment"], days["x"] = 19_000 + np.round(99 * X[:, 2]) / 24, X[:, 3]
    hours = (24 * days).round().astype(int)
    return (
        days.assign(
            day=pd.to_datetime(hours.day, unit="h"),
            wait=pd.to_timedelta(hours.wait, unit="h"),
            moment=pd.to_datetime(hours.moment, unit="h"),
        ),
        days,
        y,
    )


@each(EVERY)
def test_every_form_of_a_time_gives_the_same_model(kind):
    frame, days, y = timed(kind)
    zoned = frame.assign(moment=frame.moment.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    dated = zoned.assign(day=frame.day.dt.date)
    forms = [
        *(frame.astype({"day": f"M8[{u}]", "wait": f"m8[{u}]"}) for u in ("s", "ms", "ns")),
        dated,
        frame.assign(day=frame.day.dt.to_period("D")),
        zoned.astype(object),
        pa.table(dated),
        pa.table(dated).to_pandas(types_mapper=pd.ArrowDtype),
        pl.from_pandas(dated),
    ]
    expected = eta(build(kind).fit(days, y), days)
    model = build(kind).fit(frame, y)
    for form in forms:
        assert_close(eta(model, form), expected)
        assert_close(eta(build(kind).fit(form, y), frame), expected)


@each(EVERY)
def test_arrays_of_times(kind):
    frame, days, y = timed(kind)
    for name in "day", "wait":
        times, numbers = frame[[name]].to_numpy(), days[[name]].to_numpy()
        expected = eta(build(kind, 1).fit(numbers, y), numbers)
        for X in times, list(times), numbers:
            assert_close(eta(build(kind, 1).fit(times, y), X), expected)


@each(EVERY)
def test_missing_times_and_changes_of_kind_name_their_column(kind):
    frame, days, y = timed(kind)
    model = build(kind).fit(frame, y)
    for name in "day", "wait":
        holed = frame.assign(**{name: frame[name].mask(frame.index == 3)})
        for X in holed, pl.from_pandas(holed):
            with pytest.raises(ValueError, match=f"NaN.*column '{name}'"):
                build(kind).fit(X, y)
    for name, values in (
        ("day", days.day),
        ("day", frame.wait),
        ("x", frame.day),
        ("day", "2020-01-01"),
    ):
        with pytest.raises(ValueError, match=f"column '{name}'"):
            model.predict(frame.assign(**{name: values}))


@each(EVERY_TUNED)
def test_dates_may_label_groups_of_rows(kind):
    frame, days, y = timed(kind)
    fits = [build(kind).fit(frame, y, groups=form.day) for form in (frame, days)]
    assert_close(fits[0].coef_, fits[1].coef_)
