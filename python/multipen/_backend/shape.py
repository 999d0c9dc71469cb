"""The shape of a negative binomial response, whose variance is μ + μ² / shape."""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, gammaln

from multipen._backend import row_fits
from multipen._backend.evaluator import Evaluator
from multipen._backend.problem import Problem
from multipen._input.splits import make_splits
from multipen._runtime.native import Array

# Counts with no more spread than Poisson's get the upper end.
_LOG_SHAPES = np.log(1e-6), np.log(1e6)
# The fit hardly depends on the shape, so alternating between them settles in a few rounds.
_MOST_ROUNDS, _SETTLED = 50, 1e-7
# The common penalties that are tried, from the top, as multiples of the loss's curvature.
_LADDER = 5.0 ** np.arange(6, -16, -1)
# The descent stops once the held-out likelihood has fallen by this much for each row.
_CLEAR_FALL = 1e-3
_FOLDS = 5
# Beyond this a log mean is a wild extrapolation, and is capped.
_LARGEST_LOG_MEAN = 100


def _likeliest(problem: Problem, eta: Array) -> tuple[float, float]:
    """The shape of greatest likelihood at this η, and a row's log-likelihood up to a constant."""
    rows = problem.data.weights > 0
    y, shares = problem.data.y[rows, 0], problem.data.weights[rows] / problem.data.weights.sum()
    eta = np.minimum(eta[rows], _LARGEST_LOG_MEAN)
    mean = np.exp(eta)
    distinct, positions = np.unique(y, return_inverse=True)
    totals = np.bincount(positions, shares)

    def slope(log_shape: float) -> float:
        shape = np.exp(log_shape)
        by_row = (mean - y) / (shape + mean) - np.log1p(mean / shape)
        return float(totals @ (digamma(distinct + shape) - digamma(shape)) + shares @ by_row)

    low, high = _LOG_SHAPES
    shape = np.exp(
        high if slope(high) >= 0 else low if slope(low) <= 0 else brentq(slope, low, high)
    )
    by_row = y * (eta - np.log(shape)) - (y + shape) * np.log1p(mean / shape)
    return float(shape), float(
        totals @ (gammaln(distinct + shape) - gammaln(shape)) + shares @ by_row
    )


def _at(problem: Problem, shape: float) -> Problem:
    return replace(problem, family=problem.family.with_shape(shape))


def _null_shape(problem: Problem) -> float:
    return _likeliest(problem, problem.baseline.offset)[0]


def with_likeliest_shape(problem: Problem, lambdas: Array) -> Problem:
    """The shape that maximises the likelihood together with the fit at one row of penalties."""
    shape = _null_shape(problem)
    for _ in range(_MOST_ROUNDS):
        evaluator = Evaluator(_at(problem, shape))
        before, shape = (
            shape,
            _likeliest(problem, row_fits.fitted(evaluator, lambdas, evaluator.targets)[:, 0])[0],
        )
        if abs(np.log(shape / before)) < _SETTLED:
            break
    return _at(problem, shape)


def with_validated_shape(problem: Problem) -> Problem:
    """The shape that best explains held-out rows, at the best penalty common to all groups.

    Deviances at different shapes cannot be compared, so a search needs one that is fixed first. The
    rows of a fit would make a wide model's counts look less spread than they are.
    """
    data, size = problem.data, len(problem.design.labels)
    n_units = data.n_rows if data.groups is None else data.groups.max() + 1
    splits = make_splits(int(np.clip(n_units, 2, _FOLDS)), data, 0)
    evaluator = Evaluator(_at(problem, _null_shape(problem)).split(splits))
    eta, best, greatest = np.zeros(data.n_rows), 1.0, -np.inf
    for penalty in _LADDER * evaluator.problem.curvature:
        for k, (_, held) in enumerate(splits.pairs()):
            point, fold = np.full((1, size), penalty), np.array([k])
            eta[held] = row_fits.predictions(evaluator, point, evaluator.targets, held, fold)[
                0, :, 0
            ]
        shape, likelihood = _likeliest(problem, eta)
        if likelihood < greatest - _CLEAR_FALL:
            break
        if likelihood > greatest:
            best, greatest = shape, likelihood
    return _at(problem, best)
