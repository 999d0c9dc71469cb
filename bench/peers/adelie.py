"""adelie: `grpnet` on each fold, since `cv_grpnet` does not take a grid."""

from functools import partial

import adelie

from bench.machine import thread_count
from bench.peers import rays
from bench.problem import Array, Problem

PACKAGES = ("adelie",)


def prepare(problem: Problem, X: Array, y: Array, tol: float) -> rays.RaySolver:
    """A solver for these training rows."""
    matrix = adelie.matrix.dense(X, n_threads=thread_count())
    glm = getattr(adelie.glm, problem.family)(y)

    def solve(lambdas: Array) -> tuple[Array, Array]:
        state = adelie.grpnet(
            matrix,
            glm,
            alpha=problem.l1_ratio,
            penalty=rays.factors(problem, lambdas),
            lmda_path=lambdas[:, 0].copy(),
            tol=tol,
            irls_tol=min(tol, 1e-7),
            max_iters=10**7,
            early_exit=False,
            progress_bar=False,
            n_threads=thread_count(),
        )
        return state.betas.toarray(), state.intercepts

    return solve


cross_validate = partial(rays.cross_validate, prepare)
path = partial(rays.path, prepare)
