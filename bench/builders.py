"""The problems that the workloads pose, at any size."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfTransformer

from bench import simulate
from bench.likelihoods import null_residual
from bench.problem import Array, Problem

N_FOLDS = 5
N_FRESH = 10_000
CLAIM_LEVELS = (6, 12, 25, 50, 200, 1000)


def _folds(rng: np.random.Generator, n: int) -> Array:
    return rng.permutation(n) % N_FOLDS


def _axis(problem: Problem, points: int, depth: float | None = None) -> Array:
    """Values from the least penalty that zeroes every coefficient, down by 1e-3 (1e-2 if wide)."""
    n, p = problem.X.shape
    top = np.abs(problem.X.T @ null_residual(problem)).max() / (n * problem.l1_ratio)
    return top * np.geomspace(1, depth or (1e-2 if p > n else 1e-3), points)


def tuning(
    n: int,
    p: int,
    n_groups: int,
    l1_ratio: float = 0.0,
    correlation: float = 0.5,
    family: str = "gaussian",
) -> Problem:
    """Grouped linear data with folds. An elastic net also gets a range to search."""
    rng = np.random.default_rng(0)
    X, y, groups = simulate.linear_data(rng, n, p, n_groups, correlation, family)
    problem = Problem(X, y, family, l1_ratio, groups=groups, folds=_folds(rng, n))
    return replace(problem, axis=_axis(problem, 2)) if l1_ratio else problem


def grid(
    n: int,
    p: int,
    n_groups: int = 1,
    points: int = 100,
    l1_ratio: float = 0.5,
    correlation: float = 0.5,
    family: str = "gaussian",
) -> Problem:
    """An elastic net with a product grid, whose diagonals are its rays."""
    problem = tuning(n, p, n_groups, l1_ratio, correlation, family)
    axis = _axis(problem, points)
    steps = np.array(list(itertools.product(range(points), repeat=n_groups)))
    _, rays = np.unique(steps - steps[:, :1], axis=0, return_inverse=True)
    return replace(problem, axis=axis, lambdas=axis[steps], rays=rays.ravel())


def _path(
    X: Array, y: Array, family: str, rng: np.random.Generator, depth: float | None
) -> Problem:
    """An elastic net with one penalty at 100 values."""
    n, p = X.shape
    problem = Problem(X, y, family, 0.5, groups=np.zeros(p, dtype=int), folds=_folds(rng, n))
    axis = _axis(problem, 100, depth)
    return replace(problem, axis=axis, lambdas=axis[:, None], rays=np.zeros(100, dtype=int))


def cox_path(n: int, p: int, depth: float | None = None, n_times: int = 0) -> Problem:
    """With `n_times`, the times are rounded up to that many values of equal frequency."""
    rng = np.random.default_rng(0)
    X, y, _ = simulate.linear_data(rng, n, p, family="cox")
    if n_times:
        # Some peers drop a row that is censored at an event's own time, so those leave just after.
        y[:, 0] = 1 + y[:, 0].argsort().argsort() * n_times // n + (1 - y[:, 1]) / 2
    return _path(X, y, "cox", rng, depth)


def multinomial_path(n: int, p: int, n_classes: int) -> Problem:
    """Each class has effects of its own, which are as large as the noise."""
    rng = np.random.default_rng(0)
    X = simulate.ar1_columns(rng, n, p)
    coefs = np.transpose([simulate.sparse_coefficients(rng, np.ones(p)) for _ in range(n_classes)])
    y, _ = simulate.response(rng, X @ coefs, "multinomial", noise=1)
    return _path(X, y, "multinomial", rng, None)


def _with_fresh_rows(X: Array, y: Array, mean: Array, n: int, **fields: Any) -> Problem:
    """The first `n` rows are for the fit, and the others for its score."""
    folds = _folds(np.random.default_rng(1), n)
    return Problem(X[:n], y[:n], folds=folds, X_new=X[n:], y_new=y[n:], mean_new=mean[n:], **fields)


def many_targets(n: int, p: int, n_groups: int = 3, targets_per_row: float = 5) -> Problem:
    """The targets differ in the shares of their signal that the groups give, and in noise."""
    rng, size = np.random.default_rng(0), int(targets_per_row * n)
    X, groups = simulate.ar1_columns(rng, n + n // 2, p), simulate.equal_groups(p, n_groups)
    shares = rng.dirichlet(np.full(n_groups, 0.5), size).T
    signal = X @ (rng.standard_normal((p, size)) * np.sqrt(shares[groups] * n_groups / p))
    Y = signal + rng.uniform(0.5, 2, size) * rng.standard_normal(signal.shape)
    return _with_fresh_rows(X, Y, signal, n, groups=groups)


def claims(n: int, n_numbers: int) -> Problem:
    """Rare counts, from numbers and from categories whose levels differ in size and effect."""
    rng, size = np.random.default_rng(0), n + n // 5
    numbers = simulate.ar1_columns(rng, size, n_numbers)
    link, codes = numbers @ rng.normal(0, 0.1, n_numbers) - 2, []
    for n_levels, deviation in zip(CLAIM_LEVELS, (0.3, 0.02, 0.2, 0.05, 0.1, 0.2), strict=True):
        codes.append(simulate.uneven_codes(rng, size, min(n_levels, n // 20)))
        link += rng.normal(0, deviation, n_levels)[codes[-1]]
    categorical = n_numbers + np.arange(len(codes))
    return _with_fresh_rows(
        np.column_stack([numbers, *codes]),
        rng.poisson(np.exp(link)).astype(float),
        np.exp(link),
        n,
        family="poisson",
        categorical=categorical,
        groups=np.r_[np.zeros(n_numbers, dtype=int), 1 + np.arange(len(codes))],
        axis=np.geomspace(1e-1, 1e-6, 12),
    )


def text(n: int, p: int, n_words: int = 100, standardize: bool = True) -> Problem:
    """TF-IDF of documents whose words follow Zipf's law. One word in twenty tells the class."""
    rng, size = np.random.default_rng(0), n + n // 5
    words = simulate.uneven_codes(rng, size * n_words, p)
    starts = n_words * np.arange(size + 1)
    counts = sparse.csr_array((np.ones(len(words)), words, starts), (size, p))
    counts.sum_duplicates()
    X = sparse.csr_array(TfidfTransformer().fit_transform(counts))
    signal = X @ (rng.standard_normal(p) * (rng.random(p) < 0.05))
    y, mean = simulate.response(rng, signal - signal.mean(), "binomial")
    return _with_fresh_rows(X, y, mean, n, family="binomial", standardize=standardize)


