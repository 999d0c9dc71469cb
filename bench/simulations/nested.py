"""Measure how often nested validation's intervals cover, and how often it finds a useful group."""

import argparse
from collections import Counter
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import KFold

import multipen as mp
from bench.markdown import line, table
from bench.simulations.splines import Array

# Each block's columns, and the share of y's variance that it explains. The noise has the rest.
_BLOCKS = {"strong": (10, 0.35), "weak": (10, 0.15), "noise": (10, 0), "wide noise": (200, 0)}
_N_ROWS = 300
_GROUP_SIZE = 5
# For the intervals: rows, columns in each of four groups, and the groups' shares of the signal.
_SETTINGS = {
    "equal, tall": (200, 5, [1, 1, 1, 1]),
    "unequal, tall": (200, 10, [8, 2, 0, 0]),
    "unequal, wide": (100, 40, [8, 2, 0, 0]),
}


def _coefficients(rng: np.random.Generator, sizes: Any, variances: Any) -> Array:
    parts = [rng.normal(size=size) for size in sizes]
    pairs = zip(parts, variances, strict=True)
    return np.concatenate([part * np.sqrt(variance / (part @ part)) for part, variance in pairs])


def importance(group_size: int, runs: int) -> Counter[str]:
    """How often each block is called useful. Rows of one group share half of X and of the noise."""
    sizes, shares = zip(*_BLOCKS.values(), strict=True)
    model = mp.MultiGroupRidgeCV(feature_groups=np.repeat(list(_BLOCKS), sizes))
    rng, found = np.random.default_rng(group_size), Counter[str]()
    groups = np.arange(_N_ROWS) // group_size
    for _ in range(runs):
        values = rng.normal(size=(len(groups), sum(sizes) + 1))
        if group_size > 1:
            values = (values + rng.normal(size=values.shape)[groups]) / np.sqrt(2)
        X, noise = values[:, 1:], values[:, 0] * np.sqrt(1 - sum(shares))
        y = X @ _coefficients(rng, sizes, shares) + noise
        result = mp.group_importance(model, X, y, groups=groups if group_size > 1 else None)
        found.update(np.array(result.groups)[result.useful].tolist())
    return found


def coverage(setting: str, runs: int) -> list[object]:
    """Of `tuning_cost`'s interval, for default ridge with an R² of 0.5.

    The columns are standard normal, so a fit's loss on new rows is known exactly. One truth is
    that of a run's own fits, and the other its mean over all the runs.
    """
    n, size, shares = _SETTINGS[setting]
    rng = np.random.default_rng(list(_SETTINGS).index(setting))
    coef = _coefficients(rng, [size] * 4, np.divide(shares, sum(shares)))
    model = mp.MultiGroupRidgeCV(feature_groups=np.repeat(range(4), size))

    def risk(version: Any, X: Array, y: Array) -> float:
        fit = clone(version).fit(X, y)
        return float(np.sum((fit.coef_ - coef) ** 2) + fit.intercept_**2)

    one, truths, intervals = clone(model).set_params(ties=[0] * 4), [], []
    for _ in range(runs):
        X = rng.normal(size=(n, len(coef)))
        y = X @ coef + rng.normal(size=n)
        folds = list(KFold(5).split(X))
        truths.append([risk(model, X[t], y[t]) - risk(one, X[t], y[t]) for t, _ in folds])
        intervals.append([mp.tuning_cost(model, X, y, cv).interval for cv in (folds, folds[:1])])
    own = np.mean(truths, axis=1), np.array(truths)[:, 0]
    covered = [
        (low <= truth) & (truth <= high)
        for (low, high), fits in zip(np.transpose(intervals, (1, 2, 0)), own, strict=True)
        for truth in (fits, np.mean(truths))
    ]
    return [setting, f"{n} x {len(coef)}", *(f"{np.mean(each):.0%}" for each in covered)]


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(prog="python -m bench.simulations.nested", description=__doc__)
    parser.add_argument("check", choices=["importance", "coverage"])
    parser.add_argument("--runs", type=int, help="default: 100 for importance, 200 for coverage")
    arguments = parser.parse_args()
    if arguments.runs is not None and arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if arguments.check == "coverage":
        truths = [f"{cv}, {of}" for cv in ("5 folds", "1 split") for of in ("own fits", "average")]
        print(table(["Groups", "Shape", *truths]))
        for setting in _SETTINGS:
            print(line(coverage(setting, arguments.runs or 200)), flush=True)
        return
    print(table(["Rows", *(f"{name}: {p} columns, {s:.0%}" for name, (p, s) in _BLOCKS.items())]))
    for rows, size in {
        f"{_N_ROWS}": 1,
        f"{_N_ROWS}, in groups of {_GROUP_SIZE}": _GROUP_SIZE,
    }.items():
        found = importance(size, arguments.runs or 100)
        print(line([rows, *(found[block] for block in _BLOCKS)]), flush=True)


if __name__ == "__main__":
    main()
