"""Additive models of cubic smoothing splines, with one penalty per term."""

from dataclasses import dataclass
from typing import Any

from multipen._estimators.additive import Additive
from multipen._estimators.given import Given
from multipen._estimators.outcomes import Classifier, Regressor
from multipen._estimators.tuned_additive import TunedAdditive


@dataclass(eq=False, repr=False)
class AdditiveSpline(Regressor, Given, Additive):
    """An additive model at given penalties: ½ MSE + Σ_j λ_j ∫ g_j''(u)² du / 2.

    Each column is mapped onto u in [0, 1]. A categorical column is a ridge-penalized term.

    Its other parameters and attributes are as for `MultiGroupRidge`, with terms in place of groups.
    A spline whose penalty is `np.inf` keeps its line. `frequency_weights` is as for
    `MultiGroupRidgeCV`, and matters here for the bands.

    Parameters
    ----------
    n_knots : int or "all", or one for each column as a sequence or dict
        At least 3, at quantiles of the distinct values; "all" gives the exact smoothing spline.
    linear : sequence, optional
        Columns that enter linearly, with no penalty.
    cyclic : dict, optional
        From a column to the (start, end) of its period. Its curve repeats with that period.
    interactions : list of pairs of columns, or dict from pairs to their knots, optional
        A surface for two numeric columns, or a curve for each level of a categorical one. Each has
        a penalty for each of its columns, named like "a:b (a)", after those of the columns.
    select : bool
        Whether each term's line has a penalty too, so that a term can vanish. These penalties
        follow those of the terms, with names such as "age (line)".
    slope_penalty : float
        A ridge penalty on each term's overall slope, on its standardized column.

    Attributes
    ----------
    term_names_ : list
        Each column's name or position, and then each interaction's, such as "a:b".
    term_kinds_ : list
        "spline", "exact", "cyclic", "linear", "category" or "interaction".
    knots_ : list of ndarray
        Each term's knots; for a category, the positions of its levels; for an interaction, a row
        for each point of its grid.
    coef_, slopes_ : ndarray †
        Each term's values and slopes at its knots, end to end.
    intercept_ : float †
        The linear predictor's mean over the training rows, without any offset.
    edf_ : ndarray †
        Each term's effective degrees of freedom, its linear part included.
    term_deviations_ : ndarray †
        Each term's standard deviation over the training rows.
    dispersion_ : float †
        The noise variance; for counts the Pearson dispersion; for classes, 1.
    residual_df_ : float †
        The rows' effective number, less the degrees of freedom spent.
    deviance_explained_ : float †
        One less the training deviance over that of an intercept beside any offset.
    concurvity_, stand_ins_ : ndarray †
        For each term, the greatest share of its variance that one other term can reproduce, and the
        position of that term, or -1.
    term_groups_, second_groups_, line_groups_ : ndarray
        For each term, the position in `feature_groups_` of its penalty, of an interaction's second
        penalty, and of the penalty that `select` puts on its line; -1 where there is none.
    margins_ : list
        For each interaction, each margin's kind, column, knots and number of distinct values.
    n_distinct_ : sequence
        Each column's number of distinct values.
    covariance_, band_bases_
        The posterior covariance behind the bands †, and each term's basis for it as (knots,
        values, slopes).
    level_covariances_, level_variances_ : ndarray †
        The same for each level of the largest penalized category, if it has over 100: its
        covariances with the other coefficients, and its variance.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> AdditiveSpline(1e-4, linear=[1]).fit(X, y).predict_terms(X).shape
    (442, 10)
    """

    lambdas: Any = 1e-5


@dataclass(eq=False, repr=False)
class AdditiveSplineClassifier(Classifier, Given, Additive):
    """An additive logistic or multinomial model, at given penalties.

    It has the parameters and attributes of `AdditiveSpline`, with the `class_weight` and `classes_`
    of `MultiGroupLogistic` in place of the family's.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> AdditiveSplineClassifier().fit(X[:, :3], y).predict_proba(X[:, :3]).shape
    (569, 2)
    """

    lambdas: Any = 1e-5


@dataclass(kw_only=True, eq=False, repr=False)
class AdditiveSplineCV(Regressor, TunedAdditive):
    """An additive model with a tuned penalty for each term.

    It also has the parameters and attributes of `AdditiveSpline`, without `lambdas`, and the tuning
    ones of `MultiGroupRidgeCV`. The default `cv` is leave-one-out for a Gaussian model of up to
    2,000 rows or of one exact term, and otherwise 5 folds.

    Parameters
    ----------
    criterion : {"auto", "cv", "reml", "blend"}
        Held-out loss, restricted marginal likelihood, or a blend of the two. "auto" is the blend,
        or "cv" once `grid` or `spread` is given.
    n_knots : "auto", or as for `AdditiveSpline`
        "auto" starts with 20, and doubles them for a term that needs more.
    slope_penalty : "auto" or float
        "auto" penalizes the slopes where the rows may not determine them.

    Attributes
    ----------
    slope_penalty_ : float
        The slope penalty at which `lambdas_` apply.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> lower, upper = AdditiveSplineCV().fit(X, y).mean_band(X)
    >>> bool((lower < upper).all())
    True
    """


@dataclass(kw_only=True, eq=False, repr=False)
class AdditiveSplineClassifierCV(Classifier, TunedAdditive):
    """An additive logistic or multinomial model, with a tuned penalty for each term.

    It is `AdditiveSplineClassifier`, tuned as `AdditiveSplineCV` is.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> AdditiveSplineClassifierCV().fit(X[:, :3], y).lambdas_.shape
    (3,)
    """
