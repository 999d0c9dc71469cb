"""himalaya: banded ridge, in its kernel form on wide data."""

from dataclasses import replace

import numpy as np
from himalaya.kernel_ridge import MultipleKernelRidgeCV
from himalaya.ridge import GroupRidgeCV

from bench.problem import Array, Problem, Report

PACKAGES = ("himalaya",)


def tune_ridge(problem: Problem, draws: int | None = None) -> Report:
    """Random search with that many draws, or the gradient solver if `draws` is None."""
    n, p = problem.X.shape
    search = {"n_iter": draws, "alphas": n * np.logspace(-3, 2, 11)} if draws else {}
    options = {
        "solver": "random_search" if draws else "hyper_gradient",
        "solver_params": {"progress_bar": False, **search},
        "fit_intercept": bool(draws),  # the gradient solver has none, so it is given a centred y
        "cv": problem.splits,
        "random_state": 0,
    }
    y = problem.y if draws else problem.y - problem.y.mean(axis=0)
    if n > p:
        model = GroupRidgeCV(groups="input", **options).fit(problem.blocks, y)
    else:
        kernels = np.stack([block @ block.T for block in problem.blocks])
        model = MultipleKernelRidgeCV(kernels="precomputed", **options).fit(kernels, y)
    return lambda: {"lambdas": np.exp(-model.deltas_.T) / problem.n_train}


def tune_to_predict(problem: Problem, draws: int) -> Report:
    """Random search in single precision, as its authors advise for many targets."""
    blocks = [block.astype(np.float32) for block in problem.blocks]
    alphas = len(problem.y) * np.logspace(-1, 2, 11)
    model = MultipleKernelRidgeCV(
        kernels="precomputed",
        solver="random_search",
        solver_params={"progress_bar": False, "n_iter": draws, "alphas": alphas},
        fit_intercept=True,
        cv=problem.splits,
        random_state=0,
    ).fit(np.stack([block @ block.T for block in blocks]), problem.y.astype(np.float32))

    def report() -> dict[str, Array]:
        fresh = replace(problem, X=problem.X_new.astype(np.float32)).blocks
        kernels = np.stack([new @ block.T for new, block in zip(fresh, blocks, strict=True)])
        return {"predictions": model.predict(kernels)}

    return report
