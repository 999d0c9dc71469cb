"""Periodic splines, against SciPy and mgcv."""

import pickle
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline

import multipen as mp
from catalogue import ADDITIVE, CLASSIFIERS, assert_close, each

DAY = {0: (0, 24)}


def hours(n=200, seed=0):
    rng = np.random.default_rng(seed)
    X = np.c_[24 * rng.random(n), rng.random(n)]
    mean = np.exp(np.sin(X[:, 0] * np.pi / 12)) + X[:, 1] ** 2
    return X, mean + 0.4 * rng.normal(size=n), mean


@pytest.mark.parametrize("n_knots", [3, 4, 5, 12, 41])
def test_it_minimises_the_objective(n_knots):
    X, y, _ = hours()
    knots, unit = np.linspace(0, 1, n_knots), np.eye(n_knots - 1)
    basis = CubicSpline(knots, np.r_[unit, unit[:1]], bc_type="periodic")
    # Gauss's rule with two points is exact for the square of a line.
    nodes = knots[:-1, None] + (0.5 + np.array([-1, 1]) / 12**0.5) / (n_knots - 1)
    bends = basis(nodes.ravel(), 2)
    Z = basis(X[:, 0] / 24)
    values = np.linalg.solve(Z.T @ Z / len(y) + 1e-5 * bends.T @ bends / len(bends), Z.T @ y / 200)
    model = mp.AdditiveSpline(1e-5, n_knots=n_knots, cyclic=DAY).fit(X[:, :1], y)
    new = np.linspace(-30, 60, 77)
    assert_close(model.predict(new[:, None]), basis(new / 24) @ values, 1e-9)


MGCV = """
d <- read.table("data.txt")
fit <- mgcv::gam(V2 ~ s(V1, bs = "cc", k = 9), data = d, knots = list(V1 = seq(0, 24, 3)),
                 sp = 200 * 1e-5 * 24^3, control = mgcv::gam.control(scalePenalty = FALSE))
fits <- cbind(fitted(fit), predict(fit, se.fit = TRUE)$se.fit)
write.table(fits, "fit.txt", row.names = FALSE, col.names = FALSE)
"""


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with mgcv")
def test_it_matches_mgcv(tmp_path):
    X, y, _ = hours()
    np.savetxt(tmp_path / "data.txt", np.c_[X[:, 0], y])
    subprocess.run(["Rscript", "-e", MGCV], cwd=tmp_path, check=True)
    fitted, errors = np.loadtxt(tmp_path / "fit.txt").T
    band = mp.AdditiveSpline(1e-5, n_knots=9, cyclic=DAY).fit(X[:, :1], y).mean_band(X[:, :1])
    assert_close(band.estimate, fitted, 1e-8)
    assert_close((band.upper - band.estimate) / 1.959964, errors)


@each(ADDITIVE)
def test_whole_periods_change_nothing(kind):
    X, y, _ = hours()
    y = y > y.mean() if kind in CLASSIFIERS else y
    later = X + np.outer(np.arange(200) - 50, [24, 0])
    before = later.copy()
    model, other = (kind(cyclic=DAY).fit(rows, y) for rows in (X, later))
    other = pickle.loads(pickle.dumps(other))
    assert model.term_kinds_ == ["cyclic", "spline"]
    assert_close(other.predict_terms(X), model.predict_terms(later))
    assert_close(other.term_bands(X).upper, model.term_bands(later).upper)
    assert np.array_equal(later, before)
    assert "cyclic" in str(model.summary())


def test_dates_have_a_weekly_cycle():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=700, freq="7h")})
    mean = np.cos(2 * np.pi * (frame["day"].dt.dayofweek + frame["day"].dt.hour / 24) / 7)
    model = mp.AdditiveSplineCV(cyclic={"day": (0, 7)}).fit(frame, mean + rng.normal(0, 0.1, 700))
    assert_close(model.predict(frame + pd.Timedelta(weeks=500)), mean, 0.05)
    ax = mp.plot.terms(model, frame)[0]
    assert ax.get_xlabel() == "day (days)"
    assert ax.get_xlim()[1] < 8


def test_a_fine_cycle_gets_more_knots_and_an_idle_one_vanishes():
    rng = np.random.default_rng(1)
    X = rng.random((1500, 2))
    mean = np.sin(30 * np.pi * X[:, 0])
    model = mp.AdditiveSplineCV(cyclic={0: (0, 1), 1: (0, 1)})
    model.fit(X, mean + rng.normal(0, 0.3, 1500))
    assert np.mean((model.predict(X) - mean) ** 2) < 0.01
    assert model.edf_[1] < 1.5


def test_bands_cover():
    covered = []
    for seed in range(30):
        X, y, mean = hours(seed=seed)
        lower, upper = mp.AdditiveSplineCV(cyclic=DAY).fit(X, y).mean_band(X)
        covered.append((lower < mean) & (mean < upper))
    assert 0.9 < np.mean(covered) < 0.98


def test_it_goes_with_exact_splines_and_bounds():
    X, y, mean = hours()
    model = mp.AdditiveSplineCV(n_knots=[12, "all"], cyclic=DAY).fit(X, y)
    assert np.mean((model.mean_band(X).estimate - mean) ** 2) < 0.02
    factors = mp.bounds.lipschitz_factor(model, X, y, [[1, 0.5], [25, 0.5]], 1e-4)
    assert_close(factors[0], factors[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cyclic": ["a"]}, "dict from column"),
        ({"cyclic": {"a": 24}}, "two numbers"),
        ({"cyclic": {"a": (24, 0)}}, "start < end"),
        ({"cyclic": {"a": (0, np.inf)}}, "two numbers"),
        ({"cyclic": {"a": (0, np.nan)}}, "two numbers"),
        ({"cyclic": {"a": "ab"}}, "two numbers"),
        ({"cyclic": {"z": (0, 1)}}, "'z'"),
        ({"cyclic": {"b": (0, 2)}}, "categorical"),
        ({"cyclic": {"a": (0, 1), 0: (0, 2)}}, "twice"),
        ({"cyclic": {"a": (0, 1)}, "linear": ["a"]}, "linear"),
        ({"cyclic": {"a": (0, 1)}, "n_knots": "all"}, "n_knots"),
    ],
)
def test_what_cannot_be_cyclic_is_refused(options, message):
    X, y, _ = hours()
    frame = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 0.5, "u", "v")})
    with pytest.raises(ValueError, match=message):
        mp.AdditiveSplineCV(**options).fit(frame, y)
