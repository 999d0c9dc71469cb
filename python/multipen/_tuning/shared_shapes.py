"""The default for many targets, at a cost of a few matrix products for each.

As for one target, the marginal likelihood proposes the penalties, and validation moves their level.
But the likelihood's derivatives are taken at a shape of penalties close by, which many targets
share, and a target ends at a multiple of such a shape if that changes its loss little.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from multipen._backend.evaluator import Evaluator, in_sets
from multipen._backend.shapes import ShapeEvaluator
from multipen._backend.status import Status
from multipen._runtime import cluster
from multipen._runtime.native import Array
from multipen._runtime.progress import Progress
from multipen._runtime.threads import blas_threads
from multipen._tuning.cover import SPACING, cover, levels_within
from multipen._tuning.newton import standard_errors
from multipen._tuning.priors import Level
from multipen._tuning.proposal import propose
from multipen._tuning.selection import Selection, Selector
from multipen._tuning.shared_proposals import Proposals
from multipen._tuning.space import Space
from multipen._tuning.trials import Batch

# Targets are tuned in blocks of up to this many, which are the tasks of a cluster.
_BLOCK = 25_000
# Shapes are added until they cost few targets more than the first share of their loss. One that
# would lose more than the second keeps its own proposal. Most targets lose a tenth of the first.
_SHAPE_LOSS, _GREATEST_LOSS = 0.03, 0.05


@dataclass(frozen=True)
class _Plan:
    evaluator: ShapeEvaluator
    space: Space
    information: Array
    level: Level


class _Tuned(NamedTuple):
    """The first three have a row for each target, and the penalties are the free ones."""

    points: Array
    losses: Array
    errors: Array
    tried: list[Batch]
    shapes: list[Array]


def _validate(
    plan: _Plan, shape: Array, targets: Array, proposed: Array, tried: list[Batch]
) -> tuple[Array, Array]:
    """Walks along the levels from the proposed ones while that may gain. Gives points, losses."""
    evaluator, levels, ties = plan.evaluator, levels_within(plan.space.span, shape), plan.space.ties
    evaluator.expect(np.exp(shape)[ties], targets)
    losses = np.full((len(targets), len(levels)), np.nan)
    priors = plan.level.values(levels - proposed[:, None])
    n_rows = evaluator.n_validated * plan.information[targets, None]
    # It starts with the two levels on either side, or with three if it lies on one.
    wanted = np.abs(levels - proposed.clip(levels[0], levels[-1])[:, None]) < 1.001 * SPACING
    while wanted.any():
        for k in np.flatnonzero(wanted.any(axis=0)):
            lambdas, some = np.exp(shape + levels[k])[None, ties], wanted[:, k]
            tried.append(
                Batch(lambdas, targets[some], evaluator.losses(lambdas, targets[some]).values)
            )
            losses[some, k] = tried[-1].losses[0].mean(axis=0)
        values = n_rows / 2 * np.log(np.minimum(losses, 1e290) + 1e-290)
        # A convex loss lies above the line through its last two values.
        padded = np.pad(values, ((0, 0), (2, 2)), constant_values=np.nan)
        bounds = np.fmin(2 * padded[:, 1:-3] - padded[:, :-4], 2 * padded[:, 3:-1] - padded[:, 4:])
        least = np.nanmin(values + priors, axis=1, keepdims=True)
        wanted = np.isnan(losses) & (bounds + priors < least)
    best = np.nanargmin(values + priors, axis=1)
    return shape + levels[best, None], losses[np.arange(len(targets)), best]


def _tune_block(plan: _Plan, targets: Array) -> _Tuned:
    evaluator, space = plan.evaluator, plan.space
    with blas_threads(evaluator.threads):
        proposals = Proposals(evaluator, space, targets, plan.information)
        wishes, hessians, trusted = proposals.find()
        if not trusted.all():
            owners = targets[~trusted, None]
            wishes.points[~trusted] = propose(evaluator, space, owners, plan.information, False)
        shapes = proposals.shapes
        chosen, costs = cover(wishes, shapes, _SHAPE_LOSS * evaluator.coarseness)
        evaluator.shapes = [shape[space.ties] for shape in shapes]
        found = _Tuned(
            wishes.points.copy(),
            np.empty(len(targets)),
            standard_errors(hessians),
            [],
            evaluator.shapes,
        )
        alone = np.flatnonzero(~trusted | (costs > _GREATEST_LOSS))
        chosen[alone] = len(shapes) + np.arange(len(alone))
        shapes = [*shapes, *wishes.points[alone]]
        for k, rows in in_sets(chosen, np.arange(len(targets))):
            levels = wishes.some(rows).nearest(shapes[k][None])[0][:, 0]
            found.points[rows], found.losses[rows] = _validate(
                plan, shapes[k], targets[rows], levels, found.tried
            )
    return found


@dataclass(frozen=True)
class SharedShapes(Selector):
    # For each target, what a row is worth.
    information: Array
    # The prior on the shift from the proposal.
    level: Level
    progress: bool | str

    def select(self, evaluator: Evaluator, space: Space, owners: Array) -> Selection:
        assert isinstance(evaluator, ShapeEvaluator)
        span, ties, targets = space.span, space.ties, evaluator.targets
        plan = _Plan(evaluator, space.settled(), self.information, self.level)
        blocks, parts = np.array_split(targets, -(-len(targets) // _BLOCK)), {}
        with Progress(self.progress, "targets", len(targets)) as bar:
            for i, part in cluster.distribute(_tune_block, plan, blocks):
                parts[i] = part
                bar.advance(len(blocks[i]))
        points, losses, errors, tried, shapes = zip(
            *(parts[i] for i in range(len(blocks))), strict=True
        )
        evaluator.shapes = [shape for own in shapes for shape in own]
        z = np.concatenate(points)
        low, high = np.minimum(span.low, z.min(axis=0)), np.maximum(span.high, z.max(axis=0))
        return Selection(
            lambdas=np.exp(z)[:, ties],
            losses=np.concatenate(losses),
            limits=((z > high - SPACING).astype(int) - (z < low + SPACING))[:, ties],
            errors=np.concatenate(errors)[:, ties],
            spreads=np.zeros(len(targets)),
            ties=ties,
            low=np.exp(low)[ties],
            high=np.exp(high)[ties],
            tried=[batch for own in tried for batch in own],
            separate=True,
            status=Status(),
        )
