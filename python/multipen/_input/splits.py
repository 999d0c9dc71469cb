"""Training and validation sets, as unions of blocks of rows so that folds can share their sums."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.utils import check_random_state

from multipen._input.checks import (
    check_count,
    check_seed,
    is_integer,
    require,
)
from multipen._input.data import Data
from multipen._input.table import Table, is_chunked
from multipen._runtime.native import Array

# Leave-one-out without a closed form refits the model for each row, up to this many.
MOST_REFITS = 5000
# Beyond this many counted rows, they are shared out in bundles.
_MOST_COUNTED_ROWS = 2_000_000


@dataclass(frozen=True)
class Splits:
    """Split k trains on the blocks `train[k]`. The last trains on all rows, and holds none out."""

    blocks: list[Array]
    train: list[Array]
    validation: list[Array]
    # If set, split 0 stands for leaving out each of its rows in turn.
    leave_one_out: bool = False
    # For each block, the part of each row's weight that it holds, if rows are shared out. With
    # `leave_one_out` it is the part that is left out at a time.
    portions: list[Array] | None = None

    @property
    def whole(self) -> int:
        return len(self.train) - 1

    @property
    def n_losses(self) -> int:
        return len(self.blocks[0]) if self.leave_one_out else self.whole

    def rows(self, blocks: Any) -> Array:
        if len(blocks) == 1:
            return self.blocks[int(blocks[0])]
        return np.concatenate([self.blocks[b] for b in blocks] or [_ids()])

    def portions_of(self, blocks: Any) -> Array:
        """Those of `rows(blocks)`; empty if the rows are whole."""
        if self.portions is None:
            return np.empty(0)
        return np.concatenate([np.empty(0), *(self.portions[b] for b in blocks)])

    def without_scoring(self, unscored: Array) -> "Splits":
        """The same training sets, with the rows of this mask taken out of the validation sets."""
        blocks, train = list(self.blocks), list(self.train)
        portions = None if self.portions is None else list(self.portions)
        for b in np.unique(np.concatenate(self.validation)):
            out = unscored[blocks[b]]
            if out.all() or not out.any():
                continue
            train = [np.r_[ids, len(blocks)] if b in ids else ids for ids in train]
            for lists in filter(None, (blocks, portions)):
                lists.append(lists[b][out])
                lists[b] = lists[b][~out]
        return replace(self, blocks=blocks, train=train, portions=portions)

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

    def n_validated(self, data: Data) -> float:
        """The number of rows that are ever held out."""
        if self.portions is None or self.leave_one_out or data.frequencies is None:
            return data.sample_size(self.validated(data.n_rows))
        blocks = np.concatenate(self.validation)
        return float(np.ceil(data.frequencies[self.rows(blocks)]) @ self.portions_of(blocks))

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
        if self.portions is not None:
            raise ValueError(
                'with frequency_weights, cv="loo" needs a Gaussian ridge or spline model; '
                "give a number of folds"
            )
        return _partition(list(rows[:, None]), self.rows(self.train[0][1:]))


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
    if is_integer(cv) and groups is not None and data.response.balance is None:
        return from_pairs(_balanced_groups(cv, data, random_state), data)
    if isinstance(cv, Real):
        cv = splitter_for(cv, data.response.balance is not None, groups is not None, random_state)
    usable = hasattr(cv, "split") or isinstance(cv, Iterable)
    wanted = 'a number of folds, a fraction, "loo", a splitter or (train, validation) pairs'
    require(usable and not isinstance(cv, str), "cv", cv, wanted)
    with warnings.catch_warnings():
        # A class, or the events, may have fewer rows than there are folds.
        warnings.filterwarnings("ignore", "The least populated class")
        splits = from_pairs(_pairs(cv, data), data)
    require(splits.whole > 0, "the number of splits in cv", splits.whole, "at least 1")
    if groups is not None and not _blocks_hold_whole_groups(splits, groups):
        _require_whole_groups(splits, groups)
    return splits


def _balanced_groups(n_folds: int, data: Data, random_state: Any) -> Iterator[tuple[Array, Array]]:
    """Whole groups, largest first, each to the fold with the fewest rows. The seed breaks ties."""
    assert data.groups is not None
    labels = check_random_state(random_state).permutation(data.groups.max() + 1)[data.groups]
    splitter = model_selection.GroupKFold(check_count("cv", n_folds, 2))
    yield from splitter.split(labels, groups=labels)


def _blocks_hold_whole_groups(splits: Splits, groups: Array) -> bool:
    rows = np.concatenate(splits.blocks)
    blocks = np.repeat(np.arange(len(splits.blocks)), list(map(len, splits.blocks)))
    block_of_group = np.empty(groups.max() + 1, dtype=np.intp)
    block_of_group[groups[rows]] = blocks
    return bool((block_of_group[groups[rows]] == blocks).all())


def _require_whole_groups(splits: Splits, groups: Array) -> None:
    """A group may be cut only in time order: its training rows before its validation rows."""
    n_groups = groups.max() + 1
    for k in range(splits.whole):
        train, validation = splits.rows(splits.train[k]), splits.rows(splits.validation[k])
        last_trained = np.full(n_groups, -1)
        np.maximum.at(last_trained, groups[train], train)
        if (cut := last_trained[groups[validation]] >= validation).any():
            raise ValueError(
                f"split {k} of cv trains on some rows of one of the groups and holds out others, "
                f"such as row {validation[cut.argmax()]}; give a number of folds or a splitter "
                "such as GroupKFold, or leave groups out"
            )


def split_counted_rows(cv: Any, data: Data, random_state: Any) -> Splits:
    """As `make_splits`, but a number or "loo" splits the rows that the frequencies count."""
    if data.frequencies is None or data.groups is not None:
        return make_splits(cv, data, random_state)
    if not isinstance(cv, Real):
        splits = make_splits(cv, data, random_state)
        if not splits.leave_one_out:
            return splits
        return replace(splits, portions=[1 / np.ceil(data.frequencies[splits.blocks[0]])])
    unit = max(1, data.frequencies.sum() / max(_MOST_COUNTED_ROWS, data.n_rows))
    counts = np.ceil(data.frequencies / unit).astype(np.int64)
    sources = np.repeat(np.arange(data.n_rows), counts)
    repeated = replace(data.of_rows(sources), table=Table(np.empty((len(sources), 0)), None, {}))
    splits = make_splits(cv, repeated, random_state)
    shared = [np.unique(sources[block], return_counts=True) for block in splits.blocks]
    portions = [held / counts[rows] for rows, held in shared]
    return replace(splits, blocks=[rows for rows, _ in shared], portions=portions)


def _pairs(cv: Any, data: Data) -> Iterator[tuple[Array, Array]]:
    x = np.empty((data.n_rows, 0)) if is_chunked(data.table.values) else data.table.values
    y = data.y if data.is_2d else data.response.outcomes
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


def from_pairs(pairs: Iterable[Any], data: Data) -> Splits:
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
