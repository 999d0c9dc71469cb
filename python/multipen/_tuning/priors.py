"""Priors on the log-penalties, which a search adds to its criterion."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from multipen._runtime.native import Array
from multipen._tuning.trust_region import Point


@dataclass(frozen=True)
class Pooling:
    """‖d - mean(d)‖² / (2 spread²), where d = z - centre. It leaves the common level free."""

    centre: Array
    spread: float

    @cached_property
    def precision(self) -> Array:
        size = len(self.centre)
        return np.asarray((np.eye(size) - 1 / size) / self.spread**2)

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
