"""Surfaces and curves by level, against a dense solve and mgcv."""

import pickle
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline
from scipy.linalg import block_diag, null_space

import multipen as mp
from catalogue import ADDITIVE, CLASSIFIERS, assert_close, each

PAIRS = [("a", "b"), ("c", "f")]


def surfaces(n=400, seed=0):
    rng = np.random.default_rng(seed)
    a, b, c = rng.random((3, n))
    level = rng.integers(3, size=n)
    X = pd.DataFrame({"a": a, "b": 5 * b**2, "c": c, "f": np.array(["u", "v", "w"])[level]})
    mean = 2 * np.sin(5 * a) * (b - 0.4) + a + np.cos(2 * np.pi * c + level)
    return X, mean + 0.4 * rng.normal(size=n), mean


def margin(x, knots, weights):
    """The centred cardinal splines at x, and their roughness on the unit interval."""
    u, knots = ((v - knots[0]) / np.ptp(knots) for v in (x, knots))
    basis, widths = CubicSpline(knots, np.eye(len(knots)), bc_type="natural"), np.diff(knots)
    bends = basis(knots[:-1, None] + np.outer(widths, 0.5 + np.array([-1, 1]) / 12**0.5), 2)
    roughness = np.einsum("i,ijk,ijl->kl", widths / 2, bends, bends)
    centred = null_space((weights @ basis(u))[None])
    return basis(u) @ centred, centred.T @ roughness @ centred


def products(first, second):
    return (first[:, :, None] * second[:, None]).reshape(len(first), -1)


def test_it_minimises_the_objective():
    X, y, _ = surfaces()
    weights = np.random.default_rng(0).random(400)
    weights /= weights.sum()
    lambdas = np.array([1e-4, 2e-4, 3e-4, 0.01, 1e-5, 2e-6, 0.003, 4e-6])
    model = mp.AdditiveSpline(lambdas, n_knots=6, interactions={PAIRS[0]: (4, 5), PAIRS[1]: 7})
    model.fit(X, y, weights)
    assert model.term_names_[4:] == ["a:b", "c:f"]
    assert list(model.feature_groups_)[4:] == ["a:b (a)", "a:b (b)", "c:f (f)", "c:f (c)"]

    levels = pd.get_dummies(X["f"]).to_numpy(float)
    own = [margin(X[name], model.knots_[j], weights) for j, name in enumerate("abc")]
    knots = [model.margins_[i][side][2] for i, side in [(0, 0), (0, 1), (1, 1)]]
    (A, Sa), (B, Sb), (C, Sc) = (
        margin(X[v], k, weights) for v, k in zip("abc", knots, strict=True)
    )
    Z = np.c_[np.ones(400), *(Z for Z, _ in own), levels, products(A, B), products(levels, C)]
    penalty = block_diag(
        0,
        *(weight * S for weight, (_, S) in zip(lambdas, own, strict=False)),
        lambdas[3] * np.eye(3),
        lambdas[4] * np.kron(Sa, np.eye(4) / 5) + lambdas[5] * np.kron(np.eye(3) / 4, Sb),
        np.kron(np.eye(3), lambdas[6] * np.eye(6) / 7 + lambdas[7] * Sc),
    )
    smoother = Z @ np.linalg.solve(Z.T * weights @ Z + penalty, Z.T * weights)
    assert_close(model.predict(X), smoother @ y, 1e-8)
    assert_close(model.edf_.sum() + 1, np.trace(smoother))
    assert_close(weights @ model.predict_terms(X), 0)


