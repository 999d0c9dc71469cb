"""multipen's side of each case. A function does the untimed set-up and returns the timed call."""

import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import multipen as mp
from bench.problem import Array
from bench.sweep.inputs import Data, Spec, make

Call = Callable[[], object]
CLASSES = ("binomial", "multinomial")


def penalty(data: Data) -> float:
    """The penalty of single fits: small enough to keep many coefficients."""
    return 0.05 * data.lambda_max


def axis(data: Data, points: int = 50) -> Array:
    """The penalties of paths and grids."""
    return data.lambda_max * np.geomspace(1, 0.02, points)


def _model(spec: Spec, l1_ratio: float, suffix: str = "", **options: Any) -> Any:
    """The estimator that a user would pick. The suffix "CV" makes it a tuned one."""
    if spec.family in CLASSES:
        name, options = "MultiGroupLogistic", options | {"l1_ratio": l1_ratio}
    elif l1_ratio:
        name, options = "MultiGroupElasticNet", options | {"l1_ratio": l1_ratio}
    else:
        name = "MultiGroupRidge"
    if spec.family not in CLASSES:
        options["family"] = spec.family
    if spec.n_groups > 1:
        options["feature_groups"] = make(spec).groups
    return getattr(mp, name + suffix)(standardize=False, **options)


def fitting(model: Any, data: Data) -> Call:
    """A call that fits any scikit-learn estimator."""
    weights = {} if data.weights is None else {"sample_weight": data.weights}
    return lambda: model.fit(data.X, data.y, **weights)


def predicting(fit: Call, spec: Spec, rows: int) -> Call:
    """A call that predicts that many rows, from the model that `fit` returns."""
    model: Any = fit()
    X = np.resize(make(spec).X, (rows, spec.p))
    return lambda: model.predict(X)


def fit(spec: Spec, l1_ratio: float) -> Call:
    """One fit at a given penalty."""
    return fitting(_model(spec, l1_ratio, lambdas=penalty(make(spec))), make(spec))


def path(spec: Spec, l1_ratio: float) -> Call:
    """One path on all rows."""
    data, model = make(spec), _model(spec, l1_ratio)
    return lambda: model.path(data.X, data.y, axis(data)[:, None])


def grid(spec: Spec, l1_ratio: float, points: int = 50, cv: int | str = 5) -> Call:
    """A search over `points` values of each group's penalty, and the refit."""
    values = [axis(make(spec), points)] * spec.n_groups
    return fitting(_model(spec, l1_ratio, "CV", grid=values, cv=cv), make(spec))


def tune(spec: Spec, l1_ratio: float) -> Call:
    """The default search."""
    return fitting(_model(spec, l1_ratio, "CV"), make(spec))


def surface(spec: Spec, l1_ratio: float, gradient: bool = False) -> Call:
    """Prepare five folds and evaluate one candidate."""
    data, model = make(spec), _model(spec, l1_ratio)
    lambdas = np.full(spec.n_groups, penalty(data))

    def call() -> object:
        folds = mp.ValidationSurface(model, data.X, data.y, cv=5)
        return folds.loss_and_gradient(lambdas) if gradient else folds.losses(lambdas[None])

    return call


def tuning_cost(spec: Spec, l1_ratio: float) -> Call:
    """Nested cross-validation of the default search against one penalty."""
    data, model = make(spec), _model(spec, l1_ratio, "CV")
    return lambda: mp.tuning_cost(model, data.X, data.y)


def oracle_bound(spec: Spec, l1_ratio: float) -> Call:
    """The certificate of a grid searched on one split."""
    data = make(spec)
    model = _model(spec, l1_ratio, "CV", grid=6, cv=0.25).fit(data.X, data.y)
    return lambda: mp.oracle_bound(model, data.X, data.y)


def spline(spec: Spec, suffix: str = "CV", n_knots: int | str = 20) -> Call:
    """An additive fit, tuned unless the suffix is empty."""
    if spec.family == "binomial":
        model = getattr(mp, f"AdditiveSplineClassifier{suffix}")(n_knots=n_knots)
    else:
        model = getattr(mp, f"AdditiveSpline{suffix}")(n_knots=n_knots, family=spec.family)
    return fitting(model, make(spec))


def importing(*modules: str) -> Call:
    """Start an interpreter and import those modules."""
    command = [sys.executable, "-c", f"import {', '.join(modules)}"]
    return lambda: subprocess.run(command, check=True)
