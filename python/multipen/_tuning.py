"""Chooses the penalties, by grid or by gradient, for each target or for all at once."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.utils import check_random_state

from multipen import _chunked, _cluster
from multipen._checks import (
    check_count,
    check_penalties,
    finite_array,
    in_group_order,
    is_integer,
    require,
)
from multipen._criteria import Criteria, Trace
from multipen._design import Span
from multipen._engine import Engine
from multipen._family import unit_deviance
from multipen._minimise import Box, Point
from multipen._native import Array
from multipen._progress import Progress
from multipen._search import Search
from multipen._table import is_chunked

MOST_GRID_POINTS = 10**7
# From this many separately tuned targets on, ridge searches keep to a lattice in log λ, so that
# targets meet at the same points and share factorisations.
_LATTICE_TARGETS = 64
_LATTICE = 0.5


@dataclass(frozen=True)
class Options:
    grid: Any
    ties: Any
    spread: float
    reml_share: float
    lambda_range: Any
    n_starts: int | None
    rule: str
    shared: bool
    random_state: Any
    progress: bool | str


@dataclass(frozen=True)
class Tuning:
    """Rows of `lambdas`, `losses` and `limits` are targets."""

    lambdas: Array
    losses: Array
    limits: Array  # -1 or 1 for a penalty at the low or high end of its range
    ties: Array
    low: Array
    high: Array
    candidates: Array
    fold_losses: Array  # by candidate, fold and target


def free_penalties(ties: Any, labels: list[Any]) -> Array:
    """For each group, the number of its free penalty, in order of first appearance."""
    if ties is None:
        return np.arange(len(labels))
    given = in_group_order("ties", ties, labels)
    wanted = f"a label for each of the {len(labels)} penalized groups"
    require(np.ndim(given) == 1 and len(given) == len(labels), "ties", ties, wanted)
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in given], dtype=np.int64)


def grid_axes(grid: Any, ties: Array, labels: list[Any]) -> list[Array] | int:
    """The values of each free penalty, or how many to take from the range."""
    n_free = int(ties.max(initial=-1)) + 1
    axes: list[Array] | int
    if is_integer(grid):
        axes = check_count("grid", grid)
        size = axes**n_free
    else:
        given = in_group_order("grid", grid, labels)
        wanted = f"an integer, or a list of {n_free} arrays of values, one for each free penalty"
        require(hasattr(given, "__len__") and len(given), "grid", grid, wanted)
        if n_free == 1 and np.ndim(given[0]) == 0:
            given = [given]
        axes = [check_penalties("grid", axis) for axis in given]
        usable = len(axes) == n_free and all(axis.ndim == 1 and axis.size for axis in axes)
        require(usable, "grid", grid, wanted)
        size = math.prod(map(len, axes))
    if size > MOST_GRID_POINTS:
        count = f"{size:,}" if size < 10**19 else f"about 10^{round(math.log10(size))}"
        raise ValueError(
            f"the grid has {count} points, and the limit is {MOST_GRID_POINTS:,}; "
            "tie some groups, or tune by gradient with grid=None"
        )
    return axes


def _free_span(span: Span, ties: Array, lambda_range: Any) -> Span:
    """The span of the free penalties."""
    members = np.eye(ties.max() + 1, dtype=bool)[ties].T
    low = np.where(members, span.low, np.inf).min(axis=1)
    high = np.where(members, span.high, -np.inf).max(axis=1)
    centre = members @ span.centre / members.sum(axis=1)
    if lambda_range is None:
        return Span(low, high, centre, span.shifts)
    ends = finite_array("lambda_range", lambda_range)
    usable = ends.shape == (2,) and 0 < ends[0] <= ends[1]
    require(usable, "lambda_range", lambda_range, "(low, high), with 0 < low <= high")
    return Span(*(np.full_like(low, end) for end in np.log(ends)), centre, span.shifts)


def warn_unsolved(losses: Array) -> None:
    if failed := np.count_nonzero(np.isinf(losses).any(axis=(1, 2))):
        warnings.warn(
            f"{failed} of {len(losses)} candidates cannot be solved: their penalties are too small "
            "to determine a fit from the training rows. Their loss is infinite",
            FitFailedWarning,
            stacklevel=4,
        )


def _by_grid(engine: Engine, axes: list[Array], ties: Array, options: Options) -> Tuning:
    engine.require_room(math.prod(map(len, axes)), len(engine.targets))
    candidates = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))[
        :, ties
    ]
    losses = engine.losses(candidates, engine.targets, options.progress)
    warn_unsolved(losses)
    means = losses.mean(axis=1)
    scores = (
        np.repeat(means.mean(axis=1, keepdims=True), means.shape[1], 1) if options.shared else means
    )
    # Among equal losses, the largest penalties win.
    order = np.argsort(-np.log(candidates + 1e-300).sum(axis=1), kind="stable")
    best = order[scores[order].argmin(axis=0)]
    low, high = (np.array([end(axis) for axis in axes])[ties] for end in (np.min, np.max))
    lambdas = candidates[best]
    limits = (lambdas == high).astype(int) - (lambdas == low)
    return Tuning(lambdas, means[best, engine.targets], limits, ties, low, high, candidates, losses)


def _run_together(
    criteria: Criteria, search: Search, owners: list[Array], bar: Progress
) -> list[Point]:
    """Runs a search for each owner in step, so that equal requests are evaluated once."""
    runs = [search.run() for _ in owners]
    waiting = {i: next(run) for i, run in enumerate(runs)}
    found = {}
    while waiting:
        alike: dict[Any, list[int]] = {}
        for i, request in waiting.items():
            alike.setdefault(request.key, []).append(i)
        for members in alike.values():
            request = waiting[members[0]]
            evaluate = criteria.points if request.points.ndim == 1 else criteria.values
            answers = evaluate(request.points, [owners[i] for i in members], request.reml_share)
            bar.advance()
            for i, answer in zip(members, answers, strict=True):
                try:
                    waiting[i] = runs[i].send(answer)
                except StopIteration as stop:
                    found[i] = stop.value
                    del waiting[i]
    return [found[i] for i in range(len(owners))]


def _run_block(
    shared: tuple[Criteria, Search, Any], owners: list[Array]
) -> tuple[list[Point], Trace, float]:
    criteria, search, progress = shared
    with Progress(progress, "steps") as bar:
        found = _run_together(criteria, search, owners, bar)
    return found, criteria.trace, criteria.engine.worst_gap


def _by_gradient(engine: Engine, span: Span, ties: Array, options: Options) -> Tuning:
    criteria = Criteria(engine)
    owners = [engine.targets] if options.shared else list(engine.targets[:, None])
    joint = engine.penalty.is_quadratic
    lattice = _LATTICE if joint and len(owners) >= _LATTICE_TARGETS else 0.0
    box = Box(span.low, span.high, min(2e-5 * criteria.n_validated, 0.02), lattice)
    few = options.spread == np.inf and len(span.low) <= 3 and not lattice
    n_starts = options.n_starts or (4 if few else 1)
    seed = check_random_state(options.random_state).randint(2**31) if n_starts > 1 else 0
    search = Search(
        ties, box, span.centre, span.shifts, options.spread, n_starts, seed, options.reml_share
    )

    # An elastic net keeps its warm starts only if targets take turns.
    workers = _cluster.worker_count() if len(owners) > 1 else 0
    size = math.ceil(len(owners) / max(workers, 1)) if joint else 1
    blocks = [owners[i : i + size] for i in range(0, len(owners), size)]
    shared = (criteria, search, False if workers else options.progress)
    results = dict(_cluster.spread(_run_block, shared, blocks))
    found = []
    for i in range(len(blocks)):
        points, trace, gap = results[i]
        found += points
        criteria.trace.merge(trace)
        engine.worst_gap = max(engine.worst_gap, gap)
    if not all(point.converged for point in found):
        warnings.warn(
            "the search for the penalties did not converge; lower spread, or tie some groups",
            ConvergenceWarning,
            stacklevel=4,
        )

    z = np.array([point.x for point in found])
    limits = ((z >= span.high).astype(int) - (z <= span.low))[:, ties]
    # A group that is simply off has no slope left.
    slopes = np.array([point.gradient for point in found])[:, ties] / criteria.n_validated
    if (
        options.lambda_range is not None
        and (binding := (limits * slopes < -2e-4).any(axis=0)).any()
    ):
        labels = [engine.design.labels[j] for j in np.flatnonzero(binding)]
        warnings.warn(
            f"the best penalty lies beyond lambda_range={options.lambda_range} for {labels}; widen the range",
            stacklevel=4,
        )
    repeats = len(engine.targets) // len(found)
    lambdas, limits = np.repeat(np.exp(z[:, ties]), repeats, 0), np.repeat(limits, repeats, 0)
    losses = np.array([criteria.fold_losses(lambdas[t], t).mean() for t in engine.targets])
    results_ = criteria.trace.arrays(engine.splits.n_losses, len(engine.targets))
    return Tuning(
        lambdas, losses, limits, ties, np.exp(span.low)[ties], np.exp(span.high)[ties], *results_
    )


def _standard_error(engine: Engine, lambdas: Array, targets: Array) -> float:
    """That of the mean loss: between folds, or between the rows of a single split."""
    if engine.splits.n_losses > 1:
        losses = engine.losses(lambdas[None], targets)[0].mean(axis=1)
        return float(losses.std(ddof=1) / np.sqrt(len(losses)))
    data = engine.data
    if is_chunked(data.table.values):
        raise _chunked.refuse('rule="1se" with a single split')
    rows = engine.splits.pairs()[0][1]
    eta = engine.predictions(lambdas[None], targets, 0, rows)[0]
    losses = unit_deviance(data.family, data.y[rows][:, targets], eta).mean(axis=1)
    deviations = losses - np.average(losses, weights=data.weights[rows])
    variance = np.average(deviations**2, weights=data.weights[rows])
    return float(np.sqrt(variance / max(data.sample_size(rows) - 1, 1)))


def _one_standard_error(engine: Engine, tuning: Tuning, ceiling: Array, options: Options) -> Tuning:
    """Moves to the largest multiple of the penalties that is within a standard error."""
    lambdas, losses = tuning.lambdas.copy(), tuning.losses.copy()
    candidates, fold_losses = [tuning.candidates], [tuning.fold_losses]
    for targets in [engine.targets] if options.shared else engine.targets[:, None]:
        best = lambdas[targets[0]].copy()
        bound = losses[targets].mean() + _standard_error(engine, best, targets)
        room = np.log(ceiling[best > 0] / best[best > 0])
        # A user's range holds for every group; the default one ends where a group is off.
        start, stop = (
            0.0,
            max(0, (np.max if options.lambda_range is None else np.min)(room)) if room.size else 0,
        )
        for count in (max(2, math.ceil(2 * stop)), 16) if stop else ():
            shifts = np.linspace(start, stop, count + 1)[1:]
            points = best * np.exp(shifts)[:, None]
            tried = np.full((count, *tuning.fold_losses.shape[1:]), np.nan)
            tried[..., targets] = engine.losses(points, targets)
            candidates.append(points)
            fold_losses.append(tried)
            means = tried[..., targets].mean(axis=1)
            last = np.flatnonzero(means.mean(axis=1) <= bound).max(initial=-1)
            if last >= 0:
                lambdas[targets], losses[targets], start = points[last], means[last], shifts[last]
            if last == count - 1:
                break
            stop = shifts[last + 1]
    limits = (lambdas >= tuning.high).astype(int) - (lambdas <= tuning.low)
    tried_all = {"candidates": np.vstack(candidates), "fold_losses": np.vstack(fold_losses)}
    return replace(tuning, lambdas=lambdas, losses=losses, limits=limits, **tried_all)


def tune(engine: Engine, find_span: Any, options: Options) -> Tuning:
    """`find_span()` gives the data's range of penalties, which a grid of values does not need."""
    labels = engine.design.labels
    ties = free_penalties(options.ties, labels)
    if not labels:
        nothing, none = np.empty((1, 0)), np.empty((len(engine.targets), 0))
        losses = engine.losses(nothing, engine.targets)
        tuning = Tuning(none, losses[0].mean(axis=0), none, ties, none[0], none[0], nothing, losses)
    elif options.grid is None:
        tuning = _by_gradient(
            engine, _free_span(find_span(), ties, options.lambda_range), ties, options
        )
    else:
        axes = grid_axes(options.grid, ties, labels)
        if isinstance(axes, int):
            span = _free_span(find_span(), ties, options.lambda_range)
            ends = (span.centre + span.shifts[0], span.centre + span.shifts[-1])
            tops, bottoms = ends if options.lambda_range is None else (span.high, span.low)
            axes = list(np.exp(np.linspace(tops, bottoms, axes)).T)
        tuning = _by_grid(engine, axes, ties, options)
    if not np.isfinite(tuning.losses).all():
        raise ValueError(
            "no candidate can be solved: the training rows are too few for the unpenalized "
            "columns, or the penalties are too small"
        )
    if options.rule == "1se" and labels:
        ceiling = np.exp(_free_span(find_span(), ties, options.lambda_range).high)[ties]
        tuning = _one_standard_error(engine, tuning, ceiling, options)
    return tuning
