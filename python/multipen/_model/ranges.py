"""Where the penalties matter, taken from the data."""

from dataclasses import dataclass, replace

import numpy as np

from multipen._model.additive_design import AdditiveDesign
from multipen._model.design import Design
from multipen._runtime.native import Array


@dataclass(frozen=True)
class Span:
    """Ranges in log λ. Arrays have an entry per parameter."""

    low: Array
    high: Array
    # Pooling draws the penalties towards `centre` plus a common shift.
    centre: Array
    # The shifts, from large to small, at which to look for the best common one.
    shifts: Array
    # Whether fits grow so dear below the best shift that a scan should stop once it is past.
    is_dear_below: bool = False
    # Each target's span on its own, where they differ: an L1 penalty has the units of y.
    by_target: tuple["Span", ...] = ()


def _even_span(size: int, low: float, high: float, shifts: Array) -> Span:
    return Span(np.full(size, low), np.full(size, high), np.zeros(size), shifts)


def ridge_span(size: int, squares: Array, *, wide: bool) -> Span:
    """`squares` is the diagonal of the loss's Hessian, for the penalized columns."""
    # Ridge shrinks a direction by half where λ equals its eigenvalue, and those sum to the trace.
    top, bottom = np.log(squares.sum()), np.log(squares.min())
    shifts = np.linspace(top + 2, bottom - (5 if wide else 8), 7)
    return _even_span(size, bottom - np.log(1e10), top + np.log(1e4), shifts)


def net_span(size: int, squares: Array, l1_ratio: float, entries: Array, *, wide: bool) -> Span:
    """`entries` has each target's least penalty that keeps every coefficient at zero."""

    def below(entry: float) -> Span:
        # The margin covers the rounding in a fit at the very top.
        start = np.log(entry or 1.0) + 1e-9
        end = start - np.log(1e2 if wide else 1e3)
        if l1_ratio < 1:
            # The ridge part is free of y's units, and can shrink everything long after that.
            end = min(end, np.log(squares.min() / (1 - l1_ratio)) - (1 if wide else 4))
        shifts = np.linspace(start, end, int(np.clip((start - end) / 0.5, 12, 40)))
        low = end - np.log(1e3 if wide else 1e5) - np.log(squares.max() / squares.min()) / 2
        # A fold, or a group beside the others, can need more than the top to stay at zero. Past its
        # minimum a wide fit's support grows fast, and with it the cost.
        return replace(_even_span(size, low, start + 2, shifts), is_dear_below=wide)

    return replace(below(entries.max()), by_target=tuple(map(below, entries)))


def additive_span(
    design: Design, reduced: AdditiveDesign, gram: Array, curvature: float, least_exact: float
) -> Span:
    """`reduced` is the design, or stands in for its exact splines, and `gram` is that of `reduced`.

    `least_exact` is the least penalty of an exact spline that its solver can bear.
    """
    size = len(design.labels)
    low, high, centre = np.ones(size), np.ones(size), np.ones(size)
    for term, columns, k in zip(
        reduced.terms, reduced.columns, reduced.term_parameters, strict=True
    ):
        if k < 0 or not term.penalty_factors.any():
            continue
        variances = term.variances(gram[columns, columns], gram[0, columns], len(reduced.x))
        # At equal λ / centre, the terms have equal prior variance.
        centre[k] = variances.sum()
        low[k], high[k] = 1e-5 * variances.min(), 1e4 * variances.sum()
    for knots, _, k in design.exact_terms:
        # A spline with d degrees of freedom has λ near (π d)^-4.
        interpolating = (3 * np.pi * len(knots)) ** -4.0
        low[k] = min(low[k], max(interpolating, least_exact))
        high[k] = max(high[k], 1e4 * low[k])
    low, high, centre = (np.log(v * curvature) for v in (low, high, centre))
    return Span(low, high, centre, np.linspace(3, -12, 4))
