"""Find a peer's loosest tolerance that reaches the required duality gap."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from bench.workloads import PEER_GAP


def calibrate(
    tolerances: Sequence[float], gap_at: Callable[[float], float], limit: float | None, cache: Path
) -> tuple[float, float]:
    """Return the tolerance and its gap, or the tightest one's if none is accurate.

    The tolerances, loosest first, are bisected. `gap_at` raises TimeoutError once a trial shows
    that the peer would pass `limit` seconds, and so does this function if only such tolerances
    could be accurate. Every trial is cached, with the limit that stopped it if one did.
    """
    trials = json.loads(cache.read_text()) if cache.exists() else {}

    def trial(tol: float) -> float | None:
        known = trials.get(str(tol), {"limit": 0.0})
        # A limit moves a little from run to run, which is no reason to wait for it again.
        if "gap" not in known and (limit is None or limit > 1.25 * known["limit"]):
            try:
                known = {"gap": gap_at(tol)}
            except TimeoutError:
                known = {"limit": limit}
            trials[str(tol)] = known
            cache.parent.mkdir(parents=True, exist_ok=True)
            cache.write_text(json.dumps(trials, indent=1))
        return known.get("gap")

    low, high = 0, len(tolerances) - 1
    while low < high:
        middle = (low + high) // 2
        gap = trial(tolerances[middle])
        low, high = (low, middle) if gap is None or gap <= PEER_GAP else (middle + 1, high)
    if (gap := trial(tolerances[low])) is None:
        raise TimeoutError(trials[str(tolerances[low])]["limit"])
    return tolerances[low], gap
