"""Plots draw what the model holds, on the axes given."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import multipen as mp
from catalogue import (
    ADDITIVE,
    CLASSIFIERS,
    LINEAR_TUNED,
    TUNED,
    assert_close,
    build,
    each,
    folds,
    problem,
)

RNG = np.random.default_rng(0)
# As mathematics, this name does not parse.
ODD = r"$\nope{$"
X = pd.DataFrame({ODD: RNG.normal(size=80), "_b": RNG.normal(size=80), "c": [ODD, "_x"] * 40})
Y = np.sin(2 * X[ODD].to_numpy()) + RNG.normal(size=80)
GROUPS = {name: [name] for name in X}


@pytest.fixture
def ax():
    figure = Figure(dpi=20)
    yield figure.subplots()
    figure.draw_without_rendering()


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def band_of(collection):
    """The lower and upper edges of a filled band, from left to right."""
    edges = pd.DataFrame(collection.get_paths()[0].vertices).groupby(0)[1]
    return edges.min().to_numpy(), edges.max().to_numpy()


def test_matplotlib_loads_only_with_the_plots():
    code = "import sys, multipen; assert 'matplotlib' not in sys.modules; multipen.plot.terms"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_curve_is_the_least_loss_over_other_penalties(ax):
    model = mp.MultiGroupRidgeCV(feature_groups=GROUPS, grid=[[0, 1, 9], [1, 2], [1, 2]]).fit(X, Y)
    assert mp.plot.validation(model, ODD, ax=ax) is ax
    least = model.cv_results_["mean_loss"].reshape(3, 4).min(axis=1)
    np.testing.assert_allclose(ax.lines[0].get_xydata(), np.c_[[0, 1, 9], least])


@pytest.mark.parametrize("grid", [None, 3])
def test_surface_marks_the_choice(ax, grid):
    model = mp.MultiGroupRidgeCV(feature_groups=GROUPS, grid=grid).fit(X, np.c_[Y, Y**2])
    mp.plot.validation(model, target=1, ax=ax)
    np.testing.assert_allclose(ax.lines[-1].get_xydata()[0], model.lambdas_[1, :2])
    with pytest.raises(ValueError, match="target"):
        mp.plot.validation(model, ax=ax)


def test_path_names_every_group(ax):
    fits = mp.MultiGroupElasticNet(feature_groups=GROUPS).path(X, Y, [[1, 1, 1], [0.1, 1, 1]])
    mp.plot.path(fits, ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()][1:] == ["_b", "c"]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), fits.coefs[::-1, 0])


def test_penalties(ax):
    mp.plot.penalties(mp.MultiGroupRidge([1, 0, 3], feature_groups=GROUPS).fit(X, Y), ax=ax)
    assert ax.lines[0].get_xdata().tolist() == [1, 0, 3]


def test_terms_are_the_models(ax):
    model = mp.AdditiveSplineCV(n_knots=6).fit(X, Y)
    mp.plot.terms(model, columns=ODD, axes=ax)
    x, curve = ax.lines[1].get_data()
    new = pd.DataFrame({ODD: x, "_b": 0.0, "c": "_x"})
    np.testing.assert_allclose(curve, model.predict_terms(new)[:, 0])
    axes = mp.plot.terms(model, X)
    axes[0].figure.draw_without_rendering()
    pyplot.close(axes[0].figure)
    assert len(axes) == 3
    with pytest.raises(ValueError, match="number of axes"):
        mp.plot.terms(model, axes=ax)


@each(TUNED)
def test_profiles_pass_through_the_choice(kind, ax):
    X, y = problem(kind)
    model = build(kind).fit(X, y)
    mp.plot.validation(model, X=X, y=y, ax=ax)
    stars = [line.get_xydata()[0] for line in ax.lines[1::2]]
    assert_close(stars, [[value, model.cv_loss_] for value in model.lambdas_], 1e-4)
    with pytest.raises(ValueError, match="not the data"):
        mp.plot.validation(model, X=X[::-1], y=y, ax=ax)
    with pytest.raises(ValueError, match="both X and y"):
        mp.plot.validation(model, X=X, ax=ax)


def test_a_profile_and_its_band_are_those_of_the_folds(ax):
    model = mp.MultiGroupRidgeCV(feature_groups=GROUPS, cv=folds(80), ties=[0, 1, 0]).fit(X, Y)
    mp.plot.validation(model, "c", X=X, y=Y, ax=ax)
    x, curve = ax.lines[0].get_data()
    surface = mp.ValidationSurface(model, X, Y, folds(80))
    losses = surface.losses([[value, model.lambdas_[1], value] for value in np.unique(x)])
    errors = (losses - surface.losses([model.lambdas_])).std(axis=1, ddof=1) / 2
    assert_close(curve[np.unique(x, return_index=True)[1]], losses.mean(axis=1))
    assert_close(band_of(ax.collections[0])[1], losses.mean(axis=1) + errors)


@pytest.mark.parametrize(
    "options",
    [{"cv": 0.3}, {"cv": "loo"}, {"grid": [[0], [1, 2], [3]]}, {"shared_penalties": True}],
)
def test_profiles_of_other_searches(ax, options):
    y = np.c_[Y, Y**2]
    model = mp.MultiGroupRidgeCV(feature_groups=GROUPS, **options).fit(X, y)
    mp.plot.validation(model, X=X, y=y, target=1, ax=ax)
    assert all(np.subtract(*band_of(band)).min() < 0 for band in ax.collections)


@each(LINEAR_TUNED)
@pytest.mark.parametrize("final", ["refit", "average"])
def test_a_tuned_path_names_its_leaders_and_meets_the_fit(kind, final, ax):
    X, y = problem(kind)
    frame = pd.DataFrame(X * [1, 100, 1, 1], columns=[ODD, "b", "c", "d"])
    model = build(kind, final=final).fit(frame, y)
    mp.plot.path(model, X=frame, y=y, n_names=2, ax=ax)
    standardized = model.coef_ * frame.std(ddof=0).to_numpy()
    drawn = [line.get_ydata()[line.get_xdata() == 1][0] for line in ax.lines[-3:-1]]
    assert_close(sorted(drawn), sorted(standardized[:2]), 1e-4)
    assert {t.get_text().replace(r"\$", "$") for t in ax.texts} == {"chosen", ODD, "b"}


def test_penalties_have_bars_of_one_standard_error(ax):
    X, y = problem(mp.MultiGroupRidgeCV, n=200)
    model = mp.MultiGroupRidgeCV(feature_groups=[0, 0, 1, 1], criterion="reml").fit(X, y)
    mp.plot.penalties(model, ax=ax)
    ends = np.log(ax.collections[0].get_segments()[0][:, 0] / model.lambdas_[0])
    assert_close(ends, model.log_lambda_std_[0] * np.array([-1, 1]))


def test_penalties_that_are_infinite_or_of_many_targets(ax):
    mp.plot.penalties(mp.MultiGroupRidge([1, np.inf, 3], feature_groups=GROUPS).fit(X, Y), ax=ax)
    assert ax.get_legend().get_texts()[0].get_text() == "switched off"
    model = mp.MultiGroupRidgeCV(feature_groups=GROUPS).fit(X, Y[:, None] ** np.arange(1, 7))
    assert not mp.plot.penalties(model).collections
    assert mp.plot.penalties(model, target=0).collections


@each(ADDITIVE)
def test_partial_residuals_and_the_response_scale(kind):
    X, y = problem(kind)
    model = build(kind).fit(X, y, offset=X[:, 3] / 9)
    mean = model.mean_band(X, offset=X[:, 3] / 9).estimate
    variance = mean * (1 - mean) if kind in CLASSIFIERS else 1
    ax = mp.plot.terms(model, X, y, offset=X[:, 3] / 9, columns=[1])[0]
    assert_close(ax.lines[2].get_ydata(), model.predict_terms(X)[:, 1] + (y - mean) / variance)
    x, curve = mp.plot.terms(model, columns=[1], scale="response")[0].lines[1].get_data()
    new = np.outer(x, [0, 1, 0, 0])
    others = np.delete(model.predict_terms(new), 1, axis=1).sum(axis=1)
    assert_close(curve, model.mean_band(new, offset=-others).estimate)


@pytest.mark.parametrize("count", [2, 5, 12, 50, 300])
@pytest.mark.parametrize("given", [False, True])
def test_level_names_do_not_overprint(count, given):
    names = [f"district number {k}" for k in range(count)]
    frame = pd.DataFrame({"x": RNG.normal(size=600), "level": np.resize(names, 600)})
    model = mp.AdditiveSpline().fit(frame, RNG.normal(size=600))
    axes = pyplot.subplots(1, 2, figsize=(9, 4), layout="constrained")[1] if given else None
    ax = mp.plot.terms(model, axes=axes)[1]
    ax.figure.draw_without_rendering()
    labels = ax.get_xticklabels()
    assert len(labels) == count or count > (12 if given else 50)
    if labels[0].get_rotation() == 45:
        apart = np.diff(ax.transData.transform([[0, 0], [1, 0]])[:, 0])[0] / np.sqrt(2)
        assert apart * 72 / ax.figure.dpi >= labels[0].get_fontsize()
    else:
        boxes = [label.get_window_extent() for label in labels]
        assert not any(first.overlaps(second) for first, second in pairwise(boxes))


def test_one_wide_band_flattens_no_panel():
    x = RNG.uniform(-2, 2, (300, 2))
    y = np.sin(2 * x[:, 0]) + np.sin(2 * x[:, 1]) + 0.3 * RNG.normal(size=300)
    x[0, 1] = 40
    axes = mp.plot.terms(mp.AdditiveSpline([1e-4, 1e-9]).fit(x, y))
    assert np.ptp(band_of(axes[1].collections[0])) > 10
    assert np.ptp(axes[0].get_ylim()) < 1.5 * np.ptp(axes[0].lines[1].get_ydata())


def test_terms_with_dates_missing_levels_and_an_offset_column():
    frame = X.assign(c=[None, "a"] * 40, day=pd.date_range("2020-01-01", periods=80, freq="W"))
    model = mp.AdditiveSplineCV(offset_column="_b", n_knots=5).fit(frame, Y)
    _, levels, days = mp.plot.terms(model, frame, Y, sharey=True)
    days.figure.draw_without_rendering()
    assert {label.get_text() for label in levels.get_xticklabels()} == {"a", "<missing>"}
    assert "2021" in [label.get_text() for label in days.get_xticklabels()]
    assert days.get_ylim() == levels.get_ylim()


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("validation", mp.MultiGroupRidgeCV),
        ("path", mp.MultiGroupElasticNetCV),
        ("penalties", mp.MultiGroupLogisticCV),
        ("terms", mp.AdditiveSplineCV),
    ],
)
def test_a_pipeline_plots_as_its_last_step(name, kind):
    X, y = problem(kind)
    pipeline = make_pipeline(StandardScaler(), build(kind)).fit(5 * X, y)

    def drawn(model, X):
        ax = getattr(mp.plot, name)(model, **({} if name == "penalties" else {"X": X, "y": y}))
        return np.vstack([line.get_xydata() for line in np.ravel(ax)[0].lines])

    expected = drawn(pipeline[-1], pipeline[0].transform(5 * X))
    np.testing.assert_array_equal(drawn(pipeline, 5 * X), expected)
    with pytest.raises(ValueError, match="not fitted"):
        drawn(clone(pipeline), X)


def test_importance(ax):
    result = mp.group_importance(mp.MultiGroupRidgeCV(feature_groups=GROUPS), X, Y, 3)
    mp.plot.importance(result, ax=ax)
    order = np.argsort(-result.increase)
    assert_close([line[:, 0] for line in ax.collections[0].get_segments()], result.interval[order])
    names = [label.get_text().replace(r"\$", "$") for label in ax.get_yticklabels()]
    assert names == [result.groups[j] for j in order]


def test_cost(ax):
    model = mp.MultiGroupRidgeCV(feature_groups=GROUPS)
    result = mp.tuning_cost(model, X, Y, 3, ties={ODD: [0, 0, 1]})
    mp.plot.cost(result, ax=ax)
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), result.columns["inner loss"])


@pytest.mark.parametrize("name", ["validation", "path", "terms", "cost", "penalties", "importance"])
def test_wrong_objects_are_refused(name):
    with pytest.raises(ValueError, match=r"must be|not fitted"):
        getattr(mp.plot, name)(mp.MultiGroupRidge())
