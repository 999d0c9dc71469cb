"""Deviance residuals, for every family."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import xlogy

from multipen._estimators.base import Estimator
from multipen._input.checks import check_length, check_weights, dense_array
from multipen._input.frames import require_same_order
from multipen._input.survival import EVENT
from multipen._model.families import FAMILIES, Family
from multipen._runtime.native import Array


def score_weights(X: Any, y: Any, sample_weight: Any) -> Array | None:
    require_same_order(X, y=y, sample_weight=sample_weight)
    return None if sample_weight is None else check_weights(sample_weight, len(y))


@dataclass(frozen=True)
class Comparison:
    """Outcomes, as the family holds them, beside a linear predictor by row and target or class."""

    family: Family
    y: Array
    eta: Array
    weights: Array

    def _cox_residuals(self) -> Array:
        """From each row's events less those expected, under the baseline of these rows."""
        counted, events = self.weights > 0, self.y[:, [EVENT]]
        scores = self.family.residuals(self.y, self.eta, self.weights)
        excess = scores * self.weights.sum() / np.where(counted, self.weights, 1)[:, None]
        # Rounding may leave an event with nothing expected.
        expected = np.maximum(events - excess, np.finfo(float).tiny)
        return np.asarray(np.sign(excess) * _root(-2 * (excess + xlogy(events, expected))))

    def deviance_residuals(self) -> Array:
        """By row and target."""
        family = self.family
        if family.is_relative:
            residuals = self._cox_residuals()
        else:
            residuals = _root(family.deviances(self.y, self.eta))
        if family.is_diagonal:
            residuals *= np.sign(self.y - family.link.mean(self.eta))
        weights = self.weights[:, None]
        return np.asarray(np.where(weights > 0, residuals, 0) * np.sqrt(weights))


def _root(deviances: Array) -> Array:
    return np.asarray(np.sqrt(np.maximum(deviances, 0)))


@dataclass(kw_only=True, eq=False, repr=False)
class Checked(Estimator):
    """An estimator that compares its predictions with outcomes, row by row."""

    @abstractmethod
    def _new_outcomes(self, X: Any, y: Array) -> Array:
        """A y for the fitted model, checked, as its family holds it."""

    def _fitted_family(self) -> Family:
        return FAMILIES[self.family_]

    def _compare(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Comparison:
        if y is None:
            raise ValueError("residuals need y, but it is None")
        weights = score_weights(X, y, sample_weight)
        eta, y = np.asarray(self._eta(X, offset, weights)), dense_array("y", y)
        check_length("y", y, len(eta))
        return Comparison(
            self._fitted_family(),
            self._new_outcomes(X, y),
            eta.reshape(len(eta), -1),
            np.ones(len(eta)) if weights is None else weights,
        )

    def deviance_residuals(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None
    ) -> Array:
        """The root of each row's deviance times its weight, with the sign of y less its mean.

        They have the shape (n,), or (n, targets) for a 2-D y. With three or more classes they have
        no sign. A Cox model's are those of its martingale residuals, under the baseline hazard of
        the rows given, and are positive for an event that came early.
        """
        residuals = self._compare(X, y, sample_weight, offset).deviance_residuals()
        return residuals if self.lambdas_.ndim == 2 else residuals[:, 0]
