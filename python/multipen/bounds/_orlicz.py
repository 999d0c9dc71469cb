"""Sample estimates of Orlicz norms."""

from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp

from multipen._input.checks import require
from multipen.bounds._arguments import shaped


def orlicz_norm(sample: Any, order: int = 2) -> float:
    """The least t at which the sample's mean of ``exp(|x / t|^order)`` is at most 2.

    Theorem 2 needs ψ₂ of the Lipschitz factor and of the noise, and ψ₁ of the excess loss. A
    sample cannot show tails beyond its range, so the estimate tends to be low.

    Parameters
    ----------
    sample : array of shape (n,)
    order : {1, 2}
        1 for the sub-exponential norm, and 2 for the sub-Gaussian one.

    Examples
    --------
    >>> round(orlicz_norm([-1, 1]), 3)
    1.201
    """
    require(order in (1, 2), "order", order, "1 or 2")
    sizes = np.abs(shaped("sample", sample, None))
    if (largest := sizes.max()) == 0:
        return 0.0
    powers, target = (sizes / largest) ** order, np.log(2 * len(sizes))
    # With s = (largest / t)^order, the mean lies between exp(s) / n and exp(s).
    root = brentq(lambda s: logsumexp(s * powers) - target, 0.5, target + 1)
    return float(largest / root ** (1 / order))
