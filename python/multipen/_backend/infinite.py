"""Infinite penalties, which switch their coefficients off."""

import numpy as np

from multipen._model.penalty import Penalty
from multipen._runtime.native import Array

# Beside this, any curvature of a loss is lost in rounding, so a fit is that of an infinite penalty
# to working precision. Its cube is still a finite number.
_STAND_IN = 1e100


def solvable(lambdas: Array) -> Array:
    """The penalties as the solvers take them, which is finite."""
    return np.where(lambdas == np.inf, _STAND_IN, lambdas)


def zero_switched_off(theta: Array, penalty: Penalty, lambdas: Array) -> None:
    """Makes exact zeros in `theta`, which is by row of `lambdas`, target and coefficient."""
    for row in np.flatnonzero(np.isinf(lambdas).any(axis=1)):
        theta[row][:, np.flatnonzero(np.isinf(penalty.weights(lambdas[row])))] = 0
