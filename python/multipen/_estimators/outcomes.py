"""What estimators do with each kind of outcome: predict and score numbers, or classes."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import column_or_1d

from multipen._backend.evaluator import Evaluator
from multipen._estimators.residuals import Checked, score_weights
from multipen._input.checks import check_choice, check_length, dense_array, require
from multipen._input.data import Data
from multipen._input.responses import class_costs
from multipen._input.table import is_chunked
from multipen._model.families import FAMILIES, REGRESSION_FAMILIES, Family
from multipen._runtime.native import Array


def _deviance_explained(family: Family, y: Array, eta: Array, weights: Array | None) -> float:
    """Against the mean of y, as in scikit-learn's `d2_tweedie_score`."""
    check_length("y", y, len(eta))
    y = family.read_response(y).values
    family.require_range(y)
    weights = np.ones(len(y)) if weights is None else weights
    y, eta, weights = (values[weights > 0] for values in (y, eta, weights))
    if np.ptp(y) == 0:
        return np.nan
    mean = np.average(y, axis=0, weights=weights)
    null = np.full(y.shape, family.link.null_intercept(mean, np.zeros(1), np.ones(1)))
    left, whole = (weights @ family.deviances(y, fit)[:, 0] for fit in (eta[:, None], null))
    return float(1 - left / whole)


@dataclass(kw_only=True, eq=False, repr=False)
class Regressor(RegressorMixin, Checked):  # type: ignore[misc]
    family: str = "gaussian"
    power: float = 1.5
    shape: float | None = None

    def _named_family(self, name: str, shape: Any) -> Family:
        family = REGRESSION_FAMILIES[name]
        if name == "tweedie":
            usable = isinstance(self.power, Real) and 1 < self.power < 2
            wanted = 'between 1 and 2, whose ends are the families "poisson" and "gamma"'
            require(usable, "power", self.power, wanted)
            return family.with_shape(float(self.power))
        if not family.lacks_shape or shape is None:
            return family
        usable = isinstance(shape, Real) and 0 < float(shape) < np.inf
        require(usable, "shape", shape, "None, or a positive number")
        return family.with_shape(float(shape))

    def _family(self) -> Family:
        check_choice("family", self.family, list(REGRESSION_FAMILIES))
        return self._named_family(self.family, self.shape)

    def _fitted_family(self) -> Family:
        return self._named_family(self.family_, getattr(self, "shape_", None))

    def _new_outcomes(self, X: Any, y: Array) -> Array:
        family = self._fitted_family()
        values, count = family.read_response(y).values, len(np.atleast_2d(self.coef_))
        require(values.shape[1] == count, "the number of y's columns", values.shape[1], str(count))
        family.require_range(values)
        return values

    def _outcome_state(self, evaluator: Evaluator, theta: Array) -> dict[str, Any]:
        family = evaluator.family
        return {"shape_": family.shape} if REGRESSION_FAMILIES[family.name].lacks_shape else {}

    def predict(self, X: Any, offset: Any = None) -> Any:
        """The predicted mean. `offset` is required if the fit had one.

        A Gaussian model keeps a Dask X lazy.
        """
        eta = self._eta(X, offset)
        return FAMILIES[self.family_].link.mean(eta)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R², or for other families than the Gaussian the share of deviance explained."""
        weights = score_weights(X, y, sample_weight)
        eta = self._eta(X, offset, weights)
        family = self._fitted_family()
        if family.score is None:
            return _deviance_explained(family, dense_array("y", y), eta, weights)
        predicted = family.link.mean(eta)
        if is_chunked(predicted):
            from dask.base import compute

            y, predicted = compute(y, predicted)
        return float(family.score(dense_array("y", y), predicted, sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if family := REGRESSION_FAMILIES.get(str(self.family)):
            tags.target_tags.multi_output = family.is_least_squares
            tags.target_tags.positive_only = bool(family.rules_out)
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, Checked):  # type: ignore[misc]
    class_weight: Any = None

    def _read(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Data:
        data = super()._read(X, y, sample_weight, offset)
        if self.class_weight is None:
            return data
        costs = class_costs(self.class_weight, data.response, data.weights)
        return replace(data, weights=data.weights * costs)

    def _family(self) -> Family:
        return FAMILIES["binomial"]

    def _new_outcomes(self, X: Any, y: Array) -> Array:
        y = column_or_1d(y)
        known = np.isin(y, self.classes_)
        if not known.all():
            raise ValueError(f"y holds {y.item(known.argmin())!r}, which is not in {self.classes_}")
        return np.asarray(np.argmax(y[:, None] == self.classes_, axis=1)[:, None], dtype=np.float64)

    def _outcome_state(self, evaluator: Evaluator, theta: Array) -> dict[str, Any]:
        return {"classes_": evaluator.problem.data.response.classes}

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """The log odds of `classes_[1]`, or with more classes a linear predictor for each."""
        return np.asarray(self._eta(X, offset))

    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """The probability of each of `classes_`."""
        eta = self.decision_function(X, offset)
        return np.asarray(softmax(eta, axis=1) if eta.ndim == 2 else expit(np.outer(eta, [-1, 1])))

    def predict_log_proba(self, X: Any, offset: Any = None) -> Array:
        """The logarithm of `predict_proba`, finite even where that rounds to zero."""
        eta = self.decision_function(X, offset)
        return np.asarray(
            log_softmax(eta, axis=1) if eta.ndim == 2 else log_expit(np.outer(eta, [-1, 1]))
        )

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The most probable class."""
        return self._classes(self.decision_function(X, offset))

    def _classes(self, eta: Array) -> Array:
        codes = eta.argmax(axis=1) if eta.ndim == 2 else (eta > 0).astype(np.intp)
        return np.asarray(self.classes_[codes])

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The accuracy."""
        weights = score_weights(X, y, sample_weight)
        predicted, y = self._classes(self._eta(X, offset, weights)), dense_array("y", y)
        check_length("y", y, len(predicted))
        observed = self.classes_[self._new_outcomes(X, y)[:, 0].astype(np.intp)]
        return float(np.average(observed == predicted, weights=weights))
