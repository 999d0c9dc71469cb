"""Chooses the penalties, by grid or by gradient, for each target or for all at once."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from multipen._checks import (
    check_count,
    check_penalties,
    finite_array,
    in_group_order,
    is_integer,
    require,
)
from multipen._choice import Options, Tuning, warn_if_binding
from multipen._design import Span
from multipen._engine import Engine
from multipen._gradient import by_gradient
from multipen._native import Array
from multipen._one_error import one_standard_error

MOST_GRID_POINTS = 10**7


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


def _without_idle(ties: Array, active: Array) -> Array:
    """Ties each free penalty that has nothing to act on, such as a 0/1 column's, to the first."""
    used = np.unique(ties[active])
    return np.where(np.isin(ties, used), np.searchsorted(used, ties), 0)


def _free_span(span: Span, ties: Array, active: Array, lambda_range: Any) -> Span:
    """The span of the free penalties."""
    members = np.eye(ties.max() + 1, dtype=bool)[ties].T & active
    low = np.where(members, span.low, np.inf).min(axis=1)
    high = np.where(members, span.high, -np.inf).max(axis=1)
    centre = members @ span.centre / members.sum(axis=1)
    if lambda_range is not None:
        ends = finite_array("lambda_range", lambda_range)
        usable = ends.shape == (2,) and 0 < ends[0] <= ends[1]
        require(usable, "lambda_range", lambda_range, "(low, high), with 0 < low <= high")
        low[:], high[:] = np.log(ends)
    own = tuple(_free_span(part, ties, active, lambda_range) for part in span.by_target)
    return Span(low, high, centre, span.shifts, own)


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
    mesh = np.meshgrid(*axes, indexing="ij", copy=False)
    candidates = np.empty((math.prod(map(len, axes)), len(ties)))
    for j, free in enumerate(ties):
        candidates[:, j] = mesh[free].ravel()
    losses = engine.losses(candidates, engine.targets, options.progress)
    warn_unsolved(losses)
    means = losses.mean(axis=1)
    scores = (
        np.repeat(means.mean(axis=1, keepdims=True), means.shape[1], 1) if options.shared else means
    )
    # Among equal losses, the largest penalties win.
    order = np.argsort(-np.log(candidates + 1e-300).sum(axis=1), kind="stable")
    best = order[scores[order].argmin(axis=0)]
    low, high = candidates.min(axis=0), candidates.max(axis=0)
    lambdas = candidates[best]
    limits = (lambdas == high).astype(int) - (lambdas == low)
    if is_integer(options.grid):
        # A group that is simply off has the same loss one step inside the range.
        steps = (len(axes[0]) ** np.arange(len(axes))[::-1])[ties]
        inside = scores[best[:, None] + limits * steps, engine.targets[:, None]]
        binding = (
            inside > np.where(limits < 0, 1.0001, 1.001) * scores[best, engine.targets][:, None]
        )
        warn_if_binding(options, engine.design.labels, binding)
    return Tuning(
        lambdas,
        means[best, engine.targets],
        limits,
        np.full(len(best), np.inf),
        ties,
        low,
        high,
        candidates,
        losses,
    )


def tune(engine: Engine, find_span: Callable[[], Span], options: Options) -> Tuning:
    """`find_span()` gives the data's range of penalties, which a grid of values does not need."""
    labels = engine.design.labels
    ties = free_penalties(options.ties, labels)
    active = engine.design.sizes > 0
    axes = None if options.grid is None or not labels else grid_axes(options.grid, ties, labels)
    if not active.any():
        # There is nothing to choose, but the loss is still reported.
        given = axes if isinstance(axes, list) else [np.ones(1)] * len(set(ties))
        tuning = _by_grid(engine, given, ties, replace(options, grid=None))
    elif isinstance(axes, list):
        tuning = _by_grid(engine, axes, ties, options)
    else:
        ties = ties if active.all() else _without_idle(ties, active)
        span = _free_span(find_span(), ties, active, options.lambda_range)
        if axes is None:
            tuning = by_gradient(engine, span, ties, options)
        else:
            ends = (span.centre + span.shifts[0], span.centre + span.shifts[-1])
            tops, bottoms = ends if options.lambda_range is None else (span.high, span.low)
            tuning = _by_grid(
                engine, list(np.exp(np.linspace(tops, bottoms, axes)).T), ties, options
            )
    if not np.isfinite(tuning.losses).all():
        raise ValueError(
            "no candidate can be solved: the training rows are too few for the unpenalized "
            "columns, or the penalties are too small"
        )
    if options.rule == "1se" and active.any():
        ties = _without_idle(ties, active)
        high = _free_span(find_span(), ties, active, options.lambda_range).high
        tuning = one_standard_error(engine, tuning, np.exp(high)[ties], options)
    return replace(tuning, limits=tuning.limits * active)
