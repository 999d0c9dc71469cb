"""scikit-learn's tools, on a model with an offset column and on a Pipeline with one-hot groups."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

from catalogue import ALL, CLASSIFIERS, LINEAR, REGRESSORS, assert_close, build, each, problem


def use_every_tool(model, X, y, parameter):
    cv = KFold(3)
    scores = cross_val_score(model, X, y, cv=cv, error_score="raise")
    search = GridSearchCV(model, {parameter: [1, 2]}, cv=cv, error_score="raise").fit(X, y)
    assert_close(search.best_score_, scores.mean())
    train, test = next(cv.split(X))
    first = clone(model).fit(X.iloc[train], y[train])
    assert_close(cross_val_predict(model, X, y, cv=cv)[test], first.predict(X.iloc[test]))
    fitted = search.best_estimator_
    losses = permutation_importance(fitted, X, y, random_state=0).importances_mean
    assert losses[0] > losses[3]
    curve = partial_dependence(fitted, X, ["a"], grid_resolution=5)["average"][0]
    assert curve[-1] > curve[0]


@each(REGRESSORS)
def test_a_poisson_model_with_an_offset_column(kind):
    X, _ = problem(kind, 200)
    X = pd.DataFrame(X, columns=list("abcd")).assign(exposure=np.sin(np.arange(200)))
    y = np.random.default_rng(0).poisson(np.exp(X.a + X.exposure))
    use_every_tool(build(kind, family="poisson", offset_column="exposure"), X, y, "n_jobs")


def pipeline(model, output="pandas"):
    encoder = OneHotEncoder(sparse_output=False, handle_unknown="ignore")
    steps = [("num", "passthrough", list("abcd")), ("site", encoder, ["site"])]
    columns = ColumnTransformer(steps).set_output(transform=output)
    return Pipeline([("columns", columns), ("model", model)])


def with_sites(kind):
    X, y = problem(kind, 200)
    sites = ["once"] + ["u", "v"] * 99 + ["w"]
    return pd.DataFrame(X, columns=list("abcd")).assign(site=sites), y


@each(LINEAR)
@pytest.mark.parametrize(
    "rule", ["prefix", lambda name: name.split("_")[0]], ids=["prefix", "function"]
)
def test_groups_by_name_when_a_fold_lacks_a_level(kind, rule):
    X, y = with_sites(kind)
    model = pipeline(build(kind, feature_groups=rule, lambdas={"num": 0.01, "site": 1}))
    use_every_tool(model, X, y, "model__n_jobs")
    fitted = model.fit(X, y)[-1]
    assert fitted.feature_groups_ == ["num", "site"]
    assert fitted.coef_groups_.tolist() == [0] * 4 + [1] * 4
    with pytest.raises(ValueError, match="set_output"):
        pipeline(build(kind, feature_groups=rule), "default").fit(X, y)


@each(LINEAR)
def test_names_without_a_prefix(kind):
    X, y = with_sites(kind)
    with pytest.raises(ValueError, match="verbose_feature_names_out"):
        build(kind, feature_groups="prefix").fit(X, y)
    groups = {"a": "first", "b": "first", "c": "second", "site": "second"}
    model = build(kind, feature_groups=groups.__getitem__, unpenalized="d").fit(X, y)
    assert model.coef_groups_.tolist() == [0, 0, 1, -1, 1, 1, 1, 1]


@each(ALL)
def test_selectors_get_an_importance_for_each_column(kind):
    X, y = problem(kind, 300)
    X = pd.DataFrame(X, columns=list("abcd")).assign(c=pd.Categorical(np.arange(300) % 3))
    model = build(kind, feature_groups=None, lambdas=1e-3 if kind in CLASSIFIERS else 1e-2)
    getter = {"importance_getter": "feature_importances_"}
    for selector in (
        SelectFromModel(model, max_features=2, threshold=-np.inf, **getter),
        RFE(model, n_features_to_select=2, **getter),
    ):
        assert selector.fit(X, y).get_feature_names_out().tolist() == ["a", "b"]
