"""Theorems 2 and 4: oracle inequalities for averaged K-fold cross-validation.

Each says that the expected risk is at most (1 + a) times the oracle's, plus a remainder. The
constants are not known.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from multipen.bounds._arguments import at_least, positive, shaped


def _leading(n_penalties: int, n_validation: float, a: float, c: float) -> float:
    positive(n_penalties=n_penalties, a=a, c=c)
    at_least(2, n_validation=n_validation)
    rate = n_penalties * math.log(n_validation) / n_validation
    return c * max(a, 1) * ((1 + a) / a) ** 2 * rate


def _log_size(width: float, factor: float) -> float:
    at_least(0, width=width)
    return math.log1p(max(width, 1) * factor)


def cv_remainder(
    n_penalties: int,
    n_validation: float,
    *,
    n: float,
    width: float,
    sigma0: float,
    k0: float,
    tail: float = 1.0,
    a: float = 1.0,
    c: float = 1.0,
    c_log: float = 1.0,
) -> float:
    """Theorem 2: c ((1 + a)/a)² (J log n_V / n_V) K₀ [log(max(Δ, 1) c' n σ₀ + 1) + 1] h̃.

    For a > 1 it is multiplied by a, the leading factor of S1.34 that the paper drops in S1.59.

    Parameters
    ----------
    n_penalties : int
        J, the number of free penalties.
    n_validation, n : float
        The numbers of rows in one fold, at least 2, and in all.
    width : float
        Δ = λ_max - λ_min.
    sigma0 : float
        σ₀, a typical ψ₂ norm of the Lipschitz factor; see `orlicz_norm`.
    k0 : float
        K₀, a bound on the ψ₁ norm of the excess loss (S1.27).
    tail : float
        h̃; see `tail_weight`.
    a : float
        The oracle's risk is multiplied by 1 + a.
    c, c_log : float
        The unknown constants c and c'.

    Examples
    --------
    >>> round(cv_remainder(2, 1000, n=5000, width=1, sigma0=10, k0=1), 3)
    0.653
    """
    positive(n=n, c_log=c_log)
    at_least(0, sigma0=sigma0, k0=k0)
    at_least(1, tail=tail)
    size = _log_size(width, c_log * n * sigma0) + 1
    return _leading(n_penalties, n_validation, a, c) * k0 * size * tail


def _tail_shares(norms: Any, sigma0: float) -> list[tuple[int, float]]:
    """Each k from 1 with the share of the norms at or above 2^k σ₀, while there are any."""
    positive(sigma0=sigma0)
    values = shaped("norms", norms, None)
    at_least(0, norms=values.min())
    shares: list[tuple[int, float]] = []
    level = 2 * sigma0
    while share := float(np.mean(values >= level)):
        shares.append((len(shares) + 1, share))
        level *= 2
    return shares


def tail_weight(norms: Any, sigma0: float) -> float:
    """Theorem 2's h̃ = 1 + Σ_k k Pr(‖C‖_ψ₂ ≥ 2^k σ₀), estimated from a sample.

    Parameters
    ----------
    norms : array
        The ψ₂ norm of the Lipschitz factor, for each of several training sets.
    sigma0 : float

    Examples
    --------
    >>> tail_weight([1, 1, 2, 4], sigma0=1)
    2.0
    """
    return 1.0 + sum(k * share for k, share in _tail_shares(norms, sigma0))


def thresholded_net_tail_weight(
    n_train: float, noise_norm: float, *, c0: float = 1.0, c1: float = 1.0
) -> float:
    """Example 4's bound on h̃ (S1.128): 1 + c₁ exp(-c₀ n_T / ‖ε‖²_ψ₂).

    Parameters
    ----------
    n_train : float
    noise_norm : float
        The ψ₂ norm of the noise.
    c0, c1 : float
        Unknown constants.

    Examples
    --------
    >>> round(thresholded_net_tail_weight(4, 2), 3)
    1.368
    """
    positive(n_train=n_train, noise_norm=noise_norm, c0=c0, c1=c1)
    return 1 + c1 * math.exp(-c0 * n_train / noise_norm**2)


def thresholded_net_k0(coef: Any, max_coef: float, design_norm: float) -> float:
    """Example 4's K₀ = (‖θ*‖_∞ + K₀') c_R, which bounds the ψ₂ norm of any clipped fit's error.

    Parameters
    ----------
    coef : array
        The true coefficients.
    max_coef : float
        K₀', at which the coefficients are clipped.
    design_norm : float
        c_R, a bound on the ψ₂ norm of xᵀv over all v with entries in [-1, 1].

    Examples
    --------
    >>> thresholded_net_k0([0.5, -2], max_coef=1, design_norm=3)
    9.0
    """
    positive(max_coef=max_coef, design_norm=design_norm)
    return float((np.abs(shaped("coef", coef, None)).max() + max_coef) * design_norm)


def thresholded_net_sigma0(
    n_penalties: int,
    *,
    n_features: int,
    lambda_min: float,
    w: float,
    radius: float = 1.0,
    c: float = 1.0,
) -> float:
    """Example 4's σ₀ = c R⁴ J p / (λ_min⁴ w²).

    That is the order of the square of `thresholded_net_factor`. Where it is above 1, it bounds the
    factor's own order too, and at most doubles the logarithm in `cv_remainder`.

    Parameters
    ----------
    n_penalties, lambda_min, w, radius
        As for `thresholded_net_factor`.
    n_features : int
        p.
    c : float
        An unknown constant, which depends on the noise and the true coefficients.

    Examples
    --------
    >>> thresholded_net_sigma0(2, n_features=10, lambda_min=0.5, w=2)
    80.0
    """
    positive(n_penalties=n_penalties, n_features=n_features, lambda_min=lambda_min)
    positive(w=w, radius=radius, c=c)
    return float(c * (radius / lambda_min) ** 4 * n_penalties * n_features / w**2)


def thresholded_net_remainder(
    n_penalties: int,
    n_validation: float,
    *,
    n: float,
    n_features: int,
    t_min: float,
    w: float,
    a: float = 1.0,
    c: float = 1.0,
) -> float:
    """Example 4: c ((1 + a)/a)² (J log n_V / n_V) t_min log((1 + a) J p n / (a w)).

    It has the factor a of `cv_remainder` for a > 1. The logarithm stands for that function's
    bracket, and so is never taken below 1.

    Parameters
    ----------
    n_penalties, n_validation, n, a, c
        As for `cv_remainder`.
    n_features : int
        p.
    t_min : float
        λ_min = n^(-t_min).
    w : float
        The weight of the ridge part, (1 - l1_ratio) / l1_ratio.

    Examples
    --------
    >>> round(thresholded_net_remainder(2, 1000, n=5000, n_features=10, t_min=1, w=1), 3)
    0.675
    """
    positive(n=n, n_features=n_features, t_min=t_min, w=w)
    leading = _leading(n_penalties, n_validation, a, c)
    return leading * t_min * max(math.log((1 + a) * n_penalties * n_features * n / (a * w)), 1)


def convex_loss_remainder(
    conjugate: Callable[[float, float], float],
    n_validation: float,
    *,
    norms: Any,
    sigma0: float,
    w_min: float,
    a: float = 1.0,
    q: float = 1.0,
    r: float = 2.0,
    c: float = 1.0,
) -> float:
    """Theorem 4's remainder (S1.34), for any convex loss.

    Parameters
    ----------
    conjugate : callable
        ψ(u, δ), the convex conjugate of the inverse of J_δ, such as `lipschitz_conjugate`.
    n_validation, a, c
        As for `cv_remainder`.
    norms : array
        h(D) for each of several training sets D, which estimate its tail probabilities.
    sigma0 : float
    w_min : float
        The least w at which S1.33 holds.
    q : float
        Above 1; 1 itself gives the limit that Theorem 2 takes.
    r : float
        A power at which ψ(u, δ) / u^r falls.

    Examples
    --------
    >>> convex_loss_remainder(lambda u, delta: u**2, 64, norms=[1], sigma0=1, w_min=0.01)
    0.25
    """
    positive(n_validation=n_validation, w_min=w_min, a=a, c=c)
    at_least(1, q=q, r=r)
    u = 2 * q**r * (1 + a) / (a * math.sqrt(n_validation))
    terms = [(1, 1.0), *_tail_shares(norms, sigma0)]
    total = sum(share * max(conjugate(u, math.ldexp(sigma0, k)), w_min) for k, share in terms)
    return a * c * total / q


def _lipschitz_terms(
    delta: float,
    n_penalties: int,
    n_validation: float,
    n: float,
    width: float,
    k0: float,
    noise_norm: float,
) -> tuple[float, float]:
    """A and B in J_δ(w) = A + B √w."""
    positive(n_penalties=n_penalties, n=n)
    at_least(0, delta=delta, k0=k0, noise_norm=noise_norm)
    at_least(2, n_validation=n_validation)
    level = math.log(n_validation) / math.sqrt(n_validation) * n_penalties * k0
    slope = math.sqrt(_log_size(width, noise_norm * delta * n)) + 1
    return level * (_log_size(width, delta) + 1), math.sqrt(n_penalties) * slope


def lipschitz_complexity(
    w: float,
    delta: float,
    *,
    n_penalties: int,
    n_validation: float,
    n: float,
    width: float,
    k0: float,
    noise_norm: float,
    c1: float = 1.0,
    c3: float = 1.0,
    c_log: float = 1.0,
) -> float:
    """Theorem 4's J_δ(w) for fits that are Lipschitz in their penalties (S1.53).

    Parameters
    ----------
    w : float
        The level of excess risk.
    delta : float
        A bound on the ψ₂ norm of the Lipschitz factor.
    n_penalties, n_validation, n, width, k0
        As for `cv_remainder`.
    noise_norm : float
        The ψ₂ norm of the noise.
    c1, c3, c_log : float
        Unknown constants.

    Examples
    --------
    >>> sizes = dict(n_penalties=4, n_validation=100, n=500, width=1, k0=0, noise_norm=0)
    >>> lipschitz_complexity(0.25, 1, **sizes)
    1.0
    """
    at_least(0, w=w, delta=delta)
    positive(c1=c1, c3=c3, c_log=c_log)
    level, slope = _lipschitz_terms(
        delta * c_log, n_penalties, n_validation, n, width, k0, noise_norm / c_log
    )
    return c1 * level + c3 * slope * math.sqrt(w)


def lipschitz_conjugate(u: float, delta: float, **sizes: Any) -> float:
    """ψ_δ(u), the convex conjugate of the inverse of `lipschitz_complexity` (S1.54).

    For J_δ(w) = A + B √w it is A u + B² u² / 4, so the paper's c₄ is c₃² / 4.

    Parameters
    ----------
    u, delta : float
    **sizes
        The keyword arguments of `lipschitz_complexity`.

    Examples
    --------
    >>> sizes = dict(n_penalties=4, n_validation=100, n=500, width=1, k0=0, noise_norm=0)
    >>> lipschitz_conjugate(0.5, 1, **sizes)
    0.25
    """
    at_least(0, u=u)
    level = lipschitz_complexity(0, delta, **sizes)
    slope = lipschitz_complexity(1, delta, **sizes) - level
    return level * u + (slope * u) ** 2 / 4
