"""What the tuned estimators share."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Self

import numpy as np

from multipen._checks import check_choice, check_count, check_number
from multipen._choice import Options
from multipen._criteria import Criterion
from multipen._engine import Engine
from multipen._estimator import Estimator
from multipen._rules import SpreadRule
from multipen._tuning import free_penalties, grid_axes, tune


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
    def _auto_spread(self, engine: Engine) -> float | SpreadRule: ...

    def _objective(self, engine: Engine) -> Criterion:
        return Criterion()

    def _options(self, engine: Engine) -> Options:
        automatic = isinstance(self.spread, str) and self.spread == "auto"
        return Options(
            self.grid,
            self.ties,
            self._auto_spread(engine) if automatic else check_number("spread", self.spread),
            self._objective(engine),
            self.lambda_range,
            None if self.n_starts is None else check_count("n_starts", self.n_starts),
            self.rule,
            self.shared_penalties,
            self.random_state,
            self.progress,
        )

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
        data, design = self._prepare(X, y, sample_weight, offset, self.cv)
        ties = free_penalties(self.ties, design.labels)
        if self.grid is not None and design.labels:
            grid_axes(self.grid, ties, design.labels)
        engine = self._validated(data, design, self.cv, groups, self.random_state)
        options = self._options(engine)
        tuning = tune(engine, cache(partial(self._span, engine)), options)

        per_target = engine.data.is_2d and not self.shared_penalties
        losses = tuning.fold_losses if per_target else tuning.fold_losses.mean(axis=2)
        splits = engine.given_splits
        return self._finish(
            engine,
            tuning.lambdas,
            engine.folds if self.final == "average" else None,
            cv_loss_=tuning.losses if per_target else float(tuning.losses.mean()),
            cv_results_={
                "lambdas": tuning.candidates,
                "fold_losses": losses,
                "mean_loss": losses.mean(axis=1),
            },
            cv_splits_=dict(vars(splits)),
            spread_=tuning.spreads if per_target else float(tuning.spreads[0]),
            reml_share_=options.criterion.reml_share,
            ties_=tuning.ties,
            lambda_range_=np.array([tuning.low, tuning.high]),
            at_limit_=tuning.limits if engine.data.is_2d else tuning.limits[0],
        )
