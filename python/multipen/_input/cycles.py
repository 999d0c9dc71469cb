"""Reads the periods of cyclic columns."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from multipen._input.checks import require
from multipen._input.table import Table

Cycles = dict[int, tuple[float, float]]
# A cycle shorter than this share of its ends is lost in their rounding.
_SHORTEST = 1e-9


def _ends(name: Any, given: Any) -> tuple[float, float]:
    ends = list(given) if np.iterable(given) else []
    usable = len(ends) == 2 and all(isinstance(end, Real) for end in ends)
    usable = usable and _SHORTEST * max(map(abs, ends)) < ends[1] - ends[0] < np.inf
    require(usable, f"cyclic[{name!r}]", given, "two numbers (start, end), with start < end")
    return float(ends[0]), float(ends[1])


def read_cycles(cyclic: Any, table: Table, linear: set[int], n_knots: list[int | None]) -> Cycles:
    """By a column's position, where its cycle starts and ends."""
    if cyclic is None:
        return {}
    require(isinstance(cyclic, Mapping), "cyclic", cyclic, "a dict from column to (start, end)")
    cycles = {}
    for name, given in cyclic.items():
        positions = table.positions("cyclic", [name])
        require(positions, "a key of cyclic", name, "a predictor")
        j = positions[0]
        obstacles = {
            "is categorical": j in table.categories,
            "is in linear": j in linear,
            'has n_knots="all"': n_knots[j] is None,
            "is named twice": j in cycles,
        }
        for obstacle, holds in obstacles.items():
            if holds:
                raise ValueError(f"column {name!r} {obstacle}, so it cannot be cyclic")
        cycles[j] = _ends(name, given)
    return cycles
