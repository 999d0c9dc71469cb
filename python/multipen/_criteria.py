"""What the search minimises, in units of log-likelihood."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from multipen._engine import Engine
from multipen._family import log_likelihood_scale
from multipen._minimise import Point
from multipen._native import Array


@dataclass(frozen=True)
class Criterion:
    """A blend of the held-out loss at log λ and the marginal likelihood at log λ - `reml_shift`."""

    reml_share: float = 0.0
    reml_shift: float = 0.0


@dataclass
class Trace:
    """Each candidate's fold losses, for the targets that tried it."""

    rows: dict[bytes, tuple[Array, dict[int, Array]]] = field(default_factory=dict)

    def record(self, lambdas: Array, targets: Array, losses: Array) -> None:
        known = self.rows.setdefault(lambdas.tobytes(), (lambdas, {}))[1]
        known.update(zip(targets.tolist(), losses.T, strict=True))

    def merge(self, other: "Trace") -> None:
        for key, (lambdas, known) in other.rows.items():
            self.rows.setdefault(key, (lambdas, {}))[1].update(known)

    def arrays(self, n_losses: int, n_targets: int) -> tuple[Array, Array]:
        """The candidates, and their losses by fold and target; NaN where not tried."""
        losses = np.full((len(self.rows), n_losses, n_targets), np.nan)
        for out, (_, known) in zip(losses, self.rows.values(), strict=True):
            for target, values in known.items():
                out[:, target] = values
        return np.array([lambdas for lambdas, _ in self.rows.values()]), losses


