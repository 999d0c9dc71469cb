"""A Lipschitz factor in log λ that needs only the data.

With x and y centred, G = X'X / n, and H₀ equal to G plus the penalty's quadratic part at λ_min:

    ridge, splines   √(x' H₀⁻¹ x) ‖y‖ / 2
    elastic net      √(x' H₀⁻¹ x) √(eigmax(G) / eigmin(H₀)) ‖y‖
    with max_coef    ‖x‖ √eigmax(G) ‖y‖ / eigmin(H₀)
"""

from copy import copy
from typing import Any

import numpy as np
from scipy import sparse

from multipen._backend.problem import Problem
from multipen._estimators.additive import Additive
from multipen._estimators.base import Estimator
from multipen._estimators.columns import column_state, read_new
from multipen._input import chunks
from multipen._input.checks import finite_array, require
from multipen._input.table import NEW_LEVEL, Table, indicator_sources, is_chunked
from multipen._model.design import Design
from multipen._model.linear_design import LinearDesign
from multipen._model.penalty import Settings
from multipen._runtime.memory import require_memory
from multipen._runtime.native import Array
from multipen.bounds._arguments import positive

# Below this share of the largest, a singular value is rounding error.
_ROUNDING = 1e-13


def require_gaussian(name: str, model: Any, *tables: Any) -> None:
    """Refuses a model that the bounds do not cover, and tables that do not give their rows."""
    require(isinstance(model, Estimator), name, type(model).__name__, "a multipen estimator")
    if not (family := model._family()).is_least_squares:
        raise ValueError(
            f"the bounds cover Gaussian models, and this one is {family.name}; use tuning_cost"
        )
    if any(map(is_chunked, tables)):
        raise chunks.refuse("a bound")


def _model_rows(design: Design, table: Table) -> Array:
    require_memory(48.0 * table.values.shape[0] * design.n_columns, "the Lipschitz factor")
    return design.columns_at(table)


def _factor_per_unit(x: Array, new: Array, free: Array, settings: Settings, least: float) -> Array:
    """C_log / ‖y‖ at the centred rows `new`, where G = x'x."""
    ridge = least * (1 - settings.l1_ratio)
    # H₀ is `ridge` across the directions of the penalized block that no training row spans.
    basis = np.linalg.svd(x[:, ~free], full_matrices=False)[2].T
    x, inside = (np.hstack([rows[:, free], rows[:, ~free] @ basis]) for rows in (x, new))
    outside = np.linalg.norm(new[:, ~free] - inside[:, free.sum() :] @ basis.T, axis=1)
    diagonal = np.r_[np.zeros(free.sum()), np.full(basis.shape[1], np.sqrt(ridge))]
    # The singular values of a square root of H₀ keep twice the digits that its eigenvalues do.
    _, roots, axes = np.linalg.svd(np.vstack([x, np.diag(diagonal)]), full_matrices=False)
    along = inside @ axes.T
    if basis.shape[1] < len(basis):
        roots, along = np.r_[roots, np.sqrt(ridge)], np.column_stack([along, outside])
    null = roots <= _ROUNDING * roots.max()
    lengths = np.linalg.norm(new, axis=1)
    reach = np.linalg.norm(along[:, ~null] / roots[~null], axis=1)
    if settings.is_quadratic:
        determined = np.linalg.norm(along[:, null], axis=1) <= 1e-8 * lengths
        return np.where(determined, reach / 2, np.inf)
    if null.any():
        return np.full(len(new), np.inf)
    if settings.max_coef < np.inf:
        reach = lengths / roots.min()
    return np.asarray(reach * np.linalg.norm(x, 2) / roots.min())


def factor_on(
    model: Estimator, problem: Problem, weights: Array, new: Table, lambda_min: float
) -> Array:
    """C_log by row of `new` and target, for the fit that has these weights."""
    data, design = problem.data, problem.design
    if isinstance(model, Additive) and design.exact_terms:
        counts = [count or data.n_rows for count in model._knot_counts(data.table)]
        design = model._design_with(data, counts)
    kept = weights > 0
    shares = weights[kept] / weights.sum()
    x, rows = _model_rows(design, data.table)[kept], _model_rows(design, new)
    if isinstance(design, LinearDesign):
        for j in new.new_levels:
            # A new level is predicted with the mean of its column's indicators.
            own = indicator_sources(new)[design.order] == j
            rows[np.ix_(new.values[:, j] == NEW_LEVEL, own)] = shares @ x[:, own]
    y = (data.y if data.offset is None else data.y - data.offset)[kept]
    # A column that is constant in training keeps a zero coefficient.
    used = np.ptp(x, axis=0) > 0 if design.intercept else x.any(axis=0)
    if design.intercept:
        mean = shares @ x
        x, rows, y = x - mean, np.nan_to_num(rows - mean), y - shares @ y
    free = design.penalty.unpenalized[int(design.intercept) :][used]
    if free.all():
        return np.zeros((len(rows), data.n_targets))
    x = x[:, used] * np.sqrt(shares)[:, None]
    factors = _factor_per_unit(x, rows[:, used], free, problem.settings, lambda_min)
    sizes = np.sqrt(shares @ y**2)
    return np.asarray(np.where(sizes > 0, factors[:, None], 0) * sizes)


def lipschitz_factor(
    model: Estimator,
    X_train: Any,
    y_train: Any,
    X_new: Any,
    lambda_min: float,
    *,
    sample_weight: Any = None,
    offset: Any = None,
) -> Array:
    """How fast predictions can move with the log-penalties, from the data alone.

    For all λ¹, λ² ≥ `lambda_min`::

        |g(λ¹)(x) - g(λ²)(x)| ≤ C_log(x) max_j |log λ¹_j - log λ²_j|

    The paper's Assumption 1 follows with C = C_log / `lambda_min`.

    Parameters
    ----------
    model : Gaussian multipen estimator
        Ridge, elastic net or additive spline. Its own penalties are not used.
    X_train, y_train, sample_weight, offset
        As for `fit`.
    X_new : array, sparse matrix or data frame
    lambda_min : float

    Returns
    -------
    ndarray of shape (len(X_new),), or (len(X_new), targets) for a 2-D y
        C_log. It is infinite where no factor follows, as for the lasso on wide data.

    Examples
    --------
    >>> import multipen as mp
    >>> lipschitz_factor(mp.MultiGroupRidge(), [[-1], [1]], [0, 2], [[0], [2]], lambda_min=3)
    array([0. , 0.5])
    """
    require_gaussian("model", model, X_train, X_new)
    positive(lambda_min=lambda_min)
    problem = model._problem(X_train, y_train, sample_weight, offset)
    data = problem.data
    try:
        new = read_new(copy(model)._replace_fit(column_state(data)), X_new, None)[0]
    except ValueError as error:
        raise ValueError(f"X_new cannot be read like X_train: {error}") from error
    finite_array("X_new", new.values.data if sparse.issparse(new.values) else new.values)
    factors = factor_on(model, problem, data.weights, new, lambda_min)
    return factors if data.is_2d else factors[:, 0]
