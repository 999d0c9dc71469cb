"""The figures in the docs."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes

import multipen as mp
from bench.simulations import thresholded
from bench.simulations.splines import COUNTS, Array, Risks

_DPI = 80


def _means(ax: Any, values: Array, label: str, style: str = "o-") -> None:
    errors = values.std(axis=0, ddof=1) / np.sqrt(len(values))
    ax.errorbar(COUNTS, values.mean(axis=0), errors, fmt=style, capsize=3, label=label)


def draw_splines(first: Risks, second: Risks, folder: Path) -> None:
    figure = Figure((9, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    _means(left, first.excess, "true excess")
    _means(left, first.expected_excess, "expected_excess", "s--")
    left.set(title="Simulation 1", ylabel="excess risk", yscale="log")
    _means(right, second.selected, "selected")
    _means(right, second.oracle, "oracle", "s--")
    right.set(title="Simulation 2", ylabel="risk")
    for ax in (left, right):
        ax.set(xscale="log", xlabel="free penalties")
        ax.set_xticks(COUNTS, map(str, COUNTS))
        ax.set_xticks([], minor=True)
        ax.legend()
    figure.savefig(folder / "simulations.png", dpi=_DPI)


def draw_thresholded(risks: Array, folder: Path) -> None:
    figure = Figure((5.5, 3.6), layout="constrained")
    ax = figure.subplots()
    for i, count in enumerate(thresholded.COUNTS):
        ax.loglog(thresholded.SIZES, risks[:, i, 0], f"C{i}o-", label=f"J = {count}")
        ax.loglog(thresholded.SIZES, risks[:, i, 1], f"C{i}:")
    ax.set(title="Example 4: selected (solid) and oracle (dotted)", xlabel="rows", ylabel="risk")
    ax.set_xticks(thresholded.SIZES, map(str, thresholded.SIZES))
    ax.set_xticks([], minor=True)
    ax.legend()
    figure.savefig(folder / "thresholded.png", dpi=_DPI)


def draw_diabetes(folder: Path) -> None:
    """Every kind of plot, on scikit-learn's diabetes data."""
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    spline = mp.AdditiveSplineCV().fit(X, y)
    axes = mp.plot.terms(spline, X, y, columns=["age", "bmi", "bp", "s5"])
    axes[0].figure.savefig(folder / "terms.png", dpi=100)
    figure = Figure((10, 10), layout="constrained")
    axes = figure.subplots(3, 2).ravel()
    groups = {"person": X.columns[:2], "body": X.columns[2:4], "serum": X.columns[4:]}
    ridge = mp.MultiGroupRidgeCV(feature_groups=groups).fit(X, y)
    mp.plot.importance(mp.group_importance(ridge, X, y), ax=axes[0])
    mp.plot.penalties(spline, ax=axes[1])
    mp.plot.validation(ridge, X=X, y=y, ax=axes[2])
    two = {"other": X.columns[:4], "serum": X.columns[4:]}
    mp.plot.validation(mp.MultiGroupRidgeCV(feature_groups=two, grid=25).fit(X, y), ax=axes[3])
    free = mp.MultiGroupRidgeCV(feature_groups=X.columns, spread=np.inf)
    ties = {"by group": {column: name for name in groups for column in groups[name]}}
    mp.plot.cost(mp.tuning_cost(free, X, y, ties=ties), ax=axes[4])
    net = mp.MultiGroupElasticNetCV(feature_groups=groups).fit(X, y)
    mp.plot.path(net, X=X, y=y, n_names=6, ax=axes[5])
    figure.savefig(folder / "plots.png", dpi=_DPI)
