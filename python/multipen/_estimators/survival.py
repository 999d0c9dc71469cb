"""What the Cox estimators share: strata, the baseline hazard, curves and concordance."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from multipen._backend.evaluator import Evaluator
from multipen._estimators.columns import fitted_strata, read_columns, with_strata_levels
from multipen._estimators.residuals import Checked, score_weights
from multipen._input.checks import check_length, dense_array, require
from multipen._input.data import Data
from multipen._input.survival import (
    column_values,
    read_survival,
    read_times,
    stratified,
    with_strata,
)
from multipen._model.concordance import concordance
from multipen._model.families import FAMILIES, Family
from multipen._model.hazards import baseline_jumps
from multipen._runtime.native import Array


@dataclass(kw_only=True, eq=False, repr=False)
class Survival(Checked):
    strata: Any = None

    def _family(self) -> Family:
        return FAMILIES["cox"]

    def _read(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Data:
        data = super()._read(X, y, sample_weight, offset)
        return data if self.strata is None else stratified(data, self.strata)

    def _outcome_state(self, evaluator: Evaluator, theta: Array) -> dict[str, Any]:
        data, strata = evaluator.problem.data, evaluator.problem.data.table.strata
        eta = evaluator.problem.design.times(theta.T, evaluator.threads)
        eta += 0 if data.offset is None else data.offset
        rows = data.weights > 0
        jumps = baseline_jumps(data.y[rows], eta[rows, 0], data.weights[rows])
        cuts = np.searchsorted(jumps.strata, np.arange(1, len(strata.levels) if strata else 1))
        return {
            "strata_": strata and strata.levels,
            "strata_position_": strata and strata.position,
            "strata_are_categories_": strata and strata.is_categorical,
            "event_times_": np.split(jumps.times.copy(), cuts),
            "log_cumulative_hazards_": [
                np.logaddexp.accumulate(part) for part in np.split(jumps.log_hazards, cuts)
            ],
        }

    def _strata_of(self, X: Any, n_rows: int) -> tuple[Array, list[Any]]:
        """Each row's position among the strata of X, and those."""
        if (strata := fitted_strata(self)) is None:
            return np.zeros(n_rows, dtype=np.intp), [None]
        categories = with_strata_levels(self.categories_, strata)
        table = read_columns(self, X, None, categories)[0]
        if strata.position in table.new_levels:
            # Read again, with a code for each of the new levels.
            categories[strata.position] = strata.levels + table.new_levels[strata.position]
            table = read_columns(self, X, None, categories)[0]
        values, codes = np.unique(column_values(table, strata.position), return_inverse=True)
        if strata.is_categorical:
            return codes, [categories[strata.position][int(code)] for code in values]
        return codes, values.tolist()

    def _new_outcomes(self, X: Any, y: Array) -> Array:
        return with_strata(read_survival(y).values, self._strata_of(X, len(y))[0])

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The log relative hazard. Without any offset, its mean over the training rows is zero."""
        return np.asarray(self._eta(X, offset))

    def predict_cumulative_hazard_function(self, X: Any, times: Any, offset: Any = None) -> Array:
        """The cumulative hazard of each row at each time, of shape (n, len(times)).

        It is a step function, which stays level after the last event of the row's stratum.
        """
        eta = self.predict(X, offset)
        times = read_times("times", times)
        require(times.ndim == 1, "the shape of times", times.shape, "(n_times,)")
        codes, levels = self._strata_of(X, len(eta))
        known = {level: k for k, level in enumerate(self.strata_ or [None])}
        baselines = []
        for level in levels:
            if level not in known:
                raise ValueError(
                    f"the fit did not see stratum {level!r}, so it has no baseline hazard"
                )
            steps = np.searchsorted(self.event_times_[known[level]], times, side="right")
            baselines.append(np.r_[-np.inf, self.log_cumulative_hazards_[known[level]]][steps])
        with np.errstate(over="ignore"):
            return np.asarray(np.exp(np.array(baselines)[codes] + eta[:, None]))

    def predict_survival_function(self, X: Any, times: Any, offset: Any = None) -> Array:
        """The probability that each row outlasts each time, of shape (n, len(times))."""
        return np.asarray(np.exp(-self.predict_cumulative_hazard_function(X, times, offset)))

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Harrell's C, over pairs within a stratum. A pair counts by the product of its weights."""
        weights = score_weights(X, y, sample_weight)
        risks, y = self._eta(X, offset, weights), dense_array("y", y)
        check_length("y", y, len(risks))
        outcomes = self._new_outcomes(X, y)
        return concordance(outcomes, risks, np.ones(len(y)) if weights is None else weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
