"""The sweep's cases: a call, what it is compared with, and the limits that it should keep."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bench.sweep import ours, theirs
from bench.sweep.inputs import Spec
from bench.sweep.ours import Call

MODELS = {"ridge": 0.0, "net": 0.5}
LINEAR_GROWTH = 13.0  # ten times the size, with room for leaving the caches
TALL, WIDE = Spec(10_000, 200), Spec(200, 5000)


@dataclass(frozen=True)
class Case:
    """Set-up is deferred, so that only the chosen cases make their data."""

    name: str
    call: Callable[[], Call]
    against: Callable[[], dict[str, Call]] = dict  # the fastest of these is the reference
    time_limit: float | None = 1.0  # on our time over the reference's
    memory_limit_mb: float | None = None


def _versus(name: str, action: str, spec: Spec, l1_ratio: float, **options: object) -> Case:
    """A case made of the functions that have the same name on the two sides."""
    return Case(
        f"{name}-{spec.n}x{spec.p}",
        partial(getattr(ours, action), spec, l1_ratio, **options),
        partial(getattr(theirs, action), spec, l1_ratio),
    )


def _growth(name: str, call: Callable[[Spec], Call], base: Spec, limit: float, **size: Any) -> Case:
    """A larger problem against the base one."""
    ((field, value),) = size.items()
    label = f"itself at {field} = {getattr(base, field)}"
    larger = partial(call, replace(base, **size))
    return Case(f"{name}-{field}-{value}", larger, lambda: {label: call(base)}, limit)


def _shapes() -> Iterator[Case]:
    for n, p in [(50, 5), (1000, 50), (1_000_000, 5), (100_000, 100), (1500, 1500), (50, 100_000)]:
        for model, l1_ratio in MODELS.items():
            yield _versus(f"fit-{model}", "fit", Spec(n, p), l1_ratio)
    for spec in (Spec(50, 5), Spec(200_000, 20), WIDE):
        yield _versus("grid-net", "grid", spec, 0.5)
        yield _versus("loo-ridge", "grid", spec, 0.0, cv="loo")


def _inputs() -> Iterator[Case]:
    for model, l1_ratio in MODELS.items():
        for form in ("column-major", "row-major", "float32", "pandas", "polars"):
            yield _versus(f"{form}-{model}", "fit", replace(TALL, form=form), l1_ratio)
        yield _versus(f"weights-{model}", "fit", replace(TALL, weighted=True), l1_ratio)
        yield _versus(f"sparse-csr-{model}", "fit", Spec(50_000, 2000, "csr"), l1_ratio)
        yield _versus(f"sparse-csc-{model}", "fit", Spec(2000, 50_000, "csc"), l1_ratio)
    yield _versus("sparse-grid-net", "grid", Spec(5000, 5000, "csc"), 0.5)
    yield _versus("row-major-grid-net", "grid", replace(WIDE, form="row-major"), 0.5)
    yield _versus("weights-grid-net", "grid", replace(TALL, weighted=True), 0.5)


def _models() -> Iterator[Case]:
    for spec in (TALL, WIDE):
        yield _versus("fit-lasso", "fit", spec, 1.0)
        yield _versus("path-lasso", "path", spec, 1.0)
        yield _versus("path-net", "path", spec, 0.5)
        for family in ("poisson", "gamma", "tweedie", "binomial", "multinomial"):
            yield _versus(f"fit-{family}", "fit", replace(spec, family=family), 0.0)
        for model, l1_ratio in MODELS.items():
            grouped = replace(spec, n_groups=5)
            yield _versus(f"losses-{model}", "surface", grouped, l1_ratio)
            yield _versus(f"gradient-{model}", "surface", grouped, l1_ratio, gradient=True)
    yield Case("grid-poisson-net", partial(ours.grid, Spec(2000, 200, family="poisson"), 0.5))
    for family in ("gaussian", "poisson", "binomial"):
        spec = Spec(5000, 5, "sines", family)
        yield Case(
            f"spline-{family}", partial(ours.spline, spec), partial(theirs.tuned_spline, spec)
        )


def _predictions(
    name: str, spec: Spec, fit: Callable[[], Call], peers: Callable[[], dict[str, Call]], rows: int
) -> Case:
    return Case(
        f"predict-{name}-{rows}",
        lambda: ours.predicting(fit(), spec, rows),
        lambda: {label: ours.predicting(call, spec, rows) for label, call in peers().items()},
    )


def _interface() -> Iterator[Case]:
    spec, sines = Spec(1000, 20), Spec(5000, 3, "sines")
    ridge = partial(ours.fit, spec, 0.0), partial(theirs.fit, spec, 0.0)
    spline = partial(ours.spline, sines, ""), partial(theirs.fixed_spline, sines)
    yield Case("fit-spline", *spline)
    for rows in (1, 1_000_000):
        yield _predictions("ridge", spec, *ridge, rows)
        yield _predictions("spline", sines, *spline, rows)
    for model, l1_ratio in MODELS.items():
        grouped = Spec(1000, 200, n_groups=3)
        yield Case(f"tuning-cost-{model}", partial(ours.tuning_cost, grouped, l1_ratio))
        yield Case(f"oracle-bound-{model}", partial(ours.oracle_bound, grouped, l1_ratio))
    base = "sklearn.linear_model"
    both = partial(ours.importing, base, "multipen")
    yield Case("import", both, lambda: {f"{base} alone": ours.importing(base)}, time_limit=None)


def _scaling() -> Iterator[Case]:
    for model, l1_ratio in MODELS.items():
        tune = partial(ours.tune, l1_ratio=l1_ratio)
        tall, wide = Spec(20_000, 100, n_groups=4), Spec(100, 5000, n_groups=4)
        yield _growth(f"scaling-{model}", tune, tall, LINEAR_GROWTH, n=200_000)
        yield _growth(f"scaling-{model}", tune, wide, LINEAR_GROWTH, p=50_000)


def _checks() -> Iterator[Case]:
    for model, l1_ratio in MODELS.items():
        dense_grid = partial(ours.grid, Spec(1000, 200, n_groups=5), l1_ratio, points=10)
        yield Case(f"check-100000-points-{model}", dense_grid, memory_limit_mb=200)
        tune = partial(ours.tune, l1_ratio=l1_ratio)
        yield _growth(f"check-{model}", tune, Spec(5000, 1000, n_groups=10), 5, n_groups=200)
    exact = partial(ours.spline, n_knots="all")
    for name, call, terms in (("reduced-splines", ours.spline, 10), ("exact-spline", exact, 1)):
        base = Spec(100_000, terms, "sines")
        yield _growth(f"check-{name}", call, base, LINEAR_GROWTH, n=1_000_000)
    five = partial(exact, Spec(20_000, 5, "sines"))
    yield Case("check-five-exact-splines", five, memory_limit_mb=500)


CASES = [*_shapes(), *_inputs(), *_models(), *_interface(), *_scaling(), *_checks()]
