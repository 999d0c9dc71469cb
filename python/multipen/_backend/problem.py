"""A plain description of what to solve, and the fit that the solvers start from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from multipen._input.data import Data
from multipen._input.splits import Splits, no_splits
from multipen._model.design import Design
from multipen._model.families import Family
from multipen._model.penalty import Settings
from multipen._runtime.native import Array, core


class Baseline(NamedTuple):
    """The response and offset with the intercept-only fit taken out, so solvers start from zero."""

    y: Array
    offset: Array
    intercepts: Array
    # For least squares, each target's mean square about its mean. Otherwise it is one.
    variances: Array


@dataclass(frozen=True)
class Problem:
    data: Data
    family: Family
    design: Design
    settings: Settings
    splits: Splits
    n_jobs: int | None = None
    # Whether only one point will be solved, so that nothing is worth preparing.
    one_fit: bool = False
    # A linear predictor that is close to the fits, if one is known.
    start: Array | None = None

    def split(self, splits: Splits) -> "Problem":
        """The same problem on these splits. It refuses training sets that have no fit."""
        self.family.require_fits(self.data, splits)
        problem = replace(self, splits=splits)
        if (free := self.design.n_unpenalized) > problem.n_train:
            raise ValueError(
                f"no candidate can be solved: {problem.n_train} training rows are too few for "
                f"{free} unpenalized coefficients, counting the intercept and each spline's slope"
            )
        return problem

    def on_sample(self, data: Data, design: Design) -> "Problem":
        """The same model on other rows, with none held out."""
        return replace(self, data=data, design=design, splits=no_splits(data.n_rows), start=None)

    @cached_property
    def n_train(self) -> int:
        """The fewest rows with weight in any training set."""
        splits, counted = self.splits, self.data.weights > 0
        if splits.portions is not None and not splits.leave_one_out:
            return min(len(np.unique(splits.rows(blocks))) for blocks in splits.train)
        blocks = splits.blocks if counted.all() else [rows[counted[rows]] for rows in splits.blocks]
        sizes = np.array([len(rows) for rows in blocks])
        return min(int(sizes[train].sum()) for train in splits.train) - splits.leave_one_out

    @cached_property
    def n_events(self) -> int:
        """The rows with weight whose first target is not at its commoner extreme."""
        y = self.data.response.outcomes[self.data.weights > 0]
        return int(min(np.count_nonzero(y > y.min()), np.count_nonzero(y < y.max())))

    @property
    def is_wide(self) -> bool:
        return self.design.n_columns > self.n_train

    @cached_property
    def baseline(self) -> Baseline:
        data = self.data
        y, offset = data.y, np.zeros(data.n_rows)
        if data.offset is not None and self.family.is_least_squares:
            y = y - data.offset
        elif data.offset is not None:
            offset = data.offset[:, 0]
        means, variances = np.zeros(1), np.ones(1)
        if self.family.is_diagonal:
            means, variances = core.column_statistics(y, data.weights, 1)
        if not np.isfinite(variances).all():
            raise ValueError("y is too large to square; rescale it")
        if self.family.is_least_squares:
            intercepts = means * self.design.intercept
            return Baseline(y - intercepts, offset, intercepts, variances)
        intercepts = self.family.null_intercepts(data, offset) * self.design.intercept
        return Baseline(y, np.add.outer(intercepts, offset).ravel(), intercepts, np.ones(1))

    @cached_property
    def curvature(self) -> float:
        """The loss's mean curvature at the best constant, which sets the scale of the penalties."""
        return 1.0 if self.family.is_least_squares else self.family.null_curvature(self.data)
