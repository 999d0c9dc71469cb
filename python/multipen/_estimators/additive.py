"""What the additive estimators share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from multipen._backend import row_fits
from multipen._backend.covariance import joint_covariance, require_covariance
from multipen._backend.evaluator import GRADIENT, Evaluator, Fits
from multipen._backend.levels import Centred, Covariance
from multipen._backend.noise import is_evenly_weighted, noise_of
from multipen._backend.sandwich import Sandwich
from multipen._estimators.bands import Band, half_widths, prediction_widths
from multipen._estimators.coef_table import additive_coef_table
from multipen._estimators.concurvity import concurvity
from multipen._estimators.explained import deviance_explained
from multipen._estimators.frequencies import Counted
from multipen._estimators.importances import term_deviations
from multipen._estimators.summary import Summary, additive_summary
from multipen._input.checks import check_choice, check_count, check_number, require
from multipen._input.data import Data
from multipen._input.feature_groups import UNPENALIZED
from multipen._input.splits import no_splits
from multipen._input.table import Table
from multipen._model.additive_design import AdditiveDesign, TermOptions, additive_values
from multipen._model.families import FAMILIES
from multipen._model.penalty import Settings
from multipen._model.terms import KINDS, Tensor, Term
from multipen._runtime.native import Array
from multipen._runtime.threads import thread_count

DEFAULT_KNOTS = 20
# Exact splines take their range and their bands from a reduced basis: each has between the first
# two numbers of knots, and about the third in all.
_STAND_IN_KNOTS = (10, 50)
_STAND_IN_COLUMNS = 1000
# Such a basis gives the bands of a curve with up to this share of its degrees of freedom.
_STAND_IN_REACH = 0.6
_stand_ins: WeakKeyDictionary[Evaluator, Evaluator] = WeakKeyDictionary()


def additive_design(evaluator: Evaluator) -> AdditiveDesign:
    design = evaluator.problem.design
    assert isinstance(design, AdditiveDesign)
    return design


def _stacked(arrays: list[Array]) -> Array:
    """A single one is not copied."""
    return arrays[0][None] if len(arrays) == 1 else np.array(arrays)


def curves_at(
    terms: list[Term], values: Array, slopes: Array, x: Array, threads: int
) -> Iterator[Array]:
    """Each term at the rows of x, with a column per target, from `coef_` and `slopes_`."""
    values, slopes = np.atleast_2d(values).T, np.atleast_2d(slopes).T
    end = 0
    for term in terms:
        start, end = end, end + len(term.knots)
        yield term.evaluate(x, values[start:end], slopes[start:end], threads)


@dataclass(kw_only=True, eq=False, repr=False)
class Additive(Counted):
    n_knots: Any = DEFAULT_KNOTS
    linear: Any = None
    cyclic: Any = None
    interactions: Any = None
    select: bool = False
    slope_penalty: Any = 0.0

    def _settings(self) -> Settings:
        return Settings(tol=1e-8, max_iter=5000)

    def _asked_knots(self, table: Table) -> list[Any]:
        """The entry of `n_knots` for each column."""
        counts = self.n_knots
        # A Series with an index of names counts as a dict.
        if hasattr(counts, "keys") and any(isinstance(key, str) for key in dict(counts)):
            counts = dict(counts)
        if isinstance(counts, Mapping):
            by_column = dict(zip(table.positions("n_knots", counts), counts.values(), strict=True))
            counts = [by_column.get(j, type(self).n_knots) for j in range(table.n_columns)]
        elif isinstance(counts, str) or not hasattr(counts, "__len__"):
            counts = [counts] * table.n_columns
        counts = table.per_column(counts)
        require(
            len(counts) == table.n_columns, "n_knots", self.n_knots, "one value, or one per column"
        )
        return list(counts)

    def _knot_count(self, asked: Any) -> int | None:
        return None if asked == "all" else check_count("n_knots", asked, 3)

    def _knot_counts(self, table: Table) -> list[int | None]:
        return list(map(self._knot_count, self._asked_knots(table)))

    def _slope_penalty(self) -> float:
        return check_number("slope_penalty", self.slope_penalty, 0, 1e100)

    def _design(self, data: Data) -> AdditiveDesign:
        return self._design_with(data, self._knot_counts(data.table), self._slope_penalty())

    def _design_with(
        self, data: Data, n_knots: Sequence[int | None], slope_penalty: float = 0.0
    ) -> AdditiveDesign:
        check_choice("select", self.select, (True, False))
        asked = TermOptions(self.linear, self.cyclic, self.interactions, self.select, slope_penalty)
        return AdditiveDesign(data, n_knots, asked)

    def _reduced(self, evaluator: Evaluator) -> Evaluator:
        """The evaluator itself, or one in which reduced bases stand in for its exact splines."""
        data, n_exact = evaluator.problem.data, len(evaluator.problem.design.exact_terms)
        if not n_exact:
            return evaluator
        if evaluator not in _stand_ins:
            size = int(np.clip(_STAND_IN_COLUMNS // n_exact, *_STAND_IN_KNOTS))
            counts = [count or size for count in additive_design(evaluator).n_knots]
            design = self._design_with(data, counts)
            _stand_ins[evaluator] = evaluator.with_changes(
                design=design, splits=no_splits(data.n_rows)
            )
        return _stand_ins[evaluator]

    def _coefficients(self, evaluator: Evaluator, theta: Array) -> dict[str, Array]:
        weights = evaluator.problem.data.weights
        design = additive_design(evaluator)
        curves = design.curves(theta, evaluator.means(), weights)
        state = dict(zip(("coef_", "slopes_", "intercept_"), curves, strict=True))
        return state | {"term_deviations_": term_deviations(evaluator, design, theta)}

    def _importances(self) -> Array:
        """An interaction adds its variance to that of each of its columns."""
        squares = self.term_deviations_**2
        for j, margins in enumerate(self.margins_, self._n_predictors):
            squares[..., [source for _, source, *_ in margins]] += squares[..., j, None]
        return np.asarray(np.sqrt(squares[..., : self._n_predictors]))

    def _layout(self, evaluator: Evaluator) -> dict[str, Any]:
        design, reduced = additive_design(evaluator), self._reduced(evaluator)
        stand_in, means = additive_design(reduced), reduced.means()
        bases = []
        for j, columns in enumerate(stand_in.columns):
            values, slopes = stand_in.at_knots(j)
            bases.append(
                (stand_in.terms[j].knots, values - means[columns][: values.shape[1]], slopes.copy())
            )
        terms, groups = design.terms, design.term_parameters
        return {
            "knots_": [term.knots for term in terms],
            "term_names_": design.names,
            "term_kinds_": [term.kind for term in terms],
            "term_groups_": groups,
            "line_groups_": design.parameters.lines,
            "second_groups_": design.parameters.second,
            "margins_": [
                [(part.kind, part.source, part.knots, part.n_distinct) for part in term.margins]
                for term in terms
                if isinstance(term, Tensor)
            ],
            "n_distinct_": np.array([term.n_distinct for term in terms]),
            "coef_groups_": np.repeat(groups, [len(term.knots) for term in terms]),
            "band_bases_": bases,
        }

    def _edf(self, design: AdditiveDesign, penalized: Array, inverse: Covariance) -> Array:
        """Each term's, from those of the parameters and from the inverse of the Hessian."""
        edf = np.empty(len(design.terms))
        for j, term in enumerate(design.terms):
            own, line = design.parameters.own[j], design.parameters.lines[j]
            straight = term.n_free if line == UNPENALIZED else max(penalized[line], 0)
            edf[j] = (
                straight + max(sum(penalized[k] for k in own), 0) if own else term.unpenalized_edf
            )
        if design.penalty.fixed.size:
            shrinkage = design.penalty.fixed * inverse.diagonal()
            edf -= [shrinkage[columns].sum() for columns in design.columns]
        return edf

    def _band_penalties(self, design: AdditiveDesign, lambdas: Array, edf: Array) -> Array | None:
        """Those at which to take the bands, if not the fit's. `edf` are by parameter."""
        return None

    def _by_target(
        self, evaluator: Evaluator, lambdas: Array, targets: Array, fits: Fits
    ) -> dict[str, Array]:
        problem, reduced = evaluator.problem, self._reduced(evaluator)
        source = evaluator if evaluator.has_evidence else reduced
        evidence = source.evidence(lambdas, targets, GRADIENT)
        inverse = reduced.inverse_hessian(lambdas, targets)
        theta = (fits if reduced is evaluator else reduced.fits(lambdas[None], targets)).theta
        theta = theta.reshape(len(targets), -1, theta.shape[-1])
        overlap = concurvity(additive_design(reduced), problem.data, reduced.gram(), theta)
        # With several classes, a term's degrees of freedom are for each contrast between them.
        penalized = evidence.edf / problem.family.n_contrasts
        edf = self._edf(additive_design(evaluator), penalized, inverse)
        if (
            lower := self._band_penalties(additive_design(evaluator), lambdas, penalized)
        ) is not None:
            inverse = reduced.inverse_hessian(lower, targets)
        size, used = problem.data.sample_size(), 1 + edf.sum()
        plain = is_evenly_weighted(problem) and problem.data.groups is None
        if plain and problem.family.is_least_squares:
            squares = np.maximum(evidence.misfit - evidence.penalty, 0)
            dispersion = squares * size / max(size - used, 1e-3)
            covariances = [inverse.scaled(own / size) for own in dispersion]
        elif not problem.family.is_diagonal:
            eta = row_fits.predictions(source, lambdas[None], targets, slice(None))[0]
            covariances = joint_covariance(
                reduced, lambdas if lower is None else lower, eta, inverse
            )
            dispersion = np.ones(1)
        else:
            eta = row_fits.predictions(source, lambdas[None], targets, slice(None))[0].T
            noises = [noise_of(problem, t, e, used) for t, e in zip(targets, eta, strict=True)]
            dispersion = np.array([noise.dispersion for noise in noises])
            covariances = [
                inverse.scaled(noise.scale)
                if plain
                else Sandwich(reduced, lambdas if lower is None else lower, t, noise).covariance()
                for t, noise in zip(targets, noises, strict=True)
            ]
        has_level = not problem.family.is_relative
        centred = [own.centred(reduced.means(), has_level=has_level) for own in covariances]
        return {
            "edf_": np.tile(edf, (len(targets), 1)),
            "dispersion_": dispersion,
            "covariance_": _stacked([own.dense for own in centred]),
            "level_covariances_": _stacked([own.cross for own in centred]),
            "level_variances_": np.array([own.levels for own in centred]),
            "residual_df_": np.full(len(targets), max(size - used, 0)),
            "deviance_explained_": deviance_explained(evaluator, lambdas, targets, evidence),
            "concurvity_": overlap.shares,
            "stand_ins_": overlap.stand_ins,
        }

    def _fitted_terms(self) -> list[Term]:
        state = zip(self.term_kinds_, self.knots_, self.n_distinct_, strict=True)
        columns = enumerate(islice(state, self._n_predictors))
        terms = [KINDS[kind](j, knots, size) for j, (kind, knots, size) in columns]
        for margins in self.margins_:
            terms.append(Tensor.between(tuple(KINDS[kind](*rest) for kind, *rest in margins)))
        return terms

    def _terms(self, x: Array) -> Iterator[Array]:
        """Each term at the rows of x, with a column per target."""
        threads = thread_count(self.n_jobs, len(x) / 4)
        return curves_at(self._fitted_terms(), self.coef_, self.slopes_, x, threads)

    def _linear_predictor(self, table: Table) -> Array:
        eta = np.zeros((table.values.shape[0], 1)) + self.intercept_
        for term in self._terms(additive_values(table)):
            eta += term
        return np.asarray(eta)

    def predict_terms(self, X: Any) -> Array:
        """Each term's value, of shape (n, terms), or (n, terms, targets) for a 2-D y.

        With `intercept_` and any offset, the terms sum to the linear predictor. Each has mean zero
        over the training rows.
        """
        terms = np.stack(list(self._terms(additive_values(self._new_table(X)))), axis=1)
        return terms if self.coef_.ndim == 2 else terms[..., 0]

    def _half_widths(self, X: Any, sets: list[list[int]], confidence: float) -> Array:
        """By row, set of terms and target: the half width for those terms plus the intercept."""
        x = additive_values(self._new_table(X))
        require_covariance(self.covariance_)
        bases = []
        for j, term in enumerate(self._fitted_terms()):
            knots, values, slopes = self.band_bases_[j]
            edf, reach = self.edf_[..., j].max(), _STAND_IN_REACH * len(knots)
            if len(knots) < len(term.knots) and edf > reach:
                raise ValueError(
                    f'with n_knots="all", bands are limited to {reach:.0f} degrees of freedom a '
                    f"term, and {self.term_names_[j]!r} has {edf:.0f}; set n_knots higher than that"
                )
            bases.append((replace(term, knots=knots), values, slopes))
        covariance = Centred(self.covariance_, self.level_covariances_, self.level_variances_)
        widths = half_widths(x, bases, covariance, sets, confidence)
        return np.asarray(widths if self.coef_.ndim == 2 else widths[..., 0])

    def term_bands(self, X: Any, confidence: float = 0.95) -> Band:
        """Pointwise confidence bands for `predict_terms`.

        They are posterior intervals at the chosen penalties, and include the uncertainty in the
        intercept. Their coverage holds on average along a curve, not at every point.
        """
        terms = self.predict_terms(X)
        widths = self._half_widths(X, [[j] for j in range(terms.shape[1])], confidence)
        return Band(terms, terms - widths, terms + widths)

    def mean_band(self, X: Any, confidence: float = 0.95, offset: Any = None) -> Band:
        """A pointwise confidence band for the mean, or for the probability of `classes_[1]`."""
        eta = self._eta(X, offset)
        if self.family_ == "multinomial":
            raise ValueError("mean_band needs two classes; term_bands gives those of each class")
        widths = self._half_widths(X, [list(range(len(self.knots_)))], confidence)[:, 0]
        return Band(*map(FAMILIES[self.family_].link.mean, (eta, eta - widths, eta + widths)))

    def prediction_interval(self, X: Any, confidence: float = 0.95, offset: Any = None) -> Band:
        """For a Gaussian model, limits that hold a new y at each row with this probability.

        They add normal noise of variance `dispersion_` to the uncertainty in the mean. After a fit
        with precision weights, that is the noise of a row of mean weight.
        """
        self._require_fitted()
        if not FAMILIES[self.family_].is_least_squares:
            raise ValueError(
                f"prediction_interval needs a Gaussian model, and this one is {self.family_}"
            )
        mean = self.mean_band(X, confidence, offset)
        widths = prediction_widths(mean, self.dispersion_, self.residual_df_, confidence)
        return Band(mean.estimate, mean.estimate - widths, mean.estimate + widths)

    def coef_table(self, target: int | None = None) -> Summary:
        """A row for each linear term and each level, with its value and standard error.

        With a 2-D y, the table covers every target, or only the given one.
        """
        return additive_coef_table(self, target)

    def summary(self, target: int | None = None) -> Summary:
        """For each term: its kind, knots, penalty and degrees of freedom, and any slope.

        A remark says when a term is in effect linear, or has used up its knots. The notes give the
        deviance explained, and warn of terms that stand in for one another. With a 2-D y, the table
        covers every target, or only the given one.
        """
        return additive_summary(self, target)
