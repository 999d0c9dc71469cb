"""Spline fits, against SciPy, dense solves and mgcv."""

import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline, make_smoothing_spline
from sklearn.model_selection import KFold

import multipen as mp
import reference
from multipen._backend import forms
from multipen._backend.evaluator import HESSIAN, VALUE
from multipen._tuning.criteria import MarginalLikelihood
from multipen._tuning.trials import Trials

LAMBDAS = np.array([1e-4, 1e-6, 1e-5])


@pytest.fixture(params=["reduced", "kernel", "backfit", "kalman"])
def form(request, monkeypatch):
    """The number of terms and of knots that lead to each form of the solver."""
    if request.param == "backfit":
        monkeypatch.setattr(forms, "MOST_KERNEL_SPLINE_ROWS", 0)
    return 1 if request.param == "kalman" else 3, 8 if request.param == "reduced" else "all"


def cardinal_model(X, knots, lambdas):
    """The model matrix and penalty of natural splines, parameterised by their values at knots."""
    blocks, size = [], 1 + sum(len(k) - 1 for k in knots)
    S, at = np.zeros((size, size)), 1
    for x, k, penalty in zip(X.T, knots, lambdas, strict=True):
        u = (k - k[0]) / np.ptp(k)
        basis = CubicSpline(u, np.eye(len(u))[:, 1:], bc_type="natural")
        blocks.append(basis((x - k[0]) / np.ptp(k)))
        for shift in (0.5 - 0.5 / np.sqrt(3), 0.5 + 0.5 / np.sqrt(3)):  # Gauss points
            second = basis(u[:-1] + shift * np.diff(u), 2)
            S[at : at + len(u) - 1, at : at + len(u) - 1] += (
                penalty * second.T * np.diff(u) / 2 @ second
            )
        at += len(u) - 1
    return np.column_stack([np.ones(len(X)), *blocks]), S


@pytest.mark.parametrize("penalty", [1e-9, 1e-6, 1e-2])
def test_one_exact_term_matches_scipy(penalty):
    X, y, weights = reference.additive_problem(150, 1)
    model = mp.AdditiveSpline(penalty, n_knots="all").fit(X, y, weights)
    order = X[:, 0].argsort()
    lam = penalty * weights.sum() * np.ptp(X) ** 3
    theirs = make_smoothing_spline(X[order, 0], y[order], weights[order], lam)
    grid = np.linspace(X.min(), X.max(), 500)
    assert_allclose(model.predict(grid[:, None]), theirs(grid), atol=1e-6 * y.std())


@pytest.mark.parametrize("form", ["kernel", "backfit", "kalman"], indirect=True)
def test_exact_terms_match_a_dense_solve(form):
    X, y, weights = reference.additive_problem(120, form[0])
    X[:30] = X[30:60]
    lambdas = LAMBDAS[: form[0]]
    new = np.random.default_rng(1).uniform(X.min(axis=0), X.max(axis=0), (50, form[0]))
    model = mp.AdditiveSpline(lambdas, n_knots="all").fit(X, y, weights)
    expected = reference.exact_spline_fit(X, y, lambdas, new, weights)
    assert_allclose(model.predict(new), expected, atol=1e-6 * y.std())
    assert_allclose(weights @ model.predict_terms(X), 0, atol=1e-8)
    assert_allclose(model.predict_terms(new).sum(axis=1) + model.intercept_, model.predict(new))

    splits = list(KFold(3).split(X))
    losses = mp.ValidationSurface(model, X, y, splits, sample_weight=weights).losses([lambdas])[0]
    for loss, (train, held) in zip(losses, splits, strict=True):
        errors = y[held] - reference.exact_spline_fit(X, y, lambdas, X[held], weights, train)
        assert loss == pytest.approx(np.average(errors**2, weights=weights[held]), rel=1e-7)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_fit_freedom_and_gradient_in_every_form(form, family):
    terms, n_knots = form
    X, y, weights = reference.additive_problem(90, terms, family)
    X = X.round(1)
    offset, lambdas = np.cos(np.arange(90)) / 4, LAMBDAS[:terms]
    weights = np.ceil(2 * weights)
    model = mp.AdditiveSpline(lambdas, n_knots=n_knots, family=family, frequency_weights=True)
    model.fit(X, y, weights, offset)
    Z, S = cardinal_model(X, model.knots_, lambdas)
    shares = weights / weights.sum()
    theta = reference.newton(Z, y, shares, S, np.zeros(len(S)), family, offset)
    mean = reference.MEANS[family](Z @ theta + offset)
    assert_allclose(model.predict(X, offset), mean, atol=1e-6)
    G = Z.T * (shares * reference.VARIANCES[family](mean)) @ Z
    assert 1 + model.edf_.sum() == pytest.approx(np.trace(np.linalg.solve(G + S, G)), rel=1e-6)
    if family == "gaussian":
        variances = np.sum(Z @ np.linalg.inv(G + S) * Z, axis=1) * model.dispersion_ / weights.sum()
        band = model.mean_band(X, offset=offset)
        assert_allclose(band.upper - band.estimate, 1.959964 * np.sqrt(variances), rtol=1e-5)

    surface = mp.ValidationSurface(model, X, y, 3, sample_weight=weights, offset=offset)
    gradient = surface.loss_and_gradient(lambdas)[1]
    assert_allclose(gradient, reference.finite_differences(surface, lambdas, 1e-3), atol=1e-5)


