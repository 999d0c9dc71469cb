"""An offset in a column of X, and rows with no exposure."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import multipen as mp
from catalogue import (
    COX,
    EVERY,
    EVERY_ADDITIVE,
    EVERY_LINEAR,
    REGRESSORS,
    assert_close,
    build,
    each,
    eta,
    problem,
)

OFFSET = np.sin(np.arange(80.0))


@each(EVERY)
@pytest.mark.parametrize("position", [0, 2, -1])
def test_a_column_serves_as_the_argument_does(kind, position):
    X, y = problem(kind)
    plain = build(kind).fit(X, y, offset=OFFSET)
    wider = np.insert(X, position % 5, OFFSET, axis=1)
    frame = pd.DataFrame(wider, columns=list("abcde"))
    forms = [(wider, position), (frame, "abcde"[position]), (pl.from_pandas(frame), position)]
    forms += [(sparse.csr_array(wider), position)] * (kind in EVERY_LINEAR)
    forms += [(da.from_array(wider, 30), position)] * (kind in EVERY_LINEAR and kind in REGRESSORS)
    for x, column in forms:
        model = build(kind, offset_column=column).fit(x, y)
        assert model.n_features_in_ == len(model.feature_importances_) == 5
        assert_close(model.coef_, plain.coef_, 1e-5)
        assert_close(eta(model, x), eta(plain, X, offset=OFFSET), 1e-5)
        assert_close(model.predict_terms(x), plain.predict_terms(X), 1e-5)
        assert_close(model.score(x, y), plain.score(X, y, offset=OFFSET), 1e-5)
        if kind in EVERY_ADDITIVE:
            assert_close(model.mean_band(x).upper, plain.mean_band(X, offset=OFFSET).upper)
        for call in (
            lambda x=x, m=model: m.predict(x, OFFSET),
            lambda x=x, m=model: m.fit(x, y, offset=OFFSET),
        ):
            with pytest.raises(ValueError, match="pass no offset"):
                call()


@each(EVERY)
def test_positions_count_the_offset_column(kind):
    X, y = problem(kind)
    frame = pd.DataFrame(X).add_prefix("x").assign(x2=np.where(X[:, 2] > 0, "u", "v"))
    plain = build(kind, unpenalized=[1], linear=[1]).fit(frame, y, offset=OFFSET)
    wider = frame.copy()
    wider.insert(1, "exposure", OFFSET)
    for groups, free in [
        ([0, 7, 1, 0, 1], [2]),
        ([0, 1, 0, 1], np.arange(5) == 2),
        ({0: [0, 1, 3], 1: slice(4, 5)}, "x1"),
    ]:
        model = build(
            kind,
            feature_groups=groups,
            unpenalized=free,
            linear=free,
            offset_column=1,
            n_knots=[6] * 5,
        )
        assert_close(eta(model.fit(wider, y), wider), eta(plain, frame, offset=OFFSET))
    with pytest.raises(ValueError, match="offset_column must be a column of numbers"):
        build(kind, offset_column="x2").fit(wider, y)
    for call in model.predict, lambda x: model.fit(x, y):
        with pytest.raises(ValueError, match="offset_column 'exposure' contains NaN"):
            call(wider.assign(exposure=np.nan))


@each(EVERY)
def test_rows_of_no_weight_may_have_an_infinite_offset(kind):
    X, y = problem(kind, family="poisson" if kind in REGRESSORS else None)
    weights = np.arange(80) % 9 > 0
    infinite = np.where(weights, OFFSET, -np.inf)
    for family in "gaussian", "poisson":
        plain = build(kind, family=family).fit(X, y, weights, OFFSET)
        model = build(kind, family=family).fit(X, y, weights, infinite)
        assert_close(model.coef_, plain.coef_)
        assert_close(model.score(X, y, weights, infinite), plain.score(X, y, weights, OFFSET))
        by_column = build(kind, family=family, offset_column=4)
        assert_close(by_column.fit(np.c_[X, infinite], y, weights).coef_, plain.coef_)
    if kind in COX:
        assert not model.predict_cumulative_hazard_function(X, [1, 9], infinite)[~weights].any()
    else:
        assert not model.predict(X, infinite)[~weights].any()
    with pytest.raises(ValueError, match="offset contains NaN or infinity"):
        model.predict(X, -infinite)


def test_a_gaussian_prediction_needs_a_finite_offset():
    X, y = problem(mp.MultiGroupRidge)
    with pytest.raises(ValueError, match="offset contains NaN or infinity"):
        mp.MultiGroupRidge().fit(X, y).predict(X, -np.inf)
