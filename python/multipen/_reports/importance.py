"""Which groups matter: the held-out loss without each one, and with each one alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from multipen._estimators.summary import Summary
from multipen._input.checks import require
from multipen._reports.intervals import NEGLIGIBLE
from multipen._reports.nested import NestedValidation
from multipen._reports.versions import Version
from multipen._runtime.native import Array
from multipen.bounds._arguments import check_confidence


@dataclass(frozen=True, repr=False)
class GroupImportance(Summary):
    """What each group adds to the others, and what it does by itself. Rows are in their order.

    Attributes
    ----------
    groups : list
        The names of the J penalized groups or terms.
    increase : ndarray of shape (J,)
        The held-out MSE, or mean deviance, that dropping the group adds.
    interval : ndarray of shape (J, 2)
        A confidence interval for each increase, given the models that the folds fitted.
    useful : ndarray of shape (J,)
        Whether the interval lies above zero.
    alone : ndarray of shape (J,)
        The held-out loss with no other group.
    loss, null_loss : float
        The held-out loss with all groups, and with none. Unpenalized columns are always in.
    loss_name : str
    """

    groups: list[Any]
    increase: Array
    interval: Array
    useful: Array
    alone: Array
    loss: float
    null_loss: float
    loss_name: str


def _version(kept: frozenset[Any], every: frozenset[Any]) -> Version:
    """A group that only some fold has stays in, unless the version is of one group or of none."""
    return Version(dropped=every - kept) if len(kept) > 1 or kept == every else Version(kept=kept)


def group_importance(
    model: Any,
    X: Any,
    y: Any,
    cv: Any = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    groups: Any = None,
    confidence: float = 0.95,
    random_state: Any = 0,
    progress: bool | str = "auto",
) -> GroupImportance:
    """Measure what each group of features adds to the predictions, by nested cross-validation.

    Each outer fold tunes the model from scratch with all groups, without each one, with each one
    alone and with none: up to 2J + 2 fits. Groups that carry the same information can stand in for
    each other, so each has a small increase, and a low loss alone.

    Parameters
    ----------
    model : tuned multipen estimator, or a Pipeline that ends in one
        Fitted or not; it is left as it is. The groups of an additive model are its penalized terms.
    X, y, sample_weight, offset
        As for `fit`. With a 2-D y, losses are means over the targets.
    groups : array of shape (n,), optional
        Row groups, as for `fit`. They stay whole in every split, and the intervals are over them.
    cv, confidence, random_state, progress
        As for `tuning_cost`.

    Returns
    -------
    GroupImportance

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> import multipen as mp
    >>> model = mp.MultiGroupRidgeCV(feature_groups={"body": range(4), "serum": range(4, 10)})
    >>> result = mp.group_importance(model, *load_diabetes(return_X_y=True))
    >>> result.groups, result.useful.tolist()
    (['body', 'serum'], [True, True])
    """
    check_confidence(confidence)
    by_row = {"sample_weight": sample_weight, "offset": offset, "groups": groups}
    nested = NestedValidation("group_importance", model, X, y, by_row, cv, random_state)
    design = nested.problem.design
    labels = [design.labels[k] for k, needs in enumerate(design.rests_on) if needs == [k]]
    require(labels, "the number of penalized groups", 0, "at least 1")
    every, singles = frozenset(labels), [frozenset([label]) for label in labels]
    # With few groups some of these are the same, and are fitted once.
    subsets = list(dict.fromkeys([every, frozenset(), *singles, *(every - s for s in singles)]))
    held_out = nested.run([_version(subset, every) for subset in subsets], progress)

    losses = held_out.fold_losses().mean(axis=1)
    without = [subsets.index(every - single) for single in singles]
    alone = losses[[subsets.index(single) for single in singles]]
    increase = losses[without] - losses[0]
    margins = held_out.errors_between_rows().margins(confidence)[without]
    lower, upper = increase - margins, increase + margins
    floor = NEGLIGIBLE * losses[0]
    verdicts = np.select([lower > floor, upper < -floor], ["useful", "harmful"], "unclear")
    columns: dict[str, list[Any]] = {
        "group": [str(label) for label in labels],
        "increase": increase.tolist(),
        "lower": lower.tolist(),
        "upper": upper.tolist(),
        "verdict": verdicts.tolist(),
        "alone": alone.tolist(),
    }
    measure = nested.problem.family.loss_name
    notes = [
        f"Held-out {measure}: {losses[0]:.4g} with all groups, and {losses[1]:.4g} with none.",
        f"increase: what dropping the group and tuning again adds, with a {100 * confidence:g}% "
        f"interval over {held_out.units()[1]}.",
        f"alone: the held-out {measure} with no other group.",
    ]
    return GroupImportance(
        f"Group importance for {nested}",
        columns,
        notes,
        groups=labels,
        increase=increase,
        interval=np.column_stack([lower, upper]),
        useful=lower > floor,
        alone=alone,
        loss=float(losses[0]),
        null_loss=float(losses[1]),
        loss_name=measure,
    )
