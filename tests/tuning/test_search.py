"""The choice of penalties: gradient tuning, pooling, ties, ranges and the one-error rule."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import multipen as mp
import reference
from multipen._tuning import trust_region

MODELS = [mp.MultiGroupRidgeCV, mp.MultiGroupElasticNetCV]


def as_fitted(model):
    """With the L1 ratio that the fit chose, at which its penalties apply."""
    chosen = {"l1_ratio": model.l1_ratio_} if "l1_ratio" in model.get_params() else {}
    return clone(model).set_params(**chosen)


def unequal_groups(n=120, size=10, scales=(1, 0.2, 0), seed=0):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(len(scales)), size)
    X = rng.normal(size=(n, len(groups)))
    return (
        X,
        X @ (rng.normal(size=len(groups)) * np.take(scales, groups)) + rng.normal(size=n),
        groups,
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("model", "slack"), list(zip(MODELS, [1.001, 1.005], strict=True)))
def test_the_plain_minimiser_matches_a_dense_grid(model, slack, seed):
    X, y, groups = unequal_groups(60, 10 + 10 * seed, (1, 0.2), seed)
    grid = model(feature_groups=groups, grid=40).fit(X, y)
    assert model(feature_groups=groups, spread=np.inf).fit(X, y).cv_loss_ <= slack * grid.cv_loss_


@pytest.mark.parametrize("model", MODELS)
def test_spread_runs_from_one_penalty_to_the_plain_minimiser(model):
    X, y, groups = unequal_groups()
    fits = [model(feature_groups=groups, spread=s).fit(X, y) for s in (0, 0.3, 2, np.inf)]
    assert np.ptp(fits[0].lambdas_) == 0
    assert fits[0].cv_loss_ <= 1.001 * model(grid=200).fit(X, y).cv_loss_
    assert np.all(np.diff([np.log(fit.lambdas_).std() for fit in fits[:3]]) > 0)
    assert np.all(np.diff([fit.cv_loss_ for fit in fits]) < 0)
    default = model(feature_groups=groups).fit(X, y)
    assert default.cv_loss_ <= fits[0].cv_loss_
    assert 0 <= default.spread_ < np.inf
    results = default.cv_results_
    surface = mp.ValidationSurface(as_fitted(default), X, y)
    assert_allclose(surface.losses(results["lambdas"]), results["fold_losses"], rtol=2e-3)


def test_a_pooled_fit_is_a_minimum_of_the_pooled_objective():
    X, y, groups = unequal_groups()
    model = mp.MultiGroupRidgeCV(feature_groups=groups, spread=0.7).fit(X, y)
    surface = mp.ValidationSurface(model, X, y)
    rho = np.log(model.lambdas_) + np.vstack([np.zeros(3), 0.2 * np.eye(3), -0.2 * np.eye(3)])
    objective = 60 * np.log(surface.losses(np.exp(rho)).mean(axis=1)) + 3 * rho.var(axis=1) / 0.98
    assert objective.argmin() == 0


@pytest.mark.parametrize("grid", [None, 6])
@pytest.mark.parametrize("model", MODELS)
def test_ties_equal_merged_groups(model, grid):
    X, y, groups = unequal_groups()
    tied = model(
        feature_groups=groups, ties=["a", "b", "a"], grid=grid, spread=np.inf if grid else 1
    ).fit(X, y)
    merged = model(feature_groups=groups % 2, grid=grid, spread=np.inf if grid else 1).fit(X, y)
    assert_allclose(tied.lambdas_, merged.lambdas_[[0, 1, 0]], rtol=1e-5)


def test_a_group_that_is_zero_at_the_start_comes_back():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(150, 402))
    groups = np.repeat([0, 1], [400, 2])
    y = 3 * X[:, 0] + 0.1 * X[:, -1] + 0.1 * X[:, -2] + rng.normal(size=150)
    options = {"feature_groups": groups, "l1_ratio": 1, "n_starts": 1}
    X[:, -2:] *= 0.2
    one = mp.MultiGroupElasticNetCV(spread=0, standardize=False, **options).fit(X, y)
    assert mp.ValidationSurface(one, X, y).loss_and_gradient(one.lambdas_)[1][1] == 0
    y = y + 1.5 * X[:, -1]
    one.fit(X, y)
    assert mp.ValidationSurface(one, X, y).loss_and_gradient(one.lambdas_)[1][1] == 0
    free = mp.MultiGroupElasticNetCV(spread=np.inf, standardize=False, **options).fit(X, y)
    assert free.coef_[-1] != 0
    assert free.cv_loss_ < 0.97 * one.cv_loss_


@pytest.mark.parametrize("cv", [5, 0.3])
@pytest.mark.parametrize("model", MODELS)
def test_one_standard_error_rule(model, cv):
    X, y, groups = unequal_groups()
    best = model(feature_groups=groups, cv=cv, final="average").fit(X, y)
    safe = model(feature_groups=groups, cv=cv, rule="1se").fit(X, y)
    multiples = safe.lambdas_ / best.lambdas_
    assert_allclose(multiples, multiples[0])
    surface = mp.ValidationSurface(as_fitted(best), X, y, cv)
    losses = surface.losses([best.lambdas_])[0]
    if cv < 1:
        held = best.cv_splits_["blocks"][0]
        losses = (y[held] - best.predict(X[held])) ** 2
    bound = losses.mean() + losses.std(ddof=1) / np.sqrt(len(losses))
    assert safe.cv_loss_ <= bound < surface.losses([1.05 * safe.lambdas_]).mean()


def test_a_search_cut_short_warns(monkeypatch):
    X, y, groups = unequal_groups()
    monkeypatch.setattr(trust_region, "_MOST_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="search"):
        mp.MultiGroupRidgeCV(feature_groups=groups, spread=np.inf).fit(X, y)


@pytest.mark.parametrize("size", [5, 40])
def test_many_targets_come_close_to_separate_fits(size):
    X, y, groups = unequal_groups(60, size)
    Y = y[:, None] * np.linspace(0.2, 3, 70) + np.random.default_rng(0).normal(size=(60, 70))
    model = mp.MultiGroupRidgeCV(feature_groups=groups, spread=np.inf, n_starts=1)
    alone = [model.fit(X, Y[:, t]).cv_loss_ for t in range(0, 70, 10)]
    model.fit(X, Y)
    assert_allclose(model.cv_loss_[::10], alone, rtol=0.01)
    coef, _ = reference.linear_fit(X, Y[:, 33], model.lambdas_[33][groups])
    assert_allclose(model.coef_[33], coef, atol=1e-7)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_search_threads_change_nothing(family):
    X, y, groups, _ = reference.linear_problem(60, 300, family)
    model = mp.MultiGroupLogisticCV if family == "binomial" else mp.MultiGroupElasticNetCV
    for l1_ratio in (0, 0.5):
        fits = [model(feature_groups=groups, l1_ratio=l1_ratio, n_jobs=k).fit(X, y) for k in (1, 3)]
        assert np.array_equal(fits[0].coef_, fits[1].coef_)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("kind", [mp.AdditiveSplineCV, mp.MultiGroupRidgeCV])
def test_threads_over_many_rows_change_nothing(kind, family):
    X, y, _ = reference.additive_problem(20_000, 3, family)
    one, three = (kind(family=family, n_jobs=k).fit(X, y).coef_ for k in (1, 3))
    assert np.array_equal(one, three)


def test_the_search_leaves_a_plateau_of_tiny_penalties():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 30))
    y = 300 * X[:, :5].sum(axis=1) + rng.normal(size=60)
    groups = np.arange(30) >= 5
    one, free = (
        mp.MultiGroupRidgeCV(feature_groups=groups, spread=spread, n_starts=1).fit(X, y)
        for spread in (0, np.inf)
    )
    assert free.cv_loss_ < 0.7 * one.cv_loss_
