"""Reads the pairs of columns that interact."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from multipen._input.checks import check_count, require
from multipen._input.table import Table

# A surface has the square of its margins' knots, and a curve for each level only their number.
_SURFACE_KNOTS, _CURVE_KNOTS = 8, 10
_PAIRS = "a list of pairs of columns, or a dict from such pairs to their knots"


class Interaction(NamedTuple):
    """Any categorical column comes first."""

    name: str
    columns: tuple[int, ...]
    n_knots: tuple[int, ...]


def _is_pair(value: Any) -> bool:
    return isinstance(value, tuple | list | np.ndarray) and np.ndim(value) == 1 and len(value) == 2


def _read(pair: Any, knots: Any, table: Table) -> Interaction:
    require(_is_pair(pair), "interactions", pair, _PAIRS)
    columns = [j for column in pair for j in table.positions("interactions", [column])]
    require(len(set(columns)) == 2, "each of the interactions", pair, "two different predictors")
    categorical = [j in table.categories for j in columns]
    if all(categorical):
        raise ValueError(
            f"the interaction {tuple(pair)!r} has two categorical columns; add a column that joins "
            "their levels instead"
        )
    if knots is None:
        knots = _CURVE_KNOTS if any(categorical) else _SURFACE_KNOTS
    counts = list(knots) if _is_pair(knots) else [knots, knots]
    counts = [check_count(f"the knots of {tuple(pair)!r}", count, 3) for count in counts]
    name = ":".join(str(table.labels[j]) for j in columns)
    order = slice(None, None, -1 if categorical[1] else 1)
    return Interaction(name, tuple(columns[order]), tuple(counts[order]))


def read_interactions(interactions: Any, table: Table) -> list[Interaction]:
    if interactions is None:
        return []
    listed = isinstance(interactions, Mapping | list | tuple | np.ndarray)
    require(listed, "interactions", interactions, _PAIRS)
    sized = isinstance(interactions, Mapping)
    found = [_read(pair, interactions[pair] if sized else None, table) for pair in interactions]
    distinct = {frozenset(interaction.columns) for interaction in found}
    require(len(distinct) == len(found), "interactions", interactions, "free of repeated pairs")
    return found
