"""What a fit learns of X's columns, and the reading of a new X against that."""

from itertools import zip_longest
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from multipen._estimators.warn import warn_about_new_levels
from multipen._input.data import Data
from multipen._input.frames import as_frame
from multipen._input.levels import plain
from multipen._input.offsets import split_offset
from multipen._input.survival import without_strata
from multipen._input.table import Strata, Table, read_table


def column_state(data: Data) -> dict[str, Any]:
    """The fitted attributes. Their keys are positions among the columns that are not the offset."""
    table = data.table
    names = table.given_names
    state = {
        "n_features_in_": table.n_given,
        "categories_": table.categories,
        "level_shares_": data.level_shares,
        "time_columns_": table.times,
        "offset_position_": table.offset_column and table.offset_column.position,
        "other_names_in_": None,
    }
    if names is not None and isinstance(names[0], str):
        state["feature_names_in_"] = np.array(names, dtype=object)
    elif names is not None:
        # scikit-learn keeps names only if they are strings, which wavelengths and years are not.
        state["other_names_in_"] = list(map(plain, names))
    return state


def _require_same_names(known: list[Any], names: list[Any]) -> None:
    for theirs, ours in zip_longest(map(plain, names), known):
        if theirs != ours and str(theirs) != str(ours):
            raise ValueError(
                "The feature names should match those that were passed during fit, in order; "
                f"X has {theirs!r} in place of {ours!r}"
            )


def _check_names(model: Any, X: Any, names: list[Any] | None) -> None:
    strings = getattr(model, "feature_names_in_", None)
    known = model.other_names_in_ if strings is None else strings.tolist()
    if known == names:
        return
    if names is not None or (strings is not None and np.ndim(X) == 2):
        # It warns if only one side has names that are strings, and words most errors.
        validate_data(model, X, reset=False, skip_check_array=True)
    if known is None or names is None:
        return
    # A frame that was made from an array has positions for names, which say nothing.
    if list(range(len(known))) not in (known, names) or set(known) == set(names):
        _require_same_names(known, names)


def _require_same_times(model: Any, table: Table) -> None:
    for j in sorted(table.times.keys() | model.time_columns_.keys()):
        given, fitted = (times.get(j, "numbers") for times in (table.times, model.time_columns_))
        if given != fitted:
            raise ValueError(
                f"column {table.labels[j]!r} holds {given}, but was fitted with {fitted}"
            )


def fitted_strata(model: Any) -> Strata | None:
    if getattr(model, "strata_", None) is None:
        return None
    return Strata(model.strata_position_, model.strata_, model.strata_are_categories_)


def with_strata_levels(
    categories: dict[int, list[Any]], strata: Strata | None
) -> dict[int, list[Any]]:
    return categories | (
        {strata.position: strata.levels} if strata and strata.is_categorical else {}
    )


def read_columns(
    model: Any, X: Any, offset: Any, categories: dict[int, list[Any]]
) -> tuple[Table, Any]:
    """A new X without any offset column, and the offset: that column, or else the argument."""
    frame = as_frame(X)
    _check_names(model, X, None if frame is None else frame.columns)
    position = model.offset_position_
    if position is not None:
        categories = {j + (j >= position): levels for j, levels in categories.items()}
    table = read_table(X, categories)
    if table.n_columns != model.n_features_in_:
        raise ValueError(
            f"X has {table.n_columns} features, but {type(model).__name__} "
            f"is expecting {model.n_features_in_} features as input"
        )
    if position is not None:
        table, offset = split_offset(table, position, offset)
    # An array of numbers may stand for days.
    if frame is not None or table.times:
        _require_same_times(model, table)
    return table, offset


def read_new(model: Any, X: Any, offset: Any) -> tuple[Table, Any]:
    """As `read_columns`, without any strata. It warns of new levels."""
    strata = fitted_strata(model)
    table, offset = read_columns(model, X, offset, with_strata_levels(model.categories_, strata))
    table = without_strata(table, strata) if strata else table
    if table.new_levels:
        warn_about_new_levels({table.labels[j]: new for j, new in table.new_levels.items()})
    return table, offset
