"""The problems that the workloads pose, at any size."""

import itertools
from dataclasses import replace

import numpy as np

from bench import simulate
from bench.likelihoods import null_residual
from bench.problem import Array, Problem

N_FOLDS = 5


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


def many_targets(n: int, p: int, n_groups: int) -> Problem:
    """One target per two rows. They differ in the groups that they draw on, and in noise."""
    rng = np.random.default_rng(0)
    X, groups = simulate.ar1_columns(rng, n, p), simulate.equal_groups(p, n_groups)
    shares = rng.dirichlet(np.full(n_groups, 0.5), n // 2)
    coefs = np.transpose([simulate.sparse_coefficients(rng, share[groups]) for share in shares])
    Y = [simulate.response(rng, signal, noise=rng.uniform(0.25, 1))[0] for signal in (X @ coefs).T]
    return Problem(X, np.transpose(Y), groups=groups, folds=_folds(rng, n))


def additive(n: int, n_terms: int, n_knots: int = 20) -> Problem:
    """A sum of sines, with fresh points on which to measure the excess risk."""
    rng, frequencies = np.random.default_rng(0), simulate.sine_frequencies(n_terms)
    X, y, _ = simulate.sine_data(rng, n, frequencies)
    X_new, _, mean_new = simulate.sine_data(rng, 10_000, frequencies)
    return Problem(X, y, n_knots=n_knots, X_new=X_new, mean_new=mean_new)
