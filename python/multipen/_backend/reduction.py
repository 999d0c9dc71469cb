"""Ridge regression as kernels on orthonormal rows, with the unpenalized columns projected out.

With K = Σ K_j / λ_j, a response y then has the misfit y'(I + K)⁻¹y, plus a rest that no penalty
changes. Wide data keep their rows. Tall data are reduced to as many rows as they have columns.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import linalg

from multipen._backend.problem import Problem
from multipen._runtime.interrupts import EIGH_COST, interruptible
from multipen._runtime.native import Array, core

# A direction with less than this share of the greatest variance is rounding error.
_ROUNDING = 1e-13
# An eigendecomposition of this order takes under a second in single precision.
_PROMPT_ORDER = 2000


def eigh(matrix: Array) -> tuple[Array, Array]:
    """NumPy works in double precision only, and SciPy may hold up Ctrl-C."""
    if matrix.dtype == np.float32 and len(matrix) <= _PROMPT_ORDER:
        values, vectors = linalg.eigh(matrix.T, driver="evd", check_finite=False)
        return values, vectors
    values, vectors = interruptible(EIGH_COST * len(matrix) ** 3, np.linalg.eigh, matrix)
    return values, vectors


def times(left: Array, right: Array) -> Array:
    return np.asarray(interruptible(2.0 * left.size * right.shape[1], np.matmul, left, right))


def _root(gram: Array) -> tuple[Array, Array]:
    """R with R'R = gram and as few rows as that allows, and the map from R'y back to y."""
    sizes = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    values, vectors = eigh(gram / sizes / sizes[:, None])
    kept = values > _ROUNDING * values.max(initial=0)
    roots, axes = np.sqrt(values[kept])[:, None], vectors[:, kept].T
    return roots * axes * sizes, axes / sizes / roots


def group_columns(problem: Problem) -> list[Array]:
    penalty = problem.design.penalty
    return [penalty.coefficients[penalty.parameters == j] for j in range(len(penalty.labels))]


class Reduction(ABC):
    # By group.
    kernels: Array
    # Orthonormal columns for the directions that were projected out, if the rows still have them.
    removed: Array

    @abstractmethod
    def responses(self, targets: Array) -> tuple[Array, Array]:
        """A column for each target, and the rest of its misfit."""


class Rows(Reduction):
    """Those with weight, each times the root of its share."""

    def __init__(self, problem: Problem) -> None:
        weights, design = problem.data.weights, problem.design
        self.rows = np.flatnonzero(weights)
        self.roots = np.sqrt(weights[self.rows] / weights.sum())[:, None]
        self._y = problem.baseline.y
        self.free = np.flatnonzero(design.penalty.unpenalized)
        columns = self.roots * design.native().dense_columns(self.free)[self.rows]
        inverse_root = _root(columns.T @ columns)[1].T
        self.removed, triangle = np.linalg.qr(columns @ inverse_root)
        # From a fit's coordinates along `removed` to the free coefficients.
        self.to_free = inverse_root @ np.linalg.inv(triangle)
        size, groups = len(self.rows), group_columns(problem)
        self.kernels = np.empty((len(groups), size, size))
        # Each kernel's rows along `removed`, before the projection.
        self.along = np.empty((len(groups), *self.removed.T.shape))
        for kernel, along, own in zip(self.kernels, self.along, groups, strict=True):
            kernel[:] = design.native().kernel(own)[self.rows[:, None], self.rows]
            kernel *= self.roots * self.roots.T
            along[:] = self.removed.T @ kernel
            half = self.removed @ (along - along @ self.removed @ self.removed.T / 2)
            kernel -= half + half.T

    def scaled(self, targets: Array) -> Array:
        """The responses before the projection."""
        return np.asarray(self.roots * self._y[:, targets][self.rows])

    def responses(self, targets: Array) -> tuple[Array, Array]:
        y = self.scaled(targets)
        return y - self.removed @ (self.removed.T @ y), np.zeros(len(targets))


class Columns(Reduction):
    """From the sums of products of all rows."""

    def __init__(self, problem: Problem, parts: list[core.Moments]) -> None:
        total, is_free = sum(part.weight for part in parts), problem.design.penalty.unpenalized
        gram, xy, yy = (
            np.asarray(sum(sums) / total)
            for sums in zip(*((part.xx.dense, part.xy, part.yy) for part in parts), strict=True)
        )
        to_rows = _root(gram[is_free][:, is_free])[1]
        x_along, y_along = to_rows @ gram[is_free], to_rows @ xy[is_free]
        left = gram - x_along.T @ x_along
        varies = ~is_free & (left.diagonal() > _ROUNDING * gram.diagonal())
        root, to_rows = _root(left * varies * varies[:, None])
        if not len(root):
            # No penalized column varies. A row of zeros says the same, and has a spectrum.
            root = to_rows = np.zeros((1, len(gram)))
        self._y = times(to_rows, (xy - x_along.T @ y_along) * varies[:, None])
        rest = yy - np.sum(y_along**2, axis=0) - np.sum(self._y**2, axis=0)
        self._rest = np.maximum(rest, _ROUNDING * yy)
        self.kernels = np.array([root[:, own] @ root[:, own].T for own in group_columns(problem)])
        self.removed = np.empty((len(root), 0))

    def responses(self, targets: Array) -> tuple[Array, Array]:
        return self._y[:, targets], self._rest[targets]
