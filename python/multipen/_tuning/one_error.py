"""The one-standard-error rule."""

import math
from dataclasses import dataclass, replace

import numpy as np

from multipen._backend import row_fits
from multipen._backend.evaluator import Evaluator
from multipen._runtime.native import Array
from multipen._tuning.selection import Selection, Selector
from multipen._tuning.space import Space
from multipen._tuning.trials import Trials

# The multiple is bracketed in steps of the first size in log λ, and then found to the second.
_STEPS = (0.5, 1 / 32)


def _largest_multiple(
    trials: Trials, best: Array, moves: Array, targets: Array, bound: float, room: float
) -> Array:
    """The largest multiple of `best`, up to exp(`room`), whose loss is at most `bound`.

    Only the penalties in the mask `moves` are multiplied.
    """
    chosen, start, stop = best, 0.0, room
    for step in _STEPS if room > 0 else ():
        count = math.ceil((stop - start) / step)
        shifts = np.minimum(start + step * np.arange(1, count + 1), stop)
        points = best * np.exp(shifts[:, None] * moves)
        means = trials.losses(points, targets).mean(axis=(1, 2))
        last = np.flatnonzero(means <= bound).max(initial=-1)
        if last >= 0:
            chosen, start = points[last], shifts[last]
        if last == count - 1:
            break
        stop = shifts[last + 1]
    return chosen


@dataclass(frozen=True)
class OneStandardError(Selector):
    """Moves another selector's penalties to their largest multiple within a standard error."""

    first: Selector

    def select(self, evaluator: Evaluator, space: Space, owners: Array) -> Selection:
        found = self.first.select(evaluator, space, owners)
        if not np.isfinite(found.losses).all():
            return found
        ceiling = np.exp(space.span.high)[space.ties]
        # A user's range holds for every group; the default one ends where a group is off.
        bounded = space.is_bounded[space.ties]
        fixed = bounded & (found.low == found.high)
        lambdas, losses = found.lambdas.copy(), found.losses.copy()
        trials = Trials(evaluator)
        for targets in owners:
            best = found.lambdas[targets[0]]
            bound = losses[targets].mean() + row_fits.standard_error(evaluator, best, targets)
            moves = (best > 0) & ~fixed
            rooms = np.log(ceiling[moves] / best[moves])
            room = min(rooms.max(initial=0), rooms[bounded[moves]].min(initial=np.inf))
            lambdas[targets] = chosen = _largest_multiple(trials, best, moves, targets, bound, room)
            if chosen is not best:
                losses[targets] = trials.mean_losses(chosen, targets)
        # The rule may leave a grid, or take one group past the point where it is off.
        high = np.maximum(np.maximum(found.high, ceiling), lambdas.max(axis=0))
        return replace(
            found,
            lambdas=lambdas,
            losses=losses,
            limits=(lambdas >= np.maximum(found.high, ceiling)).astype(int)
            - (lambdas <= found.low),
            high=high,
            tried=found.tried + trials.batches,
            separate=len(owners) > 1,
            status=found.status | trials.status,
        )
