"""Plots draw what the model holds, on the axes given."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import multipen as mp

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


def test_cost(ax):
    model = mp.MultiGroupRidgeCV(feature_groups=GROUPS)
    result = mp.tuning_cost(model, X, Y, 3, ties={ODD: [0, 0, 1]})
    mp.plot.cost(result, ax=ax)
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), result.columns["inner loss"])


@pytest.mark.parametrize("name", ["validation", "path", "terms", "cost", "penalties"])
def test_wrong_objects_are_refused(name):
    with pytest.raises(ValueError, match=r"must be|not fitted"):
        getattr(mp.plot, name)(mp.MultiGroupRidge())
