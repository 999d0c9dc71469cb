"""The shortcuts of large problems, each held to the plain way."""

import pickle
from dataclasses import replace

import dask.array as da
import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, LeaveOneGroupOut, TimeSeriesSplit

import multipen as mp
import reference
from multipen._backend import expansion, forms, shapes
from multipen._estimators import stand_ins
from multipen._tuning import shared_shapes

pytestmark = pytest.mark.filterwarnings("error")
N_TARGETS = 300


def many_targets(n, p, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X, groups = rng.normal(size=(n, p)), np.arange(p) % 3
    sizes = np.sqrt(3 * rng.dirichlet(np.full(3, 2), N_TARGETS).T / p)
    Y = X @ (rng.normal(size=(p, N_TARGETS)) * sizes[groups])
    return X, 5 + Y + noise * rng.normal(size=Y.shape), groups


@pytest.fixture(autouse=True)
def share_on_few_rows(monkeypatch):
    monkeypatch.setattr(shapes, "_VERY_MANY_TARGETS", N_TARGETS)


def is_shared(model):
    return len(np.unique(model.lambdas_, axis=0)) < 0.9 * N_TARGETS


@pytest.mark.parametrize(("n", "p"), [(1000, 150), (820, 900)])
def test_a_target_fares_alike_among_few_and_among_many(n, p):
    X, Y, groups = many_targets(n, p)
    many, few = (mp.MultiGroupRidgeCV(feature_groups=groups).fit(X, y) for y in (Y, Y[:, :12]))
    assert is_shared(many)
    assert_allclose(many.cv_loss_[:12], few.cv_loss_, 0.02)


@pytest.mark.parametrize(
    ("options", "convert"),
    [
        ({}, np.asarray),
        ({"unpenalized": [0, 1], "ties": [0, 1, 0]}, np.asarray),
        ({"fit_intercept": False, "standardize": False}, np.asarray),
        ({}, lambda X: sparse.csr_array(X * (X > 0.5))),
    ],
)
def test_shared_fits_and_losses_are_those_of_their_penalties(options, convert):
    X, Y, groups = many_targets(130, 200, seed=1)
    X, Y[:, 1], Y[:, 2] = convert(X), 7.0, 1e20 * Y[:, 2]
    weights, cv = np.r_[0, 0, 1 + np.arange(128) % 3], KFold(4)
    model = mp.MultiGroupRidgeCV(feature_groups=groups, cv=cv, **options).fit(X, Y, weights)
    model = pickle.loads(pickle.dumps(model))
    assert is_shared(model)
    for t in 0, 1, 2, 299:
        grid = [[model.lambdas_[t, j]] for j in range(3)]
        plain = clone(model).set_params(grid=grid, ties=None).fit(X, Y[:, t], weights)
        size = np.abs(Y[:, t]).max()
        assert_allclose(model.predict(X)[:, t], plain.predict(X), atol=1e-8 * size)
        assert model.cv_loss_[t] == pytest.approx(plain.cv_loss_, rel=1e-4, abs=1e-20)
        assert_allclose(model.edf_[t], plain.edf_, 1e-3, 1e-3)
        if t != 1:
            assert_allclose(model.signal_shares_[t], plain.signal_shares_, atol=1e-4)


def test_precise_targets_keep_their_digits_among_many():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(120, 10)) @ rng.normal(size=(10, 200)) + 1e-3 * rng.normal(size=(120, 200))
    Y = X @ rng.normal(size=(200, N_TARGETS)) + 1e-2 * rng.normal(size=(120, N_TARGETS))
    model = mp.MultiGroupRidgeCV(cv=KFold(4)).fit(X, Y)
    plain = mp.MultiGroupRidgeCV(cv=KFold(4), grid=[model.lambdas_[0]]).fit(X, Y[:, 0])
    assert is_shared(model)
    assert_allclose(model.coef_[0], plain.coef_, atol=1e-4)
    assert model.cv_loss_[0] == pytest.approx(plain.cv_loss_, rel=1e-4)


def test_many_targets_on_folds_that_are_not_complements():
    X, Y, _ = many_targets(120, 140)
    model = mp.MultiGroupRidgeCV(cv=TimeSeriesSplit(2), final="average").fit(X, Y)
    plain = clone(model).set_params(grid=[model.lambdas_[0]]).fit(X, Y[:, 0])
    assert model.cv_loss_[0] == pytest.approx(plain.cv_loss_)
    assert_allclose(model.coef_[0], plain.coef_, atol=1e-10)


@pytest.mark.parametrize("p", [30, 140])
def test_blocks_of_targets_go_to_workers(p, monkeypatch):
    monkeypatch.setattr(shared_shapes, "_BLOCK", 150)
    X, Y, groups = many_targets(120, p)
    local = mp.MultiGroupRidgeCV(feature_groups=groups, n_jobs=1).fit(X, Y)
    with joblib.parallel_config("loky", n_jobs=2):
        remote = clone(local).fit(X, Y)
    assert remote.spread_.max() == 0
    assert_allclose(remote.cv_loss_, local.cv_loss_, 1e-4)


