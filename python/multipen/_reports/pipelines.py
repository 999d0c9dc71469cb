"""Takes a Pipeline apart into its transformers and the model at its end."""

from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from multipen._input.checks import require

TUNED = "a tuned estimator, such as MultiGroupRidgeCV"


def take_apart(model: Any, kind: type, wanted: str) -> tuple[list[Pipeline], Any]:
    """The steps before the final model, and that model. Pipelines may be nested."""
    steps = []
    while isinstance(model, Pipeline):
        if len(model) > 1:
            steps.append(model[:-1])
        model = model[-1]
    wanted += ", or a Pipeline that ends in one"
    require(isinstance(model, kind), "model", type(model).__name__, wanted)
    return steps, model


def _indexable(X: Any) -> Any:
    return np.asarray(X) if isinstance(X, list | tuple) else X


def transform(steps: list[Pipeline], X: Any) -> Any:
    for step in steps:
        X = step.transform(X)
    return _indexable(X)


def refit(
    steps: list[Pipeline], X: Any, y: Any, by_row: dict[str, Any]
) -> tuple[list[Pipeline], Any]:
    """Fitted copies of the steps, and what they make of X.

    Under metadata routing, the steps get those arguments in `by_row` that they have asked for.
    """
    fitted = [clone(step) for step in steps]
    for step in fitted:
        asked = []
        if get_config()["enable_metadata_routing"]:
            asked = step.get_metadata_routing().consumes("fit_transform", list(by_row))
        X = step.fit_transform(X, y, **{name: by_row[name] for name in asked})
    return fitted, _indexable(X)
