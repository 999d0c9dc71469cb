"""The simulations of `bench.bands` for `term_bands`.

A true term is centred as a fitted one is: each margin of an interaction has mean zero over the
rows, and the curves by level sum to zero over the levels.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import multipen as mp
from bench.problem import Array

_LEVEL_SHARES = [0.4, 0.3, 0.2, 0.1]
_IDLE_COLUMNS = 7
# The number of rows, and whether y is a class. Otherwise its noise has unit variance.
SAMPLES = {"300 rows": (300, False), "2,000 rows": (2000, False), "1,000 classes": (1000, True)}


class Truth(NamedTuple):
    X: Any
    options: dict[str, Any]
    # The terms that are scored, by name: their positions, and their values in columns.
    scored: dict[str, tuple[slice, Array]]
    # The sum of the others.
    rest: Array


def _centred(values: Array) -> Array:
    return np.asarray(values - values.mean(axis=0))


def _cyclic(rng: np.random.Generator, n: int) -> Truth:
    X = rng.random((n, 2))
    return Truth(
        X,
        {"cyclic": {0: (0, 1)}},
        {"cyclic": (slice(1), np.exp(np.sin(2 * np.pi * X[:, :1])))},
        X[:, 1],
    )


def _surface(cyclic: bool) -> Callable[[np.random.Generator, int], Truth]:
    def draw(rng: np.random.Generator, n: int) -> Truth:
        X = rng.random((n, 2))
        a, b = X.T
        wave = np.sin((2 * np.pi if cyclic else 5) * a)
        surface = _centred(wave) * _centred(np.cos(4 * b))
        surface += 1.5 * _centred(np.cos(2 * np.pi * a) if cyclic else a**2) * _centred(b**2)
        options = {"interactions": [(0, 1)], "cyclic": {0: (0, 1)} if cyclic else None}
        name = "surface" + " with a cyclic margin" * cyclic
        return Truth(X, options, {name: (slice(2, 3), surface[:, None])}, wave + b**2)

    return draw


def _by_level(rng: np.random.Generator, n: int) -> Truth:
    x, levels = rng.random(n), rng.choice(len(_LEVEL_SHARES), n, p=_LEVEL_SHARES)
    curves = _centred(np.sin(5 * x[:, None] + np.arange(len(_LEVEL_SHARES))))
    common = curves.mean(axis=1)
    X = pd.DataFrame({"x": x, "level": pd.Categorical(levels)})
    own = curves[np.arange(n), levels] - common
    return Truth(
        X,
        {"interactions": [("x", "level")]},
        {"curves by level": (slice(2, 3), own[:, None])},
        common + levels / 3,
    )


def _selected(rng: np.random.Generator, n: int) -> Truth:
    X = rng.random((n, 3 + _IDLE_COLUMNS))
    active = np.c_[np.sin(5 * X[:, 0]), X[:, 1], 2 * (X[:, 2] - 0.5) ** 2]
    names = ["select: a curve", "select: a line", "select: a weak curve"]
    scored = {name: (slice(j, j + 1), active[:, [j]]) for j, name in enumerate(names)}
    scored["select: idle terms"] = slice(3, None), 0 * X[:, 3:]
    return Truth(X, {"select": True}, scored, np.zeros(n))


CASES = [_cyclic, _surface(cyclic=False), _surface(cyclic=True), _by_level, _selected]


def coverage(
    case: Callable[[np.random.Generator, int], Truth], sample: str, seed: int
) -> dict[str, float]:
    """For each scored term, the share of the rows at which it is covered."""
    rng, (n, is_class) = np.random.default_rng(seed), SAMPLES[sample]
    X, options, scored, rest = case(rng, n)
    eta = _centred(rest + sum(values.sum(axis=1) for _, values in scored.values()))
    y = rng.random(n) < expit(eta) if is_class else eta + rng.normal(size=n)
    kind = mp.AdditiveSplineClassifierCV if is_class else mp.AdditiveSplineCV
    lower, upper = kind(**options).fit(X, y).term_bands(X)
    return {
        name: float(np.mean((lower[:, at] < _centred(values)) & (_centred(values) < upper[:, at])))
        for name, (at, values) in scored.items()
    }
