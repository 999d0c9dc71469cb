"""Finds the terms of an additive fit that need more knots."""

import numpy as np

from multipen._runtime.native import Array

# Past this share of its knots in degrees of freedom, the basis flattens a curve more than the
# penalty does.
_CROWDED = 0.7
# Residuals are looked at on up to this many rows. They show a missed curve if those that are next
# to each other along a column agree by this many standard errors.
MOST_CHECKED_ROWS = 2000
_SIGNIFICANT = 5.0
# Knots stop growing at this many, and when the model has this many columns.
_MOST_KNOTS, _MOST_COLUMNS = 320, 2000


def is_crowded(edf: Array, n_knots: Array) -> Array:
    """By term, for any target."""
    return np.asarray(np.atleast_2d(edf).max(axis=0) > _CROWDED * n_knots)


def misses_a_curve(x: Array, residuals: Array) -> Array:
    """By column of x, for any column of residuals.

    A curve that is much finer than the knots gets no degrees of freedom, and shows only here.
    """
    columns = np.ascontiguousarray(x.T)
    order = columns.argsort(axis=1)
    # Rows at one value may agree for reasons that no curve along the column can explain.
    apart = np.diff(np.take_along_axis(columns, order, axis=1), axis=1) > 0
    missed = np.zeros(len(columns), dtype=bool)
    for values in residuals.T:
        ordered = values[order]
        products = ordered[:, 1:] * ordered[:, :-1] * apart
        missed |= products.sum(axis=1) > _SIGNIFICANT * np.linalg.norm(products, axis=1)
    return missed


def doubled(n_knots: list[int | None], wanted: Array, n_columns: int) -> list[int | None]:
    """With twice the knots for the terms that are `wanted`, as far as the limits allow."""
    counts, room = list(n_knots), _MOST_COLUMNS - n_columns
    for j in wanted:
        size = counts[j] or 0
        if size <= min(room, _MOST_KNOTS / 2):
            counts[j], room = 2 * size, room - size
    return counts