@pytest.mark.parametrize("form", ["reduced", "kernel", "kalman"], indirect=True)
def test_leave_one_out_matches_refits(form):
    terms, n_knots = form
    X, y, weights = reference.additive_problem(40, terms)
    X, lambdas = X.round(1), LAMBDAS[:terms]
    model = mp.AdditiveSpline(lambdas, n_knots=n_knots).fit(X, y)
    Z, S = cardinal_model(X, model.knots_, lambdas)
    errors = []
    for i in range(40):
        shares = weights * (np.arange(40) != i) / (weights.sum() * 39 / 40)
        errors.append(y[i] - Z[i] @ reference.newton(Z, y, shares, S, 0 * S[0], "gaussian", 0))
    surface = mp.ValidationSurface(model, X, y, "loo", sample_weight=weights)
    loss, gradient = surface.loss_and_gradient(lambdas)
    assert loss == pytest.approx(np.average(np.square(errors), weights=weights), rel=1e-7)
    assert_allclose(gradient, reference.finite_differences(surface, lambdas, 1e-4), atol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("form", ["reduced", "kernel", "kalman"], indirect=True)
def test_marginal_likelihood_gradient(form, family):
    X, y, _ = reference.additive_problem(80, form[0], family)
    model = mp.AdditiveSpline(n_knots=form[1], family=family)
    trials = Trials(mp.ValidationSurface(model, X, y)._evaluator)
    x, owners = np.log(LAMBDAS[: form[0]]), np.array([[0]])
    evaluate, steps = MarginalLikelihood(np.ones(1)).evaluate, 1e-4 * np.eye(len(x))
    up, down = (evaluate(trials, x + s, owners, VALUE).values[:, 0] for s in (steps, -steps))
    gradient = evaluate(trials, x[None], owners, HESSIAN).gradients[0]
    assert_allclose(gradient, (up - down) / 2e-4, atol=1e-4)


MGCV = """
d <- read.table("data.txt"); k <- read.table("knots.txt"); sp <- scan("sp.txt", quiet = TRUE)
f <- V4 ~ s(V1, bs = "cr", k = 9) + s(V2, bs = "cr", k = 9) + s(V3, bs = "cr", k = 9)
control <- mgcv::gam.control(scalePenalty = FALSE)
given <- mgcv::gam(f, data = d, knots = k, sp = sp, control = control)
tuned <- mgcv::gam(f, data = d, knots = k, method = "REML", control = control)
se <- predict(given, se.fit = TRUE)$se.fit
fits <- cbind(fitted(given), se, fitted(tuned))
write.table(fits, "fit.txt", row.names = FALSE, col.names = FALSE)
"""


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with mgcv")
def test_reduced_basis_matches_mgcv(tmp_path):
    X, y, _ = reference.additive_problem(300)
    model = mp.AdditiveSpline(LAMBDAS, n_knots=9).fit(X, y)
    np.savetxt(tmp_path / "data.txt", np.c_[X, y])
    np.savetxt(tmp_path / "knots.txt", np.transpose(model.knots_))
    np.savetxt(tmp_path / "sp.txt", len(y) * LAMBDAS * np.ptp(X, axis=0) ** 3)
    subprocess.run(["Rscript", "-e", MGCV], cwd=tmp_path, check=True)
    given, errors, tuned = np.loadtxt(tmp_path / "fit.txt").T
    band = model.mean_band(X)
    assert_allclose(band.estimate, given, atol=1e-8)
    assert_allclose((band.upper - band.estimate) / 1.959964, errors, rtol=1e-6)
    assert_allclose(
        mp.AdditiveSplineCV(n_knots=9, criterion="reml").fit(X, y).predict(X), tuned, atol=0.01
    )


def test_backfitting_with_linear_and_reduced_terms(monkeypatch):
    X, y, _ = reference.additive_problem(100, 4)
    model = mp.AdditiveSpline(LAMBDAS, n_knots=["all", 6, "all", 20], linear=[3])
    direct = model.fit(X, y).predict_terms(X)
    slopes = mp.ValidationSurface(model, X, y).loss_and_gradient(LAMBDAS)[1]
    monkeypatch.setattr(forms, "MOST_KERNEL_SPLINE_ROWS", 0)
    assert_allclose(model.fit(X, y).predict_terms(X), direct, atol=1e-7)
    assert_allclose(
        mp.ValidationSurface(model, X, y).loss_and_gradient(LAMBDAS)[1], slopes, atol=1e-7
    )
    with pytest.raises(ValueError, match="loo"):
        mp.ValidationSurface(model, X, y, "loo")


def test_bands_cover_the_true_curves():
    frequencies = np.array([0, 1, 2, 3])
    covered = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-2, 2, (300, 4))
        truth = np.sin(X * frequencies)
        model = mp.AdditiveSplineCV().fit(X, truth.sum(axis=1) + rng.normal(size=300))
        pairs = (
            (model.term_bands(X), truth - truth.mean(axis=0)),
            (model.mean_band(X), truth.sum(axis=1)),
        )
        covered.append([np.mean((band.lower < true) & (true < band.upper)) for band, true in pairs])
    assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.03)


def test_summary_remarks():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (2000, 3))
    y = X[:, 0] + np.sin(3 * X[:, 1]) + np.sin(X[:, 2]) + 0.1 * rng.normal(size=2000)
    model = mp.AdditiveSpline([10, 1e-9, 1e-4], n_knots=8).fit(X, y)
    remarks = model.summary().columns["remark"]
    assert remarks == ["in effect linear", "used up its knots; raise n_knots", ""]
