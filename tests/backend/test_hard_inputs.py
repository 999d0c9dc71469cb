"""Valid inputs of the kinds that have broken similar libraries."""

import multiprocessing
import tracemalloc
import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

import multipen as mp
import reference
from catalogue import (
    ALL,
    CLASSIFIERS,
    GIVEN,
    LINEAR,
    LINEAR_GIVEN,
    LINEAR_TUNED,
    REGRESSORS,
    TUNED,
    among,
    assert_close,
    build,
    each,
    eta,
    family_of,
    folds,
    problem,
)


def peak_bytes(work):
    """What `work` returns, and the most memory that Python and NumPy held for it."""
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@each(GIVEN)
def test_a_column_that_is_zero_outside_one_fold(kind):
    X, y = problem(kind)
    X[np.arange(80) % 4 != 0, 3] = 0
    model = build(kind, feature_groups=range(4))
    points = np.geomspace(1, 1e-3, 5)[:, None] * np.ones(4)
    warm = mp.ValidationSurface(model, X, y, folds(80)).losses(points)
    cold = [mp.ValidationSurface(model, X, y, folds(80)).losses(point)[0] for point in points]
    without = mp.ValidationSurface(build(kind, 3, feature_groups=range(3)), X[:, :3], y, folds(80))
    assert np.isfinite(warm).all()
    assert_close(warm, cold)
    assert_close(warm[:, 0], without.losses(points[:, :3])[:, 0], 1e-5)


@each(TUNED)
def test_tuning_with_a_column_that_is_zero_outside_one_fold(kind):
    X, y = problem(kind)
    X[np.arange(80) % 4 != 0, 3] = 0
    model = build(kind, cv=folds(80)).fit(X, y)
    assert np.isfinite(model.cv_results_["fold_losses"]).all()


@each(ALL)
@pytest.mark.parametrize("value", [0.0, 0.1, 1e9 / 3])
def test_a_constant_column_has_no_effect(kind, value):
    X, y = problem(kind)
    wider = np.c_[X, np.full(80, value)]
    model = build(kind, 5).fit(wider, y)
    assert model.coef_[-1] == 0
    assert_close(eta(model, np.c_[X, X[:, 0]]), eta(build(kind).fit(X, y), X), 1e-2)


@each(ALL)
def test_only_constant_columns(kind):
    X, y = problem(kind)
    model = build(kind).fit(np.ones_like(X), y)
    assert not model.coef_.any()
    assert_close(reference.MEANS[family_of(kind)](eta(model, X)), y.mean())


@each(LINEAR_GIVEN)
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("penalty", [0.0, 0.02])
def test_duplicated_columns_give_an_optimal_fit(kind, l1_ratio, penalty):
    X, y = problem(kind)
    model = build(kind, 8, lambdas=penalty, l1_ratio=l1_ratio).fit(np.c_[X, X], y)
    # Two copies share a coefficient, which halves its quadratic penalty.
    l1 = penalty * getattr(model, "l1_ratio", 0)
    total = l1 + (penalty - l1) / 2
    coef, intercept = reference.linear_fit(X, y, [total] * 4, l1 / (total or 1), family_of(kind))
    assert_close(eta(model, np.c_[X, X]), X @ coef + intercept, 1e-5)


@each(TUNED)
def test_tuning_with_duplicated_columns(kind):
    X, y = problem(kind)
    twice, once = build(kind, 8).fit(np.c_[X, X], y), build(kind).fit(X, y)
    assert twice.cv_loss_ == pytest.approx(once.cv_loss_, rel=0.1)


@each(REGRESSORS)
@pytest.mark.parametrize("grid", [None, 3])
@pytest.mark.parametrize(("family", "value"), [("gaussian", 0), ("gaussian", 0.1), ("poisson", 3)])
def test_a_constant_response(kind, grid, family, value):
    X, _ = problem(kind)
    model = build(kind, grid=grid, family=family).fit(X, np.full(80, value))
    assert_close(model.coef_, 0, 1e-12)
    assert_close(model.predict(X), value, 1e-12)


@each(among(TUNED, REGRESSORS))
def test_a_response_that_is_constant_in_one_training_fold(kind):
    X, y = problem(kind)
    y[np.arange(80) % 4 != 0] = 2
    losses = build(kind, cv=folds(80)).fit(X, y).cv_results_["fold_losses"]
    assert_close(losses[:, 0], np.mean((y[::4] - 2) ** 2))


