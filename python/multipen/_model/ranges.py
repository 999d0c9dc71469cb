"""Where the penalties matter, taken from the data."""

import math
from dataclasses import dataclass, field, replace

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
    # Above this shift the groups are all but off.
    knee: float = np.inf
    # Each target's span on its own, where they differ: an L1 penalty has the units of y.
    by_target: tuple["Span", ...] = ()
    # For each group of columns: the sum of the Hessian's diagonal over them, and their number.
    masses: Array = field(default_factory=lambda: np.empty(0))
    counts: Array = field(default_factory=lambda: np.empty(0))


# Validation looks this far from a proposal, and further if an end wins.
_NEAR_SHIFTS = np.array([2.5, 0.0, -2.5])
# The threshold in `net_centres` is for orthogonal columns. Real ones do better with about half.
_THRESHOLD_SHARE = 0.5
# At this shift, each curve has about three degrees of freedom.
_ADDITIVE_KNEE = -4.0


def _even_span(size: int, low: float, high: float, shifts: Array) -> Span:
    return Span(np.full(size, low), np.full(size, high), np.zeros(size), shifts)


def ridge_span(size: int, squares: Array, *, wide: bool) -> Span:
    """`squares` is the diagonal of the loss's Hessian, for the penalized columns."""
    # Ridge shrinks a direction by half where λ equals its eigenvalue, and those sum to the trace.
    top, bottom = np.log(squares.sum()), np.log(squares.min())
    shifts = np.linspace(top + 2, bottom - (5 if wide else 8), 7)
    return _even_span(size, bottom - np.log(1e10), top + np.log(1e4), shifts)


def group_span(masses: Array, counts: Array) -> Span:
    """A ridge span in which each group has its own range, so that its unit does not matter."""
    masses = np.where(masses > 0, masses, masses.max() or 1)
    centre = np.log(masses / np.maximum(counts, 1))
    shifts = np.linspace(np.log(max(counts.sum(), 1)) + 2, -8, 7)
    low, high = centre - np.log(1e10), centre + shifts[0] + np.log(1e4)
    return Span(low, high, centre, shifts, masses=masses, counts=counts)


def around(span: Span, centres: Array, *, trusted: bool) -> Span:
    """The ridge span, centred for each target on a row of proposed log-penalties.

    A search starts at a `trusted` proposal, and otherwise looks around it first.
    """
    shifts = np.zeros(1) if trusted else _NEAR_SHIFTS
    own = tuple(replace(span, centre=centre, shifts=shifts) for centre in centres)
    return replace(span, by_target=own) if len(own) > 1 else own[0]


def net_centres(
    ridge: Array, variances: Array, squares: Array, l1_ratios: Array, n_rows: float
) -> Array:
    """The elastic net's log-penalties that shrink about as much as these ridge log-penalties.

    Rows are targets, with these noise `variances`. `squares` is the mean of each group's diagonal
    of the Hessian.
    """
    ridge, l1_ratios = np.exp(ridge), l1_ratios[:, None]
    noise = np.sqrt(variances[:, None] * squares / n_rows)
    # The best threshold for a Gaussian coefficient is the root of its noise-to-signal ratio times
    # the noise while that ratio is small, and grows only with its logarithm after that.
    threshold = _THRESHOLD_SHARE * noise * np.sqrt(np.log1p(ridge / squares)) + 1e-300
    return np.asarray(-np.log(l1_ratios / threshold + (1 - l1_ratios) / ridge))


def net_span(
    squares: Array, l1_ratios: Array, entries: Array, centres: Array, *, wide: bool, dear: bool
) -> Span:
    """Each argument but the first has a row for each target, or a single one for all.

    `entries` are each group's least penalty that keeps all its coefficients at zero. `dear` says
    that small penalties cost far more to fit, as they do in any wide model.
    """

    def below(entry: Array, l1_ratio: float, centre: Array) -> Span:
        # The margin covers the rounding in a fit at the very top.
        start = np.log((entry / np.exp(centre)).max() or 1.0) + 1e-9
        end = start - np.log(1e2 if wide else 1e3)
        if l1_ratio < 1:
            # The ridge part is free of y's units, and can shrink everything long after that.
            end = min(
                end, np.log(squares.min() / (1 - l1_ratio)) - centre.min() - (1 if wide else 4)
            )
        if centre.any():
            end = min(end, _NEAR_SHIFTS[-1])
        shifts = np.linspace(start, end, int(np.clip((start - end) / 0.5, 12, 40)))
        low = (
            centre.min()
            + end
            - np.log(1e3 if wide else 1e5)
            - np.log(squares.max() / squares.min()) / 2
        )
        # A fold, or a group beside the others, can need more than the top to stay at zero. Past its
        # minimum a wide fit's support grows fast, and with it the cost.
        return Span(np.full(len(centre), low), centre + start + 2, centre, shifts, wide or dear)

    centres, l1_ratios = np.broadcast_to(centres, entries.shape), np.resize(l1_ratios, len(entries))
    own = tuple(map(below, entries, l1_ratios, centres))
    return replace(below(entries.max(axis=0), l1_ratios.max(), centres.mean(axis=0)), by_target=own)


def additive_span(
    design: Design,
    reduced: AdditiveDesign,
    gram: Array,
    means: Array,
    curvature: float,
    least_exact: float,
    *,
    robust: bool,
) -> Span:
    """`reduced` is the design, or stands in for its exact splines; `gram` and `means` are its own.

    `least_exact` is the least penalty of an exact spline that its solver can bear. A `robust`
    span is centred on the bulk of each column.
    """
    size = len(design.labels)
    low, high, centre = np.ones(size), np.ones(size), np.ones(size)
    for k, term, block in reduced.blocks(gram, means):
        variances = term.variances(*block, len(reduced.x))
        # At equal λ / centre, the terms have equal prior variance.
        centre[k] = variances.sum()
        if robust:
            centre[k] = min(centre[k], term.greatest_centre)
        low[k], high[k] = (
            1e-5 * min(variances.min(), centre[k] / len(variances) ** 4),
            1e4 * variances.sum(),
        )
    for k, variance in reduced.line_variances(gram).items():
        low[k], centre[k], high[k] = 1e-10 * variance, variance, 1e4 * variance
    for knots, _, k in design.exact_terms:
        # A spline with d degrees of freedom has λ near (π d)^-4.
        interpolating = (3 * np.pi * len(knots)) ** -4.0
        low[k] = min(low[k], max(interpolating, least_exact))
        high[k] = max(high[k], 1e4 * low[k])
    low, high, centre = (np.log(v * curvature) for v in (low, high, centre))
    # Degrees of freedom grow as λ^-¼, and a scan must come near using up the largest basis.
    widest = max((len(term.knots) for term in reduced.terms if term.bends), default=0)
    further = (
        math.ceil(4 * math.log(max(widest / 20, 1)) / 5) if robust and not design.exact_terms else 0
    )
    return Span(low, high, centre, 3.0 - 5 * np.arange(4 + further), knee=_ADDITIVE_KNEE)
