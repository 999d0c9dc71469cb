"""Nested validation: each outer fold tunes several versions of a model, and scores them."""

from collections.abc import Iterator
from contextlib import nullcontext
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context, get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_random_state, indexable

from multipen._backend.problem import Problem
from multipen._estimators.tuned import Tuned
from multipen._estimators.tuned_linear import TunedLinear
from multipen._input import chunks
from multipen._input.checks import check_choice, check_seed, is_integer
from multipen._input.frames import require_same_order
from multipen._input.table import is_chunked
from multipen._reports import intervals, pipelines
from multipen._reports.outer_splits import (
    Fold,
    OuterSplits,
    is_splitter,
    names_rows,
    outer_splits,
    runs_as_outer_splits,
    sorted_pairs,
)
from multipen._reports.remote_warnings import Caught, catching, warn_again
from multipen._reports.scoring import read_scoring, score
from multipen._reports.versions import Version, take_columns
from multipen._runtime import cluster
from multipen._runtime.native import Array
from multipen._runtime.progress import Progress


@dataclass(frozen=True)
class _Job:
    """What every outer fold needs."""

    steps: list[Pipeline]
    model: Any
    versions: list[Version]
    X: Any
    y: Array
    by_row: dict[str, Array]  # the further arguments of `fit`
    response: Array
    weights: Array  # with any class weights
    scorer: Any
    keeps_predictions: bool
    config: dict[str, Any]  # scikit-learn's, which workers do not inherit
    is_remote: bool


class Outcome(NamedTuple):
    """Of one version in one outer fold."""

    inner_loss: float
    row_losses: Array
    score: float
    predictions: Array | None


def _outcomes(job: _Job, fold: Fold) -> Iterator[Outcome]:
    known, new = (
        {name: values[rows] for name, values in job.by_row.items()}
        for rows in (fold.train, fold.test)
    )
    y = job.y[fold.train]
    steps, X = pipelines.refit(job.steps, _safe_indexing(job.X, fold.train), y, known)
    X_test = pipelines.transform(steps, _safe_indexing(job.X, fold.test))
    base = copy(job.model)
    problem = base._problem(X, y, *map(known.get, ("sample_weight", "offset", "groups")))
    if fold.inner is not None:
        base.cv = fold.inner
    elif is_splitter(base.cv):
        base.cv = sorted_pairs(base.cv, problem.data)[0]
    for version in job.versions:
        model, columns = version.build(base, problem)
        model.random_state = deepcopy(base.random_state)
        model.fit(take_columns(X, problem.data.table, columns), y, **known)
        rows = take_columns(X_test, problem.data.table, columns)
        eta = model._eta(rows, new.get("offset"))

        def predict(
            which: Array, model: Any = model, eta: Array = eta, columns: Any = columns
        ) -> Array:
            """A Cox model is scored against its training rows, so it asks for those too."""
            if len(which) > len(eta):
                trained = take_columns(X, problem.data.table, columns)
                eta = np.r_[model._eta(trained, known.get("offset")), eta]
            return eta.reshape(len(eta), -1)

        losses = problem.family.held_out_deviances(
            job.response, job.weights, predict, fold.train, fold.test
        )
        yield Outcome(
            float(np.mean(model.cv_loss_)),
            # A row of no weight may have no exposure, and then no loss either.
            np.where(new.get("sample_weight", 1) > 0, losses.mean(axis=1), 0),
            score(job.scorer, model, rows, job.y[fold.test], new) if job.scorer else np.nan,
            problem.family.link.mean(eta) if job.keeps_predictions else None,
        )


def _run_fold(job: _Job, fold: Fold) -> tuple[list[Outcome], list[Caught]]:
    catcher: Any = catching() if job.is_remote else nullcontext([])
    with config_context(**job.config), catcher as caught:
        try:
            return list(_outcomes(job, fold)), caught
        except ValueError as error:
            error.add_note(f"This was in an outer split that trains on {len(fold.train)} rows.")
            raise


