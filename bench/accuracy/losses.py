"""Held-out losses on a problem's outer splits: multipen's, and mgcv's for reference."""

import json
import tempfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.accuracy.problems import NestedProblem
from bench.peers import MGCV
from bench.problem import Array, Problem, save
from bench.worker import Worker

N_KNOTS = 20


def held_out_loss(problem: NestedProblem, test: Array, predicted: Array) -> float:
    """The mean deviance of predicted means. For a simulated additive problem, the excess risk."""
    y = problem.y[test]
    if problem.mean is not None and problem.feature_groups is None:
        y = problem.mean[test]
    if problem.family == "binomial":
        return float(-2 * np.log(np.where(y, predicted, 1 - predicted).clip(1e-15)).mean())
    if problem.family == "poisson":
        return float(2 * (xlogy(y, y / predicted) - y + predicted).mean())
    return float(np.mean((y - predicted) ** 2))


def nested_losses(problem: NestedProblem, model: Any) -> list[float]:
    """Tune the model on each outer training set, and return its loss on each test set."""
    losses = []
    for (train, test), cv in zip(problem.outer, problem.inner, strict=True):
        model.set_params(cv=cv).fit(problem.rows(train), problem.y[train])
        if problem.family == "binomial":
            predicted = model.predict_proba(problem.rows(test))[:, 1]
        else:
            predicted = model.predict(problem.rows(test))
        losses.append(held_out_loss(problem, test, predicted))
    return losses


def linear_logistic_losses(problem: NestedProblem) -> list[float]:
    """The loss of scikit-learn's logistic regression, at its default penalty, on each test set."""
    X = pd.get_dummies(pd.DataFrame(problem.X)).to_numpy(float)
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return [
        held_out_loss(
            problem, test, model.fit(X[train], problem.y[train]).predict_proba(X[test])[:, 1]
        )
        for train, test in problem.outer
    ]


def _coded(X: Any) -> tuple[Array, Array]:
    """X as numbers, and the positions of the columns that are category codes."""
    frame = pd.DataFrame(X)
    labels = frame.select_dtypes("category").columns
    coded = frame.assign(**{name: frame[name].cat.codes for name in labels})
    return coded.to_numpy(float), frame.columns.get_indexer(labels)


def mgcv_losses(problem: NestedProblem, out: Path) -> list[float]:
    """mgcv's REML loss on each outer test set, cached under a checksum of the data and splits."""
    X, categorical = _coded(problem.X)
    parts = [X, problem.y, np.array(N_KNOTS), *(rows for pair in problem.outer for rows in pair)]
    checksum = zlib.crc32(b"".join(part.astype(np.float32).tobytes() for part in parts))
    cache = out / "mgcv" / f"{problem.name}-{checksum:08x}.json"
    if cache.exists():
        return list(json.loads(cache.read_text()))

    # On a Gaussian model bam maximises the same restricted likelihood as gam, in far less time.
    options = {"fitter": "bam" if problem.family == "gaussian" else "gam"}
    losses = []
    with Worker(MGCV, threads=1) as worker, tempfile.TemporaryDirectory() as folder:
        for train, test in problem.outer:
            fold = Problem(
                X[train],
                problem.y[train],
                problem.family,
                n_knots=N_KNOTS,
                categorical=categorical,
                X_new=X[test],
            )
            worker.load(save(Path(folder), vars(fold)))
            worker.call("additive", options)
            losses.append(held_out_loss(problem, test, worker.report()["predictions"]))
    cache.parent.mkdir(parents=True, exist_ok=True)
    cache.write_text(json.dumps(losses))
    return losses
