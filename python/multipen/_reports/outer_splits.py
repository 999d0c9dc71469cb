"""The outer splits of a nested validation, and the model's own splits within each."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, LeaveOneOut, PredefinedSplit, TimeSeriesSplit

from multipen._estimators.base import DEFAULT_FOLDS
from multipen._input.checks import check_count, is_integer, require
from multipen._input.data import Data
from multipen._input.runs import runs_of_rows
from multipen._input.splits import make_splits
from multipen._reports.row_order import Pair, hold_out_runs, move_forward, time_gap
from multipen._runtime.native import Array

_IN_RUNS = "of consecutive rows"


def names_rows(cv: Any) -> bool:
    """Whether the splits are given by row number, and so fit only the whole table."""
    return isinstance(cv, PredefinedSplit) or (isinstance(cv, Iterable) and not isinstance(cv, str))


def is_splitter(cv: Any) -> bool:
    """Whether `cv` draws splits of its own, which may differ each time that it is asked."""
    return hasattr(cv, "split") and not isinstance(cv, str | LeaveOneOut) and not names_rows(cv)


def sorted_pairs(cv: Any, data: Data, seed: Any = None) -> tuple[list[Pair], Array]:
    """The splits, with rows in their own order, and the weight of each in the mean loss.

    They are drawn from copies, so that no random state is used up.
    """
    splits = make_splits(deepcopy(cv) if is_splitter(cv) else cv, data, deepcopy(seed))
    pairs = splits.one_by_one().pairs()
    return [(np.sort(train), test) for train, test in pairs], splits.importance(data.weights)


def _within(pairs: list[Pair], rows: Array) -> list[Pair]:
    """The pairs among `rows`, renumbered, without any that lose a whole side."""
    inside = [[np.flatnonzero(np.isin(rows, side)) for side in pair] for pair in pairs]
    return [(train, test) for train, test in inside if len(train) and len(test)]


@dataclass(frozen=True)
class Fold:
    train: Array
    test: Array
    # The model's own splits of the training rows, if it gives them by row number.
    inner: list[Pair] | None


@dataclass(frozen=True)
class OuterSplits:
    folds: list[Fold]
    # What multiplies each fold's loss in their mean.
    importance: Array
    # How the splits keep the order of the rows, in words; empty if they do not.
    order: str

    def __str__(self) -> str:
        count = len(self.folds)
        return f"{count} outer split{'s' * (count > 1)} {self.order}".strip()


def _in_time_order(cv: Any, n_rows: int, gap: int) -> list[Pair]:
    """A number of forecasts, or one forecast of this share of the rows."""
    if is_integer(cv):
        return list(TimeSeriesSplit(check_count("cv", cv, 2), gap=gap).split(np.empty(n_rows)))
    require(0 < cv < 1, "a fractional cv", cv, "between 0 and 1")
    start = n_rows - int(np.ceil(cv * n_rows))
    return [(np.arange(start - gap), np.arange(start, n_rows))]


def _has_room(own_cv: Any, n_rows: int) -> bool:
    """Whether the model's forecasts fit into this many rows, if they have a set length."""
    if not isinstance(own_cv, TimeSeriesSplit):
        return True
    count = own_cv.get_n_splits()
    length = own_cv.test_size or n_rows // (count + 1)
    return bool(length and n_rows > own_cv.gap + count * length)


def _like(own: list[Pair], own_cv: Any, cv: Any, data: Data) -> Any:
    """Splits for a `cv` that is a number or None, which keep apart what the model's own do."""
    number = DEFAULT_FOLDS if cv is None else cv
    if (gap := time_gap(own)) is not None and (len(own) > 1 or data.groups is None):
        pairs = own if cv is None and len(own) > 1 else _in_time_order(number, data.n_rows, gap)
        return [pair for pair in pairs if _has_room(own_cv, len(pair[0]))] or pairs
    if move_forward(own):
        # Only the splits themselves know which rows are later.
        return [pair for pair in own if not names_rows(own_cv) or _within(own, pair[0])] or own
    if not hold_out_runs(own) or data.groups is not None:
        return number
    if is_integer(number):
        return KFold(check_count("cv", number, 2))
    return _in_time_order(number, data.n_rows, 0)


def outer_splits(cv: Any, own_cv: Any, data: Data, seed: Any) -> OuterSplits:
    """The splits that `cv` stands for, around a model whose own are `own_cv`.

    Shuffled outer folds would let a forecast learn from the future, so None or a number follows
    the order of the model's own splits.
    """
    by_number = names_rows(own_cv)
    own = sorted_pairs(own_cv, data)[0] if by_number or is_splitter(own_cv) else []
    follows = bool(own) and (cv is None or isinstance(cv, Real))
    cv = _like(own, own_cv, cv, data) if follows else DEFAULT_FOLDS if cv is None else cv
    pairs, importance = sorted_pairs(cv, data, seed)
    if any(np.isin(test, train).any() for train, test in pairs):
        raise ValueError("cv must not train on the rows that it holds out")
    forecasts, in_runs = time_gap(pairs) is not None, hold_out_runs(pairs)
    folds = []
    for train, test in pairs:
        inner = _within(own, train) if by_number else None
        if by_number and follows and (forecasts or (in_runs and not inner)):
            # The training rows may miss the model's validation rows, so its splits shrink to fit.
            inner = _within(own, np.linspace(0, data.n_rows - 1, len(train)).round())
        if inner == []:
            raise ValueError(
                "none of the model's own cv splits has training and validation rows inside an "
                "outer training set; give another outer cv"
            )
        folds.append(Fold(train, test, inner))
    in_time = forecasts or move_forward(pairs)
    order = "in time order" if in_time else _IN_RUNS if in_runs else ""
    return OuterSplits(folds, importance, order)


def runs_as_outer_splits(cv: int | None, data: Data) -> OuterSplits:
    """Folds like those that a model takes when it finds its rows correlated."""
    runs = runs_of_rows(DEFAULT_FOLDS if cv is None else check_count("cv", cv, 2), data)
    folds = [Fold(np.sort(train), test, None) for train, test in runs.pairs()]
    return OuterSplits(folds, runs.importance(data.weights), _IN_RUNS)
