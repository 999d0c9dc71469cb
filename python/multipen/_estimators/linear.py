"""What the linear estimators share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from multipen._backend.evaluator import Evaluator, Fits
from multipen._estimators.base import Estimator
from multipen._estimators.coef_table import linear_coef_table
from multipen._estimators.importances import linear_importances
from multipen._estimators.summary import Summary
from multipen._input.checks import check_choice, check_count, check_number
from multipen._input.chunks import floats
from multipen._input.data import Data
from multipen._input.feature_groups import UNPENALIZED, column_groups
from multipen._input.table import (
    NEW_LEVEL,
    Table,
    coded_shares,
    indicator_sources,
    is_chunked,
    with_indicators,
)
from multipen._model.coded_design import CodedDesign, suits_codes
from multipen._model.linear_design import LinearDesign
from multipen._model.penalty import Settings
from multipen._runtime.native import Array
from multipen._runtime.threads import thread_count

# An X in single precision is converted this many entries at a time, which stay in the cache.
_CONVERTED_ENTRIES = 2**16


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
            step = max(1, _CONVERTED_ENTRIES // values.shape[1])
            product = np.empty((len(values), coefs.shape[1]))
            for top in range(0, len(values), step):
                product[top : top + step] = values[top : top + step] @ coefs
        if not np.isfinite(product).all():
            table.require_finite(np.asarray(values.sum(axis=0)).ravel())
    return np.asarray(product)


def _chunk_times(chunk: Any, coefs: Array, table: Table) -> Array:
    return _times(chunk if sparse.issparse(chunk) else floats(chunk), coefs, table)


def _product(table: Table, coefs: Array) -> Any:
    """The table's values times a column of coefficients per target; lazy for a Dask array."""
    if not is_chunked(table.values):
        return _times(table.values, coefs, table)
    rows = table.values.rechunk({1: -1})
    chunks = (rows.chunks[0], (coefs.shape[1],))
    names = replace(table, values=np.empty((0, table.n_columns)))
    return rows.map_blocks(_chunk_times, coefs, names, chunks=chunks, meta=np.empty((0, 0)))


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
        labels, groups = column_groups(data.table, self.feature_groups, self.unpenalized)
        by_codes = suits_codes(data.table, groups, self._settings().is_quadratic)
        return (CodedDesign if by_codes else LinearDesign)(
            data,
            labels,
            groups,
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
            "coef_deviations_": design.deviations,
        }

    def _by_target(
        self, evaluator: Evaluator, lambdas: Array, targets: Array, fits: Fits
    ) -> dict[str, Array]:
        return {}

    def _new_level_effects(self, table: Table) -> Iterator[tuple[int, Array]]:
        """For each column with a new level: its group, and by row and target what that adds.

        A new level has the mean effect of its column over the training rows.
        """
        for j in table.new_levels:
            own = np.flatnonzero(indicator_sources(table) == j)
            means = coded_shares(table.categories[j], self.level_shares_[j])
            effects = np.outer(table.values[:, j] == NEW_LEVEL, self.coef_[..., own] @ means)
            yield self.coef_groups_[own[0]], effects

    def _linear_predictor(self, table: Table) -> Any:
        coded = with_indicators(table)
        eta = _product(coded, self.coef_.reshape(-1, coded.n_columns).T) + self.intercept_
        for _, effects in self._new_level_effects(table):
            eta += effects
        return eta

    def predict_terms(self, X: Any) -> Any:
        """Each group's part of the linear predictor: (n, groups), or (n, groups, targets).

        The parts follow `feature_groups_`, and the unpenalized columns, if any, make one more at
        the end. With `intercept_` and any offset, they sum to the linear predictor.
        """
        table = self._new_table(X)
        coded = with_indicators(table)
        values = coded.values.tocsc() if sparse.issparse(coded.values) else coded.values
        coefs, labels = self.coef_.reshape(-1, coded.n_columns).T, coded.labels
        groups = list(range(len(self.feature_groups_)))
        terms = []
        for group in groups + [UNPENALIZED] * (UNPENALIZED in self.coef_groups_):
            own = np.flatnonzero(self.coef_groups_ == group)
            terms.append(_product(Table(values[:, own], [labels[j] for j in own], {}), coefs[own]))
        for group, effects in self._new_level_effects(table):
            terms[group] += effects
        stacked = np.stack(terms, axis=1)
        return stacked if self.coef_.ndim == 2 else stacked[..., 0]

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
