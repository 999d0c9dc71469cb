"""Response families with canonical links."""

import numpy as np
from scipy.special import expit, logit, logsumexp, xlogy

from multipen._native import Array


def mean_of(family: str, eta: Array) -> Array:
    if family == "gaussian":
        return eta
    return np.asarray(expit(eta) if family == "binomial" else np.exp(eta))


def unit_deviance(family: str, y: Array, eta: Array) -> Array:
    """Each row's squared error, or deviance, at the linear predictor `eta`."""
    if family == "gaussian":
        return np.asarray((y - eta) ** 2)
    if family == "binomial":
        return np.asarray(2 * (np.logaddexp(0, eta) - y * eta))
    return np.asarray(2 * (xlogy(y, y) - y * eta - y + np.exp(eta)))


def null_intercept(family: str, mean: float, offset: Array, weights: Array) -> float:
    """The intercept-only fit of a binomial or Poisson response, or a start close to it."""
    shares = weights / weights.sum()
    if family == "binomial":
        return float(logit(mean) - np.sum(shares * offset))
    return float(np.log(mean) - logsumexp(offset, b=shares))


def variance_at(family: str, mean: float) -> float:
    return {"gaussian": 1.0, "binomial": mean * (1 - mean), "poisson": mean}[family]


def log_likelihood_scale(family: str, deviance: float) -> tuple[float, float, float]:
    """Twice the negative log-likelihood of a row with this mean deviance, with its derivative and
    the ratio of the second derivative to the first.

    The Gaussian variance is profiled out, and so is a Poisson dispersion above one.
    """
    if family == "binomial" or (family == "poisson" and deviance < 1):
        return deviance, 1.0, 0.0
    return 1 + float(np.log(deviance)), 1 / deviance, -1 / deviance
