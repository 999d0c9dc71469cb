"""What a model's splits say about the order of the rows."""

from itertools import pairwise

import numpy as np

from multipen._runtime.native import Array

Pair = tuple[Array, Array]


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
