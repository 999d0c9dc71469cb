"""Training and validation sets, as unions of blocks of rows so that folds can share their sums."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn import model_selection

from multipen._input.checks import (
    check_count,
    check_seed,
    is_integer,
    require,
)
from multipen._input.data import Data
from multipen._input.table import is_chunked
from multipen._runtime.native import Array

# Leave-one-out without a closed form refits the model for each row, up to this many.
MOST_REFITS = 5000


@dataclass(frozen=True)
class Splits:
    """Split k trains on the blocks `train[k]`. The last trains on all rows, and holds none out."""

    blocks: list[Array]
    train: list[Array]
    validation: list[Array]
    # If set, split 0 stands for leaving out each of its rows in turn.
    leave_one_out: bool = False

    @property
    def whole(self) -> int:
        return len(self.train) - 1

    @property
    def n_losses(self) -> int:
        return len(self.blocks[0]) if self.leave_one_out else self.whole

    def rows(self, blocks: Array) -> Array:
        if len(blocks) == 1:
            return self.blocks[int(blocks[0])]
        return np.concatenate([self.blocks[b] for b in blocks] or [_ids()])

    def pairs(self) -> list[tuple[Array, Array]]:
        """The training and validation rows of each split but the last."""
        return [
            (self.rows(self.train[k]), self.rows(self.validation[k])) for k in range(self.whole)
        ]

    def validated(self, n_rows: int) -> Array:
        """A mask of the rows that are ever held out."""
        mask = np.zeros(n_rows, dtype=bool)
        for blocks in self.validation:
            mask[self.rows(blocks)] = True
        return mask

    def importance(self, weights: Array) -> Array:
        """What multiplies each fold's loss in their mean: rows left out singly count by weight."""
        if not self.leave_one_out:
            return np.ones(self.whole)
        return np.asarray(weights[self.blocks[0]] / weights[self.blocks[0]].mean())

    def one_by_one(self) -> "Splits":
        """The same splits, with leave-one-out spelt out as a split for each row."""
        if not self.leave_one_out:
            return self
        rows = self.blocks[0]
        if len(rows) > MOST_REFITS:
            raise ValueError(
                f'cv="loo" would refit this model {len(rows)} times, and the limit is '
                f"{MOST_REFITS}; give a number of folds"
            )
        return _partition(list(rows[:, None]), _ids())


def _ids(*numbers: int) -> Array:
    return np.array(numbers, dtype=np.int64)


def _partition(held_out: list[Array], rest: Array) -> Splits:
    blocks = [*held_out, rest] if len(rest) else held_out
    every = np.arange(len(blocks))
    folds = range(len(held_out))
    train = [every[every != k] for k in folds]
    return Splits(blocks, [*train, every], [*map(_ids, folds), _ids()])


def no_splits(n_rows: int) -> Splits:
    return _partition([], np.arange(n_rows))


def splitter_for(cv: Any, stratified: bool, grouped: bool, random_state: Any) -> Any:
    """The scikit-learn splitter for a number of folds or a validation share."""
    if is_integer(cv):
        kind = ("Stratified" if stratified else "") + ("Group" if grouped else "") + "KFold"
        folds = check_count("cv", cv, 2)
        return getattr(model_selection, kind)(folds, shuffle=True, random_state=random_state)
    require(0 < cv < 1, "a fractional cv", cv, "between 0 and 1")
    kind = ("Group" if grouped else "Stratified" if stratified else "") + "ShuffleSplit"
    return getattr(model_selection, kind)(1, test_size=float(cv), random_state=random_state)


def make_splits(cv: Any, data: Data, random_state: Any) -> Splits:
    check_seed(random_state)
    groups = data.groups
    if groups is not None and is_integer(cv):
        n_groups = groups.max() + 1
        require(cv <= n_groups, "cv", cv, f"at most the number of row groups, {n_groups}")
    if isinstance(cv, model_selection.LeaveOneOut) or (isinstance(cv, str) and cv == "loo"):
        if groups is not None:
            raise ValueError('cv="loo" would split the row groups; use LeaveOneGroupOut()')
        rows = np.flatnonzero(data.weights)
        if len(rows) < 2:
            raise ValueError("leave-one-out needs 2 rows with weight; got n_samples=1")
        return Splits([rows], [_ids(0), _ids(0)], [_ids(0), _ids()], leave_one_out=True)
    if isinstance(cv, Real):
        cv = splitter_for(cv, data.response.balance is not None, groups is not None, random_state)
    usable = hasattr(cv, "split") or isinstance(cv, Iterable)
    wanted = 'a number of folds, a fraction, "loo", a splitter or (train, validation) pairs'
    require(usable and not isinstance(cv, str), "cv", cv, wanted)
    splits = _from_pairs(_pairs(cv, data), data)
    require(splits.whole > 0, "the number of splits in cv", splits.whole, "at least 1")
    return splits


def _pairs(cv: Any, data: Data) -> Iterator[tuple[Array, Array]]:
    x = np.empty((data.n_rows, 0)) if is_chunked(data.table.values) else data.table.values
    y = data.y if data.is_2d else data.y[:, 0]
    try:
        for train, validation in cv.split(x, y, data.groups) if hasattr(cv, "split") else cv:
            yield np.asarray(train), np.asarray(validation)
    except (TypeError, ValueError) as error:
        raise ValueError(f"cv cannot split these rows: {error}") from error


def _check_rows(rows: Array, data: Data, where: str) -> Array:
    if rows.dtype == bool and rows.shape == (data.n_rows,):
        rows = np.flatnonzero(rows)
    if rows.size and (
        rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= data.n_rows
    ):
        raise ValueError(f"cv: {where} must be row numbers from 0 to {data.n_rows - 1}")
    if rows.size == 0 or not data.weights[rows].any():
        raise ValueError(f"cv has an empty fold: {where} has no rows with weight")
    return rows


def _from_pairs(pairs: Iterable[Any], data: Data) -> Splits:
    n_rows = data.n_rows
    held_out: list[Array] = []
    # None where the training rows are all the others.
    trained: list[Array | None] = []
    for k, (train, validation) in enumerate(pairs):
        train = _check_rows(train, data, f"the training set of split {k}")
        validation = _check_rows(validation, data, f"the validation set of split {k}")
        seen = np.zeros(n_rows, dtype=bool)
        seen[train] = seen[validation] = True
        complete = len(train) + len(validation) == n_rows and seen.all()
        held_out.append(np.sort(validation))
        trained.append(None if complete else np.sort(train))
    seen = np.zeros(n_rows, dtype=bool)
    for rows in held_out:
        seen[rows] = True
    if all(rows is None for rows in trained) and seen.sum() == sum(map(len, held_out)):
        return _partition(held_out, np.flatnonzero(~seen))
    every = np.arange(n_rows)
    own = [np.delete(every, v) if t is None else t for t, v in zip(trained, held_out, strict=True)]
    size = len(own)
    train_ids = [_ids(size + k) for k in range(size + 1)]
    return Splits([*held_out, *own, every], train_ids, [*map(_ids, range(size)), _ids()])
