"""How often the additive default's 95% bands cover the truth, by kind of sampling and of term."""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit

import multipen as mp
from bench import markdown, term_bands
from bench.problem import Array

N_ROWS = 1000
# From a generator and the true linear predictor: y, and the further arguments of `fit`.
Sampler = Callable[[np.random.Generator, Array], tuple[Array, dict[str, Any]]]


def _independent(rng: np.random.Generator, eta: Array) -> tuple[Array, dict[str, Any]]:
    return eta + rng.normal(size=N_ROWS), {}


def _weighted(deviation: float, power: float) -> Sampler:
    """Lognormal weights, and a noise variance that is this power of them."""

    def sample(rng: np.random.Generator, eta: Array) -> tuple[Array, dict[str, Any]]:
        weights = rng.lognormal(0, deviation, N_ROWS)
        noise = rng.normal(size=N_ROWS) * weights ** (power / 2)
        return eta + noise, {"sample_weight": 500 * weights}

    return sample


def _clustered(size: int) -> Sampler:
    def sample(rng: np.random.Generator, eta: Array) -> tuple[Array, dict[str, Any]]:
        groups = np.arange(N_ROWS) // size
        noise = rng.normal(size=N_ROWS) + rng.normal(size=N_ROWS)[groups]
        return eta + 0.7 * noise, {"groups": groups}

    return sample


def _surveyed_classes(rng: np.random.Generator, eta: Array) -> tuple[Array, dict[str, Any]]:
    return rng.random(N_ROWS) < expit(eta), {"sample_weight": rng.lognormal(0, 1, N_ROWS)}


def _rates(rng: np.random.Generator, eta: Array) -> tuple[Array, dict[str, Any]]:
    exposure = rng.lognormal(0, 1, N_ROWS)
    return rng.poisson(exposure * np.exp(eta)) / exposure, {"sample_weight": exposure}


GAUSSIAN = mp.AdditiveSplineCV(), np.asarray
CASES: dict[str, tuple[Sampler, Any, Callable[[Array], Array]]] = {
    "independent rows": (_independent, *GAUSSIAN),
    "survey weights, log deviation 0.7": (_weighted(0.7, 0), *GAUSSIAN),
    "survey weights, log deviation 1.5": (_weighted(1.5, 0), *GAUSSIAN),
    "precision weights, log deviation 1.5": (_weighted(1.5, -1), *GAUSSIAN),
    "250 groups of 4 rows": (_clustered(4), *GAUSSIAN),
    "100 groups of 10 rows": (_clustered(10), *GAUSSIAN),
    "20 groups of 50 rows": (_clustered(50), *GAUSSIAN),
    "classes with survey weights": (_surveyed_classes, mp.AdditiveSplineClassifierCV(), expit),
    "rates with exposures": (_rates, mp.AdditiveSplineCV(family="poisson"), np.exp),
}


def coverage(name: str, seed: int) -> float:
    """The share of the rows that are covered. The first column is the same within a group."""
    sampler, model, mean = CASES[name]
    rng = np.random.default_rng(seed)
    X = rng.random((N_ROWS, 3))
    groups = sampler(rng, np.zeros(N_ROWS))[1].get("groups", np.arange(N_ROWS))
    X[:, 0] = X[groups, 0]
    eta = np.sin(4 * X[:, 0]) + 4 * (X[:, 1] - 0.5) ** 2 + X[:, 2] - 1
    y, arguments = sampler(rng, eta)
    lower, upper = model.fit(X, y, **arguments).mean_band(X)
    return float(np.mean((lower < mean(eta)) & (mean(eta) < upper)))


def main() -> None:
    """Print the mean coverage of each case."""
    parser = argparse.ArgumentParser(prog="python -m bench.bands", description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--only", choices=["mean", "terms"])
    arguments = parser.parse_args()
    runs = range(arguments.runs)
    if arguments.only != "terms":
        print(markdown.table(["Rows", "Covered"]))
        for name in CASES:
            print(markdown.line([name, f"{np.mean([coverage(name, seed) for seed in runs]):.1%}"]))
        print()
    if arguments.only != "mean":
        print(markdown.table(["Term", *term_bands.SAMPLES]))
        for case in term_bands.CASES:
            found = [
                [term_bands.coverage(case, sample, seed) for seed in runs]
                for sample in term_bands.SAMPLES
            ]
            for name in found[0][0]:
                shares = (np.mean([run[name] for run in sample]) for sample in found)
                print(markdown.line([name, *(f"{share:.1%}" for share in shares)]), flush=True)


if __name__ == "__main__":
    main()
