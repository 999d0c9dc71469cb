"""The covariance of an additive fit whose rows are weighted, or come in groups.

With H the Hessian of the objective, S that of the penalty, and Ω the covariance of the loss's
gradient, the error of the coefficients has the covariance H⁻¹ (Ω + τ S) H⁻¹. The second part is
the smoothing bias, averaged over the prior that the penalty stands for. For independent rows of
equal weight, Ω = τ (H - S), and this is the usual posterior covariance τ H⁻¹.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtrit

from multipen._backend.evaluator import Evaluator
from multipen._backend.noise import Noise
from multipen._backend.problem import Problem
from multipen._runtime.native import Array

# The model matrix is formed this many entries at a time.
_BLOCK_ENTRIES = 2**21
# A group's residuals are scaled up for at most this leverage.
_GREATEST_LEVERAGE = 0.75
# The model of one correlation counts as much as this many groups' own sums.
_MODEL_GROUPS = 30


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


def _correlation(groups: Array, noise: Noise, complements: Array) -> float:
    """That of two rows of one group. `complements` are one minus the groups' leverages."""
    counted = noise.variances > 0
    standard = np.divide(noise.scores, np.sqrt(noise.variances), where=counted, out=0.0 * counted)
    sizes = np.bincount(groups, counted)
    excess = np.bincount(groups, standard) ** 2 / complements - sizes
    return float(np.clip(excess.sum() / max(sizes @ (sizes - 1), 1), 0, 1))


def grouped_covariance(evaluator: Evaluator, noise: Noise, inverse: Array, plain: Array) -> Array:
    """Ω, for rows in groups. `inverse` is H⁻¹, and `plain` is Ω for independent rows.

    The groups' own sums of scores hold under any dependence, but are erratic if the groups are few.
    They are averaged with what one correlation between all rows of a group would give.
    """
    groups = evaluator.problem.data.groups
    assert groups is not None
    values = np.c_[noise.scores, noise.curvature, np.sqrt(noise.variances)]
    scores, shifts, common = _group_sums(evaluator.problem, values)
    # A fit leans towards each group, and so hides part of its noise. That part is put back by the
    # group's leverage for a shift of all its rows, which is how groups mostly differ.
    totals = np.bincount(groups, noise.curvature)
    leverages = np.sum(shifts @ inverse * shifts, axis=1) / np.where(totals > 0, totals, 1)
    complements = 1 - leverages.clip(0, _GREATEST_LEVERAGE)
    scores /= complements[:, None]
    correlation = _correlation(groups, noise, complements)
    modelled = (1 - correlation) * plain + correlation * (common.T @ common)
    trust = 1 - _MODEL_GROUPS / (_MODEL_GROUPS + np.count_nonzero(totals))
    return np.asarray(trust * (scores.T @ scores) + (1 - trust) * modelled)


class Sandwich:
    """At one target's fit."""

    def __init__(self, evaluator: Evaluator, lambdas: Array, target: int, noise: Noise) -> None:
        problem = evaluator.problem
        self._penalty, self._lambdas, self._noise = problem.design.penalty, lambdas, noise
        self._inverse = evaluator.inverse_hessian(lambdas, np.array([target]))
        self._middle = self._plain = problem.design.native().gram(
            noise.variances, evaluator.threads
        )
        self._widening = 1.0
        if (groups := problem.data.groups) is not None:
            self._middle = grouped_covariance(evaluator, noise, self._inverse, self._plain)
            # The noise is known only from the groups, so a 95% band needs Student's quantile.
            count = len(np.unique(groups[problem.data.weights > 0]))
            self._widening = (stdtrit(max(count - 1, 1), 0.975) / ndtri(0.975)) ** 2

    def _penalized_noise(self, middle: Array) -> Array:
        """What the noise adds to each parameter's part of the penalty, on average."""
        penalty = self._penalty
        variances = np.sum(self._inverse @ middle * self._inverse, axis=1)
        entries = penalty.factors * variances[penalty.coefficients]
        return np.bincount(penalty.parameters, entries, len(self._lambdas))

    def group_effects(self) -> Array:
        """For each parameter, by what factor the groups multiply the noise that it holds back.

        It is large for a column that varies only between groups, and one for one that does not.
        """
        if self._middle is self._plain:
            return np.ones(len(self._lambdas))
        grouped, plain = map(self._penalized_noise, (self._middle, self._plain))
        return np.asarray(np.maximum(grouped / np.where(plain > 0, plain, np.inf), 1))

    def covariance(self) -> Array:
        bias = self._noise.scale * self._penalty.weights(self._lambdas * self.group_effects())
        return np.asarray(
            self._widening * self._inverse @ (self._middle + np.diag(bias)) @ self._inverse
        )
