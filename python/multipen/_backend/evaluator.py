"""Losses, derivatives, evidence and fits of one problem, at any penalties."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from multipen._backend import ray
from multipen._backend.folds import Folds
from multipen._backend.forms import MOST_KERNEL_SPLINE_ROWS, Form, choose_form, has_leverages
from multipen._backend.levels import Covariance
from multipen._backend.problem import Problem
from multipen._backend.status import Status
from multipen._input.splits import no_splits
from multipen._runtime import cluster
from multipen._runtime.memory import require_memory
from multipen._runtime.native import Array, core
from multipen._runtime.progress import Progress
from multipen._runtime.threads import thread_count

VALUE, GRADIENT, HESSIAN = range(3)

# A remote task solves a stretch of the walk about this long, or longer if there are many.
_STRETCH = 320
_MOST_STRETCHES_A_WORKER = 16
_FEWEST_REMOTE_POINTS = 32
# Targets are fitted this many at a time, which bounds the memory beside the result.
_TARGETS_AT_ONCE = 1000
# The least penalty of an exact spline in each form. The kernel loses its digits below the first,
# and backfitting slows down below the second, which is about 300 degrees of freedom.
_LEAST_KERNEL_SPLINE_PENALTY = 1e-14
_LEAST_BACKFIT_PENALTY = (300 * np.pi) ** -4.0


class Losses(NamedTuple):
    """By candidate, fold and target; infinite where there is no unique fit."""

    values: Array
    status: Status


class Derivatives(NamedTuple):
    """The losses by fold and target, and the slopes of their mean in log λ, by target."""

    losses: Array
    gradient: Array
    hessian: Array | None
    # With an L1 part: the penalty below which a group that is all zero would not be.
    entry: Array | None
    status: Status


class Evidence(NamedTuple):
    """The two parts of the marginal likelihood, with the derivatives that were asked for."""

    # By target: the mean deviance plus twice the penalty, and that second part alone.
    misfit: Array
    penalty: Array
    misfit_gradient: Array | None
    misfit_hessian: Array | None
    # log|H| - log|S|
    determinant: float
    determinant_gradient: Array | None
    determinant_hessian: Array | None
    edf: Array
    status: Status


class Fits(NamedTuple):
    """The design's coefficients by candidate and target or class, and each candidate's gap."""

    theta: Array
    gaps: Array
    # For one candidate, if they came with it: the sums of `signal_parts` by target, for the
    # unpenalized columns and then for each group.
    signals: Array | None = None

    @property
    def status(self) -> Status:
        return Status(float(self.gaps.max()))


def equal_rows(lambdas: Array) -> list[Array]:
    """The positions of the rows, grouped by equal values."""
    groups: dict[bytes, list[int]] = {}
    for position, row in enumerate(lambdas):
        groups.setdefault(row.tobytes(), []).append(position)
    return [np.array(positions) for positions in groups.values()]


def in_sets(labels: Array, rows: Array) -> Iterator[tuple[int, Array]]:
    """The given rows, in sets of bounded size whose labels are equal."""
    sets = [rows]
    if len(rows) > 1:
        rows = rows[np.argsort(labels[rows], kind="stable")]
        sets = np.split(rows, np.flatnonzero(np.diff(labels[rows])) + 1)
    for alike in sets:
        for first in range(0, len(alike), _TARGETS_AT_ONCE):
            yield int(labels[alike[0]]), alike[first : first + _TARGETS_AT_ONCE]


class Evaluator:
    """A worker's copy has no `problem`, and only gives losses, derivatives and evidence."""

    def __init__(self, problem: Problem) -> None:
        data, design, splits = problem.data, problem.design, problem.splits
        self.problem, self.family, self.labels = problem, problem.family, design.labels
        self.form = choose_form(problem)
        self.has_evidence = has_leverages(design, self.form)
        # Whether targets at equal penalties share their work, and whether losses are free of kinks.
        self.shares_solves = problem.settings.is_quadratic
        self.is_smooth = problem.settings.l1_ratio == 0
        self.is_least_squares = self.family.is_least_squares
        self.estimates_noise = self.family.has_dispersion
        self.targets = np.arange(data.n_targets)
        self.n_losses, self.variances = splits.n_losses, problem.baseline.variances
        # The rows that the held-out loss and the restricted likelihood each rest on.
        self.n_validated = splits.n_validated(data)
        fixed = (design.n_unpenalized + len(design.exact_terms)) * self.family.is_least_squares
        self.n_residual = max(data.sample_size() - fixed, 1)
        self._n_jobs, self._n_train = problem.n_jobs, problem.n_train
        self._sizes, self._negligible = design.sizes, design.negligible
        self._n_unpenalized, self._acting = design.n_unpenalized, design.acting
        # Whether reweighted fits stop at the accuracy that a search needs.
        self._searches = False
        self.threads = thread_count(problem.n_jobs, data.n_rows * max(design.n_columns, 8))

        closed_form = splits.leave_one_out and self.family.is_least_squares and self.has_evidence
        if splits.leave_one_out and not closed_form and self.form == Form.BACKFIT:
            raise ValueError(
                f'with n_knots="all" and several terms, cv="loo" is limited to '
                f"{MOST_KERNEL_SPLINE_ROWS} rows; give a number of folds"
            )
        self._takes_rays = closed_form and splits.portions is None
        self._importance = np.ones(1) if closed_form else splits.importance(data.weights)
        splits = splits if closed_form else splits.one_by_one()
        self.folds = np.arange(splits.whole)
        self._folds = self._whole = Folds(problem, splits, self.form, self.threads)
        if self.form == Form.PRIMAL and self.family.is_least_squares:
            self._whole = self._unsplit()

    def _unsplit(self) -> Folds:
        """The sums of products of all rows, which need no further pass over them."""
        problem = self.problem
        return Folds(problem, no_splits(problem.data.n_rows), Form.GRAM_RIDGE, self.threads)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "problem": None, "_takes_rays": False, "_mean_products": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.threads = self._folds.threads = self._whole.threads = thread_count(self._n_jobs or 1)

    def with_changes(self, **changes: Any) -> "Evaluator":
        """The evaluator of a problem that differs in the given fields."""
        other = Evaluator(replace(self.problem, **changes))
        if set(changes) == {"settings"} and self.form.uses_grams and other.form.uses_grams:
            other._folds.take_moments(self._folds)
        return other

    def for_search(self, n_folds: int | None = None) -> "Evaluator":
        """One that shares its work, with only a search's accuracy, and only its first folds."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), _searches=True)
        if n_folds is not None:
            other.folds, other._importance = self.folds[:n_folds], self._importance[:n_folds]
            other.n_losses, other.n_validated = (
                n_folds,
                self.n_validated * n_folds / len(self.folds),
            )
        return other

    def log_likelihood_scale(self, losses: Array) -> tuple[Array, Array, Array]:
        return self.family.log_likelihood_scale(losses)

    def prepare(self) -> None:
        """Does now the work that all candidates share."""
        _ = self._folds.surface

    @property
    def is_exact(self) -> bool:
        """Whether its results are exact to rounding, and not only to a tolerance."""
        return self.form.is_direct

    @property
    def least_exact_spline_penalty(self) -> float:
        if self.form == Form.KERNEL:
            return _LEAST_KERNEL_SPLINE_PENALTY
        return 0.0 if self.has_evidence else _LEAST_BACKFIT_PENALTY

    @property
    def has_moments(self) -> bool:
        """Whether `gram` needs no further pass over the rows."""
        return self.form.uses_grams or self._whole is not self._folds

    @cached_property
    def _mean_products(self) -> tuple[Array, Array]:
        parts = (self._whole if self.has_moments else self._unsplit()).whole_moments()
        total = sum(part.weight for part in parts)
        gram = parts[0].xx.dense.copy(order="K")
        for part in parts[1:]:
            gram += part.xx.dense
        gram /= total
        sums = np.r_[gram[0], sum(part.xx.cross[0] for part in parts) / total]
        return gram, sums / (sums[0] or 1)

    def gram(self) -> Array:
        """The mean products over all rows of the design's columns, but for any levels."""
        return self._mean_products[0]

    def means(self) -> Array:
        """The means of the columns of a design that has an intercept, over all rows."""
        return self._mean_products[1]

    def is_determined(self, lambdas: Array) -> Array:
        """Whether the training rows outnumber the coefficients that are left all but free."""
        loose = (lambdas <= self._negligible) @ self._sizes + self._n_unpenalized
        return np.asarray(loose <= self._n_train)

    def require_room(self, n_points: int, n_targets: int) -> None:
        size = 16.0 * n_points * (self.n_losses * n_targets + 2 * len(self.labels))
        require_memory(size, f"the losses of {n_points:,} candidates")

    def _spread(self, values: Array, n_axes: int = 1) -> Array:
        """From the core's parameters, along the last axes, to all, with zeros for the idle ones."""
        if len(self._acting) == len(self.labels):
            return values
        spread = np.zeros(values.shape[: values.ndim - n_axes] + (len(self.labels),) * n_axes)
        places: Any = (..., *np.ix_(*[self._acting] * n_axes))
        spread[places] = values
        return spread

    def _gradients(self, by_column: Array) -> Array | None:
        return self._spread(by_column.T) if by_column.shape[1] else None

    def _hessians(self, side_by_side: Array) -> Array | None:
        size = len(side_by_side)
        return self._spread(side_by_side.T.reshape(-1, size, size), 2) if size else None

    def _scored(self, losses: Array) -> Array:
        losses = losses * self._importance[:, None]
        losses[np.isnan(losses)] = np.inf
        return losses

    def _local_losses(self, task: tuple[Array, Array], progress: Any = None) -> Losses:
        lambdas, targets = task
        values, gaps = self._folds.surface.losses(
            lambdas.T[self._acting], self.folds, targets, self.threads, progress, self._searches
        )
        by_target = values.T.reshape(len(lambdas), len(self.folds), len(targets), -1)
        by_fold = by_target.swapaxes(2, 3).reshape(len(lambdas), -1, len(targets))
        return Losses(self._scored(by_fold), Status(float(gaps.max())))

    def losses(self, lambdas: Array, targets: Array, progress: bool | str = False) -> Losses:
        """The held-out losses. Many candidates go to the user's workers, if there are any."""
        self.require_room(len(lambdas), len(targets))
        if self._takes_rays and ray.is_worthwhile(self.problem, lambdas):
            losses = ray.ray_losses(self.problem, targets, lambdas)
        else:
            losses = np.full((len(lambdas), self.n_losses, len(targets)), np.nan)
        losses[~self.is_determined(lambdas)] = np.inf
        points = np.flatnonzero(np.isnan(losses[:, 0, 0]))
        per_point = len(self.folds) * len(targets)
        workers = cluster.worker_count() if len(points) >= _FEWEST_REMOTE_POINTS else 0
        status = Status()
        with Progress(progress, "fits", len(points) * per_point) as bar:
            if workers:
                order = points[core.walk_order(lambdas[points].T)]
                each = np.clip(len(order) // _STRETCH // workers, 1, _MOST_STRETCHES_A_WORKER)
                stretches = np.array_split(order, min(each * workers, len(order)))
                tasks = [(lambdas[stretch], targets) for stretch in stretches]
                for i, part in cluster.distribute(Evaluator._local_losses, self, tasks):
                    losses[stretches[i]] = part.values
                    status |= part.status
                    bar.advance(len(part.values) * per_point)
            elif len(points):
                losses[points], status = self._local_losses((lambdas[points], targets), bar.reach)
        return Losses(losses, status)

    def derivatives(self, lambdas: Array, targets: Array, order: int) -> Derivatives:
        found = self._folds.surface.derivatives(
            lambdas[self._acting], self.folds, self._importance, targets, order, self.threads
        )
        entry = None if self.is_smooth else self._spread(found.entry)
        slopes = self._spread(found.gradient.T), self._hessians(found.hessian)
        return Derivatives(self._scored(found.losses), *slopes, entry, Status(found.gap))

    def evidence(self, lambdas: Array, targets: Array, order: int) -> Evidence:
        """For the fit to all rows. The misfit is NaN where there is none."""
        whole = self._whole
        found = whole.surface.evidence(
            lambdas[self._acting], whole.whole, targets, order, self.threads
        )
        misfit, gradient = found.misfit, self._gradients(found.determinant_gradient)
        hessian = self._hessians(found.determinant_hessian)
        return Evidence(
            misfit if misfit.size else np.full(len(targets), np.nan),
            found.penalty,
            self._gradients(found.misfit_gradient),
            self._hessians(found.misfit_hessian),
            found.log_determinant,
            None if gradient is None else gradient[0],
            None if hessian is None else hessian[0],
            self._spread(found.edf) if order and misfit.size else found.edf,
            Status(found.gap),
        )

    def entry_levels(self) -> Array:
        """By target and parameter, the least penalty that keeps every coefficient at zero.

        With one split it is that of the training rows, so that no range sees the validation rows.
        """
        split = 0 if self.n_losses == 1 else self._folds.whole
        top = np.full(len(self._acting), np.inf)
        surface = self._folds.surface
        return self._spread(
            np.array([surface.entry(top, split, [t], self.threads) for t in self.targets])
        )

    def fits(self, lambdas: Array, targets: Array, splits: Array | None = None) -> Fits:
        """The fits to all rows, or the mean of the fits to the given splits."""
        folds = self._whole if splits is None else self._folds
        chosen = [folds.whole] if splits is None else splits
        values, gaps = folds.surface.coefficients(
            lambdas.T[self._acting], chosen, targets, self.threads, self._searches
        )
        if values.size == 0 or not np.isfinite(values).all():
            raise ValueError(
                "lambdas are too small, or too far apart, to determine a fit to working "
                "precision; raise the smallest"
            )
        problem, family = self.problem, self.family
        if family.n_predictors > 1:
            theta = values.T.reshape(len(lambdas), -1, family.n_predictors).swapaxes(1, 2).copy()
            theta[..., 0] += problem.baseline.intercepts
            # Where no penalty settles what the classes have in common, they sum to zero.
            for fit, point in zip(theta, lambdas, strict=True):
                free = np.flatnonzero(problem.design.penalty.weights(point) == 0)
                fit[:, free] -= fit[:, free].mean(axis=0)
            return Fits(theta, gaps)
        theta = values.T.reshape(len(lambdas), len(targets), -1)
        theta[..., 0] += problem.baseline.intercepts[targets]
        if family.is_relative:
            theta[..., 0] -= problem.design.mean_fit(theta, problem.data.weights, self.threads)
        return Fits(theta, gaps)

    def target_fits(
        self, lambdas: Array, targets: Array, splits: Array | None
    ) -> Iterator[tuple[Array, Fits]]:
        """The `fits` of each target at its own row of `lambdas`, for sets with equal rows."""
        labels = np.arange(len(targets))
        for alike in equal_rows(lambdas) if self.shares_solves else ():
            labels[alike] = alike[0]
        for first, rows in in_sets(labels, np.arange(len(targets))):
            fits = self.fits(lambdas[first, None], targets[rows], splits)
            signals = self._signals(lambdas[first], targets[rows]) if splits is None else None
            yield targets[rows], fits._replace(signals=signals)

    def _signals(self, lambdas: Array, targets: Array) -> Array | None:
        """Those of `Fits`, if the kernels can give them without a pass over X."""
        is_plain = self.family.n_predictors == 1 and not self.problem.design.exact_terms
        if self.form != Form.KERNEL or not is_plain or not lambdas.all():
            return None
        whole = self._whole
        sums = whole.surface.signals(lambdas[self._acting], whole.whole, targets, self.threads)
        return np.column_stack([sums[0], self._spread(sums[1:].T)])

    def edf(self, lambdas: Array, targets: Array) -> Array:
        """Each parameter's effective degrees of freedom, which the given targets must share."""
        whole = self._whole
        return self._spread(
            whole.surface.edf(lambdas[self._acting], whole.whole, targets, self.threads)
        )

    def inverse_hessian(self, lambdas: Array, targets: Array) -> Covariance:
        """That of the objective on all rows, which the given targets must share."""
        found = self._whole.surface.covariance(
            lambdas[self._acting], self._whole.whole, targets, self.threads
        )
        return Covariance(found.dense, found.loadings, found.variances)
