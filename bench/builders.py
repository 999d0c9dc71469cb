"""The problems that the workloads pose, at any size."""

import itertools
from dataclasses import replace

import numpy as np

from bench import simulate
from bench.problem import Array, Problem

N_FOLDS = 5


def _folds(rng: np.random.Generator, n: int) -> Array:
    return rng.permutation(n) % N_FOLDS


def _axis(problem: Problem, points: int) -> Array:
    """Values from the least penalty that zeroes every coefficient, down by 1e-3 (1e-2 if wide)."""
    n, p = problem.X.shape
    top = np.abs(problem.X.T @ (problem.y - problem.y.mean())).max() / (n * problem.l1_ratio)
    return top * np.geomspace(1, 1e-2 if p > n else 1e-3, points)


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
