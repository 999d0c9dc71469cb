"""Small tables that print as text, show as HTML in notebooks, and convert to data frames."""

from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from textwrap import fill
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from multipen._estimators.effects import line_slopes
from multipen._estimators.fit_notes import fit_notes
from multipen._input.checks import is_integer, require
from multipen._model.families import FAMILIES
from multipen._model.terms.line import Line
from multipen._runtime.native import Array

_Columns = dict[str, list[Any]]
# Notes are wrapped to this many characters.
_WIDTH = 96
# A longer table prints only its first rows. It is pandas' own limit.
_MOST_PRINTED_ROWS = 60
# Targets are listed one by one if that takes at most this many rows, which leaves a screen's rest
# for the notes.
_MOST_ROWS_BY_TARGET = 24
_LIMITS = {-1: "lower", 0: "", 1: "upper"}
_MEANINGS = {
    "signal share": "the part of the fitted signal's variance; group_importance tests it on new "
    "rows",
    "known to": "the factor by which one standard error would move the penalty",
    "df": "the degrees of freedom spent, which noise uses up too",
    "at limit": "the penalty is at this end of its range",
    "slope": "that of a linear term, for a unit of its column",
    "std error": "the slope's posterior deviation at these penalties",
}


def _cell(value: Any) -> str:
    if not isinstance(value, float | np.floating):
        return str(value)
    return "" if np.isnan(value) else f"{value:.4g}"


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

    def _printed(self) -> tuple[_Columns, list[str]]:
        left_out = max(map(len, self.columns.values()), default=0) - _MOST_PRINTED_ROWS
        columns = {heading: values[:_MOST_PRINTED_ROWS] for heading, values in self.columns.items()}
        return columns, [f"... and {left_out} more, in to_frame()."] * (left_out > 0) + self.notes

    def __repr__(self) -> str:
        columns, notes = self._printed()
        aligned = []
        for heading, values in columns.items():
            cells = [heading, *map(_cell, values)]
            justify = str.ljust if all(isinstance(v, str) for v in values) else str.rjust
            aligned.append([justify(cell, max(map(len, cells))) for cell in cells])
        rows = ["  ".join(row).rstrip() for row in zip(*aligned, strict=True)]
        return "\n".join(
            [self.title, *rows, *(fill(note, _WIDTH, subsequent_indent="  ") for note in notes)]
        )

    def _repr_html_(self) -> str:
        def row(tag: str, values: Any) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(_cell(v))}</{tag}>' for v in values)}</tr>"

        columns, notes = self._printed()
        body = "".join(row("td", values) for values in zip(*columns.values(), strict=True))
        below = "".join(f"<p>{escape(note)}</p>" for note in notes)
        caption = f"<caption>{escape(self.title)}</caption>"
        return f"<table>{caption}{row('th', self.columns)}{body}</table>{below}"


def _factor(error: float) -> str:
    """A standard error of log λ, as a factor of λ."""
    if not np.isfinite(error):
        return "" if np.isnan(error) else "unbounded"
    return f"×{np.exp(error):.{1 if error < np.log(10) else 0}f}"


def _commonest(words: Array) -> list[str]:
    """For each column: its most frequent word other than "", and how many rows have it."""
    found = []
    for column in words.T:
        distinct, counts = np.unique(column[column != ""], return_counts=True)
        found.append(f"{distinct[counts.argmax()]} ({counts.max()})" if counts.size else "")
    return found


def _over_targets(values: dict[str, Array]) -> dict[str, Any]:
    """A row for each group, from values by target and group."""
    columns: dict[str, Any] = {}
    for heading, by_target in values.items():
        if by_target.dtype.kind == "U":
            columns[heading] = _commonest(by_target)
            continue
        # These are values that some target has, so they hold for infinities and counts too.
        low, columns[heading], high = np.quantile(by_target, [0.1, 0.5, 0.9], 0, method="nearest")
        if heading == "penalty" and (low < high).any():
            columns |= {"penalty 10%": low, "penalty 90%": high}
    return columns


def _is_empty(values: list[Any]) -> bool:
    return all(value == "" or value != value for value in values)


