"""A penalty on each term's line, so that terms can vanish."""

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline

import multipen as mp
from catalogue import ADDITIVE, CLASSIFIERS, assert_close, each


def three_of_many(n, n_terms, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, n_terms))
    mean = np.sin(2 * np.pi * X[:, 0]) + 2 * X[:, 1] + 8 * (X[:, 2] - 0.5) ** 2
    return X, mean + rng.normal(size=n), mean


def mixed():
    X, y, _ = three_of_many(200, 4)
    columns = {"a": X[:, 0], "b": 1.0 * (X[:, 1] > 0.5), "c": X[:, 2], "flat": np.ones(200)}
    return pd.DataFrame(columns | {"kind": np.where(X[:, 3] > 0.5, "u", "v"), "z": X[:, 3]}), y


def test_it_minimises_the_objective():
    X, y, _ = three_of_many(150, 3)
    model = mp.AdditiveSpline([1e-4, 0.05], n_knots=7, select=True).fit(X[:, :1], y)
    u, knots = ((v - X[:, 0].min()) / np.ptp(X[:, 0]) for v in (X[:, 0], model.knots_[0]))
    basis, widths = CubicSpline(knots, np.eye(7), bc_type="natural"), np.diff(knots)[:, None]
    bends = basis(knots[:-1, None] + widths * (0.5 + np.array([-1, 1]) / 12**0.5), 2)
    roughness = np.einsum("ij,ijk,ijl->kl", np.tile(widths / 2, 2), bends, bends)
    slope = np.polyfit(knots, np.eye(7), 1)[0]
    Z = basis(u)
    hessian = Z.T @ Z / 150 + 1e-4 * roughness + 0.05 * np.outer(slope, slope)
    smoother = Z @ np.linalg.solve(hessian, Z.T / 150)
    assert_close(model.predict(X[:, :1]), smoother @ y, 1e-9)
    assert_close(model.edf_, np.trace(smoother) - 1)


def test_idle_terms_vanish_and_the_risk_falls():
    risks, idle = np.zeros(2), []
    for seed in range(3):
        X, y, mean = three_of_many(400, 20, seed)
        models = [mp.AdditiveSplineCV(select=select).fit(X, y) for select in (False, True)]
        risks += [np.mean((model.predict(X) - mean) ** 2) for model in models]
        idle += list(models[1].edf_[3:])
        assert models[1].edf_[:3].min() > 0.8
    assert np.median(idle) < 0.1
    assert risks[1] < 0.8 * risks[0]


@each(ADDITIVE)
def test_every_kind_of_term_is_named_and_summarised(kind):
    X, y = mixed()
    model = kind(select=True, linear=["z"], cyclic={"c": (0, 1)})
    model.fit(X, y > y.mean() if kind in CLASSIFIERS else y)
    assert list(model.feature_groups_)[5:] == ["a (line)", "b (line)", "flat (line)"]
    assert model.line_groups_.tolist() == [5, 6, -1, 7, -1, -1]
    assert model.summary().columns["line penalty"][:3] == [*model.lambdas_[5:7], 0]
    assert np.isfinite(model.term_bands(X).upper).all()
    assert model.edf_[3] < 1e-6


def test_reports_and_plots_go_by_term():
    X, y = mixed()
    model = mp.AdditiveSplineCV(select=True, cyclic={"c": (0, 1)}, n_knots=8)
    report = mp.group_importance(model, X, y, cv=3, groups=np.arange(200) // 2)
    assert report.groups == list(X)
    assert report.useful[0]
    assert not report.useful[3:].any()
    assert mp.plot.validation(model.fit(X, y), X=X, y=y).lines
    assert len(mp.plot.penalties(model).get_yticks()) == len(model.lambdas_)


def test_an_infinite_pair_removes_a_term():
    X, y, _ = three_of_many(100, 3)
    model = mp.AdditiveSpline([1e-4, 1e-4, np.inf, 0, 0, np.inf], select=True).fit(X, y)
    assert_close(model.predict(X), mp.AdditiveSpline(1e-4).fit(X[:, :2], y).predict(X[:, :2]))


@pytest.mark.parametrize("options", [{"n_knots": "all"}, {"slope_penalty": 1}, {"select": "yes"}])
def test_what_does_not_go_with_it_is_refused(options):
    with pytest.raises(ValueError, match="select"):
        mp.AdditiveSplineCV(**{"select": True} | options).fit(*three_of_many(50, 3)[:2])
