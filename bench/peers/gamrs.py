"""gamrs: cubic regression splines chosen by REML."""

from typing import Any

from gamrs import Gam

from bench.problem import Problem, Report

PACKAGES = ("gamrs",)


def additive(problem: Problem, **options: Any) -> Report:
    """Tune and fit one term per column."""
    model = Gam(k_default=problem.n_knots, family=problem.family, **options)
    model.fit(problem.X, problem.y)
    return lambda: {"predictions": model.predict(problem.X_new)}
