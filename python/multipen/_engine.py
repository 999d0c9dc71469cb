"""A model's folds, prepared once, in the compiled core."""

import warnings
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from multipen import _cluster, _ray
from multipen._chunked import require_memory
from multipen._data import Data
from multipen._design import Design, Penalty
from multipen._family import null_intercept, variance_at
from multipen._forms import MOST_KERNEL_SPLINE_ROWS, choose_form, has_leverages
from multipen._native import Array, core, thread_count
from multipen._progress import Progress
from multipen._splits import Splits
from multipen._table import is_chunked

_GRAM_FORMS = (core.Form.gram_ridge, core.Form.gram_net)
# A remote task solves a stretch of the walk about this long, or longer if there are many.
_STRETCH = 320


class Engine:
    """Losses, derivatives and coefficients at any penalties, for chosen targets."""

    def __init__(
        self,
        design: Design,
        penalty: Penalty,
        data: Data,
        splits: Splits,
        n_jobs: int | None,
        one_fit: bool = False,
    ) -> None:
        self.design, self.penalty, self.data = design, penalty, data
        self.n_jobs, self.given_splits = n_jobs, splits
        self.threads = thread_count(n_jobs, data.n_rows * max(len(design.groups), 8))
        self.targets = np.arange(data.n_targets)
        self.worst_gap = 0.0
        self.grouped = False  # whether the rows come in dependent groups
        self._centre_response()
        counted = data.weights > 0
        weighted = np.array([np.count_nonzero(counted[rows]) for rows in splits.blocks])
        self.n_train = min(int(weighted[b].sum()) for b in splits.train) - splits.leave_one_out
        self.form = choose_form(design, penalty, data, splits, self.n_train, one_fit)
        # Row-by-row losses are pooled by weight.
        self._row_shares = None
        if splits.leave_one_out and not (data.family == "gaussian" and self.has_leverages):
            if self.form == core.Form.backfit:
                raise ValueError(
                    f'with n_knots="all" and several terms, cv="loo" is limited to '
                    f"{MOST_KERNEL_SPLINE_ROWS} rows; give a number of folds"
                )
            weights = data.weights[splits.blocks[0]]
            self._row_shares = weights / weights.mean()
            splits = splits.one_by_one()
        self.splits = splits
        self.n_losses = splits.n_losses
        self._sizes = design.sizes
        self._n_free = np.count_nonzero(design.groups < 0)
        self._negligible = design.negligible
        self.folds = np.arange(splits.whole)
        self._settings = {
            "groups": design.groups,
            "n_groups": len(design.labels),
            "family": getattr(core.Family, data.family),
            "intercept": design.intercept,
            # A banded design's sums pass through a change of basis, in which they can cancel.
            "gram_noise": 1e-15 * design.is_banded,
            **asdict(penalty),
        }

    def _centre_response(self) -> None:
        """Takes the intercept-only fit out, as `baseline`, so the solvers start from zero."""
        data = self.data
        self.y, self.offset = data.y, np.zeros(data.n_rows)
        if data.offset is not None and data.family == "gaussian":
            self.y = data.y - data.offset
        elif data.offset is not None:
            self.offset = data.offset[:, 0]
        mean, variance = core.column_statistics(self.y, data.weights, 1)
        if not np.isfinite(variance).all():
            raise ValueError("y is too large to square; rescale it")
        self.curvature = variance_at(data.family, float(mean[0]))
        self.baseline = mean * self.design.intercept
        if data.family == "gaussian":
            self.y = self.y - self.baseline
        elif self.design.intercept:
            self.baseline[0] = null_intercept(data.family, mean[0], self.offset, data.weights)
            self.offset = self.offset + self.baseline
        self.variance = variance

    @property
    def has_leverages(self) -> bool:
        return has_leverages(self.design, self.form)

    @cached_property
    def moments(self) -> list[core.Moments]:
        """Those of each block if the folds use them, and otherwise of all rows as one block."""
        blocks = self.splits.blocks if self.form in _GRAM_FORMS else [np.arange(self.data.n_rows)]
        return self.design.moments(self.data, blocks, self.y, self.threads)

    @property
    def _whole_moments(self) -> list[core.Moments]:
        return [
            self.moments[b] for b in (self.splits.train[-1] if self.form in _GRAM_FORMS else [0])
        ]

    def gram(self) -> Array:
        """The mean products of the design's columns over all rows."""
        parts = self._whole_moments
        return np.asarray(sum(part.xx for part in parts) / sum(part.weight for part in parts))

    @cached_property
    def means(self) -> Array:
        """The means of the columns of a design that has an intercept, over all rows."""
        sums = np.sum([part.xx[0] for part in self._whole_moments], axis=0)
        return np.asarray(sums / sums[0])

    def prepare(self) -> None:
        """Does now the work that all candidates share."""
        _ = self._surface

    @cached_property
    def _rows(self) -> core.Rows | None:
        if is_chunked(self.data.table.values):
            return None
        return core.Rows(self.design.native(), self.y, self.data.weights, self.offset)

    @cached_property
    def _surface(self) -> core.Surface:
        splits, model = self.splits, core.Model(**self._settings)
        pairs = zip(splits.train, splits.validation, strict=True)
        if self.form in _GRAM_FORMS:
            sets = [core.Split(*pair) for pair in pairs]
            return core.gram_surface(
                self.form, model, self._rows, sets, self.moments, splits.blocks
            )
        sets = [core.Split(*map(splits.rows, pair)) for pair in pairs]
        terms = [core.ExactTerm(*term) for term in self.design.exact_terms]
        return core.row_surface(
            self.form, model, self._rows, sets, terms, splits.leave_one_out, self.threads
        )

    @cached_property
    def _whole(self) -> tuple[core.Surface, int]:
        """The surface and split that fit all rows, from their moments alone where those suffice."""
        unsplit = self.form in _GRAM_FORMS and self.splits.whole == 0
        if not unsplit and (self.form != core.Form.primal or self.data.family != "gaussian"):
            return self._surface, self.splits.whole
        model, sets = core.Model(**self._settings), [core.Split([0], [])]
        form = self.form if unsplit else core.Form.gram_ridge
        return core.gram_surface(form, model, None, sets, self.moments, []), 0

    def __getstate__(self) -> dict[str, Any]:
        """What a worker needs for `sweep`: the fold statistics if they suffice, else the rows."""
        state = {k: v for k, v in vars(self).items() if k not in ("_rows", "_surface", "_whole")}
        state.pop("moments", None)
        if self.form in _GRAM_FORMS:
            sums = [(part.xx, part.xy, part.yy, part.weight) for part in self.moments]
            state["splits"] = Splits([], self.splits.train, self.splits.validation)
            state.update(sums=sums, _rows=None, design=None, data=None, y=None, offset=None)
            del state["given_splits"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "sums" in state:
            state["moments"] = [core.Moments(*sums) for sums in state.pop("sums")]
        vars(self).update(state)
        self.threads = thread_count(self.n_jobs or 1)

    def _note(self, gaps: Any) -> None:
        self.worst_gap = max(self.worst_gap, float(np.max(gaps)))

    def warn_if_short(self) -> None:
        """Warns, once, about the least accurate solve since the last call."""
        gap, self.worst_gap = self.worst_gap, 0.0
        if gap > self.penalty.tol:
            warnings.warn(
                f"the solver stopped short, at a relative duality gap of {gap:.2g} "
                f"(tol={self.penalty.tol:g}); raise max_iter, or the penalties",
                ConvergenceWarning,
                stacklevel=4,
            )

    def is_determined(self, lambdas: Array) -> Array:
        """Whether the training rows outnumber the coefficients that are left all but free."""
        loose = (lambdas <= self._negligible) @ self._sizes + self._n_free
        return np.asarray(loose <= self.n_train)

    def _local_losses(self, task: tuple[Array, Array], progress: Any = None) -> tuple[Array, Array]:
        lambdas, targets = task
        values, gaps = self._surface.sweep(
            lambdas.T, self.folds, targets, False, False, self.threads, progress
        )
        by_target = values.T.reshape(len(lambdas), len(self.folds), len(targets), -1)
        return by_target.swapaxes(2, 3).reshape(len(lambdas), -1, len(targets)), gaps

    def _scored(self, losses: Array) -> Array:
        if self._row_shares is not None:
            losses = losses * self._row_shares[:, None]
        return np.where(np.isnan(losses), np.inf, losses) if np.isnan(losses).any() else losses

    def require_room(self, n_points: int, n_targets: int) -> None:
        size = 16.0 * n_points * (self.n_losses * n_targets + 2 * len(self._sizes))
        require_memory(size, f"the losses of {n_points:,} candidates")

    def losses(self, lambdas: Array, targets: Array, progress: bool | str = False) -> Array:
        """The losses by candidate, fold and target; infinite where there is no unique fit."""
        self.require_room(len(lambdas), len(targets))
        if self.splits.leave_one_out and _ray.is_worthwhile(self.design, self.n_train, lambdas):
            losses = _ray.ray_losses(self.design, self.y[:, targets], self.data.weights, lambdas)
        else:
            losses = np.full((len(lambdas), self.n_losses, len(targets)), np.nan)
        determined = self.is_determined(lambdas)
        losses[~determined] = np.inf
        points = np.flatnonzero(np.isnan(losses[:, 0, 0]))
        per_point = len(self.folds) * len(targets)
        workers = _cluster.worker_count() if len(points) >= 32 else 0
        with Progress(progress, "fits", len(points) * per_point) as bar:
            if workers:
                order = points[core.walk_order(lambdas[points].T)]
                parts = np.clip(len(order) // _STRETCH // workers, 1, 16) * workers
                stretches = np.array_split(order, min(parts, len(order)))
                tasks = [(lambdas[stretch], targets) for stretch in stretches]
                for i, (values, gaps) in _cluster.spread(Engine._local_losses, self, tasks):
                    losses[stretches[i]] = self._scored(values)
                    self._note(gaps)
                    bar.advance(len(values) * per_point)
            elif len(points):
                values, gaps = self._local_losses((lambdas[points], targets), bar.reach)
                losses[points] = self._scored(values)
                self._note(gaps)
        return losses

    def derivatives(
        self, lambdas: Array, targets: Array, second: bool
    ) -> tuple[Array, core.Derivatives]:
        """The losses by fold and target, and the slopes of their mean."""
        shares = np.ones(len(self.folds)) if self._row_shares is None else self._row_shares
        result = self._surface.derivatives(
            lambdas, self.folds, shares, targets, second, self.threads
        )
        self._note(result.gap)
        return self._scored(result.losses), result

    def entry(self, split: int) -> Array:
        """For each target, the least common penalty that keeps all of a split's groups at zero."""
        top = np.full(len(self.design.labels), np.inf)
        levels = [self._surface.entry(top, split, [t], self.threads) for t in self.targets]
        return np.asarray(np.max(levels, axis=1))

    def coefficients(
        self, lambdas: Array, targets: Array, splits: Array | None = None
    ) -> tuple[Array, Array]:
        """The design's coefficients by candidate and target, and the gaps.

        They are fitted to all rows, or are the mean of the fits to the given splits.
        """
        surface, whole = self._whole if splits is None else (self._surface, 0)
        values, gaps = surface.sweep(
            lambdas.T,
            [whole] if splits is None else splits,
            targets,
            True,
            True,
            self.threads,
            None,
        )
        if values.size == 0 or not np.isfinite(values).all():
            raise ValueError(
                "lambdas are too small, or too far apart, to determine a fit to working "
                "precision; raise the smallest"
            )
        self._note(gaps)
        theta = values.T.reshape(len(lambdas), len(targets), -1)
        theta[..., 0] += self.baseline[targets]
        return theta, gaps

    def predictions(self, lambdas: Array, targets: Array, split: int, rows: Array) -> Array:
        """The linear predictor of one split's fits, by candidate, row and target."""
        design, data = self.design, self.data
        native = design.native()
        eta = np.empty((len(lambdas), len(rows), len(targets)))
        # A batch of candidates takes about 64 MB.
        size = max(1, 2**23 // len(targets) // (data.n_rows + 2 * int(self._sizes.sum())))
        for first in range(0, len(lambdas), size):
            theta, _ = self.coefficients(lambdas[first : first + size], targets, np.array([split]))
            flat = theta.reshape(-1, theta.shape[-1]).T
            start = len(design.groups)
            values = native.times(flat[:start], self.threads)[rows]
            for knots, knot_of, _ in design.exact_terms:
                values += flat[start + knot_of[rows]]
                start += 2 * len(knots)
            eta[first : first + size] = values.reshape(len(rows), -1, len(targets)).swapaxes(0, 1)
        if data.offset is not None:
            eta += np.broadcast_to(data.offset, data.y.shape)[rows][:, targets]
        return eta

    def evidence(self, lambdas: Array, targets: Array, order: int) -> core.Evidence:
        """The parts of the marginal likelihood, with derivatives up to `order`."""
        surface, split = self._whole
        return surface.evidence(lambdas, split, targets, order, self.threads)

    def freedom(self, lambdas: Array, targets: Array) -> Array:
        """Each group's effective degrees of freedom, which the given targets must share."""
        surface, split = self._whole
        return surface.freedom(lambdas, split, targets, self.threads)

    def covariance(self, lambdas: Array, targets: Array) -> Array:
        surface, split = self._whole
        return surface.covariance(lambdas, split, targets, self.threads)
