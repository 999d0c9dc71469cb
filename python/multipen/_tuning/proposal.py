"""The marginal likelihood proposes ridge penalties, under priors that know the groups' sizes."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from multipen._backend.evaluator import Evaluator
from multipen._runtime.native import Array
from multipen._tuning.criteria import AverageInformation
from multipen._tuning.lockstep import run_searches
from multipen._tuning.mixture import Mixture
from multipen._tuning.priors import Prior
from multipen._tuning.probe import Probe, last_step, lattice_for
from multipen._tuning.space import Space
from multipen._tuning.trials import Trials
from multipen._tuning.trust_region import Box, Point, Steps, minimise

# A mode is close enough when a step promises less log-likelihood than this. That last step is
# taken on trust.
_TOLERANCE = 0.3
# The share of a plateau's curvature that a step leaves out, for least squares. It is less than for
# a held-out loss, since the measured curvature already lengthens the steps.
_DISCOUNT = 0.3
# The measured curvature is at least this share of the average information, so that a step through
# a concave stretch stays bounded. It is not measured over less than this distance in log λ.
_LEAST_CURVATURE, _SHORTEST_SECANT = 0.2, 0.05


def _with_measured_curvature(point: Point, earlier: list[Point]) -> Point:
    """Lowers the Hessian, along the line from the nearest earlier point, to what the slopes show.

    On strong signals the average information is several times the true curvature. Steps are then
    short and promise little, so a search would stop far above the mode.
    """
    apart = [
        other
        for other in earlier
        if np.isfinite(other.value) and np.abs(other.x - point.x).max() > _SHORTEST_SECANT
    ]
    if not apart or not np.isfinite(point.value):
        return point
    near = min(apart, key=lambda other: np.sum((other.x - point.x) ** 2))
    assert point.hessian is not None and near.hessian is not None
    step = point.x - near.x
    image = point.hessian @ step
    here, there = step @ image, step @ near.hessian @ step
    if not (here > 0 and there > 0):
        return point
    ratio = 2 * step @ (point.gradient - near.gradient) / (here + there)
    excess = 1 - np.clip(ratio, _LEAST_CURVATURE, 1)
    return replace(point, hessian=point.hessian - excess / here * np.outer(image, image))


@dataclass(frozen=True)
class _Plan:
    criterion: AverageInformation
    ties: Array
    box: Box
    mixture: Mixture
    lattice: float
    measures_curvature: bool

    def __call__(self, targets: Array) -> Generator[Any, Any, Array]:
        box, centres = self.box, self.mixture.centres
        probe = Probe(self.criterion, self.ties, box, self.lattice, centres[0])
        seen = []
        for centre in centres:
            seen.append((yield from probe.point(box.admit(centre))))
        if not any(np.isfinite(point.value) for point in seen):
            return centres[0]
        evaluated, modes = list(seen) if self.measures_curvature else [], []
        for prior in self.mixture.priors:

            def posterior(z: Array, prior: Prior = prior) -> Steps:
                point = yield from probe.point(z)
                seen.append(_with_measured_curvature(point, evaluated))
                if self.measures_curvature:
                    evaluated.append(point)
                return prior.added_to(seen[-1])

            start = prior.added_to(min(seen, key=lambda p: p.value + prior.values(p.x)))
            mode = last_step((yield from minimise(posterior, start, box, prior.precision)), box)
            modes.append((mode.x, mode.value, mode.hessian))
        return box.admit(self.mixture.average(*map(np.array, zip(*modes, strict=True))))


def propose(
    evaluator: Evaluator, space: Space, owners: Array, information: Array, progress: bool | str
) -> Array:
    """The free log-penalties of each owner."""
    span, mixture = space.span, Mixture.of(evaluator, space)
    # The lattice is used for one target as for many, so that no target depends on the others.
    lattice = lattice_for(evaluator, len(span.low))
    # A quasi-likelihood can go on rising until the fit interpolates, so it keeps to short steps.
    is_likelihood = evaluator.is_least_squares or not evaluator.estimates_noise
    box = Box(
        span.low, span.high, _TOLERANCE, discount=_DISCOUNT if evaluator.is_least_squares else 0
    )
    plan = _Plan(AverageInformation(information), space.ties, box, mixture, lattice, is_likelihood)
    return np.array(run_searches(Trials(evaluator), plan, owners, progress))
