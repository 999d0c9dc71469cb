"""Asks for a criterion as a function of the free log-penalties z. The groups' are z[ties]."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from multipen._backend.evaluator import HESSIAN, VALUE, Evaluator
from multipen._runtime.native import Array
from multipen._tuning.criteria import Criterion
from multipen._tuning.lockstep import Request
from multipen._tuning.trust_region import Box, Point, Steps, descent_step

# Searches that evaluate only on a lattice in log λ meet at the same points, and so share their
# factorisations. A criterion is close to quadratic over half of this spacing.
_LATTICE = 1.4
# That costs a search up to a few units of log-likelihood, which takes this many rows to be under 1%
# of its loss. On fewer, a factorisation is cheap in any case.
_LATTICE_ROWS = 600
# In more dimensions than this, searches seldom meet.
_LATTICE_PENALTIES = 4
_LAST_RADIUS = 2.0


def lattice_for(evaluator: Evaluator, n_free: int) -> float:
    """The spacing of the lattice, or zero where one cannot pay."""
    suits = evaluator.n_residual >= _LATTICE_ROWS and n_free <= _LATTICE_PENALTIES
    return _LATTICE if evaluator.shares_solves and suits else 0.0


def nearest_node(z: Array, origin: Array, spacing: float, box: Box) -> Array:
    return box.admit(origin + np.round((z - origin) / spacing) * spacing)


def extrapolated(point: Point, z: Array) -> Point:
    """The quadratic model around `point`, at z."""
    assert point.hessian is not None
    step = z - point.x
    change = point.hessian @ step
    value = point.value + step @ (point.gradient + change / 2)
    return Point(z, value, point.gradient + change, point.hessian, point.entry)


def last_step(point: Point, box: Box) -> Point:
    """The quadratic model at the end of one more Newton step."""
    assert point.hessian is not None
    step = descent_step(point.gradient, point.hessian, _LAST_RADIUS, box.discount)
    moved = extrapolated(point, box.admit(point.x + step))
    return moved if moved.value < point.value else point


@dataclass
class Probe:
    criterion: Criterion
    ties: Array
    box: Box
    # If positive, derivatives are extrapolated from the nearest node of a lattice through `origin`.
    lattice: float
    origin: Array
    _nodes: dict[bytes, Point] = field(default_factory=dict)

    def values(self, z: Array) -> Generator[Any, Any, Array]:
        """At each row of z."""
        values: Array = yield Request(self.criterion, z[:, self.ties], VALUE)
        return values

    def scan(self, z: Array) -> Generator[Any, Any, Array]:
        """The values at rows of z, or near enough to tell which is best."""
        if not self.lattice:
            return (yield from self.values(z))
        values = []
        for row in z:
            values.append((yield from self.point(row)).value)
        return np.array(values)

    def point(self, z: Array) -> Steps:
        """With derivatives."""
        if self.lattice:
            node = nearest_node(z, self.origin, self.lattice, self.box)
            if node.tobytes() not in self._nodes:
                self._nodes[node.tobytes()] = yield from self._exactly(node)
            if (near := self._nodes[node.tobytes()]).hessian is not None:
                return extrapolated(near, z)
        return (yield from self._exactly(z))

    def _exactly(self, z: Array) -> Steps:
        point: Point = yield Request(self.criterion, z[None, self.ties], HESSIAN)
        if len(z) == len(self.ties):
            return point
        members = np.eye(len(z))[self.ties]
        return Point(
            z,
            point.value,
            point.gradient @ members,
            None if point.hessian is None else members.T @ point.hessian @ members,
            None if point.entry is None else np.where(members.T, point.entry, -np.inf).max(axis=1),
        )
