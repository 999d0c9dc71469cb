"""The residuals of a model, drawn to check its assumptions."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from scipy.special import ndtri

from multipen._estimators.residuals import Checked, Comparison
from multipen._input.checks import require
from multipen._runtime.native import Array
from multipen.plot._arguments import read_model, read_target
from multipen.plot._canvas import evenly_thinned

_RESIDUAL = "deviance residual"
# In inches.
_PANEL_WIDTH, _PANEL_HEIGHT = 3.4, 2.8
# Means are taken over at most this many bins, each of at least the second number of rows.
_MOST_BINS, _FEWEST_BIN_ROWS = 20, 20
# A thinned panel keeps this many of the rows at each end of the residuals, since those matter most.
_KEPT_EXTREMES = 50
_DOTS = {"marker": ".", "linestyle": "", "color": "0.35", "markersize": 3, "alpha": 0.5}
_GUIDE = {"color": "C3", "linewidth": 0.8}


def _shown_ranks(size: int) -> Array:
    ranks = np.arange(size)
    ends = np.r_[ranks[:_KEPT_EXTREMES], ranks[-_KEPT_EXTREMES:]]
    return np.union1d(evenly_thinned(size), ends)


def _draw_quantiles(ax: Any, residuals: Array, ranks: Array) -> None:
    """With a line through the quartiles."""
    ax.plot(ndtri((ranks + 0.5) / len(residuals)), np.sort(residuals)[ranks], **_DOTS)
    low, high = np.quantile(residuals, [0.25, 0.75])
    ax.axline((0, (low + high) / 2), slope=(high - low) / (2 * ndtri(0.75)), **_GUIDE)
    ax.set(xlabel="normal quantile", ylabel=_RESIDUAL)


def _draw_residuals(ax: Any, x: Array, residuals: Array, label: str) -> None:
    ax.plot(x, residuals, **_DOTS)
    ax.axhline(0, **_GUIDE)
    ax.set(xlabel=label, ylabel=_RESIDUAL)


def _draw_means(ax: Any, found: Comparison, target: int, rows: Array, shown: Array) -> None:
    """The outcomes against their fitted means, and the means of both over bins of the latter."""
    fitted = found.family.link.mean(found.eta)[:, target]
    observed = found.y[:, target] if found.family.is_diagonal else found.y[:, 0] == target
    pairs, n_bins = np.c_[fitted, observed], np.clip(len(rows) // _FEWEST_BIN_ROWS, 1, _MOST_BINS)
    bins = np.array_split(rows[np.argsort(fitted[rows], kind="stable")], n_bins)
    means = np.array(
        [np.average(pairs[some], axis=0, weights=found.weights[some]) for some in bins]
    )
    ax.plot(*pairs[shown].T, **_DOTS)
    ax.plot(*means.T, "C0o", markersize=4)
    ax.axline((means[0, 0],) * 2, slope=1, **_GUIDE)
    ax.set(xlabel="fitted mean", ylabel="observed, and its mean by bin")


def _new_axes(count: int) -> Any:
    n_rows = 1 if count % 2 else 2
    size = _PANEL_WIDTH * count / n_rows, _PANEL_HEIGHT * n_rows
    return pyplot.subplots(n_rows, count // n_rows, figsize=size, layout="constrained")[1]


def check(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    target: int | None = None,
    axes: Any = None,
) -> Any:
    """Deviance residuals against normal quantiles, the linear predictor and the order of the rows.

    A fourth panel, which a Cox model lacks, has y against its fitted mean.

    Parameters
    ----------
    model : fitted estimator
    X, y : array or data frame
        The training rows, or new ones.
    sample_weight, offset : array, optional
        Those of these rows. Rows of no weight are left out.
    target : int, optional
        For a 2-D y; or with three or more classes, the position of one.
    axes : matplotlib axes, optional
        At least one for each panel.

    Returns
    -------
    ndarray of axes, one for each panel

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> import multipen as mp
    >>> X, y = load_diabetes(return_X_y=True)
    >>> mp.plot.check(mp.AdditiveSplineCV().fit(X, y), X, y).shape
    (4,)
    """
    model, X = read_model(model, Checked, "a multipen estimator", X)
    require(X is not None, "X", None, "the rows to check")
    target = read_target(target, len(np.atleast_2d(model.coef_)))
    found = model._compare(X, y, sample_weight, offset)
    residuals = found.deviance_residuals()[:, target if found.family.is_diagonal else 0]
    count = 3 if found.family.is_relative else 4
    axes = np.ravel(_new_axes(count) if axes is None else axes)
    require(len(axes) >= count, "the number of axes", len(axes), f"at least {count}")
    rows = np.flatnonzero(found.weights)
    ranks = _shown_ranks(len(rows))
    shown = np.sort(rows[np.argsort(residuals[rows], kind="stable")[ranks]])
    _draw_quantiles(axes[0], residuals[rows], ranks)
    _draw_residuals(axes[1], found.eta[shown, target], residuals[shown], "linear predictor")
    _draw_residuals(axes[2], shown, residuals[shown], "row")
    if not found.family.is_relative:
        _draw_means(axes[3], found, target, rows, shown)
    return axes[:count]
