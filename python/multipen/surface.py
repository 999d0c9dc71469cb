"""The validation loss as a function of the penalties."""

from typing import Any

import numpy as np
from sklearn.base import clone

from multipen._backend.evaluator import GRADIENT
from multipen._backend.infinite import solvable
from multipen._estimators.base import Estimator
from multipen._estimators.warn import Circumstances, warn_about
from multipen._input.checks import check_choice, check_point, check_points
from multipen._runtime.native import Array
from multipen._tuning.grid import unsolved


class ValidationSurface:
    """Held-out losses at any penalties, on folds that are prepared once.

    Parameters
    ----------
    model : multipen estimator
        Supplies the groups and the kind of model. Its own penalties and `cv` are not used.
    X, y, sample_weight, offset, groups
        As for `fit`. A dense X is read in place, so do not change it while the surface is in use.
    cv : int, float, "loo", splitter or list of (train, validation) pairs
        As for `MultiGroupRidgeCV`.
    n_jobs : int, optional
        Threads; the model's by default.
    random_state : int
        Shuffles the rows for a numeric `cv`.
    progress : bool or "auto"
        As for `MultiGroupRidgeCV`.

    Attributes
    ----------
    feature_groups_ : list
        The names of the J groups, in the order that penalties take.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_diabetes
    >>> import multipen as mp
    >>> model = mp.MultiGroupRidge(feature_groups=[0] * 4 + [1] * 6)
    >>> surface = mp.ValidationSurface(model, *load_diabetes(return_X_y=True), cv=5)
    >>> surface.losses([[0.1, 0.1], [1.0, 0.1], [0.1, 1.0]]).shape
    (3, 5)
    """

    def __init__(
        self,
        model: Estimator,
        X: Any,
        y: Any,
        cv: Any = 5,
        *,
        sample_weight: Any = None,
        offset: Any = None,
        groups: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        progress: bool | str = "auto",
    ) -> None:
        if not isinstance(model, Estimator):
            raise TypeError(f"model must be a multipen estimator; got {type(model).__name__}")
        check_choice("progress", progress, ("auto", True, False))
        if n_jobs is not None:
            model = clone(model).set_params(n_jobs=n_jobs)
        problem = model._problem(X, y, sample_weight, offset, groups, cv)
        self._evaluator = model._validated(problem, cv, random_state)
        self._evaluator.prepare()
        self._circumstances = Circumstances.of(self._evaluator.problem)
        self._is_2d = problem.data.is_2d
        self._progress = progress
        self.feature_groups_ = list(problem.design.labels)

    def losses(self, lambdas: Any) -> Array:
        """The held-out MSE, or mean deviance, of each candidate in each fold.

        Parameters
        ----------
        lambdas : array of shape (M, J)
            Any points, in any order. A dict or pandas frame gives a column per group by name.

        Returns
        -------
        ndarray of shape (M, K), or (M, K, targets) for a 2-D y
            Infinite for a candidate that cannot be solved. With "loo" there is a column for each
            row with weight, scaled so that their mean is the weighted mean.
        """
        evaluator = self._evaluator
        points = solvable(check_points(lambdas, self.feature_groups_))
        losses, status = evaluator.losses(points, evaluator.targets, self._progress)
        warn_about(status | unsolved(losses), self._circumstances)
        return losses if self._is_2d else losses[..., 0]

    def loss_and_gradient(self, lambdas: Any) -> tuple[Any, Array]:
        """The mean loss over folds at one candidate, and its gradient in log λ.

        For a 2-D y, both have a first axis of targets.
        """
        evaluator = self._evaluator
        point = solvable(check_point(lambdas, self.feature_groups_))
        found = evaluator.derivatives(point[0], evaluator.targets, GRADIENT)
        losses = np.where(evaluator.is_determined(point)[0], found.losses, np.inf)
        warn_about(found.status | unsolved(losses[None]), self._circumstances)
        loss = losses.mean(axis=0)
        gradient = np.where(np.isfinite(loss)[:, None], found.gradient, np.nan)
        return (loss, gradient) if self._is_2d else (float(loss[0]), gradient[0])
