"""The estimators inside scikit-learn."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from joblib.externals.loky import get_reusable_executor
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    estimator_checks_generator,
)

import multipen as mp
from catalogue import (
    ADDITIVE_TUNED,
    ALL,
    GIVEN,
    LINEAR,
    TUNED,
    assert_close,
    build,
    each,
    eta,
    folds,
    problem,
)

CHECKS = [pair for kind in ALL for pair in estimator_checks_generator(kind())]


@pytest.mark.parametrize(
    ("model", "check"), CHECKS, ids=[f"{type(m).__name__}-{c.func.__name__}" for m, c in CHECKS]
)
# Many of the checks' small problems are linearly separable, and a spline's slope has no penalty.
@pytest.mark.filterwarnings("ignore:the unpenalized part of the model separates")
@pytest.mark.filterwarnings("ignore:.* rows are too few for the coefficients")
def test_estimator_checks(model, check):
    name = check.func.__name__
    if name == "check_non_transformer_estimators_n_iter" and type(model) in LINEAR:
        # A fit mixes sweeps with direct solves, so it reports the gap reached and not a count.
        with pytest.raises(AttributeError, match="n_iter_"):
            check(model)
    elif name.startswith("check_sample_weight_equivalence") and type(model) in TUNED:
        # It takes weights to count rows.
        # Curves would separate its 15 rows, and a fit that far out keeps too few digits.
        options = {"lambda_range": (0.01, 100)} if type(model) in ADDITIVE_TUNED else {}
        check(clone(model).set_params(frequency_weights=True, **options))
    elif name.startswith("check_sample_weight_eq") and type(model) is mp.AdditiveSplineClassifier:
        # Its 30 free slopes would separate the three classes, and leave no finite fit to compare.
        check(clone(model).set_params(slope_penalty=1e-3))
    else:
        check(model)


@each(ALL)
def test_column_names_are_checked_as_scikit_learn_does(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind())


@each(ALL)
def test_pipeline_passes_weights_on(kind):
    X, y = problem(kind)
    weights = 1 + np.arange(len(y)) % 3
    pipeline = make_pipeline(StandardScaler(), build(kind))
    pipeline.fit(X, y, **{f"{kind.__name__.lower()}__sample_weight": weights})
    assert_close(eta(pipeline, X), eta(build(kind).fit(X, y, weights), X), 1e-4)


@each(TUNED)
def test_metadata_routing_carries_offsets_and_row_groups(kind):
    X, y = problem(kind)
    extra = {"offset": X[:, 2] / 4, "groups": np.arange(len(y)) // 5}
    with sklearn.config_context(enable_metadata_routing=True):
        model = build(kind, cv=GroupKFold(3)).set_fit_request(offset=True, groups=True)
        routed = make_pipeline(model).fit(X, y, **extra)[-1]
    assert_close(routed.coef_, build(kind, cv=GroupKFold(3)).fit(X, y, **extra).coef_)


@pytest.mark.parametrize("kind", [mp.MultiGroupRidge, mp.MultiGroupElasticNet])
def test_grid_search_agrees_with_the_surface(kind):
    X, y = problem(kind)
    model, points = build(kind, standardize=False), [[0.01, 1.0], [1.0, 0.01], [0.1, 0.1]]
    search = GridSearchCV(
        model, {"lambdas": points}, cv=folds(80), scoring="neg_mean_squared_error"
    )
    losses = mp.ValidationSurface(model, X, y, folds(80)).losses(points)
    assert_close(-search.fit(X, y).cv_results_["mean_test_score"], losses.mean(axis=1))


@each(ALL)
def test_grid_search_refits_the_winner(kind):
    X, y = problem(kind)
    grid = {"lambdas": [1e-3, 10.0]} if kind in GIVEN else {"spread": [0, 1.0]}
    search = GridSearchCV(build(kind), grid, cv=2, error_score="raise").fit(X, y)
    assert_close(eta(search, X), eta(build(kind, **search.best_params_).fit(X, y), X))


def test_two_processes_give_the_scores_of_one():
    try:
        for kind in ALL:
            X, y = problem(kind)
            one, two = (cross_val_score(build(kind), X, y, cv=2, n_jobs=n) for n in (1, 2))
            assert_close(two, one, 1e-12)
    finally:
        get_reusable_executor().shutdown()


def assert_plain(value):
    if type(value) is dict:
        value = list(value.items())
    if type(value) is np.ndarray:
        while isinstance(value.base, np.ndarray):
            value = value.base
        value = value.ravel().tolist() if value.dtype == object else []
    if type(value) in (list, tuple):
        for item in value:
            assert_plain(item)
    else:
        assert isinstance(value, np.generic) or type(value) in (int, float, str, bool, type(None))


@each(ALL)
def test_fitted_state_is_plain_and_survives_pickling(kind, tmp_path):
    X, y = problem(kind)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(d=np.where(X[:, 3] > 0, "up", "down"))
    model = build(kind).fit(frame, y)
    assert_plain(vars(model))
    joblib.dump(model, tmp_path / "model")
    for copy in pickle.loads(pickle.dumps(model)), joblib.load(tmp_path / "model", mmap_mode="r"):
        np.testing.assert_array_equal(eta(copy, frame), eta(model, frame))


@each(ALL)
def test_a_clone_is_unfitted_and_refits_to_the_same_model(kind):
    X, y = problem(kind)
    model = build(kind).fit(X, y)
    with pytest.raises(NotFittedError):
        clone(model).predict(X)
    np.testing.assert_array_equal(clone(model).fit(X, y).coef_, model.coef_)


@each(ALL)
def test_changing_parameters_leaves_a_fit_as_it_was(kind):
    X, y = problem(kind)
    model = build(kind).fit(X, y)
    before = eta(model, X), repr(getattr(model, "summary", str)())
    changes = {"family": "poisson", "grid": 3, "n_knots": 3, "fit_intercept": False}
    model.set_params(**{key: changes[key] for key in changes if key in model.get_params()})
    np.testing.assert_array_equal(eta(model, X), before[0])
    assert repr(getattr(model, "summary", str)()) == before[1]
