"""One search: from the best single penalty to a pooled minimum."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from multipen._runtime.native import Array
from multipen._tuning.priors import Level, Prior, pooling
from multipen._tuning.probe import Probe, last_step
from multipen._tuning.rules import SpreadRule
from multipen._tuning.trust_region import Box, Point, Steps, minimise

_CANDIDATES_PER_START = 24
# How often the groups that are all zero are tried again, and how many of them singly.
_REVIVALS = 3
_MOST_REVIVED_ALONE = 6
# Values that differ by less log-likelihood than this are level.
_LEVEL = 1.0
# A scan has left its minimum once it has risen by this much log-likelihood.
_CLEAR_RISE = 5.0
# It goes this far down in log λ in any case: the first fits are cheap, and can be erratic.
_CHEAP_DEPTH = 2.0
# The edge of a plateau is worth a start of its own from this far off in log λ.
_FAR = 3.0
# A fit that only leads to another stops at this many times the tolerance.
_PILOT_TOLERANCE = 5

Found = Generator[Any, Any, tuple[Point, float]]


class _Scan(NamedTuple):
    shift: float
    curvature: float
    # The largest and smallest shifts that are about as good.
    plateau: Array


@dataclass(frozen=True)
class Search:
    probe: Probe
    box: Box
    centre: Array
    shifts: Array
    spread: float
    level: Level
    n_starts: int
    seed: int
    # That of a far cheaper criterion whose minimum lies close by, if there is one.
    guide: Probe | None
    stops_early: bool
    # Whether a scan ends at the vertex between its best points, and not at the best of them.
    trusts_parabola: bool
    # Above this shift the groups are all but off, and no gradient shows which should not be.
    knee: float
    # The best common shift, once it is known.
    shift: float = 0.0

    @property
    def _size(self) -> int:
        return len(self.centre)

    @cached_property
    def _pooling(self) -> Prior:
        movable = self.box.low < self.box.high
        return pooling(
            self.centre, self.spread or np.inf, movable, self.level.deviation(self.shift)
        )

    def _evaluate(self, z: Array) -> Steps:
        return self._pooling.added_to((yield from self.probe.point(z)))

    def _values(self, z: Array) -> Generator[Any, Any, Array]:
        return np.asarray((yield from self.probe.values(z)) + self._pooling.values(z))

    def _scan(self) -> Generator[Any, Any, _Scan]:
        """Tries common shifts, and goes on past an end that wins."""
        line = self._line()
        if len(self.shifts) == 1:
            only = line.admit(self.shifts)
            return _Scan(only[0], 0.0, only)
        planned = np.unique(line.admit(self.shifts))[::-1]
        batch = 1 if self.stops_early else len(planned)
        shifts, planned = planned[:batch], planned[batch:]
        stride = abs(self.shifts[0] - self.shifts[1])
        values = np.empty(0)
        tried = np.empty(0)
        while shifts.size:
            points = self.box.admit(self.centre + shifts[:, None])
            values = np.r_[values, (yield from self.probe.scan(points)) + self.level.values(shifts)]
            tried = np.r_[tried, shifts]
            order = np.argsort(-tried)
            tried, values = tried[order], values[order]
            best = int(values.argmin())
            rise = values[-1] - values[best] if np.isfinite(values[best]) else 0
            if planned.size and (rise < _CLEAR_RISE or tried[-1] > tried[0] - _CHEAP_DEPTH):
                shifts, planned = planned[:batch], planned[batch:]
                continue
            outward = -1 if best == len(tried) - 1 else 1 if best == 0 else 0
            neighbour = values[np.clip(best + outward, 0, len(tried) - 1)]
            if len(tried) > 1 and neighbour < values[best] + line.tolerance:
                break
            shifts = np.setdiff1d(
                line.admit(
                    tried[best] + outward * stride * np.arange(1, 2 if self.stops_early else 3)
                ),
                tried,
            )
            shifts = shifts[np.isfinite(shifts)]
            stride *= 1.5
        plateau = tried[values <= values[best] + _LEVEL][[0, -1]]
        if not (0 < best < len(tried) - 1 and np.isfinite(values[best - 1 : best + 2]).all()):
            return _Scan(tried[best], 0.0, plateau)
        t, v = tried[best - 1 : best + 2], values[best - 1 : best + 2]
        slopes = np.diff(v) / np.diff(t)
        curvature = 2 * (slopes[1] - slopes[0]) / (t[2] - t[0])
        vertex = (t[0] + t[1]) / 2 - slopes[0] / curvature if curvature > 0 else t[1]
        shift = float(line.admit(vertex)[0]) if self.trusts_parabola else t[1]
        return _Scan(shift, float(curvature), plateau)

    def _line(self) -> Box:
        """The range of common shifts."""
        low, high = (self.box.low - self.centre).min(), (self.box.high - self.centre).max()
        return replace(self.box, low=np.array([low]), high=np.array([high]))

    def _single(self, shift: float, curvature: float) -> Steps:
        """The best single penalty near `shift`, with no pooling term."""
        seen: dict[float, Point] = {}

        def along(t: Array) -> Steps:
            z = self.centre + t
            point = seen[t[0]] = yield from self.probe.point(self.box.admit(z))
            moves = (z >= self.box.low - 1e-12) & (z <= self.box.high + 1e-12)
            second = None if point.hessian is None else np.array([[moves @ point.hessian @ moves]])
            return self.level.added_to(
                Point(t, point.value, np.array([point.gradient @ moves]), second)
            )

        start = yield from along(np.array([shift]))
        # The scan has bracketed a minimum, so there is no plateau to hurry along.
        line = replace(self._line(), discount=0) if curvature > 0 else self._line()
        best = yield from minimise(along, start, line, np.array([[curvature]]))
        return replace(seen[best.x[0]], converged=best.converged)

    def _descend(self, start: Point, curvature: float) -> Steps:
        """Minimises, then tries again with any group that is all zero just switched on."""
        best = yield from self._polish(start, curvature)
        for _ in range(_REVIVALS):
            if best.entry is None or not (dead := best.x >= best.entry).any():
                break
            # Each alone, if they are few, and all together.
            few = dead.sum() <= _MOST_REVIVED_ALONE
            depths = (0.25, 1.0) if dead.sum() <= 2 else (0.4,)
            masks = np.vstack([np.diag(dead)[dead][: _MOST_REVIVED_ALONE * few], dead])
            trials = np.vstack([np.where(masks, best.entry - d, best.x) for d in depths])
            trials = np.unique(self.box.admit(trials), axis=0)
            values = yield from self._values(trials)
            if values.min() > best.value - self.box.tolerance:
                break
            trial = yield from self._evaluate(trials[values.argmin()])
            best = yield from self._polish(trial, curvature)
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

    def _polish(self, start: Point, curvature: float) -> Steps:
        guess = self._pooling.precision + np.eye(self._size) * curvature / self._size
        return minimise(self._evaluate, start, self.box, guess)

    def _settle(self, z: Array, curvature: float) -> Steps:
        """Minimises from close by. A last step that gains little needs no new derivatives."""
        start = yield from self._evaluate(z)
        if start.hessian is not None:
            last = last_step(start, self.box)
            if self.box.tolerance < start.value - last.value < _LEVEL:
                value = (yield from self._values(last.x[None]))[0]
                if 0 < start.value - value < _LEVEL:
                    return replace(last, value=value)
        return (yield from self._polish(start, curvature))

    def _from_single(self, single: Point, scan: _Scan, rule: SpreadRule | None) -> Found:
        """With a rule, the spread is first chosen from a pilot fit."""
        search, start, curvature = self, self._pooling.added_to(single), scan.curvature
        if rule is not None:
            trial = replace(self, spread=rule.pilot, box=self.box.loosened(_PILOT_TOLERANCE))
            origin = single
            if self.shift > self.knee:
                origin = yield from self.probe.point(self.box.admit(self.centre + self.knee))
            pilot = yield from trial._descend(trial._pooling.added_to(origin), curvature)
            pilot = trial._pooling.taken_from(pilot)
            search = replace(self, spread=rule((single.value - pilot.value) / (self._size - 1)))
            start = min(
                map(search._pooling.added_to, (single, pilot)), key=lambda point: point.value
            )
        best = yield from search._descend(start, curvature)
        # Far out on a plateau no gradient shows that the groups differ, so its edges are tried too.
        edges = [self.box.admit(self.centre + shift) for shift in scan.plateau]
        starts = [z for z in edges if rule is None and np.abs(z - single.x).max() > _FAR]
        stalled = single.value - best.value < _CLEAR_RISE
        if rule is None and stalled and np.ptp(scan.plateau) > _FAR:
            # Beyond the upper edge every group is shrunk, and the gradient shows which can bear it.
            starts.append(self.box.admit(self.centre + scan.plateau[0] + _FAR))
        if self.n_starts > 1:
            starts += yield from search._further_starts(single.x)
        for z in starts:
            found = yield from search._descend((yield from search._evaluate(z)), curvature)
            best = found if found.value < best.value - 1e-9 else best
        return best, search.spread

    def run(self, rule: SpreadRule | None) -> Found:
        """The best point, with no pooling term, and the spread, which `rule` chooses if given."""
        first = self
        if self.guide is not None:
            first = replace(self, probe=self.guide, box=self.box.loosened(_PILOT_TOLERANCE))
        scan = yield from first._scan()
        shift, curvature, _ = scan
        single = yield from first._single(shift, curvature)
        if self._size == 1 or (self.spread == 0 and rule is None):
            if self.guide is not None:
                single = yield from self._single((single.x - self.centre).mean(), curvature)
            return single, 0.0
        if not np.isfinite(single.value):
            return single, 0.0
        shift = float(np.median(single.x - self.centre))
        best, spread = yield from replace(first, shift=shift)._from_single(single, scan, rule)
        last = replace(self, spread=spread, shift=shift)
        if self.guide is not None:
            best = yield from last._settle(best.x, curvature)
        return last._pooling.taken_from(best), spread
