"""What the tuned estimators share."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from multipen._backend.evaluator import Evaluator
from multipen._estimators.base import Estimator
from multipen._estimators.warn import warn_about
from multipen._input.checks import check_choice, check_count, check_number
from multipen._runtime.native import Array
from multipen._tuning.grid import grid_selector
from multipen._tuning.newton import Newton
from multipen._tuning.one_error import OneStandardError
from multipen._tuning.selection import Selection, Selector
from multipen._tuning.space import Space, free_penalties, without_idle
from multipen._tuning.trials import common_results, separate_results


def _results(found: Selection, by_target: bool) -> dict[str, Array]:
    if found.separate:
        results = separate_results(found.tried)
    else:
        results = common_results(found.tried)
        if not by_target:
            results["fold_losses"] = results["fold_losses"].mean(axis=2)
    return results | {"mean_loss": results["fold_losses"].mean(axis=1)}


@dataclass(kw_only=True, eq=False, repr=False)
class Tuned(Estimator):
    """An estimator that chooses its penalties by validation."""

    cv: Any = None
    grid: Any = None
    ties: Any = None
    spread: float | str = "auto"
    lambda_range: tuple[float, float] | None = None
    n_starts: int | None = None
    rule: str = "min"
    final: str = "refit"
    shared_penalties: bool = False
    random_state: Any = 0
    progress: bool | str = "auto"

    @abstractmethod
    def _default_search(self, evaluator: Evaluator) -> Newton:
        """The criterion, and the spread that "auto" stands for."""

    def _search(self, evaluator: Evaluator) -> Newton:
        search = replace(
            self._default_search(evaluator),
            n_starts=None if self.n_starts is None else check_count("n_starts", self.n_starts),
            random_state=self.random_state,
            progress=self.progress,
        )
        if isinstance(self.spread, str) and self.spread == "auto":
            return search
        return replace(search, spread=check_number("spread", self.spread))

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
    ) -> Self:
        """Tune the penalties, and fit the final model.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, p)
        y : array of shape (n,), or (n, targets) for the Gaussian family
        sample_weight : array of shape (n,), optional
            Frequencies.
        offset : array of shape (n,), optional
            Added to the linear predictor.
        groups : array of shape (n,), optional
            Rows with equal labels stay on one side of each split.
        """
        check_choice("rule", self.rule, ("min", "1se"))
        check_choice("final", self.final, ("refit", "average"))
        check_choice("progress", self.progress, ("auto", True, False))
        check_choice("shared_penalties", self.shared_penalties, (True, False))
        problem = self._problem(X, y, sample_weight, offset, groups, self.cv)
        labels, active = problem.design.labels, problem.design.sizes > 0
        ties = free_penalties(self.ties, labels)
        grid = None
        if self.grid is not None or not active.any():
            grid = grid_selector(self.grid, ties, active, labels, self.progress)
        evaluator = self._validated(problem, self.cv, self.random_state)
        search = self._search(evaluator)
        selector: Selector = grid or search
        if self.rule == "1se" and active.any():
            selector = OneStandardError(selector)

        space = Space(
            without_idle(ties, active), active, partial(self._span, evaluator), self.lambda_range
        )
        targets = evaluator.targets
        found = selector.select(
            evaluator, space, targets[None] if self.shared_penalties else targets[:, None]
        )
        if not np.isfinite(found.losses).all():
            raise ValueError(
                "no candidate can be solved: the training rows are too few for the unpenalized "
                "columns, or the penalties are too small"
            )
        state, status = self._fitted_state(
            evaluator, found.lambdas, evaluator.folds if self.final == "average" else None
        )
        is_2d, limits = problem.data.is_2d, found.limits * active
        by_target = is_2d and not self.shared_penalties
        state.update(
            cv_loss_=found.losses if by_target else float(found.losses.mean()),
            cv_results_=_results(found, by_target),
            cv_splits_=dict(vars(evaluator.problem.splits)),
            spread_=found.spreads if by_target else float(found.spreads[0]),
            reml_share_=search.criterion.likelihood_share,
            ties_=found.ties,
            lambda_range_=np.array([found.low, found.high]),
            at_limit_=limits if is_2d else limits[0],
        )
        warn_about(found.status | status, evaluator.problem)
        return self._replace_fit(state)
