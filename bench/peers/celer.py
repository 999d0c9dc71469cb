"""celer: `celer_path` on each fold, since its CV classes lag behind scikit-learn."""

from functools import partial

from celer import celer_path

from bench.peers import rays
from bench.problem import Array, Problem, centre

PACKAGES = ("celer",)


def prepare(problem: Problem, X: Array, y: Array, tol: float) -> rays.RaySolver:
    """A solver for these training rows."""
    X_mean, y_mean = X.mean(axis=0), y.mean()
    X, y = centre(X, y)

    def solve(lambdas: Array) -> tuple[Array, Array]:
        coefs = celer_path(
            X,
            y,
            "lasso",
            alphas=lambdas[:, 0],
            l1_ratio=problem.l1_ratio,
            weights=rays.factors(problem, lambdas),
            tol=tol,
            max_iter=200,
            prune=True,
        )[1].T
        return coefs, y_mean - coefs @ X_mean

    return solve


cross_validate = partial(rays.cross_validate, prepare)
path = partial(rays.path, prepare)
