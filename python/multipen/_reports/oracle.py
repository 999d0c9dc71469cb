"""What the theory says about one tuned fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from multipen import bounds
from multipen._backend import row_fits
from multipen._backend.evaluator import Evaluator
from multipen._estimators.summary import Summary
from multipen._estimators.tuned import Tuned
from multipen._input.checks import is_integer, require
from multipen._reports.row_order import follow_neighbours, move_forward, time_gap
from multipen._reports.same_data import fitted_evaluator
from multipen._runtime.memory import require_memory
from multipen._runtime.native import Array
from multipen._tuning.trials import candidates_of
from multipen.bounds._arguments import check_confidence, check_noise
from multipen.bounds._lipschitz import factor_on, require_gaussian

# The Lipschitz factor enters the rate through a logarithm, and is not worth more work than this.
_MOST_FLOPS = 1e10


@dataclass(frozen=True, repr=False)
class OracleBound(Summary):
    """Three statements about the excess risk of a tuned fit, in units of y².

    Attributes
    ----------
    certificate : float or None
        A guarantee at `confidence`. It needs one split of independent, unweighted rows, and a grid.
    expected_excess : float
        An estimate, for the plain minimiser of the validation loss.
    rate : float
        The remainder of Theorem 1 or 2 with its unknown constants set to 1. It is not a bound.
    confidence : float
    n_penalties : int
        The number of free penalties.
    unmet : list of str
        The assumptions that this fit does not meet.
    """

    certificate: float | None
    expected_excess: float
    rate: float
    confidence: float
    n_penalties: int
    unmet: list[str]


@dataclass(frozen=True)
class _Fit:
    """One target of a tuned model, with its first split."""

    model: Any
    evaluator: Evaluator
    target: int
    train: Array
    validation: Array
    loss: float
    n_penalties: int
    spread: float

    @property
    def is_single(self) -> bool:
        return self.evaluator.problem.splits.n_losses == 1

    @property
    def leaks(self) -> bool:
        splits = self.evaluator.problem.splits
        return not splits.leave_one_out and any(np.isin(v, t).any() for t, v in splits.pairs())

    @property
    def is_weighted(self) -> bool:
        return bool(np.ptp(self.evaluator.problem.data.weights) > 0)

    @property
    def tunes_ratio(self) -> bool:
        """Whether the validation rows also chose between several L1 shares."""
        return np.size(getattr(self.model, "l1_ratio", 0)) > 1

    @cached_property
    def dependence(self) -> str | None:
        """The sign, if there is one, that the rows are not independent."""
        model, problem = self.model, self.evaluator.problem
        if model.has_row_groups_:
            return "the fit had row groups"
        if not (self.is_single or problem.splits.leave_one_out or self.leaks):
            pairs = problem.splits.pairs()
            if time_gap(pairs) is not None or move_forward(pairs):
                return "the splits are in time order"
        if model.rows_correlated_:
            return "the fit found neighbouring rows correlated"
        # One split of the first rows from the last may or may not be a forecast, so ask the data.
        if self.is_single and self._has_correlated_residuals():
            return "the residuals of neighbouring rows are correlated"
        return None

    def _has_correlated_residuals(self) -> bool:
        evaluator, targets = self.evaluator, np.array([self.target])
        data, lambdas = evaluator.problem.data, np.atleast_2d(self.model.lambdas_)[targets]
        eta = row_fits.predictions(evaluator, lambdas, targets, slice(None), evaluator.folds)[0]
        return follow_neighbours((data.y[:, targets] - eta)[data.weights > 0, 0])


def _read_fit(model: Any, evaluator: Evaluator, target: int) -> _Fit:
    train, validation = evaluator.problem.splits.pairs()[0]
    loss = evaluator.losses(
        np.atleast_2d(model.lambdas_)[[target]], np.array([target])
    ).values.mean()
    low, high = model.lambda_range_
    count = len(np.unique(model.ties_[high > low]))
    spread = float(np.broadcast_to(model.spread_, evaluator.problem.data.n_targets)[target])
    count = min(count, 1) if spread == 0 else count
    return _Fit(model, evaluator, target, train, validation, float(loss), count, spread)


def _why_no_certificate(fit: _Fit) -> str | None:
    needs = {
        "one split, such as cv=0.3": not fit.is_single,
        "a grid": fit.model.grid is None,
        "unweighted rows": fit.is_weighted,
        f"independent rows, but {fit.dependence}": fit.dependence is not None,
        "one l1_ratio": fit.tunes_ratio,
        'rule="min", since "1se" leaves the grid': fit.model.rule != "min",
        "distinct validation rows that are not trained on": fit.leaks
        or len(np.unique(fit.validation)) < len(fit.validation),
    }
    return "; ".join(need for need, missing in needs.items() if missing) or None


def _certificate(fit: _Fit, noise_std: float | None, confidence: float) -> float:
    evaluator = fit.evaluator
    grid, losses = candidates_of(fit.model.cv_results_, fit.target)
    grid = grid[np.isfinite(losses)]
    require_memory(24.0 * len(grid) * len(fit.validation), "the grid's predictions")
    chosen = int((grid == np.atleast_2d(fit.model.lambdas_)[fit.target]).all(axis=1).argmax())
    predictions = row_fits.predictions(
        evaluator, grid, np.array([fit.target]), fit.validation, evaluator.folds
    )[..., 0]
    y = evaluator.problem.data.y[fit.validation, fit.target]
    return bounds.grid_certificate(predictions, y, chosen, noise_std, confidence)


def _lipschitz(fit: _Fit, lambda_min: float) -> Array | None:
    """Assumption 1's C at the first split's validation rows, or None if it is too much work."""
    problem = fit.evaluator.problem
    data, design = problem.data, problem.design
    size = design.n_unpenalized + float(design.sizes.sum())
    if data.n_rows * size * max(min(data.n_rows, size), 500) > _MOST_FLOPS:
        return None
    if lambda_min == 0:
        return np.array([np.inf])
    weights = data.weights * np.bincount(fit.train, minlength=data.n_rows)
    new = replace(data.table, values=data.table.values[fit.validation])
    return factor_on(fit.model, problem, weights, new, lambda_min)[:, fit.target] / lambda_min


def _rate(fit: _Fit, noise_std: float | None) -> tuple[float, str]:
    """The remainder, worked out in units of the noise, and what stood in for the unknowns."""
    variance = noise_std**2 if noise_std else fit.loss
    if fit.n_penalties == 0 or variance <= 0:
        return 0.0, "No penalty is free, or the fit is exact."
    data, splits = fit.evaluator.problem.data, fit.evaluator.problem.splits
    low, high = fit.model.lambda_range_
    width, n = float(high.max() - low.min()), data.sample_size()
    factors = _lipschitz(fit, float(low.min()))
    note = "The validation loss stands in for the unknown " + (
        "oracle risk." if fit.is_single else "K₀."
    )
    if factors is None:
        factors = np.array([n])
        note += " The design is large, so n stands in for the Lipschitz factor."
    elif not np.isfinite(factors).all():
        return np.inf, "This range of penalties has no finite Lipschitz factor (Assumption 1)."
    factors = factors / np.sqrt(variance)
    if fit.is_single:
        remainder = bounds.split_remainder(
            fit.n_penalties,
            data.sample_size(fit.validation),
            n=n,
            lipschitz=float(np.sqrt(np.mean(factors**2))),
            width=width,
            oracle_risk=max(fit.loss / variance - bool(noise_std), 0),
        )
    else:
        sizes = [1] if splits.leave_one_out else [data.sample_size(v) for _, v in splits.pairs()]
        remainder = bounds.cv_remainder(
            fit.n_penalties,
            max(min(sizes), 2),
            n=n,
            width=width,
            sigma0=bounds.orlicz_norm(factors),
            k0=fit.loss / variance,
        )
    return variance * remainder, note


def _unmet(fit: _Fit) -> list[str]:
    model, evaluator, splits = fit.model, fit.evaluator, fit.evaluator.problem.splits
    pooled = 0 < fit.spread < np.inf and len(np.unique(model.ties_)) > 1
    partition = splits.leave_one_out or all(
        len(t) + len(v) == evaluator.problem.data.n_rows for t, v in splits.pairs()
    )
    minimiser = "the theorems and the estimate cover only the minimiser of the validation loss"
    clipping = "; max_coef clips them, as Example 4 does" * hasattr(model, "max_coef")
    faults = {
        f"The penalties are pooled (spread {fit.spread:.3g}), and {minimiser}. "
        "Use tuning_cost to measure this fit.": pooled,
        f"The criterion draws on REML, and {minimiser}. Use tuning_cost.": model.reml_share_ > 0,
        f'rule="1se" moved the penalties, and {minimiser}.': model.rule != "min",
        f"The targets share their penalties, and {minimiser} of one target.": (
            model.shared_penalties and evaluator.problem.data.n_targets > 1
        ),
        'The final model is refitted on all rows; final="average" gives the one covered.': (
            model.final != "average"
        ),
        "The rows are weighted, and the theorems take them to count equally.": fit.is_weighted,
        f"All three statements take the rows to be independent, but {fit.dependence}. "
        "Use tuning_cost.": fit.dependence is not None,
        "l1_ratio was tuned too, which the theorems do not count.": fit.tunes_ratio,
        "Some validation rows are also trained on.": fit.leaks,
        "Leave-one-out has one row a fold, so Theorem 2's rate does not fall with n.": (
            splits.leave_one_out
        ),
        "The splits are not K folds of the rows, as Theorem 2 takes them to be.": (
            not fit.is_single
            and not (partition and splits.validated(evaluator.problem.data.n_rows).all())
        ),
        f"The coefficients are not bounded, as Theorem 2 needs (S1.27){clipping}.": (
            not fit.is_single and evaluator.problem.settings.max_coef == np.inf
        ),
        "The data are wide, where tuning can cost far more than the estimate. Use tuning_cost.": (
            evaluator.problem.is_wide
        ),
    }
    return [fault for fault, holds in faults.items() if holds]


def oracle_bound(
    fitted: Any,
    X: Any,
    y: Any,
    confidence: float = 0.95,
    noise_std: float | None = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    target: int | None = None,
) -> OracleBound:
    """Report how far a tuned Gaussian model may be from the one with the best penalties.

    The report keeps a guarantee, an estimate and a rate apart. It says which model they cover,
    and which assumptions the fit does not meet.

    Parameters
    ----------
    fitted : fitted MultiGroupRidgeCV, MultiGroupElasticNetCV or AdditiveSplineCV
    X, y, sample_weight, offset
        Those of the fit. Other data are refused.
    confidence : float
        That of the certificate.
    noise_std : float, optional
        The noise's standard deviation, if it is known.
    target : int, optional
        For a 2-D y: the column to report on.

    Returns
    -------
    OracleBound

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> import multipen as mp
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = mp.MultiGroupRidgeCV(feature_groups=[0] * 4 + [1] * 6, cv=0.3, grid=6).fit(X, y)
    >>> mp.oracle_bound(model, X, y).certificate > 0
    True
    """
    wanted = "a tuned estimator, such as MultiGroupRidgeCV"
    require(isinstance(fitted, Tuned), "fitted", type(fitted).__name__, wanted)
    require_gaussian("fitted", fitted, X)
    check_confidence(confidence)
    check_noise(noise_std)
    evaluator = fitted_evaluator(fitted, X, y, sample_weight, offset)
    data = evaluator.problem.data
    target = 0 if target is None and data.n_targets == 1 else target
    usable = is_integer(target) and target in range(data.n_targets)
    require(usable, "target", target, f"a column of y, from 0 to {data.n_targets - 1}")
    fit = _read_fit(fitted, evaluator, target or 0)

    missing = _why_no_certificate(fit)
    certificate = None if missing else _certificate(fit, noise_std, confidence)
    n_validated = evaluator.n_validated
    variance = fit.loss if noise_std is None else noise_std**2
    estimate = bounds.expected_excess(variance, fit.n_penalties, n_validated)
    rate, stand_ins = _rate(fit, noise_std)
    unmet = _unmet(fit)
    covered = "the fit to the training part" if fit.is_single else "the mean of the fold models"
    columns: dict[str, list[Any]] = {
        "statement": ["certificate", "expected excess", "rate"],
        "value": [np.nan if certificate is None else certificate, estimate, rate],
        "kind": [f"{100 * confidence:g}% guarantee", "estimate", "unknown constant"],
        "covers": [
            "not available" if missing else covered,
            covered if fit.is_single else "the fold models, at one common choice",
            covered,
        ],
    }
    notes = [
        f"Certificate: it needs {missing}."
        if missing
        else "Certificate: the excess over the grid's best candidate, at the validation rows, if "
        "the noise is independent and Gaussian. "
        f"σ is {'estimated' if noise_std is None else 'given'}.",
        "Expected excess: σ² J / n, for the plain minimiser of the validation loss on tall data.",
        f"Rate: Theorem {1 if fit.is_single else 2} with its constants set to 1, which is not a "
        f"bound. It assumes independent rows and a global minimum. {stand_ins}",
        *(f"Not met: {fault}" for fault in unmet),
    ]
    title = (
        f"Excess risk of {type(fitted).__name__}: J = {fit.n_penalties}, "
        f"{n_validated:.10g} validation rows, validation MSE {fit.loss:.4g}"
    )
    return OracleBound(
        title, columns, notes, certificate, estimate, rate, confidence, fit.n_penalties, unmet
    )
