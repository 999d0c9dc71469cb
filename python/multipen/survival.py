"""Cox models, linear and additive, with one penalty per group of features or per term."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from multipen._estimators.additive import Additive
from multipen._estimators.given import Given
from multipen._estimators.linear import Linear
from multipen._estimators.survival import Survival
from multipen._estimators.tuned_additive import TunedAdditive
from multipen._estimators.tuned_linear import TunedLinear


@dataclass(eq=False, repr=False)
class MultiGroupCox(Survival, Given, Linear):
    """A Cox model at given penalties: -(log partial likelihood) / (total weight) + Σ_j λ_j P_j.

    Ties follow Efron's rule. y is scikit-survival's structured array, or has the columns
    (time, event) or (entry, time, event).

    It also has the parameters and attributes of `MultiGroupElasticNet`, without `fit_intercept`,
    `max_coef` and the family's, and is ridge by default. `coef_` holds log hazard ratios, and
    `intercept_` centres the log relative hazard on the training rows.

    Parameters
    ----------
    strata : column name or position, optional
        A column of X whose values each have a baseline hazard. Its coefficient is zero.

    Attributes
    ----------
    event_times_, log_cumulative_hazards_ : list of ndarray
        For each stratum, or for all rows: the steps of the baseline, at a prediction of zero.
    strata_, strata_position_, strata_are_categories_
        The strata, their column's position, and whether it is categorical.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 4))
    >>> y = np.c_[rng.exponential(np.exp(-X[:, 0])), rng.random(200) < 0.7]
    >>> MultiGroupCox(0.01).fit(X, y).predict_survival_function(X, [0.5, 1, 2]).shape
    (200, 3)
    """

    lambdas: Any = 0.1
    _: KW_ONLY
    l1_ratio: float = 0.0
    fit_intercept: ClassVar[bool] = True  # type: ignore[misc]


@dataclass(kw_only=True, eq=False, repr=False)
class MultiGroupCoxCV(Survival, TunedLinear):
    """A Cox model with a tuned penalty for each group.

    It is `MultiGroupCox`, tuned as `MultiGroupElasticNetCV` is. A numeric `cv` balances the events.
    A fold's loss is the deviance that its rows add to that of the training rows.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 40))
    >>> y = np.c_[rng.exponential(np.exp(-X[:, 0])), rng.random(200) < 0.7]
    >>> model = MultiGroupCoxCV(feature_groups=[0] * 2 + [1] * 38).fit(X, y)
    >>> bool(model.lambdas_[0] < model.lambdas_[1])
    True
    """

    l1_ratio: Any = 0.0
    fit_intercept: ClassVar[bool] = True  # type: ignore[misc]


@dataclass(eq=False, repr=False)
class AdditiveSplineCox(Survival, Given, Additive):
    """An additive Cox model at given penalties.

    It has the parameters and attributes of `AdditiveSpline`, with the y, `strata` and baseline of
    `MultiGroupCox` in place of the family's.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 2))
    >>> y = np.c_[rng.exponential(np.exp(-np.abs(X[:, 0]))), rng.random(200) < 0.7]
    >>> AdditiveSplineCox(1e-4).fit(X, y).predict_terms(X).shape
    (200, 2)
    """

    lambdas: Any = 1e-5


@dataclass(kw_only=True, eq=False, repr=False)
class AdditiveSplineCoxCV(Survival, TunedAdditive):
    """An additive Cox model with a tuned penalty for each term.

    It is `AdditiveSplineCox`, tuned as `AdditiveSplineCV` is.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 2))
    >>> y = np.c_[rng.exponential(np.exp(-np.abs(X[:, 0]))), rng.random(200) < 0.7]
    >>> AdditiveSplineCoxCV().fit(X, y).lambdas_.shape
    (2,)
    """
