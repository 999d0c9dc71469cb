"""Checks the part of a fit that no penalty holds in place, and names the columns at fault."""

import numpy as np

from multipen._backend.dependence import is_resolved, nearly_dependent
from multipen._backend.evaluator import Evaluator
from multipen._backend.separation import Pushes, flat_columns, separate_alone, separate_together
from multipen._backend.status import Status
from multipen._input.table import is_chunked
from multipen._model.additive_design import AdditiveDesign
from multipen._model.linear_design import LinearDesign
from multipen._runtime.native import Array

# The columns are copied, up to this many entries at a time, which is 400 MB. Beyond that they are
# checked only one by one.
_LARGEST_COPY = 5 * 10**7


class Diagnosis:
    """Gathers in `status` what is wrong with fits. Each set of free columns is checked once.

    Columns are numbered as in the design, and the line of each exact spline comes after them.
    """

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self._problem = evaluator, evaluator.problem
        self._design, self._data = self._problem.design, self._problem.data
        weights = self._data.weights
        self._rows = slice(None) if weights.all() else weights > 0
        self._checked: set[bytes] = set()
        self.status = Status()

    def check(self, lambdas: Array, theta: Array) -> None:
        """`theta` is the fit at `lambdas`, with a row for each target or class."""
        design = self._design
        is_free = design.penalty.weights(lambdas) <= design.negligible
        free = np.concatenate([is_free, np.ones(len(design.exact_terms), bool)]).nonzero()[0]
        if len(free) <= design.intercept or free.tobytes() in self._checked:
            return
        self._checked.add(free.tobytes())
        if design.n_levels and is_free[-1]:
            self.status |= Status(separating=self._names(self._separating_levels()))
            free = free[free < design.n_dense]
        if len(free) <= design.intercept:
            return
        if not self._problem.family.is_diagonal:
            self.status |= Status(separating=self._names(self._run_off(free, theta)))
        elif not self._problem.family.is_least_squares:
            self.status |= Status(separating=self._names(self._separating(free, theta[0])))
        if design.intercept + 1 < len(free) <= self._problem.n_train:
            self.status |= Status(dependent=self._names(self._dependent(free)))

    def _names(self, columns: Array) -> tuple[str, ...]:
        design, table = self._design, self._data.table
        columns = columns[columns >= design.intercept] - design.intercept
        if not len(columns):
            return ()
        if isinstance(design, AdditiveDesign):
            labels = table.labels
            labels = [labels[design.terms[j].source] for j in design.column_terms]
        else:
            assert isinstance(design, LinearDesign)
            labels = np.array(design.names or table.labels, dtype=object)[design.order].tolist()
        named = (labels[j] if table.names else f"column {labels[j]}" for j in columns)
        return tuple(dict.fromkeys(map(str, named)))

    def _columns(self, chosen: Array) -> Array:
        """A dense copy, on the rows with weight."""
        design = self._design
        if isinstance(design, LinearDesign) and is_chunked(design.x):
            own = chosen[design.intercept :] - design.intercept
            values = (np.asarray(design.x[:, own]) - design.centre[own]) * design.factor[own]
            return np.hstack([np.ones((len(values), int(design.intercept))), values])[self._rows]
        values = design.native().dense_columns(chosen[chosen < design.n_columns])
        exact = [
            design.exact_terms[k] for k in chosen[chosen >= design.n_columns] - design.n_columns
        ]
        if exact:
            values = np.column_stack([values, *(term.knots[term.knot_of] for term in exact)])
        return np.asarray(values[self._rows])

    def _can_copy(self, chosen: Array) -> bool:
        return len(chosen) * self._data.n_rows <= _LARGEST_COPY

    def _run_off(self, free: Array, theta: Array) -> Array:
        """For a loss that is not diagonal. Columns too many to copy are not checked."""
        problem, rows, copies = self._problem, self._rows, len(theta)
        if not self._can_copy(np.tile(free, copies**2)):
            return free[:0]
        eta = self._design.times(theta.T, self._evaluator.threads)
        eta = (eta if self._data.offset is None else eta + self._data.offset)[rows].ravel(order="F")
        response, weights = problem.family.native(self._data.y[rows]), self._data.weights[rows]
        columns = np.kron(np.eye(copies), self._columns(free))
        start = problem.baseline.offset.reshape(copies, -1)[:, rows].ravel()
        hessians = (columns.T @ response.hessian_times(at, weights, columns) for at in (eta, start))
        return np.asarray(free[flat_columns(*hessians).reshape(copies, -1).any(axis=0)])

    def _pushes(self) -> Pushes:
        y, link = self._data.y[self._rows, 0], self._problem.family.link
        return Pushes(y > link.mean(-np.inf), y < link.mean(np.inf))

    def _separating_levels(self) -> Array:
        """The eliminated levels whose rows are all pushed one way. They are too many to copy."""
        design, family = self._design, self._problem.family
        codes = design.level_codes[self._rows]
        if family.is_least_squares:
            return codes[:0]
        if family.is_diagonal:
            kinds = np.transpose(self._pushes())
        else:
            # A level needs a row of each class, or an event.
            outcomes = self._data.response.outcomes[self._rows]
            kinds = outcomes[:, None] == np.arange(family.n_predictors) + family.is_relative
        lacking = np.any([np.bincount(codes, kind) == 0 for kind in kinds.T], axis=0)
        return np.asarray(design.n_dense + np.flatnonzero(lacking & (np.bincount(codes) > 0)))

    def _separating(self, free: Array, theta: Array) -> Array:
        problem, design, rows = self._problem, self._design, self._rows
        y, link, pushes = self._data.y[rows, 0], problem.family.link, self._pushes()
        size = max(1, _LARGEST_COPY // self._data.n_rows)
        alone = []
        for batch in np.split(free, range(size, len(free), size)):
            columns = self._columns(batch)
            alone.append(batch[separate_alone(columns, pushes, intercept=design.intercept)])
        if any(map(len, alone)) or len(alone) > 1 or len(free) == design.intercept + 1:
            return np.concatenate(alone)
        eta = design.times(theta[:, None], self._evaluator.threads)
        means = link.mean(eta if self._data.offset is None else eta + self._data.offset)[rows, 0]
        weights = self._data.weights[rows]
        return np.asarray(free[separate_together(columns, pushes, y - means, means, weights)])

    def _dependent(self, free: Array) -> Array:
        design, data, evaluator = self._design, self._data, self._evaluator
        has_gram = (evaluator.form.uses_grams or design.is_banded) and not design.exact_terms
        if has_gram and is_resolved(evaluator.gram()[free[:, None], free]):
            return free[:0]
        if not self._can_copy(free):
            return free[:0]
        columns = self._columns(free)
        columns *= np.sqrt(data.weights[self._rows] / data.weights.sum())[:, None]
        if not has_gram and is_resolved(columns.T @ columns):
            return free[:0]
        is_single = data.table.values.dtype == np.float32
        precision = float(np.finfo(np.float32 if is_single else np.float64).eps)
        return np.asarray(free[nearly_dependent(columns, self._shifts()[free], precision)])

    def _shifts(self) -> Array:
        """What centring took from each column, on the column's own scale."""
        design = self._design
        if isinstance(design, LinearDesign):
            return np.pad((design.centre * design.factor)[design.order], (int(design.intercept), 0))
        assert isinstance(design, AdditiveDesign)
        terms = [design.terms[j] for j in design.column_terms]
        return np.array([0, *(term.knots.mean() * term.unit for term in terms)])
