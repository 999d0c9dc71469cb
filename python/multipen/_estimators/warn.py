"""The one place where a status becomes warnings."""

import warnings
from collections.abc import Sequence
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack
from typing import Any, NamedTuple, Self

from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from multipen._backend.forms import Form, choose_form
from multipen._backend.problem import Problem
from multipen._backend.status import Status

_MOST_LISTED = 8
_SEPARATED = {
    "binomial": "the classes",
    "multinomial": "the classes",
    "proportion": "some proportions of 0 or 1",
    "cox": "the events from the rows at risk",
}


def _listed(values: Sequence[Any]) -> str:
    shown = ", ".join(map(repr, values[:_MOST_LISTED]))
    return shown + f" and {len(values) - _MOST_LISTED} more" * (len(values) > _MOST_LISTED)


class Circumstances(NamedTuple):
    """What the warnings say of a problem. It is small, so a pickle can keep it without the rows."""

    n_train: int
    tol: float
    family: str
    form: Form
    has_exact_terms: bool

    @classmethod
    def of(cls, problem: Problem) -> Self:
        family, exact = problem.family, bool(problem.design.exact_terms)
        name = family.core_name or family.name
        return cls(problem.n_train, problem.settings.tol, name, choose_form(problem), exact)


def _shortfall(gap: float, problem: Circumstances) -> str:
    """Only linear models have a duality gap, and a `max_iter` that the user can set."""
    if problem.form in (Form.GRAM_NET, Form.ROW_NET, Form.ITERATIVE):
        return (
            f"the solver stopped short, at a relative duality gap of {gap:.2g} "
            f"(tol={problem.tol:g}); raise max_iter, or the penalties"
        )
    fewer_knots = ", or give n_knots a number" * problem.has_exact_terms
    return (
        f"the solver stopped short, with a relative error of about {gap:.2g} in its objective; "
        f"raise the penalties{fewer_knots}"
    )


def warn_about_new_levels(by_column: dict[Any, list[Any]]) -> None:
    """The warnings point at the first line outside this package."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    depth = len(list(takewhile(lambda name: name.partition(".")[0] == "multipen", modules)))
    for column, levels in by_column.items():
        message = (
            f"column {column!r} has levels that the fit did not see: {_listed(levels)}. They are "
            "predicted with the column's mean effect over the training rows"
        )
        warnings.warn(message, UserWarning, stacklevel=depth + 1)


def warn_about(status: Status, problem: Circumstances) -> None:
    """Call this from the public method itself, so that warnings point at the user's line."""
    found: list[tuple[str, type[Warning]]] = []
    tol = problem.tol
    if status.undetermined:
        message = (
            f"{problem.n_train} rows are too few for the coefficients that have no penalty, so "
            "this fit is one of many; raise the penalties, or use fewer columns"
        )
        found.append((message, UserWarning))
    if status.separating:
        what = _SEPARATED.get(problem.family, "some zero counts")
        message = (
            f"the unpenalized part of the model separates {what}, through "
            f"{_listed(status.separating)}, so no finite fit exists and those coefficients are "
            "arbitrarily large; give those columns a positive penalty, or merge rare levels"
        )
        found.append((message, ConvergenceWarning))
    elif status.gap > tol:
        found.append((_shortfall(status.gap, problem), ConvergenceWarning))
    if status.dependent:
        message = (
            f"the unpenalized columns {_listed(status.dependent)} are nearly dependent, beyond "
            "what the solver can resolve, so the fit may leave out part of what they explain; "
            "centre or orthogonalize them, drop some, or give them a positive penalty"
        )
        found.append((message, LinAlgWarning))
    if status.search_stopped_short:
        message = "the search for the penalties did not converge; lower spread, or tie some groups"
        found.append((message, ConvergenceWarning))
    if status.unsolved[0]:
        message = (
            f"{status.unsolved[0]} of {status.unsolved[1]} candidates cannot be solved: their "
            "penalties are too small to determine a fit from the training rows. Their loss is "
            "infinite"
        )
        found.append((message, FitFailedWarning))
    if status.held_back:
        message = (
            f"the best penalty lies beyond lambda_range for {list(status.held_back)}; "
            "widen the range"
        )
        found.append((message, UserWarning))
    for message, category in found:
        warnings.warn(message, category, stacklevel=3)
