"""The problems of the accuracy benchmark, with their outer and inner splits.

Each belongs for good to one panel. Rules are settled on "design" and judged on "report".
"""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import lfilter
from sklearn.model_selection import (
    GroupKFold,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    TimeSeriesSplit,
)

from bench import simulate
from bench.accuracy import tables
from bench.problem import Array, Split

PANELS = ("design", "report")
N_TEST = 2000


class NestedProblem(NamedTuple):
    """A data set ready for nested cross-validation."""

    name: str
    panel: str
    X: Any  # an array, or a pandas frame if some columns are categorical
    y: Array
    feature_groups: Array | None
    outer: list[Split]
    inner: list[Any]  # the `cv` argument for each outer split; None is the model's default
    mean: Array | None  # the true mean of every row, where it is known

    @property
    def family(self) -> str:
        """Binomial if y is 0 or 1, Poisson if it has an integer dtype, and else Gaussian."""
        if _is_binary(self.y):
            return "binomial"
        return "poisson" if self.y.dtype.kind == "i" else "gaussian"

    def rows(self, index: Array) -> Any:
        """Those rows of X."""
        return self.X.take(index, axis=0)


def problems(
    kind: str, data: Path | None = None, panel: str | None = None
) -> Iterator[NestedProblem]:
    """Yield the "linear", "logistic" or "additive" problems, of one panel or of both.

    `data` is a folder of .npz files that hold `X`, `y` and `groups`, a label per column. They
    join the linear or the logistic problems. Rows are split by time if a file holds `date`, and
    by cluster if it holds `cluster`. A file's name fixes its panel.
    """
    if kind == "additive":
        found = [*map(_shuffled, tables.additive_tables()), *_simulated_additive()]
    else:
        family = {"linear": "gaussian", "logistic": "binomial"}[kind]
        real = tables.linear_tables() if kind == "linear" else tables.logistic_tables()
        files = sorted(data.glob("*.npz")) if data else []
        stored = [one for file in files for one in _from_file(file) if one.family == family]
        found = [
            *map(_shuffled, real),
            *stored,
            *_simulated_linear(family),
            *_simulated_blocks(family),
        ]
    yield from (problem for problem in found if panel in (None, problem.panel))


def _is_binary(y: Array) -> bool:
    return bool(np.isin(y, (0, 1)).all())


def _shuffled(table: tables.Table) -> NestedProblem:
    """Five outer folds, repeated more often the smaller the table is."""
    n, p = table.X.shape
    repeats = 1 if n > 1500 else 2 if n > 300 or p > 500 else 4
    splitter = RepeatedStratifiedKFold if _is_binary(table.y) else RepeatedKFold
    outer = list(splitter(n_splits=5, n_repeats=repeats, random_state=0).split(table.X, table.y))
    return NestedProblem(*table, outer, [None] * len(outer), None)


def _cluster_folds(cluster: Array, seed: int) -> list[Split]:
    return list(GroupKFold(5, shuffle=True, random_state=seed).split(cluster, groups=cluster))


