"""What all ten estimators share. Their parameters are dataclass fields."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Self

import numpy as np
from scipy.special import log_expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import d2_tweedie_score, r2_score
from sklearn.utils.validation import column_or_1d, validate_data

from multipen import _chunked
from multipen._checks import (
    check_choice,
    check_length,
    check_offset,
    check_point,
    check_points,
    check_weights,
    is_integer,
    require,
)
from multipen._data import Data, read_data
from multipen._design import Design, Penalty, Span
from multipen._engine import Engine
from multipen._family import mean_of
from multipen._native import Array
from multipen._splits import Splits, make_splits, no_splits
from multipen._table import Table, is_chunked, read_table

# Of the fitted state that a pickle holds.
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Path:
    """Fits at M candidates. With a 2-D y, `coefs` and `intercepts` have a second axis of targets.

    Attributes
    ----------
    lambdas : ndarray of shape (M, J)
    coefs : ndarray of shape (M, p)
    intercepts : ndarray of shape (M,)
    gaps : ndarray of shape (M,)
        Duality gaps relative to the objective; zero for a direct solve.
    feature_groups : list
        The names of the J groups.
    coef_groups : ndarray of shape (p,)
        Each coefficient's position in `feature_groups`, or -1 if it has no penalty.
    """

    lambdas: Array
    coefs: Array
    intercepts: Array
    gaps: Array
    feature_groups: list[Any]
    coef_groups: Array


def alike_rows(lambdas: Array, joint: bool) -> list[Array]:
    """The targets, grouped by equal penalties if such targets can share a factorisation."""
    groups: dict[Any, list[int]] = {}
    for target, row in enumerate(lambdas):
        groups.setdefault(row.tobytes() if joint else target, []).append(target)
    return [np.array(targets) for targets in groups.values()]


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(BaseEstimator, ABC):  # type: ignore[misc]
    n_jobs: int | None = None

    @abstractmethod
    def _read(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Data: ...

    @abstractmethod
    def _design(self, data: Data) -> Design: ...

    @abstractmethod
    def _penalty(self) -> Penalty: ...

    @abstractmethod
    def _span(self, engine: Engine) -> Span: ...

    @abstractmethod
    def _report(self, engine: Engine, theta: Array) -> dict[str, Array]:
        """`coef_`, `intercept_` and the like, over the leading axes of `theta`."""

    @abstractmethod
    def _layout(self, engine: Engine) -> dict[str, Any]:
        """The fitted attributes that say what the coefficients are, `coef_groups_` among them."""

    @abstractmethod
    def _by_target(self, engine: Engine, lambdas: Array, targets: Array) -> dict[str, Array]:
        """Further fitted attributes of some targets that share their penalties, a row each."""

    @abstractmethod
    def _linear_predictor(self, table: Table) -> Any:
        """A column per target, without the offset."""

    def _engine(self, data: Data, design: Design, splits: Splits, one_fit: bool = False) -> Engine:
        return Engine(design, self._penalty(), data, splits, self.n_jobs, one_fit)

    def _takes_chunks(self) -> bool:
        return False

    def _default_cv(self, data: Data, design: Design, grouped: bool) -> Any:
        return 5

    def _validated(self, data: Data, design: Design, cv: Any, groups: Any, seed: Any) -> Engine:
        if cv is None:
            cv = self._default_cv(data, design, groups is not None)
        engine = self._engine(data, design, make_splits(cv, data, groups, seed))
        engine.grouped = groups is not None
        if (free := np.count_nonzero(design.groups < 0)) > engine.n_train:
            raise ValueError(
                f"no candidate can be solved: {engine.n_train} training rows are too few for "
                f"{free} unpenalized coefficients, counting the intercept and each spline's slope"
            )
        return engine

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, cv: Any = 1
    ) -> tuple[Data, Design]:
        if is_chunked(X):
            _chunked.require_reducible(X, self._takes_chunks(), 5 if cv is None else cv)
        usable = self.n_jobs is None or (is_integer(self.n_jobs) and self.n_jobs != 0)
        require(usable, "n_jobs", self.n_jobs, "None or a non-zero integer")
        self._penalty()
        data = self._read(X, y, sample_weight, offset)
        return data, self._design(data)

    def _finish(
        self, engine: Engine, lambdas: Array, splits: Array | None = None, **state: Any
    ) -> Self:
        """Fits at a row of `lambdas` per target. Only then is any earlier fit replaced."""
        data = engine.data
        parts = []
        order = alike_rows(lambdas, engine.penalty.is_quadratic)
        for targets in order:
            point = lambdas[targets[0]]
            theta, gaps = engine.coefficients(point[None], targets, splits)
            parts.append(
                self._report(engine, theta[0])
                | {"gap_": np.repeat(gaps, len(targets))}
                | self._by_target(engine, point, targets)
            )
        position = np.argsort(np.concatenate(order))
        fitted = {key: np.concatenate([part[key] for part in parts])[position] for key in parts[0]}
        fitted["lambdas_"] = lambdas.copy()
        state |= fitted if data.is_2d else {key: value[0] for key, value in fitted.items()}
        state |= self._layout(engine)
        names = data.table.names
        if names is not None and all(isinstance(name, str) for name in names):
            state["feature_names_in_"] = np.array(names, dtype=object)
        if data.classes is not None:
            state["classes_"] = data.classes
            _warn_if_separated(engine, lambdas[0], theta[0])
        engine.warn_if_short()
        state.update(
            feature_groups_=list(engine.design.labels),
            categories_=data.table.categories,
            n_features_in_=data.table.n_columns,
            n_samples_=data.n_rows,
            family_=data.family,
            on_grid_=getattr(self, "grid", None) is not None,
            has_offset_=data.offset is not None,
            format_version_=FORMAT_VERSION,
        )
        for name in [key for key in vars(self) if key.endswith("_") and not key.startswith("_")]:
            delattr(self, name)
        self.__dict__.update(state)
        return self

    def _require_fitted(self) -> None:
        if "coef_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")

    def _new_table(self, X: Any) -> Table:
        self._require_fitted()
        known = getattr(self, "feature_names_in_", None)
        # Before 1.9, scikit-learn reads the names of pandas frames alone.
        if known is not None and hasattr(X, "columns") and not hasattr(X, "iloc"):
            for theirs, ours in zip_longest(X.columns, known):
                if theirs != ours:
                    raise ValueError(
                        "The feature names should match those that were passed during fit, in "
                        f"order; X has {theirs!r} in place of {ours!r}"
                    )
        elif hasattr(X, "columns") or (known is not None and np.ndim(X) == 2):
            validate_data(self, X, reset=False, skip_check_array=True)
        table = read_table(X, self.categories_)
        if table.n_columns != self.n_features_in_:
            raise ValueError(
                f"X has {table.n_columns} features, but {type(self).__name__} "
                f"is expecting {self.n_features_in_} features as input"
            )
        return table

    def _eta(self, X: Any, offset: Any) -> Any:
        table = self._new_table(X)
        if offset is None and self.has_offset_:
            raise ValueError("the model was fitted with an offset, so pass offset here too")
        eta = self._linear_predictor(table)
        if is_chunked(offset):
            eta = eta + (offset if offset.ndim == 2 else offset[:, None])
        elif offset is not None:
            eta = eta + check_offset(offset, *eta.shape)
        return eta if self.coef_.ndim == 2 else eta[:, 0]


def _warn_if_separated(engine: Engine, lambdas: Array, theta: Array) -> None:
    """Free coefficients that separate the classes grow until the solver gives up on them."""
    design = engine.design
    free = np.r_[lambdas, 0][design.groups] == 0
    if np.count_nonzero(free) <= design.intercept or design.exact_terms:
        return
    eta = design.native().times(np.where(free, theta[0], 0)[:, None], engine.threads)
    margins = (eta * (2 * engine.data.y - 1))[engine.data.weights > 0]
    if np.abs(eta).max() > 15 and margins.min() > 0:
        engine.worst_gap = 0.0
        warnings.warn(
            "the unpenalized part of the model separates the classes, so no finite fit exists and "
            "its coefficients are arbitrarily large; give those columns a positive penalty",
            ConvergenceWarning,
            stacklevel=4,
        )


def _warn_if_undetermined(engine: Engine, lambdas: Array) -> None:
    if not engine.is_determined(lambdas).all():
        warnings.warn(
            f"{engine.n_train} rows are too few for the coefficients that have no penalty, so this "
            "fit is one of many; raise the penalties, or use fewer columns",
            stacklevel=3,
        )


class Given(Estimator):
    """An estimator at given penalties."""

    lambdas: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit the model at `lambdas`.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, p)
        y : array of shape (n,), or (n, targets) for the Gaussian family
        sample_weight : array of shape (n,), optional
            Frequencies.
        offset : array of shape (n,), optional
            Added to the linear predictor.
        """
        data, design = self._prepare(X, y, sample_weight, offset)
        lambdas = check_point(self.lambdas, design.labels, data.n_targets)
        engine = self._engine(data, design, no_splits(data.n_rows), one_fit=data.n_targets == 1)
        _warn_if_undetermined(engine, lambdas)
        return self._finish(engine, np.broadcast_to(lambdas, (data.n_targets, lambdas.shape[1])))

    def path(
        self, X: Any, y: Any, lambdas: Any, sample_weight: Any = None, offset: Any = None
    ) -> Path:
        """Fit at each row of `lambdas`, of shape (M, J), in any order. The model is not changed."""
        data, design = self._prepare(X, y, sample_weight, offset)
        points = check_points(lambdas, design.labels)
        engine = self._engine(data, design, no_splits(data.n_rows))
        theta, gaps = engine.coefficients(points, engine.targets)
        _warn_if_undetermined(engine, points)
        engine.warn_if_short()
        fits = self._report(engine, theta if data.is_2d else theta[:, 0])
        groups = self._layout(engine)["coef_groups_"]
        return Path(points.copy(), fits["coef_"], fits["intercept_"], gaps, design.labels, groups)


