"""Nested cross-validation of one penalty against many."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import _safe_indexing

from multipen._estimators.summary import Summary
from multipen._estimators.tuned import Tuned
from multipen._input import chunks
from multipen._input.checks import check_choice, is_integer, require
from multipen._input.data import Data
from multipen._input.splits import make_splits
from multipen._input.table import is_chunked
from multipen._model.families import Family
from multipen._runtime import cluster
from multipen._runtime.native import Array
from multipen._runtime.progress import Progress
from multipen._tuning.grid import grid_axes
from multipen._tuning.space import free_penalties
from multipen.bounds._arguments import check_confidence

Pair = tuple[Array, Array]

# A difference below this share of the loss is the solvers' rounding, however consistent it is.
_NEGLIGIBLE = 1e-6
_VERDICTS = {
    "many": "the model as given predicts better than one penalty",
    "one": "one penalty predicts better than the model as given",
    "unclear": "these data do not separate the model as given from one penalty",
}


@dataclass(frozen=True, repr=False)
class TuningCost(Summary):
    """A nested comparison. Its rows are one penalty, any further ties, and the model as given.

    Attributes
    ----------
    one_penalty_loss, tuned_loss : float
        The held-out MSE, or mean deviance, with one penalty and as given.
    difference : float
        `tuned_loss` minus `one_penalty_loss`: below zero favours many penalties.
    interval : (float, float)
        A confidence interval for `difference`.
    verdict : {"many", "one", "unclear"}
        Whether the interval lies below zero, above it, or across it.
    fold_losses : ndarray of shape (rows of the table, outer folds)
    """

    one_penalty_loss: float
    tuned_loss: float
    difference: float
    interval: tuple[float, float]
    verdict: str
    fold_losses: Array


@dataclass(frozen=True)
class _Job:
    """What every outer fold needs."""

    models: list[Any]
    X: Any
    y: Array
    by_row: dict[str, Array]  # the further arguments of `fit`
    inner: list[Pair] | None  # the model's own splits, if they name rows
    family: Family
    response: Array


def _retied(model: Any, ties: Any, labels: list[Any]) -> Any:
    """The model with other ties. A free penalty takes all of its groups' grid values."""
    other = copy(model)
    other.ties = free_penalties(ties, labels)
    if model.grid is not None and not is_integer(model.grid):
        before = free_penalties(model.ties, labels)
        axes = grid_axes(model.grid, before, labels)
        other.grid = [
            np.unique(np.concatenate([axes[k] for k in before[other.ties == free]]))
            for free in range(other.ties.max() + 1)
        ]
    return other


def _candidates(model: Any, ties: Any, labels: list[Any]) -> dict[str, Any]:
    require(labels, "the number of penalized groups", 0, "at least 1")
    wanted = "a list of ties, or a dict of them by name; each has a label for each group"
    require(ties is None or isinstance(ties, Iterable), "ties", ties, wanted)
    if not isinstance(ties, Mapping):
        ties = {f"ties {i + 1}": each for i, each in enumerate([] if ties is None else ties)}
    require(all(isinstance(each, Iterable) for each in ties.values()), "ties", ties, wanted)
    named = {str(name): _retied(model, each, labels) for name, each in ties.items()}
    models = {"one penalty": _retied(model, [0] * len(labels), labels), **named, "as given": model}
    unique = len(models) == len(ties) + 2
    require(unique, "the names in ties", list(ties), 'other than "one penalty" and "as given"')
    return models


def _sorted_pairs(cv: Any, data: Data, seed: Any) -> tuple[list[Pair], Array]:
    """The splits, with rows in their own order, and the weight of each in the mean loss."""
    splits = make_splits(cv, data, seed)
    pairs = splits.one_by_one().pairs()
    return [(np.sort(train), test) for train, test in pairs], splits.importance(data.weights)


def _restricted(pairs: list[Pair], rows: Array) -> list[Pair]:
    """The pairs within the sorted `rows`, renumbered, without any that lose a whole side."""
    inside = [[np.searchsorted(rows, side[np.isin(side, rows)]) for side in pair] for pair in pairs]
    kept = [(train, test) for train, test in inside if len(train) and len(test)]
    if not kept:
        raise ValueError(
            "none of the model's own cv splits has training and validation rows inside an outer "
            "training set; give tuning_cost another cv"
        )
    return kept


def _run_fold(job: _Job, pair: Pair) -> tuple[Array, Array]:
    """Each model's inner loss, and its loss at each held-out row."""
    train, test = pair
    X_train, X_test = _safe_indexing(job.X, train), _safe_indexing(job.X, test)
    arguments = {name: values[train] for name, values in job.by_row.items()}
    offset = job.by_row["offset"][test] if "offset" in job.by_row else None
    inner, held_out = [], []
    for model in map(copy, job.models):
        model.progress = False
        if job.inner is not None:
            model.cv = _restricted(job.inner, train)
        model.fit(X_train, job.y[train], **arguments)
        eta = model._eta(X_test, offset).reshape(len(test), -1)
        inner.append(np.mean(model.cv_loss_))
        held_out.append(job.family.deviances(job.response[test], eta).mean(axis=1))
    return np.array(inner), np.array(held_out)


def _error_between_folds(differences: Array, pairs: list[Pair]) -> tuple[Array, int]:
    """Nadeau and Bengio's standard errors, which allow for overlapping training sets."""
    overlap = sum(len(test) for _, test in pairs) / sum(len(train) for train, _ in pairs)
    return np.sqrt(differences.var(axis=1, ddof=1) * (1 / len(pairs) + overlap)), len(pairs) - 1


