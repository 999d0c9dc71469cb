"""Ranges of penalties, taken from the data."""

from dataclasses import replace

import numpy as np

from multipen._additive_design import AdditiveDesign
from multipen._design import Span
from multipen._engine import Engine
from multipen._linear_design import LinearDesign
from multipen._native import Array, core


def _range_split(engine: Engine) -> int:
    """With one split, the range must not depend on the validation responses."""
    splits = engine.splits
    return 0 if splits.whole == 1 and not splits.leave_one_out else splits.whole


def linear_span(engine: Engine, design: LinearDesign) -> Span:
    size = len(design.labels)
    ratio = engine.penalty.l1_ratio
    squares = design.squares * engine.curvature
    # Ridge shrinks a direction by half where λ equals its eigenvalue, and those sum to the trace.
    top, bottom = np.log(squares.sum()), np.log(squares.min())
    wide = len(design.groups) > engine.n_train

    def span(low: float, high: float, shifts: Array) -> Span:
        return Span(np.full(size, low), np.full(size, high), np.zeros(size), shifts)

    if ratio == 0:
        shifts = np.linspace(top + 2, bottom - (5 if wide else 8), 7)
        return span(bottom - np.log(1e10), top + np.log(1e4), shifts)

    def below(entry: float) -> Span:
        # The margin covers the rounding in a fit at the very top.
        start = np.log(entry or 1.0) + 1e-9
        end = start - np.log(1e2 if wide else 1e3)
        if ratio < 1:
            # The ridge part is free of y's units, and can shrink everything long after that.
            end = min(end, bottom - np.log(1 - ratio) - (1 if wide else 4))
        shifts = np.linspace(start, end, int(np.clip((start - end) / 0.5, 12, 40)))
        low = end - np.log(1e3 if wide else 1e5) - np.log(squares.max() / squares.min()) / 2
        # A fold, or a group beside the others, can need more than the top to stay at zero.
        return span(low, start + 2, shifts)

    entries = engine.entry(_range_split(engine))
    return replace(below(entries.max()), by_target=tuple(map(below, entries)))


def _curved_variances(gram: Array, columns: slice) -> Array:
    """The variances of a spline's penalized columns, less their linear parts."""
    block = gram[columns, columns] - np.outer(gram[0, columns], gram[0, columns])
    left = block.diagonal()[1:] - block[0, 1:] ** 2 / (block[0, 0] or 1)
    return np.asarray(np.maximum(left, 1e-12 * gram.diagonal()[columns][1:] + 1e-100))


def additive_span(engine: Engine, reduced: Engine, design: AdditiveDesign) -> Span:
    """`reduced` is the engine, or stands in for its exact splines; `design` is its design."""
    gram = reduced.gram()
    size = len(design.labels)
    low, high, centre = np.ones(size), np.ones(size), np.ones(size)
    for term, columns in zip(design.terms, design.columns, strict=True):
        if term.kind == "spline":
            variances = _curved_variances(gram, columns)
        elif term.kind == "category" and term.group >= 0:
            variances = np.maximum(gram.diagonal()[columns], 1 / engine.data.n_rows)
        else:
            continue
        # At equal λ / centre, the terms have equal prior variance.
        centre[term.group] = variances.sum()
        low[term.group], high[term.group] = 1e-5 * variances.min(), 1e4 * variances.sum()
    slow = engine.form == core.Form.backfit and not engine.has_leverages
    for knots, _, group in engine.design.exact_terms:
        # A spline with d degrees of freedom has λ near (π d)^-4.
        freedom = min(3 * len(knots), 300) if slow else 3 * len(knots)
        floor = 1e-14 if engine.form == core.Form.kernel else 0
        low[group] = max(min(low[group], (np.pi * freedom) ** -4.0), floor)
        high[group] = max(high[group], 1e4 * low[group])
    low, high, centre = (np.log(v * engine.curvature) for v in (low, high, centre))
    return Span(low, high, centre, np.linspace(3, -12, 4))
