"""Leave-one-out ridge along a ray of penalties, t λ, from one eigendecomposition.

With the free columns projected out and the others scaled by λ^-½, the hat matrix is
B diag(1 / (d + t)) B', where B'B = diag(d). A candidate then costs n times the rank, not a
factorisation. This is LAPACK's work: Eigen's eigensolver is too slow to pay.
"""

import numpy as np
from scipy import linalg

from multipen._design import Design
from multipen._native import Array

_FEWEST_POINTS = 10
_LARGEST_COPY = 10**8  # entries
_ROWS = 2048
# Below these, relative to the largest eigenvalue and to one, the differences lose too many digits.
_LEAST_MULTIPLE = 1e-9
_LEAST_SLACK = 1e-6


def is_worthwhile(design: Design, n_rows: int, lambdas: Array) -> bool:
    if len(lambdas) < _FEWEST_POINTS or design.n_stored is not None or design.is_banded:
        return False
    if n_rows * len(design.groups) > _LARGEST_COPY or lambdas.size == 0 or lambdas.min() == 0:
        return False
    directions = lambdas / lambdas[:, :1]
    return bool(np.abs(directions / directions[0] - 1).max() < 1e-13)


def ray_losses(design: Design, y: Array, weights: Array, lambdas: Array) -> Array:
    """The losses by candidate, row with weight and target; NaN where this way is not accurate."""
    rows = slice(None) if weights.all() else weights > 0
    n = np.count_nonzero(weights)
    roots = np.sqrt(weights[rows] / weights.sum() * n / (n - 1))[:, None]
    native, groups = design.native(), design.groups
    free = linalg.orth(roots * native.dense_columns(np.flatnonzero(groups < 0))[rows])
    z = native.dense_columns(np.flatnonzero(groups >= 0))[rows]
    z *= roots
    z /= np.sqrt(lambdas[0, groups[groups >= 0]])
    z -= (z.T @ free @ free.T).T
    y = roots * y[rows]
    y -= free @ (free.T @ y)
    tall = z.shape[1] < n
    values, vectors = np.linalg.eigh(z.T @ z if tall else z @ z.T)
    values = np.maximum(values, 0)
    basis = z @ vectors if tall else vectors * np.sqrt(values)

    multiples = lambdas[:, 0] / lambdas[0, 0]
    gains = 1 / (values + multiples[:, None])
    scores = basis.T @ y
    losses = np.empty((y.shape[1], len(lambdas), n))
    accurate = multiples > _LEAST_MULTIPLE * values[-1]
    for top in range(0, n, _ROWS):
        some = slice(top, top + _ROWS)
        slack = 1 - np.sum(free[some] ** 2, axis=1) - gains @ basis[some].T ** 2
        accurate &= slack.min(axis=1) > _LEAST_SLACK
        inflation = np.sqrt(n - 1) / np.maximum(slack, _LEAST_SLACK)
        for t, out in enumerate(losses):
            errors = (y[some, t] - gains * scores[:, t] @ basis[some].T) * inflation
            np.square(errors, out=out[:, some])
    losses[:, ~accurate] = np.nan
    return losses.transpose(1, 2, 0)
