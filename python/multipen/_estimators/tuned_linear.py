"""How linear models are tuned by default."""

from dataclasses import dataclass

import numpy as np

from multipen._backend.evaluator import Evaluator
from multipen._estimators.linear import Linear
from multipen._estimators.summary import Summary, linear_summary
from multipen._estimators.tuned import Tuned
from multipen._runtime.native import Array
from multipen._tuning.criteria import HeldOut
from multipen._tuning.newton import Newton
from multipen._tuning.rules import NET_SPREAD, RIDGE_SPREAD


@dataclass(kw_only=True, eq=False, repr=False)
class TunedLinear(Tuned, Linear):
    def _default_search(self, evaluator: Evaluator) -> Newton:
        return Newton(HeldOut(), RIDGE_SPREAD if evaluator.is_smooth else NET_SPREAD)

    def _by_target(self, evaluator: Evaluator, lambdas: Array, targets: Array) -> dict[str, Array]:
        return {"edf_": np.tile(evaluator.edf(lambdas, targets), (len(targets), 1))}

    def summary(self, target: int | None = None) -> Summary:
        """For each group: its size, penalty, degrees of freedom, non-zeros and any limit reached.

        With a 2-D y, the table covers every target, or only the given one.
        """
        return linear_summary(self, target)
