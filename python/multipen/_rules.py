"""The defaults that were settled by nested cross-validation; `bench.accuracy` measures them."""

from dataclasses import dataclass

import numpy as np

from multipen._minimise import Point
from multipen._native import Array

# The additive blend: the marginal likelihood's share, and how much more than it would to smooth,
# in log λ. It undersmooths curves with more than the two derivatives that its prior assumes.
REML_SHARE = 0.85
REML_SHIFT = 0.55
# For additive models tuned by held-out loss alone.
ADDITIVE_SPREAD = 2.0
MOST_LOO_ROWS = 2000


@dataclass(frozen=True)
class SpreadByGain:
    """Lets penalties spread as far as a cautious pilot fit shows that it pays.

    Overfitting alone gains the pilot up to about one unit of log-likelihood for each extra
    penalty, so the spread stays small until the gain is well past that.
    """

    rate: float
    largest: float
    pilot: float = 0.5

    def __call__(self, start: Point, pilot: Point, centre: Array) -> float:
        gain = max(start.value - pilot.value, 0) / (len(centre) - 1)
        return float(np.clip(self.rate * gain**2, 0.02, self.largest))


@dataclass(frozen=True)
class SpreadByEvidence:
    """The posterior geometric mean of the spread, taking a loose pilot's log-penalties as noisy
    measurements, under a log-normal prior."""

    typical: float = 1.8
    pilot: float = 4.0

    def __call__(self, start: Point, pilot: Point, centre: Array) -> float:
        # A term with d degrees of freedom gives its log-penalty a precision near d / 8.
        precision = np.ones(len(centre)) if pilot.hessian is None else pilot.hessian.diagonal()
        offsets = pilot.x - centre
        logs = np.linspace(np.log(0.2), np.log(6), 20)
        weights = 1 / (1 / np.maximum(precision, 0.03) + np.exp(2 * logs)[:, None])
        totals = weights.sum(axis=1)
        errors = offsets - (weights @ offsets / totals)[:, None]
        cost = np.sum(weights * errors**2 - np.log(weights), axis=1) + np.log(totals)
        cost += (logs - np.log(self.typical)) ** 2
        posterior = np.exp((cost.min() - cost) / 2)
        return float(np.exp(posterior @ logs / posterior.sum()))


SpreadRule = SpreadByGain | SpreadByEvidence


def linear_spread(family: str, l1_ratio: float) -> SpreadByGain:
    """An L1 penalty is one over a prior deviation, not a variance, so it gets half the spread."""
    rate = 0.2 if family == "binomial" else 0.1
    return SpreadByGain(rate, 1.5) if l1_ratio == 0 else SpreadByGain(rate / 2, 0.5)
