"""What a row is worth to a criterion, measured at a pilot fit where that is needed."""

import numpy as np

from multipen._backend import noise, row_fits
from multipen._backend.evaluator import Evaluator
from multipen._input.chunks import sample_step
from multipen._model.linear_design import LinearDesign
from multipen._runtime.native import Array
from multipen._tuning.pilot import pilot_penalties
from multipen._tuning.space import Space


def _from_a_sample(evaluator: Evaluator, design: LinearDesign, lambdas: Array) -> Array:
    """A sample spares a pass over X, which may be on disk or on a cluster."""
    problem = evaluator.problem
    rows = np.arange(0, problem.data.n_rows, sample_step(*problem.data.table.values.shape))
    data, design = problem.data.of_rows(rows), design.of_rows(rows, problem.data.sample)
    if not data.weights.any():
        return np.ones(len(lambdas))
    eta = design.times(row_fits.own_fits(evaluator, lambdas, evaluator.targets).T, 1)
    eta += 0 if data.offset is None else data.offset
    some = problem.on_sample(data, problem.design)
    return np.array([noise.information(some, t, eta[:, t]) for t in range(len(lambdas))])


def row_information(evaluator: Evaluator, space: Space) -> Array:
    """For each target. It is one for unweighted least squares, and for unweighted classes."""
    problem, targets = evaluator.problem, evaluator.targets
    family = problem.family
    if noise.is_evenly_weighted(problem) and (family.is_least_squares or not family.has_dispersion):
        return np.ones(len(targets))
    if family.is_least_squares and isinstance(problem.design, LinearDesign):
        return _from_a_sample(evaluator, problem.design, pilot_penalties(evaluator, space))
    # Without a dispersion, only the weights matter, and any fit will do.
    eta = np.zeros((problem.data.n_rows, len(targets)))
    if family.has_dispersion:
        eta = row_fits.fitted(evaluator, pilot_penalties(evaluator, space), targets)
    return np.array([noise.information(problem, t, eta[:, t]) for t in targets.tolist()])
