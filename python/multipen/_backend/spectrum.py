"""Ridge regression at every multiple of one set of penalties, from one eigendecomposition.

The penalties are exp(shape + level). With K = U diag(d) U' at level zero, A = (I + K)⁻¹ is
U diag(w) U' at any level, where w = 1 / (1 + d exp(-level)). A target then costs a few products.
They are in single precision where that is accurate enough, which halves their time.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from multipen._backend.reduction import Reduction, eigh, times
from multipen._runtime.native import Array

# Single precision serves while I + K has a condition number below this: a loss has five digits.
_SINGLE_CONDITION = 2000
# A misfit below this share of y'y is rounding error.
_LEAST_MISFIT = 1e-24


class Scores(NamedTuple):
    """Responses in the eigenvectors' basis, each over its length, with a row for each target."""

    values: Array
    # The part of each misfit that lies outside that basis, on the same scale.
    rest: Array
    lengths: Array


class Curves(NamedTuple):
    """Each target's local model in the groups' log-penalties. Targets run along the first axis."""

    # Minus the restricted log-likelihood's gradient, and its average information.
    gradients: Array
    hessians: Array
    # The quadratic form that gives, from a change in them, the relative change in held-out loss.
    metrics: Array
    # The share of each group's signal that its penalty keeps: 1 if it is all on, 0 if all off.
    kept: Array


def _products(left: Array, right: Array) -> Array:
    """By target, the inner products of the groups' vectors, which are by group, target and row."""
    return np.asarray(left.swapaxes(0, 1) @ right.transpose(1, 2, 0))


class Spectrum:
    """Its arrays have a row for each target, and a column for each eigenvector."""

    def __init__(self, reduction: Reduction, shape: Array, dtype: type[np.floating[Any]]) -> None:
        self._reduction, self._scales, self._dtype = reduction, np.exp(-shape), dtype
        kernel, removed = np.tensordot(self._scales, reduction.kernels, 1), reduction.removed
        # This makes the directions that were projected out the first, whatever else is null.
        kernel -= (kernel.diagonal().mean() or 1.0) * removed @ removed.T
        values, vectors = eigh(kernel.astype(dtype, copy=False))
        self.values = np.maximum(values[removed.shape[1] :], 0)
        self.vectors = np.ascontiguousarray(vectors[:, removed.shape[1] :])
        # The largest group's kernel is what the others leave.
        self._largest = int(np.argmax(self._scales * reduction.kernels.trace(axis1=1, axis2=2)))
        self._last: tuple[Array, Scores] | None = None

    def is_accurate(self, level: float) -> bool:
        low, high = self.values.min(initial=np.inf), self.values.max(initial=0)
        return self._dtype == np.float64 or bool(high < _SINGLE_CONDITION * (low + np.exp(level)))

    @cached_property
    def _images(self) -> dict[int, Array]:
        """K_j U at level zero, for the other groups."""
        return {
            j: times((self._scales[j] * kernel).astype(self._dtype, copy=False), self.vectors)
            for j, kernel in enumerate(self._reduction.kernels)
            if j != self._largest
        }

    @cached_property
    def _diagonals(self) -> Array:
        """Those of each group's U'K_j U."""
        diagonals = np.zeros((len(self._scales), len(self.values)))
        for j, image in self._images.items():
            diagonals[j] = np.einsum("ir,ir->r", self.vectors, image)
        diagonals[self._largest] = self.values - diagonals.sum(axis=0)
        return diagonals.clip(min=0)

    def rotate(self, y: Array, rest: Any = 0.0) -> Scores:
        """From a column for each target."""
        lengths = np.sqrt(np.einsum("it,it->t", y, y) + rest)
        sizes = np.where(lengths > 0, lengths, 1)
        values = times((y / sizes).T.astype(self._dtype, copy=False), self.vectors)
        return Scores(values, rest / sizes**2 + _LEAST_MISFIT, lengths)

    def scores(self, targets: Array) -> Scores:
        """The last targets' are kept, and serve for any of them. Targets are in order."""
        if self._last is None or not np.isin(targets, self._last[0]).all():
            self._last = targets, self.rotate(*self._reduction.responses(targets))
        rows = np.searchsorted(self._last[0], targets)
        return Scores(*(values[rows] for values in self._last[1]))

    def shrinkage(self, levels: Array) -> Array:
        """w, for each level."""
        return np.asarray(1 / (1 + np.exp(-levels, dtype=self._dtype)[:, None] * self.values))

    def solve(self, scores: Scores, levels: Array) -> Array:
        """A y, with a column for each target."""
        return np.asarray(
            times(self.shrinkage(levels) * scores.values, self.vectors.T).T * scores.lengths
        )

    def edf(self, levels: Array) -> Array:
        """By level and group."""
        return np.asarray(np.exp(-levels)[:, None] * (self.shrinkage(levels) @ self._diagonals.T))

    def _group_fits(self, residuals: Array, levels: Array) -> Array:
        """K_j α by group, from the residuals α = A y at these levels."""
        scaled = np.exp(-levels, dtype=self._dtype)[:, None] * residuals
        fits = np.empty((len(self._scales), *residuals.shape), self._dtype)
        fits[self._largest] = scaled * self.values
        in_rows = times(scaled, self.vectors.T)
        for j, image in self._images.items():
            fits[j] = times(in_rows, image)
            fits[self._largest] -= fits[j]
        return fits

    def likelihoods(self, scores: Scores, levels: Array, n_rows: Array) -> Array:
        """Minus the restricted log-likelihood, by target and level."""
        w = self.shrinkage(levels)
        misfits = scores.values**2 @ w.T + scores.rest[:, None]
        return np.asarray(
            (n_rows[:, None] * np.log(misfits) - np.log(w).sum(axis=1, dtype=float)) / 2
        )

    def curves(self, scores: Scores, levels: Array, n_rows: Array) -> Curves:
        """At each target's own level."""
        w = self.shrinkage(levels)
        residuals, rest = w * scores.values, scores.rest
        fits = self._group_fits(residuals, levels)
        moves = w * fits
        misfits = (np.einsum("tr,tr->t", residuals, scores.values) + rest)[:, None]
        slopes = np.einsum("jtr,tr->tj", fits, residuals) / misfits
        curvatures = _products(fits, moves) / misfits[..., None]
        # Held-out errors are about proportional to the residuals, whose common scale is no matter.
        squares = (np.einsum("tr,tr->t", residuals, residuals) + rest)[:, None]
        growth = np.einsum("jtr,tr->tj", moves, residuals) / squares
        return Curves(
            (n_rows[:, None] * slopes - self.edf(levels)) / 2,
            n_rows[:, None, None] / 2 * (curvatures - slopes[..., None] * slopes[:, None]),
            _products(moves, moves) / squares[..., None] - growth[..., None] * growth[:, None],
            (curvatures.diagonal(axis1=1, axis2=2) / (np.abs(slopes) + 1e-300)).clip(0, 1),
        )
