"""The core with a loss whose Hessian is not diagonal, and with penalties that overlap."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from multipen._backend.evaluator import HESSIAN, VALUE
from multipen._runtime.native import core

N, P = 60, 6
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N, P))
WEIGHTS = RNG.uniform(0.5, 2, N)
TRAIN, HELD = np.arange(45), np.arange(45, N)
LAMBDAS = np.array([0.02, 0.05])
EXIT = np.ceil(4 * RNG.exponential(np.exp(-X[:, 0])))
# Entry, exit, event and stratum, with heavy ties.
SURVIVAL = np.c_[np.floor(EXIT * RNG.random(N) ** 3), EXIT, RNG.random(N) < 0.7, np.arange(N) % 2]
GROUPS = np.eye(2)[np.arange(P) % 2]
OVERLAPPING = np.array([[1, 0], [2, 0.5], [0, 1], [3, 0.1], [0, 0], [1, 1]])


def cox_deviance(eta, rows):
    """Efron's, by its definition, less its infimum."""
    entry, exit_, event, stratum = SURVIVAL[rows].T
    weights, eta, total = WEIGHTS[rows], eta[rows], 0.0
    for time, layer in set(zip(exit_[event > 0], stratum[event > 0], strict=True)):
        at_risk = (stratum == layer) & (entry < time) & (time <= exit_)
        tied = at_risk & (exit_ == time) & (event > 0)
        gone, risks = np.arange(tied.sum()) / tied.sum(), weights * np.exp(eta)
        sums = risks[at_risk].sum() - gone * risks[tied].sum()
        least = weights[tied].sum() * (1 - gone)
        total += weights[tied].mean() * np.log(sums / least).sum() - weights[tied] @ eta[tied]
    return 2 * total


def surface(family, form, factors, l1_ratio=0.0):
    coefficients, parameters = np.nonzero(factors)
    entries = factors[coefficients, parameters]
    parts = l1_ratio * entries, (1 - l1_ratio) * entries
    penalty = core.Penalty(P + 1, 2, coefficients + 1, parameters, *parts, np.empty(0))
    model = core.Model(penalty, True, np.inf, 0.0, 10_000, 0.0, np.empty(0))
    response = core.Response(family, np.nan, SURVIVAL if family == "cox" else EXIT[:, None])
    design = core.dense_design(X, np.zeros(P), np.ones(P), True)
    split = core.Split(*(core.RowSet(rows, np.empty(0)) for rows in (TRAIN, HELD)))
    rows = core.Rows(design, response, WEIGHTS, np.zeros(N), np.zeros(N))
    return core.row_surface(form, model, rows, [split], [], False, 1)


def differences(function):
    shifts = np.exp(1e-4 * np.eye(2))
    return np.array([(function(LAMBDAS * s) - function(LAMBDAS / s)) / 2e-4 for s in shifts])


@pytest.mark.parametrize(
    ("form", "factors"),
    [("primal", GROUPS), ("kernel", GROUPS), ("row_net", GROUPS), ("primal", OVERLAPPING)],
)
def test_a_cox_fit_and_its_score_match_the_definition(form, factors):
    def objective(theta):
        misfit = cox_deviance(X @ theta, TRAIN) / WEIGHTS[TRAIN].sum()
        return misfit + factors @ LAMBDAS @ theta**2

    expected = minimize(objective, np.zeros(P), jac="3-point", tol=1e-10).x
    folds = surface("cox", form, factors)
    assert_allclose(folds.coefficients(LAMBDAS[:, None], [0], [0], 1)[0][1:, 0], expected, 0, 1e-6)
    added = cox_deviance(X @ expected, np.arange(N)) - cox_deviance(X @ expected, TRAIN)
    loss = folds.losses(LAMBDAS[:, None], [0], [0], 1, None)[0].item()
    assert loss == pytest.approx(added / WEIGHTS[HELD].sum(), rel=1e-6)


CASES = [("primal", GROUPS), ("kernel", GROUPS), ("primal", OVERLAPPING)]


@pytest.mark.parametrize("family", ["cox", "poisson", "gaussian"])
@pytest.mark.parametrize(
    ("form", "factors", "l1_ratio"),
    [*((*case, 0) for case in CASES), ("row_net", GROUPS, 0.5), ("row_net", OVERLAPPING, 0)],
)
def test_held_out_derivatives_match_differences(family, form, factors, l1_ratio):
    folds = surface(family, form, factors, l1_ratio)

    def at(lambdas, order=1):
        return folds.derivatives(lambdas, [0], np.ones(1), [0], order, 1)

    assert_allclose(at(LAMBDAS).gradient[:, 0], differences(field_of(at, "losses"))[:, 0], 1e-4)
    assert_allclose(at(LAMBDAS, HESSIAN).hessian, differences(field_of(at, "gradient")), 0, 1e-4)


def field_of(evaluate, field):
    return lambda lambdas: np.ravel(getattr(evaluate(lambdas), field))


@pytest.mark.parametrize("family", ["cox", "poisson", "gaussian"])
@pytest.mark.parametrize(("form", "factors"), CASES)
def test_evidence_derivatives_match_differences(family, form, factors):
    folds = surface(family, form, factors)

    def at(lambdas, order=1):
        return folds.evidence(lambdas, 0, [0], order, 1)

    for value, slope in ("misfit", "misfit_gradient"), ("log_determinant", "determinant_gradient"):
        expected = differences(field_of(lambda lambdas: at(lambdas, VALUE), value))
        assert_allclose(getattr(at(LAMBDAS), slope), expected, 1e-5)
    found = at(LAMBDAS, HESSIAN)
    assert_allclose(found.misfit_hessian, differences(field_of(at, "misfit_gradient")), 0, 1e-5)
    if family == "gaussian" and form == "primal":
        expected = differences(field_of(at, "determinant_gradient"))
        assert_allclose(found.determinant_hessian, expected, 0, 1e-6)
