"""The size of a class of fits that is Lipschitz in its penalties."""

import math

from multipen.bounds._arguments import at_least, positive


def metric_entropy(radius: float, n_penalties: int, lipschitz: float, width: float) -> float:
    """Lemma 6 (S1.17): J log((4 ‖C‖ Δ √J + 2u) / u), a bound on the log covering number.

    Δ √J is the diameter of the range of penalties. The paper has Δ alone, which is no bound once J
    is in the hundreds.

    Parameters
    ----------
    radius : float
        u, the radius of the cover.
    n_penalties : int
        J, the number of free penalties.
    lipschitz : float
        ‖C‖, the norm of the Lipschitz factor.
    width : float
        Δ = λ_max - λ_min.

    Examples
    --------
    >>> round(metric_entropy(0.5, 2, lipschitz=1, width=1), 3)
    5.178
    """
    positive(radius=radius, n_penalties=n_penalties)
    at_least(0, lipschitz=lipschitz, width=width)
    diameter = lipschitz * width * math.sqrt(n_penalties) if width else 0
    return n_penalties * math.log(4 * diameter / radius + 2)


def entropy_integral(radius: float, n_penalties: int, lipschitz: float, width: float) -> float:
    """S1.25: a bound on the integral of √`metric_entropy` from 0 to `radius`.

    The parameters are those of `metric_entropy`.

    Examples
    --------
    >>> round(entropy_integral(0.5, 2, lipschitz=1, width=1), 3)
    1.845
    """
    entropy = metric_entropy(radius, n_penalties, lipschitz, width)
    return radius * (math.sqrt(entropy) + math.sqrt(n_penalties))
