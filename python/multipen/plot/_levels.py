"""Names the levels of a categorical term along an axis, so that none overprints another."""

import math
from typing import Any

from multipen.plot._canvas import text

# In points: the sizes of type to try. A character is about this share of the size wide, and a
# line this share high.
_SIZES, _CHARACTER, _LINE = (10, 8, 7), 0.62, 1.2
_POINTS_AN_INCH = 72
_LONGEST_NAME = 24
# In inches: the room that a level takes when its name is turned upright.
LEVEL_WIDTH = 0.15


def _name(level: Any) -> str:
    name = "<missing>" if level is None else str(level)
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def name_height(levels: list[Any]) -> float:
    """In inches: what the names take if they have to be turned."""
    return max(len(_name(level)) for level in levels) * _CHARACTER * _SIZES[1] / _POINTS_AN_INCH


def name_levels(ax: Any, levels: list[Any], inches: float) -> None:
    """Level, slanted or upright, as an axis of this width allows; at worst, every few levels."""
    names, room = list(map(_name, levels)), inches * _POINTS_AN_INCH / len(levels)
    length = _CHARACTER * (max(map(len, names)) + 1)
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    styles: list[tuple[float, dict[str, Any]]] = [
        (length, {}),
        (_LINE * math.sqrt(2), slanted),
        (_LINE, {"rotation": 90}),
    ]
    fitting = (
        style | {"fontsize": size}
        for need, style in styles
        for size in _SIZES
        if need * size <= room
    )
    style = next(fitting, {"rotation": 90, "fontsize": _SIZES[-1]})
    step = math.ceil(_LINE * _SIZES[-1] / room)
    ax.set_xticks(range(0, len(names), step), list(map(text, names[::step])), **style)
    ax.set_xlim(-0.6, len(names) - 0.4)
