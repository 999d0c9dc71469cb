"""How linear models are tuned.

By default the marginal likelihood of the ridge model proposes the penalties, and validation
decides: it moves their common level, and their shape, where the held-out loss insists.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from multipen._backend import row_fits
from multipen._backend.evaluator import Evaluator, Fits
from multipen._backend.expansion import Expanded
from multipen._backend.problem import Problem
from multipen._backend.shapes import ShapeEvaluator, shares_shapes
from multipen._estimators.base import DEFAULT_FOLDS
from multipen._estimators.linear import Linear, linear_design
from multipen._estimators.proposal import Proposal, plain_span
from multipen._estimators.stand_ins import select_on_stand_ins
from multipen._estimators.summary import Summary, linear_summary
from multipen._estimators.tuned import Tuned, Tuning, as_shares, is_auto
from multipen._input.checks import check_choice, check_number, is_integer, require
from multipen._input.runs import are_rows_correlated, runs_of_rows
from multipen._runtime.native import Array, core
from multipen._tuning import rules
from multipen._tuning.criteria import HeldOut, MarginalLikelihood
from multipen._tuning.newton import Newton
from multipen._tuning.priors import Level
from multipen._tuning.selection import Selection, merged
from multipen._tuning.shared_shapes import SharedShapes

# What `l1_ratio="auto"` is for a response of unit deviation.
_EVEN_L1_RATIO = 0.5
# The proposal for several classes comes from another loss, and knows their level less closely.
_CLASSES_LEVEL = Level(1.0, 1.0)


@dataclass(kw_only=True, eq=False, repr=False)
class TunedLinear(Tuned, Linear):
    def _given_l1_ratios(self) -> list[float]:
        given: Any = getattr(self, "l1_ratio", 0.0)
        if is_auto(given):
            return [_EVEN_L1_RATIO]
        several = isinstance(given, Sequence | np.ndarray) and not isinstance(given, str)
        require(not several or len(given), "l1_ratio", given, '"auto", a number, or a list of them')
        return [check_number("l1_ratio", ratio, 0, 1) for ratio in (given if several else [given])]

    def _l1_ratio(self) -> float:
        return max(self._given_l1_ratios())

    def _l1_ratios(self, problem: Problem) -> list[Array]:
        """The ratios to try. Each has an entry for each target."""
        data, splits = problem.data, problem.splits
        gives_penalties = self.lambda_range is not None or not (
            self.grid is None or is_integer(self.grid)
        )
        scales = is_auto(getattr(self, "l1_ratio", 0.0)) and problem.family.is_least_squares
        if not scales or gives_penalties:
            return [np.full(data.n_targets, ratio) for ratio in self._given_l1_ratios()]
        variances = problem.baseline.variances
        if splits.n_losses == 1:
            # The candidates must not depend on the validation responses.
            rows = splits.rows(splits.train[0])
            portions = splits.portions_of(splits.train[0])
            weights = data.weights[rows] * (portions if portions.size else 1)
            variances = core.column_statistics(problem.baseline.y[rows], weights, 1)[1]
        if self.shared_penalties:
            variances = np.full(len(variances), variances.mean())
        # On y / s, even parts of |θ| and θ² / 2 are parts of s and 1 on y itself.
        deviations = np.where(variances > 0, np.sqrt(np.abs(variances)), 1)
        return [deviations / (1 + deviations)]

    def _as_fitted(self, problem: Problem) -> Problem:
        ratios = np.atleast_1d(self.l1_ratio_)
        return replace(problem, settings=problem.settings.with_l1_ratios(ratios))

    def _choose(self, evaluator: Evaluator, proposal: Proposal, *, dependent: bool) -> Selection:
        design, smooth = evaluator.problem.design, evaluator.is_smooth
        space = self._space(design, partial(plain_span, evaluator))
        if grid := self._grid(design):
            return self._select(grid, evaluator, space)
        if self.criterion == "reml":
            if not evaluator.has_evidence:
                raise ValueError(
                    'criterion="reml" needs a ridge penalty, with no max_coef, on data that can be '
                    'factorised; use "auto" or "cv"'
                )
            search = Newton(MarginalLikelihood(proposal.information), np.inf)
        elif self._is_default_search:
            space = replace(space, find_span=partial(proposal.span, evaluator, dependent=dependent))
            rule = rules.PROPOSED_RIDGE_SPREAD if smooth else rules.PROPOSED_NET_SPREAD
            level = rules.RIDGE_LEVEL if smooth else rules.NET_LEVEL
            level = _CLASSES_LEVEL if evaluator.family.n_predictors > 1 else level
            level = replace(level, above=rules.DEPENDENT_RISE) if dependent else level
            if isinstance(evaluator, ShapeEvaluator):
                shared = SharedShapes(proposal.information, level, self.progress)
                return self._select(shared, evaluator, proposal.ridge_space)
            search = Newton(HeldOut(proposal.information), rule, level=level)
        else:
            pooled = self.spread not in (0, np.inf)
            information = proposal.information if pooled else np.ones(len(evaluator.targets))
            search = Newton(
                HeldOut(information), rules.RIDGE_SPREAD if smooth else rules.NET_SPREAD
            )
        return self._select(self._as_asked(search), evaluator, space)

    def _choose_cheaply(
        self, evaluator: Evaluator, proposal: Proposal, *, dependent: bool
    ) -> Selection:
        """As `_choose`, but the default search may run on a stand-in."""

        def select(model: Evaluator) -> Selection:
            own = replace(proposal, evaluator=model) if isinstance(model, Expanded) else proposal
            return self._choose(model, own, dependent=dependent)

        design = evaluator.problem.design
        if not self._searches_by_default(design) or isinstance(evaluator, ShapeEvaluator):
            return select(evaluator)
        space = self._space(design, partial(plain_span, evaluator))
        return select_on_stand_ins(
            evaluator, space, select, alike=not dependent and self.rule == "min"
        )

    def _holds_out_runs(self, problem: Problem) -> bool:
        """Whether it finds the rows correlated, and so makes its folds of runs of them."""
        data = problem.data
        # The paper's procedure needs folds that do not depend on y.
        searches = self._grid(problem.design) is None and self.spread != np.inf
        plain_rows = data.groups is None and data.frequencies is None
        return self.cv is None and searches and plain_rows and are_rows_correlated(data)

    def _tune(self, problem: Problem) -> Tuning:
        check_choice("criterion", self.criterion, ("auto", "cv", "reml"))
        data, design = problem.data, problem.design
        correlated = self._holds_out_runs(problem)
        splits = (
            runs_of_rows(DEFAULT_FOLDS, data)
            if correlated
            else self._splits(problem, self.cv, self.random_state)
        )
        evaluator = Evaluator(problem.split(splits))
        as_usual = self.lambda_range is None and self.n_starts is None and not self.shared_penalties
        if self._searches_by_default(design) and as_usual and shares_shapes(evaluator):
            evaluator = ShapeEvaluator(evaluator)
        proposal = Proposal(evaluator, self._space(design), self._owners(evaluator), self.progress)
        # Folds that the user makes may know of dependence that the likelihood does not.
        own_folds = not (self.cv is None or isinstance(self.cv, Real | str))
        dependent = correlated or data.groups is not None or own_folds

        def at(ratios: Array) -> Evaluator:
            settings = problem.settings.with_l1_ratios(ratios)
            return (
                evaluator
                if settings == problem.settings
                else evaluator.with_changes(settings=settings)
            )

        ratios = np.array(self._l1_ratios(evaluator.problem))
        selections = []
        for row in ratios:
            last = at(row)
            selections.append(self._choose_cheaply(last, proposal, dependent=dependent))
        losses = np.array([found.losses for found in selections])[:, proposal.owners].mean(axis=2)
        choice = np.repeat(losses.argmin(axis=0), proposal.owners.shape[1])
        chosen = ratios[choice, evaluator.targets]
        attributes = {
            "l1_ratio_": chosen if data.is_2d else float(chosen[0]),
            "reml_share_": float(self.criterion == "reml"),
            "rows_correlated_": correlated,
        }
        final = last if (chosen == ratios[-1]).all() else at(chosen)
        return Tuning(final, merged(selections, choice), attributes)

    def _by_target(
        self, evaluator: Evaluator, lambdas: Array, targets: Array, fits: Fits
    ) -> dict[str, Array]:
        design, size = linear_design(evaluator), len(evaluator.labels)
        if fits.signals is None:
            parts = row_fits.signal_parts(evaluator, fits.theta[0])[:, int(design.intercept) :]
            shares = as_shares(parts, design.coef_groups[design.order], size)
        else:
            shares = as_shares(fits.signals, np.arange(-1, size), size)
        edf = np.tile(evaluator.edf(lambdas, targets), (len(targets), 1))
        return {"edf_": edf, "signal_shares_": shares}

    def summary(self, target: int | None = None) -> Summary:
        """For each group: its size, penalty, degrees of freedom and share of the signal.

        With a 2-D y, the table covers every target, or only the given one.
        """
        return linear_summary(self, target)
