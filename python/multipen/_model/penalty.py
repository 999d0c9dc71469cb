"""Which parameters act on which coefficients, and what kind of penalty they make."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from multipen._input.feature_groups import UNPENALIZED
from multipen._runtime.native import Array, core


@dataclass(frozen=True)
class Penalty:
    """A sparse map from the parameters λ to each coefficient's weight in the penalty.

    Entry e adds `factors[e]` times λ[`parameters[e]`] to the weight of `coefficients[e]`. The
    entries are in order of coefficient.
    """

    labels: list[Any]  # of the parameters
    n_coefficients: int
    coefficients: Array
    parameters: Array
    factors: Array
    # An L2 weight for each coefficient that no parameter moves; empty if there is none.
    fixed: Array = field(default_factory=lambda: np.empty(0))

    @classmethod
    def by_group(cls, labels: list[Any], groups: Array) -> "Penalty":
        """Each coefficient's weight is its group's parameter."""
        penalized = np.flatnonzero(groups != UNPENALIZED)
        parameters = groups[penalized].astype(np.int64)
        return cls(labels, len(groups), penalized, parameters, np.ones(len(penalized)))

    @cached_property
    def unpenalized(self) -> Array:
        """A mask of the coefficients that have no weight at any λ."""
        return np.asarray(self.weights(np.ones(len(self.labels))) == 0)

    @property
    def sizes(self) -> Array:
        """The number of coefficients that each parameter acts on."""
        return np.bincount(self.parameters, minlength=len(self.labels))

    def weights(self, lambdas: Array) -> Array:
        """Each coefficient's weight at one point."""
        parts = self.factors * lambdas[self.parameters]
        weights = np.bincount(self.coefficients, parts, self.n_coefficients)
        return weights + self.fixed if self.fixed.size else weights

    def without_idle(self, acting: Array) -> "Penalty":
        """With only the parameters at these positions, which must include all that have entries."""
        if len(acting) == len(self.labels):
            return self
        labels = [self.labels[k] for k in acting]
        return replace(self, labels=labels, parameters=np.searchsorted(acting, self.parameters))

    def native(self, l1_ratio: float) -> core.Penalty:
        """The weights are shared between |θ| and θ² / 2 as `l1_ratio` to 1 - `l1_ratio`."""
        shape = self.n_coefficients, len(self.labels)
        l1, l2 = l1_ratio * self.factors, (1 - l1_ratio) * self.factors
        return core.Penalty(*shape, self.coefficients, self.parameters, l1, l2, self.fixed)


@dataclass(frozen=True)
class Settings:
    """The kind of penalty, and how closely to solve for it."""

    l1_ratio: float = 0.0
    max_coef: float = np.inf
    tol: float = 1e-6
    max_iter: int = 10_000
    # Each target's own ratio, where they differ. `l1_ratio` is then the largest.
    l1_ratios: tuple[float, ...] = ()

    @property
    def ratios(self) -> Array:
        """One L1 ratio for all targets, or one for each."""
        return np.array(self.l1_ratios or [self.l1_ratio])

    def with_l1_ratios(self, ratios: Array) -> "Settings":
        """With one ratio for all targets, or one for each."""
        own = tuple(ratios.tolist()) if np.ptp(ratios) else ()
        return replace(self, l1_ratio=float(ratios.max()), l1_ratios=own)

    @property
    def is_quadratic(self) -> bool:
        """Whether the fit is a linear smoother, or a reweighted one."""
        return self.l1_ratio == 0 and self.max_coef == np.inf
