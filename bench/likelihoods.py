"""The Cox and multinomial losses, written apart from every library that is scored."""

import numpy as np
from scipy.special import logsumexp, softmax

from bench.problem import Array, Problem


def cox(y: Array, link: Array, efron: bool = True) -> tuple[float, Array]:
    """Minus the mean log partial likelihood, and the residuals. Ties are Efron's, or Breslow's."""
    _, times = np.unique(y[:, 0], return_inverse=True)
    fails, risks, size = y[:, 1] > 0, np.exp(link), times.max() + 1
    events = np.sort(times[fails])
    gone = efron * (np.arange(len(events)) - np.searchsorted(events, events))
    gone = gone / np.bincount(events)[events]
    at_risk = np.cumsum(np.bincount(times, risks)[::-1])[::-1]
    sums = at_risk[events] - gone * np.bincount(times, risks * fails)[events]
    hazards = np.cumsum(np.bincount(events, 1 / sums, size))[times]
    hazards -= fails * np.bincount(events, gone / sums, size)[times]
    return float(np.log(sums).sum() - link[fails].sum()) / len(y), fails - risks * hazards


def multinomial(y: Array, link: Array) -> tuple[float, Array]:
    """Minus the mean log-likelihood, and the residuals, with a column for each class."""
    indicators = y[:, None] == np.arange(link.shape[1])
    loss = np.mean(logsumexp(link, axis=1) - link[indicators])
    return float(loss), indicators - softmax(link, axis=1)


def null_residual(problem: Problem) -> Array:
    """The residuals of the fit that uses no column."""
    y = problem.y
    if problem.family == "cox":
        return cox(y, np.zeros(len(y)))[1]
    if problem.family == "multinomial":
        y = y[:, None] == np.unique(y)
    return np.asarray(y - y.mean(axis=0))
