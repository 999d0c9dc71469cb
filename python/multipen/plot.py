"""Plots of tuned models. Each draws on the axes given, or on new ones, and returns them."""

import math
from copy import copy
from typing import Any

import numpy as np

from multipen._estimators.additive import Additive
from multipen._estimators.base import Estimator
from multipen._estimators.given import Path
from multipen._estimators.tuned import Tuned
from multipen._input.checks import is_integer, require
from multipen._model.additive_design import additive_values
from multipen._model.families import FAMILIES
from multipen._reports.tuning_cost import TuningCost
from multipen._runtime.native import Array
from multipen._tuning.trials import candidates_of

try:
    from matplotlib import pyplot
    from matplotlib.lines import Line2D
except ImportError as error:
    raise ImportError('multipen.plot needs matplotlib: pip install "multipen[plot]"') from error

__all__ = ["cost", "path", "penalties", "terms", "validation"]

_MOST_LEGEND_ENTRIES = 12


def _text(label: Any) -> str:
    """A label that matplotlib will not read as mathematics."""
    return str(label).replace("$", r"\$")


def _axes(ax: Any) -> Any:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def _require_fit(model: Any, kind: type, wanted: str) -> None:
    require(isinstance(model, kind), "model", type(model).__name__, wanted)
    model._require_fitted()


def _of_target(values: Array, is_2d: bool, target: int | None, axis: int = 0) -> Array:
    count = values.shape[axis] if is_2d else 1
    usable = count == 1 if target is None else is_integer(target) and 0 <= target < count
    require(usable, "target", target, f"a column of y, from 0 to {count - 1}")
    return np.take(values, target or 0, axis) if is_2d else values


def _positions(name: str, chosen: Any, labels: list[Any]) -> list[int]:
    chosen = [chosen] if isinstance(chosen, str) or np.ndim(chosen) == 0 else list(chosen)
    require(chosen and all(each in labels for each in chosen), name, chosen, f"from {labels}")
    return [labels.index(each) for each in chosen]


def _penalty_axis(ax: Any, which: str, values: Array, label: str) -> None:
    """A log scale, which turns linear near zero if a penalty is zero."""
    scale = getattr(ax, f"set_{which}scale")
    if values.all():
        scale("log")
    else:
        scale("symlog", linthresh=values[values > 0].min(initial=1.0))
    getattr(ax, f"set_{which}label")(_text(label))


def validation(model: Any, groups: Any = None, *, target: int | None = None, ax: Any = None) -> Any:
    """The validation loss against one penalty, or over two, at the candidates that were tried.

    Each point shows its least loss over the other penalties, and a star marks the choice.

    Parameters
    ----------
    model : fitted, tuned estimator
    groups : one or two group names, optional
        By default, the first two free penalties.
    target : int, optional
        For a 2-D y whose targets have their own penalties.
    ax : matplotlib axes, optional

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> import multipen as mp
    >>> model = mp.MultiGroupRidgeCV(grid=20).fit(*load_diabetes(return_X_y=True))
    >>> mp.plot.validation(model).get_ylabel()
    'validation MSE'
    """
    _require_fit(model, Tuned, "a tuned estimator")
    labels, ties = model.feature_groups_, model.ties_
    firsts = np.unique(ties, return_index=True)[1][:2].tolist()
    shown = firsts if groups is None else _positions("groups", groups, labels)
    usable = len(shown) in (1, 2) and len(set(ties[shown])) == len(shown)
    require(usable, "groups", groups, "one or two penalized groups that are not tied together")
    own = np.ndim(model.cv_loss_) == 1
    best = _of_target(model.lambdas_, True, target) if own else np.atleast_2d(model.lambdas_)[0]
    tried, losses = candidates_of(model.cv_results_, target or 0)
    solved = np.isfinite(losses)
    tried = tried[solved][:, shown]
    points, position = np.unique(tried, axis=0, return_inverse=True)
    least = np.full(len(points), np.inf)
    np.minimum.at(least, position.ravel(), losses[solved])
    measure = "validation " + FAMILIES[model.family_].loss_name

    ax = _axes(ax)
    for which, j, values in zip("xy", shown, points.T, strict=False):
        tied = np.count_nonzero(ties == ties[j]) - 1
        name = f"penalty of {labels[j]}" + (f" and {tied} more" if tied else "")
        _penalty_axis(ax, which, values, name if len(firsts) > 1 else "penalty")
    star = best[shown]
    if len(shown) == 1:
        ax.plot(points[:, 0], least, ".-" if model.grid is not None or len(firsts) == 1 else ".")
        ax.set_ylabel(measure)
        star = np.r_[star, model.cv_loss_[target or 0] if own else model.cv_loss_]
    else:
        first, second = map(np.unique, points.T)
        if len(first) * len(second) == len(points) and min(len(first), len(second)) > 1:
            # Levels at quantiles show the floor of the valley, and not only its walls.
            levels = np.unique(np.quantile(least, np.linspace(0, 1, 11) ** 2))
            surface = least.reshape(len(first), -1).T
            drawn = ax.contourf(first, second, surface, levels if len(levels) > 1 else None)
        else:
            drawn = ax.scatter(*points.T, c=least)
        ax.figure.colorbar(drawn, ax=ax, label=measure)
    ax.plot(*star, "*", color="C3", markeredgecolor="white", markersize=15, clip_on=False)
    return ax


