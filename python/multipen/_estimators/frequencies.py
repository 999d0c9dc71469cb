"""The choice between weights as ratios and weights as counts."""

from dataclasses import dataclass, replace
from typing import Any

from multipen._estimators.base import Estimator
from multipen._input.checks import check_choice
from multipen._input.data import Data


@dataclass(kw_only=True, eq=False, repr=False)
class Counted(Estimator):
    """An estimator whose results depend on the size of the sample, and not only on the fit."""

    frequency_weights: bool = False

    def _read(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Data:
        check_choice("frequency_weights", self.frequency_weights, (True, False))
        data = super()._read(X, y, sample_weight, offset)
        counted = self.frequency_weights and sample_weight is not None
        return replace(data, frequencies=data.weights) if counted else data
