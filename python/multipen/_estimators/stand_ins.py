"""Tunes a large model on a cheaper stand-in, and then scores the choice on the model itself.

The stand-in is an expansion of the loss if the rows far outnumber the columns, and otherwise a few
of the folds, if those alone hold enough rows to choose by.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from multipen._backend import row_fits
from multipen._backend.evaluator import VALUE, Evaluator
from multipen._backend.expansion import Expanded, may_expand
from multipen._backend.forms import Form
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
# Choosing a penalty on m held-out events costs about 1 / m of the loss. Each gets this many.
_EVENTS_A_PENALTY = 4000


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
    eta = exact.problem.start
    if eta is None:
        lambdas = pilot_penalties(Expanded(exact, exact.problem.baseline.offset), space)
        eta = row_fits.fitted(exact.for_search(), lambdas, exact.targets)[:, 0]
    for _ in range(_MOST_EXPANSIONS):
        model = Expanded(exact, eta)
        result, lambdas = choose(model)
        eta = row_fits.fitted(exact, lambdas, exact.targets)[:, 0]
        if _holds(model.error_at(eta), model, lambdas[0]):
            return result, model
    return None


def _scored(exact: Evaluator, found: Selection) -> Selection:
    """With the held-out loss of the model itself. No other candidate has one."""
    losses, status = exact.for_search().losses(found.lambdas, exact.targets)
    tried = [Batch(found.lambdas, exact.targets, losses)]
    return replace(found, losses=losses[0].mean(axis=0), tried=tried, status=found.status | status)


def _folds_needed(exact: Evaluator, space: Space) -> int:
    n_folds = len(exact.folds)
    if exact.form != Form.ITERATIVE or len(exact.targets) > 1 or exact.problem.splits.leave_one_out:
        return n_folds
    return math.ceil(
        n_folds * _EVENTS_A_PENALTY * int(space.ties.max() + 1) / max(exact.problem.n_events, 1)
    )


def select_provisionally(
    exact: Evaluator, space: Space, select: Callable[[Evaluator], Selection]
) -> tuple[Selection, Callable[[], Selection] | None]:
    """A choice and, if it was made on an expansion, a call that scores it or else replaces it."""

    def choose(model: Evaluator) -> tuple[Selection, Array]:
        found = select(model)
        return found, found.lambdas

    expanded = on_expansions(exact, space, choose)
    if expanded is None:
        return select(exact.for_search()), None
    found, model = expanded

    def confirm() -> Selection:
        if exact.has_evidence:
            # The folds then start from the fit to all rows.
            exact.evidence(found.lambdas[0], exact.targets, VALUE)
        scored = _scored(exact, found)
        holds = _holds(abs(found.losses[0] / scored.losses[0] - 1), model, found.lambdas[0])
        return scored if holds else select(exact.for_search())

    return found, confirm


def select_on_stand_ins(
    exact: Evaluator, space: Space, select: Callable[[Evaluator], Selection], *, alike: bool
) -> Selection:
    """`alike` says that any fold is like any other, as those of independent rows are."""
    if alike and (n_folds := _folds_needed(exact, space)) < len(exact.folds):
        return _scored(exact, select(exact.for_search(n_folds)))
    found, confirm = select_provisionally(exact, space, select)
    return found if confirm is None else confirm()
