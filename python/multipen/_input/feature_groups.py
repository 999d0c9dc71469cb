"""Reads `feature_groups` and `unpenalized`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from multipen._input.checks import dense_array, encode_labels, require
from multipen._input.table import Table
from multipen._runtime.native import Array

UNPENALIZED = -1
# ColumnTransformer writes this between a transformer's name and a column's.
_PREFIX_END = "__"


def _by_name(table: Table, rule: Any, free: list[int]) -> list[Any]:
    """Each column's label, from "prefix" or from a function of its name."""
    if isinstance(rule, str):
        require(rule == "prefix", "feature_groups", rule, '"prefix", a function, labels or a dict')
    if table.names is None:
        raise ValueError(
            "feature_groups goes by the columns' names, and X has none; pass a data frame, or in "
            'a Pipeline call set_output(transform="pandas")'
        )
    if callable(rule):
        # A column with no penalty needs no group, so it borrows that of one that has.
        skipped = set(free)
        found = {j: rule(name) for j, name in enumerate(table.names) if j not in skipped}
        spare = next(iter(found.values()), 0)
        return [found.get(j, spare) for j in range(table.n_columns)]
    if not any(_PREFIX_END in str(name) for name in table.names):
        raise ValueError(
            f'feature_groups="prefix" takes the part of a name before "{_PREFIX_END}", but the '
            f"names are like {table.names[0]!r}; keep verbose_feature_names_out=True and call "
            'set_output(transform="pandas"), or pass a function of the name'
        )
    return [str(name).partition(_PREFIX_END)[0] for name in table.names]


def _require_column_order(table: Table, index: list[Any]) -> None:
    """A Series of labels goes by position, so an index of column names must agree with that."""
    if index == table.labels or set(index).isdisjoint(table.labels):
        return
    if set(index) == set(table.labels):
        raise ValueError(
            "feature_groups is indexed by X's columns, but in another order; "
            "pass feature_groups[X.columns]"
        )
    if odd := [key for key in index if isinstance(key, str) and key not in table.labels]:
        raise ValueError(f"feature_groups is indexed by X's columns, but X has no {odd[0]!r}")


def column_groups(table: Table, feature_groups: Any, unpenalized: Any) -> tuple[list[Any], Array]:
    """The labels of the groups that have a penalized column, and each column's group."""
    size = table.n_columns
    free = table.free_positions("unpenalized", unpenalized)
    labels: list[Any] = [0]
    groups = np.zeros(size, dtype=np.int64)
    if isinstance(feature_groups, Mapping):
        labels = list(feature_groups)
        groups[:] = UNPENALIZED
        for g, (label, columns) in enumerate(feature_groups.items()):
            positions = table.positions(f"feature_groups[{label!r}]", columns)
            if taken := [table.labels[j] for j in positions if groups[j] != UNPENALIZED]:
                raise ValueError(f"feature_groups puts column {taken[0]!r} in two groups")
            groups[positions] = g
        if (left := np.setdiff1d(np.flatnonzero(groups < 0), free)).size:
            raise ValueError(
                f"feature_groups leaves out column {table.labels[left[0]]!r}; "
                "put it in a group, or in unpenalized"
            )
    elif feature_groups is not None:
        if callable(feature_groups) or isinstance(feature_groups, str):
            feature_groups = _by_name(table, feature_groups, free)
        given = dense_array("feature_groups", feature_groups)
        if given.shape == (table.n_given,):
            given = np.asarray(table.per_column(given), given.dtype)
        if given.shape != (size,):
            raise ValueError(
                f"feature_groups has shape {given.shape}, but X has {size} feature(s); "
                "give a label for each column, or a dict"
            )
        if hasattr(feature_groups, "keys"):
            _require_column_order(table, table.per_column(list(feature_groups.keys())))
        distinct, groups = encode_labels("feature_groups", given)
        labels = distinct.tolist()
    groups[free] = UNPENALIZED
    used = np.flatnonzero(np.bincount(groups + 1, minlength=len(labels) + 1)[1:])
    return [labels[g] for g in used], np.where(groups < 0, groups, np.searchsorted(used, groups))
