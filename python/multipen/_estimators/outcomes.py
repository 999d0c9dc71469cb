"""What estimators do with each kind of outcome: predict and score numbers, or classes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, log_expit
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import column_or_1d

from multipen._estimators.base import Estimator
from multipen._input.checks import check_choice, check_length, check_weights, dense_array
from multipen._input.data import Data
from multipen._input.frames import require_same_order
from multipen._input.responses import class_costs
from multipen._input.table import is_chunked
from multipen._model.families import FAMILIES, Family
from multipen._runtime.native import Array


def _score_weights(X: Any, y: Any, sample_weight: Any) -> Array | None:
    require_same_order(X, y=y, sample_weight=sample_weight)
    return None if sample_weight is None else check_weights(sample_weight, len(y))


@dataclass(kw_only=True, eq=False, repr=False)
class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    family: str = "gaussian"

    def _family(self) -> Family:
        check_choice("family", self.family, [name for name in FAMILIES if FAMILIES[name].score])
        return FAMILIES[self.family]

    def predict(self, X: Any, offset: Any = None) -> Any:
        """The predicted mean. `offset` is required if the fit had one.

        A Gaussian model keeps a Dask X lazy.
        """
        eta = self._eta(X, offset)
        return FAMILIES[self.family_].link.mean(eta)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R², or for other families than the Gaussian the share of deviance explained."""
        weights = _score_weights(X, y, sample_weight)
        eta = self._eta(X, offset, weights)
        family = FAMILIES[self.family_]
        predicted = family.link.mean(eta)
        if is_chunked(predicted):
            from dask.base import compute

            y, predicted = compute(y, predicted)
        score = family.score
        assert score is not None
        return float(score(dense_array("y", y), predicted, sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if family := FAMILIES.get(str(self.family)):
            tags.target_tags.multi_output = family.is_least_squares
            tags.target_tags.positive_only = family.non_negative
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    class_weight: Any = None

    def _read(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Data:
        data = super()._read(X, y, sample_weight, offset)
        if self.class_weight is None:
            return data
        costs = class_costs(self.class_weight, data.response, data.weights)
        return replace(data, weights=data.weights * costs)

    def _family(self) -> Family:
        return FAMILIES["binomial"]

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """The log odds of `classes_[1]`."""
        return np.asarray(self._eta(X, offset))

    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """The probability of each of `classes_`."""
        return np.asarray(expit(np.outer(self.decision_function(X, offset), [-1, 1])))

    def predict_log_proba(self, X: Any, offset: Any = None) -> Array:
        """The logarithm of `predict_proba`, finite even where that rounds to zero."""
        return np.asarray(log_expit(np.outer(self.decision_function(X, offset), [-1, 1])))

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The more probable class."""
        return self._classes(self._eta(X, offset))

    def _classes(self, eta: Any) -> Array:
        return np.asarray(self.classes_[(np.asarray(eta) > 0).astype(np.intp)])

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The accuracy."""
        weights = _score_weights(X, y, sample_weight)
        predicted, y = (
            self._classes(self._eta(X, offset, weights)),
            column_or_1d(dense_array("y", y)),
        )
        check_length("y", y, len(predicted))
        known = np.isin(y, self.classes_)
        if not known.all():
            raise ValueError(f"y holds {y.item(known.argmin())!r}, which is not in {self.classes_}")
        return float(np.average(y == predicted, weights=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
