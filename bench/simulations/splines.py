"""The paper's two simulations: additive splines with 1, 2, 4 and 8 free penalties."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import linregress

import multipen as mp

Array = NDArray[np.float64]

COUNTS = (1, 2, 4, 8)
FREQUENCIES = {1: np.ones(8), 2: 1.2 ** (np.arange(1, 9) - 4)}
N_TRAIN = N_VALIDATION = 200
# An excess below this has no meaningful logarithm: both searches found the same fit.
_ZERO = 1e-9


@dataclass(frozen=True)
class Risks:
    """Arrays by replicate and number of penalties."""

    selected: Array
    oracle: Array
    expected_excess: Array

    @property
    def excess(self) -> Array:
        return self.selected - self.oracle

    def slope(self, least: int) -> tuple[float, float]:
        """The slope of log excess on log k over the replicates, for k ≥ `least`, and its error."""
        counts = np.broadcast_to(COUNTS, self.excess.shape)
        used = (counts >= least) & (self.excess > _ZERO)
        line = linregress(np.log(counts[used]), np.log(self.excess[used]))
        return float(line.slope), float(line.stderr)

    @property
    def n_zero(self) -> int:
        return int(np.count_nonzero(self.excess <= _ZERO))


def _replicate(simulation: int, seed: int, n_knots: int) -> list[tuple[float, float, float]]:
    rng = np.random.default_rng([simulation, seed])
    X = rng.uniform(-2, 2, (N_TRAIN + N_VALIDATION, 8))
    truth = np.sin(X * FREQUENCIES[simulation]).sum(axis=1)
    noise = rng.normal(size=len(X))
    y = truth + noise * np.linalg.norm(truth) / np.linalg.norm(noise) / 2
    train, validation = np.split(np.arange(len(X)), [N_TRAIN])
    noiseless = np.r_[y[train], truth[validation]]
    rows = []
    for count in COUNTS:
        model = mp.AdditiveSplineCV(
            n_knots=n_knots,
            cv=[(train, validation)],
            ties=np.arange(8) * count // 8,
            spread=np.inf,
            n_starts=3,
            final="average",
        )
        oracle = model.fit(X, noiseless).cv_loss_
        risk = np.mean((model.fit(X, y).predict(X[validation]) - truth[validation]) ** 2)
        estimate = mp.bounds.expected_excess(model.cv_loss_, count, N_VALIDATION)
        # The oracle's search is local, and the selected fit is one of its candidates.
        rows.append((risk, min(oracle, risk), estimate))
    return rows


def simulate(simulation: int, replicates: int = 40, n_knots: int = 10) -> Risks:
    """Runs Simulation 1 or 2."""
    rows = np.array([_replicate(simulation, seed, n_knots) for seed in range(replicates)])
    return Risks(*np.moveaxis(rows, 2, 0))
