"""scikit-learn: `ElasticNetCV` for one penalty, and a path per ray on a cached Gram for a grid."""

from functools import partial

import numpy as np
from sklearn.linear_model import ElasticNetCV, LogisticRegressionCV, enet_path
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.machine import thread_count
from bench.peers import rays
from bench.problem import Array, Problem, Report, centre

PACKAGES = ("scikit-learn",)
MAX_ITER = 100_000


def _prepare(problem: Problem, X: Array, y: Array, tol: float) -> rays.RaySolver:
    X_mean, y_mean = X.mean(axis=0), y.mean()
    X, y = centre(X, y)
    gram, products = (X.T @ X, X.T @ y) if X.shape[0] > X.shape[1] else (None, None)

    def solve(lambdas: Array) -> tuple[Array, Array]:
        # Dividing a column by its factor multiplies its lasso penalty. That fails with a ridge
        # part, so grids of several penalties must be lassos. With a Gram, X gives only its shape.
        scale = 1 / rays.factors(problem, lambdas)
        _, coefs, _ = enet_path(
            X * scale if gram is None else X,
            y,
            l1_ratio=problem.l1_ratio,
            alphas=lambdas[:, 0],
            precompute=False if gram is None else gram * np.outer(scale, scale),
            Xy=None if products is None else products * scale,
            check_input=False,
            tol=tol,
            max_iter=MAX_ITER,
        )
        coefs = coefs.T * scale
        return coefs, y_mean - coefs @ X_mean

    return solve


path = partial(rays.path, _prepare)


def cross_validate(problem: Problem, tol: float) -> Report:
    """Search the grid and refit."""
    if problem.lambdas.shape[1] > 1:
        return rays.cross_validate(_prepare, problem, tol)
    model = ElasticNetCV(
        l1_ratio=problem.l1_ratio,
        alphas=problem.axis,
        cv=problem.splits,
        tol=tol,
        max_iter=MAX_ITER,
        n_jobs=thread_count(),
    ).fit(problem.X, problem.y)
    return lambda: {"lambdas": np.array([model.alpha_])}


def tune_to_predict(problem: Problem, n_penalties: int = 10, solver: str = "lbfgs") -> Report:
    """A logistic ridge model, at that many penalties in the default range."""
    model = LogisticRegressionCV(
        Cs=n_penalties,
        l1_ratios=(0,),
        cv=problem.splits,
        scoring="neg_log_loss",
        solver=solver,
        n_jobs=thread_count(),
    )
    if problem.standardize:
        model = make_pipeline(StandardScaler(with_mean=False), model)
    model.fit(problem.X, problem.y)
    return lambda: {"predictions": model.predict_proba(problem.X_new)[:, 1]}
