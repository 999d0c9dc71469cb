"""Finds a marginal likelihood for a linear model whose own solver has none."""

from dataclasses import replace

import numpy as np

from multipen._backend.evaluator import Evaluator
from multipen._backend.expansion import Expanded
from multipen._backend.problem import Problem
from multipen._input.responses import read_targets
from multipen._input.splits import no_splits
from multipen._model.families import FAMILIES
from multipen._model.linear_design import LinearDesign
from multipen._model.penalty import Settings

# A sample has at most this many rows, whose factorisation costs little beside any search that
# needs it. Its kernels, one for each group, have at most the second number of entries in all.
_SAMPLE_ROWS = 500
_SAMPLE_KERNEL_ENTRIES = 5e7


def _sample(problem: Problem) -> Problem:
    """Evenly spaced rows, with equal shares of each class."""
    data, design = problem.data, problem.design
    assert isinstance(design, LinearDesign)
    rows = np.flatnonzero(data.weights)
    rows = (
        rows[np.argsort(data.response.outcomes[rows], kind="stable")]
        if not problem.family.is_least_squares
        else rows
    )
    size = min(len(rows), _SAMPLE_ROWS, int(np.sqrt(_SAMPLE_KERNEL_ENTRIES / len(design.labels))))
    rows = np.sort(rows[np.linspace(0, len(rows) - 1, size).round().astype(np.int64)])
    if (labels := data.response.balance) is not None:
        # A rare class, or rare events, may fall between them.
        counted = np.flatnonzero(data.weights)
        distinct, firsts = np.unique(labels[counted], return_index=True)
        rows = np.union1d(rows, counted[firsts[~np.isin(distinct, labels[rows])]])
    some = design.of_rows(rows)
    data = replace(data.of_rows(rows), table=replace(data.table, values=some.x))
    return problem.on_sample(data, some)


def ridge_likelihood(evaluator: Evaluator) -> Evaluator:
    """The evaluator of the ridge model on the same columns.

    Where factorising that would cost far more than the model's own fits, it is on a sample of the
    rows. That estimates the same prior variances, less closely.
    """
    if evaluator.has_evidence:
        return evaluator
    if isinstance(evaluator, Expanded):
        return evaluator.as_ridge()
    problem = evaluator.problem
    if evaluator.form.uses_grams:
        return evaluator.with_changes(settings=Settings())
    problem = replace(problem, settings=Settings(), splits=no_splits(problem.data.n_rows))
    n_rows, n_columns = problem.n_train, problem.design.n_dense
    # An elastic net's own fits cost about as much as its columns' Gram matrix, or less if wide.
    if min(n_rows, n_columns) <= _SAMPLE_ROWS or n_rows >= 10 * n_columns:
        whole = Evaluator(problem)
        if whole.has_evidence:
            return whole
    return Evaluator(_sample(problem))


def indicator_likelihood(evaluator: Evaluator) -> Evaluator:
    """The evaluator of least squares on the indicators of a multinomial model's classes."""
    data = evaluator.problem.data
    indicators = np.eye(evaluator.family.n_predictors)[data.response.outcomes]
    return evaluator.with_changes(
        data=replace(data, response=read_targets(indicators)),
        family=FAMILIES["gaussian"],
        splits=no_splits(data.n_rows),
    )
