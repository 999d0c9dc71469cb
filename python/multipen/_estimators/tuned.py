"""What the tuned estimators share."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from multipen._backend.evaluator import Evaluator
from multipen._backend.problem import Problem
from multipen._backend.status import Status
from multipen._estimators.frequencies import Counted
from multipen._estimators.warn import Circumstances, warn_about
from multipen._input.checks import check_choice, check_count, check_number
from multipen._input.splits import Splits, split_counted_rows
from multipen._model.design import Design
from multipen._model.ranges import Span
from multipen._runtime.native import Array
from multipen._tuning.grid import grid_selector
from multipen._tuning.newton import Newton
from multipen._tuning.one_error import OneStandardError
from multipen._tuning.selection import Selection, Selector
from multipen._tuning.space import Space, free_penalties, without_idle
from multipen._tuning.trials import common_results, separate_results


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


class Tuning(NamedTuple):
    evaluator: Evaluator
    selection: Selection
    # The fitted attributes that say how the penalties were chosen.
    attributes: dict[str, Any]
    # If the selection is provisional, this gives the final one.
    confirm: Callable[[], Selection] | None = None


class TunedFit(NamedTuple):
    """The fit at the penalties of a tuning. Only a provisional one keeps its evaluator's memory."""

    problem: Problem
    selection: Selection
    state: dict[str, Any]
    status: Status
    provisional: Tuning | None


def _results(found: Selection, by_target: bool) -> dict[str, Array]:
    if found.separate:
        results = separate_results(found.tried)
    else:
        results = common_results(found.tried)
        if not by_target:
            results["fold_losses"] = results["fold_losses"].mean(axis=2)
    return results | {"mean_loss": results["fold_losses"].mean(axis=1)}


