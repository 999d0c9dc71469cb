"""Amounts, counts, proportions and several classes, and what all outcomes share."""

import pickle

import joblib
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, TweedieRegressor
from sklearn.metrics import log_loss

import multipen as mp
from catalogue import eta, folds
from outcomes import GLMS, OUTCOMES, ask_r, draw, model_for

pytestmark = pytest.mark.filterwarnings("error")
WEIGHTS = 1.0 + np.arange(150) % 3
# Scores that are clearly above chance.
CHANCE = {"cox": 0.6, "multinomial": 0.5}
KINDS = ["linear", "additive"]
FAMILIES = {
    "gamma": sm.families.Gamma(sm.families.links.Log()),
    "tweedie": sm.families.Tweedie(var_power=1.3),
    "negative_binomial": sm.families.NegativeBinomial(alpha=0.4),
    "binomial": sm.families.Binomial(),
}


@pytest.mark.parametrize("family", GLMS)
def test_fits_and_deviances_match_statsmodels(family):
    X, y = draw(family)
    X, offset = X[:, :5], X[:, 5] / 4
    (train, held), *_ = splits = folds(150)[:1]
    theirs = sm.GLM(
        y[train],
        sm.add_constant(X[train]),
        FAMILIES[family],
        offset[train],
        var_weights=WEIGHTS[train],
    ).fit(tol=1e-14)
    model = model_for(family, lambdas=0, power=1.3, shape=2.5)
    model.fit(X[train], y[train], WEIGHTS[train], offset[train])
    assert_allclose(np.r_[model.intercept_, model.coef_], theirs.params, 0, 1e-6)
    means = model.predict(X[held], offset[held])
    deviance = FAMILIES[family].deviance(y[held], means, WEIGHTS[held])
    surface = mp.ValidationSurface(model, X, y, splits, sample_weight=WEIGHTS, offset=offset)
    assert surface.losses([0]).item() == pytest.approx(deviance / WEIGHTS[held].sum())
    null = np.full(len(held), np.average(y[held], weights=WEIGHTS[held]))
    explained = 1 - deviance / FAMILIES[family].deviance(y[held], null, WEIGHTS[held])
    assert model.score(X[held], y[held], WEIGHTS[held], offset[held]) == pytest.approx(explained)


@pytest.mark.parametrize(("family", "power"), [("gamma", 2), ("tweedie", 1.5)])
def test_ridge_matches_scikit_learn(family, power):
    X, y = draw(family)
    theirs = TweedieRegressor(power=power, alpha=0.1, solver="newton-cholesky", tol=1e-12)
    model = model_for(family, standardize=False).fit(X, y, WEIGHTS)
    assert_allclose(model.coef_, theirs.fit(X, y, WEIGHTS).coef_, 0, 1e-7)


def test_a_gamma_elastic_net_matches_glmnet(tmp_path):
    X, y = draw("gamma")
    code = """glmnet.control(epsnr = 1e-14, mxitnr = 200)
        as.matrix(coef(glmnet(X, y, Gamma("log"), alpha = 0.5, lambda = 0.05, thresh = 1e-20)))"""
    model = model_for("gamma", lambdas=0.05, l1_ratio=0.5).fit(X, y)
    assert_allclose(
        np.r_[model.intercept_, model.coef_], ask_r(tmp_path, "glmnet", code, X=X, y=y), 0, 1e-5
    )


@pytest.mark.parametrize(
    ("family", "theirs"),
    [("gamma", 'Gamma("log")'), ("tweedie", "Tweedie(1.5)"), ("binomial", "quasibinomial()")],
)
def test_additive_fits_and_dispersions_match_mgcv(family, theirs, tmp_path):
    X, y = draw(family)
    x = X[:, 1:2]
    model = model_for(family, "additive", lambdas=1e-5, n_knots=8).fit(x, y)
    code = f"""s <- smoothCon(s(x, bs = "cr", k = 8), data.frame(x), list(x = knots),
          absorb.cons = TRUE, scale.penalty = FALSE)[[1]]
        B <- s$X
        fit <- gam(y ~ B, {theirs}, paraPen = list(B = list(s$S[[1]], sp = sp)),
          control = gam.control(epsilon = 1e-14))
        c(fit$sig2, fitted(fit))"""
    sp = [len(y) * 1e-5 * np.ptp(x) ** 3]
    found = ask_r(tmp_path, "mgcv", code, x=x, y=y, knots=model.knots_[0], sp=sp)
    assert_allclose(model.predict(x), found[1:], 1e-5)
    # mgcv counts degrees of freedom by the expected curvature, and we by the observed.
    assert model.dispersion_ == pytest.approx(found[0], rel=2e-3)


