"""The terms of an additive model."""

import math
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import pyplot

from multipen._estimators.additive import Additive
from multipen._estimators.bands import Band
from multipen._input.checks import check_choice, require
from multipen._input.table import Table
from multipen._model.additive_design import additive_values
from multipen._model.families import FAMILIES
from multipen._runtime.native import Array
from multipen.plot._arguments import positions, read_model, read_target
from multipen.plot._canvas import evenly_thinned
from multipen.plot._interactions import draw_interaction, name_axis, time_unit
from multipen.plot._levels import LEVEL_WIDTH, name_height, name_levels

_CURVE_POINTS = 200
# In inches: a panel, and the part of its width that its axis labels take.
_PANEL_WIDTH, _PANEL_HEIGHT, _MARGIN = 2.7, 2.3, 0.7
_MOST_PANELS_A_ROW = 4
# A band runs off its panel where it is this many times its median width, as at a lone outlier.
_WIDEST_BAND = 4
# The share of the partial residuals at each end that may lie off the panel.
_TAIL = 0.01


@dataclass(frozen=True)
class _Panel:
    name: Any
    x: Array
    estimate: Array
    lower: Array
    upper: Array
    is_discrete: bool
    levels: list[Any] | None
    unit: str | None  # "dates" or "durations"
    rows: Array | None
    residuals: Array | None

    def limits(self, baseline: float) -> tuple[float, float]:
        below, above = self.estimate - self.lower, self.upper - self.estimate
        below, above = (np.minimum(w, _WIDEST_BAND * np.median(w)) for w in (below, above))
        ends = np.r_[self.estimate - below, self.estimate + above, baseline]
        if self.residuals is not None:
            ends = np.r_[ends, np.quantile(self.residuals, [_TAIL, 1 - _TAIL], method="nearest")]
        return float(ends.min()), float(ends.max())

    @property
    def n_cells(self) -> int:
        """How many ordinary panels wide it is."""
        inches = _MARGIN + LEVEL_WIDTH * len(self.levels or [])
        return min(math.ceil(inches / _PANEL_WIDTH), _MOST_PANELS_A_ROW)


def _bands(model: Any, discrete: list[bool], confidence: float) -> tuple[Array, Any]:
    """A column of points along each term, and the band at them."""
    size = max([_CURVE_POINTS, *map(len, model.categories_.values())])
    x = np.column_stack(
        [
            np.resize(knots, size) if few else np.linspace(knots[0], knots[-1], size)
            for knots, few in zip(model.knots_, discrete, strict=False)
        ]
    )
    # A copy that takes X as the terms do: a level as its code, a date as days, and no offset.
    plain = copy(model)
    plain._new_table = lambda values: Table(values, None, {})
    if np.isnan(model.covariance_).all():
        return x, Band(*[plain.predict_terms(x)] * 3)
    return x, plain.term_bands(x, confidence)


def _working_residuals(model: Any, X: Any, y: Any, offset: Any, target: int) -> Array:
    """The residuals on the scale of the linear predictor."""
    if not FAMILIES[model.family_].is_diagonal:
        raise ValueError(f"a {model.family_} model has no partial residuals; leave out y")
    family = (
        model._family().with_shape(model.shape_) if hasattr(model, "shape_") else model._family()
    )
    response = family.read(model._new_table(X).values, y, None, None).response
    expected = len(np.atleast_2d(model.coef_))
    require(
        response.n_targets == expected,
        "the number of y's columns",
        response.n_targets,
        str(expected),
    )
    if response.classes is not None:
        same = np.array_equal(response.classes, model.classes_)
        require(same, "the classes in y", response.classes, f"those of the fit, {model.classes_}")
    eta = model._eta(X, offset).reshape(len(response.values), -1)[:, target]
    slopes = family.native(response.values).expand(target, eta, np.ones(len(eta)))[0]
    # The curvature's expectation is its value where y is its mean.
    curvature = family.native(family.link.mean(eta)[:, None]).expand(0, eta, np.ones(len(eta)))[1]
    return np.asarray(np.divide(slopes, curvature, np.zeros(len(eta)), where=curvature > 0))


def _new_axes(panels: list[_Panel | None]) -> list[Any]:
    """Rows of panels, in which a term with many levels takes several places. None takes one."""
    cells = [panel.n_cells if panel else 1 for panel in panels]
    total = sum(cells)
    even = math.ceil(total / math.ceil(total / _MOST_PANELS_A_ROW))
    width = max(even, *cells)
    places, heights, used = [], [], width
    for panel, size in zip(panels, cells, strict=True):
        if used + size > width:
            heights.append(_PANEL_HEIGHT)
            used = 0
        places.append((len(heights) - 1, slice(used, used := used + size)))
        if panel and panel.levels:
            heights[-1] = max(heights[-1], _PANEL_HEIGHT + name_height(panel.levels) / 2)
    figure = pyplot.figure(figsize=(_PANEL_WIDTH * width, sum(heights)), layout="constrained")
    grid = figure.add_gridspec(len(heights), width)
    return [figure.add_subplot(grid[place]) for place in places]


