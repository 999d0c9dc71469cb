"""The one place where a status becomes warnings."""

import warnings

from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from multipen._backend.problem import Problem
from multipen._backend.status import Status


def warn_about(status: Status, problem: Problem) -> None:
    """Call this from the public method itself, so that warnings point at the user's line."""
    found: list[tuple[str, type[Warning]]] = []
    tol = problem.settings.tol
    if status.undetermined:
        message = (
            f"{problem.n_train} rows are too few for the coefficients that have no penalty, so "
            "this fit is one of many; raise the penalties, or use fewer columns"
        )
        found.append((message, UserWarning))
    if status.separated:
        message = (
            "the unpenalized part of the model separates the classes, so no finite fit exists and "
            "its coefficients are arbitrarily large; give those columns a positive penalty"
        )
        found.append((message, ConvergenceWarning))
    elif status.gap > tol:
        message = (
            f"the solver stopped short, at a relative duality gap of {status.gap:.2g} "
            f"(tol={tol:g}); raise max_iter, or the penalties"
        )
        found.append((message, ConvergenceWarning))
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
