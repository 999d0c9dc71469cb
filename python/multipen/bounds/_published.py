"""The Lipschitz factors as published, in the paper's own scaling of the penalties.

Each is a C(x) for |g(λ¹)(x) - g(λ²)(x)| ≤ C(x) ‖λ¹ - λ²‖₂. Most need the true coefficients and
noise. Their proofs take one penalty to move only its own group (S1.66), which needs orthogonal
groups; `lipschitz_factor` holds without that.
"""

import math
from typing import Any

import numpy as np

from multipen._input.checks import require
from multipen._input.feature_groups import column_groups
from multipen._input.table import Table
from multipen._runtime.native import Array
from multipen.bounds._arguments import at_least, positive, shaped


def _growth(noise: Any, oracle_penalty: float, curvature: float, lambda_min: float) -> float:
    at_least(0, oracle_penalty=oracle_penalty)
    positive(lambda_min=lambda_min, curvature=curvature)
    mean_square = np.mean(shaped("noise", noise, None) ** 2)
    return math.sqrt(mean_square + 2 * oracle_penalty) / (curvature * lambda_min)


def parametric_factor(
    slopes_train: Any,
    slopes_new: Any,
    *,
    noise: Any,
    oracle_penalty: float,
    curvature: float,
    lambda_min: float,
) -> Array:
    """Lemmas 1 and 2 (S1.80), for smooth and non-smooth penalties: C(x) at each new row.

    Parameters
    ----------
    slopes_train, slopes_new : arrays of shape (rows, J)
        ℓ_j(x), the Lipschitz constant of term j in its coefficients, at each row.
    noise : array
        The true noise at the training rows.
    oracle_penalty : float
        C*_Λ = λ_max Σ_j P_j(θ*_j).
    curvature : float
        m(T), the least eigenvalue of the training objective's Hessian over the range.
    lambda_min : float

    Examples
    --------
    >>> parametric_factor([[1]], [[3]], noise=[2], oracle_penalty=0, curvature=1, lambda_min=1)
    array([6.])
    """
    train = shaped("slopes_train", slopes_train, None, None)
    new = shaped("slopes_new", slopes_new, None, train.shape[1])
    sizes = np.sqrt(new**2 @ np.mean(train**2, axis=0))
    return np.asarray(_growth(noise, oracle_penalty, curvature, lambda_min) * sizes)


def nonparametric_factor(
    n_penalties: int,
    n: int,
    *,
    noise: Any,
    oracle_penalty: float,
    curvature: float,
    lambda_min: float,
) -> float:
    """Lemma 3 (S1.100), for the whole fit, in root mean square over all n rows.

    It has m(T) in the denominator, and a factor J for summing the terms.

    Parameters
    ----------
    n_penalties : int
        J, the number of terms.
    n : int
        The number of training and validation rows.
    noise, oracle_penalty, curvature, lambda_min
        As for `parametric_factor`.

    Examples
    --------
    >>> nonparametric_factor(3, 4, noise=[1], oracle_penalty=0, curvature=2, lambda_min=1)
    3.0
    """
    growth = _growth(noise, oracle_penalty, curvature, lambda_min)
    positive(n_penalties=n_penalties)
    at_least(len(noise), n=n)
    return n_penalties * growth * math.sqrt(n / len(noise))


def _net_penalty(coef: Array, w: float) -> float:
    positive(w=w)
    return float(np.abs(coef).sum() + w * coef @ coef / 2)


def _group_norms(X_train: Any, X_new: Any, feature_groups: Any, size: int) -> tuple[Array, Array]:
    train, new = shaped("X_train", X_train, None, size), shaped("X_new", X_new, None, size)
    labels, groups = column_groups(Table(train, None, {}), feature_groups, None)
    members = np.eye(len(labels))[groups]
    return np.sqrt(train**2 @ members), np.sqrt(new**2 @ members)


def ridge_factor(
    X_train: Any, X_new: Any, feature_groups: Any, *, coef: Any, noise: Any, lambda_min: float
) -> Array:
    """Example 1 (S1.101): C(x) at each new row, for ridge with λ_max = 1.

    Parameters
    ----------
    X_train, X_new : arrays of shape (rows, p)
    feature_groups : sequence or dict
        A label per column, or a dict from group name to column positions.
    coef, noise : array
        The true coefficients, and the true noise at the training rows.
    lambda_min : float
        The paper's n^(-t_min).

    Examples
    --------
    >>> ridge_factor([[1]], [[2]], [0], coef=[3], noise=[4], lambda_min=0.5)
    array([40.])
    """
    theta = shaped("coef", coef, None)
    return parametric_factor(
        *_group_norms(X_train, X_new, feature_groups, len(theta)),
        noise=noise,
        oracle_penalty=float(theta @ theta) / 2,
        curvature=lambda_min,
        lambda_min=lambda_min,
    )


