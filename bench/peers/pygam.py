"""pyGAM: P-splines with its default search, which gives all terms one penalty."""

from pygam import LinearGAM

from bench.problem import Problem, Report

PACKAGES = ("pygam",)


def additive(problem: Problem) -> Report:
    """Tune and fit one term per column."""
    model = LinearGAM(n_splines=problem.n_knots).gridsearch(problem.X, problem.y, progress=False)
    return lambda: {"predictions": model.predict(problem.X_new)}
