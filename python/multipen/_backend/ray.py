"""Leave-one-out ridge along a ray of penalties, t λ, from one eigendecomposition.

With the free columns projected out and the others scaled by λ^-½, the hat matrix is
B diag(1 / (d + t)) B', where B'B = diag(d). A candidate then costs n times the rank, not a
factorisation. This is LAPACK's work: Eigen's eigensolver is too slow to pay.
"""

import numpy as np
from scipy import linalg

from multipen._backend.problem import Problem
from multipen._runtime.interrupts import EIGH_COST, interruptible
from multipen._runtime.native import Array

# An eigendecomposition costs about as much as this many single points.
_FEWEST_POINTS = 10
_LARGEST_COPY = 10**8  # entries
_ROWS = 2048  # at a time, which stay in the cache
# Below these, relative to the largest eigenvalue and to one, the differences lose too many digits.
_LEAST_MULTIPLE = 1e-9
_LEAST_COMPLEMENT = 1e-6


def is_worthwhile(problem: Problem, lambdas: Array) -> bool:
    design = problem.design
    if len(lambdas) < _FEWEST_POINTS or design.n_stored is not None or design.is_banded:
        return False
    if (
        problem.n_train * design.n_columns > _LARGEST_COPY
        or lambdas.size == 0
        or lambdas.min() == 0
    ):
        return False
    directions = lambdas / lambdas[:, :1]
    return bool(np.abs(directions / directions[0] - 1).max() < 1e-13)


def ray_losses(problem: Problem, targets: Array, lambdas: Array) -> Array:
    """The losses by candidate, row with weight and target; NaN where this way is not accurate."""
    design, weights, y = problem.design, problem.data.weights, problem.baseline.y[:, targets]
    rows = slice(None) if weights.all() else weights > 0
    n = np.count_nonzero(weights)
    roots = np.sqrt(weights[rows] / weights.sum() * n / (n - 1))[:, None]
    native, unpenalized = design.native(), design.penalty.unpenalized
    free = linalg.orth(roots * native.dense_columns(np.flatnonzero(unpenalized))[rows])
    z = native.dense_columns(np.flatnonzero(~unpenalized))[rows]
    z *= roots
    z /= np.sqrt(design.penalty.weights(lambdas[0])[~unpenalized])
    z -= (z.T @ free @ free.T).T
    y = roots * y[rows]
    y -= free @ (free.T @ y)
    tall = z.shape[1] < n
    operations = float(z.size) * min(z.shape)
    gram = interruptible(operations, np.matmul, *((z.T, z) if tall else (z, z.T)))
    values, vectors = interruptible(EIGH_COST * len(gram) ** 3, np.linalg.eigh, gram)
    values = np.maximum(values, 0)
    basis = (
        interruptible(2 * operations, np.matmul, z, vectors) if tall else vectors * np.sqrt(values)
    )

    multiples = lambdas[:, 0] / lambdas[0, 0]
    gains = 1 / (values + multiples[:, None])
    scores = basis.T @ y
    losses = np.empty((y.shape[1], len(lambdas), n))
    accurate = multiples > _LEAST_MULTIPLE * values[-1]
    for top in range(0, n, _ROWS):
        some = slice(top, top + _ROWS)
        complements = 1 - np.sum(free[some] ** 2, axis=1) - gains @ basis[some].T ** 2
        accurate &= complements.min(axis=1) > _LEAST_COMPLEMENT
        inflation = np.sqrt(n - 1) / np.maximum(complements, _LEAST_COMPLEMENT)
        for t, out in enumerate(losses):
            errors = (y[some, t] - gains * scores[:, t] @ basis[some].T) * inflation
            np.square(errors, out=out[:, some])
    losses[:, ~accurate] = np.nan
    return losses.transpose(1, 2, 0)
