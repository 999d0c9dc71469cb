"""How additive models are tuned."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from multipen._backend import row_fits
from multipen._backend.evaluator import Evaluator
from multipen._backend.forms import MOST_KERNEL_SPLINE_ROWS, exact_splines_have_leverages
from multipen._backend.noise import noise_of
from multipen._backend.problem import Problem
from multipen._backend.sandwich import Sandwich
from multipen._estimators import knots
from multipen._estimators.additive import DEFAULT_KNOTS, Additive, additive_design
from multipen._estimators.bands import cautious_penalties
from multipen._estimators.base import DEFAULT_FOLDS
from multipen._estimators.information import row_information
from multipen._estimators.serial_noise import Candidate, earned_knots
from multipen._estimators.slopes import slope_penalty_for
from multipen._estimators.stand_ins import select_provisionally
from multipen._estimators.tuned import Tuned, TunedFit, Tuning, as_shares, is_auto
from multipen._input.checks import check_choice
from multipen._model.additive_design import AdditiveDesign
from multipen._model.ranges import Span, additive_span
from multipen._runtime.native import Array
from multipen._tuning import rules
from multipen._tuning.criteria import Blend, Complexity, Criterion, HeldOut, MarginalLikelihood
from multipen._tuning.newton import Newton
from multipen._tuning.pilot import pilot_penalties
from multipen._tuning.selection import Selection, Selector
from multipen._tuning.space import Space
from multipen._tuning.veto import Vetoed

# Leave-one-out passes over the rows at each candidate, and past this many gains nothing on folds.
_MOST_LOO_ROWS = 2000


def _anchor(fit: TunedFit) -> Array | None:
    """If it was tuned on an expansion, its linear predictor, to expand a finer model about."""
    if fit.provisional is None:
        return None
    evaluator = fit.provisional.evaluator
    return row_fits.fitted(evaluator, fit.selection.lambdas, evaluator.targets)[:, 0]


@dataclass(kw_only=True, eq=False, repr=False)
class TunedAdditive(Tuned, Additive):
    n_knots: Any = "auto"
    slope_penalty: Any = "auto"

    def _knot_count(self, asked: Any) -> int | None:
        return DEFAULT_KNOTS if is_auto(asked) else super()._knot_count(asked)

    def _slope_penalty(self) -> float:
        return 0.0 if is_auto(self.slope_penalty) else super()._slope_penalty()

    def _redesigned(self, problem: Problem, n_knots: list[Any], slope_penalty: float) -> Problem:
        return replace(problem, design=self._design_with(problem.data, n_knots, slope_penalty))

    def _as_fitted(self, problem: Problem) -> Problem:
        terms = zip(self.term_kinds_, self.knots_, strict=True)
        counts = [None if kind == "exact" else max(len(at), 3) for kind, at in terms]
        return self._redesigned(problem, counts[: self._n_predictors], self.slope_penalty_)

    def _default_cv(self, problem: Problem) -> Any:
        design, n_rows = problem.design, problem.data.n_rows
        if problem.data.groups is not None or not problem.family.is_least_squares:
            return DEFAULT_FOLDS
        if design.exact_terms:
            return "loo" if exact_splines_have_leverages(design, n_rows) else DEFAULT_FOLDS
        return "loo" if n_rows <= _MOST_LOO_ROWS else DEFAULT_FOLDS

    def _span(self, evaluator: Evaluator) -> Span:
        problem, reduced = evaluator.problem, self._reduced(evaluator)
        return additive_span(
            problem.design,
            additive_design(reduced),
            reduced.gram(),
            reduced.means(),
            problem.curvature,
            evaluator.least_exact_spline_penalty,
            robust=self.grid is None,
        )

    def _criterion(self, evaluator: Evaluator) -> str:
        if self.criterion == "auto":
            return "blend" if self._is_default_search and evaluator.has_evidence else "cv"
        if self.criterion != "cv" and not evaluator.has_evidence:
            raise ValueError(
                f'with n_knots="all" and several terms, criterion={self.criterion!r} is limited to '
                f'{MOST_KERNEL_SPLINE_ROWS} rows; use "cv", or a number of knots'
            )
        return self.criterion

    def _group_effects(self, evaluator: Evaluator, space: Space) -> Array:
        """By target and term, how many times noisier the groups make what it is fitted to."""
        reduced, lambdas = self._reduced(evaluator), pilot_penalties(evaluator, space)
        eta = row_fits.fitted(reduced, lambdas, reduced.targets)
        noises = [noise_of(reduced.problem, t, column) for t, column in enumerate(eta.T)]
        return np.array(
            [
                Sandwich(reduced, lambdas[t], t, noise).group_effects()
                for t, noise in enumerate(noises)
            ]
        )

    def _search(self, criterion: str, evaluator: Evaluator, space: Space) -> Selector:
        if criterion == "cv" and self.spread in (0, np.inf):
            return self._as_asked(Newton(HeldOut(np.ones(len(evaluator.targets))), np.inf))
        problem, information = evaluator.problem, row_information(evaluator, space)
        # The blend asks for more penalty than the likelihood. A shift only smooths, where a charge
        # also switches terms off.
        selects = criterion == "blend" and self.select
        shift = rules.REML_SHIFT * (criterion == "blend" and not selects)
        likelihood: Criterion = MarginalLikelihood(information, shift)
        effects = np.ones((len(evaluator.targets), len(evaluator.labels)))
        # The sandwich needs scores that belong to single rows.
        if problem.data.groups is not None and problem.family.is_diagonal:
            effects = self._group_effects(evaluator, space)
            # The noisiest terms carry most of the error in a held-out loss.
            information = information / np.average(effects, axis=1, weights=effects)
        if selects or problem.data.groups is not None:
            reduced = self._reduced(evaluator)
            spectra = (
                additive_design(reduced).spectra(reduced.gram(), reduced.means())
                * problem.curvature
            )
            charges = effects * (rules.SELECTION_CHARGE if selects else 1)
            charge = Complexity(problem.family.n_contrasts * (charges - 1), spectra * np.exp(shift))
            likelihood = Blend(((1, likelihood), (1, charge)))
        validation = self._as_asked(Newton(HeldOut(information), rules.ADDITIVE_SPREAD))
        if criterion == "cv":
            return validation
        if criterion == "reml":
            return self._as_asked(Newton(likelihood, np.inf))
        blend = Blend(
            ((rules.REML_SHARE, likelihood), (1 - rules.REML_SHARE, validation.criterion))
        )
        search = self._as_asked(Newton(blend, rules.BLEND_SPREAD, guide=likelihood))
        # The user's own folds, or row groups, may know of dependence that the likelihood does not.
        declared = self.cv is not None or problem.data.groups is not None
        return Vetoed(search, validation) if declared and self.criterion == "auto" else search

    def _tune(self, problem: Problem) -> Tuning:
        design = problem.design
        assert isinstance(design, AdditiveDesign)
        grid, share = self._grid(design), 0.0
        splits = self._splits(problem, self.cv, self.random_state)
        if self._is_default_search and (far := design.far_rows()).any():
            # The error of extrapolating to such a row would drown that of all the others.
            splits = splits.without_scoring(far)
        evaluator = Evaluator(problem.split(splits))
        space = self._space(design, partial(self._span, evaluator))

        def select(model: Evaluator) -> Selection:
            return self._select(
                grid or self._search(self._criterion(model), model, space), model, space
            )

        if grid is None:
            criterion = self._criterion(evaluator)
            share = {"cv": 0.0, "blend": rules.REML_SHARE, "reml": 1.0}[criterion]
        attributes = {
            "reml_share_": share,
            "slope_penalty_": design.slope_penalty,
            "rows_correlated_": False,
        }
        if not self._searches_by_default(design) or problem.data.groups is not None:
            return Tuning(evaluator, select(evaluator), attributes)
        # Only the knots that are kept need to be scored on the folds.
        found, confirm = select_provisionally(evaluator, space, select)
        return Tuning(evaluator, found, attributes, confirm)

    def _needing_knots(self, problem: Problem, state: dict[str, Any]) -> Array:
        """The positions of the terms that may grow, and whose fit shows that they should."""
        data, design = problem.data, problem.design
        assert isinstance(design, AdditiveDesign)
        # The theory needs candidates that are fixed in advance.
        fixed = self.grid is not None or self.spread == np.inf
        triples = zip(self._asked_knots(data.table), design.terms, design.n_knots, strict=False)
        may_grow = [
            is_auto(asked) and size == len(term.knots) < term.n_distinct
            for asked, term, size in triples
        ]
        positions = np.flatnonzero(may_grow)
        if fixed or not positions.size:
            return positions[:0]
        sizes = np.array([len(design.terms[j].knots) for j in positions])
        needing = knots.is_crowded(state["edf_"][..., positions], sizes)
        # The residuals of a group agree in any case.
        if data.groups is None:
            rows = np.flatnonzero(data.weights)
            rows = rows[:: -(-len(rows) // knots.MOST_CHECKED_ROWS)]
            fit = Candidate(state, design)
            residuals = fit.residuals(problem, rows, sum(fit.curves(rows)))
            needing |= knots.misses_a_curve(design.x[rows][:, positions], residuals)
        return np.asarray(positions[needing])

    def _tuned_fit(self, problem: Problem) -> TunedFit:
        check_choice("criterion", self.criterion, ("auto", "cv", "reml", "blend"))
        counts, slope_penalty = self._knot_counts(problem.data.table), self._slope_penalty()
        if is_auto(self.slope_penalty) and self._is_default_search and not self.select:
            slope_penalty = slope_penalty_for(problem)
            if slope_penalty:
                problem = self._redesigned(problem, counts, slope_penalty)
        best = last = super()._tuned_fit(problem)
        tried: list[Candidate] = []
        while True:
            assert isinstance(problem.design, AdditiveDesign)
            tried.append(Candidate(last.state, problem.design))
            # One doubling may gain nothing where the next gains much, so growth goes on regardless.
            ratios = self._cv_loss(last) / (self._cv_loss(best) + 1e-300)
            if last is best or np.mean(ratios) < 1:
                best, n_best = last, len(tried)
            needing = self._needing_knots(problem, last.state)
            if (grown := knots.doubled(counts, needing, problem.design.n_dense)) == counts:
                break
            counts, problem = grown, self._redesigned(problem, grown, slope_penalty)
            last = super()._tuned_fit(replace(problem, start=_anchor(last)))
        # Folds of row groups have allowed for the dependence already.
        if n_best == 1 or problem.data.groups is not None:
            return best
        earned = earned_knots(problem, tried[:n_best])
        if earned == tried[n_best - 1].design.n_knots:
            return best
        return super()._tuned_fit(self._redesigned(problem, earned, slope_penalty))

    def _band_penalties(self, design: AdditiveDesign, lambdas: Array, edf: Array) -> Array | None:
        return cautious_penalties(design, lambdas, edf) if self._is_default_search else None

    def _coefficients(self, evaluator: Evaluator, theta: Array) -> dict[str, Array]:
        design = additive_design(evaluator)
        parts = row_fits.signal_parts(evaluator, theta)[:, 1:]
        shares = as_shares(parts, design.column_terms, len(design.terms))
        return super()._coefficients(evaluator, theta) | {"signal_shares_": shares}
