"""Tuning by gradient: a search for each target, or for all targets at once."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from multipen._backend.evaluator import Evaluator, equal_rows
from multipen._backend.status import Status
from multipen._model.ranges import Span
from multipen._runtime.interrupts import EIGH_COST, interruptible
from multipen._runtime.native import Array
from multipen._tuning.criteria import Criterion
from multipen._tuning.lockstep import run_searches
from multipen._tuning.priors import Level
from multipen._tuning.probe import Probe, extrapolated, lattice_for, nearest_node
from multipen._tuning.rules import SpreadRule
from multipen._tuning.search import Found, Search
from multipen._tuning.selection import Selection, Selector, held_back
from multipen._tuning.space import Space
from multipen._tuning.trials import Trials
from multipen._tuning.trust_region import Box, Point

# A search stops when a step promises less log-likelihood than both of these: in all, and for each
# validation row.
_TOLERANCE, _ROW_TOLERANCE = 0.02, 2e-5
# These multiply it. Finer steps would be wasted on a loss with kinks or from an iterative solver,
# and on a criterion that only approximates the risk.
_ROUGH, _APPROXIMATE = 10, 4
# A group that is simply off has less slope than this for each validation row.
_FALLING = 2e-4
# A slope of this much log-likelihood that is still growing leads to a gain many times as large.
_STEEPENING = 0.1
# Pooling smooths out most local minima, and in more dimensions than this a few starts find none.
_FEW_PENALTIES, _FEW_STARTS = 3, 4
# From this many searches on, they keep to a lattice.
_LATTICE_TARGETS = 64
# Searches on a lattice end at a node, so that final fits are shared too. It is refined until
# moving there changes the loss by less than this share.
_NODE_LOSS, _MOST_REFINEMENTS = 0.004, 4
# A log-penalty whose standard error is above this is not determined at all.
_UNDETERMINED = 5.0
_FREE_LEVEL = Level()


def standard_errors(hessians: Array) -> Array:
    """From a criterion's curvature, which is in units of log-likelihood, for each of a stack."""
    values, vectors = interruptible(
        EIGH_COST * hessians.size * hessians.shape[-1], np.linalg.eigh, hessians
    )
    # A flat direction gets a wide prior, so that it spoils only the penalties along it.
    variances = 1 / (np.maximum(values, 0) + (2 * _UNDETERMINED) ** -2)
    errors = np.sqrt(vectors**2 @ variances[..., None])[..., 0]
    return np.where(errors > _UNDETERMINED, np.inf, errors)


def _errors_at(point: Point) -> Array:
    return (
        np.full(len(point.x), np.nan) if point.hessian is None else standard_errors(point.hessian)
    )


def _falls_past(point: Point, limits: Array, n_rows: float) -> Array:
    """Where the criterion goes on falling beyond the limit, -1 or 1, that a penalty has reached."""
    fall = -limits * point.gradient
    concave = False if point.hessian is None else point.hessian.diagonal() < 0
    return np.asarray((fall > _FALLING * n_rows) | (concave & (fall > _STEEPENING)))


@dataclass(frozen=True)
class _Plan:
    settings: "Newton"
    span: Span
    ties: Array
    tolerance: float
    lattice: float
    is_smooth: bool
    n_starts: int
    seed: int
    # The change in the criterion that is allowed in moving to a node.
    node_tolerance: float

    def span_for(self, targets: Array) -> Span:
        own = self.span.by_target
        return own[targets[0]] if len(targets) == 1 and own else self.span

    def __call__(self, targets: Array) -> Found:
        settings, span, origin = self.settings, self.span_for(targets), self.span.centre
        box = Box(span.low, span.high, self.tolerance)
        probe = Probe(settings.criterion, self.ties, box, self.lattice, origin)
        guide = (
            Probe(settings.guide, self.ties, box, self.lattice, origin) if settings.guide else None
        )
        spread = settings.spread
        search = Search(
            probe=probe,
            box=box,
            centre=span.centre,
            shifts=span.shifts,
            spread=spread if isinstance(spread, float) else 0.0,
            level=settings.level,
            n_starts=self.n_starts,
            seed=self.seed,
            guide=guide,
            knee=span.knee,
            stops_early=span.is_dear_below,
            # A held-out loss may have kinks, and its scan's fits may still be at hand.
            trusts_parabola=bool(settings.criterion.likelihood_share)
            or (span.is_dear_below and self.is_smooth),
        )
        best, spread = yield from search.run(None if isinstance(spread, float) else spread)
        for halvings in range(
            _MOST_REFINEMENTS if self.lattice and best.hessian is not None else 0
        ):
            node = extrapolated(best, nearest_node(best.x, origin, self.lattice / 2**halvings, box))
            if abs(node.value - best.value) < self.node_tolerance:
                return replace(node, converged=best.converged), spread
        return best, spread