def _summary(model: Any, target: int | None, fixed: _Columns, values: dict[str, Array]) -> Summary:
    """`fixed` has the columns that all targets share, and `values` the others, by target."""
    count, size = values["penalty"].shape
    known = target is None or (is_integer(target) and 0 <= target < count)
    require(known, "target", target, f"None, or an integer from 0 to {count - 1}")
    title = f"{type(model).__name__}: {model.n_samples_} rows, {model.n_features_in_} columns"
    targets = np.arange(count) if target is None else np.array([target])
    notes = []
    if len(targets) > 1 and len(targets) * size > _MOST_ROWS_BY_TARGET:
        title += f", {count} targets"
        table = fixed | _over_targets(values)
        notes.append(
            "Numbers are medians over the targets, and a count in brackets is of targets. "
            "summary(target=...) shows one."
        )
    else:
        table = {"target": np.repeat(targets, size)} if model.lambdas_.ndim == 2 else {}
        table |= {heading: column * len(targets) for heading, column in fixed.items()}
        table |= {heading: by_target[targets].ravel() for heading, by_target in values.items()}
    columns = {heading: np.asarray(column).tolist() for heading, column in table.items()}
    columns["known to"] = list(map(_factor, columns["known to"]))
    kept = {*fixed, "penalty"}
    columns = {h: column for h, column in columns.items() if h in kept or not _is_empty(column)}
    notes += [f"{heading}: {_MEANINGS[heading]}." for heading in columns if heading in _MEANINGS]
    if hasattr(model, "term_names_"):
        notes += fit_notes(model, targets)
    if hasattr(model, "cv_loss_"):
        loss = np.broadcast_to(model.cv_loss_, count)[targets].mean()
        notes.append(
            f"Validation {FAMILIES[model.family_].loss_name} {loss:.5g}, on the rows that chose "
            "the penalties; tuning_cost gives it on new rows."
        )
    return Summary(title, columns, notes)


def _by_target(model: Any, name: str, like: Array, missing: float = np.nan) -> Array:
    """A fitted attribute with a first axis of targets. Models that are not tuned lack some."""
    return np.broadcast_to(getattr(model, name, missing), np.atleast_2d(like).shape)


def acting_penalties(model: Any) -> Array:
    """A mask of a fitted model's penalties, without those of terms that can only be lines."""
    acts = np.ones(len(model.feature_groups_) + 1, dtype=bool)
    if hasattr(model, "term_groups_"):
        acts[model.term_groups_[np.array(model.term_kinds_) == Line.kind]] = False
        for j, margins in enumerate(model.margins_, model._n_predictors):
            own = [model.term_groups_[j], model.second_groups_[j]]
            acts[own] = [kind != Line.kind for kind, *_ in margins]
    return acts[:-1]


def _fit_columns(model: Any, of_rows: Callable[[Array, float], Array]) -> dict[str, Array]:
    """`of_rows(values, filler)` turns values by penalty into values by row of the table."""
    limits = of_rows(_by_target(model, "at_limit_", model.lambdas_, 0), 0)
    return {
        "signal share": _by_target(model, "signal_shares_", model.edf_).round(3),
        "penalty": of_rows(np.atleast_2d(model.lambdas_), 0),
        "known to": of_rows(_by_target(model, "log_lambda_std_", model.lambdas_), np.nan),
        "df": np.atleast_2d(model.edf_).round(2),
        "at limit": np.vectorize(_LIMITS.get, otypes=[str])(limits),
    }


def linear_summary(model: Any, target: int | None) -> Summary:
    model._require_fitted()
    size, groups = len(model.feature_groups_), model.coef_groups_ + 1
    sizes = np.bincount(groups, minlength=size + 1)[1:]
    values = _fit_columns(model, lambda values, filler: values)
    nonzero = np.array(
        [
            np.bincount(groups[coef != 0], minlength=size + 1)[1:]
            for coef in np.atleast_2d(model.coef_)
        ]
    )
    if model.lambdas_.ndim == 1:
        # Several classes are one target, which uses a column if any of them does.
        used = np.atleast_2d(model.coef_).any(axis=0)
        nonzero = np.bincount(groups[used], minlength=size + 1)[None, 1:]
    if (nonzero < sizes).any():
        values["non-zero"] = nonzero
    fixed: _Columns = {"group": list(map(str, model.feature_groups_)), "size": sizes.tolist()}
    return _summary(model, target, fixed, values)


def additive_summary(model: Any, target: int | None) -> Summary:
    model._require_fitted()

    def of_terms(values: Array, filler: float) -> Array:
        values = np.where(acting_penalties(model), values, filler)
        return np.column_stack([values, np.full(len(values), filler)])[:, model.term_groups_]

    terms, edf = model._fitted_terms(), np.atleast_2d(model.edf_)
    remarks = [[term.remark(df) for term, df in zip(terms, row, strict=True)] for row in edf]
    fixed: _Columns = {
        "term": list(map(str, model.term_names_)),
        "kind": list(model.term_kinds_),
        "knots": list(map(len, model.knots_)),
    }
    values = _fit_columns(model, of_terms)
    further = {"second penalty": model.second_groups_, "line penalty": model.line_groups_}
    for heading, groups in further.items():
        if (groups >= 0).any():
            penalties = np.where(acting_penalties(model), np.atleast_2d(model.lambdas_), 0)
            values[heading] = np.where(groups >= 0, penalties[:, groups], 0)
    # Several classes have a slope each, which `coef_table` lists.
    if model.family_ != "multinomial":
        values["slope"], values["std error"] = line_slopes(model)
    return _summary(model, target, fixed, values | {"remark": np.array(remarks)})
