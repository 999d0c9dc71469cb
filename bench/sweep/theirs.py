"""The peers' side of each case, on the same objective. Each returns its variants by name."""

from functools import partial
from typing import Any

from gamrs import Gam
from sklearn import linear_model
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from bench.problem import centre
from bench.sweep.inputs import FORMS, Spec, make
from bench.sweep.ours import CLASSES, Call, axis, fitting, penalty
from bench.workloads import PEER_GAP

# scikit-learn stops at a gap of `tol` times twice the null objective.
STOPPING = {"tol": PEER_GAP / 2, "max_iter": 100_000}
POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}


def _estimators(spec: Spec, l1_ratio: float) -> dict[str, Any]:
    """The estimators at a given penalty, with each solver that might be the fastest."""
    alpha = penalty(make(spec))
    if spec.family != "gaussian":
        if spec.family in CLASSES:
            build = partial(linear_model.LogisticRegression, C=1 / (spec.n * alpha))
        else:
            build = partial(linear_model.TweedieRegressor, alpha=alpha, power=POWERS[spec.family])
        solvers = ["lbfgs", "newton-cholesky"] if spec.n > spec.p else ["lbfgs"]
        return {f"{build.func.__name__}, {s}": build(solver=s, **STOPPING) for s in solvers}
    if not l1_ratio:
        return {"Ridge": linear_model.Ridge(spec.n * alpha, tol=STOPPING["tol"])}
    build = partial(linear_model.ElasticNet, alpha, l1_ratio=l1_ratio, **STOPPING)
    tall = spec.n > spec.p and spec.form in FORMS
    return {"ElasticNet": build()} | ({"ElasticNet, Gram": build(precompute=True)} if tall else {})


def fit(spec: Spec, l1_ratio: float) -> dict[str, Call]:
    """One fit at a given penalty."""
    return {name: fitting(model, make(spec)) for name, model in _estimators(spec, l1_ratio).items()}


def path(spec: Spec, l1_ratio: float) -> dict[str, Call]:
    """One elastic-net path, centred for the intercept."""
    data = make(spec)
    options = {"l1_ratio": l1_ratio, "alphas": axis(data), "copy_X": False, **STOPPING}
    return {"enet_path": lambda: linear_model.enet_path(*centre(data.X, data.y), **options)}


def grid(spec: Spec, l1_ratio: float) -> dict[str, Call]:
    """A search for one penalty: five folds for the elastic net, and leave-one-out for ridge."""
    data = make(spec)
    if l1_ratio:
        model = linear_model.ElasticNetCV(l1_ratio=l1_ratio, alphas=axis(data), cv=5, **STOPPING)
    else:
        model = linear_model.RidgeCV(spec.n * axis(data))
    return {type(model).__name__: fitting(model, data)}


def surface(spec: Spec, l1_ratio: float) -> dict[str, Call]:
    """One candidate's loss on five folds. There is no gradient to be had."""
    data = make(spec)
    return {
        f"cross_val_score of {name}": partial(cross_val_score, model, data.X, data.y, cv=5)
        for name, model in _estimators(spec, l1_ratio).items()
    }


def fixed_spline(spec: Spec) -> dict[str, Call]:
    """Ridge on a spline basis of the same size."""
    model = make_pipeline(SplineTransformer(18, extrapolation="linear"), linear_model.Ridge())
    return {"SplineTransformer and Ridge": fitting(model, make(spec))}


def tuned_spline(spec: Spec) -> dict[str, Call]:
    """An additive model tuned by REML."""
    X, y, *_ = make(spec)
    return {"gamrs": lambda: Gam(k_default=20, family=spec.family, method="fREML").fit(X, y)}
