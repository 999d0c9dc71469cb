"""Coefficients along a path of penalties."""

from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from scipy.optimize import isotonic_regression

from multipen._backend.evaluator import Evaluator
from multipen._estimators.given import Path
from multipen._estimators.linear import linear_design
from multipen._estimators.tuned_linear import TunedLinear
from multipen._input.checks import check_count, require
from multipen._runtime.native import Array
from multipen.plot._arguments import positions, read_data, read_model, read_target
from multipen.plot._canvas import N_COLOURS, axes_for, legend, penalty_axis, text

# A tuned model's path takes these multiples of its penalties, of which one is 1.
_MULTIPLES = 10 ** (np.arange(-15, 76) / 15)
# The path starts where the largest coefficient reaches this share of its greatest size.
_VISIBLE = 0.01
# The least distance between two names, as a share of the axes' height.
_NAME_HEIGHT = 0.055


def _colour(group: int) -> str:
    return "0.5" if group < 0 else f"C{group}"


def _name_groups(ax: Any, labels: list[Any], coef_groups: Array) -> None:
    groups = np.unique(coef_groups)
    if len(groups) > 1 and len(labels) <= N_COLOURS:
        names = [*labels, "unpenalized"]
        legend(ax, [(Line2D([], [], color=_colour(g)), names[g]) for g in groups], fontsize="small")


def _draw_given(ax: Any, fits: Path, group: int | None, target: int) -> None:
    if group is None:
        group = int(np.argmax([len(np.unique(column)) for column in fits.lambdas.T]))
    order = np.argsort(fits.lambdas[:, group], kind="stable")
    x, coefs = fits.lambdas[order, group], fits.coefs[order]
    coefs = coefs[:, target] if coefs.ndim == 3 else coefs
    for g in np.unique(fits.coef_groups):
        ax.plot(x, coefs[:, fits.coef_groups == g], color=_colour(g), linewidth=1)
    _name_groups(ax, fits.feature_groups, fits.coef_groups)
    common = (fits.lambdas == fits.lambdas[:, [group]]).all()
    penalty_axis(ax, "x", x, "penalty" if common else f"penalty of {fits.feature_groups[group]}")
    ax.set_ylabel("coefficient")


def _spread_out(heights: Array) -> Array:
    """Rising heights within [0, 1], moved as little as keeps their names apart."""
    steps = min(_NAME_HEIGHT, 1 / max(len(heights), 1)) * np.arange(len(heights))
    return np.asarray(isotonic_regression(heights - steps).x.clip(0, 1 - steps[-1]) + steps)


def _name_ends(ax: Any, x: float, ends: Array, names: list[Any], colours: list[str]) -> None:
    """Writes the names to the right of the axes, each joined to the end of its line."""
    low, high = ax.get_ylim()
    order = np.argsort(ends)
    for k, height in zip(order, _spread_out((ends[order] - low) / (high - low)), strict=True):
        ax.annotate(
            text(names[k]),
            (x, ends[k]),
            (1.04, height),
            textcoords="axes fraction",
            va="center",
            color=colours[k],
            fontsize="small",
            annotation_clip=False,
            arrowprops={"arrowstyle": "-", "color": colours[k], "lw": 0.5, "relpos": (0, 0.5)},
        )


def _tuned_path(
    model: Any, evaluator: Evaluator, group: int | None, target: int
) -> tuple[Array, Array]:
    """Multiples of the chosen penalties, and the standardized coefficients at each."""
    moves = np.ones(len(model.ties_)) if group is None else model.ties_ == model.ties_[group]
    # Several classes are one target.
    own = target if model.lambdas_.ndim == 2 else 0
    points = np.atleast_2d(model.lambdas_)[own] * _MULTIPLES[:, None] ** moves
    splits = evaluator.folds if model.final == "average" else None
    theta = evaluator.fits(points, np.array([own]), splits).theta[:, target - own]
    design = linear_design(evaluator)
    coefs = design.unscale(theta)[0] * design.deviations
    changes = np.abs(coefs - coefs[-1]).max(axis=1)
    last = np.flatnonzero((changes > _VISIBLE * changes.max()) | (_MULTIPLES <= 1)).max()
    return _MULTIPLES[: last + 3], coefs[: last + 3]


