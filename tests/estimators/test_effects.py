"""Each group's part of a prediction, each column's importance, and the table of coefficients."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

import multipen as mp
from catalogue import ADDITIVE, ALL, LINEAR, REGRESSORS, assert_close, build, each, eta, problem

WEIGHTS = 1.0 + np.arange(80) % 3


def mixed(kind):
    X, y = problem(kind)
    town = np.array(["east", "north", "west"])[np.arange(80) % 7 % 3]
    return pd.DataFrame({"town": town, "age": 9 * X[:, 0], "owner": X[:, 2] > 0, "pay": X[:, 1]}), y


def deviations(terms):
    centred = terms - np.average(terms, axis=0, weights=WEIGHTS)
    return np.sqrt(np.average(centred**2, axis=0, weights=WEIGHTS))


@each(LINEAR)
def test_the_parts_of_a_linear_predictor(kind):
    X, y = problem(kind)
    for x in X, sparse.csr_array(X):
        model = build(kind, unpenalized=[2], lambdas=0.01).fit(x, y)
        parts = X * model.coef_
        expected = np.c_[parts[:, 0], parts[:, 1] + parts[:, 3], parts[:, 2]]
        assert_close(model.predict_terms(x), expected)
        assert_close(model.feature_importances_, parts.std(axis=0))
    frame, y = mixed(kind)
    terms = model.set_params(unpenalized=None).fit(frame, y).predict_terms(frame)
    assert terms.shape == (80, 2)
    assert_close(terms.sum(axis=1) + model.intercept_, eta(model, frame))


@each(ALL)
@pytest.mark.parametrize("n_knots", [6, "all"])
def test_an_importance_is_the_deviation_of_a_columns_part(kind, n_knots):
    frame, y = mixed(kind)
    model = build(kind, feature_groups=range(4), n_knots=n_knots, lambdas=0.001)
    model.fit(frame, y, WEIGHTS)
    assert_close(model.feature_importances_, deviations(model.predict_terms(frame)))


@each(LINEAR)
def test_a_linear_table(kind):
    frame, y = mixed(kind)
    model = build(kind, feature_groups=list("uuvv"), unpenalized="age").fit(frame, y, WEIGHTS)
    table = model.coef_table().to_frame()
    assert table["name"].tolist() == model.coef_names_
    assert table["group"].tolist() == ["u"] * 3 + ["unpenalized", "v", "v"]
    columns = np.c_[pd.get_dummies(frame.town), frame.iloc[:, 1:]].astype(float)
    assert_close(table["coef"], model.coef_)
    assert_close(table["standardized"], model.coef_ * deviations(columns))


def test_an_additive_table_without_penalties_is_that_of_least_squares():
    frame, y = mixed(mp.AdditiveSpline)
    table = mp.AdditiveSpline([], linear=slice(None)).fit(frame, y).coef_table().to_frame()
    table = table.set_index("name")
    levels = pd.get_dummies(frame.town).to_numpy(float)
    x = np.c_[levels, frame.age, frame.pay, frame.owner].astype(float)
    coef, squares = np.linalg.lstsq(x, y)[:2]
    covariance = squares / (80 - 6) * np.linalg.inv(x.T @ x)
    contrasts = np.eye(6)[:5]
    contrasts[:3, :3] -= levels.mean(axis=0)
    found = table.loc[["town=east", "town=north", "town=west", "age", "pay"]]
    assert_close(found["coef"], contrasts @ coef)
    assert_close(found["standardized"], contrasts @ coef * x.std(axis=0)[:5])
    assert_close(found["std error"], np.sqrt(np.diag(contrasts @ covariance @ contrasts.T)))


@each(ADDITIVE)
def test_an_additive_table_leaves_out_the_curves(kind):
    table = build(kind, linear="age").fit(*mixed(kind)).coef_table().to_frame()
    assert table["group"].tolist() == ["town"] * 3 + ["unpenalized"] + ["owner"] * 2
    assert (table["std error"] > 0).all()


@each(REGRESSORS)
def test_several_targets(kind):
    frame, y = mixed(kind)
    model = build(kind, linear="age").fit(frame, np.c_[y, -y])
    assert model.feature_importances_.shape == (2, 4)
    assert_close(model.predict_terms(frame).sum(axis=1) + model.intercept_, model.predict(frame))
    first, second = (model.coef_table(t).to_frame() for t in (0, 1))
    assert_close(first["standardized"], -second["standardized"])
    assert model.coef_table().to_frame().equals(pd.concat([first, second], ignore_index=True))
    with pytest.raises(ValueError, match="target"):
        model.coef_table(2)
    with pytest.raises(NotFittedError):
        kind().coef_table()
