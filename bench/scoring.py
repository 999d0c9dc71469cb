"""Accuracy, computed outside the libraries and in the same way for all. Lower is better."""

import numpy as np
from scipy.linalg import solve
from scipy.special import entr, expit, kl_div, softmax
from sklearn.linear_model import lasso_path

from bench import likelihoods
from bench.problem import Array, Problem, centre

SCORED_TARGETS = 50


def _loss(family: str, y: Array, link: Array) -> Array:
    if family == "binomial":
        return np.mean(np.logaddexp(0, link) - y * link, axis=-1)
    return np.mean((y - link) ** 2, axis=-1) / 2


def _dual_loss(family: str, y: Array, residual: Array) -> Array:
    """Minus the conjugate of the loss, at a residual that sums to zero."""
    if family == "binomial":
        mean = np.clip(y - residual, 0, 1)
        return np.mean(entr(mean) + entr(1 - mean), axis=-1)
    return np.mean(residual * (y - residual / 2), axis=-1)


def _centred_residual(family: str, y: Array, link: Array) -> Array:
    """The residual at the best intercept, where it is feasible for the dual."""
    if family == "gaussian":
        return y - link - np.mean(y - link, axis=1, keepdims=True)
    for _ in range(20):
        mean = expit(link)
        link = link + ((y - mean).sum(axis=1) / (mean * (1 - mean)).sum(axis=1))[:, None]
    return y - expit(link)


def _joint_duality_gap(problem: Problem, report: dict[str, Array]) -> float:
    """The gap at each fit's own residual, which needs a ridge part but not the loss's conjugate.

    A library that breaks ties by Breslow's rule says so, and is held to that objective.
    """
    X, y, gaps = problem.X, problem.y, []
    for m, coef in enumerate(report["coefs"]):
        if problem.family == "cox":
            residual = likelihoods.cox(y, X @ coef, efron="breslow" not in report)[1]
        else:
            link = X @ coef.T + report["intercepts"][m]
            # The residual is feasible for the dual only at the best intercepts.
            for _ in range(3):
                means, residual = softmax(link, axis=1), likelihoods.multinomial(y, link)[1]
                hessian = np.diag(means.sum(axis=0)) - means.T @ means
                link = link + np.linalg.solve(hessian + 1, residual.sum(axis=0))
            residual = likelihoods.multinomial(y, link)[1]
        scores, lambdas = residual.T @ X / len(y), problem.lambdas[m, problem.groups]
        l1, l2 = problem.l1_ratio * lambdas, (1 - problem.l1_ratio) * lambdas
        conjugate = (np.abs(scores) - l1).clip(0) ** 2 / (2 * l2)
        gaps.append(np.sum(l1 * np.abs(coef) + l2 * coef**2 / 2 + conjugate - scores * coef))
    if problem.family == "cox":
        return float(max(gaps) / likelihoods.cox(y, np.zeros(len(y)))[0])
    return float(max(gaps) / entr(np.unique(y, return_counts=True)[1] / len(y)).sum())


def duality_gap(problem: Problem, report: dict[str, Array]) -> float:
    """The largest elastic-net duality gap along a path, relative to the null objective.

    Each fit gets the better of two dual points. One treats the ridge part as extra rows, and
    shrinks the residual until it is feasible for that lasso. The other keeps the residual and pays
    the conjugate of the whole penalty, which is finite only if there is a ridge part.
    """
    if problem.family in ("cox", "multinomial"):
        return _joint_duality_gap(problem, report)
    X, y, family, coefs = problem.X, problem.y, problem.family, report["coefs"]
    lambdas = problem.lambdas[:, problem.groups]
    l1, l2 = problem.l1_ratio * lambdas, (1 - problem.l1_ratio) * lambdas
    link = coefs @ X.T + report["intercepts"][:, None]
    ridge = np.sum(l2 * coefs**2, axis=1) / 2
    primal = _loss(family, y, link) + np.sum(l1 * np.abs(coefs), axis=1) + ridge

    residual = _centred_residual(family, y, link)
    scores = residual @ X / len(y)
    shrink = 1 / np.max(np.abs(scores - l2 * coefs) / l1, axis=1).clip(1)
    dual = _dual_loss(family, y, shrink[:, None] * residual) - shrink**2 * ridge
    if problem.l1_ratio < 1:
        conjugate = np.sum((np.abs(scores) - l1).clip(0) ** 2 / (2 * l2), axis=1)
        dual = np.maximum(dual, _dual_loss(family, y, residual) - conjugate)
    null = _dual_loss(family, y, y - y.mean())
    return float(np.max(primal - dual) / null)


