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

    Parameters
    ----------
    l1_ratio : float in [0, 1]
        The L1 share of each P_j: 0 is ridge and 1 the lasso.
    strata : column name or position, optional
        A column of X whose values each have a baseline hazard. Its coefficient is zero.

    The other parameters are those of `MultiGroupRidge`, without `fit_intercept` and the family's.

    Attributes
    ----------
    coef_ : ndarray
        Log hazard ratios, in the units and column order of X.
    intercept_ : float
        What centres the log relative hazard on the training rows.
    event_times_, log_cumulative_hazards_ : list of ndarray
        For each of `strata_`, or for all rows: the steps of the baseline, at a prediction of zero.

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

    It takes the parameters of `MultiGroupCox`, without `lambdas`, and the tuning parameters of
    `MultiGroupRidgeCV`. A numeric `cv` balances the events. A fold's loss is the deviance that its
    rows add to that of the training rows.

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

    It takes the parameters of `AdditiveSpline`, with the `strata` of `MultiGroupCox` in place of
    the family's.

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

    It takes the parameters of `AdditiveSplineCV`, with the `strata` of `MultiGroupCox` in place of
    the family's.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 2))
    >>> y = np.c_[rng.exponential(np.exp(-np.abs(X[:, 0]))), rng.random(200) < 0.7]
    >>> AdditiveSplineCoxCV().fit(X, y).lambdas_.shape
    (2,)
    """