@each(ALL)
@pytest.mark.parametrize("grid", [None, 3])
def test_integer_weights_equal_repeated_rows(kind, grid):
    X, y = problem(kind)
    weights = np.random.default_rng(1).integers(4, size=80)
    rows = np.repeat(np.arange(80), weights)
    matching = [tuple(np.flatnonzero(np.isin(rows, part)) for part in pair) for pair in folds(80)]
    weighted = build(kind, cv=folds(80), grid=grid, frequency_weights=True).fit(X, y, weights)
    repeated = build(kind, cv=matching, grid=grid).fit(X[rows], y[rows])
    assert_close(np.log(weighted.lambdas_), np.log(repeated.lambdas_), 1e-5)
    assert_close(weighted.coef_, repeated.coef_, 1e-5)
    if kind in TUNED and grid:
        for key, values in weighted.cv_results_.items():
            assert_close(values, repeated.cv_results_[key])


@each(ALL)
def test_rows_without_weight_have_no_say(kind):
    X, y = problem(kind)
    kept = build(kind, cv=folds(72)).fit(X[:72], y[:72])
    wild = X * np.where(np.arange(80) < 72, 1, 1e6)[:, None]
    model = build(kind, cv=folds(80)).fit(wild, y, np.arange(80) < 72)
    assert_close(eta(model, X), eta(kept, X), 1e-5)


