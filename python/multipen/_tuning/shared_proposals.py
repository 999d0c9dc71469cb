"""The proposals of many targets, from the likelihood at a few shapes of penalties that they share.

Under each prior a target keeps the best point that it has seen, and takes a Newton step from there.
Where such a step is too long to trust, it is evaluated again at a shape near the step's end.
"""

from typing import NamedTuple

import numpy as np

from multipen._backend.evaluator import in_sets
from multipen._backend.shapes import ShapeEvaluator
from multipen._runtime.native import Array
from multipen._tuning.cover import Wishes, cover, levels_within
from multipen._tuning.mixture import Mixture
from multipen._tuning.space import Space

# The likelihood's local model holds over a step that changes the loss by up to this share.
_MODEL_LOSS = 0.07
# A shape within this share of that is near enough to evaluate at.
_NEAR = 0.7
# A step goes at most this far in any log-penalty, and half as far after each one that fails.
_RADIUS = 3.0
# Each point is at its shape's best level, and where a fit interpolates no local model can improve
# on that. So a step sees this much more curvature along the level.
_LEVEL_DAMPING = 4.0
_MOST_ROUNDS = 10


class _Models(NamedTuple):
    """Local models of minus the log-likelihood, by prior and target."""

    points: Array
    values: Array
    gradients: Array
    hessians: Array
    metrics: Array
    kept: Array


class Proposals:
    """Its arrays have a row for each of its targets, and the penalties are the free ones."""

    def __init__(
        self, evaluator: ShapeEvaluator, space: Space, targets: Array, information: Array
    ) -> None:
        self._evaluator, self._space, self._targets = evaluator, space, targets
        self._n_rows = evaluator.n_residual * information[targets]
        self._mixture = Mixture.of(evaluator, space)
        self.shapes = list(self._mixture.centres)
        shape, size = (len(self._mixture.priors), len(targets)), len(space.span.low)
        vectors, matrices = np.zeros((3, *shape, size)), np.zeros((2, *shape, size, size))
        self._best = _Models(
            vectors[0], np.full(shape, np.inf), vectors[1], matrices[0], matrices[1], vectors[2]
        )
        self._radii = np.full(shape, _RADIUS)

    def _models_at(self, shape: Array, rows: Array) -> _Models:
        """At each target's best multiple of the shape. There is no axis of priors."""
        ties, n_rows, least = self._space.ties, self._n_rows[rows], np.inf
        levels = levels_within(self._space.span, shape)
        while True:
            spectrum = self._evaluator.spectrum(shape[ties], least)
            scores = spectrum.scores(self._targets[rows])
            values = spectrum.likelihoods(scores, levels, n_rows)
            best = np.argmin(values + self._mixture.level_values(shape + levels[:, None]), axis=1)
            if spectrum.is_accurate(least := levels[best].min()):
                break
        gradients, hessians, metrics, kept = spectrum.curves(scores, levels[best], n_rows)
        members = np.eye(len(shape))[ties]
        return _Models(
            shape + levels[best, None],
            values[np.arange(len(rows)), best],
            gradients @ members,
            members.T @ hessians @ members,
            members.T @ metrics @ members,
            kept @ members / members.sum(axis=0),
        )

    def _visit(self, chosen: Array, visitors: Array) -> Array:
        """Evaluates targets at their chosen shapes. By prior and target, says if that is better."""
        improved = np.zeros(self._radii.shape, dtype=bool)
        for shape, rows in in_sets(chosen, visitors):
            new = self._models_at(self.shapes[shape], rows)
            for k, prior in enumerate(self._mixture.priors):
                before = self._best.values[k, rows] + prior.values(self._best.points[k, rows])
                improved[k, rows] = better = new.values + prior.values(new.points) < before
                for kept, values in zip(self._best, new, strict=True):
                    kept[k, rows[better]] = values[better]
        return improved

    def _modes(self) -> tuple[Array, Array, Array, Array]:
        """By prior and target: a step's end, its value and Hessian, and its change in loss."""
        best, span = self._best, self._space.span
        modes, curvatures = np.empty_like(best.points), np.empty_like(best.hessians)
        values, distances = np.empty((2, *best.values.shape))
        for k, prior in enumerate(self._mixture.priors):
            z, radii = best.points[k], self._radii[k, :, None]
            curvatures[k] = best.hessians[k] + prior.precision
            slopes = best.gradients[k] + (z - prior.centre) @ prior.precision
            damped = curvatures[k] + (_LEVEL_DAMPING / len(span.low) ** 2)
            steps = -np.linalg.solve(damped, slopes[..., None])[..., 0]
            gains = -np.sum(steps * slopes, axis=1) / 2
            values[k] = best.values[k] + prior.values(z) - gains
            steps *= radii / np.maximum(np.abs(steps).max(axis=1, keepdims=True), radii)
            modes[k] = np.clip(z + steps, span.low, span.high)
            distances[k] = Wishes(z, best.metrics[k], best.kept[k]).nearest(modes[k][:, None])[1][
                :, 0
            ]
            distances[k] = np.maximum(distances[k], 2 * gains / self._n_rows)
        return modes, values, curvatures, distances

    def find(self) -> tuple[Wishes, Array, Array]:
        """The proposals, the likelihood's Hessians, and a mask of those that can be trusted."""
        every, tolerance = np.arange(len(self._targets)), _MODEL_LOSS * self._evaluator.coarseness
        chosen = np.zeros(len(every), dtype=np.int64)
        for centre in range(len(self.shapes)):
            self._visit(chosen + centre, every)
        for rounds in range(_MOST_ROUNDS + 1):
            modes, values, curvatures, distances = self._modes()
            weights = self._mixture.weights(values, curvatures)
            doubts = weights * distances
            moving = np.flatnonzero(doubts.sum(axis=0) > tolerance)
            if not len(moving) or rounds == _MOST_ROUNDS:
                break
            priors = doubts.argmax(axis=0)[moving]
            wishes = Wishes(
                modes[priors, moving],
                self._best.metrics[priors, moving],
                self._best.kept[priors, moving],
            )
            chosen[moving] = cover(wishes, self.shapes, tolerance * _NEAR)[0]
            failed = ~self._visit(chosen, moving)[priors, moving]
            self._radii[priors[failed], moving[failed]] /= 2
        points = self._mixture.average(modes, values, curvatures).clip(
            self._space.span.low, self._space.span.high
        )
        hessians, metrics, kept = (np.einsum("kt,kt...->t...", weights, m) for m in self._best[3:])
        failures = np.sum(weights * np.log2(_RADIUS / self._radii), axis=0)
        trusted = (doubts.sum(axis=0) <= _MODEL_LOSS) & (failures < 2)
        return Wishes(points, metrics, kept), hessians, trusted
