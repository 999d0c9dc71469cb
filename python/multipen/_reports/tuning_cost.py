"""Nested cross-validation of one penalty against many."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from multipen._estimators.summary import Summary
from multipen._input.checks import require
from multipen._reports.intervals import NEGLIGIBLE
from multipen._reports.nested import HeldOut, NestedValidation
from multipen._reports.versions import Version
from multipen._runtime.native import Array
from multipen._tuning.space import free_penalties
from multipen.bounds._arguments import check_confidence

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
        A confidence interval for `difference`: that between the fits to these training sets, on
        new rows. Other data may give another, and more so if there is only one outer split.
    verdict : {"many", "one", "unclear"}
        Whether the interval lies below zero, above it, or across it.
    fold_losses : ndarray of shape (rows of the table, outer folds)
    fold_scores : ndarray of that shape, or None
        From `scoring`; higher is better.
    predictions, one_penalty_predictions : ndarray of the shape of y
        Each row's held-out mean, or probability of the second class, as given and with one
        penalty. It is averaged if the row is held out several times, and NaN if never.
    """

    one_penalty_loss: float
    tuned_loss: float
    difference: float
    interval: tuple[float, float]
    verdict: str
    fold_losses: Array
    fold_scores: Array | None
    predictions: Array
    one_penalty_predictions: Array


def _ties_by_name(model: Any, ties: Any, labels: list[Any]) -> dict[str, Array]:
    """For each row of the table, the free penalty of each group."""
    require(labels, "the number of penalized groups", 0, "at least 1")
    wanted = "a list of ties, or a dict of them by name; each has a label for each group"
    require(ties is None or isinstance(ties, Iterable), "ties", ties, wanted)
    if not isinstance(ties, Mapping):
        ties = {f"ties {i + 1}": each for i, each in enumerate([] if ties is None else ties)}
    require(all(isinstance(each, Iterable) for each in ties.values()), "ties", ties, wanted)
    named = {str(name): each for name, each in ties.items()}
    every = {"one penalty": [0] * len(labels), **named, "as given": model.ties}
    unique = len(every) == len(ties) + 2
    require(unique, "the names in ties", list(ties), 'other than "one penalty" and "as given"')
    return {name: free_penalties(each, labels) for name, each in every.items()}


def _score_note(held_out: HeldOut, scores: Array, name: str, confidence: float) -> str:
    change = np.mean(scores[-1] - scores[0])
    note = f"{name}, where higher is better: {change:+.3g} as given"
    if scores.shape[1] == 1:
        return note + "."
    margin = held_out.errors_between_folds(scores).margins(confidence)[-1]
    return f"{note}, from {change - margin:+.3g} to {change + margin:+.3g}."


def _report(
    held_out: HeldOut, ties: dict[str, Array], title: str, confidence: float, scoring: Any
) -> TuningCost:
    losses = held_out.fold_losses()
    notes = [
        f"Differences are from one penalty, with {100 * confidence:g}% intervals for the fits to "
        "these data."
    ]
    if losses.shape[1] > 1:
        errors = held_out.errors_between_folds(losses)
    else:
        errors = held_out.errors_between_rows()
        notes.append(
            "With one split, the intervals and the verdict are conditional on its training rows: "
            "they compare these fits, not the ways of tuning. Several folds come closer to that."
        )
    means, margins = losses.mean(axis=1), errors.margins(confidence)
    differences = means - means[0]
    lower, upper = differences - margins, differences + margins
    floor = NEGLIGIBLE * means[0]
    verdict = "many" if upper[-1] < -floor else "one" if lower[-1] > floor else "unclear"
    columns: dict[str, list[Any]] = {
        "model": list(ties),
        "penalties": [int(each.max()) + 1 for each in ties.values()],
        "inner loss": held_out.by_fold("inner_loss").mean(axis=1).tolist(),
        "held-out loss": means.tolist(),
        "difference": differences.tolist(),
        "lower": lower.tolist(),
        "upper": upper.tolist(),
    }
    scores = None
    if scoring is not None:
        scores, name = held_out.by_fold("score"), scoring if isinstance(scoring, str) else "score"
        columns[name] = scores.mean(axis=1).tolist()
        notes.append(_score_note(held_out, scores, name, confidence))
    return TuningCost(
        title,
        columns,
        [*notes, f"Verdict: {verdict}; {_VERDICTS[verdict]}."],
        one_penalty_loss=float(means[0]),
        tuned_loss=float(means[-1]),
        difference=float(differences[-1]),
        interval=(float(lower[-1]), float(upper[-1])),
        verdict=verdict,
        fold_losses=losses,
        fold_scores=scores,
        predictions=held_out.predictions(-1),
        one_penalty_predictions=held_out.predictions(0),
    )


def tuning_cost(
    model: Any,
    X: Any,
    y: Any,
    cv: Any = None,
    *,
    ties: Any = None,
    scoring: Any = None,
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
    model : tuned multipen estimator, or a Pipeline that ends in one
        Fitted or not; it is left as it is. Each outer fold refits the steps of a Pipeline.
    X, y, sample_weight, offset, groups
        As for `fit`. With a 2-D y, losses are means over the targets.
    cv : int, float, "loo", splitter or list of (train, test) pairs, optional
        The outer splits. The model's own `cv` makes the inner ones. A number gives shuffled
        splits, unless the model's own are in time order, or hold out runs of rows: then these do.
        The default is the model's own splits if they are forecasts, and otherwise 5.
    ties : list or dict, optional
        Further values of the model's `ties` to compare, as a list or by name.
    scoring : str or callable, optional
        A scikit-learn scorer, to report beside the loss.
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
    check_confidence(confidence)
    by_row = {"sample_weight": sample_weight, "offset": offset, "groups": groups}
    nested = NestedValidation("tuning_cost", model, X, y, by_row, cv, random_state)
    labels = nested.problem.design.labels
    by_name = _ties_by_name(nested.model, ties, labels)
    retied = [Version(ties=dict(zip(labels, each, strict=True))) for each in by_name.values()]
    held_out = nested.run([*retied[:-1], Version()], progress, scoring=scoring, predictions=True)
    return _report(held_out, by_name, f"Nested cross-validation of {nested}", confidence, scoring)
