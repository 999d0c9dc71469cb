"""Tells columns that are nearly dependent from those that are exactly so.

The solvers work with products of columns, and leave out a column whose part beyond the others is
lost in their rounding. If it is a combination of the others, nothing is lost. If it only nearly is,
the fit lacks a direction that the user asked for.
"""

import numpy as np

from multipen._runtime.interrupts import interruptible
from multipen._runtime.native import Array

# The least eigenvalue of a correlation matrix that is solved with a few digits to spare: ten times
# the pivot at which the core's Cholesky factor drops a column.
_RESOLVED = 1e-12
# An exact combination is off by up to this many roundings of its terms.
_ROUNDINGS = 10
# A column takes part in a combination if it has this share of the largest coefficient.
_TAKES_PART = 1e-2


def is_resolved(gram: Array) -> bool:
    """Whether the columns with these products are independent enough for the solvers."""
    shifted = gram.copy()
    np.fill_diagonal(shifted, np.where(gram.diagonal() > 0, gram.diagonal() * (1 - _RESOLVED), 1))
    try:
        interruptible(len(gram) ** 3 / 3, np.linalg.cholesky, shifted)
    except np.linalg.LinAlgError:
        return False
    return True


def nearly_dependent(columns: Array, shifts: Array, precision: float) -> Array:
    """A mask of the columns in combinations that are too small to resolve, yet above rounding.

    The rows are scaled by the roots of their shares of the weight. `shifts` were taken from the
    columns in centring them, which magnifies the rounding of the data, at `precision`.
    """
    sizes = np.linalg.norm(columns, axis=0)
    sizes[sizes == 0] = np.inf
    size = len(sizes)
    triangle = interruptible(2.0 * columns.size * size, np.linalg.qr, columns / sizes, "r")
    _, values, vectors = interruptible(20.0 * size**3, np.linalg.svd, triangle, False)
    in_data = precision * np.linalg.norm(vectors * (1 + np.abs(shifts) / sizes), axis=1)
    in_factors = np.finfo(float).eps * np.sqrt(len(columns)) * values[0]
    near = (values**2 < _RESOLVED) & (values > _ROUNDINGS * (in_data + in_factors))
    parts = np.linalg.norm(vectors[near], axis=0)
    return np.asarray(parts > _TAKES_PART * parts.max())
