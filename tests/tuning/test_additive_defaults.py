"""The additive default on the data that mislead it most easily, and its bands."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.model_selection import KFold

import multipen as mp
from catalogue import ADDITIVE_TUNED, REGRESSORS, assert_close, each, eta, problem


def curves(rng, n):
    X = rng.random((n, 3))
    return X, np.sin(6 * X[:, 0]) + 4 * (X[:, 1] - 0.5) ** 2


def risk(model, X, mean):
    return np.mean((eta(model, X) - mean) ** 2)


@pytest.mark.parametrize("n", [500, 2500])
@pytest.mark.parametrize("outlier", [-30, 1e4, 1e13])
def test_an_outlying_x_costs_the_other_rows_little(n, outlier):
    rng = np.random.default_rng(0)
    X, mean = curves(rng, n)
    y, spoilt = mean + 0.5 * rng.normal(size=n), X.copy()
    spoilt[0, 0] = outlier
    clean, model = (mp.AdditiveSplineCV().fit(x, y) for x in (X, spoilt))
    assert risk(model, X, mean) < 1.5 * risk(clean, X, mean)


def test_a_very_skewed_x():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 2.5, (1000, 2))
    mean = np.tanh(np.log(X[:, 0]) / 3)
    assert risk(mp.AdditiveSplineCV().fit(X, mean + 0.3 * rng.normal(size=1000)), X, mean) < 0.01


@pytest.mark.parametrize("cycles", [8, 19, 40])
def test_knots_grow_where_a_curve_needs_them(cycles):
    rng = np.random.default_rng(0)
    X = rng.random((3000, 2))
    mean = np.sin(2 * np.pi * cycles * X[:, 0]) + X[:, 1] ** 2
    y = mean + 0.3 * rng.normal(size=3000)
    model = mp.AdditiveSplineCV().fit(X, y)
    assert risk(model, X, mean) < 0.01
    assert len(model.knots_[1]) == 20
    for options in {"n_knots": 20}, {"grid": 2}, {"spread": np.inf}:
        assert len(mp.AdditiveSplineCV(**options).fit(X, y).knots_[0]) == 20


@pytest.mark.filterwarnings("error")
def test_classes_that_a_line_separates():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1100, 8))
    y = rng.random(1100) < expit(6 * X[:, 0] + 3 * X[:, 1])
    model = mp.AdditiveSplineClassifierCV().fit(X[:100], y[:100])
    assert -model.predict_log_proba(X)[np.arange(1100), 1 * y][100:].mean() < 0.3


@each(ADDITIVE_TUNED)
def test_more_lines_than_rows_and_the_fit_that_they_give(kind):
    X, y = problem(kind, 30, 40)
    model = kind().fit(X, y)
    assert 0 < model.edf_.sum() < 30
    given = mp.AdditiveSpline if kind in REGRESSORS else mp.AdditiveSplineClassifier
    again = given(model.lambdas_, slope_penalty=model.slope_penalty_).fit(X, y)
    assert_close(eta(again, X), eta(model, X))


def test_the_slope_penalty_is_a_ridge_on_standardized_lines():
    X, y = problem(mp.AdditiveSpline)
    model = mp.AdditiveSpline(1e12, slope_penalty=0.3).fit(X * [1, 10, -1, 1e-3], y)
    ridge = mp.MultiGroupRidgeCV(grid=[0.3]).fit(X, y)
    assert_close(model.predict(X * [1, 10, -1, 1e-3]), ridge.predict(X))
    assert_close(model.edf_.sum(), ridge.edf_[0])


def test_many_indicators_that_each_mark_one_row():
    rng = np.random.default_rng(0)
    X, mean = curves(rng, 600)
    X = np.c_[X, np.eye(600)[:, :50]]
    model = mp.AdditiveSplineCV().fit(X, mean + 0.3 * rng.normal(size=600))
    assert risk(model, X[50:], mean[50:]) < 0.01


def test_class_weights_are_not_rows():
    rng = np.random.default_rng(0)
    X, mean = curves(rng, 4000)
    y = rng.random(4000) < expit(mean - 5)
    plain, weighted = (mp.AdditiveSplineClassifierCV(class_weight=w) for w in (None, "balanced"))
    assert weighted.fit(X, y).edf_.sum() < plain.fit(X, y).edf_.sum() + 4


@pytest.mark.parametrize("kind", ["rare", "skewed", "even"])
def test_noise_in_counts_and_amounts_is_not_taken_for_curves(kind):
    used = []
    for rng in map(np.random.default_rng, range(8)):
        draws = {"rare": rng.poisson(0.03, 2000), "skewed": rng.lognormal(4, 1.6, 2000)}
        y = draws.get(kind, rng.binomial(20, 0.9, 2000))
        model = mp.AdditiveSplineCV(family="poisson").fit(rng.random((2000, 1)), y)
        used.append(model.edf_[0])
    assert np.median(used) < 1.5
    assert kind != "even" or model.dispersion_ == pytest.approx(0.1, rel=0.1)


def test_folds_and_groups_keep_the_accuracy_of_the_default():
    risks = np.zeros(3)
    for rng in map(np.random.default_rng, range(10)):
        X, mean = curves(rng, 300)
        y = mean + rng.normal(size=300)
        for k, (cv, groups) in enumerate([(None, None), (5, None), (None, np.arange(300) // 3)]):
            risks[k] += risk(mp.AdditiveSplineCV(cv=cv).fit(X, y, groups=groups), X, mean)
    assert risks.max() < 1.06 * risks[0]


def test_the_users_folds_overrule_a_likelihood_that_is_misled():
    time = np.linspace(0, 1, 600)[:, None]
    y = lfilter([0.3], [1, -0.95], np.random.default_rng(0).normal(size=600))
    assert mp.AdditiveSplineCV(n_knots=20).fit(time, y).edf_[0] > 15
    assert mp.AdditiveSplineCV(cv=KFold(6)).fit(time, y).edf_[0] < 6


@pytest.mark.parametrize("sampling", ["survey", "precision", "groups"])
def test_bands_hold_their_coverage(sampling):
    covered = []
    for rng in map(np.random.default_rng, range(40)):
        X, _ = curves(rng, 400)
        weights, groups, noise = rng.lognormal(3, 1.2, 400), None, rng.normal(size=400)
        if sampling == "groups":
            weights, groups = None, np.arange(400) // 8
            X[:, 0], noise = X[groups, 0], noise + rng.normal(size=50)[groups]
        noise = noise * 4 / np.sqrt(weights) if sampling == "precision" else noise
        mean = 2 * np.sin(6 * X[:, 0]) + X[:, 1]
        lower, upper = (
            mp.AdditiveSplineCV().fit(X, mean + noise, weights, groups=groups).mean_band(X)
        )
        covered.append(np.mean((lower < mean) & (mean < upper)))
    assert 0.9 < np.mean(covered) < 0.985
