"""Measure the certificate's coverage and looseness, and how often each verdict is given."""

import argparse
from collections import Counter

import numpy as np

import multipen as mp
from bench.markdown import line, number, table

_N_TRAIN = 100
# Rows, groups, columns in each, and the groups' shares of a signal with this variance.
_SETTINGS = {
    "equal, tall": (500, 4, 10, [1, 1, 1, 1], 2.0),
    "equal, wide": (100, 4, 40, [1, 1, 1, 1], 2.0),
    "one useful group": (500, 8, 25, [1, 0, 0, 0, 0, 0, 0, 0], 10.0),
    "two useful groups": (500, 8, 25, [1, 1, 0, 0, 0, 0, 0, 0], 10.0),
}


def coverage(n_validation: int, runs: int) -> list[list[object]]:
    """Ridge with three groups of 10 columns, on a 6 x 6 x 6 grid."""
    axis = np.geomspace(1e-3, 1e2, 6)
    grid = np.stack(np.meshgrid(axis, axis, axis), axis=-1).reshape(-1, 3)
    model = mp.MultiGroupRidge(feature_groups=np.repeat(range(3), 10))
    rng = np.random.default_rng(n_validation)
    excess, limits = np.empty(runs), np.empty((2, runs))
    for run in range(runs):
        X = rng.normal(size=(_N_TRAIN + n_validation, 30))
        truth = X @ (rng.normal(size=30) * np.repeat([0.5, 0.15, 0], 10))
        y = truth + rng.normal(size=len(X))
        fits = model.path(X[:_N_TRAIN], y[:_N_TRAIN], grid)
        predictions = fits.coefs @ X[_N_TRAIN:].T + fits.intercepts[:, None]
        losses, risks = (np.mean((predictions - v[_N_TRAIN:]) ** 2, axis=1) for v in (y, truth))
        chosen = int(losses.argmin())
        excess[run] = risks[chosen] - risks.min()
        for i, sigma in enumerate((1.0, None)):
            limits[i, run] = mp.bounds.grid_certificate(predictions, y[_N_TRAIN:], chosen, sigma)
    high = np.quantile(excess, 0.95)
    return [
        [
            n_validation,
            name,
            f"{np.count_nonzero(limit >= excess)} of {runs}",
            *map(number, (limit.mean(), high, limit.mean() / high)),
        ]
        for name, limit in zip(("known", "estimated"), limits, strict=True)
    ]


def verdicts(setting: str, runs: int) -> list[object]:
    """Default ridge, on Gaussian columns with noise of variance 1."""
    n, n_groups, size, shares, signal = _SETTINGS[setting]
    model = mp.MultiGroupRidgeCV(feature_groups=np.repeat(range(n_groups), size))
    rng = np.random.default_rng(list(_SETTINGS).index(setting))
    results = []
    for _ in range(runs):
        coef = rng.normal(size=(n_groups, size))
        coef *= np.sqrt(signal * np.array(shares) / sum(shares) / np.sum(coef**2, axis=1))[:, None]
        X = rng.normal(size=(n, coef.size))
        results.append(mp.tuning_cost(model, X, X @ coef.ravel() + rng.normal(size=n)))
    counts = Counter(result.verdict for result in results)
    ratio = np.mean([result.tuned_loss / result.one_penalty_loss for result in results])
    shape = f"{n} x {n_groups * size}"
    return [setting, shape, number(ratio), *(counts[v] for v in ("many", "unclear", "one"))]


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(prog="python -m bench.simulations.checks", description=__doc__)
    parser.add_argument("check", choices=["coverage", "verdicts"])
    parser.add_argument("--runs", type=int, help="default: 1000 for coverage, 100 for verdicts")
    arguments = parser.parse_args()
    if arguments.runs is not None and arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if arguments.check == "coverage":
        header = ["Validation rows", "σ", "Covered", "Mean certificate"]
        rows = [row for n in (10, 50, 500) for row in coverage(n, arguments.runs or 1000)]
        print(table([*header, "95th percentile of excess", "Ratio"], rows))
    else:
        print(table(["Groups", "Shape", "Loss, tuned / one", "many", "unclear", "one"]))
        for setting in _SETTINGS:
            print(line(verdicts(setting, arguments.runs or 100)), flush=True)


if __name__ == "__main__":
    main()
