"""What counts as a level, in what order, and what text is refused."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from catalogue import (
    EVERY,
    assert_close,
    build,
    each,
    eta,
    problem,
)
from multipen._input.table import read_table

ROWS = np.arange(80)


def with_column(kind, values):
    X, y = problem(kind)
    return pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "it": values, "d": X[:, 3]}), y


def libraries(frame):
    # Arrow takes text from Polars as another type than from pandas.
    polars = pl.from_pandas(frame)
    return frame, polars, pa.table(frame), pa.table(polars)


@each(EVERY)
@pytest.mark.parametrize(
    "values",
    [
        [f"{i % 3 / 2}" for i in ROWS],
        [f" {i % 3}.5e-1" if i % 7 else "NA" for i in ROWS],
        [f"{i % 20 / 4}" if i % 7 else "<0.1" for i in ROWS],
        [f"{i % 20},5" for i in ROWS],
        [f"{i % 5}.5%" for i in ROWS],
        [f"{i}" for i in ROWS],
        [f"patient {min(i, 76)}" for i in ROWS],
    ],
    ids=["fractions", "blanks", "marks", "commas", "percent", "integers", "names"],
)
def test_text_that_is_not_labels_is_refused(kind, values):
    frame, y = with_column(kind, values)
    for X in *libraries(frame), frame.astype({"it": object}):
        with pytest.raises(ValueError, match=r"column 'it'.*categorical type"):
            build(kind).fit(X, y)
    model = build(kind).fit(frame.astype({"it": "category"}), y)
    assert model.categories_[2] == sorted(set(values))


@each(EVERY)
def test_codes_and_stages_stay_levels(kind):
    for levels in ["1", "2", "3"], [f"{i:05}" for i in range(40)], ["0.5", "1.5", "placebo"]:
        model = build(kind).fit(*with_column(kind, np.resize(levels, 80)))
        assert model.categories_[2] == levels


@each(EVERY)
def test_a_level_in_another_case_or_with_spaces_is_refused(kind):
    frame, y = with_column(kind, ["new york", "Rome"] * 40)
    model = build(kind).fit(frame, y)
    for level in "ROME", "Rome ", "\tRome", "New  York", "newyork":
        for X in libraries(frame.assign(it=level)):
            with pytest.raises(ValueError, match=r"column 'it'.*case or spaces"):
                model.predict(X)


@each(EVERY)
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("levels", "dtype"),
    [
        (["a", "b"], "str"),
        (["a", "b"], "category"),
        ([False, True], "boolean"),
        ([False, True], object),
    ],
)
def test_a_missing_value_is_a_level(kind, levels, dtype):
    values = pd.Series([*levels, None, levels[0]] * 20, dtype=object)
    frame, y = with_column(kind, values.astype(dtype).where(values.notna()))
    named = frame.assign(it=["a", "b", "c", "a"] * 20)
    expected = eta(build(kind).fit(named, y), named)
    for X in libraries(frame):
        model = build(kind).fit(X, y)
        assert model.categories_[2] == [*levels, None]
        assert_close(eta(model, X), expected)
    for missing in None, np.nan:
        assert_close(eta(model, frame[2:3].assign(it=missing)), expected[2])


@each(EVERY)
def test_ordered_levels_keep_their_order(kind):
    order = ["low", "unused", "mid", "high"]
    frame, y = with_column(kind, pd.Categorical(["mid", "high", "low", "mid"] * 20, order, True))
    polars = pl.from_pandas(frame).cast({"it": pl.String}).cast({"it": pl.Enum(order)})
    for X in frame, pa.table(frame), polars:
        assert build(kind).fit(X, y).categories_[2] == ["low", "mid", "high"]


@each(EVERY)
def test_a_new_level_takes_the_weighted_mean_effect(kind):
    frame, y = with_column(kind, ["a", "b", "b", "c"] * 20)
    weights = 1 + 5 * (ROWS % 4 == 0)
    model = build(kind).fit(frame, y, weights)
    with pytest.warns(UserWarning, match="column 'it'"):
        new = eta(model, frame.assign(it="d"))
    assert_close(weights @ new, weights @ eta(model, frame))


@each(EVERY)
def test_intervals_are_stored_as_plain_data(kind):
    frame, y = with_column(kind, pd.cut(ROWS % 30, [-1, 2, 10, 25]))
    model = build(kind).fit(frame, y)
    assert model.categories_[2] == ["(-1, 2]", "(2, 10]", "(10, 25]", None]
    assert b"pandas" not in pickle.dumps(model)
    assert_close(eta(model, frame[:9]), eta(model, frame)[:9])


@each(EVERY)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_dummies_may_come_back_as_an_array(kind):
    frame, y = with_column(kind, ["a", "b", "b", "c"] * 20)
    dummies = pd.get_dummies(frame).assign(always=True)
    model = build(kind, 7).fit(dummies, y)
    for array in dummies.to_numpy(), dummies.to_numpy(float), dummies.to_numpy().tolist():
        before = pickle.dumps(array)
        assert_close(eta(model, array), eta(model, dummies))
        assert pickle.dumps(array) == before
    with pytest.raises(ValueError, match="must be a data frame"):
        build(kind).fit(frame, y).predict(np.zeros((3, 4)))


@pytest.mark.parametrize("levels", [["b", "a", None], [3, 1, None], [0.5, 2.5, 1.5]])
def test_a_long_categorical_column_is_read_like_a_short_one(levels):
    short = pd.DataFrame({"it": pd.Series(levels * 10, dtype="category")})
    long = pd.concat([short] * 1000, ignore_index=True)
    expected = read_table(short)
    for X in libraries(long) if isinstance(levels[0], str) else [long]:
        table = read_table(X)
        assert table.categories == expected.categories
        assert np.array_equal(table.values, np.tile(expected.values, (1000, 1)))
