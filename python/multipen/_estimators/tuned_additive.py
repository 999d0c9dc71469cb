"""How additive models are tuned by default."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from multipen._backend.evaluator import Evaluator
from multipen._backend.forms import MOST_KERNEL_SPLINE_ROWS, exact_splines_have_leverages
from multipen._backend.problem import Problem
from multipen._estimators.additive import Additive
from multipen._estimators.base import DEFAULT_FOLDS
from multipen._estimators.tuned import Tuned
from multipen._input.checks import check_choice
from multipen._tuning import rules
from multipen._tuning.criteria import Blend, HeldOut, MarginalLikelihood
from multipen._tuning.newton import Newton

# Leave-one-out passes over the rows at each candidate, and past this many gains nothing on folds.
_MOST_LOO_ROWS = 2000


@dataclass(kw_only=True, eq=False, repr=False)
class TunedAdditive(Tuned, Additive):
    criterion: str = "auto"

    def _default_cv(self, problem: Problem) -> Any:
        design, n_rows = problem.design, problem.data.n_rows
        if problem.data.groups is not None or not problem.family.is_least_squares:
            return DEFAULT_FOLDS
        if design.exact_terms:
            return "loo" if exact_splines_have_leverages(design, n_rows) else DEFAULT_FOLDS
        return "loo" if n_rows <= _MOST_LOO_ROWS else DEFAULT_FOLDS

    def _criterion(self, evaluator: Evaluator) -> str:
        check_choice("criterion", self.criterion, ("auto", "cv", "reml", "blend"))
        if self.criterion == "auto":
            untouched = self.cv is None and self.grid is None and isinstance(self.spread, str)
            # Rows in groups are not independent, as the likelihood would take them to be.
            independent = evaluator.problem.data.groups is None
            return "blend" if untouched and evaluator.has_evidence and independent else "cv"
        if self.criterion != "cv" and self.grid is not None:
            raise ValueError(f"criterion={self.criterion!r} tunes by gradient; leave grid=None")
        if self.criterion != "cv" and not evaluator.has_evidence:
            raise ValueError(
                f'with n_knots="all" and several terms, criterion={self.criterion!r} is limited to '
                f'{MOST_KERNEL_SPLINE_ROWS} rows; use "cv", or a number of knots'
            )
        return self.criterion

    def _default_search(self, evaluator: Evaluator) -> Newton:
        criterion = self._criterion(evaluator)
        if criterion == "cv":
            return Newton(HeldOut(), rules.ADDITIVE_SPREAD)
        if criterion == "reml":
            return Newton(MarginalLikelihood(), np.inf)
        likelihood = MarginalLikelihood(rules.REML_SHIFT)
        blend = Blend(((rules.REML_SHARE, likelihood), (1 - rules.REML_SHARE, HeldOut())))
        return Newton(blend, rules.BLEND_SPREAD, guide=likelihood)
