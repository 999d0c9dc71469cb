"""How a computation went. Nothing below the estimators warns; it returns one of these."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Status:
    """Two are combined with `|`."""

    # The largest error that an iterative solver left, relative to its objective.
    gap: float = 0.0
    # How many of the user's candidates have no unique fit, and how many there were.
    unsolved: tuple[int, int] = (0, 0)
    search_stopped_short: bool = False
    # The parameters whose loss still falls at the end of the user's range.
    held_back: tuple[Any, ...] = ()
    # Whether a fit at given penalties is one of many.
    undetermined: bool = False
    # The columns with no penalty that separate the classes, or the zero counts from the others.
    separating: tuple[str, ...] = ()
    # The columns with no penalty that are nearly, but not exactly, dependent.
    dependent: tuple[str, ...] = ()

    def __or__(self, other: "Status") -> "Status":
        if other == self:
            return self
        return Status(*map(max, vars(self).values(), vars(other).values()))
