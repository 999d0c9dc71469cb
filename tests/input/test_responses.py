"""Class labels and weights, offsets, and several targets."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import d2_tweedie_score

from catalogue import (
    ADDITIVE,
    CLASSIFIERS,
    EVERY,
    REGRESSORS,
    TUNED,
    among,
    assert_close,
    build,
    each,
    eta,
    folds,
    problem,
)


@each(CLASSIFIERS)
def test_any_two_labels(kind):
    X, y = problem(kind)
    expected = build(kind).fit(X, y).predict_proba(X)
    assert_close(expected.sum(axis=1), 1, 1e-15)
    assert_close(build(kind).fit(X, y).predict_log_proba(X), np.log(expected))
    for pair in [-1, 1], [False, True], ["no", "yes"], [2.0, 7.0], [0.5, 1.5]:
        labels = np.array(pair)[y]
        series = pd.Series(labels)
        for given in labels, series.astype("category"), series.convert_dtypes(), pl.Series(labels):
            model = build(kind).fit(X, given)
            assert model.classes_.tolist() == pair
            assert_close(model.predict_proba(X), expected)
            assert model.score(X, given) == np.mean(expected.argmax(axis=1) == y)


@each(CLASSIFIERS)
def test_swapping_the_labels_changes_only_the_sign(kind):
    X, y = problem(kind)
    model = build(kind, cv=folds(80))
    assert_close(eta(model.fit(X, 1 - y), X), -eta(model.fit(X, y), X), 1e-5)


@each(CLASSIFIERS)
def test_class_weights_multiply_sample_weights(kind):
    X, y = problem(kind)
    weights = 1.0 + np.arange(80) % 3
    balanced = weights.sum() / 2 / np.bincount(y, weights)
    for names in ["no", "yes"], ["0", "1"], [0.5, 1.5]:
        for option, shares in ({names[1]: 3}, np.array([1, 3])), ("balanced", balanced):
            model = build(kind, class_weight=option).fit(X, np.array(names)[y], weights)
            assert_close(model.coef_, build(kind).fit(X, y, weights * shares[y]).coef_)


@each(REGRESSORS)
def test_a_gaussian_offset_is_taken_from_y(kind):
    X, y = problem(kind)
    offset = 100 + X[:, 2] ** 2
    model, plain = build(kind).fit(X, y + offset, offset=offset), build(kind).fit(X, y)
    assert_close(model.predict(X, offset), plain.predict(X) + offset)


@each(REGRESSORS)
def test_the_unit_of_exposure_moves_only_the_intercept(kind):
    X, y = problem(kind, family="poisson")
    offset = np.log(1 + np.arange(80) % 3)
    years, seconds = (build(kind, family="poisson").fit(X, y, offset=offset + c) for c in (0, 17))
    assert_close(seconds.coef_, years.coef_)
    assert_close(seconds.intercept_, years.intercept_ - 17)
    means = years.predict(X, offset)
    assert_close(means.sum(), y.sum())
    assert_close(years.score(X, y, offset=offset), d2_tweedie_score(y, means, power=1))


@each(EVERY)
def test_a_fit_with_an_offset_predicts_only_with_one(kind):
    X, y = problem(kind)
    model = build(kind).fit(X, y, offset=X[:, 2])
    for call in model.predict, lambda x: model.score(x, y):
        with pytest.raises(ValueError, match="pass offset"):
            call(X)
    assert_close(eta(model, X, offset=X[:, 2]) - eta(model, X, offset=np.zeros(80)), X[:, 2])


def three_targets(kind, p=4):
    X, y = problem(kind, p=p)
    noise = np.random.default_rng(1).normal(size=80)
    return X, np.c_[y, 10 * (X[:, 2] + noise), np.full(80, 2.0)]


@each(REGRESSORS)
@pytest.mark.parametrize("options", [{}, {"grid": 3}, {"final": "average", "rule": "1se", "cv": 3}])
def test_several_targets_equal_separate_fits(kind, options):
    X, Y = three_targets(kind)
    offsets, weights = X[:, :3] * [0.1, 1, 0], 1 + np.arange(80) % 2
    if "grid" in options:
        options = {"grid": [[1e-3, 0.1, 1]] * (4 if kind in ADDITIVE else 2)}
    model = build(kind, **options).fit(X, Y, weights, offsets)
    for t in range(3):
        alone = build(kind, **options).fit(X, Y[:, t], weights, offsets[:, t])
        assert_close(model.predict(X, offsets)[:, t], alone.predict(X, offsets[:, t]), 1e-4)
        if kind in TUNED:
            assert_close(model.cv_loss_[t], alone.cv_loss_, 1e-4)


@each(among(TUNED, REGRESSORS))
def test_shared_penalties_minimise_the_mean_loss(kind):
    X, Y = three_targets(kind)
    options = {"grid": [[1e-3, 0.1, 1]] * (4 if kind in ADDITIVE else 2), "cv": 4}
    losses = [build(kind, **options).fit(X, y).cv_results_["mean_loss"] for y in Y.T]
    model = build(kind, shared_penalties=True, **options).fit(X, Y)
    best = model.cv_results_["lambdas"][np.mean(losses, axis=0).argmin()]
    np.testing.assert_array_equal(model.lambdas_, [best] * 3)
    assert_close(model.cv_loss_, np.mean(losses, axis=0).min())
    by_gradient = model.set_params(grid=None).fit(X, pd.DataFrame(Y)).lambdas_
    assert by_gradient.shape[0] == 3 and (by_gradient == by_gradient[0]).all()
    assert sorted(set(model.summary().columns["target"])) == [0, 1, 2]


@each(REGRESSORS)
def test_a_column_of_y_keeps_its_axis(kind):
    X, y = problem(kind)
    model = build(kind).fit(X, y[:, None])
    assert model.lambdas_.shape[0] == model.coef_.shape[0] == 1
    np.testing.assert_array_equal(model.predict(X), build(kind).fit(X, y).predict(X)[:, None])
