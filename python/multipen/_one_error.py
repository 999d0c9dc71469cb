"""The one-standard-error rule."""

import math
from dataclasses import replace

import numpy as np

from multipen import _chunked
from multipen._choice import Options, Tuning
from multipen._engine import Engine
from multipen._family import unit_deviance
from multipen._native import Array
from multipen._table import is_chunked


def _standard_error(engine: Engine, lambdas: Array, targets: Array) -> float:
    """That of the mean loss: between folds, or between the rows of a single split."""
    if engine.splits.n_losses > 1:
        losses = engine.losses(lambdas[None], targets)[0].mean(axis=1)
        return float(losses.std(ddof=1) / np.sqrt(len(losses)))
    data = engine.data
    if is_chunked(data.table.values):
        raise _chunked.refuse('rule="1se" with a single split')
    rows = engine.splits.pairs()[0][1]
    eta = engine.predictions(lambdas[None], targets, 0, rows)[0]
    losses = unit_deviance(data.family, data.y[rows][:, targets], eta).mean(axis=1)
    deviations = losses - np.average(losses, weights=data.weights[rows])
    variance = np.average(deviations**2, weights=data.weights[rows])
    return float(np.sqrt(variance / max(data.sample_size(rows) - 1, 1)))


def one_standard_error(engine: Engine, tuning: Tuning, ceiling: Array, options: Options) -> Tuning:
    """Moves to the largest multiple of the penalties that is within a standard error."""
    lambdas, losses = tuning.lambdas.copy(), tuning.losses.copy()
    candidates, fold_losses = [tuning.candidates], [tuning.fold_losses]
    for targets in [engine.targets] if options.shared else engine.targets[:, None]:
        best = lambdas[targets[0]].copy()
        bound = losses[targets].mean() + _standard_error(engine, best, targets)
        room = np.log(ceiling[best > 0] / best[best > 0])
        # A user's range holds for every group; the default one ends where a group is off.
        reach = np.max if options.lambda_range is None else np.min
        start, stop = 0.0, float(reach(room)) if room.size else 0.0
        for step in (0.5, 1 / 32) if stop > 0 else ():
            count = math.ceil((stop - start) / step)
            shifts = np.minimum(start + step * np.arange(1, count + 1), stop)
            points = best * np.exp(shifts)[:, None]
            tried = np.full((count, *tuning.fold_losses.shape[1:]), np.nan)
            tried[..., targets] = engine.losses(points, targets)
            candidates.append(points)
            fold_losses.append(tried)
            means = tried[..., targets].mean(axis=1)
            last = np.flatnonzero(means.mean(axis=1) <= bound).max(initial=-1)
            if last >= 0:
                lambdas[targets], losses[targets], start = points[last], means[last], shifts[last]
            if last == count - 1:
                break
            stop = shifts[last + 1]
    limits = (lambdas >= tuning.high).astype(int) - (lambdas <= tuning.low)
    tried_all = {"candidates": np.vstack(candidates), "fold_losses": np.vstack(fold_losses)}
    return replace(tuning, lambdas=lambdas, losses=losses, limits=limits, **tried_all)
