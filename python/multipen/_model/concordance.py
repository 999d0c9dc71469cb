"""Harrell's concordance index, in time n log n."""

import numpy as np

from multipen._input.survival import ENTRY, EVENT, EXIT, STRATUM
from multipen._runtime.native import Array


def concordance(y: Array, risks: Array, weights: Array) -> float:
    """The share of pairs, of an event and a row that outlasts it, that the risks put in order.

    The two rows are in one stratum, and the second is at risk at the event. A pair counts by the
    product of its weights, and by half if its risks are equal.
    """
    fails = y[:, EVENT] > 0
    n, events = len(y), np.flatnonzero(fails)
    # Going back in time, a row joins the risk set at its exit and leaves it at its entry. At one
    # time, rows leave, the censored join, the events look at the set, and then they join it.
    rows = np.r_[np.arange(n), np.arange(n), events]
    times = np.r_[y[:, ENTRY], y[:, EXIT], y[events, EXIT]]
    turns = np.r_[np.zeros(n), 1 + 2 * fails, np.full(len(events), 2)]
    order = np.lexsort((turns, -times, y[rows, STRATUM]))
    changes = np.r_[-weights, weights, np.zeros(len(events))][order]
    looks = np.r_[np.zeros(2 * n), weights[events]][order]
    ranks = np.unique(risks, return_inverse=True)[1][rows[order]]
    pairs = np.sum(looks * np.cumsum(changes))
    if pairs <= np.finfo(float).eps * n * weights.max() ** 2:
        raise ValueError("y has no event that another row outlasts, so it has no concordance")
    # A radix sort of the ranks keeps together, and in order of time, those that agree in the higher
    # bits. Each row both joins and leaves, so a running sum is back at zero after each such set.
    ordered = 0.0
    for bit in reversed(range(int(ranks.max()).bit_length())):
        is_high = (ranks >> bit) % 2 == 1
        ordered += np.sum(looks * is_high * np.cumsum(changes * ~is_high))
        order = np.r_[np.flatnonzero(~is_high), np.flatnonzero(is_high)]
        ranks, changes, looks = ranks[order], changes[order], looks[order]
    return float((ordered + np.sum(looks * np.cumsum(changes)) / 2) / pairs)
