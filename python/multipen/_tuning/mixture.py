"""The priors under which the marginal likelihood proposes penalties, and the average over them.

Nobody knows beforehand whether the columns are alike or the groups are, nor how alike. So the
posterior mode is found under each of several priors, and the modes are averaged by their evidence.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit, logsumexp, softmax

from multipen._backend.evaluator import Evaluator
from multipen._runtime.native import Array
from multipen._tuning.priors import Prior, pooling
from multipen._tuning.space import Space

# The log-penalties differ from a prior's centre by about a factor of 3, of 20, or hardly at all.
_SPREADS = (1.0, 3.0, 0.1)
# The deviation of their common level: precise spectra lie e^10 to e^15 below the centre.
_LEVEL = 5.0
# No prior is the true one, so their evidence overstates how well the data tell them apart.
_TRUST = 0.5
# Near interpolation the likelihood is flat, and too little penalty costs far more than too much.
# The level is then taken at about its posterior's upper quartile, this many deviations up.
_CAUTION = 0.75
# A flat likelihood ends in a wall, so its curvature vouches for no deviation larger than this.
_WIDEST = 3.0


@dataclass(frozen=True)
class Mixture:
    """The priors: one for each spread around each centre."""

    centres: list[Array]
    movable: Array
    # The log-penalty at which each group's signal has the variance of the noise.
    parity: Array
    # Whether one penalty starts with half of the weight, and not with a share like any other.
    favours_one_penalty: bool

    @classmethod
    def of(cls, evaluator: Evaluator, space: Space) -> Self:
        span = space.span
        # A group with `counts` columns whose variances sum to `masses` adds masses / (n λ) times
        # the noise's variance to the signal's. Both centres make the two variances equal.
        masses, counts = space.totals(span.masses), np.maximum(space.totals(span.counts), 1)
        level = np.log(masses / evaluator.n_residual)
        centres = [level + np.log(counts.sum() / counts), level + np.log(len(counts))]
        movable = span.low < span.high
        # Where the noise is estimated, a few odd rows can pass for strong evidence. Other outcomes
        # give so little evidence that one penalty's head start would seldom be overcome.
        return cls(centres[: 2 if np.ptp(counts) else 1], movable, level, evaluator.estimates_noise)

    @cached_property
    def priors(self) -> list[Prior]:
        spreads = _SPREADS if np.count_nonzero(self.movable) > 1 else _SPREADS[:1]
        return [
            pooling(c, spread, self.movable, _LEVEL) for spread in spreads for c in self.centres
        ]

    def level_values(self, z: Array) -> Array:
        """Minus the log prior of the common level alone, at each row of z."""
        return np.asarray(((z - self.centres[0]).mean(axis=1) / _LEVEL) ** 2 / 2)

    def _cautious(self, modes: Array, hessians: Array) -> Array:
        """The modes, raised in proportion to their level's deviation and to the signal's share.

        Under a weak signal the level is uncertain too, but there neither error is the dearer one.
        """
        signal_shares = expit(logsumexp(self.parity - modes, axis=-1))
        deviations = np.maximum(hessians @ self.movable @ self.movable, _WIDEST**-2) ** -0.5
        return np.asarray(modes + _CAUTION * (signal_shares * deviations)[..., None] * self.movable)

    def weights(self, values: Array, hessians: Array) -> Array:
        """From the values and Hessians at the posterior modes, whose first axis is the priors'."""
        log_weights = np.empty(values.shape)
        for k, prior in enumerate(self.priors):
            before, after = (
                np.linalg.slogdet(m[..., self.movable, :][..., self.movable])[1]
                for m in (prior.precision, hessians[k])
            )
            # Data cannot widen the prior, though an approximate Hessian may say so.
            log_weights[k] = _TRUST * (np.minimum(before - after, 0) / 2 - values[k])
        if self.favours_one_penalty and len(values) > len(self.centres):
            # The tightest prior around the first centre is one penalty.
            log_weights[-len(self.centres)] += np.log(len(values) - 1)
        return np.asarray(softmax(log_weights, axis=0))

    def average(self, modes: Array, values: Array, hessians: Array) -> Array:
        weights = self.weights(values, hessians)[..., None]
        return np.asarray(np.sum(weights * self._cautious(modes, hessians), axis=0))
