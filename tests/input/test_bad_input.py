"""Bad input gets an error that names its cause, and neither it nor an interrupt does harm."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

import multipen as mp
from catalogue import (
    CLASSIFIERS,
    COX,
    EVERY,
    EVERY_ADDITIVE,
    EVERY_GIVEN,
    EVERY_LINEAR,
    EVERY_TUNED,
    REGRESSORS,
    TUNED,
    among,
    build,
    each,
    folds,
    problem,
)

ROWS = np.arange(80)


def spoiled(values, value, at=5):
    values = np.array(values, dtype=float)
    values[at] = value
    return values


@each(EVERY)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_values_that_are_not_finite(kind, value):
    X, y = problem(kind)
    good = {"X": X, "y": y, "sample_weight": np.ones(80), "offset": np.zeros(80)}
    for name in "y", "sample_weight", "offset":
        with pytest.raises(ValueError, match=f"^{name} contains NaN or infinity.* 5"):
            build(kind).fit(**good | {name: spoiled(good[name], value)})
    model, bad = build(kind, lambdas=1e3).fit(X, y), spoiled(X, value, (5, 2))
    for x in [bad, bad.astype(np.float32)] + [sparse.csr_array(bad)] * (kind in EVERY_LINEAR):
        for weights in None, ROWS != 5:
            with pytest.raises(ValueError, match=r"X contains NaN.*column 2"):
                build(kind).fit(x, y, weights)
        with pytest.raises(ValueError, match=r"X contains NaN.*column 2"):
            model.predict(x)


@each(EVERY)
def test_bad_rows(kind):
    X, y = problem(kind)
    for change, message in [
        ({"y": y[1:]}, rf"y has shape \(79,{' 2' * (kind in COX)}\) and X has 80"),
        ({"y": None}, "requires y"),
        ({"y": np.ma.masked_invalid(spoiled(y, np.nan))}, "y has masked"),
        ({"y": y.reshape(80, -1, 1)}, "y"),
        ({"y": sparse.csr_array(y.reshape(80, -1))}, "y must be dense"),
        ({"X": X[:, 0]}, "2D array"),
        ({"X": X[:0], "y": y[:0]}, "0 sample"),
        ({"X": np.ma.masked_greater(X, 2)}, "X has masked"),
        ({"X": np.where(X > 2, np.datetime64("NaT"), X.astype("M8[D]"))}, "X contains NaN"),
        ({"sample_weight": np.ones(79)}, "sample_weight has shape"),
        ({"sample_weight": np.ones((80, 2))}, "sample_weight's shape"),
        ({"sample_weight": spoiled(ROWS, -1)}, "sample_weight is negative at row 5"),
        ({"sample_weight": np.zeros(80)}, "sample_weight is zero"),
        ({"sample_weight": np.full(80, 1e308)}, "sample_weight"),
        ({"offset": np.ones(79)}, "offset has shape"),
        ({"offset": X}, "offset's shape"),
        ({"offset": ["a"] * 80}, "offset must hold numbers"),
        ({"offset": [[1], [1, 2]] * 40}, "offset must hold numbers"),
        ({"offset": ROWS.astype("m8[D]")}, "offset holds dates"),
    ]:
        with pytest.raises(ValueError, match=message):
            build(kind).fit(**{"X": X, "y": y} | change)


BAD_PARAMETERS = {
    "lambdas": [-1, np.nan, -np.inf, [1, 2, 3], "big", None, {"nobody": 1}, [[1], [1, 2]]],
    "feature_groups": [
        [0, 1],
        3,
        [0, 1, np.nan, 1],
        ["a", None, "a", "b"],
        ["a", np.nan, "a", "b"],
        [[0], [1, 2, 3]],
        {"a": [0, 1], "b": [2, 4]},
        {"a": [0, 1], "b": [2, "three"]},
        {"a": [0, 1], "b": [2]},
        {"a": slice(2), "b": slice(2, 5)},
        {"a": slice(4), "b": slice(4, None)},
        {"a": slice(-5, 2), "b": slice(2, None)},
        "suffix",
        {"a": [0, 1, 2], "b": [2, 3]},
    ],
    "unpenalized": [[4], ["age"], [0.5], [True, False], slice(3, 5)],
    "linear": [[4], "age", slice(3, 5)],
    "offset_column": [4, "exposure", [0], 0.5, True],
    "n_knots": [2, 5.5, "some", None, [5, 5], {9: 5}],
    "strata": [4, "centre", [0], 0.5, True],
    "l1_ratio": [-0.1, 1.1, np.nan, "1"],
    "max_coef": [-1, np.nan],
    "tol": [-1, np.nan, None],
    "max_iter": [0, 1.5, None],
    "standardize": ["yes", None],
    "fit_intercept": ["False"],
    "family": ["cox", "Gaussian", None],
    "class_weight": ["equal", {0: -1, 1: 1}, {0: np.nan}, {2: 1}, [1, 2], {0: 0, 1: 0}],
    "n_jobs": [0, 1.5, "all"],
    "cv": [
        *(0, 1, 81, 1.0, 5.0, -0.2, 0.9999, True, "five", [], object()),
        ROWS % 4,
        [(ROWS, [])],
        [([], ROWS)],
        [(ROWS[:40], [80])],
        [(ROWS[:40], [-1])],
        [(ROWS[:40], [50.5])],
    ],
    "grid": [0, 2.5, "fine", [], [[1, 2]] * 3, [[-1], [1]], [[], [1]], [[np.nan], [1]]],
    "ties": [[0], {"nobody": 0}, "ab"],
    "spread": [-1, np.nan, "wide", None],
    "lambda_range": [(1, 0.1), (0, 1), (1, np.inf), 1, (1, 2, 3)],
    "n_starts": [0, 1.5],
    "rule": ["max"],
    "final": ["mean"],
    "criterion": ["gcv"],
    "shared_penalties": ["no"],
    "progress": ["yes"],
    "random_state": ["seed", -1],
}


@pytest.mark.parametrize("name", BAD_PARAMETERS)
def test_bad_parameters_are_named(name):
    kinds = [kind for kind in EVERY if name in kind().get_params()]
    assert kinds
    for kind in kinds:
        for value in BAD_PARAMETERS[name]:
            with pytest.raises(ValueError, match=name):
                build(kind, **{name: value}).fit(*problem(kind))


@each(EVERY_TUNED)
def test_bad_splits_of_good_data(kind):
    X, y = problem(kind)
    with pytest.raises(ValueError, match="empty fold: the validation set of split 0"):
        build(kind, cv=folds(80)).fit(X, y, ROWS % 4)
    for groups in ROWS[1:], spoiled(ROWS, np.nan), np.c_[ROWS, ROWS], ROWS % 2:
        with pytest.raises(ValueError, match="groups"):
            build(kind, cv=3).fit(X, y, groups=groups)
    with pytest.raises(ValueError, match="LeaveOneGroupOut"):
        build(kind, cv="loo").fit(X, y, groups=ROWS // 2)


@each(EVERY_TUNED)
def test_a_grid_that_cannot_finish_is_refused_with_its_size(kind):
    with pytest.raises(ValueError, match="1,000,000,000,000 points"):
        build(kind, feature_groups=range(4), grid=1000).fit(*problem(kind))


@each(CLASSIFIERS)
def test_labels_with_no_fit(kind):
    X, y = problem(kind)
    for labels, weights, message in [
        (np.ones(80), None, "one class"),
        (y, y, "one class"),
        (ROWS % 3, ROWS % 3, "no row of class 0"),
        (X[:, 0], None, "continuous"),
        (np.where(y, "yes", None), None, "missing labels"),
        (np.where(y, np.array(1, dtype=object), np.nan), None, "missing labels"),
        (["yes" if label else np.nan for label in y], None, "missing labels"),
    ]:
        with pytest.raises(ValueError, match=message):
            build(kind).fit(X, labels, weights)


@each(among(TUNED, CLASSIFIERS))
def test_a_class_missing_from_a_training_fold(kind):
    X, _ = problem(kind)
    with pytest.raises(ValueError, match="one class in the training set of split 1"):
        build(kind, cv=folds(80)).fit(X, ROWS % 4 == 1)
    with pytest.raises(ValueError, match="one class"):
        build(kind, cv="loo").fit(X, ROWS == 1)


@each(REGRESSORS)
def test_counts_with_no_fit(kind):
    X, y = problem(kind, family="poisson")
    for counts, message in (spoiled(y, -1), "negative at row 5"), (0 * y, "all zero"), (X, "1d"):
        with pytest.raises(ValueError, match=message):
            build(kind, family="poisson").fit(X, counts)
    with pytest.raises(ValueError, match=r"np.log\(exposure\)"):
        build(kind, family="poisson").fit(X, y, offset=30.0 * ROWS)


@each(EVERY_ADDITIVE)
def test_what_additive_models_refuse(kind):
    X, y = problem(kind)
    model = build(kind).fit(X, y)
    for call in model.predict, lambda x: model.fit(x, y):
        with pytest.raises(TypeError, match="sparse"):
            call(sparse.csr_array(X))
    for confidence in 95, 1, -0.1:
        with pytest.raises(ValueError, match="confidence"):
            model.mean_band(X, confidence)


@each([*EVERY_TUNED, mp.AdditiveSpline, mp.AdditiveSplineCox])
def test_bad_summaries(kind):
    with pytest.raises(NotFittedError):
        kind().summary()
    with pytest.raises(ValueError, match="target"):
        build(kind).fit(*problem(kind)).summary(target=1)


@each(EVERY_GIVEN)
def test_bad_candidates(kind):
    X, y = problem(kind)
    model = build(kind)
    surface = mp.ValidationSurface(model, X, y)
    size = len(surface.feature_groups_)
    for points in -np.ones(size), np.full(size, np.nan), np.ones(3), np.ones((0, size)):
        for call in surface.losses, surface.loss_and_gradient, lambda at: model.path(X, y, at):
            with pytest.raises(ValueError, match="lambdas"):
                call(points)


def test_bad_surfaces():
    X, y = problem(mp.MultiGroupRidge)
    with pytest.raises(TypeError, match="multipen estimator; got Ridge"):
        mp.ValidationSurface(Ridge(), X, y)
    with pytest.raises(ValueError, match="progress"):
        mp.ValidationSurface(mp.MultiGroupRidge(), X, y, progress="never")


@each(EVERY)
@pytest.mark.filterwarnings("error")
def test_a_failed_fit_changes_nothing(kind):
    X, y = problem(kind)
    model = build(kind).fit(X, y)
    before = pickle.dumps(vars(model))
    wider = np.asfortranarray(np.c_[X, X])
    # One fails on reading X, and one only once the design is built.
    for x, options in (spoiled(wider, np.nan), {}), (wider[:4], {"linear": range(8)}):
        arrays = [x, y[: len(x)] if kind in COX else np.arange(len(x)) % 2.0, np.ones(len(x))]
        contents = pickle.dumps(arrays)
        own = model.get_params()
        model.set_params(**build(kind, 8, unpenalized=range(8), cv=2, **options).get_params())
        with pytest.raises((ValueError, UserWarning), match=r"NaN|too few"):
            model.fit(*arrays)
        assert pickle.dumps(arrays) == contents
        assert pickle.dumps(vars(model.set_params(**own))) == before
