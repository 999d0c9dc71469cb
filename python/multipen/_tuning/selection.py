"""What a way of choosing the penalties is given, and what it returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from multipen._backend.evaluator import Evaluator
from multipen._backend.status import Status
from multipen._runtime.native import Array
from multipen._tuning.space import Space
from multipen._tuning.trials import Batch


@dataclass(frozen=True)
class Selection:
    """Rows of `lambdas`, `losses`, `limits` and `spreads` are targets. Columns are groups."""

    lambdas: Array
    losses: Array
    limits: Array  # -1 or 1 for a penalty at the low or high end of its range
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


def held_back(space: Space, labels: list[Any], falling: Array) -> Status:
    """`falling` marks, by target and group, where the loss still falls at the range's end."""
    if space.lambda_range is None:
        return Status()
    return Status(held_back=tuple(labels[j] for j in np.flatnonzero(falling.any(axis=0))))
