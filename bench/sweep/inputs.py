"""The sweep's data, in each of the forms that users hold it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from bench import simulate
from bench.problem import Array

SEED = 1
SPARSE_DENSITY = 0.005
FORMS: dict[str, Callable[[Array], Any]] = {
    "column-major": np.asfortranarray,
    "row-major": np.ascontiguousarray,
    "float32": lambda X: X.astype(np.float32),
    "pandas": lambda X: pd.DataFrame(X).add_prefix("x"),
    "polars": lambda X: pl.from_numpy(X, orient="row"),
}


@dataclass(frozen=True)
class Spec:
    """Which data to make. `form` is a key of FORMS, "csr", "csc", or "sines" for additive data."""

    n: int
    p: int
    form: str = "column-major"
    family: str = "gaussian"
    n_groups: int = 1
    weighted: bool = False


class Data(NamedTuple):
    """Inputs, and the least lasso penalty that zeroes every coefficient."""

    X: Any
    y: Array
    groups: Array
    weights: Array | None
    lambda_max: float


@lru_cache(maxsize=1)  # the calls that a case compares share one copy
def make(spec: Spec) -> Data:
    """Simulate the data."""
    rng = np.random.default_rng(SEED)
    groups = simulate.equal_groups(spec.p, spec.n_groups)
    if spec.form == "sines":
        X, _, signal = simulate.sine_data(rng, spec.n, simulate.sine_frequencies(spec.p))
    else:
        if spec.form in FORMS:
            X = simulate.ar1_columns(rng, spec.n, spec.p)
        else:
            X = sparse.random(spec.n, spec.p, SPARSE_DENSITY, spec.form, random_state=rng)
            X /= np.sqrt(SPARSE_DENSITY / 3)  # unit mean square, as the entries are uniform
        signal = X @ simulate.sparse_coefficients(rng, 1 - groups / spec.n_groups)
    if spec.family == "multinomial":
        signal = np.column_stack([signal, -signal, X @ rng.standard_normal(spec.p)])
    y, _ = simulate.response(rng, signal, spec.family)
    weights = rng.uniform(0.5, 1.5, spec.n) if spec.weighted else None
    lambda_max = float(np.abs(X.T @ (y - y.mean())).max() / spec.n)
    return Data(FORMS[spec.form](X) if spec.form in FORMS else X, y, groups, weights, lambda_max)
