"""Confirms that data are those of a tuned fit, by repeating parts of the fit."""

from copy import copy
from typing import Any

import numpy as np

from multipen._engine import Engine
from multipen._native import Array, core
from multipen._splits import Splits

_DIRECT_FORMS = (core.Form.gram_ridge, core.Form.primal, core.Form.kernel)


def _require_same(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(
            f"these are not the data that the model was fitted to: {what}. Pass the same X, y, "
            "sample_weight and offset, in the same order, and leave the model's parameters alone"
        )


def fitted_engine(fitted: Any, X: Any, y: Any, sample_weight: Any, offset: Any) -> Engine:
    """The engine of the fit's own splits. It refuses other data."""
    fitted._new_table(X)
    data, design = fitted._prepare(X, y, sample_weight, offset)
    lambdas = np.atleast_2d(fitted.lambdas_)
    found = (data.n_rows, data.n_targets, list(design.labels), data.offset is not None)
    stored = (fitted.n_samples_, len(lambdas), fitted.feature_groups_, fitted.has_offset_)
    _require_same(found == stored, "the rows, targets, groups or offset differ")
    _require_same(data.table.categories == fitted.categories_, "the categories differ")
    engine: Engine = fitted._engine(data, design, Splits(**fitted.cv_splits_))
    accuracy = 1e-6 if engine.form in _DIRECT_FORMS else max(engine.penalty.tol**0.5, 1e-6)
    shared = data.is_2d and np.ndim(fitted.cv_loss_) == 0

    def check_losses(points: Array, expected: Any) -> None:
        """`points` has a row of penalties for each target."""
        losses = [engine.losses(p[None], np.array([t])).mean() for t, p in enumerate(points)]
        floor = 1e-10 * engine.variance.max()
        same = np.allclose(np.mean(losses) if shared else losses, expected, accuracy, floor)
        _require_same(same, "the validation loss differs")

    check_losses(lambdas, fitted.cv_loss_)
    # The loss does not see a shift or a change of sign, and hardly sees X at large penalties.
    folds = engine.folds if fitted.final == "average" else None
    again = copy(fitted)._finish(engine, lambdas, folds)
    before, after = (model._linear_predictor(data.table) for model in (fitted, again))
    scale = before.std(axis=0) if engine.form in _DIRECT_FORMS else np.sqrt(engine.variance)
    allowed = max(10 * accuracy, 1e-3) * scale + 1e-12 * np.abs(before).max(axis=0)
    _require_same((np.abs(before - after).mean(axis=0) <= allowed).all(), "the fit differs")
    if not fitted.coef_.any():
        # An intercept-only fit says nothing of X, so repeat the candidates furthest from it.
        tried = fitted.cv_results_["mean_loss"].reshape(len(fitted.cv_results_["lambdas"]), -1)
        changes = np.where(np.isfinite(tried), np.abs(tried - fitted.cv_loss_), 0)
        if not (changes > 10 * accuracy * fitted.cv_loss_).any():
            raise ValueError(
                "every candidate that was tried gives the intercept-only model, so nothing was "
                "tuned and X cannot be checked against the fit; include smaller penalties"
            )
        rows = changes.argmax(axis=0)
        points = np.broadcast_to(fitted.cv_results_["lambdas"][rows], lambdas.shape)
        check_losses(points, tried[rows, np.arange(len(rows))])
    return engine
