"""How often the gradient search matches a dense grid: `python -m bench.search`."""

from functools import partial

import numpy as np

import multipen as mp
from bench.problem import Array

N_PROBLEMS = 100


def problem(seed: int) -> tuple[Array, Array, Array]:
    """Two or three groups of random size, density and strength, tall or wide."""
    rng = np.random.default_rng(seed)
    n = rng.integers(40, 160)
    groups = np.repeat(np.arange(2 + seed % 2), rng.integers(3, 40, 2 + seed % 2))
    X = rng.normal(size=(n, len(groups))) + rng.uniform(0, 1) * rng.normal(size=(n, 1))
    strength = np.exp(rng.uniform(-3, 0.5, 3)) * (rng.random(3) < [1, 0.8, 0.8])
    present = rng.random(len(groups)) < rng.uniform(0.2, 1)
    coef = strength[groups] * present * rng.normal(size=len(groups))
    return X, X @ coef + rng.normal(size=n), groups


def main() -> None:
    # Left at "auto", the L1 share would differ between the search and a grid of given values.
    for kind, options, slack, low, high in [
        (mp.MultiGroupRidgeCV, {}, 1e-3, 1e-5, 1e4),
        (mp.MultiGroupElasticNetCV, {"l1_ratio": 0.5}, 5e-3, 1e-3, 10),
    ]:
        ratios = np.empty(N_PROBLEMS)
        for seed in range(N_PROBLEMS):
            X, y, groups = problem(seed)
            size = groups.max() + 1
            grid = [np.geomspace(low, high, 60 if size == 2 else 20)] * size
            model = partial(kind, feature_groups=groups, **options)
            best = model(grid=grid).fit(X, y).cv_loss_
            ratios[seed] = model(spread=np.inf).fit(X, y).cv_loss_ / best
        print(
            f"{kind.__name__}: {np.sum(ratios <= 1 + slack)} of {N_PROBLEMS} within {slack:.1%} "
            f"of the grid, {np.sum(ratios < 1)} below it; worst ratio {ratios.max():.4f}"
        )


if __name__ == "__main__":
    main()
