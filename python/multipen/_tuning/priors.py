"""Priors on the log-penalties, which a search adds to its criterion."""

import math
from dataclasses import dataclass, replace

import numpy as np

from multipen._runtime.native import Array
from multipen._tuning.trust_region import Point


@dataclass(frozen=True)
class Prior:
    """A Gaussian."""

    centre: Array
    precision: Array

    def values(self, z: Array) -> Array:
        offsets = z - self.centre
        return np.asarray(np.sum(offsets @ self.precision * offsets, axis=-1) / 2)

    def added_to(self, point: Point, sign: int = 1) -> Point:
        precision = sign * self.precision
        offset = point.x - self.centre
        gradient = precision @ offset
        value = point.value + offset @ gradient / 2
        hessian = None if point.hessian is None else point.hessian + precision
        return Point(
            point.x, value, point.gradient + gradient, hessian, point.entry, point.converged
        )

    def taken_from(self, point: Point) -> Point:
        return self.added_to(point, -1)


def pooling(centre: Array, spread: float, movable: Array, level: float = np.inf) -> Prior:
    """z - centre is a common shift with the deviation `level`, plus independent ones with `spread`.

    A penalty that is not `movable` is held fixed, and takes no part.
    """
    size = max(int(movable.sum()), 1)
    common = np.outer(movable, movable) / size
    along = 1 / (spread**2 + size * level**2)
    return Prior(centre, (np.diag(movable) - common) / spread**2 + along * common)


@dataclass(frozen=True)
class Level:
    """A hyperbolic prior on the common shift: Gaussian near zero, with exponential tails.

    It holds against noise, and gives way to a clear gain. Where the loss is flat it leans to zero.
    """

    # Its scales for smaller penalties, and for larger ones.
    below: float = np.inf
    above: float = np.inf

    def values(self, shifts: Array) -> Array:
        return np.asarray(np.hypot(1, shifts / np.where(shifts < 0, self.below, self.above)) - 1)

    def deviation(self, shift: float) -> float:
        """That of the Gaussian prior that has the same slope at this shift."""
        scale = self.below if shift < 0 else self.above
        return math.sqrt(scale * math.hypot(scale, shift))

    def added_to(self, point: Point) -> Point:
        precision = np.full((1, 1), self.deviation(point.x[0]) ** -2)
        tangent = Prior(np.zeros(1), precision).added_to(point)
        return replace(tangent, value=point.value + self.values(point.x)[0])
