"""Tunes a tall model on expansions of its loss, and checks the result on the loss itself."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from multipen._backend.evaluator import VALUE, Evaluator
from multipen._backend.expansion import Expanded, may_expand
from multipen._runtime.native import Array
from multipen._tuning.pilot import pilot_penalties
from multipen._tuning.selection import Selection
from multipen._tuning.space import Space
from multipen._tuning.trials import Batch

Result = TypeVar("Result")

# An expansion holds at a fit if its error there is below this share of what the fit's degrees of
# freedom cost in deviance. A choice of penalties can then lose no more than that share.
_ERROR_SHARE = 0.05
_MOST_EXPANSIONS = 3


def _holds(error: float, model: Expanded, lambdas: Array) -> bool:
    """`error` is a share of the deviance."""
    edf = model.edf(lambdas, model.targets).sum() + model.problem.design.n_unpenalized
    return bool(error <= _ERROR_SHARE * edf / model.n_residual)


def on_expansions(
    exact: Evaluator, space: Space, choose: Callable[[Evaluator], tuple[Result, Array]]
) -> tuple[Result, Expanded] | None:
    """What `choose` gives on an expansion that holds at its choice of penalties, if one does."""
    if not may_expand(exact):
        return None
    lambdas = pilot_penalties(Expanded(exact, exact.problem.baseline.offset), space)
    eta = exact.fitted(lambdas, exact.targets)[:, 0]
    for _ in range(_MOST_EXPANSIONS):
        model = Expanded(exact, eta)
        result, lambdas = choose(model)
        eta = exact.fitted(lambdas, exact.targets)[:, 0]
        if _holds(model.error_at(eta), model, lambdas[0]):
            return result, model
    return None


def select_on_expansions(
    exact: Evaluator, space: Space, select: Callable[[Evaluator], Selection]
) -> Selection:
    """The held-out loss is that of the model itself, which is tuned exactly if the two differ."""

    def choose(model: Evaluator) -> tuple[Selection, Array]:
        found = select(model)
        return found, found.lambdas

    if (expanded := on_expansions(exact, space, choose)) is None:
        return select(exact)
    found, model = expanded
    # The folds then start from the fit to all rows.
    exact.evidence(found.lambdas[0], exact.targets, VALUE)
    losses, status = exact.losses(found.lambdas, exact.targets)
    means = losses[0].mean(axis=0)
    if not _holds(float(np.abs(found.losses / means - 1)[0]), model, found.lambdas[0]):
        return select(exact)
    tried = [Batch(found.lambdas, exact.targets, losses)]
    return replace(found, losses=means, tried=tried, status=found.status | status)
