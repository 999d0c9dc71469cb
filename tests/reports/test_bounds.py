"""The bounds, against brute force and against the formulas that they come from."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, sparse, stats

import multipen as mp
from multipen import bounds

GROUPS = [0, 0, 1, 1, 2, 2]
MODELS = {
    "ridge": mp.MultiGroupRidge(feature_groups=GROUPS),
    "ridge, unpenalized": mp.MultiGroupRidge(feature_groups=GROUPS, unpenalized=[0]),
    "ridge, raw": mp.MultiGroupRidge(feature_groups=GROUPS, standardize=False, fit_intercept=False),
    "net": mp.MultiGroupElasticNet(feature_groups=GROUPS, tol=1e-12),
    "lasso": mp.MultiGroupElasticNet(feature_groups=GROUPS, l1_ratio=1, tol=1e-12),
    "clipped": mp.MultiGroupElasticNet(feature_groups=GROUPS, max_coef=0.3, tol=1e-12),
    "spline": mp.AdditiveSpline(n_knots=6),
    "exact spline": mp.AdditiveSpline(n_knots="all"),
}


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**31), st.integers(5, 30), st.floats(-6, 1), st.booleans())
def test_no_pair_of_penalties_breaks_the_factor(name, seed, n, log_min, weighted):
    rng, model = np.random.default_rng(seed), MODELS[name]
    p = 3 if "spline" in name else 6
    n += 4 * (name == "lasso")
    X = rng.normal(size=(n + 8, p)) + rng.uniform(0, 2) * rng.normal(size=(n + 8, 1))
    y = np.sin(2 * X[:n, 0]) + X[:n] @ rng.normal(size=p) + rng.normal(size=n)
    weights = rng.uniform(0.2, 3, n) if weighted else None
    least = np.exp(log_min - 5 * ("spline" in name))
    factor = bounds.lipschitz_factor(model, X[:n], y, X, least, sample_weight=weights)
    assert np.isfinite(factor).all()
    logs = rng.exponential(1, (4, 3)) * rng.integers(0, 2, (4, 3))
    logs = np.vstack([logs, logs + rng.uniform(0, 0.1, (4, 3))])
    fits = np.array(
        [
            model.set_params(lambdas=least * np.exp(z)).fit(X[:n], y, weights).predict(X)
            for z in logs
        ]
    )
    distances = np.abs(logs[:, None] - logs).max(axis=2)
    assert (np.abs(fits[:, None] - fits) <= distances[..., None] * factor + 1e-7).all()


@pytest.mark.parametrize("n", [4, 40])
@pytest.mark.parametrize(("ratio", "max_coef"), [(0, None), (0.4, None), (0.4, 1)])
@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
def test_factor_is_its_formula(n, ratio, max_coef, wrap):
    rng = np.random.default_rng(0)
    X, y, new = rng.normal(size=(n, 6)), rng.normal(size=n), rng.normal(size=(5, 6))
    x, z = ((rows - X.mean(axis=0)) / X.std(axis=0) for rows in (X, new))
    G = x.T @ x / n
    H = G + 0.1 * (1 - ratio) * np.eye(6)
    top, bottom = np.linalg.eigvalsh(G)[-1], np.linalg.eigvalsh(H)[0]
    expected = np.sqrt(np.sum(z @ np.linalg.inv(H) * z, axis=1))
    expected *= np.sqrt(top / bottom) if ratio else 0.5
    if max_coef:
        expected = np.linalg.norm(z, axis=1) * np.sqrt(top) / bottom
    model = mp.MultiGroupElasticNet(l1_ratio=ratio, max_coef=max_coef)
    found = bounds.lipschitz_factor(model, wrap(X), y, wrap(new), lambda_min=0.1)
    np.testing.assert_allclose(found, expected * y.std())


def test_wide_lasso_has_no_factor():
    X = np.random.default_rng(0).normal(size=(5, 9))
    model = mp.MultiGroupElasticNet(l1_ratio=1)
    assert np.isinf(bounds.lipschitz_factor(model, X, X[:, 0], X, 0.1)).all()


@pytest.mark.parametrize("kind", [mp.MultiGroupRidge, mp.AdditiveSpline])
def test_factor_holds_for_categories_constants_and_targets(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=30), "c": rng.choice(list("abc"), 30), "k": 1.0})
    y, new = rng.normal(size=(30, 2)), X.assign(c=["new", *X.c[1:]])
    with pytest.warns(UserWarning, match="'new'"):
        factor = bounds.lipschitz_factor(kind(), X, y, new, 0.01)
        first, second = (kind(value).fit(X, y).predict(new) for value in (0.01, 0.02))
    assert np.isfinite(factor).all()
    assert (np.abs(first - second) <= factor * np.log(2)).all()


@pytest.mark.parametrize("kind", [mp.MultiGroupRidge, mp.AdditiveSpline])
def test_factor_of_a_new_level_and_with_an_offset_column(kind):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"o": rng.normal(size=30), "c": list("aab") * 10}), rng.normal(size=30)
    new = X[:3].assign(c=["a", "b", "new"])
    with pytest.warns(UserWarning, match="'new'"):
        factor = bounds.lipschitz_factor(kind(offset_column="o"), X, y, new, 0.01)
    expected = bounds.lipschitz_factor(kind(), X[["c"]], y - X.o, new[["c"]][:2], 0.01)
    # A new level predicts the mean, whatever the penalty.
    np.testing.assert_allclose(factor, [*expected, 0], atol=1e-12)


@pytest.mark.parametrize("n", [10, 50, 500])
@pytest.mark.parametrize("sigma", [1.0, None])
def test_certificate_covers(n, sigma):
    rng = np.random.default_rng(n)
    # Near-equal candidates in independent directions are the worst case for the union bound.
    fits = rng.normal(size=(30, n)) / np.sqrt(n)
    risks, covered = np.mean(fits**2, axis=1), 0
    for y in rng.normal(size=(200, n)):
        chosen = np.mean((fits - y) ** 2, axis=1).argmin()
        covered += bounds.grid_certificate(fits, y, chosen, sigma) >= risks[chosen] - risks.min()
    assert covered >= 190


def test_certificate_is_its_formula():
    fits, y = np.array([[0.0] * 4, [1.0] * 4]), [0, 1, 0, 0]
    sigma = np.sqrt(1 / stats.chi2.ppf(0.05 / 4, 4))
    assert bounds.grid_certificate(fits, y, 0) == pytest.approx(
        sigma * stats.norm.isf(0.0125) - 0.5
    )
    wider = bounds.grid_certificate(fits, y, 0, 1, sub_gaussian=True)
    assert wider == pytest.approx(np.sqrt(2 * np.log(40)) - 0.5)
    assert bounds.grid_certificate(fits[:1], y, 0) == 0


def test_entropy_integral_bounds_the_integral():
    exact = integrate.quad(lambda u: np.sqrt(bounds.metric_entropy(u, 3, 5, 2)), 0, 0.4)[0]
    assert exact < bounds.entropy_integral(0.4, 3, 5, 2) < 1.5 * exact


def test_kernel_is_the_integral_of_its_ramps():
    exact = integrate.quad(lambda u: (0.3 - u) * (0.8 - u), 0, 0.3)[0]
    assert bounds.sobolev_kernel(0.3, 0.8) == pytest.approx(exact)


@pytest.mark.parametrize("order", [1, 2])
def test_orlicz_norm_solves_its_equation(order):
    x = np.random.default_rng(0).normal(size=500)
    assert np.mean(np.exp(np.abs(x / bounds.orlicz_norm(x, order)) ** order)) == pytest.approx(2)


@pytest.mark.parametrize("risk", [1e-3, 0.5])
def test_theorem_3_gives_theorem_1(risk):
    slope = np.sqrt(4 * np.log(10 * 400 + 1))
    first = bounds.split_remainder(4, 200, n=400, lipschitz=10, width=1, oracle_risk=risk)
    assert bounds.entropy_remainder(lambda u: slope * u, 200, risk) == pytest.approx(first)


def test_conjugate_is_the_conjugate():
    sizes = {"n_penalties": 3, "n_validation": 50, "n": 250, "width": 2, "k0": 1, "noise_norm": 1}
    best = optimize.minimize_scalar(
        lambda w: w - 0.7 * bounds.lipschitz_complexity(w, 2, **sizes), bounds=(0, 100)
    )
    assert bounds.lipschitz_conjugate(0.7, 2, **sizes) == pytest.approx(-best.fun)


def test_published_ridge_factor_is_s1_101():
    rng = np.random.default_rng(0)
    X, coef, noise = rng.normal(size=(20, 6)), rng.normal(size=6), rng.normal(size=20)
    squares = (X**2).reshape(20, 3, 2).sum(axis=2)
    expected = 100 * np.sqrt((np.mean(noise**2) + coef @ coef) * squares @ squares.mean(axis=0))
    found = bounds.ridge_factor(X, X, GROUPS, coef=coef, noise=noise, lambda_min=0.1)
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bounds.grid_certificate([[0, 1]], [0], 0), "shape of y"),
        (lambda: bounds.grid_certificate([[0, 1]], [0, 1], 1), "selected"),
        (lambda: bounds.grid_certificate([[0, np.nan]], [0, 1], 0), "NaN"),
        (lambda: bounds.grid_certificate([[0, 1]], [0, 1], 0, -1), "noise_std"),
        (lambda: bounds.grid_certificate([[0, 1]], [0, 1], 0, 1, 95), "confidence"),
        (lambda: bounds.metric_entropy(0, 1, 1, 1), "radius"),
        (lambda: bounds.lipschitz_factor(MODELS["net"], [[0]], [0], [[0]], 0), "lambda_min"),
        (lambda: bounds.lipschitz_factor(mp.MultiGroupLogistic(), [[0]], [0], [[0]], 1), "Gauss"),
        (lambda: bounds.lipschitz_factor(mp.MultiGroupRidge(), [[0]], [0], [[0, 1]], 1), "X_new"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