def _error_between_rows(differences: Array, weights: Array, units: Array) -> tuple[Array, int]:
    """Standard errors from one split, in which rows with the same unit may depend on each other."""
    shares = weights / weights.sum()
    parts = (differences - (differences @ shares)[:, None]) * shares
    codes = np.unique(units, return_inverse=True)[1]
    count = len(np.unique(codes[weights > 0]))
    require(count > 1, "the number of held-out rows, or row groups,", count, "at least 2")
    sums = np.array([np.bincount(codes, part) for part in parts])
    return np.sqrt(np.sum(sums**2, axis=1) * count / (count - 1)), count - 1


def _make_job(models: list[Any], data: Data, X: Any, y: Any, by_row: dict[str, Any]) -> _Job:
    cv, inner = models[0].cv, None
    if isinstance(cv, PredefinedSplit) or (isinstance(cv, Iterable) and not isinstance(cv, str)):
        inner = _sorted_pairs(cv, data, None)[0]
        for model in models:
            model.cv = None
    given = {name: np.asarray(values) for name, values in by_row.items() if values is not None}
    if "sample_weight" in given:
        given["sample_weight"] = np.broadcast_to(given["sample_weight"], data.n_rows)
    table = data.table.values if data.table.names is None else X
    return _Job(models, table, np.asarray(y), given, inner, models[0]._family(), data.y)


def _report(
    models: dict[str, Any], inner: Array, losses: Array, margins: Array, title: str, level: float
) -> TuningCost:
    held_out = losses.mean(axis=1)
    differences = held_out - held_out[0]
    lower, upper = differences - margins, differences + margins
    floor = _NEGLIGIBLE * held_out[0]
    verdict = "many" if upper[-1] < -floor else "one" if lower[-1] > floor else "unclear"
    columns: dict[str, list[Any]] = {
        "model": list(models),
        "penalties": [int(model.ties.max()) + 1 for model in models.values()],
        "inner loss": inner.tolist(),
        "held-out loss": held_out.tolist(),
        "difference": differences.tolist(),
        "lower": lower.tolist(),
        "upper": upper.tolist(),
    }
    notes = [
        f"Differences are from one penalty, with {100 * level:g}% intervals.",
        f"Verdict: {verdict}; {_VERDICTS[verdict]}.",
    ]
    one, tuned, difference = float(held_out[0]), float(held_out[-1]), float(differences[-1])
    interval = (float(lower[-1]), float(upper[-1]))
    return TuningCost(title, columns, notes, one, tuned, difference, interval, verdict, losses)


def tuning_cost(
    model: Any,
    X: Any,
    y: Any,
    cv: Any = 5,
    *,
    ties: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    groups: Any = None,
    confidence: float = 0.95,
    random_state: Any = 0,
    progress: bool | str = "auto",
) -> TuningCost:
    """Compare a tuned model with its one-penalty version, by nested cross-validation.

    Each outer fold tunes both from scratch, and scores them on rows that neither has seen. Under
    a joblib backend that the user sets, the outer folds go to its workers.

    Parameters
    ----------
    model : tuned multipen estimator
        Fitted or not; it is left as it is.
    X, y, sample_weight, offset, groups
        As for `fit`. With a 2-D y, losses are means over the targets.
    cv : int, float, "loo", splitter or list of (train, test) pairs
        The outer splits. The model's own `cv` makes the inner ones.
    ties : list or dict, optional
        Further values of the model's `ties` to compare, as a list or by name.
    confidence : float
        That of the intervals.
    random_state : int
        Shuffles the rows for a numeric `cv`.
    progress : bool or "auto"

    Returns
    -------
    TuningCost

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> import multipen as mp
    >>> model = mp.MultiGroupRidgeCV(feature_groups=[0] * 4 + [1] * 6)
    >>> mp.tuning_cost(model, *load_diabetes(return_X_y=True)).columns["penalties"]
    [1, 2]
    """
    wanted = "a tuned estimator, such as MultiGroupRidgeCV"
    require(isinstance(model, Tuned), "model", type(model).__name__, wanted)
    check_confidence(confidence)
    check_choice("progress", progress, ("auto", True, False))
    if is_chunked(X):
        raise chunks.refuse("tuning_cost")
    problem = model._problem(X, y, sample_weight, offset, groups)
    data, design = problem.data, problem.design
    pairs, shares = _sorted_pairs(cv, data, random_state)
    if any(np.isin(test, train).any() for train, test in pairs):
        raise ValueError("cv must not train on the rows that it holds out")
    given = type(model)(**model.get_params(deep=False))
    models = _candidates(given, ties, design.labels)
    given.ties = free_penalties(model.ties, design.labels)
    by_row = {"sample_weight": sample_weight, "offset": offset, "groups": groups}
    job = _make_job(list(models.values()), data, X, y, by_row)

    inner, losses = np.empty((2, len(models), len(pairs)))
    with Progress(progress, "folds", len(pairs)) as bar:
        for k, (inner_losses, row_losses) in cluster.distribute(_run_fold, job, pairs):
            inner[:, k] = inner_losses
            weights = data.weights[pairs[k][1]]
            losses[:, k] = shares[k] * np.average(row_losses, axis=1, weights=weights)
            bar.advance()
    if len(pairs) > 1:
        errors, freedom = _error_between_folds(losses - losses[0], pairs)
    else:
        units = job.by_row.get("groups", np.arange(data.n_rows))[pairs[0][1]]
        errors, freedom = _error_between_rows(row_losses - row_losses[0], weights, units)
    margins = stdtrit(freedom, (1 + confidence) / 2) * errors
    measure = problem.family.loss_name
    splits = f"{len(pairs)} outer split" + "s" * (len(pairs) > 1)
    title = f"Nested cross-validation of {type(model).__name__}: {measure}, {splits}"
    return _report(models, inner.mean(axis=1), losses, margins, title, confidence)
