"""Versions of a tuned model: with other ties, or with only some of its groups."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing

from multipen._backend.problem import Problem
from multipen._estimators.additive import Additive
from multipen._input.checks import is_integer, require
from multipen._input.feature_groups import UNPENALIZED, column_groups
from multipen._input.interactions import read_interactions
from multipen._input.table import Table, read_table
from multipen._model.additive_design import AdditiveDesign
from multipen._runtime.native import Array
from multipen._tuning.grid import grid_axes
from multipen._tuning.space import free_penalties


def groups_of_columns(model: Any, problem: Problem) -> Array:
    """For each column of the table, its position among the penalized groups."""
    if isinstance(problem.design, AdditiveDesign):
        return problem.design.term_parameters[: problem.data.table.n_columns]
    return column_groups(problem.data.table, model.feature_groups, model.unpenalized)[1]


def _ranges(model: Any, labels: list[Any], before: Array) -> Array:
    """Each group's (low, high) from a `lambda_range` by group; NaN if it has none."""
    ranges = np.full((len(labels), 2), np.nan)
    given = model.lambda_range if isinstance(model.lambda_range, Mapping) else {}
    for label, ends in given.items():
        require(label in labels, "each key of lambda_range", label, f"in {labels}")
        require(np.shape(ends) == (2,), "lambda_range", ends, "(low, high) for each of its groups")
        ranges[before == before[labels.index(label)]] = ends
    return ranges


def _regrouped(model: Any, labels: list[Any], kept: Array, ties: Array) -> Any:
    """A copy with the tuning arguments of the kept groups, which take these ties.

    A free penalty takes all of its groups' grid values and ranges. One that is held stays held.
    """
    other, before = copy(model), free_penalties(model.ties, labels)
    ranges, names = _ranges(model, labels, before)[kept], [labels[j] for j in kept]
    other.ties = free_penalties(np.where(np.equal(*ranges.T), -1 - before[kept], ties), names)
    members = [other.ties == free for free in np.unique(other.ties)]
    if not names:
        other.grid = None
    elif model.grid is not None and not is_integer(model.grid):
        axes = grid_axes(model.grid, before, labels)
        other.grid = [
            np.unique(np.concatenate([axes[k] for k in before[kept][m]])) for m in members
        ]
    if isinstance(model.lambda_range, Mapping):
        ends = [(ranges[m].min(), ranges[m].max()) for m in members]
        bounded = {name: ends[k] for name, k in zip(names, other.ties, strict=True)}
        other.lambda_range = {k: pair for k, pair in bounded.items() if pair[0] > 0} or None
    return other


def _narrow(model: Any, table: Table, labels: list[Any], groups: Array, columns: Array) -> None:
    """Restates the arguments that name columns, for what `take_columns` makes of X."""
    free = (groups[columns] == UNPENALIZED).tolist() or None
    if isinstance(model, Additive):
        knots = model._asked_knots(table)
        model.linear, model.n_knots = free, {new: knots[old] for new, old in enumerate(columns)}
        cycles = {table.positions("cyclic", [k])[0]: v for k, v in (model.cyclic or {}).items()}
        model.cyclic = {new: cycles[old] for new, old in enumerate(columns) if old in cycles}
        place = {old: new for new, old in enumerate(columns)}
        model.interactions = {
            tuple(place[j] for j in pair): counts
            for _, pair, counts in read_interactions(model.interactions, table)
            if set(pair) <= place.keys()
        }
    else:
        members = {labels[g]: groups[columns] == g for g in np.unique(groups[columns]) if g >= 0}
        model.unpenalized, model.feature_groups = free, members or None
    if table.strata:
        model.strata = columns.tolist().index(table.strata.position)
    if table.offset_column:
        model.offset_column = max(len(columns), 1)
    if not len(model.ties):
        model.ties = None


@dataclass(frozen=True)
class Version:
    """The model as given, unless a field says otherwise.

    Groups go by name, since the steps of a Pipeline may give each fold other groups.
    """

    # Each group's free penalty. A group that is not named takes the first.
    ties: dict[Any, int] | None = None
    # The groups that it does without.
    dropped: frozenset[Any] | None = None
    # If given, the only groups that it has.
    kept: frozenset[Any] | None = None

    def build(self, model: Any, problem: Problem) -> tuple[Any, Array | None]:
        """An unfitted model, and the columns of the problem's table that it takes if not all."""
        labels = problem.design.labels
        if self.ties is not None:
            ties = np.array([self.ties.get(label, 0) for label in labels])
            return _regrouped(model, labels, np.arange(len(labels)), ties), None
        wanted = set(labels if self.kept is None else self.kept) - (self.dropped or set())
        kept = np.flatnonzero(
            [{labels[k] for k in needs} <= wanted for needs in problem.design.rests_on]
        )
        if len(kept) == len(labels):
            return copy(model), None
        other = _regrouped(model, labels, kept, free_penalties(model.ties, labels)[kept])
        groups = groups_of_columns(model, problem)
        columns = np.flatnonzero(np.isin(groups, [UNPENALIZED, *kept]))
        _narrow(other, problem.data.table, labels, groups, columns)
        return other, columns


def take_columns(X: Any, table: Table, columns: Array | None) -> Any:
    """From an X like the table's own: these columns of the table, and then any offset column."""
    if columns is None:
        return X
    last = [table.offset_column.position] if table.offset_column else []
    if not len(columns):
        # A model needs a column, and one of zeros leaves it only its intercept.
        offsets = [read_table(_safe_indexing(X, last, axis=1)).values] if last else []
        dense = [part.toarray() if sparse.issparse(part) else part for part in offsets]
        return np.hstack([np.zeros((X.shape[0], 1)), *dense])
    chosen = np.delete(np.arange(table.n_given), last)[columns].tolist() + last
    part = _safe_indexing(X, chosen, axis=1)
    if hasattr(part, "set_axis") and not all(isinstance(name, str) for name in part.columns):
        # A number could be read as a name or as a position, so make the two agree.
        return part.set_axis(range(len(chosen)), axis=1)
    return part
