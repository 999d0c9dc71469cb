"""A fitted model's coefficients as a table."""

from collections.abc import Callable
from typing import Any

import numpy as np

from multipen._estimators.effects import term_effects
from multipen._estimators.summary import Summary
from multipen._input.checks import is_integer, require
from multipen._input.table import level_name
from multipen._model.terms.category import Category
from multipen._model.terms.line import Line

_Columns = dict[str, list[Any]]
# The group of a coefficient that has no penalty. It comes last, so that -1 picks it.
_NO_GROUP = "unpenalized"
_STANDARDIZED = "standardized: the coefficient times its column's standard deviation."
_POSTERIOR = "std error: the posterior deviation at these penalties, as for the bands."
_CENTRED = "A level's coefficient is its difference from the mean over the training rows."


def _table(
    model: Any, target: int | None, columns_for: Callable[[Any], _Columns], notes: list[str]
) -> Summary:
    """`columns_for(t)` is given what picks one target from the fitted attributes."""
    count = len(np.atleast_2d(model.coef_))
    known = target is None or (is_integer(target) and 0 <= target < count)
    require(known, "target", target, f"None, or an integer from 0 to {count - 1}")
    if model.coef_.ndim == 1:
        columns = columns_for(())
    else:
        tables = {t: columns_for(t) for t in (range(count) if target is None else [target])}
        rows = [t for t, table in tables.items() for _ in table["name"]]
        is_by_class = hasattr(model, "classes_")
        columns = {"class": model.classes_[rows].tolist()} if is_by_class else {"target": rows}
        for table in tables.values():
            for heading, values in table.items():
                columns.setdefault(heading, []).extend(values)
    return Summary(f"{type(model).__name__}: coefficients", columns, notes)


def linear_coef_table(model: Any, target: int | None) -> Summary:
    model._require_fitted()
    groups = [*map(str, model.feature_groups_), _NO_GROUP]
    positions = (j for j in range(model.n_features_in_) if j != model.offset_position_)
    names = model.coef_names_ or list(positions)

    def columns(t: Any) -> _Columns:
        return {
            "name": list(map(str, names)),
            "group": [groups[g] for g in model.coef_groups_],
            "coef": model.coef_[t].tolist(),
            "standardized": (model.coef_[t] * model.coef_deviations_).tolist(),
        }

    return _table(model, target, columns, [_STANDARDIZED])


def additive_coef_table(model: Any, target: int | None) -> Summary:
    model._require_fitted()
    groups = [*map(str, model.feature_groups_), _NO_GROUP]

    def columns(t: Any) -> _Columns:
        table: _Columns = {h: [] for h in ("name", "group", "coef", "standardized", "std error")}
        for j, coefs, errors in term_effects(model, t, (Line.kind, Category.kind)):
            name = model.term_names_[j]
            if model.term_kinds_[j] == Line.kind:
                names, standardized = [str(name)], np.sign(coefs) * model.term_deviations_[t][j]
            else:
                names = [level_name(name, level) for level in model.categories_[j]]
                shares = model.level_shares_[j]
                standardized = coefs * np.sqrt(shares * np.maximum(1 - shares, 0))
            table["name"] += names
            table["group"] += [groups[model.term_groups_[j]]] * len(names)
            table["coef"] += coefs.tolist()
            table["standardized"] += standardized.tolist()
            table["std error"] += errors.tolist()
        return table

    notes = [_STANDARDIZED, _POSTERIOR] + [_CENTRED] * bool(model.categories_)
    return _table(model, target, columns, notes)
