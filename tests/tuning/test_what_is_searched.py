"""The ranges and candidates that a tuned model reports, and targets that must not affect others."""

import numpy as np
import pytest

import multipen as mp
from catalogue import EVERY_ADDITIVE, EVERY_TUNED, among, assert_close, build, each, problem


@each(EVERY_TUNED)
def test_the_range_holds_the_penalties_of_one_standard_error_on_a_grid(kind):
    grid = [[1e-6, 1e-5]] * (4 if kind in EVERY_ADDITIVE else 2)
    model = build(kind, grid=grid, rule="1se").fit(*problem(kind))
    low, high = model.lambda_range_
    assert ((low <= model.lambdas_) & (model.lambdas_ <= high * (1 + 1e-12))).all()


@each(among(EVERY_TUNED, EVERY_ADDITIVE))
def test_idle_penalties_do_not_multiply_a_grid(kind):
    X, y = problem(kind, p=12)
    model = build(kind, grid=5).fit(np.c_[X[:, :2], X[:, 2:] > 0], y)
    assert len(model.cv_results_["lambdas"]) == 25


@each([mp.MultiGroupRidgeCV, mp.AdditiveSplineCV])
@pytest.mark.parametrize("criterion", ["auto", "reml"])
@pytest.mark.parametrize("scale", [0, 1e-170, 1e150])
def test_a_target_with_no_usable_likelihood_leaves_the_others(kind, criterion, scale):
    X, y = problem(kind)
    together = build(kind, criterion=criterion).fit(X, np.c_[y, scale * y]).predict(X)
    assert_close(together[:, 0], build(kind, criterion=criterion).fit(X, y).predict(X), 1e-4)
