"""The families of outcomes. The core has each one's deviance, under the same name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, logit, logsumexp
from sklearn.metrics import d2_tweedie_score, r2_score

from multipen._input.data import Data
from multipen._input.reading import read_data
from multipen._input.responses import Response, read_classes, read_numbers, read_targets
from multipen._input.splits import Splits
from multipen._runtime.native import Array, core

# No two real exposures differ by a factor of e to this power.
_WIDEST_LOG_EXPOSURE = 100


class Link:
    """The identity link, which the others override."""

    def mean(self, eta: Any) -> Any:
        return eta

    def null_intercept(self, mean: Array, offset: Array, shares: Array) -> Array:
        """The intercept-only fit of a response with this mean, or a start close to it."""
        return np.asarray(mean - np.sum(shares * offset))

    def why_no_intercept(self, y: Array) -> str | None:
        """What is wrong with y, if the intercept would be infinite."""
        return None

    def check_offset(self, offset: Array) -> None:
        """Refuses an offset that is plainly on another scale."""


class Logit(Link):
    def mean(self, eta: Any) -> Any:
        return np.asarray(expit(eta))

    def null_intercept(self, mean: Array, offset: Array, shares: Array) -> Array:
        return super().null_intercept(logit(mean), offset, shares)

    def why_no_intercept(self, y: Array) -> str | None:
        return "y has only one class" if y.max() == 0 or y.min() == 1 else None


class Log(Link):
    def mean(self, eta: Any) -> Any:
        return np.asarray(np.exp(eta))

    def null_intercept(self, mean: Array, offset: Array, shares: Array) -> Array:
        return np.asarray(np.log(mean) - logsumexp(offset, b=shares))

    def why_no_intercept(self, y: Array) -> str | None:
        return "y is all zero" if y.max() == 0 else None

    def check_offset(self, offset: Array) -> None:
        if np.ptp(offset) > _WIDEST_LOG_EXPOSURE:
            raise ValueError(
                f"offset runs from {offset.min():.3g} to {offset.max():.3g}, but is added to the "
                "log of the mean; pass np.log(exposure)"
            )


@dataclass(frozen=True)
class Family:
    name: str
    link: Link
    read_response: Callable[[Array], Response]
    # A regressor's score; None for a family of classes.
    score: Callable[..., float] | None
    # Whether the deviance is the squared error, so that folds reduce to sums of products.
    is_least_squares: bool = False
    # Whether the noise has a scale that is estimated from the data.
    has_dispersion: bool = True
    non_negative: bool = False
    # The family's fixed parameter, if it has one.
    shape: float = np.nan

    @property
    def loss_name(self) -> str:
        return "MSE" if self.is_least_squares else "deviance"

    def native(self, y: Array) -> core.Response:
        return core.Response(self.name, self.shape, y)

    def deviances(self, y: Array, eta: Array) -> Array:
        """Each row's squared error, or deviance, with a column per target."""
        return self.native(y).row_deviances(eta)

    def log_likelihood_scale(self, deviance: Array) -> tuple[Array, Array, Array]:
        """Twice the negative log-likelihood of a row with this mean deviance, and its derivative.

        The third result is the second derivative over the first. The dispersion is profiled out.
        """
        if not self.has_dispersion:
            return deviance, np.ones_like(deviance), np.zeros_like(deviance)
        return np.log(deviance), 1 / deviance, -1 / deviance

    def read(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Data:
        data = read_data(X, y, sample_weight, offset, self.read_response)
        if self.non_negative and data.y.min() < 0:
            raise ValueError(
                f"y is negative at row {data.y.argmin()}, which a {self.name} model does not allow"
            )
        if data.offset is not None:
            self.link.check_offset(data.offset[data.weights > 0])
        return data

    def require_fit(self, data: Data, rows: Any, where: str) -> None:
        """Refuses rows on which the intercept would be infinite."""
        if self.is_least_squares:
            return
        if fault := self.link.why_no_intercept(data.y[rows, 0][data.weights[rows] > 0]):
            raise ValueError(f"{fault} {where}, so no {self.name} fit exists")

    def require_fits(self, data: Data, splits: Splits) -> None:
        """The same for each training set."""
        if self.is_least_squares:
            return
        for k in range(splits.whole):
            rows = splits.rows(splits.train[k])
            self.require_fit(data, rows, f"in the training set of split {k}")
        if splits.leave_one_out:
            # Only leaving out an extreme row can leave one class, or only zeros.
            for left in data.y[rows, 0].argmin(), data.y[rows, 0].argmax():
                self.require_fit(data, np.delete(rows, left), f"without row {rows[left]}")


FAMILIES = {
    family.name: family
    for family in (
        Family("gaussian", Link(), read_targets, r2_score, is_least_squares=True),
        Family("binomial", Logit(), read_classes, None, has_dispersion=False),
        Family(
            "poisson",
            Log(),
            read_numbers,
            partial(d2_tweedie_score, power=1),
            non_negative=True,
        ),
    )
}
