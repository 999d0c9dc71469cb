"""The excess risk of a chosen candidate: a guarantee, and an estimate."""

from typing import Any

import numpy as np
from scipy.special import gammaincinv, ndtri

from multipen._input.checks import is_integer, require
from multipen.bounds._arguments import at_least, check_confidence, check_noise, positive, shaped


def grid_certificate(
    predictions: Any,
    y: Any,
    selected: int,
    noise_std: float | None = None,
    confidence: float = 0.95,
    *,
    sub_gaussian: bool = False,
) -> float:
    """An upper confidence limit for the chosen candidate's excess risk over the best one.

    Risk is the mean squared distance from the true mean, over the validation rows. With L the
    validation MSE and h the choice, the limit is max_m [L_h - L_m + 2σz ‖g_h - g_m‖ / √n]: the
    basic inequality (Lemma 4) with a union bound. The candidates must be fixed without `y`, and
    the noise must be independent and Gaussian. Any rule may choose among them.

    Parameters
    ----------
    predictions : array of shape (M, n)
        Each candidate's predictions at the validation rows, from any estimator.
    y : array of shape (n,)
    selected : int
        The row of `predictions` that was chosen.
    noise_std : float, optional
        σ. If None, half of the error rate goes to an upper limit for it.
    confidence : float
    sub_gaussian : bool
        Assume only sub-Gaussian noise, whose parameter is `noise_std`.

    Examples
    --------
    >>> round(grid_certificate([[0, 0, 0, 0], [1, 1, 1, 1]], [0, 1, 0, 0], 0, noise_std=1), 2)
    1.46
    """
    fits = shaped("predictions", predictions, None, None)
    count, size = fits.shape
    y = shaped("y", y, size)
    usable = is_integer(selected) and 0 <= selected < count
    require(usable, "selected", selected, f"a row of predictions, from 0 to {count - 1}")
    check_confidence(confidence)
    check_noise(noise_std)
    losses = np.mean((fits - y) ** 2, axis=1)
    level = (1 - confidence) / count
    if noise_std is None:
        require(not sub_gaussian, "noise_std", None, "given for sub-Gaussian noise")
        level /= 2
        # Bias only raises a loss, so each n L_m / σ² is stochastically at least χ² on n.
        noise_std = np.sqrt(size * losses[selected] / (2 * gammaincinv(size / 2, level)))
    z = np.sqrt(-2 * np.log(level)) if sub_gaussian else -ndtri(level)
    distances = np.sqrt(np.mean((fits - fits[selected]) ** 2, axis=1))
    return float(np.max(losses[selected] - losses + 2 * noise_std * z * distances / np.sqrt(size)))


def expected_excess(noise_variance: float, n_penalties: int, n_validated: float) -> float:
    """About how much risk the plain minimiser adds on tall data: σ² J / n.

    Parameters
    ----------
    noise_variance : float
        σ², or the validation MSE in its place.
    n_penalties : int
        Free penalties.
    n_validated : float
        Distinct validation rows.

    Examples
    --------
    >>> expected_excess(1.0, 8, 200)
    0.04
    """
    at_least(0, noise_variance=noise_variance, n_penalties=n_penalties)
    positive(n_validated=n_validated)
    return float(noise_variance * n_penalties / n_validated)