@dataclass(frozen=True)
class Newton(Selector):
    criterion: Criterion
    spread: float | SpreadRule
    # A far cheaper criterion whose minimum lies close by, if there is one.
    guide: Criterion | None = None
    # The prior on the penalties' common shift from the span's centre.
    level: Level = _FREE_LEVEL
    n_starts: int | None = None
    random_state: Any = 0
    progress: bool | str = False

    def _plan(self, evaluator: Evaluator, space: Space, n_searches: int) -> _Plan:
        proposed = self.level != _FREE_LEVEL
        shares = n_searches >= _LATTICE_TARGETS
        lattice = lattice_for(evaluator, len(space.span.low)) if shares else 0.0
        is_fine = evaluator.is_smooth and (evaluator.is_exact or not proposed)
        coarseness = _APPROXIMATE if self.guide else 1 if is_fine else _ROUGH
        rough = self.spread == np.inf and not self.criterion.likelihood_share
        few = rough and len(space.span.low) <= _FEW_PENALTIES and not lattice
        n_starts = self.n_starts or (_FEW_STARTS if few else 1)
        return _Plan(
            settings=self,
            span=space.span,
            ties=space.ties,
            tolerance=min(_ROW_TOLERANCE * evaluator.n_validated, _TOLERANCE) * coarseness,
            lattice=lattice,
            is_smooth=evaluator.is_smooth,
            n_starts=n_starts,
            seed=check_random_state(self.random_state).randint(2**31) if n_starts > 1 else 0,
            # Proposals differ too much for their searches to end at the same nodes.
            node_tolerance=0 if proposed else _NODE_LOSS * evaluator.n_validated / 2,
        )

    def select(self, evaluator: Evaluator, space: Space, owners: Array) -> Selection:
        plan, trials, ties = (
            self._plan(evaluator, space, len(owners)),
            Trials(evaluator),
            space.ties,
        )
        points, spreads = zip(*run_searches(trials, plan, owners, self.progress), strict=True)
        z = np.array([point.x for point in points])
        spans = list(map(plan.span_for, owners))
        low, high = np.array([span.low for span in spans]), np.array([span.high for span in spans])
        limits = (z >= high).astype(int) - (z <= low)
        falling = np.array(
            [_falls_past(*pair, evaluator.n_validated) for pair in zip(points, limits, strict=True)]
        )
        lambdas = np.array([np.exp(x[ties]) for x in z])
        losses = np.empty(owners.shape)
        for alike in equal_rows(lambdas):
            losses[alike] = trials.mean_losses(lambdas[alike[0]], owners[alike].ravel()).reshape(
                len(alike), -1
            )
        status = trials.status | held_back(space, falling[:, ties])
        status |= Status(search_stopped_short=not all(point.converged for point in points))

        def by_target(values: Any) -> Array:
            return np.repeat(values, owners.shape[1], axis=0)

        return Selection(
            lambdas=by_target(lambdas),
            losses=losses.ravel(),
            limits=by_target(limits[:, ties]),
            errors=by_target([_errors_at(point)[ties] for point in points]),
            spreads=by_target(np.array(spreads, dtype=float)),
            ties=ties,
            low=np.exp(low.min(axis=0))[ties],
            high=np.exp(high.max(axis=0))[ties],
            tried=trials.batches,
            separate=len(owners) > 1,
            status=status,
        )