def tall(family, n=12_000):
    rng = np.random.default_rng(3)
    X = rng.uniform(-2, 2, (n, 3))
    eta = np.sin(2 * X[:, 0]) + 0.3 * X[:, 1]
    draws = {
        "binomial": rng.binomial(1, expit(eta)),
        "poisson": rng.poisson(np.exp(eta)),
        "gamma": rng.gamma(2, np.exp(eta) / 2),
    }
    return X, draws[family], rng.uniform(0.5, 2, n)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma"])
@pytest.mark.parametrize("kind", [mp.AdditiveSplineCV, mp.MultiGroupRidgeCV])
def test_tuning_on_an_expansion_is_close_to_tuning_on_the_loss(kind, family, monkeypatch):
    X, y, weights = tall(family)
    model = kind(family=family)
    expanded = clone(model).fit(X, y, weights)
    assert len(expanded.cv_results_["lambdas"]) == 1
    plain = expanded._fitted_evaluator(expanded._problem(X, y, weights, None))
    losses = plain.losses(expanded.lambdas_[None], plain.targets).values
    assert expanded.cv_loss_ == pytest.approx(losses.mean(), rel=1e-6)
    monkeypatch.setattr(expansion, "_FEWEST_ROWS", np.inf)
    exact = clone(model).fit(X, y, weights)
    assert_allclose(np.log(expanded.predict(X)), np.log(exact.predict(X)), atol=0.02)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_an_elastic_net_is_tuned_on_an_expansion_too(family, monkeypatch):
    X, y, weights = tall(family)
    X = np.c_[X, np.random.default_rng(5).normal(size=(len(X), 20))]
    shared = {"family": family, "feature_groups": np.arange(23) > 2, "l1_ratio": 0.5}
    expanded = mp.MultiGroupElasticNetCV(**shared).fit(X, y, weights)
    assert len(expanded.cv_results_["lambdas"]) == 1
    fixed = mp.MultiGroupElasticNet(expanded.lambdas_, **shared).fit(X, y, weights)
    assert_allclose(expanded.coef_, fixed.coef_, atol=1e-4)
    monkeypatch.setattr(expansion, "_FEWEST_ROWS", np.inf)
    exact = clone(expanded).fit(X, y, weights)
    assert expanded.cv_loss_ == pytest.approx(exact.cv_loss_, rel=2e-4)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("n_columns", [12, 150])
def test_many_folds_of_an_elastic_net_resume_from_their_last_fits(family, n_columns):
    X, y, groups, _ = reference.linear_problem(90, n_columns, family)
    model = mp.MultiGroupElasticNet(feature_groups=groups, family=family, tol=1e-14)
    resumed = mp.ValidationSurface(model, X, y, 45)
    for lambdas in ([0.3, 0.3, 0.3], [0.2, 0.5, 0.3], [0.2, 0.5, 0.3], [0.004, 0.02, 0.01]):
        loss, gradient = resumed.loss_and_gradient(lambdas)
        fresh = mp.ValidationSurface(model, X, y, 45).loss_and_gradient(lambdas)
        assert loss == pytest.approx(fresh[0], rel=1e-6)
        assert_allclose(gradient, fresh[1], atol=1e-5 * loss)


def test_an_expansion_that_fails_gives_way_to_the_loss(monkeypatch):
    X = tall("binomial")[0]
    y = X[:, 0] + 0.005 * np.random.default_rng(0).normal(size=len(X)) > 0
    tried = mp.MultiGroupLogisticCV().fit(X, y)
    monkeypatch.setattr(expansion, "_FEWEST_ROWS", np.inf)
    assert tried.cv_loss_ == pytest.approx(mp.MultiGroupLogisticCV().fit(X, y).cv_loss_, rel=0.02)


