"""A summary says what the model holds, explains its columns, and fits on a screen."""

import numpy as np
import pytest

import multipen as mp
from catalogue import ADDITIVE, REGRESSORS, TUNED, among, assert_close, build, each, problem

PLAIN = {"target", "group", "term", "kind", "knots", "size", "penalty", "non-zero", "remark"}


@each(TUNED)
@pytest.mark.parametrize("grid", [None, 3])
def test_no_column_is_empty_or_unexplained(kind, grid):
    model = build(kind, grid=grid).fit(*problem(kind))
    summary = model.summary()
    for heading, values in summary.columns.items():
        assert any(value != "" and value == value for value in values), heading
        assert heading in PLAIN or any(note.startswith(heading) for note in summary.notes)
    assert ("known to" in summary.columns) == (grid is None)
    assert_close(summary.columns["signal share"], model.signal_shares_, 1e-3)


def test_a_wide_noise_block_has_little_of_the_signal():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 210))
    y = X[:, :10].sum(axis=1) + 2 * rng.normal(size=200)
    model = mp.MultiGroupRidgeCV(feature_groups=[0] * 10 + [1] * 200).fit(X, y)
    columns, fit = model.summary().columns, model.predict(X)
    share = np.cov(X[:, 10:] @ model.coef_[10:], fit)[0, 1] / np.var(fit, ddof=1)
    assert columns["signal share"][1] == pytest.approx(share, abs=1e-3)
    assert share < 0.1
    assert columns["known to"][0] == f"×{np.exp(model.log_lambda_std_[0]):.1f}"
    assert "non-zero" not in columns


def test_zeros_are_counted_when_there_are_some():
    X, y = problem(mp.MultiGroupElasticNetCV)
    model = mp.MultiGroupElasticNetCV(feature_groups=[0, 0, 1, 1], grid=[[0.01], [99]]).fit(X, y)
    assert model.summary().columns["non-zero"] == [2, 0]


@each(among(TUNED, REGRESSORS))
def test_many_targets_take_one_screen(kind):
    X, y = problem(kind)
    rng = np.random.default_rng(0)
    Y = y[:, None] * rng.random(501) + rng.normal(size=(80, 501))
    model = build(kind, grid=3, cv=3, tol=1e-6).fit(X, Y)
    summary = model.summary()
    assert len(str(summary).splitlines()) <= 24
    assert_close(summary.columns["penalty"], np.median(model.lambdas_, axis=0))
    assert len(summary.to_frame("polars")) == (4 if kind in ADDITIVE else 2)
    assert model.summary(target=7).columns["penalty"] == model.lambdas_[7].tolist()
    assert f"{model.cv_loss_[7]:.5g}" in model.summary(target=7).notes[-1]


@each(TUNED)
def test_a_model_with_no_penalty(kind):
    model = build(kind, unpenalized=range(4), linear=range(4)).fit(*problem(kind))
    assert len(model.summary().to_frame()) == 4 * (kind in ADDITIVE)


def test_a_term_that_cannot_bend_shows_no_penalty():
    X, y = problem(mp.AdditiveSplineCV)
    model = mp.AdditiveSplineCV().fit(np.c_[X[:, :2], X[:, 2] > 0], y)
    assert model.summary().columns["penalty"] == [*model.lambdas_[:2], 0]


def test_a_long_table_prints_its_start():
    summary = mp.Summary("title", {"number": list(range(1000))}, [])
    assert len(str(summary).splitlines()) == 63
    assert "940 more" in str(summary)
    assert "940 more" in summary._repr_html_()
    assert len(summary.to_frame()) == 1000