MGCV = """
d <- read.table("data.txt"); k <- read.table("knots.txt")
f <- V3 ~ s(V1, bs = "cr", k = 6) + s(V2, bs = "cc", k = 6) +
  ti(V1, V2, bs = c("cr", "cc"), k = 6, np = FALSE)
fit <- mgcv::gam(f, data = d, knots = k, method = "REML")
write(fitted(fit), "fit.txt", ncolumns = 1)
"""


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with mgcv")
def test_the_likelihood_chooses_as_in_mgcv(tmp_path):
    X, y, _ = surfaces()
    X = X[["a", "c"]].to_numpy()
    y = y + 2 * np.sin(6 * X[:, 0]) * np.sin(2 * np.pi * X[:, 1])
    options = {"cyclic": {1: (0, 1)}, "interactions": {(0, 1): 6}, "slope_penalty": 0}
    model = mp.AdditiveSplineCV(n_knots=6, criterion="reml", **options).fit(X, y)
    np.savetxt(tmp_path / "data.txt", np.c_[X, y])
    np.savetxt(tmp_path / "knots.txt", np.transpose(model.knots_[:2]))
    subprocess.run(["Rscript", "-e", MGCV], cwd=tmp_path, check=True)
    assert_close(model.predict(X), np.loadtxt(tmp_path / "fit.txt"), 0.01)


@pytest.mark.parametrize("cv", [3, "loo"])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_gradients_match_differences(family, cv):
    X, y, _ = surfaces(60)
    model = mp.AdditiveSpline(family=family, n_knots=5, interactions=dict.fromkeys(PAIRS, 4))
    surface = mp.ValidationSurface(model, X, np.exp(y / 2), cv)
    lambdas, steps = np.array([1e-4, 2e-4, 3e-4, 0.01, 1e-5, 2e-5, 0.03, 4e-5]), 1e-3 * np.eye(8)
    up, down = (surface.losses(lambdas * np.exp(step)).mean(axis=1) for step in (steps, -steps))
    assert_close(surface.loss_and_gradient(lambdas)[1], (up - down) / 2e-3, 1e-5)


@pytest.mark.parametrize("select", [False, True])
@each(ADDITIVE)
def test_every_model_takes_them(kind, select):
    X, y, _ = surfaces()
    X = X.assign(two=1.0 * (X["a"] > 0.3), flat=2.0)
    pairs = [*PAIRS, ("two", "b"), ("flat", "a"), ("two", "flat")]
    model = kind(interactions=pairs, cyclic={"c": (0, 1)}, select=select)
    model = pickle.loads(pickle.dumps(model.fit(X, y > 0.5 if kind in CLASSIFIERS else y)))
    terms, eta = model.predict_terms(X), getattr(model, "decision_function", model.predict)(X)
    assert_close(model.intercept_ + terms.sum(axis=1), eta)
    assert_close(model.term_deviations_, terms.std(axis=0))
    assert_close(model.predict_terms(X.assign(c=X["c"] + 3)), terms)
    assert model.feature_importances_.shape == (6,)
    assert np.isfinite(model.term_bands(X.assign(a=50, b=-50)).upper).all()
    assert model.summary().columns["kind"][6:] == ["interaction"] * 5
    assert len(mp.plot.terms(model, X)) == 11
    with pytest.warns(UserWarning, match="level"):
        assert not model.predict_terms(X.assign(f="new"))[:, 7].any()


def test_other_outcomes_take_them():
    X, y, mean = surfaces(600)
    options = {"interactions": dict.fromkeys(PAIRS, 5), "n_knots": 8}
    classes = np.digitize(y, [0, 1])
    scores = [
        mp.AdditiveSplineClassifierCV(**given).fit(X, classes).score(X, classes)
        for given in (options, {"n_knots": 8})
    ]
    assert scores[0] > scores[1] + 0.1
    several = mp.AdditiveSplineCV(**options).fit(X, np.c_[y, -y]).predict(X)
    assert np.mean((several - np.c_[mean, -mean]) ** 2) < 0.03


def test_the_default_finds_them_and_its_bands_cover():
    covered, risks = [], []
    for seed in range(12):
        X, y, mean = surfaces(seed=seed)
        band = mp.AdditiveSplineCV(interactions=PAIRS).fit(X, y).mean_band(X)
        covered.append((band.lower < mean) & (mean < band.upper))
        risks.append(np.mean((band.estimate - mean) ** 2))
    assert 0.9 < np.mean(covered) < 0.98
    assert np.mean(risks) < 0.025


