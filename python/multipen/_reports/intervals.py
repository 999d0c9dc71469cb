"""Standard errors of differences in held-out loss."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from multipen._input.checks import require
from multipen._runtime.native import Array

# A difference below this share of the loss is the solvers' rounding, however consistent it is.
NEGLIGIBLE = 1e-6


class StandardErrors(NamedTuple):
    values: Array
    freedom: int

    def margins(self, confidence: float) -> Array:
        """The half widths of two-sided intervals."""
        return np.asarray(stdtrit(self.freedom, (1 + confidence) / 2) * self.values)


def between_folds(differences: Array, overlap: float) -> StandardErrors:
    """Nadeau and Bengio's, which allow for training sets that share rows.

    `differences` has a column for each fold, and `overlap` is held-out rows over training rows.
    """
    count = differences.shape[1]
    variances = differences.var(axis=1, ddof=1) * (1 / count + overlap)
    return StandardErrors(np.sqrt(variances), count - 1)


def between_rows(differences: Array, weights: Array, units: Array) -> StandardErrors:
    """Those of weighted means over rows, given the fitted models.

    `differences` has a column for each held-out row. Rows of one unit may depend on each other.
    """
    shares = weights / weights.sum()
    parts = (differences - (differences @ shares)[:, None]) * shares
    codes = np.unique(units, return_inverse=True)[1]
    count = len(np.unique(codes[weights > 0]))
    require(count > 1, "the number of held-out rows, or row groups,", count, "at least 2")
    sums = np.array([np.bincount(codes, part) for part in parts])
    return StandardErrors(np.sqrt(np.sum(sums**2, axis=1) * count / (count - 1)), count - 1)
