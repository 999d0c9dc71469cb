"""Every solver form, with every outcome that is neither Gaussian, binary nor Poisson."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import multipen as mp
from catalogue import folds
from multipen._backend import evaluator
from multipen._backend.evaluator import GRADIENT, HESSIAN, VALUE
from multipen._backend.forms import Form
from outcomes import OUTCOMES, draw, model_for

pytestmark = [pytest.mark.parametrize("outcome", OUTCOMES), pytest.mark.filterwarnings("error")]
LAMBDAS = np.array([0.02, 0.05])
TARGET = np.array([0])


def differences(function, lambdas):
    shifts = np.exp(1e-4 * np.eye(len(lambdas)))
    return np.array([(function(lambdas * s) - function(lambdas / s)) / 2e-4 for s in shifts])


def surface_of(outcome, form, monkeypatch, l1_ratio=0.0, p=6, convert=np.asarray):
    monkeypatch.setattr(evaluator, "choose_form", lambda problem: form)
    X, y = draw(outcome, p=p)
    options = {"shape": 2.0} if outcome == "negative_binomial" else {}
    if form == Form.BACKFIT:
        X, model = X[:, :2], model_for(outcome, "additive", n_knots="all", **options)
    else:
        options |= {"feature_groups": np.arange(p) % 2, "l1_ratio": l1_ratio, "tol": 0}
        model = model_for(outcome, **options)
    weights = 1 + np.arange(len(y)) % 3
    return mp.ValidationSurface(model, convert(X), y, folds(len(y), 2), sample_weight=weights)


@pytest.mark.parametrize(
    ("form", "l1_ratio", "p"),
    [
        (Form.PRIMAL, 0, 6),
        (Form.KERNEL, 0, 200),
        (Form.BACKFIT, 0, 6),
        (Form.ROW_NET, 0.5, 6),
        (Form.ROW_NET, 1, 6),
        (Form.ROW_NET, 0.8, 400),
        (Form.ROW_NET, 0, 700),
    ],
)
def test_tuning_gradients_match_differences(outcome, form, l1_ratio, p, monkeypatch):
    surface = surface_of(outcome, form, monkeypatch, l1_ratio, p)
    assert surface._evaluator.form == form
    lambdas = LAMBDAS / (100 if form == Form.BACKFIT else 1)
    expected = differences(lambda point: surface.losses(point).mean(), lambdas)
    assert_allclose(surface.loss_and_gradient(lambdas)[1], expected, 1e-4, 1e-6)


@pytest.mark.parametrize(
    ("form", "l1_ratio"), [(Form.PRIMAL, 0), (Form.KERNEL, 0), (Form.ROW_NET, 0.5)]
)
def test_second_derivatives_match_differences(outcome, form, l1_ratio, monkeypatch):
    folded = surface_of(outcome, form, monkeypatch, l1_ratio)._evaluator
    expected = differences(
        lambda point: folded.derivatives(point, TARGET, GRADIENT).gradient[0], LAMBDAS
    )
    assert_allclose(folded.derivatives(LAMBDAS, TARGET, HESSIAN).hessian[0], expected, 0, 1e-5)


@pytest.mark.parametrize("form", [Form.PRIMAL, Form.KERNEL])
def test_evidence_gradients_match_differences(outcome, form, monkeypatch):
    folded = surface_of(outcome, form, monkeypatch)._evaluator

    def values(point):
        found = folded.evidence(point, TARGET, VALUE)
        return np.array([found.misfit[0], found.determinant])

    found = folded.evidence(LAMBDAS, TARGET, GRADIENT)
    slopes = np.c_[found.misfit_gradient[0], found.determinant_gradient]
    assert_allclose(slopes, differences(values, LAMBDAS), 1e-5)


@pytest.mark.parametrize(("p", "l1_ratio"), [(6, 0), (700, 0), (6, 0.5), (700, 0.05)])
def test_forms_and_layouts_agree(outcome, p, l1_ratio, monkeypatch):
    forms = [Form.ROW_NET] if l1_ratio else [Form.KERNEL, Form.PRIMAL if p < 100 else Form.ROW_NET]
    losses = [
        surface_of(outcome, form, monkeypatch, l1_ratio, p, convert).losses(LAMBDAS)
        for form in forms
        for convert in (np.asarray, sparse.csr_array)
    ]
    assert_allclose(losses, [losses[0]] * len(losses), 1e-5)
