"""What the linear estimators share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from multipen._checks import check_choice, check_count, check_number
from multipen._data import Data
from multipen._design import Penalty, Span
from multipen._engine import Engine
from multipen._estimator import Estimator
from multipen._linear_design import LinearDesign
from multipen._native import Array, thread_count
from multipen._rules import NET_SPREAD, RIDGE_SPREAD, SpreadRule
from multipen._span import linear_span
from multipen._summary import LIMIT_NAMES, Summary, model_summary
from multipen._table import Table, is_chunked, with_indicators
from multipen._tuned import Tuned


def linear_design(engine: Engine) -> LinearDesign:
    assert isinstance(engine.design, LinearDesign)
    return engine.design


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

    def _penalty(self) -> Penalty:
        max_coef = getattr(self, "max_coef", None)
        return Penalty(
            check_number("l1_ratio", getattr(self, "l1_ratio", 0.0), 0, 1),
            np.inf if max_coef is None else check_number("max_coef", max_coef),
            check_number("tol", self.tol),
            check_count("max_iter", self.max_iter),
        )

    def _takes_chunks(self) -> bool:
        return getattr(self, "family", None) == "gaussian"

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

    def _span(self, engine: Engine) -> Span:
        return linear_span(engine, linear_design(engine))

    def _report(self, engine: Engine, theta: Array) -> dict[str, Array]:
        coef, intercept = linear_design(engine).unscale(theta)
        return {"coef_": coef, "intercept_": intercept}

    def _layout(self, engine: Engine) -> dict[str, Any]:
        design = linear_design(engine)
        return {"coef_groups_": design.coef_groups, "coef_names_": design.names}

    def _by_target(self, engine: Engine, lambdas: Array, targets: Array) -> dict[str, Array]:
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class TunedLinear(Tuned, Linear):
    def _auto_spread(self, engine: Engine) -> SpreadRule:
        return NET_SPREAD if engine.penalty.l1_ratio else RIDGE_SPREAD

    def _by_target(self, engine: Engine, lambdas: Array, targets: Array) -> dict[str, Array]:
        return {"edf_": np.tile(engine.freedom(lambdas, targets), (len(targets), 1))}

    def summary(self, target: int | None = None) -> Summary:
        """For each group: its size, penalty, degrees of freedom, non-zeros and any limit reached.

        With a 2-D y, the table covers every target, or only the given one.
        """

        def columns(pick: Any) -> dict[str, list[Any]]:
            groups = self.coef_groups_ + 1
            size = len(self.feature_groups_) + 1
            nonzero = np.bincount(groups[pick(self.coef_) != 0], minlength=size)
            return {
                "group": [str(label) for label in self.feature_groups_],
                "size": np.bincount(groups, minlength=size)[1:].tolist(),
                "penalty": pick(self.lambdas_).tolist(),
                "df": pick(self.edf_).round(2).tolist(),
                "non-zero": nonzero[1:].tolist(),
                "at limit": [LIMIT_NAMES[limit] for limit in pick(self.at_limit_)],
            }

        return model_summary(self, columns, target)
