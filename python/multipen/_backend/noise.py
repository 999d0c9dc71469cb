"""How noisy the rows are, judged from the residuals of a fit.

Weights may be precisions, survey weights or costs, and only their ratios matter. So the variance
of a row is taken to be a power of its weight, which is estimated: -1 for precisions, and 0 for
survey weights.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from multipen._backend.problem import Problem
from multipen._input.data import Data
from multipen._runtime.native import Array

# Fletcher's correction to Pearson's estimate may raise it at most tenfold, as in mgcv.
_LEAST_CORRECTION = 0.1
# The core's bound on the log of a mean.
_LARGEST_ETA = 300


@dataclass(frozen=True)
class Noise:
    """The arrays have an entry for each row, and are on the scale of the mean loss."""

    # Minus the slope of the loss in each row's η, and its variance if the rows are independent.
    scores: Array
    variances: Array
    curvature: Array
    # The variance that an unweighted row would have, over that of the family.
    dispersion: float
    # What the dispersion over the number of rows is to unweighted data.
    scale: float


def _power_law(squares: Array, units: Array, counts: Array) -> Array:
    """The fit of c units^b to the squared residuals, with b in [-1, 1], as a gamma regression."""
    logs = np.log(units)
    logs -= np.average(logs, weights=counts)

    def slope(power: float) -> float:
        return float(np.sum(counts * squares * np.exp(-power * logs) * logs))

    power = -1.0 if slope(-1) <= 0 else 1.0 if slope(1) >= 0 else brentq(slope, -1, 1)
    shape = np.exp(power * logs)
    return np.asarray(shape * np.average(squares / shape, weights=counts))


def is_evenly_weighted(problem: Problem) -> bool:
    """Whether all rows, or all the rows that frequencies count, have one weight."""
    weights, frequencies = problem.data.weights, problem.data.frequencies
    if frequencies is not None:
        weights = weights / np.maximum(np.ceil(frequencies), 1)
    return bool(weights.min(where=weights > 0, initial=np.inf) > (1 - 1e-12) * weights.max())


def _shares(data: Data) -> tuple[Array, Array, Array]:
    """A mask of the rows with weight, their shares of it, and how many rows each counts."""
    rows = data.weights > 0
    shares = data.weights[rows] / data.weights.sum()
    counts = np.ones(len(shares)) if data.frequencies is None else np.ceil(data.frequencies[rows])
    return rows, shares, counts


def noise_of(problem: Problem, target: int, eta: Array, edf: float = 0.0) -> Noise:
    """At a fit with this linear predictor and these degrees of freedom."""
    data, family = problem.data, problem.family
    assert family.is_diagonal
    y = data.y[:, [target]] if data.is_2d else data.y
    scores, curvature, skew = family.native(y).expand(0, eta, data.weights)
    rows, shares, counts = _shares(data)
    if not family.is_least_squares and family.has_dispersion:
        # The variance of a score is the curvature's expectation, which is its value at y = μ.
        means = family.link.mean(np.clip(eta, -_LARGEST_ETA, _LARGEST_ETA))
        curvature, skew = family.native(means[:, None]).expand(0, eta, data.weights)[1:]
    units = shares / counts
    fitted = np.ones(len(shares))
    if family.has_dispersion:
        # Squared Pearson residuals. A count where the mean is tiny would swamp their sum, but it
        # enters Fletcher's correction as strongly.
        working = scores[rows] / curvature[rows]
        squares = working * scores[rows] / shares
        correction = 1 + np.average(
            working * family.link.variance_slope(skew[rows] / curvature[rows]), weights=counts
        )
        size = counts.sum()
        squares *= size / max(size - edf, 1e-3) / max(correction, _LEAST_CORRECTION)
        even = is_evenly_weighted(problem)
        fitted *= shares @ squares if even else _power_law(squares, units, counts)
    variances = np.zeros(data.n_rows)
    variances[rows] = units * fitted * curvature[rows]
    return Noise(
        scores, variances, curvature, float(shares @ fitted), float(shares @ (units * fitted))
    )


def information(problem: Problem, target: int, eta: Array) -> float:
    """What a row is worth, against one of a likelihood that takes its dispersion from the deviance.

    It is below one under survey weights, and for counts that are rare or heavy in the tail.
    """
    data, family = problem.data, problem.family
    if family.has_dispersion:
        deviances = family.deviances(data.y[:, [target]], eta[:, None])[:, 0]
        assumed = np.average(deviances, weights=data.weights)
        scale = noise_of(problem, target, eta).scale
    else:
        _, shares, counts = _shares(data)
        assumed, scale = 1.0, float(shares @ (shares / counts))
    worth = assumed / (data.sample_size() * scale) if min(assumed, scale) > 0 else 1.0
    # With more than one row's worth, a fit that can interpolate would have unbounded likelihood.
    return float(min(worth, 1.0) if problem.is_wide else worth)
