"""Confirms that data are those of a tuned fit, by repeating parts of the fit."""

from copy import copy
from typing import Any

import numpy as np

from multipen._backend.evaluator import Evaluator, equal_rows
from multipen._backend.shapes import shares_shapes
from multipen._runtime.native import Array
from multipen._tuning.trials import candidates_of

# The relative accuracy of a stored loss from a direct solve, and of one from a search that
# reweights or works in single precision.
_EXACT, _SEARCHED = 1e-6, 1e-4


def _require_same(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(
            f"these are not the data that the model was fitted to: {what}. Pass the same X, y, "
            "sample_weight and offset, in the same order, and leave the model's parameters alone"
        )


def fitted_evaluator(fitted: Any, X: Any, y: Any, sample_weight: Any, offset: Any) -> Evaluator:
    """The evaluator of the fit's own splits. It refuses other data."""
    fitted._new_table(X)
    problem = fitted._problem(X, y, sample_weight, offset)
    data, design = problem.data, problem.design
    lambdas = np.atleast_2d(fitted.lambdas_)
    found = (data.n_rows, data.n_targets, list(design.labels), data.offset is not None)
    stored = (fitted.n_samples_, len(lambdas), fitted.feature_groups_, fitted.has_offset_)
    _require_same(found == stored, "the rows, targets, groups or offset differ")
    _require_same(data.table.categories == fitted.categories_, "the categories differ")
    evaluator: Evaluator = fitted._fitted_evaluator(problem)
    is_plain = evaluator.is_least_squares and not shares_shapes(evaluator)
    accuracy = _EXACT if is_plain else _SEARCHED
    if not evaluator.is_exact:
        accuracy = max(problem.settings.tol**0.5, accuracy)
    shared = data.is_2d and np.ndim(fitted.cv_loss_) == 0

    def check_losses(points: Array, expected: Any) -> None:
        """`points` has a row of penalties for each target."""
        losses = np.empty(len(points))
        for alike in equal_rows(points):
            losses[alike] = evaluator.losses(points[alike[:1]], alike).values[0].mean(axis=0)
        floor = 1e-10 * evaluator.variances.max()
        same = np.allclose(np.mean(losses) if shared else losses, expected, accuracy, floor)
        _require_same(same, "the validation loss differs")

    check_losses(lambdas, fitted.cv_loss_)
    # The loss does not see a shift or a change of sign, and hardly sees X at large penalties.
    folds = evaluator.folds if fitted.final == "average" else None
    again = copy(fitted)._replace_fit(fitted._fitted_state(evaluator, lambdas, folds)[0])
    before, after = (model._linear_predictor(data.table) for model in (fitted, again))
    scale = before.std(axis=0) if evaluator.is_exact else np.sqrt(evaluator.variances)
    allowed = max(10 * accuracy, 1e-3) * scale + 1e-12 * np.abs(before).max(axis=0)
    _require_same((np.abs(before - after).mean(axis=0) <= allowed).all(), "the fit differs")
    if not fitted.coef_.any():
        # An intercept-only fit says nothing of X, so repeat the candidates furthest from it.
        points, losses = [], []
        changed = False
        for target, best in enumerate(np.broadcast_to(fitted.cv_loss_, len(lambdas))):
            candidates, tried = candidates_of(fitted.cv_results_, target)
            changes = np.where(np.isfinite(tried), np.abs(tried - best), 0)
            changed |= changes.max() > 10 * accuracy * best
            points.append(candidates[changes.argmax()])
            losses.append(tried[changes.argmax()])
        if not changed:
            raise ValueError(
                "every candidate that was tried gives the intercept-only model, so nothing was "
                "tuned and X cannot be checked against the fit; include smaller penalties"
            )
        check_losses(np.array(points), losses)
    return evaluator
