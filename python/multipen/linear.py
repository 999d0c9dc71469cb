"""Ridge, elastic-net and logistic models with one penalty per group of features."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from multipen._estimators.given import Given
from multipen._estimators.linear import Linear
from multipen._estimators.outcomes import Classifier, Regressor
from multipen._estimators.tuned_linear import TunedLinear


@dataclass(eq=False, repr=False)
class MultiGroupRidge(Regressor, Given, Linear):
    """Ridge regression at given penalties: minimises ½ MSE + Σ_j λ_j ‖θ_j‖² / 2.

    Parameters
    ----------
    lambdas : float, sequence or dict
        One penalty for all groups, one each in the order of `feature_groups_`, or a dict by name.
    feature_groups : sequence or dict, optional
        A label per column, or a dict from group name to column names or positions.
    unpenalized : sequence, optional
        Columns that carry no penalty.
    family : {"gaussian", "poisson", "gamma", "tweedie", "negative_binomial", "binomial"}
        The others replace the MSE by their mean deviance. "binomial" is for proportions, with the
        trials as `sample_weight`, and has a logit link; the rest have a log link.
    power : float
        For "tweedie": the variance is this power of the mean, between 1 and 2.
    shape : float, optional
        For "negative_binomial": the variance is μ + μ² / shape. By default it is estimated.
    standardize : bool
        Whether the penalty acts on columns scaled to unit standard deviation.
    fit_intercept : bool
    tol : float
        For iterative solves: the duality gap, relative to the objective.
    max_iter : int
        The most sweeps of coordinate descent at each penalty.
    n_jobs : int, optional
        Threads; by default, those that the process may use.

    Attributes
    ----------
    coef_, intercept_
        In the units and column order of X. A categorical column has a coefficient per level.
    lambdas_, feature_groups_
        Each penalized group's penalty and name.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> groups = {"body": range(4), "serum": range(4, 10)}
    >>> model = MultiGroupRidge({"body": 0.1, "serum": 1.0}, feature_groups=groups).fit(X, y)
    >>> model.coef_.shape
    (10,)
    """

    lambdas: Any = 0.1


@dataclass(eq=False, repr=False)
class MultiGroupElasticNet(Regressor, Given, Linear):
    """The elastic net at given penalties: ½ MSE + Σ_j λ_j (a ‖θ_j‖₁ + (1 - a) ‖θ_j‖² / 2).

    Parameters
    ----------
    l1_ratio : float in [0, 1]
        The share a: 1 is the lasso and 0 is ridge.
    max_coef : float, optional
        Clips penalized coefficients, on the scale on which the penalty acts.

    The other parameters and the attributes are those of `MultiGroupRidge`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = MultiGroupElasticNet([1, 100], feature_groups=[0] * 4 + [1] * 6).fit(X, y)
    >>> bool(model.coef_[4:].any())
    False
    """

    lambdas: Any = 0.1
    _: KW_ONLY
    l1_ratio: float = 0.5
    max_coef: float | None = None


@dataclass(eq=False, repr=False)
class MultiGroupLogistic(Classifier, Given, Linear):
    """Logistic regression, multinomial for three or more classes, at given penalties.

    Parameters
    ----------
    class_weight : dict or "balanced", optional
        Multiplies the sample weights.

    The other parameters are those of `MultiGroupElasticNet`, without `family`, and `l1_ratio`
    defaults to 0. `coef_` gives the log odds of `classes_[1]`, or has a row for each of three or
    more classes.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> MultiGroupLogistic(0.01).fit(X, y).predict_proba(X).shape
    (569, 2)
    """

    lambdas: Any = 0.1
    _: KW_ONLY
    l1_ratio: float = 0.0
    max_coef: float | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class MultiGroupRidgeCV(Regressor, TunedLinear):
    """Ridge regression with a tuned penalty for each group.

    Parameters
    ----------
    cv : int, float, "loo", splitter or list of (train, validation) pairs, optional
        Shuffled folds, one split with this validation share, or the splits given.
    grid : int or list of arrays, optional
        The number of values, or the values, of each free penalty. None tunes by gradient.
    ties : sequence or dict, optional
        A label per group; equal labels share one free penalty.
    spread : float or "auto"
        How far log-penalties may spread: 0 is one penalty, and `np.inf` the plain minimiser.
    criterion : {"auto", "cv", "reml"}
        By default the marginal likelihood proposes the penalties, and validation decides. "cv" is
        the held-out loss alone, and "reml" the likelihood alone.
    lambda_range : (float, float), or a dict of those by group, optional
        The least and greatest penalty; by default taken from the data. Equal ends fix it.
    frequency_weights : bool
        Whether a weight counts rows. Otherwise only the ratios of the weights matter.
    n_starts : int, optional
        Starting points for the gradient search.
    rule : {"min", "1se"}
        "1se" takes the largest multiple of the best penalties within one standard error of them.
    final : {"refit", "average"}
        Refit on all rows, or take the mean of the fold models.
    shared_penalties : bool
        For a 2-D y: whether all targets take the same penalties.
    random_state : int
    progress : bool or "auto"

    The other parameters are those of `MultiGroupRidge`, without `lambdas`.

    Attributes
    ----------
    cv_loss_ : float
        The mean over folds of the held-out MSE, or mean deviance, at `lambdas_`.
    cv_results_ : dict
        `lambdas`, `fold_losses` and `mean_loss`, with a row for each candidate tried.
    spread_ : float
        The spread that was used.
    edf_ : ndarray
        Each group's effective degrees of freedom.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> MultiGroupRidgeCV(feature_groups=[0] * 4 + [1] * 6).fit(X, y).lambdas_.shape
    (2,)
    """


@dataclass(kw_only=True, eq=False, repr=False)
class MultiGroupElasticNetCV(Regressor, TunedLinear):
    """The elastic net with a tuned penalty for each group.

    It takes the parameters of `MultiGroupRidgeCV`, and the `l1_ratio` and `max_coef` of
    `MultiGroupElasticNet`. `l1_ratio` may also be a list to choose from, or "auto", the default:
    0.5 on a Gaussian response of unit deviation. `lambdas_` apply at `l1_ratio_`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = MultiGroupElasticNetCV(feature_groups=[0] * 4 + [1] * 6, grid=10).fit(X, y)
    >>> model.cv_results_["fold_losses"].shape
    (100, 5)
    """

    l1_ratio: Any = "auto"
    max_coef: float | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class MultiGroupLogisticCV(Classifier, TunedLinear):
    """Logistic or multinomial regression, with a tuned penalty for each group.

    It takes the parameters of `MultiGroupLogistic`, without `lambdas`, and the tuning parameters
    of `MultiGroupRidgeCV`. A numeric `cv` is stratified.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> groups = {"mean": range(10), "error": range(10, 20), "worst": range(20, 30)}
    >>> MultiGroupLogisticCV(feature_groups=groups).fit(X, y).feature_groups_
    ['mean', 'error', 'worst']
    """

    l1_ratio: Any = 0.0
    max_coef: float | None = None