def test_the_band_of_a_weak_surface_covers():
    covered = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.random((300, 2))
        waves = np.c_[np.sin(5 * X[:, 0]), np.cos(4 * X[:, 1])]
        surface = (waves - waves.mean(axis=0)).prod(axis=1)
        model = mp.AdditiveSplineCV(interactions=[(0, 1)])
        lower, upper = model.fit(X, 0.7 * surface + rng.normal(size=300)).term_bands(X)
        truth = 0.7 * (surface - surface.mean())
        covered.append((lower[:, 2] < truth) & (truth < upper[:, 2]))
    assert 0.9 < np.mean(covered) < 0.98


def test_a_surface_can_be_sent_to_a_worker():
    X, y, _ = surfaces()
    surface = mp.ValidationSurface(mp.AdditiveSplineClassifier(interactions=PAIRS), X, y > 0.5, 3)
    lambdas = np.full(8, 1e-4)
    assert_close(pickle.loads(pickle.dumps(surface)).losses(lambdas), surface.losses(lambdas))


@pytest.mark.parametrize("change", ["origin", "unit", "skew", "outlier"])
def test_hard_columns(change):
    X, y, mean = surfaces()
    a = X["a"].to_numpy()
    columns = {"origin": a + 1e8, "unit": a * 1e-40, "skew": np.exp(6 * a)}
    X["a"] = columns.get(change, np.r_[1e6, a[1:]])
    model = mp.AdditiveSplineCV(interactions=PAIRS).fit(X, y)
    assert np.mean((model.predict(X) - mean)[1:] ** 2) < 0.04
    assert_close(model.term_deviations_, model.predict_terms(X).std(axis=0), 1e-4)


@pytest.mark.parametrize("column", ["a", "b", "c"])
@pytest.mark.parametrize("outlier", [-30, 1e4, 1e13])
@pytest.mark.filterwarnings("ignore:the unpenalized columns .* are nearly dependent")
def test_an_outlier_in_a_margin_costs_the_other_rows_little(column, outlier):
    X, y, mean = surfaces()
    spoilt = X.assign(**{column: np.r_[outlier, X[column][1:]]})
    fits = (mp.AdditiveSplineCV(interactions=PAIRS).fit(x, y) for x in (X, spoilt))
    clean, risk = (np.mean((model.predict(X) - mean)[1:] ** 2) for model in fits)
    assert risk < 1.2 * clean


def test_margins_that_are_lines_or_constant():
    X, y, _ = surfaces()
    options = {"linear": ["b", "f"], "cyclic": {"k": (0, 1)}, "interactions": [*PAIRS, ("k", "a")]}
    edf = mp.AdditiveSplineCV(**options).fit(X.assign(k=0.3), y).edf_
    assert edf[5:7].min() > 2
    assert edf[[4, 7]].max() < 0.05


def test_a_column_is_dropped_with_its_interactions():
    X, y, _ = surfaces()
    model = mp.AdditiveSplineCV(interactions=dict.fromkeys(PAIRS, 5), n_knots=6)
    report = mp.group_importance(model, X, y, cv=3)
    assert report.groups == list(X)
    assert report.useful.all()
    assert mp.plot.validation(model.fit(X, y), X=X, y=y).lines


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interactions": ("a", "b")}, "list of pairs"),
        ({"interactions": 3}, "list of pairs"),
        ({"interactions": [("a", "b", "c")]}, "list of pairs"),
        ({"interactions": [("a", "a")]}, "two different"),
        ({"interactions": [("a", "z")]}, "'z'"),
        ({"interactions": [("a", "b"), ("b", "a")]}, "repeated"),
        ({"interactions": [("f", "g")]}, "two categorical"),
        ({"interactions": {("a", "b"): 2}}, "knots"),
        ({"interactions": {("a", "b"): 300}}, "'a:b' has the most"),
        ({"interactions": [("a", "b")], "n_knots": "all"}, "interactions cannot"),
    ],
)
def test_what_is_not_supported_is_refused(options, message):
    X, y, _ = surfaces()
    with pytest.raises(ValueError, match=message):
        mp.AdditiveSplineCV(**options).fit(X.assign(g=X["f"]), y)
