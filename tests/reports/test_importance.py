"""Group importance, against models that are fitted by hand without each group."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict

import multipen as mp
from catalogue import CLASSIFIERS, TUNED, assert_close, build, each, folds, problem

OUTER = KFold(3, shuffle=True, random_state=1)
X, Y = problem(mp.MultiGroupRidgeCV, n=90, p=5)


def squares(model, X, y=Y):
    return (cross_val_predict(model, X, y, cv=OUTER) - y) ** 2


@each(TUNED)
def test_losses_are_those_of_models_without_the_columns(kind):
    X, y = problem(kind, n=90, p=3)

    def loss(columns):
        model = build(kind, feature_groups=columns)
        if kind not in CLASSIFIERS:
            return squares(model, X[:, columns], y).mean()
        chances = cross_val_predict(model, X[:, columns], y, cv=OUTER, method="predict_proba")
        return 2 * log_loss(y, chances)

    result = mp.group_importance(build(kind, feature_groups=[0, 1, 2]), X, y, OUTER)
    assert result.groups == [0, 1, 2]
    assert_close(result.loss, loss([0, 1, 2]))
    assert_close(result.increase + result.loss, [loss([1, 2]), loss([0, 2]), loss([0, 1])])
    assert_close(result.alone, [loss([0]), loss([1]), loss([2])])
    assert result.to_frame()["increase"].tolist() == result.increase.tolist()


@each(TUNED)
def test_one_group_is_compared_with_the_mean(kind):
    X, y = problem(kind, n=90)
    X = X[:, :1]
    result = mp.group_importance(build(kind, p=1), X, y, OUTER)
    means = np.empty(90)
    for train, test in OUTER.split(X):
        means[test] = y[train].mean()
    null = 2 * log_loss(y, means) if kind in CLASSIFIERS else np.mean((y - means) ** 2)
    assert_close([result.null_loss, result.loss + result.increase[0]], [null, null])
    assert result.alone[0] == result.loss


def test_the_interval_is_a_paired_t_interval_over_rows():
    model = mp.MultiGroupRidgeCV(feature_groups=[0, 0, 1, 1, 1])
    changes = squares(mp.MultiGroupRidgeCV(), X[:, 2:]) - squares(model, X)
    expected = stats.ttest_1samp(changes, 0).confidence_interval(0.9)
    assert_close(mp.group_importance(model, X, Y, OUTER, confidence=0.9).interval[0], expected)


def test_repeated_rows_and_repeated_splits_do_not_narrow_the_interval():
    model = mp.MultiGroupRidgeCV(feature_groups=[0, 0, 1, 1, 1], grid=[[0.1], [1]])
    once = mp.group_importance(model, X, Y, folds(90)).interval
    assert_close(mp.group_importance(model, X, Y, folds(90) * 3).interval, once)
    rows = np.tile(np.arange(90), 3)
    outer = [tuple(np.flatnonzero(np.isin(rows, side)) for side in pair) for pair in folds(90)]
    assert_close(mp.group_importance(model, X[rows], Y[rows], outer, groups=rows).interval, once)


def test_forecasts_take_their_interval_over_runs_of_rows():
    model = mp.MultiGroupRidgeCV(feature_groups=[0, 0, 1, 1, 1], cv=TimeSeriesSplit(2))
    assert "runs of rows" in mp.group_importance(model, X, Y).notes[1]


@pytest.mark.parametrize("wrap", [np.asarray, sparse.coo_array, pd.DataFrame, pl.DataFrame, list])
def test_ties_grids_and_unpenalized_columns_carry_over(wrap):
    groups = {"c": [4], "a": [0, 2], "b": [3]}
    options = {"ties": {"a": 0, "b": 0, "c": 1}, "grid": [[5, 9], [0.01, 1]], "unpenalized": [1]}
    model = mp.MultiGroupRidgeCV(feature_groups=groups, **options)
    result = mp.group_importance(model, wrap(X), Y, OUTER)
    no_c = mp.MultiGroupRidgeCV(grid=[0.01, 1], unpenalized=[1])
    only_c = mp.MultiGroupRidgeCV(grid=[5, 9], unpenalized=[0])
    assert result.groups == ["c", "a", "b"]
    assert_close(result.loss + result.increase[0], squares(no_c, X[:, :4]).mean())
    assert_close(result.alone[0], squares(only_c, X[:, [1, 4]]).mean())
    assert_close(result.null_loss, squares(mp.MultiGroupRidge(0), X[:, [1]]).mean())


@pytest.mark.parametrize("n_knots", [{"b": 4, "d": 7}, [3, 4, 3, 7]])
def test_knots_lines_and_levels_carry_over(n_knots):
    frame = pd.DataFrame({"a": list("xyz") * 30, "b": X[:, 1], "c": X[:, 0], "d": X[:, 2]})
    model = mp.AdditiveSplineCV(n_knots=n_knots, linear=["c"])
    result = mp.group_importance(model, frame, Y, OUTER)
    no_b = mp.AdditiveSplineCV(n_knots=7, linear=["c"])
    assert result.groups == ["a", "b", "d"]
    assert_close(result.loss + result.increase[1], squares(no_b, frame.drop(columns="b")).mean())


def test_signal_noise_and_twins():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 30))
    y = x[:, :20] @ np.full(20, 0.3) + rng.normal(size=300)
    x = np.c_[x, x[:, 10:20]]
    model = mp.MultiGroupRidgeCV(feature_groups=np.repeat(["a", "b", "noise", "twin of b"], 10))
    result = mp.group_importance(model, x, np.c_[y, -y])
    assert result.useful.tolist() == [True, False, False, False]
    assert (result.alone < 0.9 * result.null_loss).tolist() == [True, True, False, True]


def test_names_stay_text():
    model = mp.MultiGroupRidgeCV(feature_groups=["<b>", "<b>", "c", "c", "c"])
    assert "<b>" not in mp.group_importance(model, X, Y, 2)._repr_html_()
