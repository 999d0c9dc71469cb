"""Versions of a tuned model: with other ties, or with only some of its groups."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from multipen._backend.problem import Problem
from multipen._estimators.additive import Additive
from multipen._input.checks import is_integer
from multipen._input.feature_groups import UNPENALIZED, column_groups
from multipen._input.table import Table
from multipen._model.additive_design import AdditiveDesign
from multipen._runtime.native import Array
from multipen._tuning.grid import grid_axes
from multipen._tuning.space import free_penalties


def groups_of_columns(model: Any, problem: Problem) -> Array:
    """For each column of the table, its position among the penalized groups."""
    if isinstance(problem.design, AdditiveDesign):
        return problem.design.term_parameters
    return column_groups(problem.data.table, model.feature_groups, model.unpenalized)[1]


def _regrouped(model: Any, labels: list[Any], kept: Array, ties: Array) -> Any:
    """A copy with the tuning arguments of the kept groups, which take these ties.

    A free penalty takes all of its groups' grid values.
    """
    other = copy(model)
    other.ties = free_penalties(ties, [labels[j] for j in kept]) if len(kept) else None
    if not len(kept):
        other.grid = None
    elif model.grid is not None and not is_integer(model.grid):
        before = free_penalties(model.ties, labels)
        axes = grid_axes(model.grid, before, labels)
        other.grid = [
            np.unique(np.concatenate([axes[k] for k in before[kept][other.ties == free]]))
            for free in range(other.ties.max() + 1)
        ]
    if isinstance(model.lambda_range, Mapping):
        names = {labels[j] for j in kept}
        other.lambda_range = {k: v for k, v in model.lambda_range.items() if k in names} or None
    return other


def _narrow(model: Any, table: Table, labels: list[Any], groups: Array, columns: Array) -> None:
    """Restates the arguments that name columns, for a table with only these columns."""
    free = (groups[columns] == UNPENALIZED).tolist() or None
    if not isinstance(model, Additive):
        model.unpenalized = free
        members = {labels[g]: groups[columns] == g for g in np.unique(groups[columns]) if g >= 0}
        model.feature_groups = members or None
        return
    model.linear = free
    knots = model.n_knots
    if isinstance(knots, Mapping):
        given = dict(zip(table.positions("n_knots", knots), knots.values(), strict=True))
        model.n_knots = {new: given[old] for new, old in enumerate(columns) if old in given}
    elif np.ndim(knots):
        model.n_knots = [list(knots)[j] for j in columns] or {}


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
        kept = np.flatnonzero([label in wanted for label in labels])
        if len(kept) == len(labels):
            return copy(model), None
        other = _regrouped(model, labels, kept, free_penalties(model.ties, labels)[kept])
        groups = groups_of_columns(model, problem)
        columns = np.flatnonzero(np.isin(groups, [UNPENALIZED, *kept]))
        _narrow(other, problem.data.table, labels, groups, columns)
        return other, columns


def take_columns(X: Any, columns: Array | None) -> Any:
    if columns is None:
        return X
    if not len(columns):
        # A model needs a column, and this one leaves it only its intercept.
        return np.zeros((X.shape[0], 1))
    part = _safe_indexing(X, columns.tolist(), axis=1)
    if hasattr(part, "set_axis") and not all(isinstance(name, str) for name in part.columns):
        # A number could be read as a name or as a position, so make the two agree.
        return part.set_axis(range(len(columns)), axis=1)
    return part
