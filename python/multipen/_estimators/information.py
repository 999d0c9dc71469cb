"""What a row is worth to a criterion, measured at a pilot fit where that is needed."""

import numpy as np

from multipen._backend import noise
from multipen._backend.evaluator import Evaluator
from multipen._runtime.native import Array
from multipen._tuning.pilot import pilot_penalties
from multipen._tuning.space import Space


def row_information(evaluator: Evaluator, space: Space) -> Array:
    """For each target. It is one for unweighted least squares, and for unweighted classes."""
    problem, targets = evaluator.problem, evaluator.targets
    family = problem.family
    if noise.is_evenly_weighted(problem) and (family.is_least_squares or not family.has_dispersion):
        return np.ones(len(targets))
    # Without a dispersion, only the weights matter, and any fit will do.
    eta = np.zeros((problem.data.n_rows, len(targets)))
    if family.has_dispersion:
        eta = evaluator.fitted(pilot_penalties(evaluator, space), targets)
    return np.array([noise.information(problem, t, eta[:, t]) for t in targets.tolist()])
