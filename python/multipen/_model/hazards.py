"""The baseline hazard of a Cox model, by Efron's rule for ties, as in R's `survfit`."""

from typing import NamedTuple

import numpy as np

from multipen._input.survival import EVENT, EXIT, STRATUM
from multipen._runtime.native import Array, core


class Jumps(NamedTuple):
    """The baseline's jumps at the distinct event times, in order of stratum and time."""

    strata: Array
    times: Array
    log_hazards: Array
    # For each row that has an event, the position of its time.
    of_events: Array


def baseline_jumps(y: Array, eta: Array, weights: Array) -> Jumps:
    events = y[y[:, EVENT] > 0]
    # Complex numbers sort by their real part first.
    keys, positions = np.unique(events[:, STRATUM] + 1j * events[:, EXIT], return_inverse=True)
    return Jumps(keys.real, keys.imag, core.cox_log_hazards(y, eta, weights), positions)


def added_deviances(y: Array, eta: Array, weights: Array, is_held: Array) -> Array:
    """Shares out among the held-out rows what they add to the deviance of the others.

    A row's part is its deviance at the baseline of all rows, which to first order is what it adds.
    A common shift then makes the parts' weighted mean exactly the score of the fold.
    """
    response, jumps = core.Response("cox", np.nan, y), baseline_jumps(y, eta, weights)
    counted, fails = weights > 0, y[:, EVENT] > 0
    expected = response.expand(0, eta, weights)[1] * weights.sum() / np.where(counted, weights, 1)
    log_hazards = np.zeros(len(y))
    log_hazards[fails] = jumps.log_hazards[jumps.of_events] + eta[fails]
    parts = 2 * np.where(counted, expected - fails - log_hazards, 0)[is_held]
    score = response.score(eta, weights * ~is_held, weights * is_held)
    return np.asarray(parts + score - np.average(parts, weights=weights[is_held]))
