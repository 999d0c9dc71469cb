"""A loss that is not least squares, replaced by its second-order expansion about one fit.

With many rows for each column, all fits worth comparing are so close that the expansion holds for
them. It is a weighted least-squares loss, so one pass over the rows serves a whole search.
"""

import numpy as np

from multipen._backend.evaluator import Evaluator
from multipen._backend.folds import Folds
from multipen._backend.forms import Form, suits_net_gram
from multipen._model.penalty import Settings
from multipen._runtime.native import Array, core

# With fewer training rows than this, exact fits are cheap.
_FEWEST_ROWS = 8000
# The events for each column at which an expansion is worth trying.
_EVENTS_A_COLUMN = 30
_MOST_FOLDS = 20


def _gram_form(evaluator: Evaluator) -> Form | None:
    problem = evaluator.problem
    if evaluator.form == Form.ROW_NET and problem.settings.max_coef == np.inf:
        return Form.GRAM_NET if suits_net_gram(problem) else None
    return Form.GRAM_RIDGE if evaluator.form == Form.PRIMAL else None


def may_expand(evaluator: Evaluator) -> bool:
    problem = evaluator.problem
    family, splits = problem.family, problem.splits
    if not family.is_diagonal or family.is_least_squares or _gram_form(evaluator) is None:
        return False
    if splits.portions is not None or splits.leave_one_out or splits.whole > _MOST_FOLDS:
        return False
    enough = problem.n_events >= _EVENTS_A_COLUMN * problem.design.n_columns
    return enough and problem.n_train >= _FEWEST_ROWS


class Expanded(Evaluator):
    """The evaluator of the expansion about the linear predictor `anchor`."""

    def __init__(self, exact: Evaluator, anchor: Array) -> None:
        vars(self).update(vars(exact))
        problem, data = exact.problem, exact.problem.data
        self._exact, self._anchor, total = exact, anchor, data.weights.sum()
        response = problem.family.native(data.y)
        scores, curvature, _ = response.expand(0, anchor, data.weights)
        self._scores, self._curvature = total * scores, total * curvature
        self._deviances = data.weights * response.row_deviances(anchor[:, None])[:, 0]
        step = np.divide(scores, curvature, np.zeros(len(anchor)), where=curvature > 0)
        working, blocks = (anchor - problem.baseline.offset + step)[:, None], problem.splits.blocks
        # With this for y'y, and the rows' own weights, the sums give the deviance itself.
        at_zero = self._expansion(problem.baseline.offset)
        parts = problem.design.moments(self._curvature, blocks, working, self.threads)
        sums = [
            core.Moments(
                part.xx, part.xy, at_zero[rows].sum(keepdims=True), data.weights[rows].sum()
            )
            for part, rows in zip(parts, blocks, strict=True)
        ]
        form = _gram_form(exact)
        assert form is not None
        self._folds = self._whole = Folds(problem, problem.splits, form, self.threads)
        self._folds.moments = sums

    def as_ridge(self) -> "Expanded":
        """The same expansion under a ridge penalty."""
        ridge = object.__new__(Expanded)
        exact = self._exact.with_changes(settings=Settings())
        folds = Folds(exact.problem, exact.problem.splits, Form.GRAM_RIDGE, self.threads)
        folds.take_moments(self._folds)
        vars(ridge).update(vars(self) | vars(exact), _exact=exact, _folds=folds, _whole=folds)
        return ridge

    def entry_levels(self) -> Array:
        return self._exact.entry_levels()

    def _expansion(self, eta: Array) -> Array:
        """Each row's weighted deviance, to second order."""
        move = eta - self._anchor
        return np.asarray(self._deviances + move * (self._curvature * move - 2 * self._scores))

    def error_at(self, eta: Array) -> float:
        """That of the expansion, as a share of the deviance."""
        data = self.problem.data
        exact = data.weights @ self.family.deviances(data.y, eta[:, None])[:, 0]
        return float(abs(self._expansion(eta).sum() - exact) / (exact + 1e-300))

    def gram(self) -> Array:
        return self._exact.gram()

    def means(self) -> Array:
        return self._exact.means()
