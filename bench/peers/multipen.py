"""multipen, through its public interface and at its default tolerance."""

from typing import Any

import multipen as mp
from bench.problem import Problem, Report

PACKAGES = ("multipen",)
_NETS = {
    "gaussian": "MultiGroupElasticNet",
    "binomial": "MultiGroupLogistic",
    "multinomial": "MultiGroupLogistic",
    "cox": "MultiGroupCox",
}


def _shared(problem: Problem) -> dict[str, Any]:
    return {"feature_groups": problem.groups, "standardize": False}


def _tune(estimator: Any, problem: Problem, **options: Any) -> Report:
    model = estimator(cv=problem.splits, **_shared(problem), **options).fit(problem.X, problem.y)
    return lambda: {"lambdas": model.lambdas_}


def cross_validate(problem: Problem) -> Report:
    """Search the grid and refit."""
    estimator = getattr(mp, _NETS[problem.family] + "CV")
    grid = [problem.axis] * problem.lambdas.shape[1]
    return _tune(estimator, problem, l1_ratio=problem.l1_ratio, grid=grid)


def path(problem: Problem) -> Report:
    """Fit every candidate on all rows."""
    estimator = getattr(mp, _NETS[problem.family])
    model = estimator(l1_ratio=problem.l1_ratio, **_shared(problem))
    fits = model.path(problem.X, problem.y, problem.lambdas)
    return lambda: {"coefs": fits.coefs, "intercepts": fits.intercepts}


def tune_ridge(problem: Problem, **options: Any) -> Report:
    """Tune by gradient and refit."""
    return _tune(mp.MultiGroupRidgeCV, problem, **options)


def tune_elastic_net(problem: Problem, **options: Any) -> Report:
    """Tune by gradient and refit."""
    return _tune(mp.MultiGroupElasticNetCV, problem, l1_ratio=problem.l1_ratio, **options)


def _report(model: Any, problem: Problem) -> Report:
    X_new = problem.tables[1]
    if problem.family == "binomial":
        return lambda: {"predictions": model.predict_proba(X_new)[:, 1]}
    return lambda: {"predictions": model.predict(X_new)}


def _columns(problem: Problem) -> dict[str, Any]:
    groups = problem.groups if problem.groups.size else None
    return {"feature_groups": groups, "standardize": problem.standardize}


def fit_ridge(problem: Problem) -> Report:
    """Fit at the middle of the axis."""
    penalty = problem.axis[len(problem.axis) // 2]
    model = mp.MultiGroupRidge(lambdas=penalty, family=problem.family, **_columns(problem))
    return _report(model.fit(problem.tables[0], problem.y), problem)


def tune_to_predict(problem: Problem) -> Report:
    """Tune a ridge model by default."""
    if problem.family == "binomial":
        model = mp.MultiGroupLogisticCV(**_columns(problem))
    else:
        model = mp.MultiGroupRidgeCV(family=problem.family, **_columns(problem))
    return _report(model.fit(problem.tables[0], problem.y), problem)


def additive(problem: Problem) -> Report:
    """Tune and fit one term per column, and the interactions."""
    is_binary = problem.family == "binomial"
    model = (mp.AdditiveSplineClassifierCV if is_binary else mp.AdditiveSplineCV)(
        n_knots=problem.n_knots or "all",
        interactions=[tuple(pair) for pair in problem.interactions.tolist()] or None,
    )
    return _report(model.fit(problem.tables[0], problem.y), problem)
