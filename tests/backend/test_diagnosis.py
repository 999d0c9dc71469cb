"""Warnings about the columns that no penalty holds: separation, and near dependence."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

import multipen as mp
from catalogue import ALL, CLASSIFIERS, LINEAR, REGRESSORS, build, each, problem
from multipen._backend.status import Status
from multipen._estimators.warn import Circumstances, warn_about

ROWS = np.arange(200)
pytestmark = pytest.mark.filterwarnings("error")


def framed(kind):
    X, y = problem(kind, 200, family="poisson" if kind in REGRESSORS else None)
    return pd.DataFrame(X, columns=["age", "dose", "u", "v"]), y


def model(kind, free, **options):
    return build(kind, unpenalized=free, linear=free, tol=1e-6, **{"family": "poisson"} | options)


@each(ALL)
@pytest.mark.parametrize("size", [1, 12])
def test_a_level_with_one_outcome_is_named(kind, size):
    X, y = framed(kind)
    X["v"] = np.where(ROWS % 2, "a", "b")
    model(kind, ["age", "v"]).fit(X, y)
    X.loc[np.flatnonzero(y == 0)[:size], "v"] = "rare"
    with pytest.warns(ConvergenceWarning, match=r"separates .* through '(v|v=rare)',"):
        model(kind, ["age", "v"]).fit(X, y)


@each(ALL)
def test_columns_that_separate_only_together_are_named(kind):
    X, y = framed(kind)
    X["v"] = X.u + (y == 0) * (ROWS % 5 == 0)
    with pytest.warns(ConvergenceWarning, match="through 'u', 'v',"):
        model(kind, ["age", "u", "v"]).fit(X, y)
    # One row the other way makes the fit finite, unless it has no weight.
    against = np.flatnonzero(y > 0)[0]
    X.loc[against, "v"] += 1
    model(kind, ["age", "u", "v"], cv=[(ROWS, ROWS)]).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="through 'u', 'v',"):
        model(kind, ["age", "u", "v"]).fit(X, y, against != ROWS)


@each(CLASSIFIERS)
def test_a_strong_effect_is_no_separation(kind):
    X, _ = framed(kind)
    y = X.age + 0.1 * np.random.default_rng(1).logistic(size=200) > 0
    model(kind, ["age", "u"]).fit(X, y)


def test_zero_penalties_on_a_path_and_the_lines_of_exact_splines():
    X, _ = framed(mp.MultiGroupLogistic)
    with pytest.warns(ConvergenceWarning, match="through 'column 1',"):
        mp.MultiGroupLogistic().path(X.to_numpy(), X.dose > 0, [1, 0])
    with pytest.warns(ConvergenceWarning, match="through 'dose',"):
        mp.AdditiveSplineClassifier(n_knots="all").fit(X, X.dose > 0)


@each(ALL)
@pytest.mark.parametrize("difference", [1e-8, 1e-11])
def test_nearly_dependent_columns_are_named(kind, difference):
    X, y = problem(kind, 200)
    X[:, 3] = X[:, 2] + difference * X[:, 3]
    forms = [X] + [sparse.csr_array(X)] * (kind in LINEAR)
    forms += [da.from_array(X, 70)] * (kind in LINEAR and kind in REGRESSORS)
    for x in forms:
        with pytest.warns(LinAlgWarning, match="columns 'column 2', 'column 3' are nearly"):
            model(kind, [0, 2, 3], family="gaussian").fit(x, y)


@each(ALL)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exact_dependence_is_ordinary(kind, dtype):
    X, y = problem(kind, 3000)
    shifted = X[:, :2] + (1e6 if dtype == np.float64 else 0)
    levels = np.eye(3)[np.arange(3000) % 3]
    X = np.c_[shifted, shifted @ [0.1, 0.3], levels, np.ones(3000), X[:, 2]].astype(dtype)
    model(kind, range(7), family="gaussian", feature_groups=None).fit(X, y)


@each([mp.MultiGroupRidge, mp.MultiGroupElasticNet])
def test_a_polynomial_beyond_working_precision(kind):
    x = np.linspace(-9, -3, 82)
    with pytest.warns(LinAlgWarning, match="nearly dependent"):
        kind(0).fit(np.vander(x, 11)[:, :-1], np.cos(4 * x))
    kind(0).fit(np.vander(x, 4)[:, :-1], np.cos(4 * x))


@each(ALL)
def test_a_shortfall_advises_only_what_the_model_has(kind):
    fitted = build(kind)._problem(*problem(kind), None, None)
    with pytest.warns(ConvergenceWarning, match="stopped short") as caught:
        warn_about(Status(gap=0.1), Circumstances.of(fitted))
    message = str(caught[0].message)
    assert ("max_iter" in message) == ("duality" in message) == (fitted.settings.l1_ratio > 0)
