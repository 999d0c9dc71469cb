"""Tries every point of a product grid, and takes the one with the least held-out loss."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from multipen._backend.evaluator import Evaluator
from multipen._backend.status import Status
from multipen._input.checks import check_count, check_penalties, in_group_order, is_integer, require
from multipen._runtime.native import Array
from multipen._tuning.selection import Selection, Selector, held_back
from multipen._tuning.space import Space
from multipen._tuning.trials import Batch

MOST_GRID_POINTS = 10**7
# The loss still falls at the low or the high end of a range if it is this many times larger one
# step inside. Less than that is a group that no longer shrinks, or that is simply off.
_FALLS_AT_LOW, _FALLS_AT_HIGH = 1.0001, 1.001


def _require_small(size: int) -> None:
    if size > MOST_GRID_POINTS:
        count = f"{size:,}" if size < 10**19 else f"about 10^{round(math.log10(size))}"
        raise ValueError(
            f"the grid has {count} points, and the limit is {MOST_GRID_POINTS:,}; "
            "tie some groups, or tune by gradient with grid=None"
        )


def grid_axes(grid: Any, ties: Array, labels: list[Any]) -> list[Array]:
    """The values of each free penalty, from a `grid` that is not a count."""
    n_free = int(ties.max(initial=-1)) + 1
    given = in_group_order("grid", grid, labels)
    wanted = f"an integer, or a list of {n_free} arrays of values, one for each free penalty"
    require(hasattr(given, "__len__") and len(given), "grid", grid, wanted)
    if n_free == 1 and np.ndim(given[0]) == 0:
        given = [given]
    axes = [check_penalties("grid", axis) for axis in given]
    usable = len(axes) == n_free and all(axis.ndim == 1 and axis.size for axis in axes)
    require(usable, "grid", grid, wanted)
    _require_small(math.prod(map(len, axes)))
    return axes


def unsolved(losses: Array) -> Status:
    failed = int(np.count_nonzero(np.isinf(losses).any(axis=(1, 2))))
    return Status(unsolved=(failed, len(losses)))


@dataclass(frozen=True)
class Grid(Selector):
    """`axes` has the values of each free penalty, and `ties` says which groups take them."""

    axes: list[Array]
    ties: Array
    progress: bool | str

    def _strides(self) -> Array:
        """For each group, how far apart its neighbouring values are among the candidates."""
        sizes = [len(axis) for axis in self.axes]
        return np.array([math.prod(sizes[free + 1 :]) for free in self.ties], dtype=np.int64)

    def _candidates(self) -> Array:
        positions = np.arange(math.prod(map(len, self.axes)))
        candidates = np.empty((len(positions), len(self.ties)))
        for j, (free, stride) in enumerate(zip(self.ties, self._strides(), strict=True)):
            candidates[:, j] = self.axes[free][positions // stride % len(self.axes[free])]
        return candidates

    def _status(self, space: Space, scores: Array, best: Array, limits: Array) -> Status:
        return Status()

    def select(self, evaluator: Evaluator, space: Space, owners: Array) -> Selection:
        targets = evaluator.targets
        evaluator.require_room(math.prod(map(len, self.axes)), len(targets))
        candidates = self._candidates()
        losses, status = evaluator.losses(candidates, targets, self.progress)
        means = losses.mean(axis=1)
        scores = np.repeat(means[:, owners].mean(axis=2), owners.shape[1], axis=1)
        # Among equal losses, the largest penalties win.
        order = np.argsort(-np.log(candidates + 1e-300).sum(axis=1), kind="stable")
        best = order[scores[order].argmin(axis=0)]
        low, high = candidates.min(axis=0), candidates.max(axis=0)
        lambdas = candidates[best]
        limits = (lambdas == high).astype(int) - (lambdas == low)
        status |= unsolved(losses) | self._status(space, scores, best, limits)
        return Selection(
            lambdas=lambdas,
            losses=means[best, targets],
            limits=limits,
            errors=np.full(lambdas.shape, np.nan),
            spreads=np.full(len(best), np.inf),
            ties=self.ties,
            low=low,
            high=high,
            tried=[Batch(candidates, targets, losses)],
            separate=False,
            status=status,
        )


class _FallingGrid(Grid):
    """A grid whose axes fall through a range, so that it can tell when the range is too short."""

    def _status(self, space: Space, scores: Array, best: Array, limits: Array) -> Status:
        targets = np.arange(len(best))
        inside = scores[best[:, None] + limits * self._strides(), targets[:, None]]
        rise = np.where(limits < 0, _FALLS_AT_LOW, _FALLS_AT_HIGH)
        return held_back(space, inside > rise * scores[best, targets][:, None])


@dataclass(frozen=True)
class EvenGrid(Selector):
    """`size` values of each free penalty, evenly spaced in log λ over its range."""

    size: int
    progress: bool | str

    def select(self, evaluator: Evaluator, space: Space, owners: Array) -> Selection:
        span = space.span
        default = span.centre + span.shifts[[0, -1], None]
        ends = np.where(space.is_bounded, [span.high, span.low], default)
        axes = [np.exp(np.linspace(a, b, self.size if a > b else 1)) for a, b in ends.T]
        return _FallingGrid(axes, space.ties, self.progress).select(evaluator, space, owners)


def grid_selector(
    grid: Any, ties: Array, active: Array, labels: list[Any], progress: bool | str
) -> Selector:
    """With no active group there is nothing to choose, but the loss is still reported."""
    if grid is not None and labels and not is_integer(grid):
        return Grid(grid_axes(grid, ties, labels), ties, progress)
    size = 1 if grid is None else check_count("grid", grid) if labels else 1
    if not active.any():
        return Grid([np.ones(1)] * len(set(ties)), ties, progress)
    _require_small(size ** len(set(ties[active])))
    return EvenGrid(size, progress)
