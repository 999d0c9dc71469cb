"""The default tuning, judged on fresh rows and by what it must not depend on."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.signal import lfilter
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

import multipen as mp
from catalogue import (
    LINEAR_TUNED,
    REGRESSORS,
    TUNED,
    among,
    assert_close,
    build,
    each,
    eta,
    problem,
)
from multipen._backend import forms, likelihood
from multipen._input.splits import Splits

ROWS = np.arange(80)


def small_beside_wide(n, width, seed=0):
    """Training rows, fresh rows with their true mean, and the groups."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n + 300, 4 + width))
    mean = X[:, :4].sum(axis=1) / 2
    return X[:n], mean[:n] + rng.normal(size=n), X[n:], mean[n:], np.arange(4 + width) >= 4


@each(LINEAR_TUNED)
def test_a_small_block_beside_a_wide_one_is_found(kind):
    correlations = []
    for seed in range(4):
        X, y, new, mean, groups = small_beside_wide(160, 1500, seed)
        model = kind(feature_groups=groups).fit(X, y if kind in REGRESSORS else y > 0)
        correlations.append(np.corrcoef(eta(model, new), mean)[0, 1])
    assert np.mean(correlations) > 0.93


@each(LINEAR_TUNED)
def test_so_it_is_when_nothing_can_be_factorised(kind, monkeypatch):
    monkeypatch.setattr(forms, "_LARGEST_SPARSE_FACTOR", 100)
    monkeypatch.setattr(likelihood, "_SAMPLE_ROWS", 80)
    X, y, new, mean, groups = small_beside_wide(200, 600)
    model = kind(feature_groups=groups).fit(sparse.csr_array(X), y if kind in REGRESSORS else y > 0)
    assert np.corrcoef(eta(model, new), mean)[0, 1] > 0.93


def test_reml_is_the_maximum_of_the_restricted_likelihood():
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(60, 30)), np.arange(30) % 2
    y = X @ (rng.normal(size=30) * 0.3**groups) + rng.normal(size=60)
    contrasts = np.linalg.svd(np.ones((1, 60)))[2][1:]

    def deviance(rho):
        Z = contrasts @ X / np.sqrt(60 * np.exp(rho[groups]))
        V, z = np.eye(59) + Z @ Z.T, contrasts @ y
        return np.linalg.slogdet(V)[1] + 59 * np.log(z @ np.linalg.solve(V, z))

    model = mp.MultiGroupRidgeCV(feature_groups=groups, criterion="reml", standardize=False)
    assert_close(np.log(model.fit(X, y).lambdas_), minimize(deviance, np.zeros(2)).x, 0.03)
    with pytest.raises(ValueError, match="needs a ridge penalty"):
        mp.MultiGroupElasticNetCV(criterion="reml").fit(X, y)


@pytest.mark.parametrize("p", [12, 120])
@pytest.mark.parametrize("kind", [mp.MultiGroupRidgeCV, mp.MultiGroupLogisticCV])
def test_the_unit_of_a_group_does_not_matter(kind, p):
    X, y = problem(kind, p=p)
    units = np.array([1e-4, 300.0])[np.arange(p) % 2]
    fits = [eta(build(kind, p, standardize=False).fit(x, y), x) for x in (X, X * units)]
    assert_close(*fits, 1e-4)


@each(TUNED)
@pytest.mark.parametrize("options", [{}, {"criterion": "cv"}, {"rule": "1se", "cv": 0.3}])
def test_only_the_ratios_of_the_weights_matter(kind, options):
    X, y = problem(kind)
    weights = np.random.default_rng(0).lognormal(size=80)
    fits = [eta(build(kind, **options).fit(X, y, c * weights), X) for c in (1, 1e4, 1e-4)]
    assert_close(fits[1:], fits[:1] * 2, 1e-5)


@each(among(TUNED, REGRESSORS))
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("unit", [1e-4, 1e5])
def test_the_unit_of_y_does_not_matter(kind, family, unit):
    X, y = problem(kind, family=family)
    model = build(kind, family=family)
    assert_close(model.fit(X, y * unit).predict(X) / unit, model.fit(X, y).predict(X), 1e-4)


@each(TUNED)
def test_counted_rows_are_shared_out_among_the_folds(kind):
    X, y = problem(kind)
    counts = np.random.default_rng(0).integers(4, size=80)
    rows = np.repeat(ROWS, counts)
    for cv in 3, 0.3:
        counted = build(kind, cv=cv, frequency_weights=True).fit(X, y, counts)
        repeated = build(kind, cv=cv).fit(X[rows], y[rows])
        assert_close(eta(counted, X), eta(repeated, X), 1e-4)
        assert_close(counted.cv_loss_, repeated.cv_loss_, 1e-5)


