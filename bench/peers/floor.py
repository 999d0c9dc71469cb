"""Not a peer: the one symmetric product that a direct method cannot avoid."""

from bench.problem import Problem, Report

PACKAGES = ()


def symmetric_product(problem: Problem) -> Report:
    """Form the smaller of X'X and XX'."""
    X = problem.X if problem.X.shape[0] > problem.X.shape[1] else problem.X.T
    _ = X.T @ X
    return dict
