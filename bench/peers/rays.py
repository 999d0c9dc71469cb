"""Cross-validation over a grid, for libraries that solve one ray of it at a time.

A ray is a set of candidates that are multiples of each other: a path with penalty factors.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from bench.problem import Array, Problem, Report

# (M, J) decreasing, proportional penalties -> coefficients (M, p) and intercepts (M,)
RaySolver = Callable[[Array], tuple[Array, Array]]
# Prepares training rows once for all rays: the problem, X, y and a tolerance.
Prepare = Callable[[Problem, Array, Array, float], RaySolver]
# The mean loss at a linear predictor.
Loss = Callable[[Array], float]


def factors(problem: Problem, lambdas: Array) -> Array:
    """Each column's penalty, as a multiple of the first group's."""
    return (lambdas[0] / lambdas[0, 0])[problem.groups]


def _members(problem: Problem) -> list[Array]:
    return [np.flatnonzero(problem.rays == ray) for ray in np.unique(problem.rays)]


def cross_validate(prepare: Prepare, problem: Problem, tol: float) -> Report:
    """Score every candidate on every fold, then refit along the best one's ray, down to it."""
    X, y, rays = problem.X, problem.y, _members(problem)
    losses = np.zeros(len(problem.lambdas))
    for train, validation in problem.splits:
        solve = prepare(problem, X.T.take(train, axis=1).T, y[train], tol)
        X_validation, y_validation = X[validation], y[validation]
        for ray in rays:
            coefs, intercepts = solve(problem.lambdas[ray])
            link = coefs @ X_validation.T + intercepts[:, None]
            if problem.family == "binomial":
                losses[ray] += np.mean(np.logaddexp(0, link) - y_validation * link, axis=1)
            else:
                losses[ray] += np.mean((y_validation - link) ** 2, axis=1)
    best = losses.argmin()
    ray = rays[problem.rays[best]]
    prepare(problem, X, y, tol)(problem.lambdas[ray[ray <= best]])
    return lambda: {"lambdas": problem.lambdas[best]}


def cross_validate_cox(
    problem: Problem, solve: Callable[[Any, int], Array], loss_of: Callable[[Array], Loss]
) -> Report:
    """For one ray. `solve` fits its first so many candidates on some rows, or on all for None.

    A fold is scored against its training rows.
    """
    y, losses = problem.y, np.zeros(len(problem.lambdas))
    whole = loss_of(y)
    for train, _ in problem.splits:
        own, links = loss_of(y[train]), solve(train, len(losses)) @ problem.X.T
        losses += [len(y) * whole(eta) - len(train) * own(eta[train]) for eta in links]
    best = int(losses.argmin())
    solve(None, best + 1)
    return lambda: {"lambdas": problem.lambdas[best]}


def path(prepare: Prepare, problem: Problem, tol: float) -> Report:
    """Fit every candidate on all rows."""
    solve = prepare(problem, problem.X, problem.y, tol)
    coefs = np.empty((len(problem.lambdas), problem.X.shape[1]))
    intercepts = np.empty(len(coefs))
    for ray in _members(problem):
        coefs[ray], intercepts[ray] = solve(problem.lambdas[ray])
    return lambda: {"coefs": coefs, "intercepts": intercepts}