def elastic_net_factor(
    X_train: Any,
    X_new: Any,
    feature_groups: Any,
    *,
    coef: Any,
    noise: Any,
    lambda_min: float,
    w: float,
) -> Array:
    """Example 3: C(x) at each new row, for the penalties λ_j (‖θ_j‖₁ + w ‖θ_j‖² / 2), λ_max = 1.

    Parameters
    ----------
    X_train, X_new, feature_groups, coef, noise
        As for `ridge_factor`.
    lambda_min : float
        The paper's λ is ours times `l1_ratio`.
    w : float
        (1 - l1_ratio) / l1_ratio.

    Examples
    --------
    >>> elastic_net_factor([[1]], [[1]], [0], coef=[1], noise=[0], lambda_min=1, w=2)
    array([1.])
    """
    theta = shaped("coef", coef, None)
    return parametric_factor(
        *_group_norms(X_train, X_new, feature_groups, len(theta)),
        noise=noise,
        oracle_penalty=_net_penalty(theta, w),
        curvature=lambda_min * w,
        lambda_min=lambda_min,
    )


def thresholded_net_factor(
    n_penalties: int, *, coef: Any, noise: Any, lambda_min: float, w: float, radius: float = 1.0
) -> float:
    """Example 4 (S1.127): one C for every x, for the thresholded elastic net.

    Parameters
    ----------
    n_penalties : int
    coef, noise, lambda_min, w
        As for `elastic_net_factor`.
    radius : float
        R, the bound on the covariates.

    Examples
    --------
    >>> thresholded_net_factor(4, coef=[1], noise=[0], lambda_min=1, w=2)
    2.0
    """
    positive(n_penalties=n_penalties, radius=radius)
    theta = shaped("coef", coef, None)
    growth = _growth(noise, _net_penalty(theta, w), lambda_min * w, lambda_min)
    return growth * radius**2 * math.sqrt(n_penalties * len(theta))


def spline_factor(X_train: Any, y_train: Any, *, n: int, lambda_min: float, c: float = 1) -> float:
    """Example 2 (S1.123): one C for every x, for additive smoothing splines.

    It is infinite if a column has tied values.

    Parameters
    ----------
    X_train : array of shape (n_T, J)
        Covariates on [0, 1].
    y_train : array of shape (n_T,)
    n : int
        The number of training and validation rows.
    lambda_min : float
    c : float
        The unknown constant of S1.114.

    Examples
    --------
    >>> spline_factor([[0], [1]], [1, -1], n=4, lambda_min=1)
    8.0
    """
    x = shaped("X_train", X_train, None, None)
    y = shaped("y_train", y_train, len(x))
    require(len(x) > x.shape[1], "the shape of X_train", x.shape, "taller than wide")
    require(x.min() >= 0 and x.max() <= 1, "X_train's range", (x.min(), x.max()), "within [0, 1]")
    positive(lambda_min=lambda_min, c=c)
    at_least(len(x), n=n)
    size = x.shape[1]
    gaps = np.diff(np.sort(x, axis=0), axis=0).min(axis=0)
    with np.errstate(divide="ignore"):
        total = size / np.linalg.svd(x, compute_uv=False)[-1] + np.sum(c / gaps**2)
    return float(total * math.sqrt(size * np.mean(y**2)) * n / lambda_min**2)


def sobolev_kernel(s: Any, t: Any) -> Array:
    """Example 2's reproducing kernel (S1.103), with its middle term's sign corrected.

    Parameters
    ----------
    s, t : arrays that broadcast
        Points on [0, 1].

    Examples
    --------
    >>> round(float(sobolev_kernel(0.3, 0.8)), 4)
    0.0315
    """
    s, t = np.asarray(s, dtype=float), np.asarray(t, dtype=float)
    least = np.minimum(s, t)
    if not (np.all(least >= 0) and np.all(np.maximum(s, t) <= 1)):
        raise ValueError("s and t must lie in [0, 1]")
    return np.asarray(s * t * least - (s + t) / 2 * least**2 + least**3 / 3)
