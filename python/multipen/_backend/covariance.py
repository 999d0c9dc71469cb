"""The posterior covariance of an additive fit whose loss has a Hessian that is not diagonal.

The solvers factor a diagonal stand-in for that Hessian, whose inverse would make bands too narrow.
"""

import numpy as np

from multipen._backend.evaluator import Evaluator
from multipen._backend.noise import is_evenly_weighted
from multipen._backend.problem import Problem
from multipen._runtime.interrupts import interruptible
from multipen._runtime.native import Array

# Columns are taken this many entries at a time, which is 32 MB.
_BLOCK_ENTRIES = 2**22
# The coefficients of all classes are inverted together up to this number.
_MOST_JOINT_COEFFICIENTS = 4000
# This share of its diagonal is added to a Hessian, so that one with dependent columns inverts.
_JITTER = 1e-12


def _inverse(hessian: Array) -> Array:
    """With zeros for a column that is all zero."""
    used = hessian.diagonal() > 0
    lifted = hessian + np.diag(_JITTER * hessian.diagonal() + ~used)
    return np.asarray(interruptible(2.0 * len(used) ** 3, np.linalg.inv, lifted) * used)


def _cox(problem: Problem, eta: Array, penalties: Array, threads: int) -> Array:
    """The intercept is fixed by convention, and has no variance."""
    data, design, size = problem.data, problem.design.native(), len(penalties)
    response, hessian = problem.family.native(data.y), np.diag(penalties)
    units = np.eye(size)
    for some in np.array_split(np.arange(size), min(size, size * len(eta) // _BLOCK_ENTRIES + 1)):
        images = response.hessian_times(
            eta[:, 0], data.weights, design.times(units[:, some], threads)
        )
        hessian[:, some] += design.transpose_times(images, threads)
    # The core adds a term along the intercept, which this takes out again.
    hessian = hessian[1:, 1:] - np.outer(hessian[1:, 0], hessian[0, 1:]) / hessian[0, 0]
    return np.pad(_inverse(hessian), (1, 0))[None]


def _multinomial(problem: Problem, eta: Array, penalties: Array, threads: int) -> Array:
    """That of each class's coefficients, which sum to zero over the classes."""
    design, size, n_classes = problem.design.native(), len(penalties), eta.shape[1]
    shares, p = problem.data.weights / problem.data.weights.sum(), problem.family.link.mean(eta)
    contrasts = np.linalg.qr(np.eye(n_classes)[:, 1:] - 1 / n_classes)[0]
    means = p @ contrasts
    hessian = np.zeros((n_classes - 1, size, n_classes - 1, size))
    for a, b in zip(*np.tril_indices(n_classes - 1), strict=True):
        weights = shares * (p @ (contrasts[:, a] * contrasts[:, b]) - means[:, a] * means[:, b])
        hessian[a, :, b] = hessian[b, :, a] = design.gram(weights, threads) + (a == b) * np.diag(
            penalties
        )
    inverse = _inverse(hessian.reshape((n_classes - 1) * size, -1)).reshape(hessian.shape)
    return np.asarray(np.einsum("ka,aibj,kb->kij", contrasts, inverse, contrasts, optimize=True))


def _holds(problem: Problem) -> bool:
    """Whether the rows are as informative as the likelihood takes them to be."""
    data, family = problem.data, problem.family
    if not is_evenly_weighted(problem):
        return False
    if family.is_relative:
        # The rows of one subject are no further evidence of one another, unless events recur.
        return data.groups is None or np.bincount(data.groups, data.response.outcomes).max() <= 1
    n_coefficients = family.n_predictors * problem.design.n_columns
    return data.groups is None and n_coefficients <= _MOST_JOINT_COEFFICIENTS


def joint_covariance(evaluator: Evaluator, lambdas: Array, eta: Array) -> Array:
    """For each column of the fit `eta`. It is NaN where the model gives none."""
    problem = evaluator.problem
    penalties = problem.design.penalty.weights(lambdas).astype(np.float64)
    if not _holds(problem):
        return np.full((eta.shape[1], len(penalties), len(penalties)), np.nan)
    invert = _cox if problem.family.is_relative else _multinomial
    return invert(problem, eta, penalties, evaluator.threads) / problem.data.sample_size()


def require_covariance(covariance: Array) -> None:
    if np.isnan(covariance).all():
        raise ValueError(
            "this fit has no bands: a Cox or multinomial model gives them only for equal or "
            "frequency weights and no groups, except for a Cox model's subjects with at most one "
            f"event each, and for up to {_MOST_JOINT_COEFFICIENTS} coefficients in all classes"
        )
