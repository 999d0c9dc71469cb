"""adelie: `grpnet` on each fold, since `cv_grpnet` does not take a grid."""

from functools import partial
from typing import Any

import adelie
import numpy as np

from bench.machine import thread_count
from bench.peers import rays
from bench.problem import Array, Problem, Report

PACKAGES = ("adelie",)


def _glm(problem: Problem, y: Array) -> Any:
    if problem.family == "cox":
        return adelie.glm.cox(np.zeros(len(y)), y[:, 0].copy(), y[:, 1].copy())
    return getattr(adelie.glm, problem.family)(y)


def prepare(problem: Problem, X: Array, y: Array, tol: float) -> rays.RaySolver:
    """A solver for these training rows."""
    matrix = adelie.matrix.dense(X, n_threads=thread_count())
    glm = _glm(problem, y)

    def solve(lambdas: Array) -> tuple[Array, Array]:
        state = adelie.grpnet(
            matrix,
            glm,
            alpha=problem.l1_ratio,
            penalty=rays.factors(problem, lambdas),
            lmda_path=lambdas[:, 0].copy(),
            tol=tol,
            irls_tol=min(tol, 1e-7),
            max_iters=10**7,
            early_exit=False,
            intercept=problem.family != "cox",
            progress_bar=False,
            n_threads=thread_count(),
        )
        return state.betas.toarray(), state.intercepts

    return solve


def cross_validate(problem: Problem, tol: float) -> Report:
    """Search the grid and refit."""
    if problem.family != "cox":
        return rays.cross_validate(prepare, problem, tol)

    def solve(rows: Any, size: int) -> Array:
        X, y = problem.X, problem.y
        if rows is not None:
            X, y = X.T.take(rows, axis=1).T, y[rows]
        return prepare(problem, X, y, tol)(problem.lambdas[:size])[0]

    return rays.cross_validate_cox(problem, solve, lambda y: _glm(problem, y).loss)


path = partial(rays.path, prepare)
