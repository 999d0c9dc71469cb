"""What a search minimises: functions of log λ, in units of log-likelihood.

Several searches are served at once. Each has its own row of `owners`, the targets whose mean loss
it tunes for.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from multipen._backend.evaluator import VALUE, Evaluator, Evidence
from multipen._runtime.native import Array
from multipen._tuning.trials import Trials

# A loss below this share of the variance of y is rounding error.
_ROUNDING = 1e-24
_TINY, _HUGE = 1e-290, 1e290


class Scores(NamedTuple):
    """Values by point and owner. Derivatives are by owner, and are given for a single point."""

    values: Array
    gradients: Array | None = None
    hessians: Array | None = None
    # Where the value is flat in a coordinate: the level below which it stops being so.
    entry: Array | None = None


def _plus(first: Scores, weight: float, second: Scores) -> Scores:
    """first + weight * second, with the derivatives that both have."""
    pairs = zip(first[:3], second[:3], strict=True)
    sums: list[Any] = [None if a is None or b is None else a + weight * b for a, b in pairs]
    return Scores(*sums)


def _by_owner(values: Array | None, owners: Array) -> Any:
    """Means over each owner's targets, which run along the first axis."""
    if values is None or owners.shape[1] == 1:
        return values
    return values.reshape(*owners.shape, *values.shape[1:]).mean(axis=1)


def _as_log_likelihood(evaluator: Evaluator, n_rows: Array, owners: Array, loss: Scores) -> Scores:
    """From mean losses by target, to minus the log-likelihood of each owner's `n_rows` rows."""
    means = _by_owner(loss.values.T, owners).T
    floor = _ROUNDING * evaluator.variances[owners[:, 0]] + _TINY
    # A loss that is NaN or infinite passes through as a huge one. Only rounding makes one negative.
    value, slope, ratio = evaluator.log_likelihood_scale(np.fmin(np.abs(means) + floor, _HUGE))
    values = n_rows / 2 * value
    values[~(means < _HUGE)] = np.inf
    if loss.gradients is None:
        return Scores(values)
    gradients, hessians = _by_owner(loss.gradients, owners), _by_owner(loss.hessians, owners)
    slope = (n_rows / 2 * slope).T
    if hessians is not None:
        outer = (ratio.T * gradients)[:, :, None] * gradients[:, None]
        hessians = slope[:, :, None] * (hessians + outer)
    return Scores(values, slope * gradients, hessians, loss.entry)


class Criterion(ABC):
    # The marginal likelihood's share, from 0 to 1. The held-out loss has the rest.
    likelihood_share: float

    @abstractmethod
    def evaluate(self, trials: Trials, points: Array, owners: Array, order: int) -> Scores:
        """At each row of log-penalties, with derivatives up to `order`."""


@dataclass(frozen=True, eq=False)
class HeldOut(Criterion):
    # For each target, what a row is worth.
    information: Array
    likelihood_share = 0.0

    def evaluate(self, trials: Trials, points: Array, owners: Array, order: int) -> Scores:
        evaluator, targets, lambdas = trials.evaluator, owners.ravel(), np.exp(points)
        if order == VALUE:
            loss = Scores(trials.losses(lambdas, targets).mean(axis=1))
        else:
            found = evaluator.derivatives(lambdas[0], targets, order)
            trials.record(lambdas, targets, found.losses[None])
            trials.status |= found.status
            entry = None if found.entry is None else np.log(found.entry + _TINY)
            loss = Scores(found.losses.mean(axis=0)[None], found.gradient, found.hessian, entry)
        n_rows = evaluator.n_validated * _by_owner(self.information[targets], owners)
        return _as_log_likelihood(evaluator, n_rows, owners, loss)


