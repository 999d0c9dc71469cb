"""Lets the held-out loss overrule a criterion that trusts the likelihood."""

from dataclasses import dataclass

import numpy as np

from multipen._backend.evaluator import VALUE, Evaluator
from multipen._runtime.native import Array
from multipen._tuning.newton import Newton
from multipen._tuning.selection import Selection, Selector, merged
from multipen._tuning.space import Space
from multipen._tuning.trials import Trials

# A likelihood that is misled by dependent rows smooths too little, so larger penalties are tried.
_SHIFTS = np.array([0.0, 2.0, 4.0, 7.0, 11.0])
# The gain in held-out log-likelihood that chance seldom gives along one direction.
_CLEAR_GAIN = 4.0


@dataclass(frozen=True)
class Vetoed(Selector):
    """Takes `first`, or `fallback` where larger penalties do clearly better by its criterion."""

    first: Selector
    fallback: Newton

    def select(self, evaluator: Evaluator, space: Space, owners: Array) -> Selection:
        found = self.first.select(evaluator, space, owners)
        vetoed = np.zeros(len(evaluator.targets), dtype=np.int64)
        for targets in owners:
            points = np.minimum(
                np.log(found.lambdas[targets[0]]) + _SHIFTS[:, None], np.log(found.high)
            )
            scores = self.fallback.criterion.evaluate(
                Trials(evaluator), points, targets[None], VALUE
            )
            vetoed[targets] = scores.values.min() < scores.values[0, 0] - _CLEAR_GAIN
        if not vetoed.any():
            return found
        return merged([found, self.fallback.select(evaluator, space, owners)], vetoed)
