"""Axes, labels and marks that the plots share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot

from multipen._runtime.native import Array

# The colours in matplotlib's cycle.
N_COLOURS = 10
# In inches: the height of a labelled row, and the most that a figure of such rows may take.
_ROW_HEIGHT, _MOST_HEIGHT = 0.24, 30
# More rows than this are thinned, since their marks would merge.
MOST_MARKS = 2000


def evenly_thinned(n_rows: int) -> Array:
    """The positions of the rows to mark."""
    return np.linspace(0, n_rows - 1, min(n_rows, MOST_MARKS)).astype(int)


def text(label: Any) -> str:
    """A label that matplotlib will not read as mathematics."""
    return str(label).replace("$", r"\$")


def axes_for(ax: Any, n_rows: int | None = None) -> Any:
    """The given axes, or new ones with room for this many labelled rows."""
    if ax is not None:
        return ax
    size = None if n_rows is None else (6.4, min(1.5 + _ROW_HEIGHT * n_rows, _MOST_HEIGHT))
    return pyplot.subplots(figsize=size, layout="constrained")[1]


def label_rows(ax: Any, labels: Sequence[Any]) -> None:
    """Names the rows 0, 1, ... from the top; only every few if they would overprint."""
    step = int(np.ceil(len(labels) * _ROW_HEIGHT / _MOST_HEIGHT))
    ax.set_yticks(range(0, len(labels), step), list(map(text, labels[::step])))
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.grid(axis="y", color="0.92")
    ax.set_axisbelow(True)


def legend(ax: Any, entries: Sequence[tuple[Any, Any]], **options: Any) -> None:
    """From pairs of an artist and its name."""
    # Names are set afterwards, since a legend drops those that start with an underscore.
    drawn = ax.legend([artist for artist, _ in entries], ["name"] * len(entries), **options)
    for entry, (_, label) in zip(drawn.get_texts(), entries, strict=True):
        entry.set_text(text(label))


def legend_above(ax: Any) -> None:
    """Of the labelled artists, if there are any, where it hides none of them."""
    if ax.get_legend_handles_labels()[0]:
        above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "frameon": False}
        ax.legend(ncols=3, fontsize="small", columnspacing=1, **above)


def penalty_axis(ax: Any, which: str, values: Array, label: str) -> None:
    """A log scale, which turns linear near zero if a penalty is zero."""
    scale = getattr(ax, f"set_{which}scale")
    if values.all():
        scale("log")
    else:
        scale("symlog", linthresh=values[values > 0].min(initial=1.0))
    getattr(ax, f"set_{which}label")(text(label))


def mark_choice(ax: Any, x: float, y: float, colour: str = "C3") -> None:
    ax.plot(
        x, y, "*", color=colour, markeredgecolor="white", markersize=15, clip_on=False, zorder=3
    )
