"""Rough penalties, for a first look at the residuals."""

import numpy as np

from multipen._backend.evaluator import VALUE, Evaluator
from multipen._runtime.native import Array
from multipen._tuning.criteria import HeldOut, MarginalLikelihood
from multipen._tuning.space import Space
from multipen._tuning.trials import Trials


def pilot_penalties(evaluator: Evaluator, space: Space) -> Array:
    """For each target, the groups' penalties at the best of the span's common shifts."""
    span, targets = space.span, evaluator.targets
    kind = MarginalLikelihood if evaluator.has_evidence else HeldOut
    points = np.clip(span.centre + span.shifts[:, None], span.low, span.high)[:, space.ties]
    scores = kind(np.ones(len(targets))).evaluate(
        Trials(evaluator), points, targets[:, None], VALUE
    )
    return np.asarray(np.exp(points[scores.values.argmin(axis=0)]))
