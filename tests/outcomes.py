"""Small problems of each kind of outcome, and a way to ask R."""

import shutil
import subprocess

import numpy as np
import pytest

import multipen as mp

GLMS = ["gamma", "tweedie", "negative_binomial", "binomial"]
OUTCOMES = [*GLMS, "cox", "multinomial"]


def draw(outcome, n=150, p=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    signal = X[:, 0] + np.sin(2 * X[:, 1])
    mean = np.exp(signal / 2)
    if outcome == "cox":
        return X, np.c_[np.ceil(6 * rng.exponential(np.exp(-signal))), rng.random(n) < 0.7]
    if outcome == "multinomial":
        return X, np.argmax(np.c_[signal, -signal, X[:, 2]] + rng.gumbel(size=(n, 3)), axis=1)
    if outcome == "binomial":
        return X, rng.binomial(7, mean / (1 + mean)) / 7
    if outcome == "tweedie":
        return X, rng.gamma(rng.poisson(mean), 1)
    amounts = rng.gamma(2, mean / 2)
    return X, amounts if outcome == "gamma" else rng.poisson(3 * amounts)


def model_for(outcome, kind="linear", tuned=False, **options):
    names = {
        "linear": {"cox": "MultiGroupCox", "multinomial": "MultiGroupLogistic"},
        "additive": {"cox": "AdditiveSplineCox", "multinomial": "AdditiveSplineClassifier"},
    }
    name = names[kind].get(
        outcome, "MultiGroupElasticNet" if kind == "linear" else "AdditiveSpline"
    )
    defaults = {"family": outcome} if outcome in GLMS else {}
    defaults |= {"l1_ratio": 0.0} if kind == "linear" else {}
    return getattr(mp, name + "CV" * tuned)(**defaults | options)


def ask_r(folder, package, code, **arrays):
    """Runs `code` with the arrays as variables, and returns the numbers of its last expression."""
    probe = ["Rscript", "-e", f'stopifnot(nzchar(system.file(package = "{package}")))']
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip(f"needs R with {package}")
    lines = [f"suppressMessages(library({package}))"]
    for name, values in arrays.items():
        np.savetxt(folder / name, values)
        lines.append(f'{name} <- drop(unname(as.matrix(read.table("{name}"))))')
    lines.append(f'writeBin(as.double({{{code}}}), "answer")')
    (folder / "script.R").write_text("\n".join(lines))
    subprocess.run(["Rscript", "script.R"], cwd=folder, check=True)
    return np.fromfile(folder / "answer")