@pytest.mark.parametrize("kind", [mp.MultiGroupRidgeCV, mp.AdditiveSplineCV])
def test_leave_one_out_leaves_out_one_counted_row(kind):
    X, y = problem(kind)
    rows = np.repeat(ROWS, 1 + ROWS % 3)
    counted = build(kind, cv="loo", frequency_weights=True).fit(X, y, 1 + ROWS % 3)
    repeated = build(kind, cv="loo").fit(X[rows], y[rows])
    assert_close(counted.cv_loss_, repeated.cv_loss_)
    assert_close(counted.predict(X), repeated.predict(X), 1e-5)


def test_the_chosen_l1_ratio_reproduces_each_targets_fit():
    X, y = problem(mp.MultiGroupElasticNetCV)
    Y = np.c_[y, 1e3 * X[:, 2] + 50 * y]
    for ratio in "auto", [0.0, 0.3, 1.0]:
        model = build(mp.MultiGroupElasticNetCV, l1_ratio=ratio).fit(X, Y)
        for t in range(2):
            options = {"lambdas": model.lambdas_[t], "l1_ratio": model.l1_ratio_[t]}
            again = build(mp.MultiGroupElasticNet, **options).fit(X, Y[:, t])
            assert_close(again.coef_, model.coef_[t])
    each_alone = [model.set_params(l1_ratio=a).fit(X, Y).cv_loss_ for a in ratio]
    assert_close(model.set_params(l1_ratio=ratio).fit(X, Y).cv_loss_, np.min(each_alone, axis=0))


def test_the_automatic_l1_ratio():
    X, y = problem(mp.MultiGroupElasticNetCV)
    model = mp.MultiGroupElasticNetCV
    assert model().fit(X, y).l1_ratio_ == pytest.approx(y.std() / (1 + y.std()))
    one_split = model(cv=[(ROWS[:50], ROWS[50:])], grid=3).fit(X, y)
    assert one_split.l1_ratio_ == pytest.approx(y[:50].std() / (1 + y[:50].std()))
    for options in {"grid": [0.1, 1]}, {"lambda_range": (1e-9, 1e3)}, {"family": "poisson"}:
        assert model(**options).fit(X, np.abs(y)).l1_ratio_ == 0.5


@each(TUNED)
@pytest.mark.parametrize("options", [{}, {"grid": 3}, {"rule": "1se"}, {"spread": np.inf}])
@pytest.mark.filterwarnings("error")
def test_a_penalty_can_be_held_fixed(kind, options):
    X, y = problem(kind)
    model = build(kind, lambda_range={1: (0.3, 0.3)}, **options).fit(X, y)
    assert_close(model.cv_results_["lambdas"][:, 1], 0.3, 1e-12)
    assert_close(model.lambdas_[1], 0.3, 1e-12)
    with pytest.raises(ValueError, match="lambda_range"):
        build(kind, lambda_range={"nobody": (1, 2)}).fit(X, y)


def in_time_order(n, p, seed=0):
    rng = np.random.default_rng(seed)
    draws = lfilter([0.6], [1, -0.8], rng.normal(size=(n, p + 1)), axis=0)
    return draws[:, 1:], draws[:, 0]


@each(LINEAR_TUNED)
def test_correlated_rows_do_not_pass_for_signal(kind):
    X, y = in_time_order(400, 200)
    y = y if kind in REGRESSORS else y > 0
    model, shuffled = kind().fit(X, y), kind(cv=5).fit(X, y)
    assert model.rows_correlated_ and not shuffled.rows_correlated_
    assert eta(model, X).std() < 0.5 * eta(shuffled, X).std()
    for options in {"grid": 3}, {"spread": np.inf}:
        assert not kind(**options).fit(X, y).rows_correlated_


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, pd.DataFrame, da.from_array])
def test_runs_never_hold_out_a_whole_level(storage):
    rng = np.random.default_rng(0)
    site = np.arange(300) // 10
    X = np.c_[np.eye(30)[site], rng.normal(size=300)]
    model = mp.MultiGroupRidgeCV().fit(storage(X), rng.normal(size=30)[site] + rng.normal(size=300))
    assert model.rows_correlated_
    for train, _ in Splits(**model.cv_splits_).pairs():
        assert np.bincount(site[train]).tolist() == [8] * 30


def test_row_groups_of_uneven_sizes_give_even_folds():
    X, y = problem(mp.MultiGroupRidgeCV)
    groups = np.repeat(np.arange(24), [15] * 4 + [1] * 20)
    model = mp.MultiGroupRidgeCV().fit(X, y, groups=groups)
    assert [len(held) for _, held in Splits(**model.cv_splits_).pairs()] == [16] * 5


