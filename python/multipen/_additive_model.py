"""What the additive estimators share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from multipen import _chunked, _rules
from multipen._additive_design import AdditiveDesign
from multipen._checks import check_choice, check_count, check_number, require
from multipen._criteria import Criterion
from multipen._data import Data
from multipen._design import Design, Penalty, Span
from multipen._engine import Engine
from multipen._estimator import Estimator
from multipen._family import mean_of
from multipen._forms import MOST_KERNEL_SPLINE_ROWS, has_leverages, spline_form
from multipen._native import Array, core, thread_count
from multipen._span import additive_span
from multipen._splits import no_splits
from multipen._summary import LIMIT_NAMES, Summary, model_summary
from multipen._table import NEW_LEVEL, Table, is_chunked
from multipen._tuned import Tuned

DEFAULT_KNOTS = 20
# Exact splines take their range and their bands from a reduced basis with this many knots.
_STAND_IN_KNOTS = 50
_STAND_IN_COLUMNS = 1000
_stand_ins: WeakKeyDictionary[Engine, Engine] = WeakKeyDictionary()


def additive_design(engine: Engine) -> AdditiveDesign:
    assert isinstance(engine.design, AdditiveDesign)
    return engine.design


@dataclass(frozen=True)
class Band:
    """Pointwise limits around an estimate. It unpacks as (lower, upper)."""

    estimate: Array
    lower: Array
    upper: Array

    def __iter__(self) -> Iterator[Array]:
        return iter((self.lower, self.upper))


@dataclass(kw_only=True, eq=False, repr=False)
class Additive(Estimator):
    n_knots: Any = DEFAULT_KNOTS
    linear: Any = None

    def _penalty(self) -> Penalty:
        return Penalty(tol=1e-8, max_iter=5000)

    def _knot_counts(self, table: Table) -> list[int | None]:
        counts = self.n_knots
        if isinstance(counts, Mapping):
            by_column = dict(zip(table.positions("n_knots", counts), counts.values(), strict=True))
            counts = [by_column.get(j, DEFAULT_KNOTS) for j in range(table.n_columns)]
        elif isinstance(counts, str) or not hasattr(counts, "__len__"):
            counts = [counts] * table.n_columns
        require(
            len(counts) == table.n_columns, "n_knots", self.n_knots, "one value, or one per column"
        )
        return [None if count == "all" else check_count("n_knots", count, 3) for count in counts]

    def _design(self, data: Data) -> AdditiveDesign:
        return AdditiveDesign(data, self._knot_counts(data.table), self.linear)

    def _reduced(self, engine: Engine) -> Engine:
        """The engine itself, or one in which reduced bases stand in for its exact splines."""
        if not engine.design.exact_terms:
            return engine
        if engine not in _stand_ins:
            data = engine.data
            size = np.clip(_STAND_IN_COLUMNS // len(engine.design.exact_terms), 10, _STAND_IN_KNOTS)
            counts = [count or int(size) for count in self._knot_counts(data.table)]
            design = AdditiveDesign(data, counts, self.linear)
            _stand_ins[engine] = self._engine(data, design, no_splits(data.n_rows))
        return _stand_ins[engine]

    def _span(self, engine: Engine) -> Span:
        reduced = self._reduced(engine)
        return additive_span(engine, reduced, additive_design(reduced))

    def _report(self, engine: Engine, theta: Array) -> dict[str, Array]:
        curves = additive_design(engine).curves(theta, engine.means, engine.data.weights)
        return dict(zip(("coef_", "slopes_", "intercept_"), curves, strict=True))

    def _layout(self, engine: Engine) -> dict[str, Any]:
        terms = additive_design(engine).terms
        reduced = self._reduced(engine)
        design = additive_design(reduced)
        bases = []
        for j, columns in enumerate(design.columns):
            values, slopes = design.at_knots(j)
            bases.append((design.terms[j].knots, values - reduced.means[columns], slopes.copy()))
        groups = np.array([term.group for term in terms])
        return {
            "knots_": [term.knots for term in terms],
            "term_names_": engine.data.table.labels,
            "term_kinds_": [term.kind for term in terms],
            "term_groups_": groups,
            "n_distinct_": np.array([term.n_distinct for term in terms]),
            "coef_groups_": np.repeat(groups, [len(term.knots) for term in terms]),
            "band_bases_": bases,
        }

    def _by_target(self, engine: Engine, lambdas: Array, targets: Array) -> dict[str, Array]:
        reduced = self._reduced(engine)
        evidence = (engine if engine.has_leverages else reduced).evidence(lambdas, targets, 1)
        edf = np.zeros(engine.data.table.n_columns)
        for j, term in enumerate(additive_design(engine).terms):
            if term.kind == "category":
                edf[j] = len(term.knots) - 1 if term.group < 0 else 0
            else:
                edf[j] = len(term.knots) > 1
            if term.group >= 0:
                edf[j] += max(evidence.freedom[term.group], 0.0)
        data = engine.data
        size = data.sample_size()
        dispersion = evidence.pearson * size / max(size - 1 - edf.sum(), 1e-3)
        if data.family != "gaussian":
            dispersion = np.maximum(dispersion * (data.family == "poisson"), 1)
        # The posterior covariance, for centred terms and the intercept that goes with them.
        covariance = reduced.covariance(lambdas, targets) / size
        covariance[0] = reduced.means @ covariance
        covariance[:, 0] = covariance @ reduced.means
        return {
            "edf_": np.tile(edf, (len(targets), 1)),
            "dispersion_": dispersion,
            "covariance_": dispersion[:, None, None] * covariance,
        }

    def _columns(self, table: Table) -> Array:
        if is_chunked(table.values):
            raise _chunked.refuse("an additive model")
        if sparse.issparse(table.values):
            raise TypeError("additive models do not take sparse X; pass X.toarray()")
        x = np.asarray(table.values, dtype=np.float64)
        if not np.isfinite(x).all():
            table.require_finite(np.where(np.isfinite(x).all(axis=0), 0, np.nan))
        return x

    def _evaluate(self, j: int, x: Array, knots: Array, values: Array, slopes: Array) -> Array:
        curves = core.evaluate_curves(
            knots, values, slopes, x, thread_count(self.n_jobs, len(x) / 4)
        )
        if j in self.categories_:
            curves[x == NEW_LEVEL] = 0
        return curves

    def _terms(self, x: Array) -> Iterator[Array]:
        """Each term at the rows of x, with a column per target."""
        values, slopes = np.atleast_2d(self.coef_).T, np.atleast_2d(self.slopes_).T
        end = 0
        for j, knots in enumerate(self.knots_):
            start, end = end, end + len(knots)
            yield self._evaluate(j, x[:, j], knots, values[start:end], slopes[start:end])

    def _linear_predictor(self, table: Table) -> Array:
        eta = np.zeros((table.values.shape[0], 1)) + self.intercept_
        for term in self._terms(self._columns(table)):
            eta += term
        return np.asarray(eta)

    def predict_terms(self, X: Any) -> Array:
        """Each term's value, of shape (n, terms), or (n, terms, targets) for a 2-D y.

        With `intercept_` and any offset, the terms sum to the linear predictor. Each has mean zero
        over the training rows.
        """
        terms = np.stack(list(self._terms(self._columns(self._new_table(X)))), axis=1)
        return terms if self.coef_.ndim == 2 else terms[..., 0]

    def _half_widths(self, X: Any, sets: list[list[int]], confidence: float) -> Array:
        """By row, set of terms and target: the half width for those terms plus the intercept."""
        require(check_number("confidence", confidence) < 1, "confidence", confidence, "below 1")
        quantile = ndtri((1 + confidence) / 2)
        x = self._columns(self._new_table(X))
        for j, (knots, _, _) in enumerate(self.band_bases_):
            edf = self.edf_[..., j].max()
            if len(knots) < len(self.knots_[j]) and edf > 0.6 * len(knots):
                raise ValueError(
                    f'with n_knots="all", bands are limited to {0.6 * len(knots):.0f} degrees of '
                    f"freedom a term, and {self.term_names_[j]!r} has {edf:.0f}; "
                    "set n_knots higher than that"
                )
        ends = np.cumsum([1] + [values.shape[1] for _, values, _ in self.band_bases_])
        covariances = self.covariance_.reshape(-1, ends[-1], ends[-1])
        variances = np.empty((len(x), len(sets), len(covariances)))
        for s, terms in enumerate(sets):
            columns = np.concatenate([[0], *(np.arange(ends[j], ends[j + 1]) for j in terms)])
            blocks = covariances[:, columns][:, :, columns]
            for top in range(0, len(x), 4096):
                rows = x[top : top + 4096]
                parts = [self._evaluate(j, rows[:, j], *self.band_bases_[j]) for j in terms]
                basis = np.hstack([np.ones((len(rows), 1)), *parts])
                variances[top : top + 4096, s] = np.sum(basis @ blocks * basis, axis=2).T
        widths = quantile * np.sqrt(np.maximum(variances, 0))
        return np.asarray(widths if self.coef_.ndim == 2 else widths[..., 0])

    def term_bands(self, X: Any, confidence: float = 0.95) -> Band:
        """Pointwise confidence bands for `predict_terms`.

        They are posterior intervals at the chosen penalties, and include the uncertainty in the
        intercept. Their coverage holds on average along a curve, not at every point.
        """
        terms = self.predict_terms(X)
        widths = self._half_widths(X, [[j] for j in range(terms.shape[1])], confidence)
        return Band(terms, terms - widths, terms + widths)

    def mean_band(self, X: Any, confidence: float = 0.95, offset: Any = None) -> Band:
        """A pointwise confidence band for the mean, or for the probability of `classes_[1]`."""
        eta = self._eta(X, offset)
        widths = self._half_widths(X, [list(range(self.n_features_in_))], confidence)[:, 0]
        return Band(*(mean_of(self.family_, v) for v in (eta, eta - widths, eta + widths)))

    def _remark(self, j: int, edf: float) -> str:
        size, kind = len(self.knots_[j]), self.term_kinds_[j]
        if size == 1:
            return "constant"
        if kind == "category":
            return "in effect off" if edf < 0.05 else ""
        if kind != "linear" and edf < 1.1:
            return "in effect linear"
        used_up = kind == "spline" and size < self.n_distinct_[j] and edf > 0.85 * (size - 1)
        return "used up its knots; raise n_knots" if used_up else ""

    def summary(self, target: int | None = None) -> Summary:
        """For each term: its kind, knots, penalty and degrees of freedom.

        A remark says when a term is in effect linear, or has used up its knots. With a 2-D y, the
        table covers every target, or only the given one.
        """

        def columns(pick: Any) -> dict[str, list[Any]]:
            edf = pick(self.edf_)
            limits = pick(getattr(self, "at_limit_", 0 * self.lambdas_))
            return {
                "term": [str(name) for name in self.term_names_],
                "kind": list(self.term_kinds_),
                "knots": [len(knots) for knots in self.knots_],
                "penalty": np.r_[pick(self.lambdas_), 0][self.term_groups_].tolist(),
                "df": edf.round(2).tolist(),
                "at limit": [LIMIT_NAMES[limit] for limit in np.r_[limits, 0][self.term_groups_]],
                "remark": [self._remark(j, value) for j, value in enumerate(edf)],
            }

        return model_summary(self, columns, target)


@dataclass(kw_only=True, eq=False, repr=False)
class TunedAdditive(Tuned, Additive):
    criterion: str = "auto"

    def _default_cv(self, data: Data, design: Design, grouped: bool) -> Any:
        if grouped or data.family != "gaussian":
            return 5
        if design.exact_terms:
            return "loo" if has_leverages(design, spline_form(design, data.n_rows)) else 5
        return "loo" if data.n_rows <= _rules.MOST_LOO_ROWS else 5

    def _criterion(self, engine: Engine) -> str:
        check_choice("criterion", self.criterion, ("auto", "cv", "reml", "blend"))
        if self.criterion == "auto":
            untouched = self.cv is None and self.grid is None and isinstance(self.spread, str)
            # Rows in groups are not independent, as the likelihood would take them to be.
            return "blend" if untouched and engine.has_leverages and not engine.grouped else "cv"
        if self.criterion != "cv" and self.grid is not None:
            raise ValueError(f"criterion={self.criterion!r} tunes by gradient; leave grid=None")
        if self.criterion != "cv" and not engine.has_leverages:
            raise ValueError(
                f'with n_knots="all" and several terms, criterion={self.criterion!r} is limited to '
                f'{MOST_KERNEL_SPLINE_ROWS} rows; use "cv", or a number of knots'
            )
        return self.criterion

    def _objective(self, engine: Engine) -> Criterion:
        blend = Criterion(_rules.REML_SHARE, _rules.REML_SHIFT)
        return {"cv": Criterion(), "blend": blend, "reml": Criterion(1.0)}[self._criterion(engine)]

    def _auto_spread(self, engine: Engine) -> float | _rules.SpreadRule:
        spreads: dict[str, float | _rules.SpreadRule] = {
            "cv": _rules.ADDITIVE_SPREAD,
            "blend": _rules.BLEND_SPREAD,
            "reml": np.inf,
        }
        return spreads[self._criterion(engine)]
