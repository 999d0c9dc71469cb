"""Theorems 1 and 3: oracle inequalities for one split. The constant c is not known."""

import math
from collections.abc import Callable

from scipy.optimize import brentq

from multipen.bounds._arguments import at_least, positive


def _log_size(lipschitz: float, width: float, n: float) -> float:
    at_least(0, lipschitz=lipschitz, width=width)
    positive(n=n)
    return math.log1p(lipschitz * width * n) if lipschitz and width else 0.0


def split_remainder(
    n_penalties: int,
    n_validation: float,
    *,
    n: float,
    lipschitz: float,
    width: float,
    oracle_risk: float,
    c: float = 1.0,
) -> float:
    """Theorem 1's least δ²: c max(t, √(tR)), with t = J log(‖C‖ Δ n + 1) / n_V.

    It is within a factor of two of Corollary 1's rate, t + √(tR).

    Parameters
    ----------
    n_penalties : int
        J, the number of free penalties.
    n_validation, n : float
        The numbers of validation rows and of all rows.
    lipschitz : float
        ‖C‖, the root mean square of the Lipschitz factor over the validation rows.
    width : float
        Δ = λ_max - λ_min.
    oracle_risk : float
        R, the least risk over the range of penalties.
    c : float
        The theorem's unknown constant.

    Examples
    --------
    >>> round(split_remainder(2, 200, n=400, lipschitz=10, width=1, oracle_risk=0.2), 3)
    0.129
    """
    positive(n_penalties=n_penalties, n_validation=n_validation, c=c)
    at_least(0, oracle_risk=oracle_risk)
    t = n_penalties * _log_size(lipschitz, width, n) / n_validation
    return c * (t if t >= oracle_risk else math.sqrt(t * oracle_risk))


def split_tail_probability(
    excess: float, n_validation: float, oracle_risk: float, *, c: float = 1.0
) -> float:
    """Theorems 1 and 3 (S1.8): a bound on the chance that the excess risk passes δ², capped at 1.

    Parameters
    ----------
    excess : float
        δ². The bound holds once it reaches `split_remainder` or `entropy_remainder`.
    n_validation, oracle_risk, c
        As for `split_remainder`.

    Examples
    --------
    >>> round(split_tail_probability(0.05, 200, 0.2), 3)
    0.082
    """
    positive(excess=excess, n_validation=n_validation, c=c)
    at_least(0, oracle_risk=oracle_risk)
    exponent = n_validation * excess / c**2
    first = math.exp(-exponent * excess / oracle_risk) if oracle_risk else 0.0
    return min(1.0, c * (first + math.exp(-exponent)))


def entropy_remainder(
    integral: Callable[[float], float], n_validation: float, oracle_risk: float, *, c: float = 1.0
) -> float:
    """Theorem 3's least δ², for any procedure: S1.7, read with √R in place of R.

    It solves √n_V δ² = c max(I(δ), δ, I(√R), 4√R).

    Parameters
    ----------
    integral : callable
        I(u), a bound on the entropy integral up to u. I(u) / u² must not increase.
    n_validation, oracle_risk, c
        As for `split_remainder`.

    Examples
    --------
    >>> round(entropy_remainder(lambda u: 3 * u, 100, 0.0), 3)
    0.09
    """
    positive(n_validation=n_validation, c=c)
    at_least(0, oracle_risk=oracle_risk)
    scale, root = c / math.sqrt(n_validation), math.sqrt(oracle_risk)
    floor = max(integral(root), 4 * root) if root else 0.0

    def slack(delta: float) -> float:
        return 1 - scale * max(integral(delta), delta, floor) / delta**2

    high = scale
    while not slack(high) > 0:
        high *= 2
        if high > 1e100:
            raise ValueError("integral(u) / u² must fall as u grows; no δ meets the condition")
    return float(brentq(slack, high / 4, high, xtol=1e-13 * high) ** 2)


def affordable_penalties(
    n_validation: float, oracle_risk: float, *, n: float, lipschitz: float, width: float
) -> float:
    """The order of J up to which tuning leaves the rate unchanged: n_V R / log(‖C‖ Δ n + 1).

    The parameters are those of `split_remainder`, with R in units of the noise variance.

    Examples
    --------
    >>> round(affordable_penalties(200, 0.2, n=400, lipschitz=10, width=1), 1)
    4.8
    """
    positive(n_validation=n_validation)
    at_least(0, oracle_risk=oracle_risk)
    size = _log_size(lipschitz, width, n)
    return n_validation * oracle_risk / size if size else math.inf
