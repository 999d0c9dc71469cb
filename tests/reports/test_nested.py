"""What `tuning_cost` and `group_importance` share: outer splits, Pipelines and workers."""

import pickle
import threading
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import multipen as mp
from catalogue import TUNED, assert_close, build, each, folds, folds_of, problem
from multipen._reports.remote_warnings import catching

REPORTS = pytest.mark.parametrize("report", [mp.tuning_cost, mp.group_importance])
OUTER = KFold(3, shuffle=True, random_state=1)


def loss_of(result):
    """That of the model as given."""
    return result.tuned_loss if isinstance(result, mp.TuningCost) else result.loss


def mse(model, X, y, cv=OUTER, **options):
    scoring = "neg_mean_squared_error"
    return -cross_val_score(model, X, y, cv=cv, scoring=scoring, **options).mean()


def ridge(**options):
    return build(mp.MultiGroupRidgeCV, **options)


X, Y = problem(mp.MultiGroupRidgeCV, n=120)


@each(TUNED)
@REPORTS
def test_a_scalar_offset_and_weight_are_those_of_every_row(kind, report):
    X, y = problem(kind, p=2)
    model = build(kind, p=2)
    scalar = report(model, X, y, 2, offset=0.3, sample_weight=2)
    spelt = report(model, X, y, 2, offset=np.full(80, 0.3), sample_weight=np.full(80, 2))
    assert scalar.columns == spelt.columns


@each(TUNED)
@pytest.mark.parametrize(
    "options",
    [
        lambda: {"cv": 3, "random_state": np.random.RandomState(0)},
        lambda: {"cv": 3, "random_state": None},
        lambda: {"cv": ShuffleSplit(3, test_size=0.3)},
        lambda: {"cv": KFold(3, shuffle=True, random_state=np.random.RandomState(0))},
    ],
)
def test_versions_share_their_folds_and_the_model_is_unchanged(kind, options):
    X, y = problem(kind, p=2)
    model = build(kind, p=2, **options())
    before = pickle.dumps(model)
    result = mp.tuning_cost(model, X, y, 2, ties={"the same": [0, 1]})
    assert pickle.dumps(model) == before
    np.testing.assert_array_equal(result.fold_losses[1], result.fold_losses[2])


@each(TUNED)
@REPORTS
def test_a_generator_of_splits_is_not_used_up(kind, report):
    X, y = problem(kind, p=2)
    model, plain = build(kind, p=2, cv=iter(folds(80))), build(kind, p=2, cv=folds(80))
    assert (
        report(model, X, y, iter(folds(80, 3))).columns == report(plain, X, y, folds(80, 3)).columns
    )
    assert model.fit(X, y).cv_loss_ == plain.fit(X, y).cv_loss_


@each(TUNED)
@REPORTS
def test_outer_folds_follow_a_models_time_order(kind, report):
    X, y = problem(kind, n=300, p=2)
    model = build(kind, p=2, cv=TimeSeriesSplit(2, gap=3))
    result = report(model, X, y)
    assert result.columns == report(model, X, y, TimeSeriesSplit(2, gap=3)).columns
    assert "in time order" in result.title


@pytest.mark.parametrize(
    ("own", "cv", "expected"),
    [
        (TimeSeriesSplit(3), 0.25, [(np.arange(90), np.arange(90, 120))]),
        (TimeSeriesSplit(3, gap=2), 2, TimeSeriesSplit(2, gap=2)),
        (TimeSeriesSplit(2, test_size=25), 3, list(TimeSeriesSplit(3).split(X))[1:]),
        (KFold(4), 3, KFold(3)),
        (KFold(4, shuffle=True, random_state=3), 3, KFold(3, shuffle=True, random_state=0)),
        (TimeSeriesSplit(3), OUTER, OUTER),
    ],
)
def test_what_a_number_stands_for(own, cv, expected):
    found = mp.tuning_cost(ridge(cv=own), X, Y, cv).tuned_loss
    assert_close(found, mse(ridge(cv=own), X, Y, expected))


