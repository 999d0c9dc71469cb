"""Finds columns along which the likelihood rises for ever, so that no finite fit exists.

A row is pushed up if its y is above the least mean that the link allows, and down if it is below
the greatest: a class is pushed one way, a count of zero down, and any other count both ways. A
direction d separates if it moves no row against a push, and some row with one. With the pushes as
signs s, that is s x'd >= 0 for all and > 0 for some, which takes in quasi-separation.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from multipen._runtime.native import Array

# Columns have at most unit size here, and a difference below this is rounding.
_TIE = 1e-9
# Any positive weights can prove that there is no separation. This floor keeps them well scaled.
_LEAST_WEIGHT = 1e-8
# A finite fit keeps more than this share of its curvature, unless it rests on a row in a million.
_FLAT = 1e-6
# A column takes part in a direction if it has this share of the largest coefficient.
_TAKES_PART = 0.1


class Pushes(NamedTuple):
    """Masks of the rows."""

    up: Array
    down: Array


def flat_columns(at_fit: Array, at_start: Array) -> Array:
    """A mask of the columns in directions along which the loss has lost its curvature.

    The arguments are Hessians. This finds a fit that has run off, where rows have no pushes of
    their own: with several classes, or in a partial likelihood.
    """
    sizes = np.sqrt(np.where(at_start.diagonal() > 0, at_start.diagonal(), np.inf))
    values, vectors = np.linalg.eigh(at_start / np.outer(sizes, sizes))
    basis = vectors[:, values > _TIE] / np.sqrt(values[values > _TIE])
    ratios, directions = np.linalg.eigh(basis.T @ (at_fit / np.outer(sizes, sizes)) @ basis)
    parts = np.linalg.norm(basis @ directions[:, ratios < _FLAT], axis=1)
    return np.asarray(parts > _TAKES_PART * parts.max())


def separate_alone(columns: Array, pushes: Pushes, *, intercept: bool) -> Array:
    """A mask of the columns that separate by themselves, or with the intercept."""
    tie = _TIE * np.abs(columns).max(axis=0)
    found = np.zeros(columns.shape[1], dtype=bool)
    up, down = columns[pushes.up], columns[pushes.down]
    for high, low in (up, down), (down, up):
        least, most = high.min(axis=0), low.max(axis=0)
        found |= least >= most - tie if intercept else (least >= -tie) & (most <= tie)
    return np.asarray(found & ((np.ptp(columns, axis=0) if intercept else tie / _TIE) > tie))


def _is_balanced(signed: Array, weights: Array) -> bool:
    """Whether positive weights near these make the rows sum to zero, so that no d separates.

    At a finite optimum the residuals all but do, and one least-squares step corrects them.
    """
    weights = np.maximum(weights, _LEAST_WEIGHT * weights.max())
    step = np.linalg.lstsq(signed.T * weights @ signed, weights @ signed, rcond=1e-14)[0]
    return bool((signed @ step).max() < 0.5)


def separate_together(
    columns: Array, pushes: Pushes, residuals: Array, means: Array, weights: Array
) -> Array:
    """A mask of few columns that separate together, if any do. The rest describes the fit."""
    both = np.where(pushes.up & pushes.down, means, 0)
    forces = [(weights * (np.maximum(sign * residuals, 0) + both)) for sign in (1, -1)]
    signed = np.concatenate([columns[pushes.up], -columns[pushes.down]])
    signed /= np.maximum(np.abs(signed).max(axis=0), np.finfo(float).tiny)
    size = columns.shape[1]
    if _is_balanced(signed, np.r_[forces[0][pushes.up], forces[1][pushes.down]]):
        return np.zeros(size, dtype=bool)
    # The separating direction of least L1 norm, as the difference of two positive ones.
    rows = np.vstack([signed, signed.sum(axis=0)])
    bounds = np.r_[np.zeros(len(signed)), -1]
    found = linprog(np.ones(2 * size), np.hstack([-rows, rows]), bounds)
    if not found.success:
        return np.zeros(size, dtype=bool)
    direction = np.abs(found.x[:size] - found.x[size:])
    return np.asarray(direction > _TIE * direction.max())
