"""What the linear estimators share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from multipen._backend.evaluator import Evaluator
from multipen._estimators.base import Estimator
from multipen._estimators.coef_table import linear_coef_table
from multipen._estimators.importances import column_deviations, linear_importances
from multipen._estimators.summary import Summary
from multipen._input.checks import check_choice, check_count, check_number
from multipen._input.data import Data
from multipen._input.table import Table, is_chunked, with_indicators
from multipen._model.linear_design import LinearDesign
from multipen._model.penalty import Settings
from multipen._runtime.native import Array
from multipen._runtime.threads import thread_count


def linear_design(evaluator: Evaluator) -> LinearDesign:
    design = evaluator.problem.design
    assert isinstance(design, LinearDesign)
    return design


def _times(values: Any, coefs: Array, table: Table) -> Array:
    """values @ coefs, refusing entries that are not finite. Those always show in the product."""
    with np.errstate(invalid="ignore", over="ignore"):
        if sparse.issparse(values) or values.dtype == np.float64:
            product = values @ coefs
        else:
            step = max(1, 2**16 // values.shape[1])
            product = np.vstack([values[i : i + step] @ coefs for i in range(0, len(values), step)])
        if not np.isfinite(product).all():
            table.require_finite(np.asarray(values.sum(axis=0)).ravel())
    return np.asarray(product)


@dataclass(kw_only=True, eq=False, repr=False)
class Linear(Estimator):
    feature_groups: Any = None
    unpenalized: Any = None
    standardize: bool = True
    fit_intercept: bool = True
    tol: float = 1e-6
    max_iter: int = 10_000

    def _l1_ratio(self) -> float:
        return check_number("l1_ratio", getattr(self, "l1_ratio", 0.0), 0, 1)

    def _settings(self) -> Settings:
        max_coef = getattr(self, "max_coef", None)
        return Settings(
            self._l1_ratio(),
            np.inf if max_coef is None else check_number("max_coef", max_coef),
            check_number("tol", self.tol),
            check_count("max_iter", self.max_iter),
        )

    def _takes_chunks(self) -> bool:
        return self._family().is_least_squares

    def _design(self, data: Data) -> LinearDesign:
        check_choice("standardize", self.standardize, (True, False))
        check_choice("fit_intercept", self.fit_intercept, (True, False))
        threads = thread_count(self.n_jobs, data.n_rows * data.table.n_columns / 100)
        return LinearDesign(
            data,
            self.feature_groups,
            self.unpenalized,
            self.standardize,
            self.fit_intercept,
            threads,
        )

    def _coefficients(self, evaluator: Evaluator, theta: Array) -> dict[str, Array]:
        coef, intercept = linear_design(evaluator).unscale(theta)
        return {"coef_": coef, "intercept_": intercept}

    def _layout(self, evaluator: Evaluator) -> dict[str, Any]:
        design = linear_design(evaluator)
        return {
            "coef_groups_": design.coef_groups,
            "coef_names_": design.names,
            "coef_deviations_": column_deviations(design, evaluator),
        }

    def _by_target(self, evaluator: Evaluator, lambdas: Array, targets: Array) -> dict[str, Array]:
        return {}

    def _linear_predictor(self, table: Table) -> Any:
        table = with_indicators(table)
        coefs = self.coef_.reshape(-1, table.n_columns).T
        if is_chunked(table.values):
            rows = table.values.rechunk({1: -1})
            chunks = (rows.chunks[0], (coefs.shape[1],))
            names = Table(np.empty((0, table.n_columns)), None, {})
            product = rows.map_blocks(_times, coefs, names, chunks=chunks, meta=np.empty((0, 0)))
            return product + self.intercept_
        return _times(table.values, coefs, table) + self.intercept_

    def _importances(self) -> Array:
        return linear_importances(self)

    def coef_table(self, target: int | None = None) -> Summary:
        """A row for each coefficient: its name, group, value and standardized value.

        With a 2-D y, the table covers every target, or only the given one.
        """
        return linear_coef_table(self, target)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
