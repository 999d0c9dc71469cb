"""An infinite penalty gives the fit without its group, in every solver form."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import multipen as mp
from catalogue import ADDITIVE_GIVEN, assert_close, build, each, eta, folds, problem
from multipen._backend.forms import Form

Ridge, Net, Logistic = mp.MultiGroupRidge, mp.MultiGroupElasticNet, mp.MultiGroupLogistic


@pytest.mark.parametrize(
    ("kind", "n", "p", "options", "cv", "form"),
    [
        (Ridge, 80, 6, {}, 4, Form.GRAM_RIDGE),
        (Ridge, 80, 6, {}, "loo", Form.PRIMAL),
        (Ridge, 30, 90, {}, 4, Form.KERNEL),
        (Ridge, 30, 90, {}, "loo", Form.KERNEL),
        (Ridge, 2100, 2400, {}, 2, Form.ITERATIVE),
        (Net, 80, 6, {}, 4, Form.GRAM_NET),
        (Net, 80, 30, {"l1_ratio": 1}, 4, Form.GRAM_NET),
        (Net, 30, 90, {}, 4, Form.ROW_NET),
        (Logistic, 80, 6, {}, 4, Form.PRIMAL),
        (Logistic, 30, 90, {}, 4, Form.KERNEL),
        (Logistic, 80, 6, {"l1_ratio": 0.5}, 4, Form.ROW_NET),
    ],
)
def test_a_group_is_switched_off(kind, n, p, options, cv, form):
    X, y = problem(kind, n, p)
    X = sparse.csc_array(X * (X > 2.5)) if n > 1000 else X
    groups = np.arange(p) % 3
    kept = groups != 1
    whole = build(kind, feature_groups=groups, lambdas=[0.05, np.inf, 0.1], **options)
    rest = build(kind, feature_groups=groups[kept], lambdas=[0.05, 0.1], **options)
    whole.fit(X, y)
    rest.fit(X[:, kept], y)
    assert whole.lambdas_[1] == np.inf
    assert not whole.coef_[~kept].any()
    assert_close(eta(whole, X), eta(rest, X[:, kept]), 1e-5)

    cv = cv if cv == "loo" else folds(n, cv)
    surface = mp.ValidationSurface(whole, X, y, cv)
    without = mp.ValidationSurface(rest, X[:, kept], y, cv)
    assert surface._evaluator.form == form
    points = np.geomspace(1, 0.05, 2 if n > 1000 else 24)[:, None] * [1, np.inf, 2]
    mixed = np.r_[points, np.minimum(points, 0.3), [[np.inf] * 3]]
    losses, path = surface.losses(mixed), whole.path(X, y, mixed)
    assert_close(losses[: len(points)], without.losses(points[:, ::2]), 1e-5)
    assert_close(losses[len(points) : -1], surface.losses(mixed[len(points) : -1]), 1e-5)
    assert np.isfinite(losses).all()
    expected = rest.path(X[:, kept], y, points[:, ::2]).coefs
    assert_close(path.coefs[: len(points), kept], expected, 1e-4)
    assert not path.coefs[: len(points), ~kept].any()
    assert not path.coefs[-1].any()
    loss, gradient = surface.loss_and_gradient(points[-1])
    expected, slopes = without.loss_and_gradient(points[-1, ::2])
    assert_close([loss, *gradient], [expected, slopes[0], 0, slopes[1]], 1e-4)


@each(ADDITIVE_GIVEN)
@pytest.mark.parametrize(("n_knots", "n"), [(6, 80), ("all", 80), ("all", 1600)])
@pytest.mark.parametrize("n_curves", [1, 2])
def test_a_category_vanishes_and_a_spline_leaves_its_line(kind, n_knots, n, n_curves):
    X, y = problem(kind, n)
    frame = pd.DataFrame({"site": np.where(X[:, 2] > 0, "a", "b"), "u": X[:, 0], "v": X[:, 1]})
    frame = frame.iloc[:, : n_curves + 1]
    rest = frame.drop(columns="site")
    penalties = [np.inf, np.inf, 1e-3][: n_curves + 1]
    whole = kind(penalties, n_knots=n_knots).fit(frame, y)
    line = kind(penalties[2:], n_knots=n_knots, linear=["u"]).fit(rest, y)
    assert_close(eta(whole, frame), eta(line, rest), 1e-5)
    assert not whole.predict_terms(frame)[:, 0].any()
    assert_close(whole.edf_[:2], [0, 1])
    assert_close(whole.mean_band(frame).upper, line.mean_band(rest).upper, 1e-5)
    losses = mp.ValidationSurface(whole, frame, y, folds(n)).losses([penalties])
    assert_close(
        losses, mp.ValidationSurface(line, rest, y, folds(n)).losses([penalties[2:]]), 1e-5
    )
