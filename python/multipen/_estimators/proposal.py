"""What the ridge model's marginal likelihood says about a linear model's penalties."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from multipen._backend.evaluator import VALUE, Evaluator
from multipen._backend.likelihood import indicator_likelihood, ridge_likelihood
from multipen._estimators.information import row_information
from multipen._estimators.linear import linear_design
from multipen._model import ranges
from multipen._model.ranges import Span
from multipen._runtime.native import Array
from multipen._tuning.proposal import propose
from multipen._tuning.space import Space

# Indicators that are fitted exactly would otherwise propose no penalty at all.
_LEAST_CURVATURE = 1e-3


def plain_span(evaluator: Evaluator, centres: Array | None = None) -> Span:
    """Around equal penalties, or for an L1 part around these rows of log-penalties."""
    problem, size = evaluator.problem, len(evaluator.labels)
    squares = linear_design(evaluator).squares * problem.curvature
    if evaluator.is_smooth:
        return ranges.ridge_span(size, squares, wide=problem.is_wide)
    l1_ratios = problem.settings.ratios
    # A proposal's prior makes a second minimum far below the first unlikely to win.
    dear = centres is not None and not evaluator.form.uses_grams
    centres = np.zeros(size) if centres is None else centres
    return ranges.net_span(
        squares, l1_ratios, evaluator.entry_levels(), centres, wide=problem.is_wide, dear=dear
    )


def _group_span(evaluator: Evaluator) -> Span:
    design = linear_design(evaluator)
    return ranges.group_span(design.masses * evaluator.problem.curvature, design.counts)


@dataclass
class Proposal:
    """Nothing is computed until it is asked for."""

    evaluator: Evaluator
    # Its ties and ranges are used, and its span is not.
    space: Space
    owners: Array
    progress: bool | str
    # Whether several classes go by least squares on their indicators, or by their own likelihood.
    by_indicators: bool = True

    @cached_property
    def ridge(self) -> Evaluator:
        return ridge_likelihood(self.evaluator)

    @cached_property
    def ridge_space(self) -> Space:
        # A range is in the units of the model's own penalties.
        lambda_range = self.space.lambda_range if self.ridge is self.evaluator else None
        return replace(
            self.space, find_span=partial(_group_span, self.ridge), lambda_range=lambda_range
        )

    @cached_property
    def information(self) -> Array:
        return row_information(self.ridge, self.ridge_space)

    @cached_property
    def _centres(self) -> Array:
        if self.ridge.family.n_predictors > 1 and self.by_indicators:
            return self._class_centres()
        space = self.ridge_space
        free = propose(self.ridge, space, self.owners, self.information, self.progress)
        return np.repeat(free[:, space.ties], self.owners.shape[1], axis=0)

    def _class_centres(self) -> Array:
        """For several classes, from least squares on their indicators, which share the penalties.

        The multinomial's own likelihood is only approximate, and switches off groups that predict.
        Its curvature at a fit is about the variance that the indicators have left, which converts
        the penalties.
        """
        indicators = indicator_likelihood(self.ridge)
        targets, size = indicators.targets, len(indicators.targets)
        space = replace(self.space, find_span=partial(_group_span, indicators), lambda_range=None)
        free = propose(
            indicators, space, targets[None], self.information.repeat(size), self.progress
        )
        centres = free[:, space.ties]
        variances = indicators.evidence(np.exp(centres[0]), targets, VALUE).misfit
        curvature = np.fmax(variances.sum() / (size - 1), _LEAST_CURVATURE)
        return np.asarray(centres + np.log(curvature))

    @property
    def centres(self) -> Array:
        """By target and group, log λ for all the rows. A prior variance fixes n λ."""
        rows = self.ridge.n_residual / self.evaluator.n_residual
        return np.asarray(self._centres + np.log(rows))

    @cached_property
    def _noise_variances(self) -> Array:
        """Each target's, on the scale on which the penalties shrink."""
        variances = np.ones(len(self._centres))
        for t, centre in enumerate(self._centres if self.ridge.family.has_dispersion else ()):
            variances[t] = self.ridge.evidence(np.exp(centre), np.array([t]), VALUE).misfit[0]
        return np.asarray(np.abs(np.nan_to_num(variances)) / self.information)

    def span(self, evaluator: Evaluator, *, dependent: bool) -> Span:
        """Around the proposal, for an evaluator that differs at most in its settings."""
        span = _group_span(evaluator)
        if evaluator.is_smooth:
            return ranges.around(
                replace(span, is_dear_below=not evaluator.is_exact),
                self.centres[self.owners[:, 0]],
                trusted=evaluator.problem is self.ridge.problem
                and not dependent
                and evaluator.family.n_predictors == 1,
            )
        ratios, squares = evaluator.problem.settings.ratios, np.exp(span.centre)
        centres = ranges.net_centres(
            self.centres, self._noise_variances, squares, ratios, evaluator.n_residual
        )
        return plain_span(evaluator, centres)
