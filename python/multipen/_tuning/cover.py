"""Few shapes, such that each target's proposal is close to a multiple of one of them."""

from typing import NamedTuple

import numpy as np

from multipen._model.ranges import Span
from multipen._runtime.native import Array

# Levels lie on a lattice of this spacing, at which a loss is within about 0.3% of its least.
SPACING = 0.7
# A new shape is the best of this many targets' own, judged on this many.
_CANDIDATES, _JUDGES = 64, 512
# An eigendecomposition pays if it saves this many targets their own factorisations.
_FEWEST_MEMBERS = 2
# A larger difference in log λ counts as this one, which keeps its exponential finite.
_FARTHEST = 30
# The level is not moved to where the metric has less than this share of its curvature along it.
_FLAT = 0.1


def levels_within(span: Span, shape: Array) -> Array:
    """The lattice of those at which the shape stays in range."""
    low, high = (span.low - shape).max(), (span.high - shape).min()
    return SPACING * np.arange(min(low // SPACING + 1, 0), max(high // SPACING, 0) + 1)


class Wishes(NamedTuple):
    """By target: its log-penalties, its metric for a change in them, and the shares they keep."""

    points: Array
    metrics: Array
    kept: Array

    def some(self, rows: Array) -> "Wishes":
        return Wishes(*(values[rows] for values in self))

    def nearest(self, shapes: Array) -> tuple[Array, Array]:
        """By target and shape: the best level, and the relative loss there.

        The shapes may also be by target.
        """
        offsets = shapes - self.points[:, None]
        pulls = np.abs(self.metrics).sum(axis=2) + 1e-300
        levels = -np.einsum("tsj,tj->ts", offsets, pulls / pulls.sum(axis=1, keepdims=True))
        common = self.metrics.sum(axis=2)
        common /= np.maximum(
            common.sum(axis=1, keepdims=True), _FLAT * pulls.sum(axis=1, keepdims=True)
        )
        changes = self._changes(offsets + levels[..., None])
        levels -= np.einsum("tsj,tj->ts", changes, common).clip(-1, 1)
        changes = self._changes(offsets + levels[..., None])
        return levels, np.sum(changes @ self.metrics * changes, axis=2)

    def _changes(self, offsets: Array) -> Array:
        """A fit is linear in the share that a penalty keeps. This is its change over its slope."""
        growth = np.expm1(offsets.clip(-_FARTHEST, _FARTHEST))
        # A group's directions differ, so it is taken to be nearer to either end than it is.
        kept = self.kept[:, None]
        kept = np.where(growth > 0, np.sqrt(kept), kept**2)
        return np.asarray(growth / (1 + (1 - kept) * growth))


def _spaced(rows: Array, size: int) -> Array:
    return rows[:: -(-len(rows) // size)]


def cover(wishes: Wishes, shapes: list[Array], tolerance: float) -> tuple[Array, Array]:
    """Adds to `shapes` until few targets are left out. Returns each one's nearest, and its loss."""
    losses = np.full(len(wishes.points), np.inf)
    chosen = np.zeros(len(losses), dtype=np.int64)
    compared = 0
    while True:
        for k in range(compared, len(shapes)):
            new = wishes.nearest(shapes[k][None])[1][:, 0]
            chosen[new < losses] = k
            losses = np.minimum(losses, new)
        compared, left = len(shapes), np.flatnonzero(losses > tolerance)
        if len(left) < _FEWEST_MEMBERS:
            break
        candidates, judges = (
            wishes.points[_spaced(left, _CANDIDATES)],
            wishes.some(_spaced(left, _JUDGES)),
        )
        members = np.sum(judges.nearest(candidates)[1] <= tolerance, axis=0)
        if members.max() < _FEWEST_MEMBERS:
            break
        shapes.append(candidates[members.argmax()])
    return chosen, losses
