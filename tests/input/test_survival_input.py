"""The forms of a survival y, and of the column of strata."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from catalogue import COX, assert_close, build, each, problem

START = pd.Timestamp("2020-01-01")
STRATA = np.arange(80) % 3


def in_days(kind):
    X, y = problem(kind)
    return X, pd.DataFrame({"time": np.ceil(100 * y[:, 0]), "event": y[:, 1] > 0})


@each(COX)
def test_every_form_of_y_gives_the_same_model(kind):
    X, numbers = in_days(kind)
    durations = numbers.assign(time=pd.to_timedelta(numbers["time"], unit="D"))
    plain = build(kind).fit(X, numbers.to_numpy(float))
    forms = [numbers.convert_dtypes(), numbers.astype({"event": "category"})]
    for frame in numbers, durations, durations.astype({"event": int}):
        forms += [frame, pl.from_pandas(frame), pa.table(frame)]
    for y in *forms, durations.to_records(index=False):
        model = build(kind).fit(X, y)
        assert model.score(X, y) == plain.score(X, numbers)
        for times in [30, 90], pd.to_timedelta([30, 90], unit="D"):
            curves = model.predict_survival_function(X, times)
            assert_close(curves, plain.predict_survival_function(X, [30, 90]))


@each(COX)
def test_dates_and_missing_durations_are_refused(kind):
    X, y = in_days(kind)
    durations = pd.to_timedelta(y["time"], unit="D")
    for time, message in (
        (START + durations, "subtract the date"),
        (durations[1:], "y contains NaN"),
    ):
        for frame in y.assign(time=time), pl.from_pandas(y.assign(time=time)):
            with pytest.raises(ValueError, match=message):
                build(kind).fit(X, frame)


@each(COX)
@pytest.mark.parametrize("position", [0, 4])
def test_every_form_of_strata_beside_an_offset_column(kind, position):
    X, y = in_days(kind)
    X, offset = pd.DataFrame(X, columns=list("abcd")).assign(d=STRATA), np.sin(np.arange(80))
    plain = build(kind, strata="d").fit(X, y, offset=offset)
    dates = START + pd.to_timedelta(STRATA, unit="D")
    for strata in np.array(["x", "y", None])[STRATA], dates, pd.cut(STRATA, 3), STRATA / 2:
        wider = X.assign(d=strata)
        wider.insert(position, "exposure", offset)
        model = build(kind, strata=wider.columns.get_loc("d"), offset_column="exposure")
        curves = model.fit(wider, y).predict_survival_function(wider, [30, 90])
        assert_close(curves, plain.predict_survival_function(X, [30, 90], offset))
    with pytest.raises(ValueError, match="strata column 'd' contains NaN"):
        plain.fit(X.assign(d=np.where(STRATA, STRATA, np.nan)), y)
