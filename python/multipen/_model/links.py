"""Links, which turn a linear predictor into a mean."""

from typing import Any

import numpy as np
from scipy.special import expit, logit, logsumexp, softmax

from multipen._runtime.native import Array

# No two real exposures differ by a factor of e to this power.
_WIDEST_LOG_EXPOSURE = 100


class Link:
    """The identity link, which the others override."""

    def mean(self, eta: Any) -> Any:
        return eta

    def null_intercept(self, mean: Array, offset: Array, shares: Array) -> Array:
        """The intercept-only fit of a response with this mean, or a start close to it."""
        return np.asarray(mean - np.sum(shares * offset))

    def why_no_intercept(self, y: Array) -> str | None:
        """What is wrong with y, if the intercept would be infinite."""
        return None

    def check_offset(self, offset: Array) -> None:
        """Refuses an offset that is plainly on another scale."""

    def variance_slope(self, skew: Array) -> Array:
        """The slope in η of a row's log variance, from the loss's third derivative over its second.

        Both are taken where y is its mean. For a canonical link the two are the same.
        """
        return skew


class Logit(Link):
    def mean(self, eta: Any) -> Any:
        return np.asarray(expit(eta))

    def null_intercept(self, mean: Array, offset: Array, shares: Array) -> Array:
        return super().null_intercept(logit(mean), offset, shares)

    def why_no_intercept(self, y: Array) -> str | None:
        return "y has only one class" if y.max() == 0 or y.min() == 1 else None


class Log(Link):
    def mean(self, eta: Any) -> Any:
        return np.asarray(np.exp(eta))

    def null_intercept(self, mean: Array, offset: Array, shares: Array) -> Array:
        return np.asarray(np.log(mean) - (logsumexp(offset, b=shares) if offset.any() else 0))

    def why_no_intercept(self, y: Array) -> str | None:
        return "y is all zero" if y.max() == 0 else None

    def check_offset(self, offset: Array) -> None:
        if np.ptp(offset) > _WIDEST_LOG_EXPOSURE:
            raise ValueError(
                f"offset runs from {offset.min():.3g} to {offset.max():.3g}, but is added to the "
                "log of the mean; pass np.log(exposure)"
            )

    def variance_slope(self, skew: Array) -> Array:
        return np.asarray((3 - skew) / 2)


class LogHazard(Log):
    """Predictions stay on this scale, as log relative hazards."""

    def mean(self, eta: Any) -> Any:
        return eta


class Softmax(Link):
    """The classes lie along the last axis."""

    def mean(self, eta: Any) -> Any:
        return np.asarray(softmax(eta, axis=-1))
