"""Finds fits whose unpenalized coefficients run off to infinity."""

import numpy as np

from multipen._backend.problem import Problem
from multipen._runtime.native import Array

# Log odds beyond this are a probability within 3e-7 of certainty.
_CERTAIN = 15


def is_separated(problem: Problem, lambdas: Array, theta: Array) -> bool:
    """Free coefficients that separate the classes grow until the solver gives up on them."""
    design, data = problem.design, problem.data
    free = design.penalty.weights(lambdas) == 0
    if np.count_nonzero(free) <= design.intercept or design.exact_terms:
        return False
    eta = design.times(np.where(free, theta, 0)[:, None], 1)
    margins = (eta * (2 * data.y - 1))[data.weights > 0]
    return bool(np.abs(eta).max() > _CERTAIN and margins.min() > 0)