def path(fits: Path, group: Any = None, *, target: int | None = None, ax: Any = None) -> Any:
    """Coefficients along a path of penalties, coloured by group.

    Parameters
    ----------
    fits : Path
        From `model.path`.
    group : group name, optional
        Whose penalty is on the horizontal axis; by default, the one with the most values.
    target : int, optional
        For a 2-D y.
    ax : matplotlib axes, optional

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> import multipen as mp
    >>> fits = mp.MultiGroupElasticNet().path(*load_diabetes(return_X_y=True), [0.1, 1, 10])
    >>> len(mp.plot.path(fits).lines)
    10
    """
    require(isinstance(fits, Path), "fits", type(fits).__name__, "the result of model.path")
    labels = fits.feature_groups
    require(labels, "the number of penalized groups", 0, "at least 1")
    j = int(np.argmax([len(np.unique(column)) for column in fits.lambdas.T]))
    j = j if group is None else _positions("group", [group], labels)[0]
    order = np.argsort(fits.lambdas[:, j], kind="stable")
    x, coefs = fits.lambdas[order, j], _of_target(fits.coefs, fits.coefs.ndim == 3, target, 1)
    ax = _axes(ax)
    entries = []
    for g in np.unique(fits.coef_groups):
        colour = "0.5" if g < 0 else f"C{g}"
        ax.plot(x, coefs[order][:, fits.coef_groups == g], color=colour, linewidth=1)
        entries.append((Line2D([], [], color=colour), "unpenalized" if g < 0 else labels[g]))
    if 1 < len(entries) <= _MOST_LEGEND_ENTRIES:
        # Names are set afterwards, since a legend drops those that start with an underscore.
        legend = ax.legend([line for line, _ in entries], ["group"] * len(entries))
        for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
            text.set_text(_text(label))
    common = (fits.lambdas == fits.lambdas[:, [j]]).all()
    _penalty_axis(ax, "x", x, "penalty" if common else f"penalty of {labels[j]}")
    ax.set_ylabel("coefficient")
    return ax


def penalties(model: Any, *, ax: Any = None) -> Any:
    """Each group's penalty, with a point per target. An open point is at a limit of its range.

    Parameters
    ----------
    model : fitted estimator
    ax : matplotlib axes, optional

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> import multipen as mp
    >>> model = mp.AdditiveSplineCV().fit(*load_diabetes(return_X_y=True))
    >>> len(mp.plot.penalties(model).get_yticks())
    10
    """
    _require_fit(model, Estimator, "a multipen estimator")
    labels, values = model.feature_groups_, np.atleast_2d(model.lambdas_)
    require(labels, "the number of penalized groups", 0, "at least 1")
    rows = np.broadcast_to(np.arange(len(labels)), values.shape)
    limited = np.atleast_2d(getattr(model, "at_limit_", 0 * values)) != 0
    ax = _axes(ax)
    ax.plot(values[~limited], rows[~limited], "o", color="C0")
    if limited.any():
        ax.plot(values[limited], rows[limited], "C0o", fillstyle="none", label="at a limit")
        ax.legend()
    ax.set_yticks(rows[0], [_text(label) for label in labels])
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.grid(axis="y", color="0.9")
    _penalty_axis(ax, "x", values, "penalty")
    if values.max() < 10 * values.min():
        # Within one decade, the labels of a log scale overlap.
        ax.set_xlim(values.min() / 10, values.max() * 10)
    return ax


