"""Optuna's default sampler over adelie or celer, whose penalty factors scale both norms."""

import importlib

import numpy as np
import optuna

from bench.problem import Problem, Report

PACKAGES = ("optuna",)


def tune_elastic_net(problem: Problem, trials: int, solver: str, tol: float) -> Report:
    """Search the range of the problem's axis for each penalty, then refit."""
    prepare = importlib.import_module(f"bench.peers.{solver}").prepare
    X, y = problem.X, problem.y
    folds = [
        (prepare(problem, np.asfortranarray(X[train]), y[train], tol), X[validation], y[validation])
        for train, validation in problem.splits
    ]
    names = [str(group) for group in np.unique(problem.groups)]
    low, high = problem.axis.min(), problem.axis.max()

    def loss(trial: optuna.Trial) -> float:
        lambdas = np.array([[trial.suggest_float(name, low, high, log=True) for name in names]])
        losses = []
        for solve, X_validation, y_validation in folds:
            coefs, intercepts = solve(lambdas)
            losses.append(np.mean((y_validation - X_validation @ coefs[0] - intercepts[0]) ** 2))
        return float(np.mean(losses))

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(loss, n_trials=trials)
    best = np.array([study.best_params[name] for name in names])
    prepare(problem, X, y, tol)(best[None])
    return lambda: {"lambdas": best}