class Criteria:
    """Evaluates a point for several searches at once, each of which tunes for its own targets."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.trace = Trace()
        data = engine.data
        self.n_validated = data.sample_size(engine.splits.validated(data.n_rows))
        free = np.count_nonzero(engine.design.groups < 0) + len(engine.design.exact_terms)
        self._n_residual = max(data.sample_size() - free * (data.family == "gaussian"), 1)
        self._family, self._variance = data.family, engine.variance

    def fold_losses(self, lambdas: Array, target: int) -> Array:
        """A candidate's losses, from the trace if it is there."""
        key = lambdas.tobytes()
        if key not in self.trace.rows or target not in self.trace.rows[key][1]:
            targets = np.array([target])
            self.trace.record(lambdas, targets, self.engine.losses(lambdas[None], targets)[0])
        return self.trace.rows[key][1][target]

    def _scaled(self, loss: float, targets: Array, size: float) -> tuple[float, float, float]:
        # Below this, a loss is rounding error.
        floor = 1e-24 * float(self._variance[targets[0]]) + 1e-290
        value, slope, bend = log_likelihood_scale(self._family, loss + floor)
        return size / 2 * value, size / 2 * slope, bend

    def _point(
        self, x: Array, targets: Array, size: float, loss: float, gradient: Array, hessian: Any
    ) -> Point:
        if not np.isfinite(loss):
            return Point(x, np.inf, np.zeros_like(x), None)
        value, slope, bend = self._scaled(loss, targets, size)
        if hessian is not None:
            hessian = slope * (hessian + bend * gradient[:, None] * gradient)
        return Point(x, value, slope * gradient, hessian)

    def values(self, points: Array, owners: list[Array], criterion: Criterion) -> list[Array]:
        """For each owner, the criterion at each row of log-penalties."""
        share = criterion.reml_share
        total = np.zeros((len(owners), len(points)))
        if share < 1:
            total += (1 - share) * np.array(self._held_out_values(points, owners))
        if share > 0:
            shifted = points - criterion.reml_shift
            total += share * np.transpose([self._marginal_values(x, owners) for x in shifted])
        return list(total)

    def _marginal_values(self, x: Array, owners: list[Array]) -> Array:
        result = self.engine.evidence(np.exp(x), np.concatenate(owners), 0)
        if result.misfit.size == 0 or not np.isfinite(result.misfit).all():
            return np.full(len(owners), np.inf)
        values = [
            self._scaled(_mean(result.misfit, part), owner, self._n_residual)[0]
            for owner, part in zip(owners, _parts(owners), strict=True)
        ]
        return np.asarray(np.array(values) + result.log_determinant / 2)

    def _held_out_values(self, points: Array, owners: list[Array]) -> list[Array]:
        targets = np.concatenate(owners)
        lambdas = np.exp(points)
        losses = self.engine.losses(lambdas, targets)
        for row, values in zip(lambdas, losses, strict=True):
            self.trace.record(row, targets, values)
        means = losses.mean(axis=1)
        return [
            np.array([self._scaled(v, owner, self.n_validated)[0] for v in means[:, part].mean(1)])
            for owner, part in zip(owners, _parts(owners), strict=True)
        ]

    def points(self, x: Array, owners: list[Array], criterion: Criterion) -> list[Point]:
        """For each owner, the criterion and its derivatives."""
        if criterion.reml_share == 0:
            return self._held_out(x, owners)
        marginal = self._marginal(x, criterion.reml_shift, owners)
        if criterion.reml_share == 1:
            return marginal
        pairs = zip(marginal, self._held_out(x, owners), strict=True)
        return [_blend(a, b, criterion.reml_share) for a, b in pairs]

    def _held_out(self, x: Array, owners: list[Array]) -> list[Point]:
        targets = np.concatenate(owners)
        lambdas = np.exp(x)
        losses, result = self.engine.derivatives(lambdas, targets, True)
        self.trace.record(lambdas, targets, losses)
        gradient, hessian = result.gradient, result.hessian
        entry = np.log(result.entry + 1e-300) if self.engine.penalty.l1_ratio > 0 else None
        points = []
        for owner, part in zip(owners, _parts(owners), strict=True):
            slopes = _mean(gradient.T, part), _mean_hessian(hessian, part)
            p = self._point(x, owner, self.n_validated, losses[:, part].mean(), *slopes)
            points.append(Point(x, p.value, p.gradient, p.hessian, entry))
        return points

    def _marginal(self, x: Array, shift: float, owners: list[Array]) -> list[Point]:
        """Minus the log restricted likelihood; Laplace's approximation to it for other families."""
        result = self.engine.evidence(np.exp(x - shift), np.concatenate(owners), 2)
        if result.misfit.size == 0:
            return [Point(x, np.inf, np.zeros_like(x), None)] * len(owners)
        gradient, hessian, curvature = (
            result.misfit_gradient,
            result.misfit_hessian,
            result.determinant_hessian,
        )
        points = []
        for owner, part in zip(owners, _parts(owners), strict=True):
            slopes = _mean(gradient.T, part), _mean_hessian(hessian, part)
            fit = self._point(x, owner, self._n_residual, _mean(result.misfit, part), *slopes)
            points.append(
                Point(
                    x,
                    fit.value + result.log_determinant / 2,
                    fit.gradient + result.determinant_gradient[:, 0] / 2,
                    fit.hessian + curvature / 2
                    if fit.hessian is not None and curvature.size
                    else None,
                )
            )
        return points


def _parts(owners: list[Array]) -> list[slice]:
    size = len(owners[0])
    return [slice(i * size, (i + 1) * size) for i in range(len(owners))]


def _mean(values: Array, part: slice) -> Any:
    return values[part.start] if part.stop == part.start + 1 else values[part].mean(axis=0)


def _mean_hessian(hessians: Array, part: slice) -> Array | None:
    size = len(hessians)
    return _mean(hessians.T.reshape(-1, size, size), part) if hessians.size else None


def _blend(a: Point, b: Point, share: float) -> Point:
    def mix(first: Any, second: Any) -> Any:
        return None if first is None or second is None else share * first + (1 - share) * second

    return Point(a.x, mix(a.value, b.value), mix(a.gradient, b.gradient), mix(a.hessian, b.hessian))
