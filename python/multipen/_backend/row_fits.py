"""What an evaluator's fits give on the rows: predictions, their losses and their parts."""

from typing import Any

import numpy as np

from multipen._backend.evaluator import Evaluator
from multipen._input import chunks
from multipen._input.table import is_chunked
from multipen._runtime.native import Array

# Predictions are made for this many numbers at a time, which is 64 MB.
_BATCH_ENTRIES = 2**23


def predictions(
    evaluator: Evaluator, lambdas: Array, targets: Array, rows: Any, splits: Array | None = None
) -> Array:
    """The linear predictor of `Evaluator.fits`, by candidate, row and target."""
    entries = evaluator.problem.data.n_rows + 2 * int(evaluator.problem.design.sizes.sum())
    size = max(1, _BATCH_ENTRIES // len(targets) // entries)
    batches = (lambdas[first : first + size] for first in range(0, len(lambdas), size))
    fits = (evaluator.fits(batch, targets, splits).theta for batch in batches)
    return np.concatenate([_linear_predictor(evaluator, theta, targets, rows) for theta in fits])


def _linear_predictor(evaluator: Evaluator, theta: Array, targets: Array, rows: Any) -> Array:
    design, data = evaluator.problem.design, evaluator.problem.data
    values = design.times(theta.reshape(-1, theta.shape[-1]).T, evaluator.threads)[rows]
    eta = values.reshape(len(values), -1, theta.shape[1]).swapaxes(0, 1)
    if data.offset is not None:
        eta += np.broadcast_to(data.offset, (data.n_rows, data.n_targets))[rows][:, targets]
    return np.asarray(eta)


def row_losses(evaluator: Evaluator, lambdas: Array, targets: Array) -> Array:
    """With a single split: the targets' mean loss, by candidate and held-out row."""
    data, (train, held) = evaluator.problem.data, evaluator.problem.splits.pairs()[0]
    y = data.y[:, targets] if data.is_2d else data.y
    by_target = (
        evaluator.family.held_out_deviances(y, data.weights, eta.__getitem__, train, held)
        for eta in predictions(evaluator, lambdas, targets, slice(None), evaluator.folds)
    )
    return np.array([losses.mean(axis=1) for losses in by_target])


def standard_error(evaluator: Evaluator, lambdas: Array, targets: Array) -> float:
    """That of the targets' mean held-out loss: between folds, or between one split's rows."""
    if evaluator.n_losses > 1:
        losses = evaluator.losses(lambdas[None], targets).values[0].mean(axis=1)
        return float(losses.std(ddof=1) / np.sqrt(len(losses)))
    data = evaluator.problem.data
    if is_chunked(data.table.values):
        raise chunks.refuse('rule="1se" with a single split')
    rows = evaluator.problem.splits.pairs()[0][1]
    losses = row_losses(evaluator, lambdas[None], targets)[0]
    deviations = losses - np.average(losses, weights=data.weights[rows])
    variance = np.average(deviations**2, weights=data.weights[rows])
    return float(np.sqrt(variance / max(data.sample_size(rows) - 1, 1)))


def own_fits(evaluator: Evaluator, lambdas: Array, targets: Array) -> Array:
    """The coefficients of each target, at its own row of `lambdas`. Targets are in order."""
    order, parts = zip(*evaluator.target_fits(lambdas, targets, None), strict=True)
    theta = np.concatenate([fits.theta[0] for fits in parts])
    return theta[np.argsort(np.concatenate(order))] if len(order) > 1 else theta


def fitted(evaluator: Evaluator, lambdas: Array, targets: Array) -> Array:
    """The linear predictor of `own_fits`, by row and target."""
    theta = own_fits(evaluator, lambdas, targets)
    return np.asarray(_linear_predictor(evaluator, theta[None], targets, slice(None))[0])


def signal_parts(evaluator: Evaluator, theta: Array) -> Array:
    """The covariance of each column's part with the whole fit, for each target in `theta`."""
    design, weights = evaluator.problem.design, evaluator.problem.data.weights
    columns = theta[:, : design.n_columns]
    if evaluator.has_moments and not (design.exact_terms or design.n_levels):
        gram = evaluator.gram()
        products = columns @ gram
        return np.asarray(columns * (products - products[:, :1] * gram[0] * design.intercept))
    eta, shares = design.times(theta.T, evaluator.threads), weights / weights.sum()
    centred = shares[:, None] * (eta - shares @ eta * design.intercept)
    parts = [columns * design.native().transpose_times(centred, evaluator.threads).T]
    start = design.n_columns
    for term in design.exact_terms:
        parts.append(np.sum(theta[:, start + term.knot_of] * centred.T, axis=1, keepdims=True))
        start += 2 * len(term.knots)
    by_row = np.hstack(parts)
    return by_row.sum(axis=0, keepdims=True) if evaluator.family.n_predictors > 1 else by_row
