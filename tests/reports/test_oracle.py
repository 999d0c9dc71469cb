"""The report on a tuned fit."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import GroupShuffleSplit, TimeSeriesSplit

import multipen as mp
from catalogue import REGRESSORS, TUNED, among, build, each

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 6))
Y = X[:, 0] + np.sin(2 * X[:, 1]) + RNG.normal(size=120)
GROUPS = [0, 0, 0, 1, 1, 1]
TRAIN, VALIDATION = np.split(np.arange(120), [80])


def ridge(**options):
    return mp.MultiGroupRidgeCV(feature_groups=GROUPS, **options)


def net(**options):
    return mp.MultiGroupElasticNetCV(feature_groups=GROUPS, **options)


@pytest.mark.parametrize("sigma", [None, 1.0])
def test_certificate_is_that_of_refitted_candidates(sigma):
    model = ridge(cv=[(TRAIN, VALIDATION)], grid=5, standardize=False, final="average").fit(X, Y)
    plain = mp.MultiGroupRidge(feature_groups=GROUPS, standardize=False)
    fits = plain.path(X[TRAIN], Y[TRAIN], model.cv_results_["lambdas"])
    predictions = fits.coefs @ X[VALIDATION].T + fits.intercepts[:, None]
    chosen = model.cv_results_["mean_loss"].argmin()
    expected = mp.bounds.grid_certificate(predictions, Y[VALIDATION], chosen, sigma, 0.9)
    report = mp.oracle_bound(model, X, Y, 0.9, sigma)
    assert report.certificate == pytest.approx(expected)
    assert report.expected_excess == pytest.approx((sigma or model.cv_loss_) * 2 / 40)
    assert report.unmet == []
    assert "90% guarantee" in str(report)
    assert len(report.to_frame()) == 3


@pytest.mark.parametrize(
    "model",
    [
        ridge(),
        ridge(cv="loo"),
        ridge(cv=0.3, spread=0),
        ridge(cv=0.3, grid=4, rule="1se"),
        net(grid=4, final="average", max_coef=0.5),
        mp.AdditiveSplineCV(n_knots=6),
        mp.AdditiveSplineCV(n_knots="all", linear=[2, 3, 4, 5], cv=3),
    ],
    ids=str,
)
def test_reports_on_its_own_data_only(model):
    report = mp.oracle_bound(model.fit(X, Y), X, Y)
    assert report.certificate is None
    assert 0 < report.expected_excess < report.rate < np.inf
    for other in [(X[::-1], Y), (X, Y + 1), (X, -Y), (2 * X, Y), (X[:100], Y[:100])]:
        with pytest.raises(ValueError, match="not the data"):
            mp.oracle_bound(model, *other)


GAUSSIAN = each(among(TUNED, REGRESSORS))


def on_a_grid(kind, **options):
    return build(kind, p=2, grid=3, final="average", **options)


@GAUSSIAN
@pytest.mark.parametrize("cv", [0.3, GroupShuffleSplit(1, random_state=0)])
def test_row_groups_have_no_certificate(kind, cv):
    model = on_a_grid(kind, cv=cv).fit(X[:, :2], Y, groups=np.arange(120) // 6)
    report = mp.oracle_bound(model, X[:, :2], Y)
    assert report.certificate is None
    assert any("row groups" in fault for fault in report.unmet)


@GAUSSIAN
@pytest.mark.parametrize("cv", [0.3, [(TRAIN, VALIDATION)]])
def test_correlated_noise_has_no_certificate(kind, cv):
    model = on_a_grid(kind, cv=cv)
    assert mp.oracle_bound(model.fit(X[:, :2], Y), X[:, :2], Y).certificate > 0
    y = Y + 2 * np.sin(np.arange(120) / 5)
    report = mp.oracle_bound(model.fit(X[:, :2], y), X[:, :2], y)
    assert report.certificate is None
    assert any("correlated" in fault for fault in report.unmet)


@GAUSSIAN
def test_time_order_is_an_unmet_assumption(kind):
    model = on_a_grid(kind, cv=TimeSeriesSplit(3)).fit(X[:, :2], Y)
    assert any("time order" in fault for fault in mp.oracle_bound(model, X[:, :2], Y).unmet)


@GAUSSIAN
@pytest.mark.parametrize(("weights", "counts"), [(1 + np.arange(120) % 3, False), (3, True)])
def test_weights_and_repeated_rows_have_no_certificate(kind, weights, counts):
    model = on_a_grid(kind, cv=0.3, frequency_weights=counts).fit(X[:, :2], Y, weights)
    report = mp.oracle_bound(model, X[:, :2], Y, sample_weight=weights)
    assert report.certificate is None
    assert report.unmet


def test_a_tuned_l1_ratio_has_no_certificate():
    model = net(cv=0.3, grid=3, l1_ratio=[0.1, 0.9]).fit(X, Y)
    assert mp.oracle_bound(model, X, Y).certificate is None


@GAUSSIAN
def test_max_coef_is_advised_only_where_it_exists(kind):
    model = on_a_grid(kind, cv=3).fit(X[:, :2], Y)
    report = str(mp.oracle_bound(model, X[:, :2], Y))
    assert "not bounded" in report
    assert ("max_coef" in report) == ("max_coef" in model.get_params())


def test_pooled_fit_points_to_tuning_cost():
    assert "tuning_cost" in str(mp.oracle_bound(ridge(spread=0.5).fit(X, Y), X, Y))


def test_intercept_only_fit_does_not_hide_other_data():
    y = np.random.default_rng(3).normal(size=120)
    wide = np.random.default_rng(4).normal(size=(120, 40))
    model = mp.MultiGroupElasticNetCV(grid=[1e-4, 100]).fit(wide, y)
    assert not model.coef_.any()
    mp.oracle_bound(model, wide, y)
    with pytest.raises(ValueError, match="not the data"):
        mp.oracle_bound(model, wide[::-1], y)
    with pytest.raises(ValueError, match="intercept-only"):
        mp.oracle_bound(model.set_params(grid=[100, 200]).fit(wide, y), wide[::-1], y)


@pytest.mark.parametrize("wrap", [sparse.csc_array, pd.DataFrame])
@pytest.mark.parametrize("shared", [False, True])
def test_weights_offsets_and_targets(wrap, shared):
    y, extra = np.c_[Y, Y**2], {"sample_weight": 1 + np.arange(120) % 3, "offset": X[:, 5]}
    model = net(cv=0.3, grid=3, shared_penalties=shared).fit(wrap(X), y, **extra)
    report = mp.oracle_bound(model, wrap(X), y, target=1, **extra)
    assert report.certificate is None
    assert "unweighted" in str(report)
    with pytest.raises(ValueError, match="target"):
        mp.oracle_bound(model, wrap(X), y, **extra)
    with pytest.raises(ValueError, match="not the data"):
        mp.oracle_bound(model, wrap(X), y, target=0, offset=X[:, 5])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ridge(), "not fitted"),
        (mp.MultiGroupRidge(), "tuned"),
        (ridge(family="poisson"), "Gaussian"),
    ],
)
def test_bad_models(model, message):
    with pytest.raises(ValueError, match=message):
        mp.oracle_bound(model, X, Y)
