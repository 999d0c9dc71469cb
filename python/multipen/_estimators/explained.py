"""The share of the training rows' deviance that a fit explains."""

import numpy as np

from multipen._backend import row_fits
from multipen._backend.evaluator import Evaluator, Evidence
from multipen._backend.problem import Problem
from multipen._runtime.native import Array

# Newton's method for the intercept stops at a step this small, which leaves its square as the error
# in the deviance. Longer steps than one can overshoot under a log or logit link.
_LAST_STEP = 1e-6
_MOST_STEPS = 100


def _mean_deviance(problem: Problem, eta: Array, targets: Array) -> Array:
    data, family = problem.data, problem.family
    if family.is_relative:
        return np.array([family.native(data.y).score(eta[:, 0], 0 * data.weights, data.weights)])
    rows = data.weights > 0
    deviances = family.deviances(data.y[:, targets][rows], eta[rows])
    return np.asarray(np.average(deviances, axis=0, weights=data.weights[rows]))


def _null_deviance(problem: Problem, targets: Array) -> Array:
    """By target, the mean deviance of the best intercept beside any offset."""
    data, family, baseline = problem.data, problem.family, problem.baseline
    if family.is_least_squares:
        return np.asarray(baseline.variances[targets])
    eta = baseline.offset.reshape(family.n_predictors, -1).T
    if data.offset is not None and not family.is_relative:
        response = family.native(data.y)
        for _ in range(_MOST_STEPS):
            scores, curvature, _ = response.expand(0, eta[:, 0], data.weights)
            step = np.clip(scores.sum() / max(curvature.sum(), np.finfo(float).tiny), -1, 1)
            eta = eta + step
            if abs(step) < _LAST_STEP:
                break
    return _mean_deviance(problem, eta, targets)


def deviance_explained(
    evaluator: Evaluator, lambdas: Array, targets: Array, evidence: Evidence
) -> Array:
    """By target, or NaN for a constant. `evidence` is the evaluator's own, if it has any."""
    problem = evaluator.problem
    if evaluator.has_evidence:
        left = np.maximum(evidence.misfit - evidence.penalty, 0)
    else:
        eta = row_fits.predictions(evaluator, lambdas[None], targets, slice(None))[0]
        left = _mean_deviance(problem, eta, targets)
    whole = _null_deviance(problem, targets)
    return np.asarray(1 - left / np.where(whole > 0, whole, np.nan))
