"""Fits follow changes of the data that should not matter."""

import numpy as np
import pandas as pd
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from catalogue import (
    ALL,
    CLASSIFIERS,
    LINEAR,
    REGRESSORS,
    assert_close,
    build,
    each,
    eta,
    folds_of,
    problem,
)

quick = settings(max_examples=6, derandomize=True, database=None, deadline=None)


class Case:
    """A weighted problem, tall or wide, on values that single precision holds exactly."""

    def __init__(self, kind, data, family=None):
        draw = data.draw
        self.kind, seed = kind, draw(st.integers(0, 1000))
        self.n = draw(st.integers(50, 70))
        self.p = draw(st.sampled_from([5, 2, 75] if kind in LINEAR else [2, 3]))
        if family is None and kind not in CLASSIFIERS:
            family = draw(st.sampled_from(["gaussian", "poisson"]))
        X, self.y = problem(kind, self.n, self.p, seed, family)
        self.X = np.round(8 * X)
        self.rng = np.random.default_rng(seed)
        self.weights = self.rng.uniform(0.5, 2, self.n)
        self.options = {
            "family": family,
            "grid": draw(st.sampled_from([None, 3])),
            "final": draw(st.sampled_from(["refit", "average"])),
            "n_knots": draw(st.sampled_from([5, "all"])),
        }

    def fitted(self, X=None, y=None, rows=slice(None), columns=slice(None), **options):
        """The fit's values on its own rows."""
        X, y = self.X[rows][:, columns] if X is None else X, self.y[rows] if y is None else y
        cv, groups = folds_of(np.arange(self.n)[rows] % 3), np.arange(self.p)[columns] % 2
        model = build(self.kind, cv=cv, feature_groups=groups, **self.options | options)
        return eta(model.fit(X, y, self.weights[rows]), X)


@each(ALL)
@quick
@given(data=st.data())
def test_permuting_rows_and_columns(kind, data):
    case = Case(kind, data)
    rows, columns = case.rng.permutation(case.n), case.rng.permutation(case.p)
    assert_close(case.fitted(rows=rows, columns=columns), case.fitted()[rows], 1e-4)


@each(ALL)
@quick
@given(data=st.data())
def test_units_and_origins_of_columns(kind, data):
    case = Case(kind, data)
    units = case.rng.choice([-1, 1], case.p) * 10 ** case.rng.uniform(-20, 20, case.p)
    origins = case.rng.normal(size=case.p) * 1e5
    assert_close(case.fitted((case.X + origins) * units), case.fitted(), 1e-4)


@each(REGRESSORS)
@quick
@given(data=st.data(), power=st.integers(-12, 12))
def test_units_and_origin_of_the_response(kind, data, power):
    case, unit = Case(kind, data, "gaussian"), 10.0**power
    # A quadratic penalty is free of the response's units.
    moved = case.fitted(y=(1e4 - case.y) * unit, l1_ratio=0.0)
    assert_close(1e4 - moved / unit, case.fitted(l1_ratio=0.0), 1e-4)


@each(ALL)
@quick
@given(data=st.data())
def test_type_and_storage(kind, data):
    case = Case(kind, data)
    storages = [np.asfortranarray, pd.DataFrame, pl.DataFrame, np.ascontiguousarray]
    storages += [sparse.csr_array, sparse.csc_matrix] * (kind in LINEAR)
    dtype = data.draw(st.sampled_from(["f4", "i1", "i8", "f8"]))
    X = data.draw(st.sampled_from(storages))(case.X.astype(dtype))
    assert_close(
        case.fitted(X, case.y.astype(case.y.dtype if case.y.dtype == float else "u1")),
        case.fitted(),
        1e-4,
    )
