"""What a model's splits, or its residuals, say about the order of the rows."""

from itertools import pairwise

import numpy as np

from multipen._runtime.native import Array

Pair = tuple[Array, Array]

# Independent rows agree with their neighbours by this many standard errors once in 15,000 times.
_SIGNIFICANT = 4.0


def time_gap(pairs: list[Pair]) -> int | None:
    """If every split validates on rows after its training rows: the fewest rows between them."""
    gap = min(int(test.min() - train.max()) - 1 for train, test in pairs)
    return gap if gap >= 0 else None


def move_forward(pairs: list[Pair]) -> bool:
    """Whether no split trains on what the next validates, as in time, whatever the rows' order."""
    return len(pairs) > 1 and not any(
        np.isin(later, np.r_[train, test]).any() for (train, test), (_, later) in pairwise(pairs)
    )


def hold_out_runs(pairs: list[Pair]) -> bool:
    """Whether each split validates on one run of consecutive rows."""
    return all(len(test) > 1 and np.ptp(test) == len(test) - 1 for _, test in pairs)


def follow_neighbours(residuals: Array) -> bool:
    """Whether each is correlated with the next. The test holds however their variance changes."""
    centred = residuals - residuals.mean()
    products = centred[1:] * centred[:-1]
    return bool(abs(products.sum()) > _SIGNIFICANT * np.linalg.norm(products))
