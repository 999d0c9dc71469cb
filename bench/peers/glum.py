"""glum: ridge models with one penalty, on data frames with categorical columns."""

from glum import GeneralizedLinearRegressor, GeneralizedLinearRegressorCV

from bench.problem import Problem, Report

PACKAGES = ("glum", "tabmat")


def fit_ridge(problem: Problem) -> Report:
    """Fit at the middle of the axis."""
    X, X_new = problem.tables
    penalty = problem.axis[len(problem.axis) // 2]
    model = GeneralizedLinearRegressor(family=problem.family, alpha=penalty, l1_ratio=0)
    model.fit(X, problem.y)
    return lambda: {"predictions": model.predict(X_new)}


def tune_to_predict(problem: Problem) -> Report:
    """Choose among the values of the axis."""
    X, X_new = problem.tables
    model = GeneralizedLinearRegressorCV(
        family=problem.family, alphas=problem.axis, l1_ratio=0, cv=problem.splits
    ).fit(X, problem.y)
    return lambda: {"predictions": model.predict(X_new)}
