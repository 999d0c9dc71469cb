"""The marginal likelihood proposes ridge penalties, under a prior that knows the groups' sizes.

Nobody knows beforehand whether the columns are alike or the groups are, nor how alike. So the
posterior mode is found under each of several priors, and the modes are averaged by their evidence.
"""

from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from multipen._backend.evaluator import Evaluator
from multipen._runtime.native import Array
from multipen._tuning.criteria import AverageInformation
from multipen._tuning.lockstep import run_searches
from multipen._tuning.priors import Prior, pooling
from multipen._tuning.probe import Probe, last_step, lattice_for
from multipen._tuning.space import Space
from multipen._tuning.trials import Trials
from multipen._tuning.trust_region import Box, Steps, minimise

# The log-penalties differ from a prior's centre by about a factor of 3, of 20, or hardly at all.
_SPREADS = (1.0, 3.0, 0.1)
# The deviation of their common level: signal and noise may differ a thousandfold.
_LEVEL = 4.0
# No prior is the true one, so their evidence overstates how well the data tell them apart.
_TRUST = 0.5
# A mode is close enough when a step promises less log-likelihood than this. That last step is
# taken on trust.
_TOLERANCE = 0.3


@dataclass(frozen=True)
class Mixture:
    """The priors: one for each spread around each centre."""

    centres: list[Array]
    movable: Array

    @classmethod
    def of(cls, space: Space, n_rows: float) -> Self:
        span = space.span
        # A group with `counts` columns whose variances sum to `masses` adds masses / (n λ) times
        # the noise's variance to the signal's. Both centres make the two variances equal.
        masses, counts = space.totals(span.masses), np.maximum(space.totals(span.counts), 1)
        level = np.log(masses / n_rows)
        centres = [level + np.log(counts.sum() / counts), level + np.log(len(counts))]
        return cls(centres[: 2 if np.ptp(counts) else 1], span.low < span.high)

    @cached_property
    def priors(self) -> list[Prior]:
        spreads = _SPREADS if np.count_nonzero(self.movable) > 1 else _SPREADS[:1]
        return [
            pooling(c, spread, self.movable, _LEVEL) for spread in spreads for c in self.centres
        ]

    def level_values(self, z: Array) -> Array:
        """Minus the log prior of the common level alone, at each row of z."""
        return np.asarray(((z - self.centres[0]).mean(axis=1) / _LEVEL) ** 2 / 2)

    def weights(self, values: Array, hessians: Array) -> Array:
        """From the values and Hessians at the posterior modes, whose first axis is the priors'."""
        log_weights = np.empty(values.shape)
        for k, prior in enumerate(self.priors):
            before, after = (
                np.linalg.slogdet(m[..., self.movable, :][..., self.movable])[1]
                for m in (prior.precision, hessians[k])
            )
            log_weights[k] = _TRUST * ((before - after) / 2 - values[k])
        if len(values) > len(self.centres):
            # The tightest prior around the first centre is one penalty, and starts with half.
            log_weights[-len(self.centres)] += np.log(len(values) - 1)
        return np.asarray(softmax(log_weights, axis=0))


@dataclass(frozen=True)
class _Plan:
    criterion: AverageInformation
    ties: Array
    box: Box
    mixture: Mixture
    lattice: float

    def __call__(self, targets: Array) -> Generator[Any, Any, Array]:
        box, centres = self.box, self.mixture.centres
        probe = Probe(self.criterion, self.ties, box, self.lattice, centres[0])
        seen = []
        for centre in centres:
            seen.append((yield from probe.point(box.admit(centre))))
        if not any(np.isfinite(point.value) for point in seen):
            return centres[0]
        modes = []
        for prior in self.mixture.priors:

            def posterior(z: Array, prior: Prior = prior) -> Steps:
                seen.append((yield from probe.point(z)))
                return prior.added_to(seen[-1])

            start = prior.added_to(min(seen, key=lambda p: p.value + prior.values(p.x)))
            mode = last_step((yield from minimise(posterior, start, box, prior.precision)), box)
            modes.append((mode.x, mode.value, mode.hessian))
        points, values, hessians = map(np.array, zip(*modes, strict=True))
        return np.asarray(self.mixture.weights(values, hessians) @ points)


def propose(
    evaluator: Evaluator, space: Space, owners: Array, information: Array, progress: bool | str
) -> Array:
    """The free log-penalties of each owner."""
    span, mixture = space.span, Mixture.of(space, evaluator.n_residual)
    # The lattice is used for one target as for many, so that no target depends on the others.
    lattice = lattice_for(evaluator, len(span.low))
    box = Box(span.low, span.high, _TOLERANCE, discount=0)
    plan = _Plan(AverageInformation(information), space.ties, box, mixture, lattice)
    return np.array(run_searches(Trials(evaluator), plan, owners, progress))
