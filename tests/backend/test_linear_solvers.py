"""Every form of the linear solvers, against brute force and independent solvers."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit

import multipen as mp
import reference
from multipen._backend import forms
from multipen._backend.evaluator import HESSIAN

LAMBDAS = np.array([0.02, 0.1, 0.05])
SHAPES = {
    "tall": (150, 12, 1.0),
    "wide": (45, 330, 1.0),
    "sparse tall": (200, 25, 0.3),
    "sparse wide": (80, 420, 0.15),
}


def estimator(family, l1_ratio, lambdas=LAMBDAS, **options):
    if family == "binomial":
        return mp.MultiGroupLogistic(lambdas, l1_ratio=l1_ratio, **options)
    return mp.MultiGroupElasticNet(lambdas, l1_ratio=l1_ratio, family=family, **options)


def problem(shape, family="gaussian"):
    n, p, density = SHAPES[shape]
    return reference.linear_problem(n, p, family, density)


@pytest.mark.parametrize("l1_ratio", [0, 0.02, 0.5, 1])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("shape", SHAPES)
def test_fit_losses_and_gradient_match_brute_force(shape, family, l1_ratio):
    X, y, groups, weights = problem(shape, family)
    offset = np.sin(np.arange(len(y))) / 3
    penalties = np.where(np.arange(len(groups)) == 4, 0, LAMBDAS[groups])
    shared = {"l1_ratio": l1_ratio, "family": family, "weights": weights, "offset": offset}
    model = estimator(family, l1_ratio, feature_groups=groups, unpenalized=[4], tol=1e-15)

    model.fit(X, y, weights, offset)
    coef, intercept = reference.linear_fit(X, y, penalties, **shared)
    assert_allclose(model.coef_, coef, atol=1e-6)
    assert_allclose(model.intercept_, intercept, atol=1e-6)

    splits = list(KFold(2, shuffle=True, random_state=0).split(X))
    surface = mp.ValidationSurface(model, X, y, splits, sample_weight=weights, offset=offset)
    expected = reference.fold_losses(X, y, penalties, splits, **shared)
    assert_allclose(surface.losses([LAMBDAS])[0], expected, rtol=1e-6)
    loss, gradient = surface.loss_and_gradient(LAMBDAS)
    assert_allclose(loss, expected.mean(), rtol=1e-6)
    fresh = mp.ValidationSurface(
        model.set_params(tol=0), X, y, splits, sample_weight=weights, offset=offset
    )
    assert_allclose(gradient, reference.finite_differences(fresh, LAMBDAS), atol=2e-4 * loss)


@pytest.mark.parametrize("l1_ratio", [0, 0.5])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_hessian_matches_differences_of_the_gradient(shape, family, l1_ratio):
    X, y, groups, weights = problem(shape, family)
    model = estimator(family, l1_ratio, feature_groups=groups, tol=0)
    surface = mp.ValidationSurface(model, X, y, 3, sample_weight=weights)
    hessian = surface._evaluator.derivatives(LAMBDAS, np.array([0]), HESSIAN).hessian[0]
    shifts = np.exp(1e-5 * np.eye(3))
    slopes = [[surface.loss_and_gradient(LAMBDAS * s)[1] for s in d] for d in (shifts, 1 / shifts)]
    assert_allclose(hessian, np.subtract(*slopes) / 2e-5, atol=2e-3 * np.abs(hessian).max())


@pytest.mark.parametrize("l1_ratio", [0.5, 1])
@pytest.mark.parametrize("mixing", [0, 0.3, 3])
@pytest.mark.parametrize("units", [1e-30, 1, 1e30])
def test_a_grid_solved_in_batches_equals_single_fits(l1_ratio, mixing, units):
    X, y, groups, weights = problem("tall")
    X, y = X + mixing * X[:, :1], y * units
    X[:, 7] = 1
    axis = np.array([1e9, 1, 0.1, 0.01, 0]) * (units if l1_ratio == 1 else 1)
    points = np.stack(np.meshgrid(axis, axis, axis), axis=-1).reshape(-1, 3)
    model = estimator("gaussian", l1_ratio, feature_groups=groups, unpenalized=[4], tol=1e-13)
    path = model.path(X, y, points, weights)
    for point, coef in zip(points, path.coefs, strict=True):
        single = model.set_params(lambdas=point).fit(X, y, weights).coef_
        assert_allclose(coef / units, single / units, atol=1e-5)
        # In other units, the L1 part can be too slight to decide which coefficients are zero.
        assert units != 1 or np.array_equal(coef == 0, single == 0)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [0, 0.7])
@pytest.mark.parametrize("shape", SHAPES)
def test_scaling_and_intercept_options(shape, l1_ratio, intercept, standardize):
    X, y, groups, _ = problem(shape)
    model = estimator("gaussian", l1_ratio, feature_groups=groups)
    model.set_params(standardize=standardize, fit_intercept=intercept).fit(X, y)
    coef, level = reference.linear_fit(
        X, y, LAMBDAS[groups], l1_ratio, standardize=standardize, intercept=intercept
    )
    assert_allclose(model.predict(X), reference.dense(X) @ coef + level, atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
def test_fits_match_scikit_learn(shape):
    X, y, _, weights = problem(shape)
    pairs = [
        (
            mp.MultiGroupElasticNet(0.05),
            linear_model.ElasticNet(0.05, tol=1e-13, max_iter=100_000),
            y,
        ),
        (mp.MultiGroupRidge(0.05), linear_model.Ridge(0.05 * weights.sum(), solver="svd"), y),
        (
            mp.MultiGroupRidge(0.05, family="poisson"),
            linear_model.PoissonRegressor(alpha=0.05, solver="newton-cholesky", tol=1e-12),
            np.round(y - y.min()),
        ),
        (
            mp.MultiGroupLogistic(0.05),
            linear_model.LogisticRegression(
                C=20 / weights.sum(), solver="newton-cholesky", tol=1e-12
            ),
            y > 3,
        ),
    ]
    for ours, theirs, target in pairs:
        ours.set_params(standardize=False).fit(X, target, weights)
        theirs.fit(reference.dense(X), target, weights)
        assert_allclose(ours.coef_, theirs.coef_.ravel(), atol=1e-6)
        assert_allclose(ours.intercept_, np.ravel(theirs.intercept_)[0], atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES)
def test_lasso_path_reaches_the_cvxpy_objective(shape):
    X, y, groups, weights = problem(shape)
    points = np.geomspace(1, 1e-3, 12)[:, None] * [1, 3, 0.5]
    model = mp.MultiGroupElasticNet(l1_ratio=1, feature_groups=groups, standardize=False)
    path = model.path(X, y, points[::-1], weights)
    assert path.gaps.max() <= 1e-6
    for m in (0, 5, 11):
        coef, intercept = cp.Variable(X.shape[1]), cp.Variable()
        misfit = weights / weights.sum() @ cp.square(y - X @ coef - intercept) / 2
        objective = misfit + path.lambdas[m][groups] @ cp.abs(coef)
        least = cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL")
        coef.value, intercept.value = path.coefs[m], path.intercepts[m]
        assert objective.value == pytest.approx(least, rel=2e-6)


@pytest.mark.parametrize("l1_ratio", [0, 0.5])
@pytest.mark.parametrize("shape", ["tall", "wide"])
@pytest.mark.parametrize(
    "splitter",
    [
        TimeSeriesSplit(3),
        ShuffleSplit(3, train_size=0.5, test_size=0.2, random_state=0),
        ShuffleSplit(1, test_size=0.3, random_state=0),
        RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    ],
    ids=lambda splitter: type(splitter).__name__,
)
def test_any_splitter_and_the_averaged_model(splitter, shape, l1_ratio):
    X, y, groups, weights = problem(shape)
    model = mp.MultiGroupElasticNetCV(
        feature_groups=groups, l1_ratio=l1_ratio, cv=splitter, grid=[[0.03, 0.3]] * 3,
        final="average", tol=1e-14,
    ).fit(X, y, weights)  # fmt: skip
    splits = list(splitter.split(X))
    options = {"l1_ratio": l1_ratio, "weights": weights}
    results = model.cv_results_
    for point, losses in zip(results["lambdas"][::3], results["fold_losses"][::3], strict=True):
        assert_allclose(losses, reference.fold_losses(X, y, point[groups], splits, **options), 1e-6)
    assert model.cv_loss_ == results["mean_loss"].min()
    fits = [
        reference.linear_fit(X, y, model.lambdas_[groups], rows=t, **options) for t, _ in splits
    ]
    assert_allclose(model.coef_, np.mean([coef for coef, _ in fits], axis=0), atol=1e-7)
    assert_allclose(model.intercept_, np.mean([level for _, level in fits]), atol=1e-7)


@pytest.mark.parametrize("l1_ratio", [0, 0.5])
@pytest.mark.parametrize("shape", SHAPES)
def test_max_coef(shape, l1_ratio):
    X, y, groups, weights = problem(shape)
    free = estimator("gaussian", l1_ratio, feature_groups=groups).fit(X, y).coef_
    cap = 0.4 * np.abs(free * reference.dense(X).std(axis=0)).max()
    model = estimator("gaussian", l1_ratio, feature_groups=groups, max_coef=cap, tol=0)
    splits = list(KFold(3).split(X))
    surface = mp.ValidationSurface(model, X, y, splits, sample_weight=weights)
    expected = reference.fold_losses(
        X, y, LAMBDAS[groups], splits, l1_ratio=l1_ratio, weights=weights, max_coef=cap
    )
    loss, gradient = surface.loss_and_gradient(LAMBDAS)
    assert_allclose(loss, expected.mean(), rtol=1e-8)
    assert_allclose(gradient, reference.finite_differences(surface, LAMBDAS), atol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 0.5])
@pytest.mark.parametrize("size", [(30, 6), (20, 60)])
def test_leave_one_out_matches_refits(size, l1_ratio):
    X, y, groups, weights = reference.linear_problem(*size)
    n = len(y)
    splits = [(np.delete(np.arange(n), i), [i]) for i in range(n)]
    options = {"l1_ratio": l1_ratio, "weights": weights}
    if l1_ratio == 0:
        options["divisor"] = weights.sum() * (n - 1) / n
    expected = reference.fold_losses(X, y, LAMBDAS[groups], splits, **options)
    model = estimator("gaussian", l1_ratio, feature_groups=groups, tol=0)
    surface = mp.ValidationSurface(model, X, y, "loo", sample_weight=weights)
    assert_allclose(surface.losses([LAMBDAS])[0], expected * weights / weights.mean(), rtol=1e-6)
    loss, gradient = surface.loss_and_gradient(LAMBDAS)
    assert_allclose(loss, np.average(expected, weights=weights), rtol=1e-8)
    assert_allclose(gradient, reference.finite_differences(surface, LAMBDAS), atol=1e-7)

    tuned = mp.MultiGroupElasticNetCV(
        feature_groups=groups, l1_ratio=l1_ratio, cv="loo", grid=LAMBDAS[:, None], final="average"
    ).fit(X, y, weights)
    fits = [reference.linear_fit(X, y, LAMBDAS[groups], rows=t, **options)[0] for t, _ in splits]
    assert_allclose(tuned.coef_, np.mean(fits, axis=0), atol=1e-7)


@pytest.mark.parametrize("size", [(30, 6), (20, 60)])
def test_leave_one_out_survives_a_row_that_alone_fixes_a_coefficient(size):
    X, y, groups, _ = reference.linear_problem(*size)
    X[:, 0] = np.arange(len(y)) == 3
    model = mp.MultiGroupRidge(feature_groups=groups, unpenalized=[0])
    surface = mp.ValidationSurface(model, X, y, "loo")
    split = [(np.delete(np.arange(len(y)), 3), [3])]
    expected = reference.fold_losses(X[:, 1:], y, LAMBDAS[groups][1:], split)
    assert_allclose(surface.losses([LAMBDAS])[0, 3], expected[0], rtol=1e-6)
    gradient = surface.loss_and_gradient(LAMBDAS)[1]
    assert_allclose(gradient, reference.finite_differences(surface, LAMBDAS), atol=1e-6)


@pytest.mark.parametrize("shape", ["sparse tall", "sparse wide"])
def test_ridge_too_large_to_factorise(shape, monkeypatch):
    X, y, groups, _ = problem(shape)
    model = mp.MultiGroupRidge(LAMBDAS, feature_groups=groups, tol=1e-14)
    direct = mp.ValidationSurface(model, X, y).loss_and_gradient(LAMBDAS)
    monkeypatch.setattr(forms, "_LARGEST_SPARSE_FACTOR", 0)
    surface = mp.ValidationSurface(model, X, y)
    assert surface._evaluator.form == "iterative"
    for ours, expected in zip(surface.loss_and_gradient(LAMBDAS), direct, strict=True):
        assert_allclose(ours, expected, atol=1e-6)


def test_a_nearly_exact_fit_keeps_the_digits_of_its_loss():
    X, _, groups, _ = problem("tall")
    y = X @ np.arange(12) + 1e-7 * np.sin(np.arange(len(X)))
    splits = list(KFold(3).split(X))
    ours = mp.ValidationSurface(mp.MultiGroupRidge(), X, y, splits).losses([1e-12])[0]
    assert_allclose(ours, reference.fold_losses(X, y, 1e-12 + 0 * groups, splits), rtol=1e-4)


@pytest.mark.parametrize("l1_ratio", [0, 0.5])
@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_scattered_points_and_thread_counts(shape, l1_ratio):
    X, y, groups, _ = problem(shape)
    points = np.exp(np.random.default_rng(0).uniform(-4, 1, (700, 3)))
    model = estimator("gaussian", l1_ratio, feature_groups=groups, tol=1e-12)
    splits = list(KFold(3).split(X))
    one, three = (
        mp.ValidationSurface(model, X, y, splits, n_jobs=k).losses(points) for k in (1, 3)
    )
    assert np.array_equal(one, three)
    for m in (0, 350, 699):
        expected = reference.fold_losses(X, y, points[m][groups], splits, l1_ratio=l1_ratio)
        assert_allclose(one[m], expected, rtol=1e-5)


@pytest.mark.parametrize("l1_ratio", [0, 0.5])
@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_degrees_of_freedom_are_traces_of_the_smoother(shape, l1_ratio):
    X, y, groups, _ = problem(shape)
    model = mp.MultiGroupElasticNetCV(
        feature_groups=groups, l1_ratio=l1_ratio, grid=LAMBDAS[:, None]
    )
    active = model.fit(X, y).coef_ != 0
    G = np.corrcoef(X[:, active].T)
    shares = np.linalg.solve(G + np.diag((1 - l1_ratio) * LAMBDAS[groups[active]]), G).diagonal()
    assert_allclose(model.edf_, np.bincount(groups[active], shares, 3), atol=1e-7)


@pytest.mark.parametrize("options", [{}, {"unpenalized": [1]}, {"fit_intercept": False}])
@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_leave_one_out_along_a_ray_equals_single_points(shape, options):
    X, y, groups, weights = problem(shape)
    weights[5] = 0
    model = mp.MultiGroupRidge(feature_groups=groups, **options)
    surface = mp.ValidationSurface(model, X, np.c_[y, y**2], "loo", sample_weight=weights)
    points = np.geomspace(1e-8, 1e4, 13)[:, None] * LAMBDAS
    singly = np.vstack([surface.losses(point) for point in points])
    assert_allclose(surface.losses(points), singly, rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("n_columns", [5, 40])
def test_a_path_on_few_long_columns_is_optimal_though_they_are_screened(n_columns):
    rng, n_rows = np.random.default_rng(0), 1_100_000 // n_columns
    X = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, 1))
    y = X @ (-0.7) ** np.arange(n_columns) + rng.logistic(size=n_rows) > 0
    lambdas = np.geomspace(0.3, 1e-4, 20)[:, None]
    path = mp.MultiGroupLogistic(l1_ratio=1, standardize=False, tol=1e-10).path(X, y, lambdas)
    residuals = y - 1 / (1 + np.exp(-path.coefs @ X.T - path.intercepts[:, None]))
    scores, active = residuals @ X / n_rows / lambdas, path.coefs != 0
    assert_allclose(scores[active], np.sign(path.coefs[active]), atol=1e-3)
    assert np.abs(scores[~active]).max() <= 1 + 1e-6
