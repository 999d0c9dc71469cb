"""Applies a scikit-learn scorer to a fitted model."""

from functools import partial, update_wrapper
from typing import Any

from sklearn.metrics import check_scoring

from multipen._input.checks import require
from multipen._runtime.native import Array

_TAKE_AN_OFFSET = ("predict", "predict_proba", "predict_log_proba", "decision_function", "score")


class _WithOffset:
    """A model that knows the offset of the rows it will be asked about, as scorers pass none."""

    def __init__(self, model: Any, offset: Array) -> None:
        self._model, self._offset = model, offset

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._model, name)
        if name in _TAKE_AN_OFFSET:
            return update_wrapper(partial(found, offset=self._offset), found)
        return found


def read_scoring(scoring: Any, model: Any) -> Any:
    """The scorer, or None."""
    if scoring is None:
        return None
    wanted = 'the name of one scorer, such as "roc_auc", or a scorer(model, X, y)'
    require(isinstance(scoring, str) or callable(scoring), "scoring", scoring, wanted)
    return check_scoring(model, scoring)


def score(scorer: Any, model: Any, X: Any, y: Array, by_row: dict[str, Array]) -> float:
    if "offset" in by_row:
        model = _WithOffset(model, by_row["offset"])
    weights = {name: by_row[name] for name in by_row.keys() & {"sample_weight"}}
    return float(scorer(model, X, y, **weights))
