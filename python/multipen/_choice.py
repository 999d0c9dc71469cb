"""What tuning is asked to do, and what it found."""

from dataclasses import dataclass
from typing import Any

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
