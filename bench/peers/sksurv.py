"""scikit-survival: a Coxnet path per fold, for workloads with one penalty."""

from typing import Any

import numpy as np
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.util import Surv

from bench.likelihoods import cox
from bench.peers import rays
from bench.problem import Array, Problem, Report

PACKAGES = ("scikit-survival",)


def _coefs(problem: Problem, rows: Any, alphas: Array, tol: float) -> Array:
    """It stops once the fit no longer improves, and its last fit then stands for the rest."""
    y = Surv.from_arrays(problem.y[rows, 1] > 0, problem.y[rows, 0])
    model = CoxnetSurvivalAnalysis(
        alphas=alphas, l1_ratio=problem.l1_ratio, tol=tol, max_iter=10**8
    )
    coefs = model.fit(problem.X[rows], y).coef_
    return np.pad(coefs, ((0, 0), (0, len(alphas) - coefs.shape[1])), "edge")


def cross_validate(problem: Problem, tol: float) -> Report:
    """Search the grid and refit."""

    def solve(rows: Any, size: int) -> Array:
        return _coefs(problem, slice(None) if rows is None else rows, problem.axis[:size], tol).T

    return rays.cross_validate_cox(problem, solve, lambda y: lambda eta: cox(y, eta)[0])


def path(problem: Problem, tol: float) -> Report:
    """Fit every candidate on all rows."""
    coefs = _coefs(problem, slice(None), problem.axis, tol)
    return lambda: {"coefs": coefs.T, "breslow": np.ones(1)}
