"""A category of many levels is eliminated, and gives what dense algebra gives."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import multipen as mp
from multipen._backend.evaluator import HESSIAN
from multipen._estimators import linear
from multipen._model import design

N, LEVELS = 1500, 120
RNG = np.random.default_rng(0)
CODES = RNG.permutation(N) % LEVELS
X = pd.DataFrame(
    {
        "x": RNG.uniform(-2, 2, N),
        "site": pd.Categorical(CODES),
        "rare": 1.0 * (RNG.random(N) < 0.1),
        "kind": pd.Categorical(RNG.integers(4, size=N)),
        "flag": RNG.random(N) < 0.4,
        "z": RNG.normal(5, 1, N),
    }
)
SIGNAL = np.sin(2 * X["x"].to_numpy()) + RNG.normal(0, 0.6, LEVELS)[CODES] + X["rare"].to_numpy()
WEIGHTS = RNG.uniform(0.5, 2, N)
NOISY = SIGNAL + RNG.normal(size=N)
Y = {
    "gaussian": NOISY,
    "targets": np.c_[NOISY, SIGNAL + RNG.normal(size=N)],
    "poisson": RNG.poisson(np.exp(SIGNAL)),
    "classes": np.digitize(NOISY, [-0.5, 0.5]),
    "cox": np.c_[RNG.exponential(np.exp(-SIGNAL)), RNG.random(N) < 0.8],
}
ADDITIVE = {
    "gaussian": mp.AdditiveSpline(lambdas=1e-3),
    "targets": mp.AdditiveSpline(lambdas=1e-3, interactions=[("x", "kind")]),
    "poisson": mp.AdditiveSpline(lambdas=1e-3, family="poisson"),
    "classes": mp.AdditiveSplineClassifier(lambdas=1e-3),
    "cox": mp.AdditiveSplineCox(lambdas=1e-3),
}
LINEAR = {
    "gaussian": mp.MultiGroupRidge(lambdas=0.01, fit_intercept=False),
    "targets": mp.MultiGroupRidge(lambdas=0.01, unpenalized=["kind"]),
    "poisson": mp.MultiGroupRidge(lambdas=0.01, family="poisson", standardize=False),
    "classes": mp.MultiGroupLogistic(lambdas=0.01),
    "cox": mp.MultiGroupCox(lambdas=0.01),
}


def both_ways(monkeypatch, make):
    eliminated = make()
    monkeypatch.setattr(design, "FEW_LEVELS", 10**6)
    monkeypatch.setattr(linear, "suits_codes", lambda *arguments: False)
    return eliminated, make()


@pytest.mark.parametrize("outcome", Y)
def test_an_additive_fit_and_its_bands(outcome, monkeypatch):
    ours, dense = both_ways(monkeypatch, lambda: clone(ADDITIVE[outcome]).fit(X, Y[outcome]))
    assert ours.level_variances_.shape[-1] == LEVELS
    assert dense.level_variances_.size == 0
    ours = pickle.loads(pickle.dumps(ours))
    for name in ("coef_", "intercept_", "edf_", "term_deviations_", "deviance_explained_"):
        assert_allclose(getattr(ours, name), getattr(dense, name), 1e-6, 1e-7)
    # The levels of a Cox or multinomial model keep the solver's diagonal Hessian.
    tolerance = {"classes": 0.25, "cox": 0.1}.get(outcome, 1e-6)
    bands = [model.term_bands(X) for model in (ours, dense)]
    assert_allclose(*(band.upper - band.lower for band in bands), tolerance)
    assert_allclose(
        *(model.coef_table().to_frame()["std error"] for model in (ours, dense)), tolerance
    )
    if outcome != "classes":
        assert_allclose(*(np.subtract(*model.mean_band(X)) for model in (ours, dense)), tolerance)


@pytest.mark.parametrize(
    "given", [{"sample_weight": WEIGHTS}, {"groups": np.arange(N) // 5}, {"groups": CODES // 2}]
)
def test_bands_under_weights_and_groups(given, monkeypatch):
    model = mp.AdditiveSplineCV(grid=[[1e-3]], ties=[0] * 6)
    ours, dense = both_ways(monkeypatch, lambda: clone(model).fit(X, NOISY, **given))
    widths = [np.subtract(*model.term_bands(X)).mean(axis=0) for model in (ours, dense)]
    assert_allclose(*widths, 0.1)


@pytest.mark.parametrize("outcome", Y)
def test_a_linear_fit(outcome, monkeypatch):
    ours, dense = both_ways(monkeypatch, lambda: clone(LINEAR[outcome]).fit(X, Y[outcome], WEIGHTS))
    assert ours.coef_names_ == dense.coef_names_
    assert_allclose(ours.predict_terms(X).std(axis=0), dense.predict_terms(X).std(axis=0), 1e-5)
    assert_allclose(ours._eta(X, None), dense._eta(X, None), 1e-5, 1e-6)


NETS = [
    ("gaussian", mp.MultiGroupElasticNet(lambdas=0.02)),
    ("gaussian", mp.MultiGroupElasticNet(lambdas=1e-4, l1_ratio=1.0)),
    ("gaussian", mp.MultiGroupElasticNet(lambdas=0.01, fit_intercept=False, standardize=False)),
    ("gaussian", mp.MultiGroupElasticNet(lambdas=0.01, max_coef=0.05)),
    ("gaussian", mp.MultiGroupElasticNet(feature_groups=range(6), lambdas=[0.1, 0, 0, 9, 1, 1])),
    ("targets", mp.MultiGroupElasticNet(lambdas=0.01, unpenalized=["kind"])),
    ("poisson", mp.MultiGroupElasticNet(lambdas=0.01, family="poisson")),
    ("classes", mp.MultiGroupLogistic(lambdas=0.003, l1_ratio=0.5)),
    ("cox", mp.MultiGroupCox(lambdas=0.01, l1_ratio=0.5)),
    ("cox", mp.MultiGroupCox(lambdas=0.01, l1_ratio=0.5, strata="kind", offset_column="rare")),
]


@pytest.mark.filterwarnings("ignore:.*dependent")
@pytest.mark.parametrize(("outcome", "model"), NETS)
def test_an_elastic_net_fit(outcome, model, monkeypatch):
    assert model._problem(X, Y[outcome], None, None).design.n_levels == LEVELS
    ours, dense = both_ways(monkeypatch, lambda: clone(model).fit(X, Y[outcome], WEIGHTS))
    assert_allclose(ours._eta(X, None), dense._eta(X, None), 1e-5, 1e-5)


@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_an_elastic_nets_losses_derivatives_and_degrees_of_freedom(family, l1_ratio, monkeypatch):
    def evaluate():
        model = mp.MultiGroupElasticNet(
            feature_groups=range(6), family=family, l1_ratio=l1_ratio, tol=1e-11
        )
        evaluator = mp.ValidationSurface(model, X, Y[family], 4, sample_weight=WEIGHTS)._evaluator
        point = np.geomspace(1e-3, 1e-2, 6), evaluator.targets
        path = evaluator.losses(np.geomspace(100, 0.1, 20)[:, None] * point[0], point[1]).values
        return [path, *evaluator.derivatives(*point, HESSIAN)[:4], evaluator.edf(*point)]

    for found, expected in zip(*both_ways(monkeypatch, evaluate), strict=True):
        assert_allclose(found, expected, 1e-4, 1e-6)


@pytest.mark.parametrize(("family", "cv"), [("gaussian", 4), ("gaussian", "loo"), ("poisson", 4)])
@pytest.mark.parametrize(
    "model", [mp.AdditiveSpline(), mp.MultiGroupRidge(feature_groups=range(6))]
)
def test_losses_likelihoods_and_their_derivatives(model, family, cv, monkeypatch):
    def evaluate():
        own = clone(model).set_params(family=family)
        evaluator = mp.ValidationSurface(own, X, Y[family], cv, sample_weight=WEIGHTS)._evaluator
        point = np.geomspace(1e-3, 1e-2, len(evaluator.labels)), evaluator.targets, HESSIAN
        held_out = evaluator.derivatives(*point)[: 2 if cv == "loo" else 3]
        evidence = evaluator.evidence(*point)
        return evaluator.problem.design.n_levels, [*held_out, *evidence[:4], *evidence[5:8]]

    (n_levels, ours), (none, dense) = both_ways(monkeypatch, evaluate)
    assert (n_levels, none) == (LEVELS, 0)
    for found, expected in zip(ours, dense, strict=True):
        assert_allclose(found, expected, 1e-4, 1e-6)


@pytest.mark.parametrize(
    "model",
    [
        mp.AdditiveSplineCV(select=True),
        mp.MultiGroupRidgeCV(feature_groups=range(6)),
        mp.MultiGroupElasticNetCV(feature_groups=range(6)),
    ],
)
def test_the_default_tuning(model, monkeypatch):
    ours, dense = both_ways(monkeypatch, lambda: clone(model).fit(X, NOISY))
    assert_allclose(ours.predict(X), dense.predict(X), atol=0.05)
    assert_allclose(ours.signal_shares_, dense.signal_shares_, atol=0.01)


def test_a_new_level_has_the_band_of_the_intercept(monkeypatch):
    new = X[:3].assign(site=pd.Categorical([999] * 3))
    models = both_ways(monkeypatch, lambda: mp.AdditiveSpline(lambdas=1e-3).fit(X, NOISY))
    with pytest.warns(UserWarning, match="did not see"):
        assert_allclose(*(model.mean_band(new).upper for model in models), 1e-6)


def test_free_levels_that_separate_are_named():
    with pytest.warns(Warning, match="separates the classes, through 'site'"):
        mp.AdditiveSplineClassifier(lambdas=[1e-3, 0, 1, 1, 1, 1]).fit(X, NOISY > 1.5)


@pytest.mark.parametrize("model", [mp.AdditiveSplineCV(), mp.MultiGroupRidgeCV()])
def test_nothing_is_quadratic_in_the_levels(model):
    rng, size = np.random.default_rng(1), 30_000
    codes, effects = np.arange(3 * size) % size, rng.normal(size=size)
    table = pd.DataFrame({"x": rng.random(len(codes)), "id": pd.Categorical(codes)})
    tracemalloc.start()
    model.fit(table, effects[codes] + rng.normal(size=len(codes)))
    model.summary()
    model.coef_table()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size**2 / 5
    # Three rows of unit noise leave a level's effect with a posterior variance of a quarter.
    assert np.mean((model.predict(table) - effects[codes]) ** 2) == pytest.approx(0.25, abs=0.02)


def test_a_large_category_with_no_penalty_is_not_made_dense():
    codes = np.arange(9000) % 3000
    table = pd.DataFrame({"x": RNG.normal(size=9000), "id": pd.Categorical(codes)})
    y = table["x"] + np.sin(codes)
    model = mp.MultiGroupRidge(lambdas=1e-9, unpenalized=["id"])
    assert model._problem(table, y, None, None).design.n_stored
    assert_allclose(model.fit(table, y).predict(table), y, atol=1e-4)


def test_an_elastic_net_leaves_very_many_levels_free():
    rng, size = np.random.default_rng(2), 9000
    codes = np.arange(2 * size) % size
    table = pd.DataFrame({"x": rng.normal(size=len(codes)), "id": pd.Categorical(codes)})
    y = rng.normal(size=len(codes))
    model = mp.MultiGroupElasticNet([10, 0], feature_groups=[0, 1]).fit(table, y)
    assert_allclose(model.predict(table), np.bincount(codes, y)[codes] / 2, atol=1e-6)
