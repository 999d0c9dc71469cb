"""The results of nested validation."""

from typing import Any

import numpy as np

from multipen._input.checks import require
from multipen._reports.importance import GroupImportance
from multipen._reports.tuning_cost import TuningCost
from multipen.plot._canvas import axes_for, label_rows, legend_above, text


def importance(result: GroupImportance, *, ax: Any = None) -> Any:
    """The held-out loss that each group saves: beside the others, with its interval, and alone.

    The groups are in order of the first, and its point is filled if the group is useful.

    Parameters
    ----------
    result : GroupImportance
        From `group_importance`.
    ax : matplotlib axes, optional

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> import multipen as mp
    >>> model = mp.MultiGroupRidgeCV(feature_groups=[0] * 4 + [1] * 6)
    >>> result = mp.group_importance(model, *load_diabetes(return_X_y=True))
    >>> mp.plot.importance(result).get_xlabel()
    'held-out MSE that the group saves'
    """
    wanted = "the result of group_importance"
    require(isinstance(result, GroupImportance), "result", type(result).__name__, wanted)
    order = np.argsort(-result.increase, kind="stable")
    rows, increase, useful = np.arange(len(order)), result.increase[order], result.useful[order]
    ax = axes_for(ax, len(order) + 2)
    ax.axvline(0, color="0.4", linewidth=0.8)
    ax.hlines(rows, *result.interval[order].T, color="C0")
    ax.plot(increase, rows, "C0o", label="beside the others")
    ax.plot(increase[~useful], rows[~useful], "C0o", mfc="white")
    ax.plot(result.null_loss - result.alone[order], rows, "C1D", markersize=4, label="alone")
    label_rows(ax, [result.groups[j] for j in order])
    ax.set_xlabel(f"held-out {result.loss_name} that the group saves")
    legend_above(ax)
    return ax


def cost(result: TuningCost, *, ax: Any = None) -> Any:
    """Inner against held-out loss, by the number of free penalties.

    A bar is the interval for the difference from one penalty, whose loss is the dotted line.

    Parameters
    ----------
    result : TuningCost
        From `tuning_cost`.
    ax : matplotlib axes, optional

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> import multipen as mp
    >>> model = mp.MultiGroupRidgeCV(feature_groups=range(10))
    >>> mp.plot.cost(mp.tuning_cost(model, *load_diabetes(return_X_y=True))).get_xlabel()
    'free penalties'
    """
    wanted = "the result of tuning_cost"
    require(isinstance(result, TuningCost), "result", type(result).__name__, wanted)
    order = np.argsort(result.columns["penalties"], kind="stable")
    table = {name: np.array(values)[order] for name, values in result.columns.items()}
    x, margins = np.arange(len(order)), table["upper"] - table["difference"]
    ax = axes_for(ax)
    ax.axhline(result.one_penalty_loss, color="0.6", linestyle=":")
    ax.errorbar(x, table["held-out loss"], margins, fmt="o-", capsize=3, label="held out")
    ax.plot(x, table["inner loss"], "s--", label="inner cross-validation")
    pairs = zip(table["penalties"], table["model"], strict=True)
    ax.set_xticks(x, [text(f"{count}\n{name}") for count, name in pairs])
    ax.set(xlabel="free penalties", ylabel="loss")
    legend_above(ax)
    return ax