@each(LINEAR)
@pytest.mark.parametrize("storage", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize("p", [8, 90])
def test_sparse_equals_dense_with_weights_and_large_means(kind, storage, p):
    X, y = problem(kind, p=p)
    X[:, 2:] *= np.abs(X[:, 2:]) > 1
    X[:, 0] += 1e6
    weights = 0.5 + np.arange(80) % 3
    full, stored = (build(kind, p, grid=3).fit(x, y, weights) for x in (X, storage(X)))
    assert_close(stored.coef_, full.coef_, 1e-5)
    assert_close(eta(stored, storage(X)), eta(full, X), 1e-5)
    if kind in TUNED:
        assert_close(stored.cv_results_["fold_losses"], full.cv_results_["fold_losses"], 1e-5)


@each(LINEAR_GIVEN)
def test_sparse_entries_may_be_unsorted_and_repeated(kind):
    X, y = problem(kind)
    columns = np.tile([3, 1, 0, 2, 1, 3, 2, 0], 80)
    halves = X[:, columns[:8]].ravel() / 2
    messy = sparse.csr_array((halves.copy(), columns.copy(), 8 * np.arange(81)))
    assert_close(eta(build(kind).fit(messy, y), messy), eta(build(kind).fit(X, y), X))
    np.testing.assert_array_equal(messy.indices, columns)
    np.testing.assert_array_equal(messy.data, halves)


@each(ALL)
def test_the_callers_arrays_are_neither_changed_nor_kept(kind):
    X, y = problem(kind)
    size = 2 if kind in LINEAR else 4
    grid, lambdas = np.tile([0.1, 0.01], (size, 1)), np.full(size, 0.01)
    arrays = [np.asfortranarray(X), y.astype(float), 1.0 + np.arange(80) % 2, X[:, 2] / 4]
    before = [array.tobytes() for array in (*arrays, grid, lambdas)]
    model = build(kind, grid=grid, lambdas=lambdas).fit(*arrays)
    assert [array.tobytes() for array in (*arrays, grid, lambdas)] == before
    state = [v for key, v in vars(model).items() if key[-1] == "_" and type(v) is np.ndarray]
    for fitted in state + getattr(model, "knots_", []):
        assert not any(np.shares_memory(fitted, array) for array in (*arrays, grid, lambdas))


@each(ALL)
def test_read_only_mapped_strided_and_unaligned_arrays(kind, tmp_path):
    X, y = problem(kind)
    arrays = [X, y.astype(float), 1.0 + np.arange(80) % 2, X[:, 2] / 4]

    def mapped(array):
        np.save(tmp_path / f"{id(array)}.npy", array)
        return np.load(tmp_path / f"{id(array)}.npy", mmap_mode="r")

    def in_records(array):
        records = np.zeros(80, [("flag", "u1"), ("values", "f8", array.shape[1:])])
        records["values"] = array
        return records["values"]

    expected = eta(build(kind).fit(*arrays), X, offset=arrays[3])
    for view in (
        mapped,
        in_records,
        lambda array: np.broadcast_to(array, array.shape),
        lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
        lambda array: np.flip(np.flip(array).copy()),
        lambda array: array.astype(">f8"),
        np.ndarray.tolist,
    ):
        views = list(map(view, arrays))
        assert_close(eta(build(kind).fit(*views), views[0], offset=views[3]), expected)


@each(LINEAR)
def test_very_wide_sparse_data_stays_sparse(kind):
    rng = np.random.default_rng(0)
    X = sparse.random_array((500, 50_000), density=4e-4, format="csr", rng=rng)
    y = (X[:, :5000].sum(axis=1) > 0.8).astype(float)
    long = X.copy()
    long.indices, long.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    model = build(kind, 50_000, lambdas=0.05, grid=[[0.05], [0.05, 1.0]], cv=2, tol=1e-6)
    coef, peak = peak_bytes(lambda: model.fit(X, y).coef_)
    assert X.indices.dtype == np.int32 and coef.any()
    assert peak < 500 * 50_000
    np.testing.assert_array_equal(model.fit(long, y).coef_, coef)


@each(LINEAR_GIVEN)
@pytest.mark.parametrize("lambdas", [[0, 0.1], [0, 0]])
def test_residuals_are_orthogonal_to_columns_with_no_penalty(kind, lambdas):
    X, y = problem(kind)
    residuals = y - reference.MEANS[family_of(kind)](eta(build(kind, lambdas=lambdas).fit(X, y), X))
    free = X[:, np.tile(lambdas, 2) == 0]
    assert_close(residuals @ np.c_[np.ones(80), free], 0)


@each(LINEAR)
def test_coefficients_follow_their_columns(kind):
    X, y = problem(kind, p=6)
    labels, order = np.array([7, 3, 11, 7, 3, 11]), [4, 2, 0, 5, 3, 1]
    options = {"lambdas": {7: 0.01, 3: 0.1, 11: 1.0}, "grid": 3}
    model = build(kind, feature_groups=labels, **options).fit(X, y)
    shuffled = build(kind, feature_groups=labels[order], **options).fit(X[:, order], y)
    assert model.feature_groups_ == [3, 7, 11]
    assert_close(shuffled.coef_, model.coef_[order])
    assert_close(X @ model.coef_ + model.intercept_, eta(model, X), 1e-12)


@each(LINEAR_TUNED)
def test_wide_data_with_candidates_down_to_zero(kind):
    X, y = problem(kind, 24, 60)
    values = [0, 1e-15, 1e-3, 0.1, 10]
    with pytest.warns(FitFailedWarning, match="cannot be solved"):
        model = build(kind, 60, grid=[values, values], cv=folds(24), tol=1e-10).fit(X, y)
    points, losses = model.cv_results_["lambdas"], model.cv_results_["fold_losses"]
    assert np.isinf(losses[points.min(axis=1) < 1e-10]).all()
    assert model.lambdas_.min() > 1e-10
    options = {"family": family_of(kind), "l1_ratio": model.l1_ratio_}
    for m in np.flatnonzero(points.min(axis=1) > 1e-10)[::4]:
        refits = reference.fold_losses(X, y, np.tile(points[m], 30), folds(24), **options)
        assert_close(losses[m], refits, 1e-4)


@each(among(LINEAR_TUNED, REGRESSORS))
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_default_range_follows_the_data(kind, unit):
    X, y = problem(kind)
    model = build(kind, standardize=False, l1_ratio=1.0)
    assert model.fit(X * unit, y).cv_loss_ == pytest.approx(model.fit(X, y).cv_loss_, rel=1e-3)


@each(among(TUNED, REGRESSORS))
@pytest.mark.parametrize("grid", [None, 5])
@pytest.mark.parametrize("unit", [1e-9, 1e4, 1e9])
def test_the_default_range_follows_the_response(kind, grid, unit):
    X, y = problem(kind)
    model = build(kind, grid=grid)
    assert model.fit(X, y * unit).cv_loss_ / unit**2 < 1.1 * model.fit(X, y).cv_loss_


@each(TUNED)
@pytest.mark.parametrize("grid", [None, 3])
def test_a_range_that_binds_gives_a_warning(kind, grid):
    X, y = problem(kind, 800)
    low = 0.2 if kind in LINEAR else 3e-3
    with pytest.warns(UserWarning, match="lambda_range"):
        model = build(kind, lambda_range=(low, 10), grid=grid).fit(X, y)
    assert model.lambdas_.min() == pytest.approx(low)


@each(TUNED)
@pytest.mark.filterwarnings("error")
def test_a_group_that_is_off_or_a_linear_term_gives_no_warning(kind):
    X, y = problem(kind, 200)
    groups = {"signal": [0, 1], "noise": [2, 3]}
    model = build(kind, feature_groups=groups, spread=np.inf, lambda_range=(1e-9, 1e3)).fit(X, y)
    assert model.lambdas_.max() > 10 * model.lambdas_.min()


@each(LINEAR_TUNED)
def test_fifty_groups_on_sparse_data(kind):
    X, y, groups, _ = reference.linear_problem(150, 100, family_of(kind), 0.1, 50)
    options = {"feature_groups": groups, "cv": folds(150, 3), "lambda_range": (1e-8, 1e4)}
    model, single = (kind(**options, spread=spread).fit(X, y) for spread in ("auto", 0))
    assert np.isfinite(np.log(model.lambdas_)).all()
    assert model.cv_loss_ <= min(single.cv_loss_, model.cv_results_["mean_loss"][0])


@each([kind for kind in LINEAR if "l1_ratio" in kind().get_params()])
def test_a_solver_that_stops_short_says_how_short(kind):
    X, y = problem(kind, p=40)
    X = 0.999**0.5 * X[:, :1] + 0.001**0.5 * X
    model = build(kind, 40, l1_ratio=1.0, max_iter=1, lambdas=1e-3, grid=[[1e-3], [1e-3]])
    with pytest.warns(ConvergenceWarning, match=r"gap of \d"):
        model.fit(X, y)
    assert np.isfinite(model.coef_).all()


def test_one_fold_that_stops_short_is_enough_for_a_warning():
    X, y = problem(mp.MultiGroupElasticNet, p=40)
    X = 0.999**0.5 * X[:, :1] + 0.001**0.5 * X
    y[:40] = 1  # The first split has nothing to solve.
    halves = np.arange(80).reshape(2, 40)
    model = mp.MultiGroupElasticNet(l1_ratio=1.0, max_iter=1, tol=1e-12)
    with warnings.catch_warnings(action="error"):
        mp.ValidationSurface(model, X, y, [halves]).losses([1e-3])
    with pytest.warns(ConvergenceWarning, match="gap"):
        mp.ValidationSurface(model, X, y, [halves, halves[::-1]]).losses([1e-3])


def test_a_grid_of_100_000_points_keeps_losses_and_no_models():
    X, y = problem(mp.MultiGroupRidgeCV, p=10)
    model = mp.MultiGroupRidgeCV(feature_groups=np.arange(10) % 5, grid=10, cv=2).fit(X, y)
    assert model.cv_results_["fold_losses"].shape == (100_000, 2)
    assert sum(values.size for values in model.cv_results_.values()) == 100_000 * (5 + 2 + 1)
    assert model.cv_loss_ == model.cv_results_["mean_loss"].min()


def threaded_fits():
    return [build(kind, n_jobs=2).fit(*problem(kind)).coef_.tolist() for kind in ALL]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_fits_with_threads():
    expected = threaded_fits()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(threaded_fits).get(60) == expected


@each(LINEAR_TUNED)
@pytest.mark.parametrize("l1_ratio", [0.0, 0.3, 1.0])
@pytest.mark.parametrize("unpenalized", [None, [0]])
def test_the_top_of_an_automatic_grid(kind, l1_ratio, unpenalized):
    X, y = problem(kind)
    options = {"l1_ratio": l1_ratio, "unpenalized": unpenalized}
    model = build(kind, grid=4, **options).fit(X, y)
    points = model.cv_results_["lambdas"]
    assert np.isfinite(np.log(points)).all()
    if getattr(model, "l1_ratio", 0):
        given = build(LINEAR_GIVEN[LINEAR_TUNED.index(kind)], **options)
        path = given.path(X, y, np.outer([1, 0.999], points.max(axis=0)))
        assert path.coefs[:, path.coef_groups >= 0].any(axis=1).tolist() == [False, True]


@each(LINEAR)
def test_every_column_unpenalized(kind):
    X, y = problem(kind)
    model = build(kind, unpenalized=range(4)).fit(X, y)
    assert model.lambdas_.shape == (0,)
    assert_close(model.coef_, reference.linear_fit(X, y, [0] * 4, family=family_of(kind))[0])


@each(among(LINEAR, CLASSIFIERS))
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_separable_classes_with_a_penalty(kind, l1_ratio):
    X, _ = problem(kind)
    y = X[:, 0] > 0
    X[:, 0] += y
    model = build(kind, l1_ratio=l1_ratio, tol=1e-6).fit(X, y)
    assert np.isfinite(model.coef_).all() and model.score(X, y) > 0.9


@each(CLASSIFIERS)
def test_classes_that_an_unpenalized_column_separates(kind):
    X, _ = problem(kind)
    y = X[:, 0] > 0
    with pytest.warns(ConvergenceWarning, match="separates the classes"):
        model = build(kind, unpenalized=[0], linear=[0], tol=1e-6).fit(X, y)
    assert np.isfinite(model.coef_).all() and model.score(X, y) == 1


@each(among(TUNED, CLASSIFIERS))
def test_a_class_missing_from_a_validation_fold(kind):
    X, y = problem(kind)
    y[::4] = 0
    assert np.isfinite(build(kind, cv=folds(80)).fit(X, y).cv_results_["fold_losses"]).all()


@each(among(LINEAR, REGRESSORS))
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_columns_too_small_or_large_to_square_are_not_silently_dropped(kind, unit):
    X, y = problem(kind)
    X[:, 0] *= unit
    with pytest.raises(ValueError, match="column 0"):
        build(kind).fit(X, y)
