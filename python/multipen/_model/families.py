"""The families of outcomes. The core has each one's deviance."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import logsumexp
from sklearn.metrics import d2_tweedie_score, r2_score

from multipen._input.data import Data
from multipen._input.reading import read_data
from multipen._input.responses import Response, read_classes, read_numbers, read_targets
from multipen._input.splits import Splits
from multipen._input.survival import EVENT, read_survival
from multipen._model.hazards import added_deviances
from multipen._model.links import Link, Log, LogHazard, Logit, Softmax
from multipen._runtime.native import Array, core

# The values of y that a family may rule out, by the words for them.
_OUT_OF_RANGE: dict[str, Callable[[Array], Array]] = {
    "negative": lambda y: y < 0,
    "zero": lambda y: y == 0,
    "above 1": lambda y: y > 1,
}
_ADVICE = {
    "zero": '; family="tweedie" takes zeros',
    "above 1": "; pass the share of successes as y, and the trials as sample_weight",
}


@dataclass(frozen=True)
class Family:
    """A family whose deviance is a sum over the rows, each with one linear predictor."""

    name: str
    link: Link
    read_response: Callable[[Array], Response]
    # A regressor's score, if scikit-learn has it.
    score: Callable[..., float] | None = None
    # Whether the deviance is the squared error, so that folds reduce to sums of products.
    is_least_squares: bool = False
    # Whether the noise has a scale that is estimated from the data.
    has_dispersion: bool = True
    rules_out: tuple[str, ...] = ()
    # The family's fixed parameter, if it has one.
    shape: float = np.nan
    # Whether that is still to be estimated.
    lacks_shape: bool = False
    # The core's name for it, if that is another.
    core_name: str = ""
    # Whether the loss's Hessian in η is diagonal.
    is_diagonal: ClassVar[bool] = True
    # Whether rows are only compared with one another, so that the intercept means nothing.
    is_relative: ClassVar[bool] = False

    @property
    def loss_name(self) -> str:
        return "MSE" if self.is_least_squares else "deviance"

    @property
    def n_predictors(self) -> int:
        """The linear predictors of a row. Where there are several, they take the targets' axis."""
        return 1

    @property
    def n_contrasts(self) -> int:
        """The predictors that are free. Several sum to zero."""
        return max(self.n_predictors - 1, 1)

    def with_shape(self, shape: float) -> "Family":
        return replace(self, shape=shape, lacks_shape=False)

    def suited_to(self, data: Data) -> "Family":
        """Three or more classes are multinomial."""
        classes = data.response.classes
        if classes is None or len(classes) <= 2:
            return self
        if data.offset is not None:
            raise ValueError(f"an offset needs two classes, and y has {len(classes)}")
        return FAMILIES["multinomial"].with_shape(len(classes))

    def native(self, y: Array) -> core.Response:
        return core.Response(self.core_name or self.name, self.shape, y)

    def deviances(self, y: Array, eta: Array) -> Array:
        """Each row's squared error, or deviance, with a column per target."""
        return self.native(y).row_deviances(eta)

    def held_out_deviances(
        self, y: Array, weights: Array, predict: Callable[[Array], Array], train: Array, held: Array
    ) -> Array:
        """The `deviances` of the rows `held`. `predict(rows)` gives η from a fit to `train`."""
        return self.deviances(y[held], predict(held))

    def residuals(self, y: Array, eta: Array, weights: Array) -> Array:
        """Minus the slope of half the mean deviance in each entry of η."""
        response = self.native(y)
        return np.transpose([response.expand(t, e, weights)[0] for t, e in enumerate(eta.T)])

    def null_intercepts(self, data: Data, offset: Array) -> Array:
        """For each linear predictor, the intercept-only fit or a start close to it."""
        mean = core.column_statistics(data.y, data.weights, 1)[0]
        return self.link.null_intercept(mean, offset, data.weights / data.weights.sum())

    def null_curvature(self, data: Data) -> float:
        """The loss's mean curvature at the best constant."""
        mean = core.column_statistics(data.y, data.weights, 1)[0]
        eta = self.link.null_intercept(mean, np.zeros(1), np.ones(1))
        return float(self.native(mean[None]).expand(0, eta, np.ones(1))[1][0])

    def log_likelihood_scale(self, deviance: Array) -> tuple[Array, Array, Array]:
        """Twice the negative log-likelihood of a row with this mean deviance, and its derivative.

        The third result is the second derivative over the first. The dispersion is profiled out.
        """
        if not self.has_dispersion:
            return deviance, np.ones_like(deviance), np.zeros_like(deviance)
        return np.log(deviance), 1 / deviance, -1 / deviance

    def require_range(self, y: Array) -> None:
        for fault in self.rules_out:
            if (outside := _OUT_OF_RANGE[fault](y)).any():
                raise ValueError(
                    f"y is {fault} at row {outside.argmax()}, which a {self.name} model does not "
                    f"allow{_ADVICE.get(fault, '')}"
                )

    def read(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Data:
        data = read_data(X, y, sample_weight, offset, self.read_response)
        self.require_range(data.y)
        if data.offset is not None:
            self.link.check_offset(data.offset[data.weights > 0])
        return data

    def _why_no_fit(self, outcomes: Array, response: Response) -> str | None:
        return self.link.why_no_intercept(outcomes)

    def require_fit(self, data: Data, rows: Any, where: str) -> None:
        """Refuses rows on which an intercept would be infinite."""
        if self.is_least_squares:
            return
        outcomes = data.response.outcomes[rows][data.weights[rows] > 0]
        if fault := self._why_no_fit(outcomes, data.response):
            raise ValueError(f"{fault} {where}, so no {self.name} fit exists")

    def require_fits(self, data: Data, splits: Splits) -> None:
        """The same for each training set."""
        if self.is_least_squares:
            return
        for k in range(splits.whole):
            rows = splits.rows(splits.train[k])
            self.require_fit(data, rows, f"in the training set of split {k}")
        if splits.leave_one_out:
            # Only leaving out the last row of a class, or an extreme one, can leave no fit.
            outcomes = data.response.outcomes[rows]
            firsts = np.unique(outcomes, return_index=True)[1]
            for left in firsts[[0, -1]] if data.response.balance is None else firsts:
                self.require_fit(data, np.delete(rows, left), f"without row {rows[left]}")


class Multinomial(Family):
    """Its `shape` is the number of classes."""

    is_diagonal = False

    @property
    def n_predictors(self) -> int:
        return int(self.shape)

    def _class_shares(self, data: Data) -> Array:
        totals = np.bincount(data.response.outcomes, data.weights, self.n_predictors)
        return np.asarray(totals / totals.sum())

    def deviances(self, y: Array, eta: Array) -> Array:
        own = np.take_along_axis(eta, y.astype(np.intp), axis=1)
        return np.asarray(2 * (logsumexp(eta, axis=1, keepdims=True) - own))

    def residuals(self, y: Array, eta: Array, weights: Array) -> Array:
        stacked = self.native(y).expand(0, eta.ravel(order="F"), weights)[0]
        return stacked.reshape(eta.shape, order="F")

    def null_intercepts(self, data: Data, offset: Array) -> Array:
        logs = np.log(self._class_shares(data))
        return np.asarray(logs - logs.mean())

    def null_curvature(self, data: Data) -> float:
        shares = self._class_shares(data)
        return float((1 - shares @ shares) / (self.n_predictors - 1))

    def _why_no_fit(self, outcomes: Array, response: Response) -> str | None:
        assert response.classes is not None
        counts = np.bincount(outcomes, minlength=self.n_predictors)
        rarest = response.classes.tolist()[counts.argmin()]
        return None if counts.all() else f"y has no row of class {rarest!r}"


class Cox(Family):
    is_diagonal = False
    is_relative = True

    def held_out_deviances(
        self, y: Array, weights: Array, predict: Callable[[Array], Array], train: Array, held: Array
    ) -> Array:
        rows = np.r_[train, held]
        is_held = np.arange(len(rows)) >= len(train)
        return added_deviances(y[rows], predict(rows)[:, 0], weights[rows], is_held)[:, None]

    def null_intercepts(self, data: Data, offset: Array) -> Array:
        return np.zeros(1)

    def null_curvature(self, data: Data) -> float:
        return float(np.average(data.y[:, EVENT], weights=data.weights))

    def _why_no_fit(self, outcomes: Array, response: Response) -> str | None:
        return None if outcomes.any() else "y has no events"


def _by_name(*families: Family) -> dict[str, Family]:
    return {family.name: family for family in families}


# What a regressor's `family` may be.
REGRESSION_FAMILIES = _by_name(
    Family("gaussian", Link(), read_targets, r2_score, is_least_squares=True),
    Family(
        "poisson", Log(), read_numbers, partial(d2_tweedie_score, power=1), rules_out=("negative",)
    ),
    Family("gamma", Log(), read_numbers, rules_out=("negative", "zero")),
    Family("tweedie", Log(), read_numbers, rules_out=("negative",)),
    Family("negative_binomial", Log(), read_numbers, rules_out=("negative",), lacks_shape=True),
    Family(
        "binomial", Logit(), read_numbers, rules_out=("negative", "above 1"), core_name="proportion"
    ),
)
# Here "binomial" is two classes. Proportions have the same link.
FAMILIES = REGRESSION_FAMILIES | _by_name(
    Family("binomial", Logit(), read_classes, has_dispersion=False),
    Multinomial("multinomial", Softmax(), read_classes, has_dispersion=False),
    Cox("cox", LogHazard(), read_survival, has_dispersion=False),
)
