"""An interaction, as a surface or as a curve for each level."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import colors, dates

from multipen._model.terms import Term
from multipen._model.terms.cyclic import Cyclic
from multipen._runtime.native import Array
from multipen.plot._canvas import N_COLOURS, legend, text

_POINTS = 60


def time_unit(model: Any, j: int) -> str | None:
    """That of a column, if it holds dates or durations. A cycle of dates is drawn in days."""
    unit: str | None = model.time_columns_.get(j)
    return "durations" if unit and model.term_kinds_[j] == Cyclic.kind else unit


def name_axis(axis: Any, name: Any, unit: str | None) -> None:
    if unit == "dates":
        # The days since 1970 are matplotlib's own numbers for dates.
        locator = dates.AutoDateLocator(minticks=2, maxticks=5)  # type: ignore[no-untyped-call]
        formatter = dates.ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
        axis.set(major_locator=locator, major_formatter=formatter)
    axis.set_label_text(text(name) + " (days)" * (unit == "durations"))


def _points(margin: Term) -> Array:
    return np.linspace(float(margin.knots[0]), float(margin.knots[-1]), _POINTS)


def _levels(model: Any, margin: Term) -> list[Any] | None:
    """Their names, if the margin has only levels, or at most two values."""
    if margin.n_distinct < 3 and margin.source not in model.categories_:
        return [f"{value:g}" for value in margin.knots]
    levels: list[Any] | None = model.categories_.get(margin.source)
    return levels


def draw_interaction(
    ax: Any, model: Any, j: int, target: int, rows: Array | None, scaled: Callable[[Array], Array]
) -> None:
    """Term j of the model. `rows` are marked on a surface."""
    margins = model._fitted_terms()[j].margins
    across, other = sorted(margins, key=lambda margin: _levels(model, margin) is not None)
    along, levels = _points(across), _levels(model, other)
    up = other.knots if levels else _points(other)
    x = np.zeros((len(up) * _POINTS, model._n_predictors))
    x[:, across.source], x[:, other.source] = np.tile(along, len(up)), np.repeat(up, _POINTS)
    values = scaled(list(model._terms(x))[j][:, target].reshape(len(up), _POINTS))
    name_axis(ax.xaxis, model.term_names_[across.source], time_unit(model, across.source))
    ax.set_title(text(model.term_names_[j]), fontsize="medium")
    if levels:
        style = {} if len(levels) <= N_COLOURS else {"color": "C0", "alpha": 0.4}
        lines = ax.plot(along, values.T, linewidth=1, **style)
        if not style:
            legend(ax, list(zip(lines, levels, strict=True)), fontsize="x-small", frameon=False)
        return
    norm = colors.CenteredNorm(float(scaled(np.zeros(1))[0]))
    drawn = ax.pcolormesh(along, up, values, norm=norm, cmap="RdBu_r", shading="gouraud")
    ax.figure.colorbar(drawn, ax=ax)
    name_axis(ax.yaxis, model.term_names_[other.source], time_unit(model, other.source))
    if rows is not None:
        ax.plot(*rows[:, [across.source, other.source]].T, "k.", markersize=1, alpha=0.25)
