"""Reads `feature_groups` and `unpenalized`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from multipen._input.checks import dense_array, encode_labels
from multipen._input.table import Table
from multipen._runtime.native import Array

UNPENALIZED = -1


def column_groups(table: Table, feature_groups: Any, unpenalized: Any) -> tuple[list[Any], Array]:
    """The labels of the groups that have a penalized column, and each column's group."""
    size = table.n_columns
    free = table.positions("unpenalized", unpenalized)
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
        given = dense_array("feature_groups", feature_groups)
        if given.shape != (size,):
            raise ValueError(
                f"feature_groups has shape {given.shape}, but X has {size} feature(s); "
                "give a label for each column, or a dict"
            )
        if hasattr(feature_groups, "keys"):
            index = list(feature_groups.keys())
            if index != table.labels and set(index) == set(table.labels):
                raise ValueError(
                    "feature_groups is indexed by X's columns, but in another order; "
                    "pass feature_groups[X.columns]"
                )
        distinct, groups = encode_labels("feature_groups", given)
        labels = distinct.tolist()
    groups[free] = UNPENALIZED
    used = np.flatnonzero(np.bincount(groups + 1, minlength=len(labels) + 1)[1:])
    return [labels[g] for g in used], np.where(groups < 0, groups, np.searchsorted(used, groups))