@dataclass(frozen=True)
class HeldOut:
    """What the versions did on the rows that they had not seen."""

    problem: Problem
    splits: OuterSplits
    outcomes: list[list[Outcome]]  # by fold and version

    def by_fold(self, field: str) -> Array:
        """A number of the `Outcome`, by version and fold."""
        return np.array([[getattr(each, field) for each in fold] for fold in self.outcomes]).T

    def _row_losses(self) -> list[Array]:
        return [np.array([each.row_losses for each in fold]) for fold in self.outcomes]

    def _row_shares(self) -> list[Array]:
        """What multiplies each held-out row's loss in the loss of its fold."""
        weights = [self.problem.data.weights[fold.test] for fold in self.splits.folds]
        return [w / w.sum() * k for w, k in zip(weights, self.splits.importance, strict=True)]

    def fold_losses(self) -> Array:
        """By version and fold."""
        by_fold = zip(self._row_losses(), self._row_shares(), strict=True)
        return np.column_stack([np.sum(losses * shares, axis=1) for losses, shares in by_fold])

    def predictions(self, version: int) -> Array:
        """Each row's mean prediction over the folds that hold it out; NaN if none does."""
        parts = np.concatenate([fold[version].predictions for fold in self.outcomes])
        rows, n_rows = self._rows(), self.problem.data.n_rows
        totals = np.zeros((n_rows, *parts.shape[1:]))
        np.add.at(totals, rows, parts)
        counts = np.bincount(rows, minlength=n_rows)
        return np.asarray((totals.T / np.where(counts > 0, counts, np.nan)).T)

    def _rows(self) -> Array:
        return np.concatenate([fold.test for fold in self.splits.folds])

    def errors_between_folds(self, values: Array) -> intervals.StandardErrors:
        """Those of each version's difference from the first, in values by version and fold."""
        trained = sum(len(fold.train) for fold in self.splits.folds)
        return intervals.between_folds(values - values[0], len(self._rows()) / trained)

    def units(self) -> tuple[Array, str]:
        """A label for each held-out row, equal where rows may depend on each other; and a name."""
        rows, groups = self._rows(), self.problem.data.groups
        if groups is not None:
            return groups[rows], "row groups"
        if not self.splits.order:
            return rows, "rows"
        # The usual size of batch means: as many runs as there are rows in each.
        distinct, ranks = np.unique(rows, return_inverse=True)
        return ranks * int(np.ceil(np.sqrt(len(distinct)))) // len(distinct), "runs of rows"

    def errors_between_rows(self) -> intervals.StandardErrors:
        """Those of each version's difference in loss from the first, given the fitted models."""
        losses, shares = np.hstack(self._row_losses()), np.concatenate(self._row_shares())
        return intervals.between_rows(losses - losses[0], shares, self.units()[0])


class NestedValidation:
    """A tuned model, or a Pipeline that ends in one, with checked data and outer splits."""

    def __init__(
        self, name: str, model: Any, X: Any, y: Any, by_row: dict[str, Any], cv: Any, seed: Any
    ) -> None:
        """`by_row` has the `sample_weight`, `offset` and `groups` of `fit`, in that order."""
        self._steps, given = pipelines.take_apart(model, Tuned, pipelines.TUNED)
        if is_chunked(X):
            raise chunks.refuse(name)
        if isinstance(given.cv, Iterator):
            # It can be read only once, so the user's model keeps the same splits as a list.
            given.cv = list(given.cv)
        self.model = type(given)(**given.get_params(deep=False) | {"progress": False})
        check_seed(given.random_state)
        if given.random_state is None:
            self.model.random_state = int(check_random_state(None).randint(2**31 - 1))
        arguments = {key: values for key, values in by_row.items() if values is not None}
        require_same_order(X, y=y, **arguments)
        # This fit of the steps only names the groups and checks the input. No fold sees it.
        table = pipelines.refit(self._steps, X, y, arguments)[1]
        self.problem = self.model._problem(table, y, *by_row.values())
        data = self.problem.data
        follows = isinstance(self.model, TunedLinear) and (cv is None or is_integer(cv))
        if follows and self.model._holds_out_runs(self.problem):
            self.splits = runs_as_outer_splits(cv, data)
        else:
            self.splits = outer_splits(cv, self.model.cv, data, seed)
        for k, fold in enumerate(self.splits.folds):
            self.problem.family.require_fit(
                data, fold.train, f"in the training set of outer split {k}"
            )
        if names_rows(self.model.cv):
            self.model.cv = None
        self._X, self._y = indexable(X)[0], np.asarray(y)
        self._by_row = {
            key: np.asarray(values) if np.ndim(values) else np.full(data.n_rows, values)
            for key, values in arguments.items()
        }

    def __str__(self) -> str:
        return f"{type(self.model).__name__}: {self.problem.family.loss_name}, {self.splits}"

    def run(
        self,
        versions: list[Version],
        progress: bool | str,
        *,
        scoring: Any = None,
        predictions: bool = False,
    ) -> HeldOut:
        """Under a joblib backend that the user sets, the outer folds go to its workers."""
        check_choice("progress", progress, ("auto", True, False))
        job = _Job(
            steps=self._steps,
            model=self.model,
            versions=versions,
            X=self._X,
            y=self._y,
            by_row=self._by_row,
            response=self.problem.data.y,
            weights=self.problem.data.weights,
            scorer=read_scoring(scoring, self.model),
            keeps_predictions=predictions,
            config=get_config(),
            is_remote=cluster.worker_count() > 0,
        )
        folds, outcomes, caught = self.splits.folds, {}, []
        with Progress(progress, "folds", len(folds)) as bar:
            for k, (found, raised) in cluster.distribute(_run_fold, job, folds):
                outcomes[k] = found
                caught += raised
                bar.advance()
        warn_again(caught)
        return HeldOut(self.problem, self.splits, [outcomes[k] for k in range(len(folds))])
