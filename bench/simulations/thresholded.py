"""Example 4: the averaged, thresholded elastic net, as n and J grow."""

import numpy as np

import multipen as mp
from bench.simulations.splines import Array

SIZES = (100, 400, 1600)
COUNTS = (1, 2, 4, 8)
FOLDS = 5
_GROUPS = np.repeat(np.arange(8), 4)
_COEF = 0.6**_GROUPS * np.tile([1, -1, 0.5, 0], 8)
# Under this design, the mean squared error of a linear fit is its population risk.
_SPHERE = np.sqrt(len(_COEF) / 3) * np.vstack([np.eye(len(_COEF)), -np.eye(len(_COEF))])


def _replicate(n: int, count: int, seed: int) -> tuple[float, float]:
    rng = np.random.default_rng([4, n, seed])
    X = rng.uniform(-1, 1, (n, len(_COEF)))
    y = X @ _COEF + rng.normal(size=n)
    model = mp.MultiGroupElasticNetCV(
        feature_groups=_GROUPS * count // 8,
        l1_ratio=0.5,
        max_coef=1.0,
        standardize=False,
        cv=FOLDS,
        spread=np.inf,
        n_starts=1,
        final="average",
    )
    risk = np.mean((model.fit(X, y).predict(_SPHERE) - _SPHERE @ _COEF) ** 2)
    # The oracle trains on one fold's worth fewer rows, and is tuned on the population risk.
    n_train = n - n // FOLDS
    split = np.split(np.arange(n_train + len(_SPHERE)), [n_train])
    model.set_params(cv=[split])
    model.fit(np.vstack([X[:n_train], _SPHERE]), np.r_[y[:n_train], _SPHERE @ _COEF])
    return float(risk), model.cv_loss_


def simulate(replicates: int = 10) -> Array:
    """The mean risks of the selected model and of the oracle, by n and J."""
    risks = [[[_replicate(n, k, s) for s in range(replicates)] for k in COUNTS] for n in SIZES]
    return np.asarray(np.mean(risks, axis=2))


def remainder(n: int, count: int) -> float:
    """Example 4's remainder, with its constant set to 1."""
    return mp.bounds.thresholded_net_remainder(
        count, n // FOLDS, n=n, n_features=len(_COEF), t_min=1, w=1
    )