def _draw_tuned(ax: Any, model: Any, multiples: Array, coefs: Array, n_names: int) -> None:
    groups, chosen = model.coef_groups_, np.abs(coefs[multiples == 1][0])
    leading = np.argsort(-chosen, kind="stable")[: min(n_names, np.count_nonzero(chosen))]
    faint = np.asarray(coefs.any(axis=0))
    faint[leading] = False
    for g in np.unique(groups[faint]):
        # One broken line for a whole group is drawn far faster than a line for each coefficient.
        lines = np.vstack(
            [coefs[:, faint & (groups == g)], np.full(np.sum(faint & (groups == g)), np.nan)]
        )
        x = np.resize(np.r_[multiples, np.nan], lines.size)
        ax.plot(x, lines.T.ravel(), color=_colour(g), linewidth=0.6, alpha=0.35)
    colours = [_colour(g) for g in groups[leading]]
    for j, colour in zip(leading, colours, strict=True):
        ax.plot(multiples, coefs[:, j], color=colour, linewidth=1.6)
    ax.axvline(1, color="0.2", linestyle="--", linewidth=1)
    ax.text(1, 1.01, "chosen", transform=ax.get_xaxis_transform(), ha="center", va="bottom")
    ax.set(xscale="log", xlim=multiples[[-1, 0]], ylabel="standardized coefficient")
    _name_groups(ax, model.feature_groups_, groups)
    if len(leading):
        names = [model.coef_names_[j] if model.coef_names_ else f"x{j}" for j in leading]
        _name_ends(ax, multiples[0], coefs[0, leading], names, colours)


def path(
    fits: Any,
    group: Any = None,
    *,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    n_names: int = 8,
    target: int | None = None,
    ax: Any = None,
) -> Any:
    """Coefficients along a path of penalties, coloured by group.

    A tuned model's path scales its chosen penalties together, from large on the left to small. It
    marks the choice, and names the features whose standardized coefficients are largest there.

    Parameters
    ----------
    fits : Path, or fitted, tuned linear estimator
        A `Path` comes from `model.path`.
    group : group name, optional
        For a `Path`: whose penalty is on the axis; by default, the one with the most values. For a
        tuned model: the only penalty to move.
    X, y, sample_weight, offset
        For a tuned model: those of the fit. Other data are refused.
    n_names : int
        For a tuned model: how many features to name.
    target : int, optional
        For a 2-D y; or with three or more classes, the position of one.
    ax : matplotlib axes, optional

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> import multipen as mp
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> len(mp.plot.path(mp.MultiGroupElasticNet().path(X, y, [0.1, 1, 10])).lines)
    10
    >>> ax = mp.plot.path(mp.MultiGroupElasticNetCV().fit(X, y), X=X, y=y, n_names=2)
    >>> sorted(label.get_text() for label in ax.texts)
    ['bmi', 'chosen', 's5']
    """
    if isinstance(fits, Path):
        labels, count = fits.feature_groups, fits.coefs.shape[1] if fits.coefs.ndim == 3 else 1
    else:
        wanted = "the result of model.path, or a tuned linear estimator"
        fits, X = read_model(fits, TunedLinear, wanted, X)
        labels, count = fits.feature_groups_, len(np.atleast_2d(fits.coef_))
    require(labels, "the number of penalized groups", 0, "at least 1")
    j = None if group is None else positions("group", [group], labels)[0]
    target, n_names = read_target(target, count), check_count("n_names", n_names, 0)
    if isinstance(fits, Path):
        ax = axes_for(ax)
        _draw_given(ax, fits, j, target)
        return ax
    found = _tuned_path(fits, read_data(fits, X, y, sample_weight, offset), j, target)
    ax = axes_for(ax)
    _draw_tuned(ax, fits, *found, n_names)
    what = "penalties" if j is None else f"penalty of {labels[j]}"
    ax.set_xlabel(text(f"multiple of the chosen {what}"))
    return ax
