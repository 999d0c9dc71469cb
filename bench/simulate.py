"""Simulated data for all three benchmarks. Noise is given as a share of the signal's SD."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit, softmax

from bench.problem import Array


def equal_groups(p: int, n_groups: int) -> Array:
    """Labels for consecutive blocks of columns, of nearly equal size."""
    return np.arange(p) * n_groups // p


def ar1_columns(rng: Generator, n: int, p: int, correlation: float = 0.5) -> Array:
    """A standardised column-major matrix whose columns form an AR(1) series."""
    X = rng.standard_normal((p, n)).T
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    X -= X.mean(axis=0)
    X /= X.std(axis=0)
    return X


def uneven_codes(rng: Generator, n: int, n_levels: int) -> Array:
    """Levels whose frequencies fall as one over their rank."""
    odds = 1 / np.arange(1, n_levels + 1)
    return rng.choice(n_levels, n, p=odds / odds.sum())


def sparse_coefficients(rng: Generator, odds: Array, count: int = 30) -> Array:
    """Normal coefficients on `count` columns, drawn in proportion to their odds."""
    count = min(count, int(np.count_nonzero(odds)))
    support = rng.choice(len(odds), count, replace=False, p=odds / odds.sum())
    coef = np.zeros(len(odds))
    coef[support] = rng.standard_normal(count)
    return coef


def response(
    rng: Generator, signal: Array, family: str = "gaussian", noise: float = 0.5
) -> tuple[Array, Array]:
    """A response around the signal, and its true mean."""
    scale = signal.std(axis=0)
    if family == "binomial":
        # Logistic noise has SD π/√3 on the scale of the linear predictor.
        mean = expit(signal / (noise * scale) * np.pi / np.sqrt(3))
        return rng.binomial(1, mean).astype(float), mean
    if family == "cox":
        # About a third of the rows are censored. The mean is the log hazard.
        time, end = rng.exponential(np.exp(-signal / scale)), rng.exponential(2, len(signal))
        return np.c_[np.minimum(time, end), time <= end], signal / scale
    if family == "multinomial":
        # A column of signal for each class. Gumbel noise has SD π/√6.
        link = signal / (noise * scale) * np.pi / np.sqrt(6)
        classes = np.argmax(link + rng.gumbel(size=link.shape), axis=1)
        return classes.astype(float), softmax(link, axis=1)
    if family == "gamma":
        mean = np.exp(0.5 * signal / scale)
        return rng.gamma(2, mean / 2), mean
    if family in ("poisson", "tweedie"):
        mean = np.exp(1 + 0.5 * signal / scale)
        return rng.poisson(mean).astype(float), mean
    return signal + noise * scale * rng.standard_normal(signal.shape), signal


def linear_data(
    rng: Generator,
    n: int,
    p: int,
    n_groups: int = 1,
    correlation: float = 0.5,
    family: str = "gaussian",
) -> tuple[Array, Array, Array]:
    """X, y and groups. Each group is half as likely as the last to hold one of 30 effects."""
    X, groups = ar1_columns(rng, n, p, correlation), equal_groups(p, n_groups)
    y, _ = response(rng, X @ sparse_coefficients(rng, 0.5**groups), family)
    return X, y, groups


def sine_data(
    rng: Generator, n: int, frequencies: Array, noise: float = 0.5
) -> tuple[Array, Array, Array]:
    """X uniform on [-2, 2], y and the true mean, a sum of one sine per column."""
    X = rng.uniform(-2, 2, (len(frequencies), n)).T
    return X, *response(rng, np.sin(X * frequencies).sum(axis=1), noise=noise)


def sine_frequencies(n_terms: int) -> Array:
    """Frequencies from 0.5 to 4. A lone term takes the middle of that range."""
    return np.linspace(0.5, 4, n_terms) if n_terms > 1 else np.array([2.25])