def terms(
    model: Any,
    X: Any = None,
    *,
    columns: Any = None,
    confidence: float = 0.95,
    target: int | None = None,
    axes: Any = None,
) -> Any:
    """Each term of an additive model with its pointwise band, on the scale of the link.

    Parameters
    ----------
    model : fitted additive estimator
    X : array or data frame, optional
        Rows to mark along the foot of each panel.
    columns : sequence, optional
        The terms to draw, from `term_names_`; all by default.
    confidence : float
    target : int, optional
        For a 2-D y.
    axes : matplotlib axes, optional
        At least one for each term.

    Returns
    -------
    ndarray of axes, one for each term

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> import multipen as mp
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> mp.plot.terms(mp.AdditiveSplineCV().fit(X, y), X, columns=["bmi", "bp"]).shape
    (2,)
    """
    _require_fit(model, Additive, "an additive estimator")
    names = list(model.term_names_)
    shown = list(range(len(names))) if columns is None else _positions("columns", columns, names)
    rows = None if X is None else additive_values(model._new_table(X))
    # A copy that takes plain numbers, and so a category's codes.
    plain = copy(model)
    vars(plain).pop("feature_names_in_", None)
    plain.categories_ = {}
    discrete = [
        j in model.categories_ or (len(knots) < 3 and model.n_distinct_[j] < 3)
        for j, knots in enumerate(model.knots_)
    ]
    size = max([200, *map(len, model.categories_.values())])
    x = np.column_stack(
        [
            np.resize(knots, size) if few else np.linspace(knots[0], knots[-1], size)
            for knots, few in zip(model.knots_, discrete, strict=True)
        ]
    )
    band = plain.term_bands(x, confidence)
    is_2d = model.coef_.ndim == 2
    middle, lower, upper = (_of_target(v, is_2d, target, -1) for v in (band.estimate, *band))
    if axes is None:
        height = math.ceil(len(shown) / 5)
        width = math.ceil(len(shown) / height)
        inches = (0.6 + 2.1 * width, 2.2 * height)
        _, axes = pyplot.subplots(height, width, figsize=inches, sharey=True, layout="constrained")
        for spare in np.ravel(axes)[len(shown) :]:
            spare.remove()
    axes = np.ravel(axes)
    require(len(axes) >= len(shown), "the number of axes", len(axes), f"at least {len(shown)}")
    for ax, j in zip(axes, shown, strict=False):
        ax.axhline(0, color="0.8", linewidth=0.8)
        if discrete[j]:
            knots = model.knots_[j]
            at = slice(len(knots))
            ax.vlines(knots, lower[at, j], upper[at, j], color="C0")
            ax.plot(knots, middle[at, j], "C0o")
            ax.margins(x=0.25)
            if j in model.categories_:
                ax.set_xticks(knots, [_text(level) for level in model.categories_[j]])
        else:
            ax.fill_between(x[:, j], lower[:, j], upper[:, j], color="C0", alpha=0.2, linewidth=0)
            ax.plot(x[:, j], middle[:, j], color="C0")
            if rows is not None:
                marks = rows[:: max(1, len(rows) // 1000), j]
                foot = ax.get_xaxis_transform()
                ax.plot(marks, np.full(len(marks), 0.02), "k|", alpha=0.15, transform=foot)
        ax.set_xlabel(_text(names[j]))
    axes[0].set_ylabel("effect")
    return axes[: len(shown)]


def cost(result: TuningCost, *, ax: Any = None) -> Any:
    """Inner against held-out loss, by the number of free penalties.

    A bar is the interval for the difference from one penalty, whose loss is the dotted line.

    Parameters
    ----------
    result : TuningCost
        From `tuning_cost`.
    ax : matplotlib axes, optional

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> import multipen as mp
    >>> model = mp.MultiGroupRidgeCV(feature_groups=range(10))
    >>> mp.plot.cost(mp.tuning_cost(model, *load_diabetes(return_X_y=True))).get_xlabel()
    'free penalties'
    """
    wanted = "the result of tuning_cost"
    require(isinstance(result, TuningCost), "result", type(result).__name__, wanted)
    order = np.argsort(result.columns["penalties"], kind="stable")
    table = {name: np.array(values)[order] for name, values in result.columns.items()}
    x, margins = np.arange(len(order)), table["upper"] - table["difference"]
    ax = _axes(ax)
    ax.axhline(result.one_penalty_loss, color="0.6", linestyle=":")
    ax.errorbar(x, table["held-out loss"], margins, fmt="o-", capsize=3, label="held out")
    ax.plot(x, table["inner loss"], "s--", label="inner cross-validation")
    pairs = zip(table["penalties"], table["model"], strict=True)
    ax.set_xticks(x, [_text(f"{count}\n{name}") for count, name in pairs])
    ax.set(xlabel="free penalties", ylabel="loss")
    ax.legend()
    return ax
