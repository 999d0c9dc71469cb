"""Nested cross-validation, against scikit-learn's."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.metrics import mean_poisson_deviance, roc_auc_score
from sklearn.model_selection import (
    KFold,
    PredefinedSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)

import multipen as mp
from catalogue import CLASSIFIERS, TUNED, assert_close, build, each, problem

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 4))
Y = X[:, 0] + RNG.normal(size=90)
GROUPS = [0, 1, 2, 2]


def ridge(**options):
    return mp.MultiGroupRidgeCV(feature_groups=GROUPS, **options)


@pytest.mark.parametrize("inner", [3, TimeSeriesSplit(2)])
def test_matches_cross_val_score(inner):
    outer = KFold(4, shuffle=True, random_state=1)
    model = ridge(cv=inner, spread=1)
    result = mp.tuning_cost(model, X, Y, outer, ties={"two": [0, 1, 1]})
    one, two, tuned = (
        -cross_val_score(
            ridge(cv=inner, spread=1, ties=t), X, Y, cv=outer, scoring="neg_mean_squared_error"
        )
        for t in ([0, 0, 0], [0, 1, 1], None)
    )
    np.testing.assert_allclose(result.fold_losses, [one, two, tuned])
    error = np.std(tuned - one, ddof=1) * np.sqrt(1 / 4 + 1 / 3)
    np.testing.assert_allclose(
        result.interval, stats.t.interval(0.95, 3, np.mean(tuned - one), error)
    )
    assert result.to_frame()["penalties"].tolist() == [1, 2, 3]
    assert model.ties is None
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (ridge(), np.c_[Y, -Y]),
        (ridge(family="poisson"), np.round(np.exp(Y / 2))),
        (mp.MultiGroupElasticNetCV(feature_groups=GROUPS, grid=3), Y),
        (mp.MultiGroupLogisticCV(feature_groups=GROUPS), np.where(Y > 0, "yes", "no")),
        (mp.AdditiveSplineCV(n_knots=5), Y),
        (mp.AdditiveSplineClassifierCV(n_knots=5, class_weight="balanced"), Y > 0),
    ],
)
def test_every_model_with_weights_offsets_and_groups(model, y):
    rows = np.arange(90)
    result = mp.tuning_cost(
        model, X, y, 3, sample_weight=rows % 4, offset=X[:, 1] / 5, groups=rows // 3
    )
    assert result.interval[0] <= result.tuned_loss - result.one_penalty_loss <= result.interval[1]


@pytest.mark.parametrize("wrap", [sparse.coo_matrix, pd.DataFrame, pl.DataFrame, np.ndarray.tolist])
def test_containers_agree(wrap):
    model = ridge(grid=[[0.1, 1], [0.01, 10], [1]])
    expected = mp.tuning_cost(model, X, Y, 3).fold_losses
    np.testing.assert_allclose(mp.tuning_cost(model, wrap(X), list(Y), 3).fold_losses, expected)


@pytest.mark.parametrize("as_list", [False, True])
def test_index_pairs_are_restricted_to_the_outer_training_rows(as_list):
    folds, (train, test) = np.arange(90) % 3, np.split(np.arange(90), [20])[::-1]
    inner = PredefinedSplit(folds)
    model = ridge(cv=list(inner.split()) if as_list else inner)
    result = mp.tuning_cost(model, X, Y, [(train, test)])
    fit = ridge(cv=PredefinedSplit(folds[train])).fit(X[train], Y[train])
    assert result.tuned_loss == pytest.approx(np.mean((fit.predict(X[test]) - Y[test]) ** 2))
    assert result.columns["inner loss"][-1] == pytest.approx(fit.cv_loss_)
    assert result.interval[0] < result.interval[1]


def test_a_single_group_is_unclear():
    result = mp.tuning_cost(mp.MultiGroupRidgeCV(), X[:12], Y[:12], "loo")
    assert (result.verdict, result.interval) == ("unclear", (0, 0))


def test_workers_give_the_same_result():
    expected = mp.tuning_cost(ridge(), X, Y).fold_losses
    with joblib.parallel_config(backend="loky", n_jobs=2):
        np.testing.assert_allclose(mp.tuning_cost(ridge(), X, Y).fold_losses, expected)


def test_verdicts():
    rng = np.random.default_rng(1)

    def verdict(coef, n_groups):
        x = rng.normal(size=(500, len(coef)))
        groups = np.arange(len(coef)) * n_groups // len(coef)
        model = mp.MultiGroupRidgeCV(feature_groups=groups)
        return mp.tuning_cost(model, x, x @ coef + rng.normal(size=500)).verdict

    assert [verdict(np.full(20, 0.3), 4) for _ in range(20)].count("many") <= 1
    assert verdict(np.r_[np.full(20, 0.7), np.zeros(200)], 11) == "many"


@each(TUNED)
def test_predictions_and_scores_are_scikit_learns(kind):
    (X, y), outer = problem(kind), KFold(3, shuffle=True, random_state=1)
    model, one = build(kind), build(kind, ties=[0] * len(build(kind).fit(X, y).lambdas_))
    scoring, method = ("roc_auc", "predict_proba") if kind in CLASSIFIERS else ("r2", "predict")
    result = mp.tuning_cost(model, X, y, outer, scoring=scoring)
    pairs = [(one, result.one_penalty_predictions), (model, result.predictions)]
    for (version, found), scores in zip(pairs, result.fold_scores, strict=True):
        expected = cross_val_predict(version, X, y, cv=outer, method=method)
        assert_close(found, expected.reshape(80, -1)[:, -1])
        assert_close(scores, cross_val_score(version, X, y, cv=outer, scoring=scoring))
    assert_close(result.columns[scoring], result.fold_scores.mean(axis=1))


@pytest.mark.parametrize(
    ("model", "y", "scoring", "metric"),
    [
        (
            ridge(family="poisson"),
            np.round(np.exp(Y / 2)),
            "neg_mean_poisson_deviance",
            mean_poisson_deviance,
        ),
        (mp.MultiGroupLogisticCV(feature_groups=GROUPS), Y > 0, "roc_auc", roc_auc_score),
    ],
)
def test_scorers_see_the_offset_and_the_weights(model, y, scoring, metric):
    weights = 1 + np.arange(90) % 3
    result = mp.tuning_cost(
        model, X, y, 0.4, scoring=scoring, offset=X[:, 1], sample_weight=weights
    )
    held = ~np.isnan(result.predictions)
    expected = metric(y[held], result.predictions[held], sample_weight=weights[held])
    assert_close(np.abs(result.fold_scores[-1]), expected)


def test_predictions_of_repeated_splits_and_of_targets():
    halves = [(np.arange(k, 90), np.arange(10)) for k in (10, 50)]
    y = np.c_[Y, Y**2]
    found = mp.tuning_cost(ridge(), X, y, halves).predictions
    assert_close(found[:10], np.mean([ridge().fit(X[t], y[t]).predict(X[v]) for t, v in halves], 0))
    assert np.isnan(found[10:]).all()


def test_one_split_says_what_it_is_conditional_on():
    assert "conditional on its training rows" in mp.tuning_cost(ridge(), X, Y, 0.3).notes[1]
    assert "conditional" not in str(mp.tuning_cost(ridge(), X, Y, 3))


def test_names_stay_text():
    result = mp.tuning_cost(ridge(), X, Y, 2, ties={"<b>": [0, 0, 1]})
    assert "<b>" not in result._repr_html_()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (mp.MultiGroupRidge(), {}, "tuned"),
        (ridge(), {"ties": [0, 0, 1]}, "list of ties"),
        (ridge(), {"ties": [[0, 1]]}, "ties"),
        (ridge(), {"scoring": "best"}, "scoring"),
        (ridge(), {"scoring": ["r2"]}, "one scorer"),
        (ridge(), {"confidence": 1}, "confidence"),
        (ridge(), {"cv": [(range(50), range(40, 90))]}, "holds out"),
        (ridge(cv=[(range(45), range(45, 90))]), {"cv": KFold(2)}, "own cv"),
    ],
)
def test_bad_input(model, options, message):
    with pytest.raises(ValueError, match=message):
        mp.tuning_cost(model, X, Y, **options)


def test_dask_is_refused():
    array = pytest.importorskip("dask.array")
    with pytest.raises(ValueError, match="needs the rows"):
        mp.tuning_cost(ridge(), array.from_array(X), Y)
