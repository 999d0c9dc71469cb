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
    """A Cox workload has one ray, and each fold is scored against its training rows."""
    if problem.family != "cox":
        return rays.cross_validate(prepare, problem, tol)
    X, y, losses = problem.X, problem.y, np.zeros(len(problem.lambdas))
    whole = _glm(problem, y)
    for train, _ in problem.splits:
        coefs, _ = prepare(problem, X.T.take(train, axis=1).T, y[train], tol)(problem.lambdas)
        own = _glm(problem, y[train])
        losses += [len(y) * whole.loss(e) - len(train) * own.loss(e[train]) for e in coefs @ X.T]
    best = int(losses.argmin())
    prepare(problem, X, y, tol)(problem.lambdas[: best + 1])
    return lambda: {"lambdas": problem.lambdas[best]}


path = partial(rays.path, prepare)
