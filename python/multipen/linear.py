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

    There are p coefficients and J penalized groups. Columns are given by name, by position or as a
    mask. With a 2-D y, the attributes marked † gain a first axis of targets.

    Parameters
    ----------
    lambdas : float, sequence or dict
        One penalty for all groups, one each in the order of `feature_groups_`, or a dict by name.
        For a 2-D y it may have the shape (targets, J). Zero is allowed, and `np.inf` switches a
        group off.
    feature_groups : sequence, dict, "prefix" or function, optional
        A label for each column, or a dict from group name to columns. "prefix" groups columns by
        the part of their names before "__", and a function by what it returns for each name. By
        default there is one group.
    unpenalized : sequence, optional
        Columns that carry no penalty.
    family : {"gaussian", "poisson", "gamma", "tweedie", "negative_binomial", "binomial"}
        The others replace the MSE by their mean deviance. "binomial" is for proportions, with the
        trials as `sample_weight`, and has a logit link; the rest have a log link.
    power : float
        For "tweedie": the variance is this power of the mean, between 1 and 2.
    shape : float, optional
        For "negative_binomial": the variance is μ + μ² / shape. By default it is estimated.
    offset_column : column name or position, optional
        The column of X that holds the offset, in place of the `offset` argument of each method.
    standardize : bool
        Whether the penalty acts on columns scaled to unit standard deviation.
    fit_intercept : bool
        Whether there is an intercept. It is never penalized.
    tol : float
        For iterative solves: the duality gap, relative to the objective. Zero is as exact as
        rounding allows.
    max_iter : int
        The most sweeps of coordinate descent at each candidate.
    n_jobs : int, optional
        Threads. By default, the usable cores within the limits set on the process; -1 takes all.

    Attributes
    ----------
    coef_ : ndarray of shape (p,) †
        In the units and column order of X. A categorical column has a coefficient per level.
    intercept_ : float †
        The linear predictor where every column is zero.
    lambdas_ : ndarray of shape (J,) †
        The penalties.
    feature_groups_ : list
        The names of the penalized groups: the sorted labels, or a dict's keys in order.
    coef_groups_ : ndarray of shape (p,)
        Each coefficient's position in `feature_groups_`, or -1 if it has no penalty.
    coef_names_ : list or None
        Each coefficient's name, such as "colour=red", if X was a frame.
    coef_deviations_ : ndarray of shape (p,)
        The standard deviation of each coefficient's column over the training rows.
    gap_ : float †
        The relative duality gap reached; zero for a direct solve.
    family_, has_offset_
        The family, and whether the fit had an offset.
    shape_ : float
        For "negative_binomial": the shape at which `lambdas_` apply.
    on_grid_ : bool
        Whether a grid chose the penalties.
    n_samples_, n_features_in_ : int
        The shape of X.
    feature_names_in_, other_names_in_
        X's column names: the first if they are strings, and otherwise the second.
    categories_, level_shares_ : dict
        From a categorical column's position to its levels, and to their shares of the weight.
    time_columns_ : dict
        From the position of a column that was read as days to "dates" or "durations".
    offset_position_ : int or None
        The offset column's position in X. The keys of the three dicts above do not count it.
    format_version_ : int
        The layout of the pickled state.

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

    It also has the parameters and attributes of `MultiGroupRidge`.

    Parameters
    ----------
    l1_ratio : float in [0, 1]
        The share a: 1 is the lasso and 0 is ridge.
    max_coef : float, optional
        Clips penalized coefficients after the fit, on the scale on which the penalty acts.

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

    It also has the parameters and attributes of `MultiGroupElasticNet`, without the family's, and
    is ridge by default. `coef_` gives the log odds of `classes_[1]`, or has a row for each of three
    or more classes.

    Parameters
    ----------
    class_weight : dict or "balanced", optional
        A weight for each class, which multiplies the sample weights.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of the probabilities.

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

    It also has the parameters and attributes of `MultiGroupRidge`, without `lambdas`. Below, M
    candidates were tried on K folds.

    Parameters
    ----------
    cv : int, float, "loo", splitter or list of (train, validation) pairs, optional
        Shuffled folds, one split with this validation share, leave-one-out, or the splits given.
        The default is 5 folds, made of runs of rows if neighbouring rows are correlated.
    grid : int, or list or dict of arrays, optional
        The number of values, or the values, of each free penalty. None tunes by gradient.
    ties : sequence or dict, optional
        A label per group; equal labels share one free penalty.
    spread : float or "auto"
        The prior standard deviation of the log-penalties in a gradient search: 0 is one penalty,
        and `np.inf` the plain minimiser of the validation loss. "auto" takes it from the data.
    criterion : {"auto", "cv", "reml"}
        By default the marginal likelihood proposes the penalties, and validation decides. "cv" is
        the held-out loss alone, and "reml" the likelihood alone.
    lambda_range : (float, float), or a dict of those by group, optional
        The least and greatest penalty, for a gradient search or a count in `grid`. Equal ends hold
        a penalty fixed. By default it comes from the data.
    frequency_weights : bool
        Whether a weight counts rows. Otherwise only the ratios of the weights matter.
    n_starts : int, optional
        Starting points for the gradient search. The default is 1, or 4 for up to three penalties
        with `spread=np.inf`.
    rule : {"min", "1se"}
        "1se" takes the largest multiple of the best penalties within one standard error of them.
    final : {"refit", "average"}
        Refit on all rows, or take the mean of the fold models.
    shared_penalties : bool
        For a 2-D y: whether all targets take the same penalties.
    random_state : int
        Seeds the folds and the starting points.
    progress : bool or "auto"
        Whether to draw a bar. "auto" draws one after a second, in a terminal or a notebook.

    Attributes
    ----------
    cv_loss_ : float
        The mean over folds of the held-out MSE, or mean deviance, at `lambdas_`. There is one for
        each target, unless they share their penalties.
    cv_results_ : dict
        `lambdas` (M, J), `fold_losses` (M, K) and `mean_loss` (M,). On a grid, separately tuned
        targets add a last axis to the losses. Where they try different candidates, there is a row
        for each pair of a candidate and a target, and `target` (M,) says whose.
    cv_splits_ : dict
        `blocks` of rows, each split's `train` and `validation` blocks, `leave_one_out`, and the
        `portions` of counted rows in each block. The last split is the fit to all rows.
    edf_ : ndarray of shape (J,) †
        Each group's effective degrees of freedom. For a model that is too large to factorise, an
        estimate d whose standard error is at most the larger of d / 100 and √(d / 8).
    signal_shares_ : ndarray of shape (J,) †
        Each group's share of the variance of the fitted linear predictor.
    log_lambda_std_ : ndarray of shape (J,) †
        The standard error of each log-penalty, from the curvature of the criterion. It is infinite
        if the data do not bound it, and NaN if it is not known.
    lambda_range_ : ndarray of shape (2, J)
        The least and greatest penalty allowed.
    at_limit_ : ndarray of shape (J,) †
        -1 or 1 for a penalty at the low or high end of that range, and otherwise 0.
    ties_ : ndarray of shape (J,)
        The number of each group's free penalty.
    spread_ : float
        The spread that was used, by target as for `cv_loss_`; infinite for a grid.
    reml_share_ : float
        The weight of the marginal likelihood in the criterion, from 0 to 1.
    l1_ratio_ : float †
        The L1 share at which `lambdas_` apply.
    has_row_groups_, rows_correlated_ : bool
        Whether `fit` had `groups`; whether the default made its folds of runs of rows.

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

    It also has the parameters and attributes of `MultiGroupRidgeCV` and `MultiGroupElasticNet`,
    without `lambdas`.

    Parameters
    ----------
    l1_ratio : "auto", float or list of floats
        The L1 share, or shares to choose from. "auto" is 0.5 on a Gaussian response of unit
        deviation, so that the unit of y does not matter. `lambdas_` apply at `l1_ratio_`.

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

    It has the parameters and attributes of `MultiGroupLogistic`, without `lambdas`, and tunes as
    `MultiGroupElasticNetCV` does. A numeric `cv` is stratified.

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
