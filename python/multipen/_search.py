"""Gradient tuning: from the best single penalty to a pooled minimum, for every model.

The free log-penalties z give the groups' log-penalties z[ties]. Pooling adds
‖d - mean(d)‖² / (2 spread²) to the criterion, where d = z - centre.
"""

from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from multipen._minimise import Box, Point, Steps, minimise
from multipen._native import Array

_CANDIDATES_PER_START = 24
_REVIVALS = 3


@dataclass(frozen=True)
class Request:
    """Asks for derivatives at one point of group log-penalties, or for values at several."""

    points: Array
    reml_share: float

    @property
    def key(self) -> tuple[Any, ...]:
        return self.points.shape, self.points.tobytes(), self.reml_share


@dataclass(frozen=True)
class Search:
    ties: Array
    box: Box
    centre: Array
    shifts: Array
    spread: float
    n_starts: int
    seed: int
    reml_share: float = 0.0

    @property
    def _size(self) -> int:
        return len(self.centre)

    @property
    def _pooling(self) -> Array:
        """The Hessian of the pooling term."""
        return np.asarray((np.eye(self._size) - 1 / self._size) / (self.spread or np.inf) ** 2)

    def _pooled(self, point: Point) -> Point:
        pooling = self._pooling
        pull = pooling @ (point.x - self.centre)
        return replace(
            point,
            value=point.value + (point.x - self.centre) @ pull / 2,
            gradient=point.gradient + pull,
            hessian=None if point.hessian is None else point.hessian + pooling,
        )

    def _raw(self, z: Array) -> Steps:
        """The criterion at z, with no pooling term."""
        point = yield Request(z[self.ties], self.reml_share)
        if self._size == len(self.ties):
            return replace(point, x=z)  # type: ignore[no-any-return]
        members = np.eye(self._size)[self.ties]
        return Point(
            z,
            point.value,
            point.gradient @ members,
            None if point.hessian is None else members.T @ point.hessian @ members,
            None if point.entry is None else np.where(members.T, point.entry, -np.inf).max(axis=1),
        )

    def _evaluate(self, z: Array) -> Steps:
        return self._pooled((yield from self._raw(z)))

    def _values(self, z: Array) -> Generator[Any, Any, Array]:
        values = yield Request(z[:, self.ties], self.reml_share)
        offsets = z - self.centre
        return np.asarray(values + np.sum(offsets @ self._pooling * offsets, axis=1) / 2)

    def _scan(self, line: Box) -> Generator[Any, Any, tuple[float, float]]:
        """Scans common shifts, going on past an end that wins. Returns a start and its curvature."""
        shifts = np.unique(line.admit(self.shifts))
        gap = abs(self.shifts[0] - self.shifts[1])
        values = np.empty(0)
        tried = np.empty(0)
        while shifts.size:
            points = self.box.admit(self.centre + shifts[:, None])
            values = np.r_[values, (yield Request(points[:, self.ties], self.reml_share))]
            tried = np.r_[tried, shifts]
            order = np.argsort(-tried)
            tried, values = tried[order], values[order]
            best = int(values.argmin())
            outward = -1 if best == len(tried) - 1 else 1 if best == 0 else 0
            neighbour = values[np.clip(best + outward, 0, len(tried) - 1)]
            if len(tried) > 1 and neighbour - values[best] < line.tolerance:
                break
            shifts = np.setdiff1d(line.admit(tried[best] + outward * gap * np.arange(1, 3)), tried)
        if not (0 < best < len(tried) - 1 and np.isfinite(values[best - 1 : best + 2]).all()):
            return tried[best], 0.0
        t, v = tried[best - 1 : best + 2], values[best - 1 : best + 2]
        slopes = np.diff(v) / np.diff(t)
        curvature = 2 * (slopes[1] - slopes[0]) / (t[2] - t[0])
        return tried[best], float(curvature)

    def _single(self) -> Generator[Any, Any, tuple[Point, float]]:
        """The best single penalty, with no pooling term, and the scan's curvature."""
        low, high = (self.box.low - self.centre).min(), (self.box.high - self.centre).max()
        line = replace(self.box, low=np.array([low]), high=np.array([high]))
        shift, curvature = yield from self._scan(line)
        seen: dict[float, Point] = {}

        def along(t: Array) -> Steps:
            z = self.centre + t
            point = seen[t[0]] = yield from self._raw(self.box.admit(z))
            moves = (z >= self.box.low - 1e-12) & (z <= self.box.high + 1e-12)
            bend = None if point.hessian is None else np.array([[moves @ point.hessian @ moves]])
            return Point(t, point.value, np.array([point.gradient @ moves]), bend)

        start = yield from along(np.array([shift]))
        best = yield from minimise(along, start, line, np.array([[curvature]]))
        return replace(seen[best.x[0]], converged=best.converged), curvature

    def _descend(self, start: Point, curvature: float) -> Steps:
        """Minimises, then tries again with any group that is all zero just switched on."""
        prior = self._pooling + np.eye(self._size) * curvature / self._size
        best = yield from minimise(self._evaluate, start, self.box, prior)
        for _ in range(_REVIVALS):
            if best.entry is None or not (dead := best.x >= best.entry).any():
                break
            # Each alone at two depths, if they are few, and all together.
            masks = np.vstack([np.diag(dead)[dead][: 6 * (dead.sum() <= 6)], dead])
            trials = np.vstack([np.where(masks, best.entry - d, best.x) for d in (0.25, 1.0)])
            trials = np.unique(self.box.admit(trials), axis=0)
            values = yield from self._values(trials)
            if values.min() > best.value - self.box.tolerance:
                break
            trial = yield from self._evaluate(trials[values.argmin()])
            best = yield from minimise(self._evaluate, trial, self.box, prior)
        return best

    def _further_starts(self, single: Array) -> Generator[Any, Any, list[Array]]:
        """The best of many points around the single penalty, each far from those before it."""
        rng = np.random.default_rng(self.seed)
        count = _CANDIDATES_PER_START * (self.n_starts - 1)
        reach = min(2 * self.spread, abs(self.shifts[0] - self.shifts[-1]) / 2)
        strata = rng.permuted(np.tile(np.linspace(-reach, reach, count), (self._size, 1)), axis=1)
        points = self.box.admit(single + strata.T)
        values = yield from self._values(points)
        starts: list[Array] = []
        for point in points[np.argsort(values)[: np.isfinite(values).sum()]]:
            if all(np.abs(point - other).max() > reach / 4 for other in starts):
                starts.append(point)
        return starts[: self.n_starts - 1]

    def run(self) -> Steps:
        if 0 < self.reml_share < 1:
            # The likelihood alone is far cheaper, and its minimum lies close to the blend's.
            rough = replace(self, reml_share=1.0, box=replace(self.box, tolerance=0.1))
            near = yield from rough.run()
            if self.spread == 0:
                return (
                    yield from replace(
                        self, shifts=(near.x - self.centre).mean() + np.r_[0.5, -0.5]
                    )._single()
                )[0]
            start = yield from self._evaluate(near.x)
            prior = self._pooling + np.eye(self._size) if near.hessian is None else near.hessian
            return (yield from minimise(self._evaluate, start, self.box, prior))
        single, curvature = yield from self._single()
        if self.spread == 0 or self._size == 1 or not np.isfinite(single.value):
            return single
        best = yield from self._descend(self._pooled(single), curvature)
        if self.n_starts > 1:
            for z in (yield from self._further_starts(single.x)):
                found = yield from self._descend((yield from self._evaluate(z)), curvature)
                best = found if found.value < best.value - 1e-9 else best
        return best
