"""Looks for cliffs, by tripling one size at a time under the default: `python -m bench.steps`."""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.model_selection import LeaveOneGroupOut

import multipen as mp
from bench import markdown, simulate

# A step may cost this many times what its arithmetic implies.
SLACK = 1.5
# A series ends after a fit that takes longer than the first. A short one is repeated.
LONG_SECONDS, SHORT_SECONDS = 4.0, 0.5
# A search factorises about this many matrices.
FACTORISATIONS = 30
KNOTS = 20
HEADER = ["Series", "Sizes", "Seconds", "Worst growth over what is implied"]


@dataclass(frozen=True)
class Job:
    """`model` is "ridge", "net" or "additive". Any levels are those of one more column."""

    model: str
    rows: int
    columns: int
    family: str = "gaussian"
    groups: int = 3
    levels: int = 0
    folds: int = 5
    row_groups: int = 0
    targets: int = 1
    classes: int = 3

    @property
    def arithmetic(self) -> float:
        """The operations in a Gram matrix or a kernel, and in a search's factorisations."""
        if self.model == "additive":
            return (
                self.rows * (4 * self.columns) ** 2 + FACTORISATIONS * (KNOTS * self.columns) ** 3
            )
        order = min(self.rows, self.columns)
        return self.rows * self.columns * order + FACTORISATIONS * order**3

    def _estimator(self) -> type:
        if self.model == "additive":
            is_classes = self.family != "gaussian"
            return mp.AdditiveSplineClassifierCV if is_classes else mp.AdditiveSplineCV
        if self.family == "gaussian":
            return mp.MultiGroupRidgeCV if self.model == "ridge" else mp.MultiGroupElasticNetCV
        return mp.MultiGroupCoxCV if self.family == "cox" else mp.MultiGroupLogisticCV

    def call(self) -> Callable[[], object]:
        """Simulates the data, and returns the fit to time."""
        rng, options = np.random.default_rng(0), {"n_jobs": 1, "progress": False}
        if self.model == "additive":
            X, _, signal = simulate.sine_data(
                rng, self.rows, simulate.sine_frequencies(self.columns)
            )
        else:
            X = simulate.ar1_columns(rng, self.rows, self.columns)
            groups = simulate.equal_groups(self.columns, self.groups)
            width = self.classes if self.family == "multinomial" else self.targets
            odds = 1 / (1 + groups)
            coefs = np.transpose([simulate.sparse_coefficients(rng, odds) for _ in range(width)])
            signal = X @ (coefs if width > 1 else coefs[:, 0])
            options["feature_groups"] = np.r_[groups, self.groups] if self.levels else groups
        if self.levels:
            codes = rng.permutation(self.rows) % self.levels
            signal = signal + rng.standard_normal(self.levels)[codes]
            X = pd.DataFrame(X).add_prefix("x").assign(level=pd.Categorical(codes))
        if self.model == "net" and self.family != "gaussian":
            options["l1_ratio"] = 0.5
        y = simulate.response(rng, signal, self.family, noise=1)[0]
        labels = np.arange(self.rows) % self.row_groups if self.row_groups else None
        cv = LeaveOneGroupOut() if self.row_groups else None if self.folds == 5 else self.folds
        model = self._estimator()(cv=cv, **options)
        return lambda: model.fit(X, y, groups=labels)


def _series() -> Iterator[tuple[Job, str, int]]:
    """The first job, the size that grows, and its limit."""
    for model in ("ridge", "net"):
        for family in ("gaussian", "binomial", "cox"):
            yield Job(model, 100, 300, family), "rows", 250_000
            yield Job(model, 1000, 30, family), "columns", 70_000
        yield Job(model, 500, 2000, groups=8), "groups", 2000
        yield Job(model, 5000, 300, groups=3), "groups", 300
        yield Job(model, 1000, 300, folds=3), "folds", 250
        yield Job(model, 300, 1000, folds=3), "folds", 250
        yield Job(model, 20_000, 100, row_groups=12), "row_groups", 3000
        yield Job(model, 1000, 200), "targets", 7000
        yield Job(model, 200, 1000), "targets", 7000
        yield Job(model, 3000, 60, "multinomial"), "classes", 81
        yield Job(model, 100_000, 10, levels=10), "levels", 25_000
    for family in ("gaussian", "binomial"):
        yield Job("additive", 100, 5, family), "rows", 700_000
        yield Job("additive", 10_000, 1, family), "columns", 81
        yield Job("additive", 100_000, 4, family, levels=10), "levels", 25_000


def _seconds(job: Job) -> float:
    call, times = job.call(), []
    while sum(times) < SHORT_SECONDS and len(times) < 5:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def _walk(job: Job, size: str, limit: int) -> list[object]:
    jobs, times, worst = [job], [_seconds(job)], 0.0
    while 3 * getattr(job, size) <= limit and times[-1] < LONG_SECONDS:
        job = replace(job, **{size: 3 * getattr(job, size)})
        times.append(_seconds(job))
        # Whatever the size, the input or the result may triple with it.
        implied = max(3.0, job.arithmetic / jobs[-1].arithmetic)
        worst = max(worst, times[-1] / times[-2] / implied)
        jobs.append(job)
    sizes = f"{getattr(jobs[0], size):,} to {getattr(job, size):,}"
    verdict = f"{worst:.2f}" if worst <= SLACK else f"**{worst:.2f}**"
    return [sizes, ", ".join(markdown.number(t, digits=2) for t in times), verdict]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.steps", description=__doc__)
    parser.add_argument("names", nargs="*", help="run the series whose names contain one of these")
    names = parser.parse_args().names or [""]
    print(markdown.table(HEADER))
    for job, size, limit in _series():
        name = f"{job.model}, {job.family}, {size} from {job.rows:,} x {job.columns:,}"
        if any(part in name for part in names):
            print(markdown.line([name, *_walk(job, size, limit)]), flush=True)


if __name__ == "__main__":
    main()
