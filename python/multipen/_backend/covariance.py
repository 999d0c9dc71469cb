"""The posterior covariance of an additive fit whose loss has a Hessian that is not diagonal.

The solvers factor a diagonal stand-in for that Hessian, whose inverse would make bands too narrow.
Only eliminated levels keep the stand-in, for how they follow the other coefficients and for their
own noise: each has too small a share of the rows for the difference to matter.
"""

import numpy as np

from multipen._backend.evaluator import Evaluator
from multipen._backend.levels import Covariance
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


def _cox(problem: Problem, eta: Array, penalty: Array, guess: Covariance, threads: int) -> Array:
    """The core adds a term along the constant η, which changes no centred term's variance."""
    data, design, size = problem.data, problem.design.native(), len(penalty)
    response, hessian, directions = (
        problem.family.native(data.y),
        penalty.copy(),
        guess.directions(),
    )
    for some in np.array_split(np.arange(size), min(size, size * len(eta) // _BLOCK_ENTRIES + 1)):
        images = response.hessian_times(
            eta[:, 0], data.weights, design.times(directions[:, some], threads)
        )
        hessian[:, some] += directions.T @ design.transpose_times(images, threads)
    return _inverse(hessian)[None]


def _multinomial(
    problem: Problem, eta: Array, penalty: Array, guess: Covariance, threads: int
) -> Array:
    """That of each class's coefficients, which sum to zero over the classes."""
    design, size, n_classes = problem.design.native(), len(penalty), eta.shape[1]
    shares, p = problem.data.weights / problem.data.weights.sum(), problem.family.link.mean(eta)
    contrasts = np.linalg.qr(np.eye(n_classes)[:, 1:] - 1 / n_classes)[0]
    means = p @ contrasts
    hessian = np.zeros((n_classes - 1, size, n_classes - 1, size))
    for a, b in zip(*np.tril_indices(n_classes - 1), strict=True):
        weights = shares * (p @ (contrasts[:, a] * contrasts[:, b]) - means[:, a] * means[:, b])
        block = guess.project(design.gram(weights, threads)) + (a == b) * penalty
        hessian[a, :, b] = hessian[b, :, a] = block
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
    n_coefficients = family.n_predictors * problem.design.n_dense
    return data.groups is None and n_coefficients <= _MOST_JOINT_COEFFICIENTS


def joint_covariance(
    evaluator: Evaluator, lambdas: Array, eta: Array, guess: Covariance
) -> list[Covariance]:
    """For each column of the fit `eta`; NaN where the model gives none. `guess` is the solver's."""
    problem, family = evaluator.problem, evaluator.family
    if not _holds(problem):
        return [guess.scaled(np.nan)] * eta.shape[1]
    penalty = guess.project_diagonal(problem.design.penalty.weights(lambdas).astype(np.float64))
    invert = _cox if family.is_relative else _multinomial
    variances = guess.variances * family.n_contrasts / family.n_predictors
    return [
        Covariance(dense, guess.loadings, variances).scaled(1 / problem.data.sample_size())
        for dense in invert(problem, eta, penalty, guess, evaluator.threads)
    ]


def require_covariance(covariance: Array) -> None:
    if np.isnan(covariance).all():
        raise ValueError(
            "this fit has no bands: a Cox or multinomial model gives them only for equal or "
            "frequency weights and no groups, except for a Cox model's subjects with at most one "
            f"event each, and for up to {_MOST_JOINT_COEFFICIENTS} coefficients in all classes"
        )
