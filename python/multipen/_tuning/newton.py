"""Tuning by gradient: a search for each target, or for all targets at once."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from multipen._backend.evaluator import Evaluator
from multipen._backend.status import Status
from multipen._model.ranges import Span
from multipen._runtime.native import Array
from multipen._tuning.criteria import Criterion
from multipen._tuning.lockstep import run_searches
from multipen._tuning.rules import SpreadRule
from multipen._tuning.search import Found, Search
from multipen._tuning.selection import Selection, Selector, held_back
from multipen._tuning.space import Space
from multipen._tuning.trials import Trials
from multipen._tuning.trust_region import Box

# From this many separately tuned targets on, searches that can share factorisations keep to a
# lattice in log λ, so that they meet at the same points.
_LATTICE_TARGETS = 64
_LATTICE = 1.4
# A search stops when a step promises less log-likelihood than both of these: in all, and for each
# validation row.
_TOLERANCE, _ROW_TOLERANCE = 0.02, 2e-5
# These multiply it. Finer steps would be wasted on a loss with kinks, and on a criterion that only
# approximates the risk.
_KINKED, _APPROXIMATE = 10, 4
# A group that is simply off has less slope than this for each validation row.
_FALLING = 2e-4
# Pooling smooths out most local minima, and in more dimensions than this a few starts find none.
_FEW_PENALTIES, _FEW_STARTS = 3, 4


@dataclass(frozen=True)
class _Plan:
    search: Search
    rule: SpreadRule | None
    spans: tuple[Span, ...]  # by target, if they differ

    def search_for(self, targets: Array) -> Search:
        if len(targets) > 1 or not self.spans:
            return self.search
        span = self.spans[targets[0]]
        box = replace(self.search.box, low=span.low, high=span.high)
        return replace(self.search, box=box, centre=span.centre, shifts=span.shifts)

    def __call__(self, targets: Array) -> Found:
        return self.search_for(targets).run(self.rule)


@dataclass(frozen=True)
class Newton(Selector):
    criterion: Criterion
    spread: float | SpreadRule
    # A far cheaper criterion whose minimum lies close by, if there is one.
    guide: Criterion | None = None
    n_starts: int | None = None
    random_state: Any = 0
    progress: bool | str = False

    def _plan(self, evaluator: Evaluator, space: Space, n_searches: int) -> _Plan:
        span = space.span
        coarseness = _APPROXIMATE if self.guide else 1 if evaluator.is_smooth else _KINKED
        tolerance = min(_ROW_TOLERANCE * evaluator.n_validated, _TOLERANCE) * coarseness
        box = Box(span.low, span.high, tolerance)
        if evaluator.shares_solves and n_searches >= _LATTICE_TARGETS:
            # These searches stop too early to gain from hurrying along a plateau.
            box = replace(box, lattice=_LATTICE, discount=0.1)
        rule, spread = (None, self.spread) if isinstance(self.spread, float) else (self.spread, 0.0)
        rough = spread == np.inf and not self.criterion.likelihood_share
        few = rough and len(span.low) <= _FEW_PENALTIES and not box.lattice
        n_starts = self.n_starts or (_FEW_STARTS if few else 1)
        search = Search(
            ties=space.ties,
            box=box,
            centre=span.centre,
            shifts=span.shifts,
            spread=spread,
            n_starts=n_starts,
            seed=check_random_state(self.random_state).randint(2**31) if n_starts > 1 else 0,
            criterion=self.criterion,
            guide=self.guide,
            stops_early=span.is_dear_below,
        )
        return _Plan(search, rule, span.by_target)

    def select(self, evaluator: Evaluator, space: Space, owners: Array) -> Selection:
        plan, trials, ties = (
            self._plan(evaluator, space, len(owners)),
            Trials(evaluator),
            space.ties,
        )
        points, spreads = zip(*run_searches(trials, plan, owners, self.progress), strict=True)
        z = np.array([point.x for point in points])
        boxes = [plan.search_for(targets).box for targets in owners]
        low, high = np.array([box.low for box in boxes]), np.array([box.high for box in boxes])
        limits = ((z >= high).astype(int) - (z <= low))[:, ties]
        slopes = np.array([point.gradient for point in points])[:, ties] / evaluator.n_validated
        lambdas = np.array([np.exp(x[ties]) for x in z])
        losses = np.concatenate(list(map(trials.mean_losses, lambdas, owners)))
        status = trials.status | held_back(space, evaluator.labels, limits * slopes < -_FALLING)
        status |= Status(search_stopped_short=not all(point.converged for point in points))

        def by_target(values: Any) -> Array:
            return np.repeat(values, owners.shape[1], axis=0)

        return Selection(
            lambdas=by_target(lambdas),
            losses=losses,
            limits=by_target(limits),
            spreads=by_target(np.array(spreads, dtype=float)),
            ties=ties,
            low=np.exp(low.min(axis=0))[ties],
            high=np.exp(high.max(axis=0))[ties],
            tried=trials.batches,
            separate=len(owners) > 1,
            status=status,
        )