def _ridge_predictions(problem: Problem, X: Array, Y: Array, X_new: Array, lambdas: Array) -> Array:
    n, p = X.shape
    if n > p:
        gram = X.T @ X
        coefs = [
            solve(gram + np.diag(n * row[problem.groups]), X.T @ y, assume_a="pos")
            for y, row in zip(Y.T, lambdas, strict=True)
        ]
        return X_new @ np.transpose(coefs)
    stacked = np.vstack([X, X_new])
    masks = (problem.groups == group for group in range(lambdas.shape[1]))
    kernels = np.stack([stacked[:, mask] @ X[:, mask].T for mask in masks])
    predictions = []
    for y, row in zip(Y.T, lambdas, strict=True):
        kernel = np.tensordot(1 / (n * row), kernels, axes=1)
        predictions.append(kernel[n:] @ solve(kernel[:n] + np.eye(n), y, assume_a="pos"))
    return np.transpose(predictions)


def _net_predictions(problem: Problem, X: Array, Y: Array, X_new: Array, lambdas: Array) -> Array:
    # A lasso in the rescaled coefficients λθ, with the ridge part on the diagonal of the Gram.
    column, y = lambdas[0, problem.groups], Y[:, 0]
    X = X / column
    gram = X.T @ X + np.diag(len(y) * (1 - problem.l1_ratio) / column)
    alphas = [problem.l1_ratio]
    options = {"tol": 1e-10, "max_iter": 100_000, "check_input": False}
    coefs = lasso_path(X, y, alphas=alphas, precompute=gram, Xy=X.T @ y, **options)[1]
    return X_new / column @ coefs


def cv_loss(problem: Problem, report: dict[str, Array]) -> float:
    """The mean held-out squared error at the reported penalties, refitting every fold.

    Each target needs its own factorisations, so at most `SCORED_TARGETS` are scored.
    """
    Y = problem.y.reshape(len(problem.y), -1)
    lambdas = report["lambdas"].reshape(Y.shape[1], -1).clip(max=1e12)[:SCORED_TARGETS]
    Y = Y[:, :SCORED_TARGETS]
    predict = _net_predictions if problem.l1_ratio else _ridge_predictions
    losses = []
    for train, validation in problem.splits:
        X_train, Y_train = problem.X[train], Y[train]
        X_new = problem.X[validation] - X_train.mean(axis=0)
        fitted = predict(problem, *centre(X_train, Y_train), X_new, lambdas)
        losses.append(np.mean((Y[validation] - Y_train.mean(axis=0) - fitted) ** 2))
    return float(np.mean(losses))


def excess_risk(problem: Problem, report: dict[str, Array]) -> float:
    """The mean squared distance from the true mean, on fresh points."""
    return float(np.mean((report["predictions"].ravel() - problem.mean_new) ** 2))


def fresh_loss(problem: Problem, report: dict[str, Array]) -> float:
    """The mean deviance on fresh rows, over that of the true mean."""
    y = problem.y_new

    def deviance(mean: Array) -> float:
        if problem.family == "gaussian":
            return float(np.mean((y - mean) ** 2))
        zeros = kl_div(1 - y, 1 - mean) if problem.family == "binomial" else 0
        return float(np.mean(kl_div(y, mean) + zeros))

    return deviance(report["predictions"].reshape(y.shape)) / deviance(problem.mean_new)
