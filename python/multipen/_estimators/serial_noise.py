"""Takes back the knots that only follow noise which is correlated in row order.

Validation rewards them, since it predicts a row from its neighbours. So each residual is first
predicted from the one before, and a term's finer curves are judged by what is left.
"""

from typing import Any, NamedTuple

import numpy as np

from multipen._backend.problem import Problem
from multipen._estimators.additive import curves_at
from multipen._model.additive_design import AdditiveDesign
from multipen._runtime.native import Array

# Residuals count as correlated at this many standard errors, on up to this many rows.
_SIGNIFICANT, _MOST_ROWS = 5.0, 50_000
# On autoregressive noise alone, a degree of freedom gains up to this in twice the log-likelihood.
_CHARGE = 4.0


class Candidate(NamedTuple):
    """A fit with some numbers of knots."""

    state: dict[str, Any]
    design: AdditiveDesign

    def curves(self, rows: Array) -> list[Array]:
        values, slopes = self.state["coef_"], self.state["slopes_"]
        return list(curves_at(self.design.terms, values, slopes, self.design.x[rows], 1))

    def residuals(self, problem: Problem, rows: Array, total: Any) -> Array:
        """Those of these rows, if the sum of the terms there is `total`."""
        data = problem.data
        eta = self.state["intercept_"] + total + (0 if data.offset is None else data.offset[rows])
        return problem.family.residuals(data.y[rows], eta, data.weights[rows])


def _autoregression(residuals: Array) -> tuple[float, float]:
    """Over the columns: the mean correlation of neighbours, and the mean log of what it leaves."""
    earlier, later = residuals[:-1], residuals[1:]
    correlations = np.sum(earlier * later, axis=0) / (np.sum(earlier**2, axis=0) + 1e-300)
    left = np.sum((later - correlations * earlier) ** 2, axis=0) + 1e-300
    return float(correlations.mean()), float(np.log(left).mean())


def earned_knots(problem: Problem, tried: list[Candidate]) -> list[int | None]:
    """Each column's. The candidates have ever more knots, and the last validates best."""
    best, counts = tried[-1], list(tried[-1].design.n_knots)
    weighted = np.flatnonzero(problem.data.weights)
    rows = weighted[:_MOST_ROWS]
    curves = [candidate.curves(rows) for candidate in tried]
    total = sum(curves[-1])
    grown = [j for j, count in enumerate(tried[0].design.n_knots) if count != counts[j]]
    for j in grown:
        swapped = (total - curves[-1][j] + own[j] for own in curves)
        found = [_autoregression(best.residuals(problem, rows, terms)) for terms in swapped]
        correlations, misfits = np.transpose(found)
        if correlations[0] * np.sqrt(len(rows)) > _SIGNIFICANT:
            edf = np.array([candidate.state["edf_"][..., j].mean() for candidate in tried])
            chosen = np.argmin(len(weighted) * misfits + _CHARGE * edf)
            counts[j] = tried[chosen].design.n_knots[j]
    return counts
