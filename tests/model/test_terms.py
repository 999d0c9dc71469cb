"""A new kind of term needs nothing but its own class."""

import numpy as np
import pytest

import multipen as mp
from catalogue import assert_close
from multipen._model.terms import KINDS, Term
from multipen._runtime.native import core


@pytest.fixture
def parabolas():
    class Parabola(Term):
        """a u + b u², with the penalty 3 b²."""

        kind, rank = "parabola", 25

        @classmethod
        def learn(cls, column):
            return cls(column.source, column.distinct[[0, -1]], len(column.distinct))

        @property
        def penalty_factors(self):
            return np.array([0.0, 3.0])

        def basis(self):
            values, slopes = np.array([[0.0, 0], [1, 1]]), self.unit * np.array([[1.0, 0], [1, 2]])
            powers, transform = np.eye(4), np.eye(4)[:, 1:3]
            return core.Basis(self.knots[:1], [self.unit], powers, transform, values, slopes)

    yield
    del KINDS["parabola"]


@pytest.mark.usefixtures("parabolas")
def test_a_new_term_is_fitted_tuned_banded_and_bounded():
    rng = np.random.default_rng(0)
    X = rng.random((200, 2))
    y = 4 * X[:, 0] ** 2 + X[:, 1] + 0.1 * rng.normal(size=200)
    model = mp.AdditiveSplineCV(criterion="reml").fit(X, y)
    assert model.term_kinds_ == ["parabola"] * 2
    assert model.lambdas_[0] < model.lambdas_[1]

    u = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    Z = np.c_[np.ones(200), u, u**2]
    hessian = Z.T @ Z + 200 * np.diag([0, 0, 0, *(3 * model.lambdas_)])
    assert_close(model.predict(X), Z @ np.linalg.solve(hessian, Z.T @ y))
    errors = np.sqrt(model.dispersion_ * np.sum(Z @ np.linalg.inv(hessian) * Z, axis=1))
    assert_close(model.mean_band(X).upper - model.predict(X), 1.959964 * errors)
    assert np.isfinite(mp.bounds.lipschitz_factor(model, X, y, X[:3], 1e-4)).all()
