"""The slopes and level effects of a fitted additive model, with their standard errors."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from multipen._model.terms.line import Line
from multipen._runtime.native import Array


class Effects(NamedTuple):
    """A line's slope, or another term's values at its knots."""

    term: int
    values: Array
    errors: Array


def term_effects(model: Any, target: Any, kinds: tuple[str, ...]) -> Iterator[Effects]:
    """For each term of these kinds. `target` picks one from the fitted attributes."""
    knot_ends = np.cumsum([0, *map(len, model.knots_)])
    basis_ends = np.cumsum([1, *(values.shape[1] for _, values, _ in model.band_bases_)])
    for j, kind in enumerate(model.term_kinds_):
        if kind not in kinds:
            continue
        knots, basis = slice(*knot_ends[j : j + 2]), slice(*basis_ends[j : j + 2])
        _, values, slopes = model.band_bases_[j]
        if kind == Line.kind:
            effects, contrasts = model.slopes_[target][knots][:1], slopes[:1]
        else:
            effects, contrasts = model.coef_[target][knots], values
        variances = (contrasts @ model.covariance_[target][basis, basis] * contrasts).sum(axis=1)
        if not contrasts.size:
            variances = model.level_variances_[target]
        yield Effects(j, effects, np.sqrt(np.maximum(variances, 0)))


def line_slopes(model: Any) -> tuple[Array, Array]:
    """The slopes and their errors by target and term; NaN but for lines in columns that vary."""
    slopes, errors = np.full((2, *np.atleast_2d(model.edf_).shape), np.nan)
    for row, target in enumerate(np.ndindex(model.coef_.shape[:-1])):
        for j, slope, error in term_effects(model, target, (Line.kind,)):
            if len(model.knots_[j]) > 1:
                slopes[row, j], errors[row, j] = slope[0], error[0]
    return slopes, errors
