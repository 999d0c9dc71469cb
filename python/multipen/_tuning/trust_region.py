"""A trust-region Newton method on a box, for losses in log λ.

It sees only points, values and derivatives. It is a generator, which yields the points that it
wants and is sent their evaluations, so that many searches can share factorisations.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import lapack

from multipen._runtime.interrupts import EIGH_COST, interruptible
from multipen._runtime.native import Array

# The radius is the longest step in any coordinate. A loss bends over about two units of log λ, and
# a change of 3% in a penalty changes no fit that matters.
_FIRST_RADIUS = 2.0
_LARGEST_RADIUS = 4.0
_SMALLEST_RADIUS = 0.03
_MOST_STEPS = 150
# Negative curvature is replaced by this share of its size.
_FLIPPED_CURVATURE = 0.3


@dataclass(frozen=True)
class Point:
    x: Array
    value: float
    gradient: Array
    hessian: Array | None
    # Where the value is flat in a coordinate: the level below which it stops being so.
    entry: Array | None = None
    converged: bool = True


@dataclass(frozen=True)
class Box:
    low: Array
    high: Array
    tolerance: float  # the decrease that is not worth another step
    discount: float = 0.7  # the share of a plateau's curvature that a step leaves out

    def loosened(self, times: float) -> "Box":
        return replace(self, tolerance=times * self.tolerance)

    def admit(self, x: Array) -> Array:
        return np.asarray(np.minimum(np.maximum(x, self.low), self.high))


Steps = Generator[Any, Any, Point]


def _made_convex(hessian: Array) -> Array:
    values, vectors = np.linalg.eigh(hessian)
    return np.asarray(vectors * np.maximum(values, -_FLIPPED_CURVATURE * values) @ vectors.T)


def descent_step(gradient: Array, hessian: Array, radius: float, discount: float) -> Array:
    """A Newton step of at most `radius` in each coordinate, made to descend.

    A loss levels off like exp(-x) as a penalty switches its group off, or stops binding. Newton's
    steps are then all of length one, so the share `discount` of that curvature is left out.
    """
    slope = np.abs(gradient)
    scale = (np.abs(hessian.diagonal()) + slope + 1e-100) ** -0.5
    convex = hessian * scale * scale[:, None]
    scaled_slope = slope * scale**2
    convex.flat[:: len(scale) + 1] -= discount * scaled_slope
    # LAPACK is called directly, since on a few penalties the wrappers cost more than the work.
    if lapack.dpotrf(convex)[1]:
        convex = interruptible(EIGH_COST * len(convex) ** 3, _made_convex, convex)
    # This damping keeps a step along a flat direction near the radius.
    convex.flat[:: len(scale) + 1] += scaled_slope / (1.5 * radius) + 1e-8
    step: Array = -scale * lapack.dposv(convex, scale * gradient)[1]
    longest = np.abs(step).max()
    if longest <= radius:
        return step
    clipped = np.minimum(np.maximum(step, -radius), radius)
    descends = clipped @ (gradient + hessian @ clipped / 2) < 0
    return np.asarray(clipped if descends else step * (radius / longest))


def _secant_update(hessian: Array, step: Array, change: Array) -> Array:
    """The BFGS update, damped to stay positive definite."""
    image = hessian @ step
    curvature = step @ image
    if curvature <= 0:
        return hessian
    if step @ change < 0.2 * curvature:
        share = 0.8 * curvature / (curvature - step @ change)
        change = share * change + (1 - share) * image
    gained = np.outer(change, change) / (step @ change)
    return np.asarray(hessian - np.outer(image, image) / curvature + gained)


def minimise(evaluate: Callable[[Array], Steps], best: Point, box: Box, guess: Array) -> Steps:
    """Descends from `best`, and never returns a worse point.

    If points come without a Hessian, it is estimated from the gradients, starting from `guess`.
    """
    radius = _FIRST_RADIUS
    estimate = guess + np.diag(np.abs(best.gradient) + box.tolerance)
    for _ in range(_MOST_STEPS):
        x, gradient = best.x, best.gradient
        hessian = estimate if best.hessian is None else best.hessian
        blocked = np.where(gradient > 0, x <= box.low, x >= box.high)
        free = np.flatnonzero(~blocked & (gradient != 0))
        if free.size == 0 or radius < _SMALLEST_RADIUS:
            return best
        step = np.zeros(len(x))
        step[free] = descent_step(
            gradient[free], hessian[free[:, None], free], radius, box.discount
        )
        promised, length = -(gradient @ step) / 2, np.abs(step).max()
        target = box.admit(x + step)
        if (target == x).all():
            return best
        if promised < box.tolerance / (1 if best.hessian is not None else 4):
            # A limit that binds is reached exactly, so that it can be reported.
            binds = ((target == box.low) | (target == box.high)) & (target != x)
            if not (np.abs(gradient[binds]) > box.tolerance).any():
                return best
        trial = yield from evaluate(target)
        if best.hessian is None and np.isfinite(trial.value):
            estimate = _secant_update(estimate, target - x, trial.gradient - gradient)
        gained = best.value - trial.value
        if gained > 0:
            best = trial
        if not gained > 0.1 * promised:
            radius = length / (2 if gained > 0 else 3)
        elif gained > 0.6 * promised:
            radius = min(2 * radius, _LARGEST_RADIUS)
    return replace(best, converged=False)