def test_the_shape_is_that_of_greatest_likelihood():
    X, y = draw("negative_binomial")
    theirs = sm.NegativeBinomial(y, sm.add_constant(X)).fit(method="newton", tol=1e-12, disp=0)
    model = model_for("negative_binomial", lambdas=0).fit(X, y)
    assert_allclose(np.r_[model.intercept_, model.coef_, 1 / model.shape_], theirs.params, 0, 1e-6)


def test_a_wide_tuned_model_keeps_the_spread_of_its_counts():
    X, y = draw("negative_binomial", 200, 400)
    model = model_for("negative_binomial", tuned=True, l1_ratio=1.0).fit(X, y)
    assert 1 < model.shape_ < 3
    again = model_for("negative_binomial", lambdas=model.lambdas_, l1_ratio=1.0, shape=model.shape_)
    assert_allclose(again.fit(X, y).coef_, model.coef_, 0, 1e-6)


@pytest.mark.parametrize("family", ["gamma", "tweedie"])
@pytest.mark.parametrize("unit", [1e-6, 1e9])
@pytest.mark.parametrize("kind", KINDS)
def test_the_default_does_not_depend_on_the_unit_of_amounts(family, unit, kind):
    X, y = draw(family)
    plain, scaled = (model_for(family, kind, True).fit(X, y * s).predict(X) / s for s in (1, unit))
    assert_allclose(scaled, plain, 1e-3)


def test_amounts_that_span_many_orders_of_magnitude():
    X = draw("gamma")[0]
    y = np.random.default_rng(0).gamma(0.1, np.exp(X[:, 0]))
    model = model_for("gamma", l1_ratio=1.0, standardize=False).fit(X, y)
    slopes = X.T @ (y / model.predict(X) - 1) / len(y)
    assert_allclose(slopes[model.coef_ != 0], 0.1 * np.sign(model.coef_[model.coef_ != 0]), 1e-5)


@pytest.mark.parametrize(
    ("options", "value", "message"),
    [
        ({"family": "gamma"}, 0, "zero at row 3.*tweedie"),
        ({"family": "tweedie"}, -1, "negative at row 3"),
        ({"family": "negative_binomial"}, -1, "negative at row 3"),
        ({"family": "binomial"}, 2, "above 1 at row 3.*trials"),
        ({"family": "tweedie", "power": 2}, 1, "power must be between 1 and 2"),
        ({"family": "negative_binomial", "shape": 0}, 1, "shape must be"),
    ],
)
def test_what_is_outside_a_family_is_named(options, value, message):
    X, y = draw("gamma")
    y = y / y.max()
    y[3] = value
    with pytest.raises(ValueError, match=message):
        mp.MultiGroupRidge(**options).fit(X, y)


@pytest.mark.parametrize("p", [6, 300])
def test_multinomial_ridge_matches_scikit_learn(p):
    X, y = draw("multinomial", p=p)
    labels = np.array(["low", "high", "other"])[y]
    theirs = LogisticRegression(C=1 / (0.1 * WEIGHTS.sum()), solver="newton-cg", tol=1e-12)
    theirs.fit(X, labels, WEIGHTS)
    model = mp.MultiGroupLogistic(0.1, standardize=False).fit(X, labels, WEIGHTS)
    assert_allclose(model.coef_, theirs.coef_, 0, 1e-7)
    assert_allclose(model.predict_proba(X), theirs.predict_proba(X), 0, 1e-7)
    assert (model.predict(X) == theirs.predict(X)).all()


