"""What a way of choosing the penalties is given, and what it returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from multipen._backend.evaluator import Evaluator
from multipen._backend.status import Status
from multipen._runtime.native import Array
from multipen._tuning.space import Space
from multipen._tuning.trials import Batch


@dataclass(frozen=True)
class Selection:
    """The first five arrays have a row for each target. Columns are groups."""

    lambdas: Array
    losses: Array
    limits: Array  # -1 or 1 for a penalty at the low or high end of its range
    errors: Array  # the standard errors of the log-penalties; NaN where not known
    spreads: Array
    ties: Array
    low: Array
    high: Array
    tried: list[Batch]
    # Whether each target tried candidates of its own.
    separate: bool
    status: Status


class Selector(ABC):
    @abstractmethod
    def select(self, evaluator: Evaluator, space: Space, owners: Array) -> Selection:
        """Each row of `owners` lists targets that take the same penalties."""


def held_back(space: Space, falling: Array) -> Status:
    """`falling` marks, by target and group, where the loss still falls at the range's end."""
    fixed = space.bounds[:, 0] == space.bounds[:, 1]
    limited = falling.any(axis=0) & (space.is_bounded & ~fixed)[space.ties]
    return Status(held_back=tuple(space.labels[j] for j in np.flatnonzero(limited)))


def merged(selections: list[Selection], choice: Array) -> Selection:
    """Each target's part of the selection that `choice` gives it."""
    if (choice == choice[0]).all():
        return selections[int(choice[0])]
    used = [selections[k] for k in np.unique(choice)]
    by_target: dict[str, Any] = {
        name: np.array([getattr(selections[k], name)[t] for t, k in enumerate(choice)])
        for name in ("lambdas", "losses", "limits", "errors", "spreads")
    }
    tried = [
        Batch(batch.lambdas, batch.targets[own], batch.losses[..., own])
        for k, selection in enumerate(selections)
        for batch in selection.tried
        if (own := choice[batch.targets] == k).any()
    ]
    return replace(
        used[0],
        **by_target,
        low=np.min([selection.low for selection in used], axis=0),
        high=np.max([selection.high for selection in used], axis=0),
        tried=tried,
        separate=True,
        status=reduce(or_, (selection.status for selection in used)),
    )
