"""Residuals, deviance explained, concurvity and prediction intervals, against R and formulas."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy import stats

import multipen as mp
from catalogue import ADDITIVE, ALL, assert_close, build, each, problem
from multipen._estimators.concurvity import NO_TERM
from multipen._model.design import FEW_LEVELS
from outcomes import OUTCOMES, ask_r, draw, model_for

R_FAMILIES = {
    "gaussian": "gaussian()",
    "poisson": "poisson()",
    "gamma": 'Gamma("log")',
    "tweedie": "Tweedie(1.5)",
    "negative_binomial": "negbin(2)",
    "binomial": "quasibinomial()",
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def weights_and_offset(n=150):
    rng = np.random.default_rng(1)
    return {"sample_weight": rng.uniform(0.5, 2, n), "offset": rng.normal(size=n) / 2}


def warnings_of(model, **options):
    return [note for note in model.summary(**options).notes if note.startswith("Warning")]


@pytest.mark.parametrize("family", R_FAMILIES)
def test_residuals_and_deviance_explained_match_mgcv(family, tmp_path):
    X, y = draw("negative_binomial" if family in ("gaussian", "poisson") else family, p=2)
    given = weights_and_offset()
    model = mp.AdditiveSpline(0, n_knots=5, family=family, shape=2).fit(X, y, **given)
    code = f"""a <- X[, 1]; b <- X[, 2]
        m <- gam(y ~ s(a, bs = "cr", k = 5, fx = TRUE) + s(b, bs = "cr", k = 5, fx = TRUE),
          {R_FAMILIES[family]}, weights = sample_weight, offset = offset,
          knots = list(a = knots[1, ], b = knots[2, ]), control = list(epsilon = 1e-12))
        c(summary(m)$dev.expl, residuals(m))"""
    theirs = ask_r(tmp_path, "mgcv", code, X=X, y=y, knots=model.knots_, **given)
    assert_close(model.deviance_explained_, theirs[0], 1e-5)
    assert_close(model.deviance_residuals(X, y, **given), theirs[1:], 1e-4)
    assert f"explained on the training rows: {theirs[0]:.1%}." in str(model.summary())


def test_cox_residuals_match_coxph(tmp_path):
    X, y = draw("cox", p=3)
    X[:, 2], given = X[:, 2] > 0, weights_and_offset()
    y = np.c_[y[:, 0] * np.linspace(0, 0.5, len(y)), y]
    model = mp.MultiGroupCox(0, strata=2, tol=1e-12).fit(X, y, **given)
    code = """m <- coxph(Surv(y[, 1], y[, 2], y[, 3]) ~ X[, 1:2] + strata(X[, 3]) + offset(offset),
          weights = sample_weight)
        residuals(m, "deviance") * sqrt(sample_weight)"""
    theirs = ask_r(tmp_path, "survival", code, X=X, y=y, **given)
    assert_close(model.deviance_residuals(X, y, **given), theirs, 1e-5)


def test_a_cox_model_explains_a_share_of_its_partial_likelihood(tmp_path):
    X, y = draw("cox", p=2)
    y[:, 0] += np.linspace(0, 0.5, len(y))
    offset = weights_and_offset()["offset"]
    model = mp.AdditiveSplineCox(linear=[0, 1]).fit(X, y, offset=offset)
    code = "coxph(Surv(y[, 1], y[, 2]) ~ X + offset(offset))$loglik"
    null, fitted = ask_r(tmp_path, "survival", code, X=X, y=y, offset=offset)
    assert_close(model.deviance_explained_, 1 - fitted / null)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_have_the_residuals_of_their_probabilities(n_classes):
    X, codes = draw("multinomial", p=3)
    codes = codes % n_classes
    y = np.array(["a", "b", "c"])[codes]
    model = mp.AdditiveSplineClassifier(1e-3).fit(X, y)
    deviances = -2 * model.predict_log_proba(X)[np.arange(len(y)), codes]
    signs = 2 * codes - 1 if n_classes == 2 else 1
    assert_close(model.deviance_residuals(X, y), signs * np.sqrt(deviances))
    null = 2 * stats.entropy(np.bincount(codes))
    assert_close(model.deviance_explained_, 1 - deviances.mean() / null)
    some = codes == 1
    assert_close(model.deviance_residuals(X[some], y[some]), (signs * np.sqrt(deviances))[some])
    with pytest.raises(ValueError, match="'z', which is not in"):
        model.deviance_residuals(X[:1], ["z"])


@each(ALL)
def test_every_estimator_has_residuals_and_a_check_plot(kind):
    X, y = problem(kind)
    model, weights = build(kind).fit(X, y), np.arange(len(y)) % 3
    residuals = model.deviance_residuals(X, y, weights)
    assert residuals.shape == (len(y),)
    assert ((residuals == 0) >= (weights == 0)).all()
    axes = mp.plot.check(model, X, y, sample_weight=weights)
    assert_close(axes[0].lines[0].get_ydata(), np.sort(residuals[weights > 0]))
    assert_close(axes[2].lines[0].get_xdata(), np.flatnonzero(weights))
    with pytest.raises(ValueError, match="y"):
        model.deviance_residuals(X, y[1:])


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_every_outcome_has_a_check_plot_and_a_summary(outcome):
    X, y = draw(outcome, p=3)
    model = model_for(outcome, "additive", tuned=True, linear=[0]).fit(X, y)
    figure = Figure(dpi=20)
    axes = mp.plot.check(model, X, y, target=0, axes=figure.subplots(4))
    figure.draw_without_rendering()
    assert len(axes) == (3 if outcome == "cox" else 4)
    assert 0 < model.deviance_explained_ < 1
    assert model.concurvity_.shape == (3,)
    assert ("slope" in model.summary().columns) == (outcome != "multinomial")
    assert not warnings_of(model)


def test_a_thinned_check_plot_keeps_the_outliers():
    X, y = problem(mp.MultiGroupRidge, n=20_000)
    y[[5, 77]] += 40, 50
    rows = mp.plot.check(mp.MultiGroupRidge().fit(X, y), X, y)[2].lines[0].get_xdata()
    assert len(rows) <= 2100
    assert {5, 77} <= set(rows)


@pytest.mark.parametrize(("n_knots", "n_rows"), [(8, 80), ("all", 80), ("all", 1600)])
def test_each_target_is_checked_as_if_alone(n_knots, n_rows):
    X, y = problem(mp.AdditiveSpline, n=n_rows)
    Y = np.c_[y, y**2]
    model = mp.AdditiveSpline(1e-4, n_knots=n_knots, linear=[0]).fit(X, Y)
    alone = mp.AdditiveSpline(1e-4, n_knots=n_knots, linear=[0]).fit(X, Y[:, 1])
    assert_close(model.deviance_explained_[1], alone.score(X, Y[:, 1]))
    assert_close(model.concurvity_[1], alone.concurvity_)
    assert_close(model.deviance_residuals(X, Y), Y - model.predict(X))
    assert_close(model.prediction_interval(X).upper[:, 1], alone.prediction_interval(X).upper)
    assert_close(model.summary(1).columns["slope"][0], alone.summary().columns["slope"][0])
    with pytest.raises(ValueError, match="number of y's columns"):
        model.deviance_residuals(X, y)


def test_lines_have_the_slopes_and_intervals_of_least_squares(tmp_path):
    X, y = problem(mp.AdditiveSpline, n=15, p=2)
    model = mp.AdditiveSpline(linear=[0, 1]).fit(X, y)
    code = """m <- lm(y ~ X)
        c(coef(summary(m))[-1, 1:2], predict(m, list(X = 2 * X), interval = "pred", level = 0.9))"""
    theirs = ask_r(tmp_path, "stats", code, X=X, y=y)
    columns, band = model.summary().columns, model.prediction_interval(2 * X, 0.9)
    assert_close(np.r_[columns["slope"], columns["std error"], band.estimate, *band], theirs)


def test_only_lines_show_a_slope():
    X, y = problem(mp.AdditiveSpline)
    X[:, 3] = 1
    summary = mp.AdditiveSplineCV(linear=[0]).fit(X, y).summary()
    assert np.isnan(summary.columns["slope"]).tolist() == [False, True, True, True]
    assert "nan" not in str(summary) + summary._repr_html_()
    assert "slope" not in mp.AdditiveSplineCV().fit(X, y).summary().columns


@pytest.mark.parametrize("n_rows", [40, 400])
def test_prediction_intervals_cover(n_rows):
    covered = []
    for seed in range(60):
        X, y = problem(mp.AdditiveSplineCV, n=n_rows + 500, p=2, seed=seed)
        lower, upper = mp.AdditiveSplineCV().fit(X[500:], y[500:]).prediction_interval(X[:500])
        covered.append((lower < y[:500]) & (y[:500] < upper))
    assert 0.93 < np.mean(covered) < 0.97


def test_prediction_intervals_need_a_gaussian_model():
    X, y = draw("gamma")
    with pytest.raises(ValueError, match="needs a Gaussian model, and this one is gamma"):
        mp.AdditiveSpline(family="gamma").fit(X, y).prediction_interval(X)


def test_concurvity_matches_mgcv(tmp_path):
    X, y = problem(mp.AdditiveSpline, n=200, p=3)
    X[:, 2] = X[:, 1] ** 2 + 0.3 * X[:, 2]
    model = mp.AdditiveSpline(0, n_knots=6).fit(X, y)
    terms = " + ".join(f's(X{j}, bs = "cr", k = 6, fx = TRUE)' for j in (1, 2, 3))
    code = f"""m <- gam(y ~ {terms}, data = data.frame(X), knots = data.frame(t(knots)))
        concurvity(m, full = FALSE)$observed[-1, -1]"""
    theirs = ask_r(tmp_path, "mgcv", code, X=X, y=y, knots=model.knots_).reshape(3, 3) - np.eye(3)
    assert_close(model.concurvity_, np.maximum(1 - (1 - theirs.max(axis=1)) * 199 / 194, 0))
    assert model.stand_ins_[1:].tolist() == [2, 1]


@each(ADDITIVE)
@pytest.mark.parametrize("n_knots", [10, "all"])
def test_the_summary_warns_of_terms_that_stand_in(kind, n_knots):
    X, y = problem(kind, n=300, p=3)
    X = pd.DataFrame(X, columns=["<b>", "other", "twin"])
    assert not warnings_of(build(kind, n_knots=n_knots).fit(X, y))
    X["twin"] = np.tanh(X["<b>"]) + 0.05 * X["twin"]
    model = build(kind, n_knots=n_knots).fit(X, y)
    (warning,) = warnings_of(model)
    assert "'<b>' and 'twin'" in warning
    assert "'other'" not in warning
    assert "<b>" not in model.summary()._repr_html_()


def test_a_few_rows_are_no_cause_for_a_warning():
    fits = (
        mp.AdditiveSplineCV().fit(*problem(mp.AdditiveSplineCV, n=30, seed=s)) for s in range(20)
    )
    assert not any(map(warnings_of, fits))


def test_an_interaction_does_not_stand_in_for_its_own_columns():
    X, y = problem(mp.AdditiveSpline, n=300, p=2)
    X = pd.DataFrame({"x": X[:, 0], "town": np.where(X[:, 1] > 0, "east", "west")})
    model = mp.AdditiveSplineCV(interactions=[("x", "town")]).fit(X, y)
    assert model.concurvity_.max() < 0.1


@pytest.mark.parametrize("n_levels", [FEW_LEVELS, FEW_LEVELS + 1])
def test_a_category_of_many_levels_is_left_out(n_levels):
    rng = np.random.default_rng(0)
    codes = np.arange(1000) % n_levels
    X = pd.DataFrame({"size": rng.normal(size=n_levels)[codes], "shop": pd.Categorical(codes)})
    model = mp.AdditiveSpline(1e-3).fit(X, X["size"] + rng.normal(size=1000))
    if n_levels > FEW_LEVELS:
        np.testing.assert_array_equal(model.concurvity_, [0, np.nan])
        assert model.stand_ins_.tolist() == [NO_TERM] * 2
    else:
        assert_close(model.concurvity_[0], 1)


def test_constant_terms_have_no_stand_in():
    X, y = problem(mp.AdditiveSpline, p=2)
    X = pd.DataFrame(X).add_prefix("x").assign(flat=3.0, town="east", hour=0.3)
    model = mp.AdditiveSplineCV(cyclic={"hour": (0, 1)}).fit(X, y, 1 + np.arange(80) % 3)
    assert model.concurvity_[2:].tolist() == [0] * 3
    assert not warnings_of(model)


def test_a_warning_names_only_the_first_pairs():
    X, y = problem(mp.AdditiveSpline, n=300, p=16)
    X[:, 8:] = X[:, :8] + 0.01 * X[:, 8:]
    assert "and 3 more" in warnings_of(mp.AdditiveSpline(1.0).fit(X, y))[0]
