"""Small tables that print as text, show as HTML in notebooks, and convert to data frames."""

from dataclasses import dataclass
from html import escape
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from multipen._input.checks import is_integer, require
from multipen._model.families import FAMILIES


def _cell(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float | np.floating) else str(value)


@dataclass(frozen=True, repr=False)
class Summary:
    """A titled table, with notes below it.

    Attributes
    ----------
    title : str
    columns : dict
        From each heading to its values.
    notes : list of str
    """

    title: str
    columns: dict[str, list[Any]]
    notes: list[str]

    def to_frame(self, backend: Any = "pandas") -> Any:
        """The table as a "pandas" or "polars" data frame."""
        return nw.from_dict(self.columns, backend=backend).to_native()

    def __repr__(self) -> str:
        aligned = []
        for heading, values in self.columns.items():
            cells = [heading, *map(_cell, values)]
            justify = str.ljust if all(isinstance(v, str) for v in values) else str.rjust
            aligned.append([justify(cell, max(map(len, cells))) for cell in cells])
        rows = ["  ".join(row).rstrip() for row in zip(*aligned, strict=True)]
        return "\n".join([self.title, *rows, *self.notes])

    def _repr_html_(self) -> str:
        def row(tag: str, values: Any) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(_cell(v))}</{tag}>' for v in values)}</tr>"

        body = "".join(row("td", values) for values in zip(*self.columns.values(), strict=True))
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        caption = f"<caption>{escape(self.title)}</caption>"
        return f"<table>{caption}{row('th', self.columns)}{body}</table>{notes}"


def model_summary(model: Any, columns_for: Any, target: int | None) -> Summary:
    """A fitted model's table, made by `columns_for(pick)`, where `pick` takes a target's row."""
    model._require_fitted()
    count = len(np.atleast_2d(model.coef_))
    known = target is None or (is_integer(target) and 0 <= target < count)
    require(known, "target", target, f"None, or an integer from 0 to {count - 1}")
    if model.coef_.ndim == 1:
        columns = columns_for(lambda values: values)
    else:
        targets = range(count) if target is None else [target]
        tables = [columns_for(lambda values, t=t: values[t]) for t in targets]
        size = len(next(iter(tables[0].values())))
        columns = {"target": [t for t in targets for _ in range(size)]}
        columns |= {key: [v for table in tables for v in table[key]] for key in tables[0]}
    notes = []
    if hasattr(model, "cv_loss_"):
        measure = FAMILIES[model.family_].loss_name
        how = "grid" if model.on_grid_ else f"gradient, spread {np.mean(model.spread_):.3g}"
        notes.append(f"Validation {measure} {np.mean(model.cv_loss_):.5g}; tuned by {how}.")
    title = f"{type(model).__name__}: {model.n_samples_} rows, {model.n_features_in_} columns"
    return Summary(title, columns, notes)


LIMIT_NAMES = {-1: "lower", 0: "", 1: "upper"}


def linear_summary(model: Any, target: int | None) -> Summary:
    def columns(pick: Any) -> dict[str, list[Any]]:
        groups = model.coef_groups_ + 1
        size = len(model.feature_groups_) + 1
        nonzero = np.bincount(groups[pick(model.coef_) != 0], minlength=size)
        return {
            "group": [str(label) for label in model.feature_groups_],
            "size": np.bincount(groups, minlength=size)[1:].tolist(),
            "penalty": pick(model.lambdas_).tolist(),
            "df": pick(model.edf_).round(2).tolist(),
            "non-zero": nonzero[1:].tolist(),
            "at limit": [LIMIT_NAMES[limit] for limit in pick(model.at_limit_)],
        }

    return model_summary(model, columns, target)


def additive_summary(model: Any, target: int | None) -> Summary:
    def columns(pick: Any) -> dict[str, list[Any]]:
        edf = pick(model.edf_)
        limits = pick(getattr(model, "at_limit_", 0 * model.lambdas_))
        return {
            "term": [str(name) for name in model.term_names_],
            "kind": list(model.term_kinds_),
            "knots": [len(knots) for knots in model.knots_],
            "penalty": np.r_[pick(model.lambdas_), 0][model.term_groups_].tolist(),
            "df": edf.round(2).tolist(),
            "at limit": [LIMIT_NAMES[limit] for limit in np.r_[limits, 0][model.term_groups_]],
            "remark": [
                term.remark(df) for term, df in zip(model._fitted_terms(), edf, strict=True)
            ],
        }

    return model_summary(model, columns, target)