@dataclass(frozen=True, eq=False)
class MarginalLikelihood(Criterion):
    """The restricted likelihood at log λ - `shift`, by Laplace's approximation if need be."""

    information: Array
    shift: float = 0.0
    likelihood_share = 1.0

    def evaluate(self, trials: Trials, points: Array, owners: Array, order: int) -> Scores:
        evaluator = trials.evaluator
        found = [trials.evidence(np.exp(x - self.shift), owners.ravel(), order) for x in points]
        first = found[0]
        misfits = np.array([part.misfit for part in found])
        misfit = Scores(misfits, first.misfit_gradient, self._misfit_hessian(evaluator, first))
        determinants = np.array([[part.determinant] for part in found])
        determinant = Scores(
            determinants, first.determinant_gradient, self._determinant_hessian(first)
        )
        n_rows = evaluator.n_residual * _by_owner(self.information[owners.ravel()], owners)
        return _plus(_as_log_likelihood(evaluator, n_rows, owners, misfit), 0.5, determinant)

    def _misfit_hessian(self, evaluator: Evaluator, evidence: Evidence) -> Array | None:
        return evidence.misfit_hessian

    def _determinant_hessian(self, evidence: Evidence) -> Array | None:
        return evidence.determinant_hessian


class AverageInformation(MarginalLikelihood):
    """The same, with the mean of the observed and the expected information for its Hessian.

    That needs only the misfit's derivatives, which every solver has. The mean is taken before the
    dispersion is profiled out, so that where least squares interpolates, the level of the penalties
    has no information.
    """

    def _misfit_hessian(self, evaluator: Evaluator, evidence: Evidence) -> Array | None:
        gradient, hessian = evidence.misfit_gradient, evidence.misfit_hessian
        if gradient is None or hessian is None:
            return None
        hessian = hessian + gradient[:, None] * np.eye(gradient.shape[1])
        if evaluator.estimates_noise and not evaluator.is_least_squares:
            # A deviance can be far below Pearson's statistic, and profiling would then take away
            # more curvature than there is. This gives half of it back.
            ratios = gradient / np.maximum(evidence.misfit, _TINY)[:, None]
            hessian += ratios[:, :, None] * gradient[:, None]
        return np.asarray(hessian / 2)

    def _determinant_hessian(self, evidence: Evidence) -> Array | None:
        return np.zeros(())


@dataclass(frozen=True, eq=False)
class Complexity(Criterion):
    """Charges each parameter a multiple of its own part of the likelihood's determinant.

    Beside the marginal likelihood, an `excess` of e acts as if that parameter's coefficients saw
    1 + e times the noise that the others do.
    """

    # By target and parameter.
    excess: Array
    # By parameter: the eigenvalues of the loss's Hessian in its coefficients, padded with zeros.
    spectra: Array
    likelihood_share = 1.0

    def evaluate(self, trials: Trials, points: Array, owners: Array, order: int) -> Scores:
        halves = _by_owner(self.excess[owners.ravel()], owners) / 2
        ratios = self.spectra / np.exp(points)[:, :, None]
        values = np.log1p(ratios).sum(axis=2) @ halves.T
        if order == VALUE:
            return Scores(values)
        kept = ratios[0] / (1 + ratios[0])
        curvatures = halves * np.sum(kept * (1 - kept), axis=1)
        return Scores(values, -halves * kept.sum(axis=1), curvatures[:, None] * np.eye(len(kept)))


@dataclass(frozen=True, eq=False)
class Blend(Criterion):
    """A weighted sum of criteria."""

    parts: tuple[tuple[float, Criterion], ...]

    @property
    def likelihood_share(self) -> float:  # type: ignore[override]
        return min(sum(weight * part.likelihood_share for weight, part in self.parts), 1)

    def evaluate(self, trials: Trials, points: Array, owners: Array, order: int) -> Scores:
        zero = np.zeros(())
        total = Scores(zero, zero, zero)
        for weight, part in self.parts:
            total = _plus(total, weight, part.evaluate(trials, points, owners, order))
        return total
