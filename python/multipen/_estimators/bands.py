"""Pointwise bands around an additive model's terms, from the covariance of its coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from multipen._backend.levels import Centred
from multipen._input.checks import check_number, require
from multipen._model.additive_design import AdditiveDesign
from multipen._model.terms import Tensor, Term
from multipen._model.terms.category import Category
from multipen._runtime.native import Array

# The rows whose model matrix is held at a time.
_ROWS = 4096
# A curve as large as the noise has this many degrees of freedom.
_HIDDEN_EDF = 0.5
# The band of a surface halves a margin's penalty at this many degrees of freedom, and lowers it
# less beyond. Without that, a weak surface is covered under 90% of the time in `bench.bands`.
_UNCERTAIN_EDF = 2.0

# A term, with the values and slopes of its centred columns at its knots. A category that was
# eliminated has no columns here.
BandBasis = tuple[Term, Array, Array]


@dataclass(frozen=True)
class Band:
    """Pointwise limits around an estimate. It unpacks as (lower, upper)."""

    estimate: Array
    lower: Array
    upper: Array

    def __iter__(self) -> Iterator[Array]:
        return iter((self.lower, self.upper))


def cautious_penalties(design: AdditiveDesign, lambdas: Array, edf: Array) -> Array | None:
    """Tuned penalties, lowered for the bands where they may be too high; None if none is.

    A term that was tuned to a line may have a curve that was too weak to show, so its band allows
    for one as large as the noise. A surface has two penalties to tell from the same few degrees of
    freedom, and one is often too high. `edf` are by parameter.
    """
    flat = (edf > 0) & (edf < _HIDDEN_EDF)
    factors = np.divide(edf, 1 - edf, where=flat, out=np.ones(len(edf)))
    for term, own in zip(design.terms, design.parameters.own, strict=True):
        if isinstance(term, Tensor) and not isinstance(term.margins[0], Category):
            spent = np.maximum(edf[own], _HIDDEN_EDF)
            factors[own] = np.minimum(factors[own], spent / (spent + _UNCERTAIN_EDF))
    return np.asarray(lambdas * factors) if (factors < 1).any() else None


def half_widths(
    x: Array, bases: list[BandBasis], covariance: Centred, sets: list[list[int]], confidence: float
) -> Array:
    """By row, set of terms and target: the half width for those terms plus the intercept."""
    require(check_number("confidence", confidence) < 1, "confidence", confidence, "below 1")
    ends = np.cumsum([1] + [values.shape[1] for _, values, _ in bases])
    covariances = covariance.dense.reshape(-1, ends[-1], ends[-1])
    # By level, target and column; and by level and target.
    cross = covariance.cross.reshape(len(covariances), -1, ends[-1]).swapaxes(0, 1)
    own = covariance.levels.reshape(len(covariances), -1).T
    variances = np.empty((len(x), len(sets), len(covariances)))
    for s, members in enumerate(sets):
        columns = np.concatenate([[0], *(np.arange(ends[j], ends[j + 1]) for j in members)])
        blocks = covariances[:, columns][:, :, columns]
        for top in range(0, len(x), _ROWS):
            rows = x[top : top + _ROWS]
            parts = [bases[j][0].evaluate(rows, *bases[j][1:], 1) for j in members]
            matrix = np.hstack([np.ones((len(rows), 1)), *parts])
            variances[top : top + _ROWS, s] = np.sum(matrix @ blocks * matrix, axis=2).T
            for term in (bases[j][0] for j in members if ends[j] == ends[j + 1]):
                codes = term.positions(rows).astype(np.intp)
                added = own[codes] + 2 * np.sum(
                    cross[codes][..., columns] * matrix[:, None], axis=2
                )
                variances[top : top + _ROWS, s] += added * ~term.is_unknown(rows)[:, None]
    return np.asarray(ndtri((1 + confidence) / 2) * np.sqrt(np.maximum(variances, 0)))


def prediction_widths(
    mean: Band, dispersion: Array, residual_df: Array, confidence: float
) -> Array:
    """The half widths for a new y, from the band of its mean at the same confidence."""
    level = (1 + confidence) / 2
    errors = (mean.upper - mean.estimate) / (ndtri(level) or 1)
    # Where the degrees of freedom are not known, the quantile is the normal one.
    quantile = stdtrit(np.where(np.isnan(residual_df), np.inf, np.maximum(residual_df, 1)), level)
    return np.asarray(quantile * np.sqrt(errors**2 + dispersion))
