"""A problem's folds in the compiled core. Pickled, they are plain data that any build can open."""

from functools import cached_property
from typing import Any

import numpy as np

from multipen._backend.forms import Form
from multipen._backend.problem import Problem
from multipen._input.splits import Splits
from multipen._input.table import is_chunked
from multipen._runtime.native import core

# The rounding error in the Gram matrix of a banded design, relative to the intercept's entry. Its
# sums pass through a change of basis, in which they can cancel.
_BANDED_GRAM_NOISE = 1e-15


class Folds:
    """The core's `Surface`, made on first use. Its last split trains on all rows."""

    def __init__(self, problem: Problem, splits: Splits, form: Form, threads: int) -> None:
        self._problem: Problem | None = problem
        self._splits, self._form, self.threads = splits, form, threads
        self._penalty = problem.design.penalty.without_idle(problem.design.acting)
        self._settings = problem.settings
        self._is_least_squares = problem.family.is_least_squares
        self._intercept = problem.design.intercept
        self._gram_noise = _BANDED_GRAM_NOISE * problem.design.is_banded

    @property
    def whole(self) -> int:
        return self._splits.whole

    @cached_property
    def moments(self) -> list[core.Moments]:
        """Those of each block of rows."""
        problem = self._problem
        assert problem is not None
        splits, weights, y = self._splits, problem.data.weights, problem.baseline.y
        if splits.portions is None:
            return problem.design.moments(weights, splits.blocks, y, self.threads)
        parts = []
        for rows, portions in zip(splits.blocks, splits.portions, strict=True):
            inside = weights * np.bincount(rows, portions, len(weights))
            parts += problem.design.moments(inside, [rows], y, self.threads)
        return parts

    def take_moments(self, other: "Folds") -> None:
        """Uses the sums of other folds of the same rows, columns and blocks."""
        self.moments = other.moments

    def _row_set(self, blocks: Any) -> core.RowSet:
        return core.RowSet(self._splits.rows(blocks), self._splits.portions_of(blocks))

    def whole_moments(self) -> list[core.Moments]:
        return [self.moments[block] for block in self._splits.train[-1]]

    def _model(self) -> core.Model:
        settings = self._settings
        return core.Model(
            penalty=self._penalty.native(settings.l1_ratio),
            intercept=self._intercept,
            max_coef=settings.max_coef,
            tol=settings.tol,
            max_iter=settings.max_iter,
            gram_noise=self._gram_noise,
            l1_ratios=np.array(settings.l1_ratios),
        )

    def _rows(self) -> core.Rows | None:
        problem = self._problem
        if problem is None or is_chunked(problem.data.table.values):
            return None
        response = problem.family.native(problem.baseline.y)
        if self._form == Form.ROW_NET:
            design = problem.design.native_by_column(problem.data.table, self.threads)
        else:
            design = problem.design.native(self.threads)
        offset = problem.baseline.offset
        start = offset if problem.start is None else problem.start
        return core.Rows(design, response, problem.data.weights, offset, start)

    @cached_property
    def surface(self) -> core.Surface:
        splits = self._splits
        pairs = list(zip(splits.train, splits.validation, strict=True))
        if self._form.uses_grams:
            # The rows serve only to rescore a held-out loss that has lost its digits.
            rows = self._rows() if splits.whole and self._is_least_squares else None
            blocks = [self._row_set([b]) for b in range(len(splits.blocks))] if rows else []
            by_block = [core.BlockSplit(*pair) for pair in pairs]
            return core.gram_surface(
                self._form, self._model(), rows, by_block, self.moments, blocks
            )
        assert self._problem is not None
        by_row = [core.Split(*map(self._row_set, pair)) for pair in pairs]
        if splits.leave_one_out:
            # A row that counts several stays whole in training, and one of them is left out.
            whole = core.RowSet(splits.rows(splits.train[0]), np.empty(0))
            by_row = [core.Split(whole, self._row_set(side)) for side in splits.validation]
        design = self._problem.design
        terms = [
            core.ExactTerm(knots, knot_of, int(np.searchsorted(design.acting, parameter)))
            for knots, knot_of, parameter in design.exact_terms
        ]
        return core.row_surface(
            self._form,
            self._model(),
            self._rows(),
            by_row,
            terms,
            splits.leave_one_out,
            self.threads,
        )

    def __getstate__(self) -> dict[str, Any]:
        """The fold statistics if they suffice, and otherwise the rows."""
        state = {k: v for k, v in vars(self).items() if k not in ("surface", "moments")}
        if self._form.uses_grams:
            state["sums"] = [
                ((part.xx.dense, part.xx.cross, part.xx.levels), part.xy, part.yy, part.weight)
                for part in self.moments
            ]
            state["_splits"] = Splits([], self._splits.train, self._splits.validation)
            state["_problem"] = None
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "sums" in state:
            state["moments"] = [
                core.Moments(core.Gram(*xx), *rest) for xx, *rest in state.pop("sums")
            ]
        vars(self).update(state)
