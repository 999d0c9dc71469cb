"""The covariance of an additive fit whose rows are weighted, or come in groups.

With H the Hessian of the objective, S that of the penalty, and Ω the covariance of the loss's
gradient, the error of the coefficients has the covariance H⁻¹ (Ω + τ S) H⁻¹. The second part is
the smoothing bias, averaged over the prior that the penalty stands for. For independent rows of
equal weight, Ω = τ (H - S), and this is the usual posterior covariance τ H⁻¹.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from multipen._backend.evaluator import Evaluator
from multipen._backend.noise import Noise
from multipen._backend.problem import Problem
from multipen._runtime.native import Array

# The model matrix is formed this many entries at a time.
_BLOCK_ENTRIES = 2**21
# A group's residuals are scaled up for at most this leverage.
_GREATEST_LEVERAGE = 0.75


def _group_sums(problem: Problem, values: Array) -> Array:
    """For each column of `values`: by group, the sum of its rows' columns times those values."""
    data, design = problem.data, problem.design
    assert data.groups is not None
    sums = np.zeros((values.shape[1], data.groups.max() + 1, design.n_columns))
    order = np.argsort(data.groups, kind="stable")
    for rows in np.array_split(order, data.n_rows * design.n_columns // _BLOCK_ENTRIES + 1):
        columns = design.columns_at(replace(data.table, values=data.table.values[rows]))
        columns = np.c_[np.ones(len(rows)), columns]
        groups = data.groups[rows] - data.groups[rows[0]]
        for total, factors in zip(sums, values[rows].T, strict=True):
            adder = sparse.csr_array((factors, (groups, np.arange(len(rows)))))
            total[data.groups[rows[0]] :][: groups[-1] + 1] += adder @ columns
    return sums


def independent_covariance(evaluator: Evaluator, noise: Noise) -> Array:
    """Ω, if the rows are independent."""
    return evaluator.problem.design.native().gram(noise.variances, evaluator.threads)


def grouped_covariance(evaluator: Evaluator, noise: Noise, inverse: Array) -> Array:
    """Ω, from the groups' own sums of scores. `inverse` is H⁻¹.

    A fit leans towards each group, and so hides part of its noise. That part is put back by the
    group's leverage for a shift of all its rows, which is how groups mostly differ.
    """
    groups = evaluator.problem.data.groups
    assert groups is not None
    scores, shifts = _group_sums(evaluator.problem, np.c_[noise.scores, noise.curvature])
    totals = np.bincount(groups, noise.curvature)
    leverages = np.sum(shifts @ inverse * shifts, axis=1) / np.where(totals > 0, totals, 1)
    scores /= 1 - leverages.clip(0, _GREATEST_LEVERAGE)[:, None]
    return np.asarray(scores.T @ scores)


def group_effect(evaluator: Evaluator, lambdas: Array, target: int, noise: Noise) -> float:
    """By what factor the groups multiply the noise that the penalties have to hold back.

    It differs between terms. The mean leans towards the terms where it is large, since those
    carry most of the error.
    """
    penalty = evaluator.problem.design.penalty
    inverse = evaluator.inverse_hessian(lambdas, np.array([target]))
    entries = penalty.factors * lambdas[penalty.parameters]

    def by_parameter(covariance: Array) -> Array:
        variances = np.sum(inverse @ covariance * inverse, axis=1)
        return np.bincount(penalty.parameters, entries * variances[penalty.coefficients])

    grouped = by_parameter(grouped_covariance(evaluator, noise, inverse))
    independent = by_parameter(independent_covariance(evaluator, noise))
    noisy = (independent > 0) & (grouped > 0)
    if not noisy.any():
        return 1.0
    return max(float(np.average(grouped[noisy] / independent[noisy], weights=grouped[noisy])), 1.0)


def error_covariance(evaluator: Evaluator, lambdas: Array, target: int, noise: Noise) -> Array:
    problem = evaluator.problem
    inverse = evaluator.inverse_hessian(lambdas, np.array([target]))
    scale = noise.scale
    if problem.data.groups is None:
        middle = independent_covariance(evaluator, noise)
    else:
        middle = grouped_covariance(evaluator, noise, inverse)
        scale *= group_effect(evaluator, lambdas, target, noise)
    middle = middle + np.diag(scale * problem.design.penalty.weights(lambdas))
    return np.asarray(inverse @ middle @ inverse)