@pytest.mark.parametrize(("p", "l1_ratio"), [(6, 0.5), (6, 1), (300, 0.5)])
def test_a_multinomial_elastic_net_matches_glmnet(p, l1_ratio, tmp_path):
    X, y = draw("multinomial", p=p)
    factors = np.where(np.arange(p) % 2, 1.5, 0.5)
    code = f"""fit <- glmnet(X, y, "multinomial", w, alpha = {l1_ratio}, lambda = 0.04,
          penalty.factor = factors, thresh = 1e-20, maxit = 1e7)
        sapply(coef(fit), as.matrix)"""
    theirs = ask_r(tmp_path, "glmnet", code, X=X, y=y, w=WEIGHTS, factors=factors).reshape(3, -1)
    model = mp.MultiGroupLogistic([0.02, 0.06], feature_groups=np.arange(p) % 2, l1_ratio=l1_ratio)
    model.fit(X, y, WEIGHTS)
    assert_allclose(model.coef_, theirs[:, 1:], 0, 1e-5)
    assert_allclose(model.intercept_ - model.intercept_.mean(), theirs[:, 0], 0, 1e-5)


def test_multinomial_standard_errors_match_statsmodels():
    X, y = draw("multinomial")
    theirs = sm.MNLogit(y, sm.add_constant(X)).fit(disp=0, tol=1e-12)
    table = mp.AdditiveSplineClassifier(linear=range(6)).fit(X, y).coef_table()
    # Theirs are differences from the first class, and ours from the mean over the classes.
    centring = np.kron(np.eye(3)[:, 1:] - 1 / 3, np.eye(7)[1:])
    errors = np.sqrt(np.diag(centring @ theirs.cov_params() @ centring.T))
    assert_allclose(table.columns["coef"], centring @ theirs.params.ravel("F"), 0, 1e-6)
    assert_allclose(table.columns["std error"], errors, 1e-5)
    assert table.columns["class"] == np.repeat(range(3), 6).tolist()


def test_a_multinomial_fold_is_scored_by_its_deviance():
    X, y = draw("multinomial")
    (train, held), *_ = splits = folds(150)[:1]
    model = mp.MultiGroupLogistic(0.1, standardize=False)
    expected = 2 * log_loss(y[held], model.fit(X[train], y[train]).predict_proba(X[held]))
    assert mp.ValidationSurface(model, X, y, splits).losses([0.1]).item() == pytest.approx(expected)


@pytest.mark.parametrize("kind", KINDS)
def test_a_class_with_three_rows_is_ordinary(kind):
    X, y = draw("multinomial")
    y[[10, 70, 140]] = 3
    assert model_for("multinomial", kind, True).fit(X, y).predict_proba(X).shape == (150, 4)