@dataclass(kw_only=True, eq=False, repr=False)
class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    family: str = "gaussian"

    def _read(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Data:
        check_choice("family", self.family, ("gaussian", "poisson"))
        return read_data(X, y, sample_weight, offset, self.family)

    def predict(self, X: Any, offset: Any = None) -> Any:
        """The predicted mean. `offset` is required if the fit had one.

        A Gaussian model keeps a Dask X lazy.
        """
        eta = self._eta(X, offset)
        return mean_of(self.family_, eta)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R², or for the Poisson family the share of deviance explained."""
        predicted = self.predict(X, offset)
        if is_chunked(predicted):
            from dask.base import compute

            y, predicted, sample_weight = compute(y, predicted, sample_weight)
        if self.family_ == "poisson":
            return float(d2_tweedie_score(y, predicted, sample_weight=sample_weight, power=1))
        return float(r2_score(y, predicted, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.family == "gaussian"
        tags.target_tags.positive_only = self.family == "poisson"
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    class_weight: Any = None

    def _read(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Data:
        return read_data(X, y, sample_weight, offset, "binomial", self.class_weight)

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """The log odds of `classes_[1]`."""
        return np.asarray(self._eta(X, offset))

    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """The probability of each of `classes_`."""
        return mean_of("binomial", np.outer(self.decision_function(X, offset), [-1, 1]))

    def predict_log_proba(self, X: Any, offset: Any = None) -> Array:
        """The logarithm of `predict_proba`, finite even where that rounds to zero."""
        return np.asarray(log_expit(np.outer(self.decision_function(X, offset), [-1, 1])))

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The more probable class."""
        second = self.decision_function(X, offset) > 0
        return np.asarray(self.classes_[second.astype(np.intp)])

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The accuracy."""
        predicted, y = self.predict(X, offset), column_or_1d(y)
        check_length("y", y, len(predicted))
        known = np.isin(y, self.classes_)
        if not known.all():
            raise ValueError(f"y holds {y.item(known.argmin())!r}, which is not in {self.classes_}")
        return float(np.average(y == predicted, weights=check_weights(sample_weight, len(y))))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
