"""The covariance of an additive fit whose rows are weighted, or come in groups.

With H the Hessian of the objective, S that of the penalty, and Ω the covariance of the loss's
gradient, the error of the coefficients has the covariance H⁻¹ (Ω + τ S) H⁻¹. The second part is
the smoothing bias, averaged over the prior that the penalty stands for. For independent rows of
equal weight, Ω = τ (H - S), and this is the usual posterior covariance τ H⁻¹.

With eliminated levels, that is taken along the directions of `Covariance`, and level by level.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri, stdtrit

from multipen._backend.evaluator import Evaluator
from multipen._backend.levels import Covariance
from multipen._backend.noise import Noise
from multipen._backend.problem import Problem
from multipen._model.additive_design import AdditiveDesign
from multipen._runtime.native import Array

# The model matrix is formed this many entries at a time.
_BLOCK_ENTRIES = 2**21
# A group's residuals are scaled up for at most this leverage.
_GREATEST_LEVERAGE = 0.75
# The model of one correlation counts as much as this many groups' own sums.
_MODEL_GROUPS = 30


class _Scatter(NamedTuple):
    """A covariance of the gradient: along the dense coefficients' directions, and by level."""

    dense: Array
    levels: Array


def _group_sums(problem: Problem, values: Array, loadings: Array) -> Array:
    """For each column of `values`: by group, the sum of its rows' columns times those values."""
    data, design = problem.data, problem.design
    assert data.groups is not None and isinstance(design, AdditiveDesign)
    codes = design.level_codes
    sums = np.zeros((values.shape[1], data.groups.max() + 1, design.n_dense))
    order = np.argsort(data.groups, kind="stable")
    for rows in np.array_split(order, data.n_rows * design.n_dense // _BLOCK_ENTRIES + 1):
        columns = np.c_[np.ones(len(rows)), design.dense_columns_at(design.x[rows])]
        if design.n_levels:
            columns += loadings[:, codes[rows]].T
        groups = data.groups[rows] - data.groups[rows[0]]
        for total, factors in zip(sums, values[rows].T, strict=True):
            adder = sparse.csr_array((factors, (groups, np.arange(len(rows)))))
            total[data.groups[rows[0]] :][: groups[-1] + 1] += adder @ columns
    return sums


def _squared_cell_sums(problem: Problem, values: Array) -> Any:
    """By group and eliminated level, the square of the sum of their rows' values."""
    groups, design = problem.data.groups, problem.design
    assert groups is not None
    if not design.n_levels:
        return np.zeros((groups.max() + 1, 0))
    shape = groups.max() + 1, design.n_levels
    return sparse.csr_array((values, (groups, design.level_codes)), shape).power(2)


def _correlation(groups: Array, noise: Noise, complements: Array) -> float:
    """That of two rows of one group. `complements` are one minus the groups' leverages."""
    counted = noise.variances > 0
    standard = np.divide(noise.scores, np.sqrt(noise.variances), where=counted, out=0.0 * counted)
    sizes = np.bincount(groups, counted)
    excess = np.bincount(groups, standard) ** 2 / complements - sizes
    return float(np.clip(excess.sum() / max(sizes @ (sizes - 1), 1), 0, 1))


def grouped_covariance(
    evaluator: Evaluator, noise: Noise, inverse: Covariance, plain: _Scatter
) -> _Scatter:
    """Ω, for rows in groups. `inverse` is H⁻¹, and `plain` is Ω for independent rows.

    The groups' own sums of scores hold under any dependence, but are erratic if the groups are few.
    They are averaged with what one correlation between all rows of a group would give.
    """
    problem, groups = evaluator.problem, evaluator.problem.data.groups
    assert groups is not None
    values = np.c_[noise.scores, noise.curvature, np.sqrt(noise.variances)]
    scores, shifts, common = _group_sums(problem, values, inverse.loadings)
    # A fit leans towards each group, and so hides part of its noise. That part is put back by the
    # group's leverage for a shift of all its rows, which is how groups mostly differ.
    totals = np.bincount(groups, noise.curvature)
    leverages = np.sum(shifts @ inverse.dense * shifts, axis=1)
    leverages += _squared_cell_sums(problem, noise.curvature) @ inverse.variances
    leverages /= np.where(totals > 0, totals, 1)
    complements = 1 - leverages.clip(0, _GREATEST_LEVERAGE)
    scores /= complements[:, None]
    correlation = _correlation(groups, noise, complements)
    modelled = (1 - correlation) * plain.dense + correlation * (common.T @ common)
    trust = 1 - _MODEL_GROUPS / (_MODEL_GROUPS + np.count_nonzero(totals))
    # A level lies in too few groups for their own sums to count.
    together = _squared_cell_sums(problem, np.sqrt(noise.variances)).sum(axis=0)
    return _Scatter(
        trust * (scores.T @ scores) + (1 - trust) * modelled,
        (1 - correlation) * plain.levels + correlation * together,
    )


class Sandwich:
    """At one target's fit."""

    def __init__(self, evaluator: Evaluator, lambdas: Array, target: int, noise: Noise) -> None:
        problem = evaluator.problem
        self._penalty, self._lambdas, self._noise = problem.design.penalty, lambdas, noise
        self._inverse = evaluator.inverse_hessian(lambdas, np.array([target]))
        gram = problem.design.native().gram(noise.variances, evaluator.threads)
        self._middle = self._plain = _Scatter(self._inverse.project(gram), gram.levels)
        self._widening = 1.0
        if (groups := problem.data.groups) is not None:
            self._middle = grouped_covariance(evaluator, noise, self._inverse, self._plain)
            # The noise is known only from the groups, so a 95% band needs Student's quantile.
            count = len(np.unique(groups[problem.data.weights > 0]))
            self._widening = (stdtrit(max(count - 1, 1), 0.975) / ndtri(0.975)) ** 2

    def _around(self, middle: _Scatter) -> Covariance:
        dense, loadings, variances = self._inverse
        return Covariance(dense @ middle.dense @ dense, loadings, variances**2 * middle.levels)

    def _penalized_noise(self, middle: _Scatter) -> Array:
        """What the noise adds to each parameter's part of the penalty, on average."""
        penalty = self._penalty
        variances = self._around(middle).diagonal()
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

    def covariance(self) -> Covariance:
        bias = self._noise.scale * self._penalty.weights(self._lambdas * self.group_effects())
        dense = self._middle.dense + self._inverse.project_diagonal(bias)
        middle = _Scatter(dense, self._middle.levels + bias[len(dense) :])
        return self._around(middle).scaled(self._widening)
