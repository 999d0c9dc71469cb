"""Runs the gradient search for each target, or for all targets at once."""

import math
import warnings
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from multipen import _cluster
from multipen._choice import Options, Tuning, warn_if_binding
from multipen._criteria import Criteria, Trace
from multipen._design import Span
from multipen._engine import Engine
from multipen._minimise import Box, Point
from multipen._native import Array
from multipen._progress import Progress
from multipen._rules import SpreadRule
from multipen._search import Search

# From this many separately tuned targets on, ridge searches keep to a lattice in log λ, so that
# targets meet at the same points and share factorisations.
_LATTICE_TARGETS = 64
_LATTICE = 1.4


@dataclass(frozen=True)
class _Job:
    criteria: Criteria
    search: Search
    rule: SpreadRule | None
    spans: tuple[Span, ...]  # by target, if they differ
    progress: bool | str

    def search_for(self, targets: Array) -> Search:
        if len(targets) > 1 or not self.spans:
            return self.search
        span = self.spans[targets[0]]
        box = replace(self.search.box, low=span.low, high=span.high)
        return replace(self.search, box=box, shifts=span.shifts)


def _run_in_step(job: _Job, owners: list[Array]) -> tuple[list[tuple[Point, float]], Trace, float]:
    """Runs a search for each set of targets, and evaluates equal requests once."""
    criteria = copy(job.criteria)
    criteria.trace = Trace()
    runs = [job.search_for(targets).run(job.rule) for targets in owners]
    waiting = {i: next(run) for i, run in enumerate(runs)}
    found = {}
    with Progress(job.progress, "steps") as bar:
        while waiting:
            alike: dict[Any, list[int]] = {}
            for i, request in waiting.items():
                alike.setdefault(request.key, []).append(i)
            for members in alike.values():
                request = waiting[members[0]]
                evaluate = criteria.points if request.points.ndim == 1 else criteria.values
                answers = evaluate(request.points, [owners[i] for i in members], request.criterion)
                bar.advance()
                for i, answer in zip(members, answers, strict=True):
                    try:
                        waiting[i] = runs[i].send(answer)
                    except StopIteration as stop:
                        found[i] = stop.value
                        del waiting[i]
    return [found[i] for i in range(len(owners))], criteria.trace, criteria.engine.worst_gap


def _plan(criteria: Criteria, span: Span, ties: Array, options: Options, lattice: float) -> _Job:
    sparse = criteria.engine.penalty.l1_ratio > 0
    wide = len(criteria.engine.design.groups) > criteria.engine.n_train
    # An L1 part roughens the loss with kinks, on which finer steps would be wasted.
    # A blend only approximates the risk, to far less than this.
    slack = 10 if sparse else 4 if 0 < options.criterion.reml_share < 1 else 1
    tolerance = min(2e-5 * criteria.n_validated, 0.02) * slack
    box = Box(span.low, span.high, tolerance)
    if lattice:
        # These searches stop too early to gain from hurrying along a plateau.
        box = replace(box, lattice=lattice, discount=0.1)
    rule, spread = (
        (None, options.spread) if isinstance(options.spread, float) else (options.spread, 0)
    )
    # Pooling smooths out most local minima, and in many dimensions a few starts find none.
    few = (
        spread == np.inf and len(span.low) <= 3 and not lattice and not options.criterion.reml_share
    )
    n_starts = options.n_starts or (4 if few else 1)
    seed = check_random_state(options.random_state).randint(2**31) if n_starts > 1 else 0
    search = Search(
        ties,
        box,
        span.centre,
        span.shifts,
        spread,
        n_starts,
        seed,
        options.criterion,
        sparse and wide,
    )
    return _Job(criteria, search, rule, span.by_target, options.progress)


def by_gradient(engine: Engine, span: Span, ties: Array, options: Options) -> Tuning:
    criteria = Criteria(engine)
    owners = [engine.targets] if options.shared else list(engine.targets[:, None])
    joint = engine.penalty.is_quadratic
    job = _plan(
        criteria, span, ties, options, _LATTICE * (joint and len(owners) >= _LATTICE_TARGETS)
    )
    workers = _cluster.worker_count() if len(owners) > 1 else 0
    # An elastic net keeps its warm starts only if targets take turns.
    size = math.ceil(len(owners) / max(workers, 1)) if joint else 1
    blocks = [owners[i : i + size] for i in range(0, len(owners), size)]
    results = dict(
        _cluster.spread(_run_in_step, replace(job, progress=False) if workers else job, blocks)
    )
    found = []
    for i in range(len(blocks)):
        fits, trace, gap = results[i]
        found += fits * (len(engine.targets) // len(owners))
        criteria.trace.merge(trace)
        engine.worst_gap = max(engine.worst_gap, gap)
    points, spreads = zip(*found, strict=True)
    if not all(point.converged for point in points):
        warnings.warn(
            "the search for the penalties did not converge; lower spread, or tie some groups",
            ConvergenceWarning,
            stacklevel=4,
        )

    z = np.array([point.x for point in points])
    boxes = [job.search_for(targets).box for targets in owners]
    low, high = np.array([box.low for box in boxes]), np.array([box.high for box in boxes])
    limits = ((z >= high).astype(int) - (z <= low))[:, ties]
    # A group that is simply off has no slope left.
    slopes = np.array([point.gradient for point in points])[:, ties] / criteria.n_validated
    warn_if_binding(options, engine.design.labels, limits * slopes < -2e-4)
    lambdas = np.array([np.exp(x[ties]) for x in z])
    losses = np.array([criteria.fold_losses(row, t).mean() for t, row in enumerate(lambdas)])
    ends = np.exp(low.min(axis=0))[ties], np.exp(high.max(axis=0))[ties]
    tried = criteria.trace.arrays(engine.n_losses, len(engine.targets))
    return Tuning(lambdas, losses, limits, np.array(spreads, dtype=float), ties, *ends, *tried)