def test_a_forecast_by_row_number_keeps_its_shape():
    result = mp.tuning_cost(ridge(cv=[np.split(np.arange(120), [90])]), X, Y, 2)
    for end in 40, 80:
        fit = ridge(cv=[np.split(np.arange(end), [end * 3 // 4])]).fit(X[:end], Y[:end])
        assert_close(result.predictions[end : end + 40], fit.predict(X[end : end + 40]))
    assert np.isnan(result.predictions[:40]).all()


def test_an_outer_fold_may_take_all_of_a_validation_run():
    result = mp.tuning_cost(ridge(cv=[np.split(np.arange(120), [20])[::-1]]), X, Y)
    assert "of consecutive rows" in result.title


@REPORTS
def test_outer_folds_are_runs_when_the_model_finds_its_rows_correlated(report):
    rng = np.random.default_rng(0)
    walks, y = rng.normal(size=(400, 4)).cumsum(axis=0), rng.normal(size=400).cumsum()
    runs = folds_of(np.arange(400) // 20 % 5)
    assert_close(loss_of(report(ridge(), walks, y)), mse(ridge(), walks, y, runs))
    assert "consecutive" not in report(ridge(), X, Y).title


@each(TUNED)
@REPORTS
@pytest.mark.parametrize("named", [False, True])
def test_an_offset_column_is_the_offset(kind, report, named):
    X, y = problem(kind, p=3)
    table = pd.DataFrame(X, columns=list("abc")) if named else X
    model = build(kind, feature_groups=[0, 9, 1], offset_column="b" if named else 1)
    expected = report(build(kind, p=2), X[:, ::2], y, 2, offset=X[:, 1])
    assert_close(report(model, table, y, 2).columns["upper"], expected.columns["upper"])


@REPORTS
def test_rows_of_no_weight_and_no_exposure_are_ignored(report):
    counts, weights = np.round(np.exp(Y / 3)), np.arange(120) % 7 > 0
    model, offset = ridge(family="poisson"), np.where(weights, X[:, 3], -np.inf)
    expected = report(model, X, counts, 2, sample_weight=weights, offset=X[:, 3])
    found = report(model, X, counts, 2, sample_weight=weights, offset=offset)
    assert_close(found.columns["upper"], expected.columns["upper"])


def test_a_held_penalty_stays_held_in_every_version():
    ranges = {0: (0.5, 0.5), 1: (1e-3, 1e3), 2: (1e-2, 1e4)}
    model = ridge(feature_groups=[0, 1, 2, 2], lambda_range=ranges)
    one = clone(model).set_params(ties=[0, 1, 1], lambda_range={0: (0.5, 0.5), 1: (1e-3, 1e4)})
    assert_close(mp.tuning_cost(model, X, Y, OUTER).one_penalty_loss, mse(one, X, Y))
    alone = mp.group_importance(model, X, Y, OUTER).alone[0]
    assert_close(alone, mse(mp.MultiGroupRidge(0.5), X[:, :1], Y))


@REPORTS
def test_a_step_does_not_hide_that_y_is_in_another_order(report):
    with pytest.raises(ValueError, match="order"):
        report(make_pipeline(StandardScaler(), ridge()), pd.DataFrame(X), pd.Series(Y)[::-1])


def test_prefixes_name_the_groups_of_a_pipeline():
    frame = pd.DataFrame({"x": X[:, 0], "town": ["rare"] + ["a", "b"] * 59 + ["a"]})
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_column_transformer((encoder, ["town"]), (StandardScaler(), ["x"]))
    model = make_pipeline(steps.set_output(transform="pandas"), ridge(feature_groups="prefix"))
    result = mp.group_importance(model, frame, Y, OUTER)
    assert result.groups == ["onehotencoder", "standardscaler"]
    assert_close(result.loss, mse(model, frame, Y))
    assert_close(
        result.alone[0], mse(make_pipeline(encoder, mp.MultiGroupRidgeCV()), frame[["town"]], Y)
    )


def test_time_need_not_be_the_order_of_the_rows():
    year = np.arange(120) % 4
    own = [(np.flatnonzero(year < k), np.flatnonzero(year == k)) for k in (1, 2, 3)]
    result = mp.tuning_cost(ridge(cv=own), X, Y)
    assert result.columns == mp.tuning_cost(ridge(cv=own), X, Y, own[1:]).columns
    np.testing.assert_array_equal(np.isnan(result.predictions), year < 2)


@REPORTS
@pytest.mark.parametrize("nested", [False, True])
def test_steps_are_refitted_in_each_fold(report, nested):
    rng = np.random.default_rng(0)
    wide, noise = rng.normal(size=(60, 500)), rng.normal(size=60)
    steps = [SelectKBest(f_regression, k=4), ridge()]
    model = make_pipeline(StandardScaler(), *([make_pipeline(*steps)] if nested else steps))
    assert_close(loss_of(report(model, wide, noise, OUTER)), mse(model, wide, noise))
    assert not hasattr(model[0], "mean_")


@REPORTS
def test_folds_may_have_other_terms(report):
    frame = pd.DataFrame({"x": X[:, 0], "town": ["rare"] + ["a", "b"] * 59 + ["a"]})
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False, drop="first")
    steps = make_column_transformer((encoder, ["town"]), remainder="passthrough")
    model = make_pipeline(steps.set_output(transform="pandas"), mp.AdditiveSplineCV(n_knots=5))
    with pytest.warns(UserWarning, match="unknown categories"):
        assert_close(loss_of(report(model, frame, Y, OUTER)), mse(model, frame, Y))


@REPORTS
def test_routed_weights_reach_the_steps(report):
    weights = np.exp(X[:, 0])
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=True),
            ridge(standardize=False, grid=[[1], [1]]).set_fit_request(sample_weight=True),
        )
        train, test = np.split(np.random.default_rng(0).permutation(120), [80])
        fit = clone(model).fit(X[train], Y[train], sample_weight=weights[train])
        found = loss_of(report(model, X, Y, [(train, test)], sample_weight=weights))
        expected = np.average((fit.predict(X[test]) - Y[test]) ** 2, weights=weights[test])
    assert_close(found, expected)


@REPORTS
def test_the_callers_filters_apply_under_workers(report):
    model = build(mp.MultiGroupElasticNetCV, max_iter=1, tol=0, grid=[[1e-3], [1e-3]])
    wide = np.random.default_rng(0).normal(size=(30, 60))
    model.set_params(feature_groups=np.arange(60) % 2)
    with joblib.parallel_config(backend="loky", n_jobs=2), warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        with pytest.raises(ConvergenceWarning):
            report(model, wide, Y[:30], 2)
        warnings.filterwarnings("ignore", module="multipen")
        report(model, wide, Y[:30], 2)


@REPORTS
def test_workers_keep_scikit_learns_settings(report):
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = make_pipeline(StandardScaler(), ridge(feature_groups={0: ["a", "b"], 1: ["c", "d"]}))
    with sklearn.config_context(transform_output="pandas"):
        local = report(model, frame, Y, 2)
        with joblib.parallel_config(backend="loky", n_jobs=2):
            assert_close(loss_of(report(model, frame, Y, 2)), loss_of(local))


@REPORTS
def test_a_dask_cluster_gives_the_local_result(report):
    distributed = pytest.importorskip("distributed")
    model = make_pipeline(StandardScaler(), ridge())
    options = {"processes": False, "n_workers": 1, "threads_per_worker": 2}
    with distributed.Client(dashboard_address=None, **options), joblib.parallel_config("dask"):
        remote = report(model, X, Y, 3)
    assert_close(remote.interval, report(model, X, Y, 3).interval)


def test_threads_of_one_worker_keep_their_own_warnings():
    before, found = (list(warnings.filters), warnings.showwarning), {}
    barrier = threading.Barrier(3)

    def task(name):
        with catching() as found[name]:
            barrier.wait()
            warnings.warn(name, stacklevel=1)
            barrier.wait()

    threads = [threading.Thread(target=task, args=name) for name in "abc"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert {name: [w.message for w in found[name]] for name in found} == {n: [n] for n in "abc"}
    assert (warnings.filters, warnings.showwarning) == before


@REPORTS
@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (make_pipeline(StandardScaler(), mp.MultiGroupRidge()), {}, "Pipeline that ends in one"),
        (ridge(random_state="seed"), {}, "random_state"),
        (ridge(), {"progress": "yes"}, "progress"),
        (ridge(), {"offset": [1, 2]}, "offset"),
        (ridge(cv=TimeSeriesSplit(2)), {"cv": 1}, "cv"),
        (ridge(cv=TimeSeriesSplit(2)), {"cv": 1.5}, "fractional cv"),
        (ridge(), {"groups": np.arange(120) % 5}, "in an outer split that trains on 96 rows"),
        (ridge(unpenalized=range(4)), {}, "penalized groups"),
    ],
)
def test_bad_input(report, model, options, message):
    with pytest.raises(ValueError, match=message):
        report(model, X, Y, **options)
