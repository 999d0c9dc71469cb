"""Valid spline inputs of the kinds that have broken similar libraries."""

import numpy as np
import pytest

import multipen as mp
import reference
from catalogue import (
    ADDITIVE,
    ADDITIVE_GIVEN,
    ADDITIVE_TUNED,
    assert_close,
    build,
    each,
    eta,
    family_of,
    problem,
)

both_bases = pytest.mark.parametrize("n_knots", [6, "all"])


@each(ADDITIVE_GIVEN)
@both_bases
def test_duplicated_spline_terms_halve_the_penalty(kind, n_knots):
    X, y = problem(kind, p=2)
    twice = build(kind, lambdas=2e-3, n_knots=n_knots).fit(np.c_[X, X], y)
    once = build(kind, lambdas=1e-3, n_knots=n_knots).fit(X, y)
    assert_close(eta(twice, np.c_[X, X]), eta(once, X), 1e-4)


@each(ADDITIVE_GIVEN)
def test_residuals_are_orthogonal_to_a_spline_with_no_penalty(kind):
    X, y = problem(kind, 200)
    model = build(kind, lambdas=[1, 0, 1, 1]).fit(X, y)
    residuals = y - reference.MEANS[family_of(kind)](eta(model, X))
    assert_close(residuals @ np.c_[X, model.predict_terms(X)[:, 1]], 0, 1e-5)


@each(ADDITIVE)
@both_bases
def test_one_spline_beside_a_constant(kind, n_knots):
    X, y = problem(kind)
    x, wider = X[:, [1]], np.c_[X[:, 1], np.ones(80)]
    model = build(kind, n_knots=n_knots)
    expected = model.fit(x, y).mean_band(x).upper
    assert_close(model.fit(wider, y).mean_band(wider).upper, expected, 1e-2)


@both_bases
def test_tied_spline_inputs_equal_the_weighted_fit_to_the_means(n_knots):
    X, y = problem(mp.AdditiveSpline)
    values, which, counts = np.unique(X[:, 1].round(1), return_inverse=True, return_counts=True)
    model, grid = mp.AdditiveSpline(1e-4, n_knots=n_knots), np.linspace(-3, 3, 30)[:, None]
    expected = model.fit(values[:, None], np.bincount(which, y) / counts, counts).predict(grid)
    assert_close(model.fit(values[which, None], y).predict(grid), expected, 1e-9)


@each(ADDITIVE)
@both_bases
@pytest.mark.parametrize("p", [1, 2])
def test_spline_inputs_that_all_but_tie(kind, n_knots, p):
    X, y = problem(kind)
    tied = X[:, 2 - p : 2].round(1)
    near = tied + 1e-13 * (np.arange(80) % 3)[:, None]
    model = build(kind, n_knots=n_knots)
    assert_close(eta(model.fit(near, y), tied), eta(model.fit(tied, y), tied), 1e-3)


@each(ADDITIVE)
@both_bases
def test_spline_inputs_in_other_units(kind, n_knots):
    X, y = problem(kind, p=2)
    moved = X * [1e-20, -1e3] + [0, 1.7e9]
    model = build(kind, n_knots=n_knots)
    assert_close(eta(model.fit(moved, y), moved), eta(model.fit(X, y), X), 1e-3)


@each(ADDITIVE)
@both_bases
def test_spline_terms_with_few_values(kind, n_knots):
    X, y = problem(kind)
    X = np.c_[np.ones(80), X[:, 0] > 0, np.digitize(X[:, 1], [-1, 1]), np.arange(80) % 4]
    model = build(kind, n_knots=n_knots).fit(X, y)
    assert [len(knots) for knots in model.knots_] == [1, 2, 3, 4]
    assert (model.edf_ <= np.arange(4) + 1e-6).all()
    assert_close(model.predict_terms(X).sum(axis=1) + model.intercept_, eta(model, X))


@each(ADDITIVE)
@both_bases
def test_splines_continue_in_a_straight_line(kind, n_knots):
    X, y = problem(kind)
    x = X[:, [1]]
    model = build(kind, n_knots=n_knots).fit(x, y)
    for end, outward in (x.min(), -1), (x.max(), 1):
        steps = outward * np.array([-1e-5, 0, 1e-5, 1, 1e3])
        slopes = np.diff(eta(model, end + steps[:, None])) / np.diff(steps)
        assert_close(slopes, slopes[0])


@each(ADDITIVE_GIVEN)
@both_bases
@pytest.mark.parametrize("p", [1, 3])
def test_a_huge_spline_penalty_gives_the_straight_fit(kind, n_knots, p):
    X, y = problem(kind)
    X = X[:, :p]
    coef, intercept = reference.linear_fit(X, y, [0] * p, family=family_of(kind))
    model = build(kind, lambdas=1e16, n_knots=n_knots).fit(X, y)
    assert_close(eta(model, 2 * X), 2 * X @ coef + intercept)


@each(ADDITIVE_TUNED)
def test_every_term_linear(kind):
    X, y = problem(kind)
    coef, intercept = reference.linear_fit(X, y, [0] * 4, family=family_of(kind))
    assert_close(eta(kind(linear=range(4)).fit(X, y), X), X @ coef + intercept)