def _from_file(path: Path) -> Iterator[NestedProblem]:
    with np.load(path) as file:
        held = dict(file)
    X, Y = held["X"], held["y"].astype(float).reshape(len(held["X"]), -1)
    panel = "design" if zlib.crc32(path.stem.encode()) % 2 else "report"
    for target in np.unique(np.linspace(0, Y.shape[1] - 1, 3).astype(int)):
        name = path.stem if Y.shape[1] == 1 else f"{path.stem}-{target}"
        problem = _shuffled(tables.Table(name, panel, X, Y[:, target], held["groups"]))
        if "date" in held:
            outer = list(TimeSeriesSplit(8, test_size=len(X) // 16).split(X))
            problem = problem._replace(outer=outer, inner=[TimeSeriesSplit(5)] * len(outer))
        elif "cluster" in held:
            outer = [split for seed in range(3) for split in _cluster_folds(held["cluster"], seed)]
            inner = [_cluster_folds(held["cluster"][train], 0) for train, _ in outer]
            problem = problem._replace(outer=outer, inner=inner)
        yield problem


def _replicated(table: tables.Table, mean: Array, n: int) -> NestedProblem:
    """Disjoint training sets of n rows, all judged on the last rows."""
    rows = np.arange(len(mean))
    outer = [(train, rows[-N_TEST:]) for train in rows[:-N_TEST].reshape(-1, n)]
    return NestedProblem(*table, outer, [None] * len(outer), mean)


def _simulated_linear(family: str) -> Iterator[NestedProblem]:
    # Each group's strength is `decay` times the last one's. Sparse truths have 30 effects.
    settings = [
        # panel, n, p, groups, decay, sparse, noise
        ("design", 150, 600, 12, 1.0, False, 0.5),
        ("design", 150, 600, 6, 0.4, False, 0.5),
        ("design", 400, 80, 8, 1.0, False, 1.0),
        ("design", 400, 120, 6, 0.4, True, 1.0),
        ("report", 100, 500, 5, 1.0, True, 0.5),
        ("report", 120, 800, 8, 0.4, True, 0.7),
        ("report", 300, 100, 20, 1.0, False, 0.7),
        ("report", 500, 150, 10, 0.6, False, 1.5),
    ]
    for seed, (panel, n, p, n_groups, decay, sparse, noise) in enumerate(settings):
        rng = np.random.default_rng(seed)
        X, groups = simulate.ar1_columns(rng, 8 * n + N_TEST, p), simulate.equal_groups(p, n_groups)
        strength = decay**groups
        if sparse:
            coef = simulate.sparse_coefficients(rng, strength)
        else:
            coef = strength * rng.standard_normal(p)
        y, mean = simulate.response(rng, X @ coef, family, noise)
        name = f"{'equal' if decay == 1 else 'unequal'}-{'sparse' if sparse else 'dense'}-{n}x{p}"
        yield _replicated(tables.Table(name, panel, X, y, groups), mean, n)


def _simulated_blocks(family: str) -> Iterator[NestedProblem]:
    """Blocks of very different sizes, each with a given share of the signal."""
    settings = [
        # panel, name, n, sizes, shares, the correlation of neighbouring rows
        ("design", "small-beside-wide", 150, [5, 2000], [1, 0.3], 0.0),
        ("design", "wide-alone", 150, [5, 2000], [0, 1], 0.0),
        ("design", "in-time-order", 300, [10, 300], [1, 0.3], 0.6),
        ("report", "small-alone", 120, [8, 1500, 100], [1, 0, 0], 0.0),
        ("report", "small-beside-wide", 200, [12, 40, 2500], [1, 1, 0.5], 0.0),
        ("report", "in-time-order", 250, [30, 100, 200], [1, 0.5, 0], 0.8),
    ]
    for seed, (panel, name, n, sizes, shares, memory) in enumerate(settings):
        rng = np.random.default_rng(200 + seed)
        groups = np.repeat(np.arange(len(sizes)), sizes)
        draws = rng.standard_normal((6 * n + N_TEST, len(groups) + 1))
        draws = lfilter([np.sqrt(1 - memory**2)], [1, -memory], draws, axis=0)
        X, noise = draws[:, 1:], draws[:, 0]
        deviations = np.sqrt(np.divide(shares, sizes) / sum(shares))[groups]
        signal = X @ (deviations * rng.standard_normal(len(groups)))
        y = signal + noise if family == "gaussian" else 1.0 * (1.5 * signal + noise > 0)
        table = tables.Table(f"{name}-{n}x{len(groups)}", panel, X, y, groups)
        yield _replicated(table, signal, n)


def _simulated_additive() -> Iterator[NestedProblem]:
    # A frequency of zero is a null term, and one of 0.1 is linear to within 1%.
    settings = [
        # panel, name, n, frequencies, noise
        ("design", "equal", 200, [1.0] * 8, 0.5),
        ("design", "unequal", 200, 1.2 ** np.arange(-3, 5), 0.5),
        ("design", "unequal", 1000, np.linspace(0.5, 4, 8), 0.5),
        ("design", "null", 400, [1, 3, 0, 0, 0, 0], 1.0),
        ("design", "linear", 300, [0.1, 0.1, 0.1, 2], 0.3),
        ("report", "equal", 500, [2.0] * 6, 1.0),
        ("report", "equal", 120, [1.5] * 3, 0.3),
        ("report", "unequal", 300, np.geomspace(0.5, 5, 5), 0.7),
        ("report", "null", 2000, [0.7, 1.5, 3, 5, 0, 0, 0, 0], 1.5),
        ("report", "linear", 600, [0.1, 0.1, 0, 1, 2, 4], 0.25),
    ]
    for seed, (panel, name, n, frequencies, noise) in enumerate(settings):
        rng = np.random.default_rng(100 + seed)
        X, y, mean = simulate.sine_data(rng, 12 * n + N_TEST, np.array(frequencies), noise)
        yield _replicated(tables.Table(f"{name}-{n}x{X.shape[1]}", panel, X, y), mean, n)