@each(TUNED)
def test_arguments_that_contradict_each_other_are_refused(kind):
    X, y = problem(kind)
    with pytest.raises(ValueError, match=r"cv.*groups"):
        build(kind, cv=KFold(3)).fit(X, y, groups=ROWS % 8)
    with pytest.raises(ValueError, match=r"grid.*spread"):
        build(kind, grid=3, spread=1.0).fit(X, y)
    for cv in TimeSeriesSplit(2), GroupKFold(3):
        assert build(kind, cv=cv).fit(X, y, groups=ROWS % 8).has_row_groups_


def test_levels_share_one_scale():
    level = np.repeat(list("abc"), [70, 8, 2])
    y = np.random.default_rng(0).normal(size=80)
    indicators = 1.0 * (level[:, None] == list("abc"))
    model = mp.MultiGroupRidge(0.1).fit(pd.DataFrame({"level": level}), y)
    plain = mp.MultiGroupRidge(0.1 * indicators.var(axis=0).sum(), standardize=False)
    assert_close(model.coef_, plain.fit(indicators, y).coef_)


@pytest.mark.parametrize("p", [12, 90])
@pytest.mark.parametrize(("n", "tolerance"), [(60, 1e-6), (650, 0.01)], ids=["exact", "lattice"])
def test_a_target_does_not_depend_on_the_others(p, n, tolerance):
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(n, p)), np.arange(p) % 3
    coefs = rng.normal(size=(p, 64)) * rng.lognormal(-2, 1.5, (3, 64))[groups]
    Y = X @ coefs + rng.normal(size=(n, 64))
    model = mp.MultiGroupRidgeCV(feature_groups=groups, cv=5)
    alone = np.array([model.fit(X, y).cv_loss_ for y in Y.T])
    assert_close(alone / model.fit(X, Y).cv_loss_, 1, tolerance / 2)
    assert len(model.cv_results_["target"]) < 20 * 64


def test_a_scan_goes_on_past_an_erratic_start():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(100, 300))
    y = rng.poisson(np.exp(4 * X[:, 0] + 3 * X[:, 1]))
    model = mp.MultiGroupElasticNetCV(family="poisson", l1_ratio=1).fit(X, y)
    path = mp.ValidationSurface(model, X, y).losses(y.mean() * np.geomspace(1, 1e-4, 12))
    assert model.cv_loss_ < 2 * path.mean(axis=1).min()


def test_a_scan_of_reweighted_fits_stops_once_it_is_past_the_minimum():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(400, 100))
    y = X[:, :3].sum(axis=1) + rng.logistic(size=400) > 0
    model = mp.MultiGroupLogisticCV(l1_ratio=1).fit(X, y)
    assert model.cv_results_["lambdas"].min() > model.lambdas_[0] / 10
    path = mp.ValidationSurface(model, X, y).losses(np.geomspace(1, 1e-3, 30))
    assert model.cv_loss_ < 1.01 * path.mean(axis=1).min()


@each(TUNED)
def test_signal_shares_are_covariances_with_the_fit(kind):
    X, y = problem(kind)
    model = build(kind).fit(X, y)
    parts = np.cov(model.predict_terms(X).T).sum(axis=1).clip(min=0)
    assert_close(model.signal_shares_, parts / parts.sum())


@pytest.mark.parametrize("size", [0, 3])
def test_knots_follow_a_fine_curve_but_not_correlated_noise(size):
    rng = np.random.default_rng(0)
    time = np.linspace(0, 1, 12_000)
    mean = np.sin(6 * time) + size * np.sin(120 * time)
    noise = lfilter([0.3], [1, -0.93], rng.normal(size=len(time)))
    model = mp.AdditiveSplineCV().fit(time[:, None], mean + noise)
    assert np.mean((model.predict(time[:, None]) - mean) ** 2) < (0.2 if size else 0.06)


def test_the_proposal_reaches_a_mode_far_below_its_start():
    # Each direction adds as much signal as the last, at ever less variance, as in a spectrum.
    ratios = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        Z = rng.normal(size=(120, 40))
        X = Z * np.geomspace(1, 1e-5, 40) @ np.linalg.qr(rng.normal(size=(40, 40)))[0]
        y = Z @ np.geomspace(1, 0.05, 40) + 0.5 * rng.normal(size=120)
        default, reml = (mp.MultiGroupRidgeCV(criterion=c).fit(X, y) for c in ("auto", "reml"))
        ratios.append(default.cv_results_["lambdas"][0, 0] / reml.lambdas_[0])
    assert np.abs(np.log(ratios)).mean() < 1
