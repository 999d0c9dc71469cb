"""How much each column of X moves the linear predictor: the standard deviation of its part."""

from typing import Any

import numpy as np

from multipen._backend.evaluator import Evaluator
from multipen._input.table import coefficient_sources
from multipen._model.additive_design import AdditiveDesign
from multipen._model.terms.category import Category
from multipen._runtime.native import Array


def _deviation(values: Array, shares: Array) -> Array:
    """That of a variable which takes the values on the last axis with these probabilities."""
    return np.asarray(np.sqrt((values - (values @ shares)[..., None]) ** 2 @ shares))


def term_deviations(evaluator: Evaluator, design: AdditiveDesign, theta: Array) -> Array:
    """Each term's, over the training rows, along the last axis of `theta`."""
    gram, data = evaluator.gram(), evaluator.problem.data
    exact, start = iter(design.exact_terms), design.n_columns
    deviations = []
    for term, columns in zip(design.terms, design.columns, strict=True):
        if isinstance(term, Category):
            deviations.append(_deviation(theta[..., columns], evaluator.means()[columns]))
        elif term.width:
            part, means = theta[..., columns], gram[0, columns]
            covariance = gram[columns, columns] - means[:, None] * means
            deviations.append(np.sqrt(np.maximum((part @ covariance * part).sum(axis=-1), 0)))
        else:
            size = len(term.knots)
            shares = data.shares(next(exact).knot_of, size)
            deviations.append(_deviation(theta[..., start : start + size], shares))
            start += 2 * size
    return np.stack(deviations, axis=-1)


def linear_importances(model: Any) -> Array:
    """Each column's in a fitted linear model, over the training rows."""
    sources = coefficient_sources(model._n_predictors, model.categories_)
    importances = np.empty((*model.coef_.shape[:-1], model._n_predictors))
    importances[..., sources] = np.abs(model.coef_) * model.coef_deviations_
    for j in np.flatnonzero(np.bincount(sources) > 1):
        importances[..., j] = _deviation(model.coef_[..., sources == j], model.level_shares_[j])
    return importances