@dataclass(kw_only=True, eq=False, repr=False)
class Tuned(Counted):
    """An estimator that chooses its penalties by validation."""

    cv: Any = None
    grid: Any = None
    ties: Any = None
    spread: float | str = "auto"
    criterion: str = "auto"
    lambda_range: Any = None
    n_starts: int | None = None
    rule: str = "min"
    final: str = "refit"
    shared_penalties: bool = False
    random_state: Any = 0
    progress: bool | str = "auto"

    @abstractmethod
    def _tune(self, problem: Problem) -> Tuning: ...

    @abstractmethod
    def _as_fitted(self, problem: Problem) -> Problem:
        """With whatever else the fit chose beside its penalties."""

    def _fitted_evaluator(self, problem: Problem) -> Evaluator:
        """The evaluator at which `lambdas_` and `cv_results_` apply, for the fit's own data."""
        return Evaluator(replace(self._as_fitted(problem), splits=Splits(**self.cv_splits_)))

    def _splits(self, problem: Problem, cv: Any, seed: Any) -> Splits:
        return split_counted_rows(
            self._default_cv(problem) if cv is None else cv, problem.data, seed
        )

    def _validated(self, problem: Problem, cv: Any, seed: Any) -> Evaluator:
        return Evaluator(problem.split(self._splits(problem, cv, seed)))

    @property
    def _is_default_search(self) -> bool:
        return self.criterion == "auto" and self.grid is None and is_auto(self.spread)

    def _searches_by_default(self, design: Design) -> bool:
        return self._is_default_search and bool(design.acting.size)

    def _space(self, design: Design, find_span: Callable[[], Span] | None = None) -> Space:
        active = design.sizes > 0
        ties = without_idle(free_penalties(self.ties, design.labels), active)
        return Space(design.labels, ties, active, find_span, self.lambda_range)

    def _owners(self, evaluator: Evaluator) -> Array:
        return evaluator.targets[None] if self.shared_penalties else evaluator.targets[:, None]

    def _grid(self, design: Design) -> Selector | None:
        """The selector, if there is no search to make."""
        active = design.sizes > 0
        ties = free_penalties(self.ties, design.labels)
        if self.grid is None and active.any():
            return None
        return grid_selector(self.grid, ties, active, design.labels, self.progress)

    def _as_asked(self, search: Newton) -> Newton:
        """The search with the user's settings in place of its own."""
        return replace(
            search,
            spread=search.spread if is_auto(self.spread) else float(self.spread),
            n_starts=self.n_starts,
            random_state=self.random_state,
            progress=self.progress,
        )

    def _select(self, selector: Selector, evaluator: Evaluator, space: Space) -> Selection:
        if self.rule == "1se" and space.active.any():
            selector = OneStandardError(selector)
        found = selector.select(evaluator, space, self._owners(evaluator))
        if not np.isfinite(found.losses).all():
            raise ValueError(
                "no candidate can be solved: the training rows are too few for the unpenalized "
                "columns, or the penalties are too small"
            )
        return found

    def _check_search(self) -> None:
        check_choice("rule", self.rule, ("min", "1se"))
        check_choice("final", self.final, ("refit", "average"))
        check_choice("progress", self.progress, ("auto", True, False))
        check_choice("shared_penalties", self.shared_penalties, (True, False))
        if self.n_starts is not None:
            check_count("n_starts", self.n_starts)
        spread = np.inf if is_auto(self.spread) else check_number("spread", self.spread)
        if self.grid is not None and spread < np.inf:
            raise ValueError(
                f"a grid takes its least loss with no pooling, so spread={self.spread} would have "
                "no effect; leave out either grid or spread"
            )
        if self.grid is not None and self.criterion in ("reml", "blend"):
            raise ValueError(f"criterion={self.criterion!r} tunes by gradient; leave grid=None")

    def _fit_at(self, tuning: Tuning) -> TunedFit:
        evaluator, found, attributes, confirm = tuning
        splits = evaluator.folds if self.final == "average" else None
        state, status = self._fitted_state(evaluator, found.lambdas, splits)
        provisional = None if confirm is None else tuning
        return TunedFit(evaluator.problem, found, state | attributes, status, provisional)

    def _tuned_fit(self, problem: Problem) -> TunedFit:
        return self._fit_at(self._tune(problem))

    def _are_apart(self, problem: Problem) -> bool:
        """Whether there are several targets, each with its own penalties."""
        return problem.data.is_2d and not self.shared_penalties

    def _cv_loss(self, fit: TunedFit) -> Any:
        losses = fit.selection.losses
        return losses if self._are_apart(fit.problem) else float(losses.mean())

    def _confirmed(self, fit: TunedFit) -> TunedFit:
        tuning = fit.provisional
        if tuning is None or tuning.confirm is None:
            return fit
        found = tuning.confirm()
        if np.array_equal(found.lambdas, fit.selection.lambdas):
            return fit._replace(selection=found, provisional=None)
        return self._fit_at(tuning._replace(selection=found, confirm=None))

    def _tuned_state(self, problem: Problem) -> tuple[dict[str, Any], Status, Problem]:
        """The fitted attributes, the status, and the problem as it was solved."""
        fit = self._confirmed(self._tuned_fit(problem))
        solved, found, state, status, _ = fit
        data, active = problem.data, solved.design.sizes > 0
        separate = self._are_apart(problem)
        by_target = slice(None) if data.is_2d else 0
        state.update(
            cv_loss_=self._cv_loss(fit),
            cv_results_=_results(found, separate),
            cv_splits_=dict(vars(solved.splits)),
            spread_=found.spreads if separate else float(found.spreads[0]),
            ties_=found.ties,
            lambda_range_=np.array([found.low, found.high]),
            at_limit_=(found.limits * active)[by_target],
            log_lambda_std_=np.where(active, found.errors, np.nan)[by_target],
            has_row_groups_=data.groups is not None,
        )
        return state, found.status | status, solved

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
    ) -> Self:
        """Tune the penalties, and fit the final model.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, p)
        y : array of shape (n,), or (n, targets) for the Gaussian family
        sample_weight : array of shape (n,), optional
            Only their ratios matter, unless `frequency_weights` is set.
        offset : array of shape (n,), optional
            Added to the linear predictor.
        groups : array of shape (n,), optional
            Rows with equal labels stay on one side of each split.
        """
        self._check_search()
        problem = self._problem(X, y, sample_weight, offset, groups, self.cv)
        state, status, solved = self._tuned_state(problem)
        warn_about(status, Circumstances.of(solved))
        return self._replace_fit(state)


def as_shares(parts: Array, owners: Array, size: int) -> Array:
    """Sums the columns of `parts` by owner, from -1 for none, as shares of each row's total.

    A part that runs against the whole counts as zero.
    """
    sums = np.array([np.bincount(owners + 1, row, size + 1) for row in parts]).clip(min=0)
    totals = sums.sum(axis=1, keepdims=True)
    return np.asarray(sums[:, 1:] / np.where(totals > 0, totals, 1))
