"""Folds for rows that are in some order, such as that of time.

Where neighbouring rows resemble each other, a shuffled fold is predicted from its neighbours, and
validation then favours too little penalty. Runs of consecutive rows keep neighbours together.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.model_selection import PredefinedSplit

from multipen._input.data import Data
from multipen._input.splits import Splits, from_pairs
from multipen._input.table import is_chunked, with_indicators
from multipen._runtime.native import Array

# Runs do no harm on independent rows, so a modest number of standard errors is enough.
_SIGNIFICANT = 2.5
# The targets, and the rows, that are enough to judge by.
_MOST_TARGETS, _MOST_ROWS = 64, 100_000
# Few runs keep most held-out rows far from any training row. Several give every fold a part of
# each stretch of the data.
_RUNS_A_FOLD = 4
# X is compared with its next row this many entries at a time.
_BLOCK_ENTRIES = 2**22


def are_rows_correlated(data: Data) -> bool:
    """Whether y is correlated with its value in the next row, on average over the targets."""
    rows = np.flatnonzero(data.weights)[:_MOST_ROWS]
    y, labels = data.y[rows, :_MOST_TARGETS], data.response.balance
    if labels is not None:
        # An indicator of each class, or of the events. Two classes need only one.
        size = min(labels.max() + 1, _MOST_TARGETS)
        y = 1.0 * (labels[rows, None] == np.arange(int(size == 2), size))
    # Clipping keeps a few extreme rows from hiding the pattern of all the others.
    y = np.clip(y, *np.quantile(y, [0.02, 0.98], axis=0))
    y = y[:, np.ptp(y, axis=0) > 0]
    if y.size == 0:
        return False
    y = (y - y.mean(axis=0)) / np.ptp(y, axis=0)
    correlations = np.sum(y[1:] * y[:-1], axis=0) / np.sum(y**2, axis=0)
    return bool(abs(correlations.mean()) * np.sqrt(len(y)) > _SIGNIFICANT)


def _changes(x: Any) -> Any:
    """Marks the entries that differ from the one below."""
    changed = x[1:] != x[:-1]
    return changed.astype(np.int32) if sparse.issparse(changed) else changed


def _stretches(data: Data) -> Array:
    """Numbers the stretches of rows that X tells apart, as the levels of a sorted category do.

    An indicator of one stretch changes at most twice along the rows.
    """
    x = with_indicators(data.table).values
    whole = sparse.issparse(x) or is_chunked(x)
    width = x.shape[1] if whole else max(_BLOCK_ENTRIES // len(x), 1)
    starts = np.zeros(data.n_rows - 1, dtype=bool)
    for first in range(0, x.shape[1], width):
        changed = _changes(x[:, first : first + width])
        marks = np.flatnonzero(np.asarray(changed.sum(axis=0)).ravel() <= 2)
        if marks.size:
            starts |= np.asarray(changed[:, marks].sum(axis=1)).ravel() > 0
    return np.cumsum(np.r_[False, starts])


def runs_of_rows(n_folds: int, data: Data) -> Splits:
    """Deals runs to the folds in turn.

    Each class, and each stretch that has a column of its own, is cut into runs apart. No fold then
    lacks a class, or holds out all the rows of a level.
    """
    stretches = _stretches(data)
    shares = np.bincount(stretches) / data.n_rows
    classes = 0 if data.response.balance is None else data.response.balance
    labels = np.where(data.weights > 0, classes, -1) * len(shares) + stretches
    order = np.argsort(labels, kind="stable")
    _, firsts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
    n_runs = n_folds * np.ceil(_RUNS_A_FOLD * shares[stretches[order[firsts]]]).astype(np.int64)
    n_runs = np.minimum(n_runs, sizes)
    part = np.repeat(np.arange(len(sizes)), sizes)
    runs = (np.arange(data.n_rows) - firsts[part]) * n_runs[part] // sizes[part]
    fold_of = np.empty(data.n_rows, dtype=np.int64)
    fold_of[order] = (runs + np.cumsum(n_runs)[part]) % n_folds
    return from_pairs(PredefinedSplit(fold_of).split(), data)
