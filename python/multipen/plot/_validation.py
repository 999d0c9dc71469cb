"""The validation loss of a tuned model, against its penalties."""

from typing import Any

import numpy as np
from matplotlib.colors import BoundaryNorm

from multipen._backend import row_fits
from multipen._backend.evaluator import Evaluator
from multipen._estimators.summary import acting_penalties
from multipen._estimators.tuned import Tuned
from multipen._input.checks import require
from multipen._model.families import FAMILIES
from multipen._reports.intervals import between_rows
from multipen._reports.pipelines import TUNED
from multipen._runtime.native import Array
from multipen._tuning.trials import candidates_of
from multipen.plot._arguments import positions, read_data, read_model, read_target
from multipen.plot._canvas import N_COLOURS, axes_for, legend, mark_choice, penalty_axis

# A profile is drawn at these multiples of the chosen penalty. Over that range a group goes from
# nearly free to nearly off.
_MULTIPLES = np.geomspace(1e-3, 1e3, 37)


def _name(model: Any, group: int) -> str:
    tied = np.count_nonzero(model.ties_[acting_penalties(model)] == model.ties_[group]) - 1
    return f"{model.feature_groups_[group]}" + (f" and {tied} more" if tied > 0 else "")


def _errors(evaluator: Evaluator, points: Array, targets: Array, losses: Array) -> Array:
    """The standard error of each point's difference in loss from the first, by fold or by row."""
    if losses.shape[1] > 1:
        return np.asarray((losses - losses[0]).std(axis=1, ddof=1) / np.sqrt(losses.shape[1]))
    data, rows = evaluator.problem.data, evaluator.problem.splits.pairs()[0][1]
    by_row = row_fits.row_losses(evaluator, points, targets)
    return between_rows(by_row - by_row[0], data.weights[rows], rows).values


def _profile(model: Any, evaluator: Evaluator, targets: Array, group: int) -> tuple[Array, ...]:
    """Penalties, with the loss and its error at each. The first is the chosen one."""
    best, (low, high) = np.atleast_2d(model.lambdas_)[targets[0]], model.lambda_range_[:, group]
    values = (best[group] or high or 1.0) * _MULTIPLES
    if model.grid is None and model.lambda_range is None and low < high:
        # Beyond the model's own range a fit is either the same, or hard to solve.
        values = np.unique(values.clip(low, high))
    points = np.tile(best, (len(values) + 1, 1))
    points[1:, model.ties_ == model.ties_[group]] = values[:, None]
    losses = evaluator.losses(points, targets).values.mean(axis=2)
    solved = np.isfinite(losses).all(axis=1)
    points, losses = points[solved], losses[solved]
    # One split of rows in groups has no independent parts that the model remembers.
    unknown = losses.shape[1] == 1 and model.has_row_groups_
    errors = np.zeros(len(points)) if unknown else _errors(evaluator, points, targets, losses)
    return points[:, group], losses.mean(axis=1), errors


def _draw_profiles(ax: Any, model: Any, profiles: dict[int, tuple[Array, ...]]) -> None:
    entries, top, bottom = [], -np.inf, np.inf
    for k, (group, (values, losses, errors)) in enumerate(profiles.items()):
        order = np.argsort(values)
        x, y, error = values[order], losses[order], errors[order]
        entries.append((ax.plot(x, y, color=f"C{k}")[0], _name(model, group)))
        ax.fill_between(x, y - error, y + error, color=f"C{k}", alpha=0.15, linewidth=0)
        mark_choice(ax, values[0], losses[0], f"C{k}")
        # Overfitting has no bound, so the scale is that of switching groups off.
        top = max(top, (y + error)[x >= values[0]].max(), np.median(y + error))
        bottom = min(bottom, y.min() - error[y.argmin()])
    if top > bottom:
        ax.set_ylim(bottom - 0.06 * (top - bottom), top + 0.06 * (top - bottom))
    every = np.concatenate([values for values, _, _ in profiles.values()])
    several = len(np.unique(model.ties_)) > 1
    penalty_axis(ax, "x", every, "one penalty, with the others as chosen" if several else "penalty")
    if several:
        legend(ax, entries, fontsize="small")


