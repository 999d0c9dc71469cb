"""The paper's rates and factors, each against a value that is found in another way."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, special, stats

import multipen as mp
from multipen import bounds

SIZES = {"n_penalties": 3, "n_validation": 200, "n": 1000, "width": 1.0}


def test_every_function_is_in_a_test():
    folder = Path(__file__).parent
    text = "".join(path.read_text(encoding="utf-8") for path in folder.glob("test_*.py"))
    assert set(bounds.__all__) <= set(re.findall(r"bounds\.(\w+)\(", text))


@pytest.mark.parametrize("size", [1, 10, 1000, 100_000])
@pytest.mark.parametrize("radius", [1e-3, 0.3])
def test_entropy_is_at_least_what_volumes_need(size, radius):
    ball = size / 2 * np.log(np.pi) - special.gammaln(size / 2 + 1) + size * np.log(radius)
    # Cubes whose half diagonal is the radius cover the unit cube.
    cubes = size * np.log(np.ceil(np.sqrt(size) / (2 * radius)))
    assert -ball <= cubes <= bounds.metric_entropy(radius, size, 1, 1) <= cubes + size * np.log(10)


@pytest.mark.parametrize("a", [1, 10, 1000])
def test_theorem_2_keeps_pace_with_theorem_4(a):
    def ratio(a):
        def conjugate(u, delta):
            return bounds.lipschitz_conjugate(u, delta, **SIZES, k0=1, noise_norm=1)

        general = bounds.convex_loss_remainder(conjugate, 200, norms=[1], sigma0=5, w_min=1e-3, a=a)
        return bounds.cv_remainder(**SIZES, sigma0=5, k0=1, a=a) / general

    assert 0.5 < ratio(a) / ratio(1) <= 1


def test_theorem_2_by_hand():
    # log n_V is 2, the bracket is 3, and ((1 + a)/a)² is 9.
    options = {"n": np.e**2 - 1, "width": 0.1, "sigma0": 1, "k0": 5, "tail": 7, "a": 0.5}
    assert bounds.cv_remainder(4, np.e**2, **options) == pytest.approx(9 * 8 * 5 * 3 * 7 / np.e**2)


def test_theorem_4_by_hand():
    # u is 2 · 2² · 4 / (3 · 8) = 4/3. Half of the norms reach 2σ₀, and a quarter reach 4σ₀.
    found = bounds.convex_loss_remainder(
        lambda u, delta: u * delta, 64, norms=[1, 1, 2, 5], sigma0=1, w_min=1e-9, a=3, q=2
    )
    assert found == pytest.approx(3 / 2 * 4 / 3 * (2 + 2 / 2 + 4 / 4))


def test_complexity_by_hand():
    # Both logarithms of S1.53 are 4.
    sizes = {"n_penalties": 9, "n_validation": np.e**2, "n": 2, "width": 1, "noise_norm": 0.5}
    found = bounds.lipschitz_complexity(4, np.e**4 - 1, k0=2, **sizes)
    assert found == pytest.approx(2 / np.e * 9 * 2 * 5 + 6 * 3)


def test_tail_weight_is_the_sum_over_a_known_tail():
    norms = stats.expon.ppf((np.arange(200_000) + 0.5) / 200_000)
    exact = 1 + sum(k * np.exp(-(2.0**k) * 0.3) for k in range(1, 20))
    assert bounds.tail_weight(norms, 0.3) == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize("n_train", [5, 20, 80])
def test_example_4_tail_weight_bounds_that_of_gaussian_noise(n_train):
    exact = sum(k * stats.chi2.sf(n_train * 4**k, n_train) for k in range(1, 9))
    found = bounds.thresholded_net_tail_weight(n_train, np.sqrt(8 / 3)) - 1
    assert exact < found == pytest.approx(np.exp(-3 * n_train / 8), abs=1e-15)


def test_example_4_k0_is_the_worst_error_of_a_clipped_fit():
    X, coef = np.random.default_rng(0).uniform(-1, 1, (2000, 3)), np.array([2.0, -2, 2])
    corners = np.array(list(itertools.product([-1, 1], repeat=3)))
    design_norm = max(bounds.orlicz_norm(X @ corner) for corner in corners)
    worst = max(bounds.orlicz_norm(X @ (0.5 * corner - coef)) for corner in corners)
    assert worst <= bounds.thresholded_net_k0(coef, 0.5, design_norm) * (1 + 1e-9) < 1.05 * worst


def test_example_4_sigma0_is_the_squared_factor_at_unit_noise():
    options = {"lambda_min": 0.1, "w": 3, "radius": 2}
    factor = bounds.thresholded_net_factor(4, coef=np.zeros(12), noise=[1, -1], **options)
    assert bounds.thresholded_net_sigma0(4, n_features=12, **options) == pytest.approx(factor**2)


@pytest.mark.parametrize("w", [1e-3, 1, 1e6, 1e30])
@pytest.mark.parametrize("a", [0.5, 50])
def test_example_4_is_theorem_2_at_its_own_sigma0(w, a):
    sigma0 = bounds.thresholded_net_sigma0(3, n_features=10, lambda_min=1e-3, w=w)
    general = bounds.cv_remainder(**SIZES, sigma0=sigma0, k0=1, a=a)
    found = bounds.thresholded_net_remainder(3, 200, n=1000, n_features=10, t_min=1, w=w, a=a)
    assert general / 12 < found <= general * (1 + 1e-12)


def test_tail_probability_by_hand():
    found = bounds.split_tail_probability(0.5, 80, 0.25, c=2)
    assert found == pytest.approx(2 * np.exp(-20) + 2 * np.exp(-10))
    assert bounds.split_tail_probability(1e-9, 80, 0.25) == 1


def test_affordable_penalties_are_where_the_remainder_reaches_the_risk():
    sizes = {"n": 400, "lipschitz": 10, "width": 1}
    root = optimize.brentq(
        lambda J: bounds.split_remainder(J, 200, oracle_risk=0.2, **sizes) - 0.2, 0.1, 100
    )
    assert bounds.affordable_penalties(200, 0.2, **sizes) == pytest.approx(root)


def test_expected_excess_is_that_of_least_squares_on_the_validation_rows():
    rng = np.random.default_rng(0)
    directions = np.linalg.qr(rng.normal(size=(200, 8)))[0]
    fits = directions @ directions.T @ rng.normal(0, 2, (200, 2000))
    assert bounds.expected_excess(4, 8, 200) == pytest.approx(np.mean(fits**2), rel=0.04)


def orthogonal_problem():
    """Groups that are orthogonal, as the published proofs need."""
    rng = np.random.default_rng(0)
    X = np.linalg.qr(rng.normal(size=(30, 6)))[0]
    X /= np.abs(X).max()
    return X, rng.normal(size=6), rng.normal(size=30), np.array([0, 0, 1, 1, 2, 2])


def steepest(model, X, y, least):
    """At each row, the greatest change in the fit for a unit step between penalties up to 1."""
    points = np.array(list(itertools.product([least, 1.1 * least, 1], repeat=3)))
    fits = model.path(X, y, points * model.lambdas).coefs @ X.T
    first, second = np.triu_indices(len(points), 1)
    steps = np.linalg.norm(points[first] - points[second], axis=1)
    return np.max(np.abs(fits[first] - fits[second]) / steps[:, None], axis=0)


@pytest.mark.parametrize("w", [0.5, 4])
def test_net_factors_hold_and_are_their_formulas(w):
    X, coef, noise, groups = orthogonal_problem()
    truth = {"coef": coef, "noise": noise, "lambda_min": 0.2, "w": w}
    plain = {"feature_groups": groups, "standardize": False, "fit_intercept": False}
    model = mp.MultiGroupElasticNet(1 + w, l1_ratio=1 / (1 + w), tol=1e-12, **plain)
    size = np.mean(noise**2) + 2 * np.abs(coef).sum() + w * coef @ coef
    squares = (X**2).reshape(30, 3, 2).sum(axis=2)

    factor = bounds.elastic_net_factor(X, X, groups, **truth)
    np.testing.assert_allclose(factor, 25 / w * np.sqrt(size * squares @ squares.mean(axis=0)))
    slopes = steepest(model, X, X @ coef + noise, 0.2)
    assert slopes.any() and (slopes <= factor).all()

    clipped = bounds.thresholded_net_factor(3, **truth)
    assert clipped == pytest.approx(25 / w * np.sqrt(3 * 6 * size))
    assert steepest(model.set_params(max_coef=0.1), X, X @ coef + noise, 0.2).max() <= clipped


def test_general_factors_hold_for_ridge():
    X, coef, noise, groups = orthogonal_problem()
    model = mp.MultiGroupRidge(1, feature_groups=groups, standardize=False, fit_intercept=False)
    slopes = steepest(model, X, X @ coef + noise, 0.2)
    least = np.linalg.eigvalsh(X.T @ X / 30)[0] + 0.2
    truth = {"noise": noise, "oracle_penalty": coef @ coef / 2, "lambda_min": 0.2}
    norms = np.linalg.norm(X.reshape(30, 3, 2), axis=2)
    factor = bounds.parametric_factor(norms, norms, curvature=least, **truth)
    assert (slopes <= factor).all()
    assert factor.max() < 20 * slopes.max()
    whole = bounds.nonparametric_factor(3, 120, curvature=least, **truth)
    assert whole == pytest.approx(3 * 2 * np.sqrt(np.mean(noise**2) + coef @ coef) / least / 0.2)
    assert np.sqrt(np.mean(slopes**2)) <= whole


def test_spline_factor_is_s1_123():
    X, y = np.array([[0, 0.9], [0.5, 0.1], [0.7, 0.5], [1, 0.4]]), np.array([1, -1, 2, 0])
    inverse = np.linalg.norm(np.linalg.inv(X.T @ X) @ X.T, 2)
    expected = (2 * inverse + 3 / 0.2**2 + 3 / 0.1**2) * np.sqrt(2 * 1.5) * 8 ** (2 * 1.5 + 1)
    assert bounds.spline_factor(X, y, n=8, lambda_min=8**-1.5, c=3) == pytest.approx(expected)
