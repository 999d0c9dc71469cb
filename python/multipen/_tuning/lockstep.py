"""Runs many searches side by side, so that equal requests share their factorisations.

A search is a generator. It yields requests, is sent their answers, and returns what it found.
"""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np

from multipen._backend.evaluator import VALUE, Evaluator
from multipen._backend.status import Status
from multipen._runtime import cluster
from multipen._runtime.native import Array
from multipen._runtime.progress import Progress
from multipen._tuning.criteria import Criterion, Scores
from multipen._tuning.trials import Batch, Trials
from multipen._tuning.trust_region import Point

Result = TypeVar("Result")


@dataclass(frozen=True)
class Request:
    """Asks for the values at rows of log-penalties, or for a `Point` with derivatives at one."""

    criterion: Criterion
    points: Array
    order: int

    @property
    def key(self) -> tuple[Any, ...]:
        return self.criterion, self.points.tobytes(), self.order

    def answer(self, scores: Scores, owner: int) -> Array | Point:
        if self.order == VALUE:
            return scores.values[:, owner]
        x, value = self.points[0], scores.values[0, owner]
        if scores.gradients is None or not np.isfinite(value):
            return Point(x, np.inf, np.zeros_like(x), None)
        hessian = None if scores.hessians is None else scores.hessians[owner]
        return Point(x, value, scores.gradients[owner], hessian, scores.entry)


@dataclass(frozen=True)
class _Job(Generic[Result]):
    evaluator: Evaluator
    start: Callable[[Array], Generator[Request, Any, Result]]
    progress: bool | str


def _run_block(job: _Job[Result], owners: Array) -> tuple[list[Result], list[Batch], Status]:
    trials = Trials(job.evaluator)
    searches = [job.start(targets) for targets in owners]
    waiting: dict[Any, tuple[Request, list[int]]] = {}
    found = {}

    def advance(i: int, answer: Any) -> None:
        try:
            request = searches[i].send(answer)
        except StopIteration as stop:
            found[i] = stop.value
        else:
            waiting.setdefault(request.key, (request, []))[1].append(i)

    for i in range(len(owners)):
        advance(i, None)
    with Progress(job.progress, "steps") as bar:
        while waiting:
            # The most wanted point goes first, which gives other searches time to join the rest.
            request, members = waiting.pop(max(waiting, key=lambda key: len(waiting[key][1])))
            scores = request.criterion.evaluate(
                trials, request.points, owners[members], request.order
            )
            bar.advance()
            for position, i in enumerate(members):
                advance(i, request.answer(scores, position))
    return [found[i] for i in range(len(owners))], trials.batches, trials.status


def run_searches(
    trials: Trials,
    start: Callable[[Array], Generator[Request, Any, Result]],
    owners: Array,
    progress: bool | str,
) -> list[Result]:
    """Runs `start(targets)` for each row of `owners`, on the user's workers if there are any."""
    evaluator = trials.evaluator
    workers = cluster.worker_count() if len(owners) > 1 else 0
    # Targets that share no work take turns, which keeps their warm starts.
    size = math.ceil(len(owners) / max(workers, 1)) if evaluator.shares_solves else 1
    blocks = [owners[i : i + size] for i in range(0, len(owners), size)]
    job = _Job(evaluator, start, progress)
    parts = dict(
        cluster.distribute(_run_block, replace(job, progress=False) if workers else job, blocks)
    )
    found = []
    for i in range(len(blocks)):
        results, batches, status = parts[i]
        found += results
        trials.status |= status
        for batch in batches:
            trials.record(*batch)
    return found