def additive(n: int, n_terms: int, n_knots: int = 20) -> Problem:
    """A sum of sines, with fresh points on which to measure the excess risk."""
    rng, frequencies = np.random.default_rng(0), simulate.sine_frequencies(n_terms)
    X, y, _ = simulate.sine_data(rng, n, frequencies)
    X_new, _, mean_new = simulate.sine_data(rng, N_FRESH, frequencies)
    return Problem(X, y, n_knots=n_knots, X_new=X_new, mean_new=mean_new)


def _sines(n: int, n_terms: int) -> tuple[np.random.Generator, Array, Array]:
    """A generator, the columns of n rows and of the fresh ones, and their signal."""
    rng = np.random.default_rng(0)
    X, _, signal = simulate.sine_data(rng, n + N_FRESH, simulate.sine_frequencies(n_terms))
    return rng, X, signal


def additive_binary(n: int, n_terms: int, n_indicators: int = 0) -> Problem:
    """The indicators are those of categories with 16 levels, less one level of each."""
    rng, X, signal = _sines(n, n_terms)
    for _ in range(min(n_indicators, n // 20) // 15):
        columns = rng.integers(16, size=len(X))[:, None] == np.arange(15)
        X, signal = np.c_[X, columns], signal + columns @ rng.normal(0, 0.2, 15)
    mean = expit(signal - signal.mean())
    return _with_fresh_rows(X, rng.binomial(1, mean).astype(float), mean, n, family="binomial")


def additive_levels(n: int, n_terms: int, n_levels: int) -> Problem:
    """The last column is a category, whose effects are as large as one sine."""
    rng, X, signal = _sines(n, n_terms)
    n_levels = min(n_levels, n // 10)
    codes = np.r_[rng.permutation(n) % n_levels, rng.integers(n_levels, size=N_FRESH)]
    y, mean = simulate.response(rng, signal + rng.normal(0, 0.7, n_levels)[codes])
    return _with_fresh_rows(np.c_[X, codes], y, mean, n, categorical=np.array([n_terms]))


def additive_tensor(n: int, n_terms: int) -> Problem:
    """The first two pairs of columns interact."""
    rng, X, signal = _sines(n, n_terms)
    pairs = np.arange(min(n_terms, 4)).reshape(-1, 2)
    for a, b in pairs:
        signal = signal + np.sin(X[:, a] * X[:, b])
    return _with_fresh_rows(X, *simulate.response(rng, signal), n, interactions=pairs)
