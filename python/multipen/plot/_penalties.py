"""The penalties of a fitted model, with their uncertainty."""

from typing import Any

import numpy as np

from multipen._estimators.base import Estimator
from multipen._estimators.summary import acting_penalties
from multipen._input.checks import require
from multipen._runtime.native import Array
from multipen.plot._arguments import read_model, read_target
from multipen.plot._canvas import axes_for, label_rows, legend_above, penalty_axis

# With more targets than this, their spread says more than each one's error, and bars would hide it.
_MOST_TARGETS_WITH_BARS = 4
# The share of a row's height over which the targets' points are laid out.
_ROW_SHARE = 0.6


def _draw_errors(ax: Any, values: Array, rows: Array, errors: Array) -> None:
    bounded, unbounded = np.isfinite(errors), np.isinf(errors)
    if bounded.any():
        ends = values[bounded] * np.exp(np.outer([-1, 1], errors[bounded]))
        ax.hlines(rows[bounded], *ends, color="C0", label="one standard error")
    if unbounded.any():
        across = {"transform": ax.get_yaxis_transform(), "color": "C0", "linestyle": ":"}
        ax.hlines(rows[unbounded], 0, 1, label="not determined", **across)


def penalties(model: Any, *, target: int | None = None, ax: Any = None) -> Any:
    """Each group's penalty, with a point per target, and a bar of one standard error in log λ.

    An open point is at a limit of its range. A dotted line is a penalty that the data do not
    determine. A grid gives no bars. A term that can only be a line has no penalty.

    Parameters
    ----------
    model : fitted estimator
    target : int, optional
        For a 2-D y: the only target to draw. More than four are drawn without bars.
    ax : matplotlib axes, optional

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> import multipen as mp
    >>> model = mp.AdditiveSplineCV().fit(*load_diabetes(return_X_y=True))
    >>> len(mp.plot.penalties(model).get_yticks())
    10
    """
    model, _ = read_model(model, Estimator, "a multipen estimator")
    acts = acting_penalties(model)
    labels = [
        f"{name}{' (none)' * (not a)}" for name, a in zip(model.feature_groups_, acts, strict=True)
    ]
    every = np.where(acts, np.atleast_2d(model.lambdas_), np.nan)
    require(labels, "the number of penalized groups", 0, "at least 1")
    shown = slice(None) if target is None else [read_target(target, len(every))]
    values = every[shown]
    limited = np.broadcast_to(getattr(model, "at_limit_", 0), every.shape)[shown] != 0
    errors = np.broadcast_to(getattr(model, "log_lambda_std_", np.nan), every.shape)[shown]
    shifts = (np.arange(len(values)) - (len(values) - 1) / 2) * _ROW_SHARE / len(values)
    rows = np.arange(len(labels)) + shifts[:, None]
    few, on = len(values) <= _MOST_TARGETS_WITH_BARS, np.isfinite(values)
    style = {} if few else {"markersize": 3, "alpha": 0.4}

    ax = axes_for(ax, len(labels))
    ax.plot(values[on & ~limited], rows[on & ~limited], "C0o", **style)
    if limited.any():
        ax.plot(values[limited], rows[limited], "C0o", mfc="white", label="at a limit", **style)
    if (off := np.isinf(values)).any():
        edge = {"transform": ax.get_yaxis_transform(), "clip_on": False}
        ax.plot(np.ones(off.sum()), rows[off], "C0>", label="switched off", **edge)
    penalty_axis(ax, "x", values[on], "penalty")
    if few:
        _draw_errors(ax, values, rows, errors)
    label_rows(ax, labels)
    low, high = ax.get_xlim()
    if 0 < high < 30 * low:
        # Within about one decade, the labels of a log scale overlap.
        ax.set_xlim(low / 6, high * 6)
    legend_above(ax)
    return ax
