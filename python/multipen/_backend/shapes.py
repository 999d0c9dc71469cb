"""The evaluator of many targets whose penalties are multiples of a few shared shapes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import linalg

from multipen._backend.evaluator import Evaluator, Fits, Losses, equal_rows, in_sets
from multipen._backend.forms import Form
from multipen._backend.reduction import Columns, Reduction, Rows, times
from multipen._backend.spectrum import Spectrum
from multipen._backend.status import Status
from multipen._runtime.native import Array
from multipen._runtime.threads import blas_threads

# Sharing moves a target by a few units of log-likelihood, and it takes this many rows for that to
# be about 1% of its loss. On them, the second number of targets share their shapes.
_MANY_ROWS, _MANY_TARGETS = 800, 256
# This many share them on any rows, since a search for each would take minutes.
_VERY_MANY_TARGETS = 1000
# Up to this order, the time of an eigendecomposition is of little account.
_DEAR_ORDER = 1000
# The bytes that the kernels may take, and the spectra that are kept beside the last.
_KERNEL_BYTES, _KEPT_BYTES = 4e9, 8e8
_NO_SHAPE = -1
# A fold's equations are left to the core if a pivot is below this share of its diagonal entry.
_LEAST_PIVOT = 1e-3
# Penalties have a shape if their logarithms differ from it by a constant, to within this.
_ROUNDING = 1e-12


def shares_shapes(evaluator: Evaluator) -> bool:
    design = evaluator.problem.design
    kernels = (len(design.labels) + 1) * min(design.n_columns, evaluator.problem.data.n_rows) ** 2
    fewest = _MANY_TARGETS if evaluator.n_residual >= _MANY_ROWS else _VERY_MANY_TARGETS
    return (
        len(evaluator.targets) >= fewest
        and evaluator.form.is_direct
        and not design.n_levels
        and 8 * kernels <= _KERNEL_BYTES
    )


class ShapeEvaluator(Evaluator):
    """At a multiple of one of its `shapes` it takes a shortcut, and elsewhere the usual way."""

    def __init__(self, evaluator: Evaluator) -> None:
        vars(self).update(vars(evaluator))
        problem = self.problem
        self.shapes: list[Array] = []
        self._spectra: dict[bytes, Spectrum] = {}
        self._dtype: type[np.floating[Any]] = np.float32
        self._reduction: Reduction = (
            Rows(problem)
            if self.form == Form.KERNEL
            else Columns(problem, self._whole.whole_moments())
        )
        self._held_out = self._complements()

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_spectra": {}}

    @property
    def coarseness(self) -> float:
        """What multiplies the loss that a target may bear to spare one more shape."""
        return float(np.clip((self._reduction.kernels.shape[1] / _DEAR_ORDER) ** 3, 0.15, 1))

    def _complements(self) -> list[tuple[Array, float]]:
        """Each fold's rows and share of the weight, if every fold trains on all the others."""
        splits, reduction = self.problem.splits, self._reduction
        if not isinstance(reduction, Rows) or splits.leave_one_out or splits.portions is not None:
            return []
        folds = []
        for train, held in splits.pairs():
            if not np.array_equal(np.sort(np.r_[train, held]), np.arange(self.problem.data.n_rows)):
                return []
            rows = np.flatnonzero(np.isin(reduction.rows, held))
            folds.append((rows, float(np.sum(reduction.roots[rows] ** 2))))
        return folds

    def spectrum(self, shape: Array, level: float = np.inf) -> Spectrum:
        """One that is accurate down to this level. The shape has a log-penalty for each group."""
        key = shape.tobytes()
        spectrum = self._spectra.pop(key) if key in self._spectra else None
        spectrum = spectrum or Spectrum(self._reduction, shape, self._dtype)
        if not spectrum.is_accurate(level):
            self._dtype = np.float64
            spectrum = Spectrum(self._reduction, shape, self._dtype)
        size = self._reduction.kernels.size * self._dtype().nbytes
        while len(self._spectra) * size > _KEPT_BYTES:
            del self._spectra[next(iter(self._spectra))]
        return self._spectra.setdefault(key, spectrum)

    def _shape_of(self, lambdas: Array) -> int:
        """Its position among the shapes, or _NO_SHAPE. The shortcuts need the rows."""
        if not self.shapes or not isinstance(self._reduction, Rows) or not lambdas.all():
            return _NO_SHAPE
        errors = np.ptp(np.log(lambdas) - self.shapes, axis=1)
        return int(errors.argmin()) if errors.min() < _ROUNDING else _NO_SHAPE

    def _located(self, shape: int, lambdas: Array) -> tuple[Spectrum, Array]:
        """The spectrum for these rows of penalties, and their levels."""
        levels = np.log(lambdas[:, 0]) - self.shapes[shape][0]
        return self.spectrum(self.shapes[shape], levels.min()), levels

    def expect(self, lambdas: Array, targets: Array) -> None:
        """Does at once what the losses of these targets share, at any multiple of the penalties."""
        if self._held_out and (shape := self._shape_of(lambdas)) != _NO_SHAPE:
            self.spectrum(self.shapes[shape]).scores(targets)

    def _fold_losses(self, spectrum: Spectrum, level: Array, targets: Array) -> Array | None:
        """The errors of the rows V, when they are held out, are (A_VV)⁻¹ (A y)_V."""
        scores, losses = spectrum.scores(targets), np.empty((len(self._held_out), len(targets)))
        for k, (rows, share) in enumerate(self._held_out):
            # A fold's objective is a mean over its own training rows.
            roots = np.sqrt(spectrum.shrinkage(level + np.log1p(-share)))
            half = spectrum.vectors[rows]
            half *= roots
            block = half @ half.T
            lower, fault = linalg.get_lapack_funcs("potrf", [block])(block.T, lower=True)
            if fault or (lower.diagonal() ** 2 < _LEAST_PIVOT * block.diagonal()).any():
                return None
            sides = times(scores.values * roots, half.T).T
            errors = linalg.cho_solve((lower, True), sides, check_finite=False) * scores.lengths
            losses[k] = np.einsum("it,it->t", errors, errors) / share
        return losses

    def losses(self, lambdas: Array, targets: Array, progress: bool | str = False) -> Losses:
        shape = self._shape_of(lambdas[0]) if self._held_out and len(lambdas) == 1 else _NO_SHAPE
        if shape != _NO_SHAPE:
            found = self._fold_losses(*self._located(shape, lambdas), targets)
            if found is not None:
                return Losses(found[None], Status())
        return super().losses(lambdas, targets, progress)

    def _fits_on(self, shape: int, lambdas: Array, targets: Array) -> tuple[Array, Array]:
        """Each target's coefficients at its own row of penalties, and its groups' signals."""
        (spectrum, levels), reduction = self._located(shape, lambdas), self._reduction
        assert isinstance(reduction, Rows)
        y, design = reduction.responses(targets)[0], self.problem.design
        residuals = spectrum.solve(spectrum.scores(targets), levels)
        parts = np.array([times(kernel, residuals) for kernel in reduction.kernels])
        parts /= lambdas.T[:, None]
        # One step of refinement gives a fit in single precision all the digits that matter.
        residuals += spectrum.solve(spectrum.rotate(y - residuals - parts.sum(axis=0)), levels)
        residuals -= reduction.removed @ (reduction.removed.T @ residuals)
        forces = np.zeros((self.problem.data.n_rows, len(targets)), order="F")
        forces[reduction.rows] = reduction.roots * residuals
        theta = design.native().transpose_times(forces, self.threads).T
        theta[:, design.penalty.coefficients] /= lambdas[:, design.penalty.parameters]

        # Along the free columns the fit is y itself, and they supply what the groups do not.
        whole = reduction.removed.T @ reduction.scaled(targets)
        along = reduction.along @ residuals / lambdas.T[:, None]
        free = whole - along.sum(axis=0)
        theta[:, reduction.free] = (reduction.to_free @ free).T
        theta[:, 0] += self.problem.baseline.intercepts[targets]
        signals = np.einsum("jit,it->tj", parts, y - residuals)
        signals += np.einsum("jit,it->tj", along, whole)
        return theta, np.c_[np.einsum("it,it->t", free, whole), signals]

    def target_fits(
        self, lambdas: Array, targets: Array, splits: Array | None
    ) -> Iterator[tuple[Array, Fits]]:
        shapes = np.full(len(targets), _NO_SHAPE)
        for alike in equal_rows(lambdas) if splits is None else ():
            shapes[alike] = self._shape_of(lambdas[alike[0]])
        for shape, rows in in_sets(shapes, np.arange(len(targets))):
            if shape == _NO_SHAPE:
                yield from super().target_fits(lambdas[rows], targets[rows], splits)
                continue
            with blas_threads(self.threads):
                theta, signals = self._fits_on(shape, lambdas[rows], targets[rows])
            for alike in equal_rows(lambdas[rows]):
                yield targets[rows[alike]], Fits(theta[None, alike], np.zeros(1), signals[alike])

    def edf(self, lambdas: Array, targets: Array) -> Array:
        if (shape := self._shape_of(lambdas)) == _NO_SHAPE:
            return super().edf(lambdas, targets)
        with blas_threads(self.threads):
            spectrum, levels = self._located(shape, lambdas[None])
            return np.asarray(spectrum.edf(levels)[0])
