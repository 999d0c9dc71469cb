"""Reads what the plots are given."""

from typing import Any

import numpy as np

from multipen._backend.evaluator import Evaluator
from multipen._input import chunks
from multipen._input.checks import is_integer, require
from multipen._input.table import is_chunked
from multipen._reports import pipelines
from multipen._reports.same_data import fitted_evaluator


def read_model(model: Any, kind: type, wanted: str, X: Any = None) -> tuple[Any, Any]:
    """The fitted model, and X as it reaches that model through any Pipeline."""
    steps, model = pipelines.take_apart(model, kind, wanted)
    model._require_fitted()
    if is_chunked(X):
        raise chunks.refuse("a plot with X")
    return model, None if X is None else pipelines.transform(steps, X)


def read_data(model: Any, X: Any, y: Any, sample_weight: Any, offset: Any) -> Evaluator:
    if X is None or y is None:
        raise ValueError("this plot needs both X and y, as they were given to fit")
    return fitted_evaluator(model, X, y, sample_weight, offset)


def read_target(target: Any, count: int) -> int:
    usable = count == 1 if target is None else is_integer(target) and 0 <= target < count
    require(usable, "target", target, f"a column of y, or a class, from 0 to {count - 1}")
    return int(target or 0)


def positions(name: str, chosen: Any, labels: list[Any]) -> list[int]:
    chosen = [chosen] if isinstance(chosen, str) or np.ndim(chosen) == 0 else list(chosen)
    require(chosen and all(each in labels for each in chosen), name, chosen, f"from {labels}")
    return [labels.index(each) for each in chosen]