@pytest.mark.parametrize("is_confirmed", [True, False])
def test_grown_knots_are_scored_on_the_loss_itself(is_confirmed, monkeypatch):
    rng = np.random.default_rng(6)
    X = rng.uniform(-2, 2, (20_000, 2))
    y = rng.poisson(np.exp(0.7 * np.sin(12 * X[:, 0]) + 0.3 * X[:, 1]))
    scored, calls = stand_ins._scored, []

    def score(*arguments):
        calls.append(found := scored(*arguments))
        return found if is_confirmed else replace(found, losses=2 * found.losses)

    monkeypatch.setattr(stand_ins, "_scored", score)
    model = mp.AdditiveSplineCV(family="poisson").fit(X, y)
    counts = [len(knots) for knots in model.knots_]
    assert counts[0] > 20
    assert len(calls) == 1
    fixed = mp.AdditiveSpline(
        model.lambdas_, family="poisson", n_knots=counts, slope_penalty=model.slope_penalty_
    )
    assert_allclose(model.predict(X), fixed.fit(X, y).predict(X), rtol=1e-5)
    losses = mp.ValidationSurface(fixed, X, y, 5).losses([model.lambdas_])
    assert model.cv_loss_ == pytest.approx(losses.mean(), rel=1e-6)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_many_classes_that_nearly_separate_match_scikit_learn(convert):
    rng = np.random.default_rng(7)
    y = np.r_[rng.integers(11, size=600), 11, 11]
    X = 2 * rng.normal(size=(12, 8))[y] + rng.normal(size=(len(y), 8))
    ours = mp.MultiGroupLogistic(1e-4, standardize=False).fit(convert(X), y)
    peer = LogisticRegression(C=1e4 / len(y), solver="newton-cg", tol=1e-12, max_iter=1000)
    assert_allclose(ours.predict_proba(X), peer.fit(X, y).predict_proba(X), atol=1e-6)


def sparse_problem(family, n=1200, p=1500):
    rng = np.random.default_rng(4)
    X = sparse.random_array((n, p), density=0.02, rng=rng, format="csr")
    eta = X @ rng.normal(0, 0.3, p)
    return X, eta + rng.normal(size=n) if family == "gaussian" else rng.poisson(np.exp(eta))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_conjugate_gradients_match_a_factorisation(family, monkeypatch):
    X, y = sparse_problem(family)
    model = mp.MultiGroupRidgeCV(
        family=family, feature_groups=np.arange(1500) % 2, unpenalized=[0], grid=[[0.5], [3.0]]
    )
    direct = clone(model).fit(X, y)
    monkeypatch.setattr(forms, "_LARGEST_SPARSE_FACTOR", 0)
    model.fit(X, y)
    assert_allclose(model.predict(X), direct.predict(X), 1e-4, 1e-4)
    assert model.cv_loss_ == pytest.approx(direct.cv_loss_, rel=1e-3)
    assert (np.abs(model.edf_ - direct.edf_) < 3 * np.sqrt(direct.edf_ / 8)).all()


def test_a_search_on_one_fold_reports_the_loss_of_all(monkeypatch):
    X, y = sparse_problem("gaussian")
    direct = mp.MultiGroupRidgeCV().fit(X, y)
    monkeypatch.setattr(forms, "_LARGEST_SPARSE_FACTOR", 0)
    monkeypatch.setattr(stand_ins, "_EVENTS_A_PENALTY", 200)
    model = mp.MultiGroupRidgeCV().fit(X, y)
    assert model.cv_results_["fold_losses"].shape == (1, 5)
    assert model.cv_loss_ == pytest.approx(direct.cv_loss_, rel=0.01)


@pytest.mark.parametrize("n_groups", [17, 20, 70])
def test_many_folds_share_their_sums(n_groups):
    X, y, groups, _ = reference.linear_problem(210, 6)
    splits = list(LeaveOneGroupOut().split(X, groups=np.arange(210) % n_groups))
    ours = mp.ValidationSurface(mp.MultiGroupRidge(), X, y, splits).losses([0.1])[0]
    assert_allclose(ours, reference.fold_losses(X, y, 0.1 + 0 * groups, splits), rtol=1e-8)


@pytest.mark.parametrize("cv", [3, "loo"])
def test_narrow_and_wide_groups_in_the_kernel_form(cv, monkeypatch):
    X, y, *_ = reference.linear_problem(30, 90)
    model = mp.MultiGroupRidge(feature_groups=np.r_[np.zeros(60, int), 1 + np.arange(30) // 3])
    point = np.geomspace(0.1, 10, 11)
    surface = mp.ValidationSurface(model, X, y, cv)
    assert surface._evaluator.form == forms.Form.KERNEL
    assert_allclose(
        surface.loss_and_gradient(point)[1], reference.finite_differences(surface, point), atol=1e-6
    )


@pytest.mark.parametrize("p", [3, 80])
def test_many_targets_on_constant_columns(p):
    Y = np.random.default_rng(0).normal(size=(50, N_TARGETS))
    model = mp.MultiGroupRidgeCV().fit(np.ones((50, p)), Y)
    assert not model.coef_.any()
    assert_allclose(model.intercept_, Y.mean(axis=0))


def test_many_targets_from_a_dask_array():
    X, Y, groups = many_targets(120, 30)
    model = mp.MultiGroupRidgeCV(feature_groups=groups)
    chunked = clone(model).fit(da.from_array(X, chunks=(50, 30)), Y)
    assert_allclose(chunked.cv_loss_, model.fit(X, Y).cv_loss_, 0.02)
