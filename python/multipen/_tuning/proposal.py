"""The marginal likelihood proposes ridge penalties, under a prior that knows the groups' sizes.

Nobody knows beforehand whether the columns are alike or the groups are, nor how alike. So the
posterior mode is found under each of several priors, and the modes are averaged by their evidence.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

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
class _Plan:
    criterion: AverageInformation
    ties: Array
    box: Box
    centres: list[Array]
    lattice: float

    def __call__(self, targets: Array) -> Generator[Any, Any, Array]:
        box = self.box
        probe = Probe(self.criterion, self.ties, box, self.lattice, self.centres[0])
        seen = []
        for centre in self.centres:
            seen.append((yield from probe.point(box.admit(centre))))
        if not any(np.isfinite(point.value) for point in seen):
            return self.centres[0]
        modes, evidences = [], []
        movable = box.low < box.high
        for spread in _SPREADS if np.count_nonzero(movable) > 1 else _SPREADS[:1]:
            for centre in self.centres:
                prior = pooling(centre, spread, movable, _LEVEL)

                def posterior(z: Array, prior: Prior = prior) -> Steps:
                    seen.append((yield from probe.point(z)))
                    return prior.added_to(seen[-1])

                start = prior.added_to(min(seen, key=lambda p: p.value + prior.values(p.x)))
                mode = last_step((yield from minimise(posterior, start, box, prior.precision)), box)
                assert mode.hessian is not None
                inside = np.ix_(movable, movable)
                before, after = (
                    np.linalg.slogdet(m[inside])[1] for m in (prior.precision, mode.hessian)
                )
                modes.append(mode.x)
                evidences.append((before - after) / 2 - mode.value)
        log_weights = _TRUST * np.array(evidences)
        if len(modes) > len(self.centres):
            # The tightest prior around the first centre is one penalty, and starts with half.
            log_weights[-len(self.centres)] += np.log(len(modes) - 1)
        return np.asarray(softmax(log_weights) @ modes)


def propose(
    evaluator: Evaluator, space: Space, owners: Array, information: Array, progress: bool | str
) -> Array:
    """The free log-penalties of each owner."""
    span = space.span
    # A group with `counts` columns whose variances sum to `masses` adds masses / (n λ) times the
    # noise's variance to the signal's. Both centres make the two variances equal.
    masses, counts = space.totals(span.masses), np.maximum(space.totals(span.counts), 1)
    level = np.log(masses / evaluator.n_residual)
    centres = [level + np.log(counts.sum() / counts), level + np.log(len(counts))]
    if np.ptp(counts) == 0:
        centres.pop()
    # The lattice is used for one target as for many, so that no target depends on the others.
    lattice = lattice_for(evaluator, len(counts))
    box = Box(span.low, span.high, _TOLERANCE, discount=0)
    plan = _Plan(AverageInformation(information), space.ties, box, centres, lattice)
    return np.array(run_searches(Trials(evaluator), plan, owners, progress))
