"""himalaya: banded ridge, in its kernel form on wide data."""

import numpy as np
from himalaya.kernel_ridge import MultipleKernelRidgeCV
from himalaya.ridge import GroupRidgeCV

from bench.problem import Problem, Report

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
