"""Chooses the penalties, by grid or by gradient, for each target or for all at once."""

import math
import warnings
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
from multipen._choice import Options, Tuning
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


def tune(engine: Engine, find_span: Any, options: Options) -> Tuning:
    """`find_span()` gives the data's range of penalties, which a grid of values does not need."""
    labels = engine.design.labels
    ties = free_penalties(options.ties, labels)
    if not labels:
        nothing, none = np.empty((1, 0)), np.empty((len(engine.targets), 0))
        losses = engine.losses(nothing, engine.targets)
        tuning = Tuning(
            none,
            losses[0].mean(axis=0),
            none,
            np.zeros(len(none)),
            ties,
            none[0],
            none[0],
            nothing,
            losses,
        )
    elif options.grid is None:
        tuning = by_gradient(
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
        tuning = one_standard_error(engine, tuning, ceiling, options)
    return tuning
