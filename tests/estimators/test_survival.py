"""Cox models, against R's survival and glmnet, and against definitions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import GridSearchCV, cross_val_score

import multipen as mp
from catalogue import folds
from multipen._input.splits import Splits
from outcomes import ask_r, draw, model_for

pytestmark = pytest.mark.filterwarnings("error")
X, Y = draw("cox")
RNG = np.random.default_rng(1)
WEIGHTS, OFFSET, STRATA = RNG.uniform(0.5, 2, 150), RNG.normal(size=150) / 3, np.arange(150) % 3
ENTERED = np.c_[np.floor(Y[:, 0] * RNG.random(150) ** 3), Y]
WITH_STRATA = np.c_[X, STRATA]
IN_R = {"X": X, "y": ENTERED, "w": WEIGHTS, "o": OFFSET, "s": STRATA}
SURV = "Surv(y[, 1], y[, 2], y[, 3])"
EXACTLY = "robust = FALSE, control = coxph.control(eps = 1e-11)"


def structured(y):
    return np.array(list(zip(y[:, 1], y[:, 0], strict=True)), [("event", "?"), ("time", "f8")])


@pytest.mark.parametrize(("penalty", "entry"), [(0, 1), (0.05, 0)])
def test_fits_and_curves_match_coxph(penalty, entry, tmp_path):
    # With entry times and weights, coxph's ridge does not solve its own score equations.
    y, surv = (ENTERED, SURV) if entry else (Y, "Surv(y[, 2], y[, 3])")
    terms = f"ridge(X, theta = {penalty} * sum(w), scale = FALSE)" if penalty else "X"
    code = f"""fit <- coxph({surv} ~ {terms} + strata(s) + offset(o), weights = w, {EXACTLY})
        lp <- drop(X %*% coef(fit)) + o
        fixed <- coxph({surv} ~ lp + strata(s), weights = w, init = 1, iter.max = 0)
        curves <- survfit(fixed, data.frame(lp = lp[1:3], s = s[1:3]), se.fit = FALSE)
        c(coef(fit), summary(curves, times = c(1, 2.5, 9), extend = TRUE)$surv)"""
    theirs = ask_r(tmp_path, "survival", code, **IN_R)
    model = mp.MultiGroupCox(penalty, strata=6, standardize=False)
    model.fit(WITH_STRATA, y, WEIGHTS, OFFSET)
    assert_allclose(model.coef_, np.r_[theirs[:6], 0], 0, 1e-7)
    curves = model.predict_survival_function(WITH_STRATA[:3], [1, 2.5, 9], OFFSET[:3])
    assert_allclose(curves.ravel(), theirs[6:], 0, 1e-7)


def test_ridge_with_entry_times_solves_the_score_equations_of_coxph(tmp_path):
    model = mp.MultiGroupCox(0.05, strata=6, standardize=False)
    coef = model.fit(WITH_STRATA, ENTERED, WEIGHTS, OFFSET).coef_[:6]
    code = f"""fit <- coxph({SURV} ~ X + strata(s) + offset(o), weights = w, init = b, iter.max = 0)
        colSums(residuals(fit, "score") * w) / sum(w)"""
    assert_allclose(ask_r(tmp_path, "survival", code, b=coef, **IN_R), 0.05 * coef, 0, 1e-9)


def test_standard_errors_and_concordance_match_coxph(tmp_path):
    code = f"""fit <- coxph({SURV} ~ X + strata(s), {EXACTLY})
        c(sqrt(diag(vcov(fit))), concordance(fit)$concordance)"""
    theirs = ask_r(tmp_path, "survival", code, **IN_R)
    model = mp.AdditiveSplineCox(linear=range(6), strata=6).fit(WITH_STRATA, ENTERED)
    assert_allclose(model.coef_table().columns["std error"][:6], theirs[:6], 1e-6)
    assert model.score(WITH_STRATA, ENTERED) == pytest.approx(theirs[6])


def test_an_additive_fit_matches_mgcv(tmp_path):
    x, y = X[:, 1:2], Y + np.c_[RNG.random(150), np.zeros(150)]
    model = mp.AdditiveSplineCox(1e-5, n_knots=8).fit(x, y)
    code = """s <- smoothCon(s(x, bs = "cr", k = 8), data.frame(x), list(x = knots),
          absorb.cons = TRUE, scale.penalty = FALSE)[[1]]
        B <- s$X
        time <- y[, 1]
        fit <- gam(time ~ B, cox.ph(), weights = y[, 2],
          paraPen = list(B = list(s$S[[1]], sp = sp)))
        c(B %*% coef(fit), sqrt(rowSums(B %*% fit$Vp * B)))"""
    sp = [len(y) * 1e-5 * np.ptp(x) ** 3]
    fit, errors = ask_r(tmp_path, "mgcv", code, x=x, y=y, knots=model.knots_[0], sp=sp).reshape(
        2, -1
    )
    band = model.mean_band(x)
    assert_allclose(band.estimate, fit, 0, 1e-5)
    assert_allclose((band.upper - band.estimate) / 1.959964, errors, 1e-4)


@pytest.mark.parametrize("p", [6, 300])
def test_an_elastic_net_matches_glmnet(p, tmp_path):
    x, y = draw("cox", p=p)
    # glmnet breaks ties by another rule.
    y[:, 0] += RNG.random(150)
    code = """glmnet.control(epsnr = 1e-14, mxitnr = 500)
        as.matrix(glmnet(X, survival::Surv(y[, 1], y[, 2]), "cox", w, alpha = 0.5,
          lambda = 0.15, thresh = 1e-20, maxit = 1e7)$beta)"""
    theirs = ask_r(tmp_path, "glmnet", code, X=x, y=y, w=WEIGHTS)
    model = mp.MultiGroupCox(0.15, l1_ratio=0.5).fit(x, y, WEIGHTS)
    assert_allclose(model.coef_, theirs, 0, 1e-5)


def test_concordance_matches_its_definition():
    x = np.c_[np.round(X[:, :1]), STRATA]
    model = mp.MultiGroupCox(strata=1).fit(x, ENTERED)
    risks, (entry, time, event) = model.predict(x), ENTERED.T
    at = time[:, None]
    outlasts = (entry < at) & ((time > at) | ((time == at) & (event == 0)))
    pairs = outlasts * np.outer(WEIGHTS * event, WEIGHTS) * np.equal.outer(STRATA, STRATA)
    expected = np.average((1 + np.sign(risks[:, None] - risks)) / 2, weights=pairs)
    assert model.score(x, ENTERED, WEIGHTS) == pytest.approx(expected)


def test_it_works_with_scikit_survival():
    metrics = pytest.importorskip("sksurv.metrics")
    y, times = structured(Y), [2, 4, 6]
    model = mp.MultiGroupCoxCV().fit(X, y)
    theirs = metrics.concordance_index_censored(y["event"], y["time"], model.predict(X))[0]
    assert model.score(X, y) == pytest.approx(theirs)
    assert (
        metrics.integrated_brier_score(y, y, model.predict_survival_function(X, times), times)
        < 0.25
    )


def test_it_works_with_model_selection_and_every_layout_of_y():
    layouts = (
        Y,
        structured(Y),
        pd.DataFrame({"time": Y[:, 0], "event": Y[:, 1] > 0}),
        np.c_[0 * Y[:, 0], Y],
    )
    scores = [cross_val_score(mp.MultiGroupCoxCV(), X, y, cv=3) for y in layouts]
    assert_allclose(scores, [scores[0]] * 4)
    search = GridSearchCV(mp.MultiGroupCox(l1_ratio=1), {"lambdas": [10, 0.01]}).fit(
        X, structured(Y)
    )
    assert search.best_params_ == {"lambdas": 0.01}


@pytest.mark.parametrize("kind", ["linear", "additive"])
def test_strata_may_be_text_and_need_no_group(kind):
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(
        site=np.array(list("xyz"))[STRATA], o=OFFSET
    )
    options = {"feature_groups": {"all": list("abcdef")}} if kind == "linear" else {}
    model = model_for("cox", kind, strata="site", offset_column="o", **options).fit(frame, Y)
    plain = model_for("cox", kind, strata=6).fit(WITH_STRATA, Y, offset=OFFSET)
    expected = plain.predict_survival_function(WITH_STRATA, [2, 5], OFFSET)
    assert_allclose(model.predict_survival_function(frame, [2, 5]), expected, 0, 1e-8)
    renamed = frame.replace({"site": {"x": "u", "y": "v"}})
    assert model.score(renamed, Y) == model.score(frame, Y)
    with pytest.raises(ValueError, match="did not see stratum 'u'"):
        model.predict_survival_function(renamed, [2])


def test_sparse_strata_are_left_as_they_were():
    x = sparse.csr_array(WITH_STRATA)
    dense, other = (
        mp.MultiGroupCox(strata=6).fit(given, Y).predict(given) for given in (WITH_STRATA, x)
    )
    assert_allclose(other, dense, 0, 1e-8)
    assert (x.toarray()[:, 6] == STRATA).all() and (WITH_STRATA[:, 6] == STRATA).all()


def test_cutting_a_subject_into_intervals_changes_nothing():
    cut = Y[:, 0] / 2
    pieces = np.r_[np.c_[0 * cut, cut, 0 * cut], np.c_[cut, Y]]
    whole = mp.MultiGroupCox(0.1).fit(X, Y)
    assert_allclose(mp.MultiGroupCox(0.05).fit(np.r_[X, X], pieces).coef_, whole.coef_, 0, 1e-8)
    subjects = np.tile(np.arange(150), 2)
    model = mp.AdditiveSplineCoxCV().fit(np.r_[X, X], pieces, groups=subjects)
    for train, held in Splits(**model.cv_splits_).pairs():
        assert not np.isin(subjects[held], subjects[train]).any()
    assert np.isfinite(model.term_bands(X).upper).all()


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1.0}, {"kind": "additive"}])
def test_rare_events_heavy_ties_and_an_empty_stratum_are_ordinary(options):
    x, y = draw("cox", 400)
    x[:, 5] = np.arange(400) % 4
    y[:, 1] *= (
        (np.cumsum(y[:, 1] * (y[:, 0] < 3) * (x[:, 5] > 0)) <= 20) * (y[:, 0] < 3) * (x[:, 5] > 0)
    )
    model = model_for("cox", tuned=True, strata=5, **options).fit(x, y)
    assert [y[held, 1].sum() for _, held in Splits(**model.cv_splits_).pairs()] == [4] * 5
    curves = model.predict_survival_function(x[:2], [0.5, 100])
    assert curves.tolist()[0] == [1, 1] and 0 < curves[1, 1] < curves[1, 0] == 1


def test_nested_folds_are_scored_as_inner_ones_are():
    model = mp.MultiGroupCoxCV(grid=[[0.1]], standardize=False, strata=6)
    given = {"cv": folds(150), "sample_weight": WEIGHTS, "offset": OFFSET}
    expected = mp.ValidationSurface(model, WITH_STRATA, ENTERED, **given).losses([0.1])
    found = mp.group_importance(model, WITH_STRATA, ENTERED, **given)
    assert found.alone[0] == pytest.approx(expected.mean())


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (Y * [1, 0], "no events"),
        (np.c_[Y[:, 0], Y[:, 1] + 1], "R's coding"),
        (Y[:, ::-1], "swapped"),
        (Y * [1, 3], "must be 0 or 1"),
        (np.c_[Y[:, 0], Y], "exit must be after its entry, but row 0"),
        (Y[:, 0], r"columns \(time, event\)"),
        (Y * [np.nan, 1], "NaN"),
        (structured(Y).astype([("a", "f8"), ("b", "f8")]), "one boolean"),
    ],
)
def test_bad_outcomes_are_named_and_leave_the_fit(y, message):
    model = mp.MultiGroupCox().fit(X, Y)
    before = model.predict(X)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    assert (model.predict(X) == before).all()