def _draw(ax: Any, panel: _Panel, baseline: float, inches: float) -> None:
    ax.axhline(baseline, color="0.8", linewidth=0.8)
    if panel.is_discrete:
        ax.vlines(panel.x, panel.lower, panel.upper, color="C0")
        ax.plot(panel.x, panel.estimate, "C0o", markersize=4)
        ax.margins(x=0.25)
    else:
        ax.fill_between(panel.x, panel.lower, panel.upper, color="C0", alpha=0.25, linewidth=0)
        ax.plot(panel.x, panel.estimate, color="C0")
    if panel.rows is not None and panel.residuals is not None:
        # An even, repeatable jitter keeps the rows of one level apart.
        jitter = (np.arange(len(panel.rows)) * (1 + 5**0.5) / 2 % 1 - 0.5) * panel.is_discrete
        x = panel.rows + jitter * np.ptp(panel.x) / max(len(panel.x), 4)
        ax.plot(x, panel.residuals, ".", color="0.45", markersize=2, alpha=0.35, zorder=0.5)
    elif panel.rows is not None and not panel.is_discrete:
        foot = ax.get_xaxis_transform()
        ax.plot(panel.rows, np.full(len(panel.rows), 0.02), "k|", alpha=0.15, transform=foot)
    if panel.levels:
        name_levels(ax, panel.levels, inches)
    elif panel.is_discrete and panel.unit != "dates":
        ax.set_xticks(panel.x)
    name_axis(ax.xaxis, panel.name, panel.unit)


def _set_limits(axes: Array, limits: Array) -> None:
    for ax, (low, high) in zip(axes, limits, strict=False):
        if low < high < np.inf:
            ax.set_ylim(low - 0.08 * (high - low), high + 0.05 * (high - low))


def terms(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    offset: Any = None,
    columns: Any = None,
    scale: str = "link",
    sharey: bool = False,
    confidence: float = 0.95,
    target: int | None = None,
    axes: Any = None,
) -> Any:
    """Each term of an additive model, with its pointwise band.

    An interaction is a surface, or a curve for each level, and has no band.

    Parameters
    ----------
    model : fitted additive estimator
    X : array or data frame, optional
        Rows to mark along the foot of each panel.
    y : array, optional
        With X, draws partial residuals in place of those marks: the term plus the working residual.
    offset : array, optional
        That of these rows, for their residuals.
    columns : sequence, optional
        The terms to draw, from `term_names_`; all by default.
    scale : {"link", "response"}
        "response" draws the predicted mean or probability, with the other terms at their means
        and an offset of zero.
    sharey : bool
        Whether all panels have one vertical scale, so that the terms' sizes can be compared.
    confidence : float
    target : int, optional
        For a 2-D y; or with three or more classes, the position of one.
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
    >>> mp.plot.terms(mp.AdditiveSplineCV().fit(X, y), X, y, columns=["bmi", "bp"]).shape
    (2,)
    """
    model, X = read_model(model, Additive, "an additive estimator", X)
    check_choice("scale", scale, ("link", "response"))
    usable = scale == "link" or FAMILIES[model.family_].is_diagonal
    require(usable, "scale", scale, f'"link" for a {model.family_} model')
    check_choice("sharey", sharey, (True, False))
    require(y is None or X is not None, "X", None, "given with y, for partial residuals")
    names, target = list(model.term_names_), read_target(target, len(np.atleast_2d(model.coef_)))
    shown = list(range(len(names))) if columns is None else positions("columns", columns, names)
    discrete = [
        j in model.categories_ or (len(knots) < 3 and model.n_distinct_[j] < 3)
        for j, knots in enumerate(model.knots_[: model._n_predictors])
    ]
    x, band = _bands(model, discrete, confidence)

    def scaled(values: Array) -> Array:
        intercept = np.atleast_1d(model.intercept_)[target]
        with np.errstate(over="ignore"):
            return values if scale == "link" else model._family().link.mean(intercept + values)

    def of_target(values: Array) -> Array:
        return values[..., target] if model.coef_.ndim == 2 else values

    rows = partial = None
    if X is not None:
        rows = additive_values(model._new_table(X))
        some = evenly_thinned(len(rows))
        own = model._fitted_terms()[: len(discrete)]
        rows = np.column_stack([term.positions(rows[some]) for term in own])
    if y is not None:
        residuals = _working_residuals(model, X, y, offset, target)[some]
        parts = np.column_stack([term[:, target] for term in model._terms(rows)])
        partial = scaled(parts + residuals[:, None])
    estimate, lower, upper = (scaled(of_target(values)) for values in (band.estimate, *band))

    def panel_of(j: int) -> _Panel:
        at = slice(len(model.knots_[j]) if discrete[j] else None), j
        return _Panel(
            names[j],
            x[at],
            estimate[at],
            lower[at],
            upper[at],
            is_discrete=discrete[j],
            levels=model.categories_.get(j),
            unit=time_unit(model, j),
            rows=None if rows is None else rows[:, j],
            residuals=None if partial is None else partial[:, j],
        )

    panels = [panel_of(j) if j < len(discrete) else None for j in shown]
    is_new = axes is None
    axes = np.ravel(_new_axes(panels) if is_new else axes)
    require(len(axes) >= len(shown), "the number of axes", len(axes), f"at least {len(shown)}")
    baseline = float(scaled(np.zeros(1))[0])
    label = "effect" if scale == "link" else "probability" if hasattr(model, "classes_") else "mean"
    for k, (ax, panel) in enumerate(zip(axes, panels, strict=False)):
        if panel is None:
            draw_interaction(ax, model, shown[k], target, rows, scaled)
            continue
        given = ax.bbox.width / ax.figure.dpi
        _draw(ax, panel, baseline, panel.n_cells * _PANEL_WIDTH - _MARGIN if is_new else given)
        if k == 0 or (is_new and ax.get_subplotspec().is_first_col()):
            ax.set_ylabel(label)
    limits = np.array([panel.limits(baseline) for panel in panels if panel])
    if sharey and limits.size:
        limits[:] = limits.min(), limits.max()
    _set_limits(axes[[k for k, panel in enumerate(panels) if panel]], limits)
    return axes[: len(shown)]