def test_what_needs_two_classes_is_refused():
    X, y = draw("multinomial")
    for call, message in [
        (lambda: mp.MultiGroupLogistic().fit(X, y, offset=X[:, 0]), "offset needs two"),
        (lambda: mp.MultiGroupLogistic().fit(X, y).predict(X, X[:, 0]), "offset needs two"),
        (lambda: mp.MultiGroupLogistic(max_coef=1).fit(X, y), "max_coef needs two"),
        (lambda: mp.AdditiveSplineClassifier().fit(X, y).mean_band(X), "mean_band needs two"),
        (lambda: mp.AdditiveSplineClassifier().fit(X, y, WEIGHTS).term_bands(X), "no bands"),
        (lambda: mp.MultiGroupLogisticCV().fit(X, np.r_[3, y[1:]]), "no row of class 3"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("outcome", ["cox", "multinomial"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_a_free_column_with_no_finite_fit_is_named(outcome, l1_ratio):
    X, y = draw(outcome)
    model = model_for(outcome, unpenalized=[4, 5], l1_ratio=l1_ratio).fit(X, y)
    X[:, 5] = (y[:, 1] == 0 if outcome == "cox" else y == 1) & (X[:, 5] > 0)
    with pytest.warns(Warning, match="separates .* through 'column 5',"):
        model.fit(X, y)


@pytest.mark.parametrize("seed", range(20))
def test_a_separated_class_leaves_the_other_coefficients_at_their_limit(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(240) % (3 + seed % 6)
    X = rng.normal(size=(8, 5))[y] + rng.normal(size=(240, 5))
    X[:, 0] = (y == 1) & (X[:, 1] > np.median(X[y == 1, 1]))
    groups = [0, 1, 1, 1, 1]
    with pytest.warns(Warning, match="separates"):
        free = mp.MultiGroupLogistic([0, 0.01], feature_groups=groups).fit(X, y)
    held = mp.MultiGroupLogistic([1e-10, 0.01], feature_groups=groups).fit(X, y)
    assert free.gap_ == 0
    assert np.abs(free.coef_).max() < 1e4
    assert_allclose(free.coef_[:, 1:], held.coef_[:, 1:], atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("outcome", OUTCOMES)
class TestEveryOutcome:
    def tuned(self, outcome, kind, **options):
        options |= {"feature_groups": [0, 0, 1]} if kind == "linear" else {}
        return model_for(outcome, kind, True, **options), *draw(outcome, p=3)

    def test_the_default_learns_and_survives_a_pickle(self, outcome, kind):
        model, X, y = self.tuned(outcome, kind)
        stored = pickle.loads(pickle.dumps(model.fit(X, y, WEIGHTS)))
        assert_allclose(eta(stored, X), eta(model, X))
        assert stored.score(*draw(outcome, 1000, 3, seed=1)) > CHANCE.get(outcome, 0.05)
        assert len(model.summary().columns["penalty"]) == len(model.lambdas_)
        assert_allclose(eta(model.fit(X, y, 1000 * WEIGHTS), X), eta(stored, X), 0, 1e-4)

    def test_the_default_learns_from_rows_in_groups(self, outcome, kind):
        model, X, y = self.tuned(outcome, kind)
        model.fit(X, y, groups=np.arange(150) // 3)
        assert model.score(*draw(outcome, 1000, 3, seed=1)) > CHANCE.get(outcome, 0.05)

    def test_a_grid_is_the_same_on_workers(self, outcome, kind):
        model, X, y = self.tuned(outcome, kind, grid=6 if kind == "linear" else 4, cv=2)
        losses = model.fit(X, y).cv_results_["mean_loss"]
        with joblib.parallel_config("loky", n_jobs=2):
            assert_allclose(model.fit(X, y).cv_results_["mean_loss"], losses, 1e-6)

    def test_one_standard_error_on_one_split(self, outcome, kind):
        model, X, y = self.tuned(outcome, kind, cv=0.3)
        least = model.fit(X, y).lambdas_
        assert (model.set_params(rule="1se").fit(X, y).lambdas_ >= least).all()

    def test_a_path_holds_the_single_fits(self, outcome, kind):
        X, y = draw(outcome, p=3)
        model = model_for(outcome, kind, **{"shape": 2.0} if outcome in GLMS else {})
        size = len(model.fit(X, y).lambdas_)
        path = model.path(X, y, np.outer([10, 1], model.lambdas_).reshape(2, size))
        assert_allclose(path.coefs[1], model.coef_, 0, 1e-6)
        assert_allclose(path.intercepts[1], model.intercept_, 0, 1e-6)

    def test_reports_and_plots(self, outcome, kind):
        from matplotlib import pyplot

        pyplot.switch_backend("Agg")
        model, X, y = self.tuned(outcome, kind)
        assert mp.group_importance(model, X, y, cv=3).increase[0] > 0
        assert np.isfinite(mp.tuning_cost(model, X, y, cv=2).predictions).all()
        model.fit(X, y)
        target = 2 if outcome == "multinomial" else None
        if kind == "linear":
            assert mp.plot.path(model, X=X, y=y, target=target).lines
        else:
            assert len(mp.plot.terms(model, X, y if outcome in GLMS else None, target=target)) == 3
        mp.plot.validation(model, X=X, y=y)
        pyplot.close("all")
        with pytest.raises(ValueError, match=r"(?i)gaussian"):
            mp.oracle_bound(model, X, y)
