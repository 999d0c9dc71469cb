"""What tuning is asked to do, and what it found."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from multipen._criteria import Criterion
from multipen._native import Array
from multipen._rules import SpreadRule


@dataclass(frozen=True)
class Options:
    grid: Any
    ties: Any
    spread: float | SpreadRule
    criterion: Criterion
    lambda_range: Any
    n_starts: int | None
    rule: str
    shared: bool
    random_state: Any
    progress: bool | str


@dataclass(frozen=True)
class Tuning:
    """Rows of `lambdas`, `losses` and `limits` are targets."""

    lambdas: Array
    losses: Array
    limits: Array  # -1 or 1 for a penalty at the low or high end of its range
    spreads: Array
    ties: Array
    low: Array
    high: Array
    candidates: Array
    fold_losses: Array  # by candidate, fold and target


def warn_if_binding(options: Options, labels: list[Any], binding: Array) -> None:
    """`binding` marks, by target and group, where the loss still falls at the range's end."""
    if options.lambda_range is not None and binding.any():
        warnings.warn(
            f"the best penalty lies beyond lambda_range={options.lambda_range} for "
            f"{[labels[j] for j in np.flatnonzero(binding.any(axis=0))]}; widen the range",
            stacklevel=5,
        )
