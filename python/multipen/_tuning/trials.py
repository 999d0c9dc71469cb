"""The record of the candidates that were tried."""

from typing import NamedTuple

import numpy as np

from multipen._backend.evaluator import Evaluator, Evidence
from multipen._backend.status import Status
from multipen._runtime.native import Array


class Batch(NamedTuple):
    """Some candidates, with their held-out losses by candidate, fold and target."""

    lambdas: Array
    targets: Array
    losses: Array


class Trials:
    """Evaluates candidates for a selector, and keeps their losses and the solvers' status."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.batches: list[Batch] = []
        self.status = Status()
        self._known: dict[tuple[bytes, int], Array] = {}
        self._last: tuple[tuple[bytes, bytes, int], Evidence] | None = None

    def record(self, lambdas: Array, targets: Array, losses: Array) -> None:
        """Adds the candidates that are new to a target."""
        for point, by_fold in zip(lambdas, losses, strict=True):
            key = point.tobytes()
            is_new = [(key, target) not in self._known for target in targets.tolist()]
            self._known.update(zip(((key, t) for t in targets.tolist()), by_fold.T, strict=True))
            if any(is_new):
                self.batches.append(Batch(point[None], targets[is_new], by_fold[None, :, is_new]))

    def losses(self, lambdas: Array, targets: Array) -> Array:
        values, status = self.evaluator.losses(lambdas, targets)
        self.status |= status
        self.record(lambdas, targets, values)
        return values

    def evidence(self, lambdas: Array, targets: Array, order: int) -> Evidence:
        """The last answer is kept, since a criterion starts where its guide ended."""
        key = lambdas.tobytes(), targets.tobytes(), order
        if self._last is None or self._last[0] != key:
            self._last = key, self.evaluator.evidence(lambdas, targets, order)
            self.status |= self._last[1].status
        return self._last[1]

    def mean_losses(self, lambdas: Array, targets: Array) -> Array:
        """Each target's mean loss at one candidate, from the record if it is there."""
        key = lambdas.tobytes()
        if missing := [t for t in targets.tolist() if (key, t) not in self._known]:
            self.losses(lambdas[None], np.array(missing))
        return np.array([self._known[key, t].mean() for t in targets.tolist()])


def common_results(batches: list[Batch]) -> dict[str, Array]:
    """The table of candidates that every target tried: losses have a last axis of targets."""
    if len(batches) == 1:
        return {"lambdas": batches[0].lambdas, "fold_losses": batches[0].losses}
    return {
        "lambdas": np.concatenate([batch.lambdas for batch in batches]),
        "fold_losses": np.concatenate([batch.losses for batch in batches]),
    }


def separate_results(batches: list[Batch]) -> dict[str, Array]:
    """The table with a row for each pair of a candidate and a target that tried it."""
    lambdas = [np.repeat(batch.lambdas, len(batch.targets), axis=0) for batch in batches]
    losses = [batch.losses.swapaxes(1, 2).reshape(-1, batch.losses.shape[1]) for batch in batches]
    return {
        "target": np.concatenate([np.tile(batch.targets, len(batch.lambdas)) for batch in batches]),
        "lambdas": np.concatenate(lambdas),
        "fold_losses": np.concatenate(losses),
    }


def candidates_of(results: dict[str, Array], target: int) -> tuple[Array, Array]:
    """From a fitted `cv_results_`: the candidates that a target tried, and their mean losses."""
    lambdas, losses = results["lambdas"], results["mean_loss"]
    if losses.ndim == 2:
        losses = losses[:, target]
    tried = results["target"] == target if "target" in results else ~np.isnan(losses)
    return lambdas[tried], losses[tried]
