"""The estimators, and a small problem that each can fit."""

import numpy as np
import pytest
from sklearn.base import is_classifier

import multipen as mp
from reference import respond

LINEAR_GIVEN = [mp.MultiGroupRidge, mp.MultiGroupElasticNet, mp.MultiGroupLogistic]
LINEAR_TUNED = [mp.MultiGroupRidgeCV, mp.MultiGroupElasticNetCV, mp.MultiGroupLogisticCV]
ADDITIVE_GIVEN = [mp.AdditiveSpline, mp.AdditiveSplineClassifier]
ADDITIVE_TUNED = [mp.AdditiveSplineCV, mp.AdditiveSplineClassifierCV]
LINEAR, ADDITIVE = LINEAR_GIVEN + LINEAR_TUNED, ADDITIVE_GIVEN + ADDITIVE_TUNED
GIVEN, TUNED = LINEAR_GIVEN + ADDITIVE_GIVEN, LINEAR_TUNED + ADDITIVE_TUNED
ALL = GIVEN + TUNED
CLASSIFIERS = [kind for kind in ALL if is_classifier(kind())]
REGRESSORS = [kind for kind in ALL if kind not in CLASSIFIERS]
# The lists above hold the estimators whose y is a vector. These add the Cox models.
COX = [mp.MultiGroupCox, mp.MultiGroupCoxCV, mp.AdditiveSplineCox, mp.AdditiveSplineCoxCV]
EVERY_LINEAR, EVERY_ADDITIVE = LINEAR + COX[:2], ADDITIVE + COX[2:]
EVERY_GIVEN, EVERY_TUNED = GIVEN + COX[::2], TUNED + COX[1::2]
EVERY = ALL + COX


def each(kinds):
    return pytest.mark.parametrize("kind", kinds, ids=lambda kind: kind.__name__)


def among(first, second):
    return [kind for kind in first if kind in second]


def build(kind, p=4, **options):
    """The estimator for p columns, with two groups or few knots, and the options that it has."""
    defaults = {"feature_groups": np.arange(p) % 2, "tol": 1e-12, "n_knots": 6}
    known = kind().get_params()
    return kind(**{key: value for key, value in (defaults | options).items() if key in known})


def family_of(kind):
    return "binomial" if kind in CLASSIFIERS else "gaussian"


def problem(kind, n=80, p=4, seed=0, family=None):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    signal = X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * X[:, 1]
    if kind in COX:
        return X, np.c_[rng.exponential(np.exp(-signal)), rng.random(n) < 0.75]
    return X, respond(rng, signal, family or ("binomial" if kind in CLASSIFIERS else "gaussian"))


def eta(model, X, **options):
    """The log odds of a classifier, or the prediction of a regressor."""
    return getattr(model, "decision_function", model.predict)(X, **options)


def folds_of(labels):
    return [(np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in np.unique(labels)]


def folds(n, count=4):
    return folds_of(np.arange(n) % count)


def assert_close(actual, desired, tolerance=1e-6):
    np.testing.assert_allclose(actual, desired, rtol=tolerance, atol=tolerance, equal_nan=False)