def _draw_candidates(ax: Any, model: Any, shown: list[int], target: int, measure: str) -> None:
    tried, losses = candidates_of(model.cv_results_, target)
    solved = np.isfinite(losses)
    points, position = np.unique(tried[solved][:, shown], axis=0, return_inverse=True)
    least = np.full(len(points), np.inf)
    np.minimum.at(least, position.ravel(), losses[solved])
    several = len(np.unique(model.ties_)) > 1
    for which, j, values in zip("xy", shown, points.T, strict=False):
        penalty_axis(ax, which, values, f"penalty of {_name(model, j)}" if several else "penalty")
    star = np.atleast_2d(model.lambdas_)[target, shown]
    if len(shown) == 1:
        ax.plot(points[:, 0], least, ".-" if model.on_grid_ or not several else ".")
        ax.set_ylabel(measure)
        star = np.r_[star, np.atleast_1d(model.cv_loss_)[target]]
    else:
        first, second = map(np.unique, points.T)
        if len(first) * len(second) == len(points) and min(len(first), len(second)) > 1:
            # Levels at quantiles show the floor of the valley, and not only its walls.
            levels = np.unique(np.quantile(least, np.linspace(0, 1, 11) ** 2))
            surface = least.reshape(len(first), -1).T
            even = {"levels": levels, "norm": BoundaryNorm(levels, 256)} if len(levels) > 1 else {}
            drawn = ax.contourf(first, second, surface, **even)
        else:
            drawn = ax.scatter(*points.T, c=least)
        ax.figure.colorbar(drawn, ax=ax, label=measure)
    if not model.on_grid_:
        ax.set_title("The candidates tried; pass X and y for full profiles", fontsize="medium")
    mark_choice(ax, *star)


def _leading(model: Any, targets: Array) -> list[int]:
    """A group of each free penalty that acts; if colours run out, those with the most signal."""
    active = np.flatnonzero(acting_penalties(model))
    firsts = active[np.unique(model.ties_[active], return_index=True)[1]]
    shares = np.atleast_2d(model.signal_shares_)[targets].mean(axis=0)
    if hasattr(model, "term_groups_"):
        owners = np.r_[model.term_groups_, model.second_groups_, model.line_groups_]
        shares = np.bincount(owners + 1, np.tile(shares, 3))[1:]
    totals = np.bincount(model.ties_, np.nan_to_num(shares))[model.ties_[firsts]]
    return sorted(firsts[np.argsort(-totals, kind="stable")[:N_COLOURS]].tolist())


def validation(
    model: Any,
    groups: Any = None,
    *,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    target: int | None = None,
    ax: Any = None,
) -> Any:
    """The validation loss against the penalties. A star marks the choice.

    With X and y, each free penalty has a profile: the loss as it moves and the others stay. The
    band is one standard error of the difference from the choice. Without them, the plot is of the
    candidates that were tried, against one penalty or over two, at their least loss over the rest.

    Parameters
    ----------
    model : fitted, tuned estimator
    groups : group names, optional
        By default, up to ten with the most signal, or without data the first two free penalties.
    X, y, sample_weight, offset : optional
        Those of the fit. Other data are refused.
    target : int, optional
        For a 2-D y whose targets have their own penalties.
    ax : matplotlib axes, optional

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> import multipen as mp
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = mp.MultiGroupRidgeCV(feature_groups=[0] * 4 + [1] * 6).fit(X, y)
    >>> mp.plot.validation(model, X=X, y=y).get_ylabel()
    'validation MSE'
    """
    model, X = read_model(model, Tuned, TUNED, X)
    require(model.feature_groups_, "the number of penalized groups", 0, "at least 1")
    shown = None if groups is None else positions("groups", groups, model.feature_groups_)
    apart = shown is None or len(set(model.ties_[shown])) == len(shown)
    require(apart, "groups", groups, "penalized groups that are not tied together")
    targets = np.arange(len(np.atleast_2d(model.lambdas_)))
    if np.ndim(model.cv_loss_):
        targets = targets[[read_target(target, len(targets))]]
    measure = "validation " + FAMILIES[model.family_].loss_name
    if X is None and y is None:
        shown = shown or np.unique(model.ties_, return_index=True)[1][:2].tolist()
        require(len(shown) <= 2, "groups", groups, "one or two, unless X and y are given")
        ax = axes_for(ax)
        _draw_candidates(ax, model, shown, targets[0], measure)
        return ax
    evaluator = read_data(model, X, y, sample_weight, offset)
    shown = shown or _leading(model, targets) or [0]
    profiles = {group: _profile(model, evaluator, targets, group) for group in shown}
    ax = axes_for(ax)
    _draw_profiles(ax, model, profiles)
    ax.set_ylabel(measure)
    return ax
