"""Estimators at penalties that the user gives."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from multipen._backend.diagnosis import Diagnosis
from multipen._backend.evaluator import Evaluator
from multipen._backend.infinite import solvable, zero_switched_off
from multipen._backend.shape import with_likeliest_shape
from multipen._backend.status import Status
from multipen._estimators.base import Estimator
from multipen._estimators.warn import Circumstances, warn_about
from multipen._input.checks import check_point, check_points
from multipen._runtime.native import Array


@dataclass(frozen=True)
class Path:
    """Fits at M candidates. `coefs` and `intercepts` have a second axis for targets or classes.

    That is for a 2-D y, or for three or more classes.

    Attributes
    ----------
    lambdas : ndarray of shape (M, J)
    coefs : ndarray of shape (M, p)
    intercepts : ndarray of shape (M,)
    gaps : ndarray of shape (M,)
        Duality gaps relative to the objective; zero for a direct solve.
    feature_groups : list
        The names of the J groups.
    coef_groups : ndarray of shape (p,)
        Each coefficient's position in `feature_groups`, or -1 if it has no penalty.
    """

    lambdas: Array
    coefs: Array
    intercepts: Array
    gaps: Array
    feature_groups: list[Any]
    coef_groups: Array


class Given(Estimator):
    lambdas: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit the model at `lambdas`.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, p)
        y : array of shape (n,), (n, targets) for the Gaussian family, or survival times
        sample_weight : array of shape (n,), optional
            Only their ratios matter to the fit.
        offset : array of shape (n,), optional
            Added to the linear predictor.
        """
        problem = self._problem_as_given(X, y, sample_weight, offset)
        n_targets = problem.data.n_targets
        lambdas = check_point(self.lambdas, problem.design.labels, n_targets)
        problem = replace(problem, one_fit=n_targets == 1)
        if problem.family.lacks_shape:
            problem = with_likeliest_shape(problem, solvable(lambdas))
        evaluator = Evaluator(problem)
        points = np.broadcast_to(lambdas, (n_targets, lambdas.shape[1]))
        state, status = self._fitted_state(evaluator, points)
        status |= Status(undetermined=not evaluator.is_determined(lambdas).all())
        warn_about(status, Circumstances.of(evaluator.problem))
        return self._replace_fit(state)

    def path(
        self, X: Any, y: Any, lambdas: Any, sample_weight: Any = None, offset: Any = None
    ) -> Path:
        """Fit at each row of `lambdas`, of shape (M, J), in any order. The model is not changed."""
        problem = self._problem(X, y, sample_weight, offset)
        labels = problem.design.labels
        points = check_points(lambdas, labels)
        evaluator = Evaluator(problem)
        fits = evaluator.fits(solvable(points), evaluator.targets)
        zero_switched_off(fits.theta, problem.design.penalty, points)
        undetermined = not evaluator.is_determined(points).all()
        diagnosis = Diagnosis(evaluator)
        for row in [0, *np.flatnonzero((points <= problem.design.negligible).any(axis=1))]:
            diagnosis.check(solvable(points[row]), fits.theta[row])
        status = fits.status | diagnosis.status | Status(undetermined=undetermined)
        warn_about(status, Circumstances.of(problem))
        has_axis = problem.data.is_2d or problem.family.n_predictors > 1
        found = self._coefficients(evaluator, fits.theta if has_axis else fits.theta[:, 0])
        groups = self._layout(evaluator)["coef_groups_"]
        return Path(points.copy(), found["coef_"], found["intercept_"], fits.gaps, labels, groups)
