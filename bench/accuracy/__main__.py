"""Compare multipen's default tuning with the alternatives, by nested cross-validation."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import gmean

import multipen as mp
from bench import RESULTS, markdown
from bench.accuracy.losses import linear_logistic_losses, mgcv_losses, nested_losses
from bench.accuracy.problems import PANELS, NestedProblem, problems
from bench.machine import hardware

# The models of each kind, and the settings compared with one penalty or with mgcv's REML.
MODELS = {
    "linear": ["MultiGroupRidgeCV", "MultiGroupElasticNetCV"],
    "logistic": ["MultiGroupLogisticCV"],
    "additive": ["AdditiveSplineCV"],
}
SPREADS = {"default": {}, "cv": {"criterion": "cv"}, "spread=inf": {"spread": np.inf}}
CRITERIA = {"default": {}, "cv": {"criterion": "cv"}, "reml": {"criterion": "reml"}}


def _model(name: str, problem: NestedProblem, options: dict[str, Any]) -> Any:
    if problem.feature_groups is not None:
        return getattr(mp, name)(feature_groups=problem.feature_groups, progress=False, **options)
    if problem.family == "binomial":
        return mp.AdditiveSplineClassifierCV(progress=False, **options)
    return mp.AdditiveSplineCV(family=problem.family, progress=False, **options)


def _compare(name: str, problem: NestedProblem, settings: dict[str, Any], out: Path) -> Any:
    def loss(options: dict[str, Any]) -> float:
        return float(np.mean(nested_losses(problem, _model(name, problem, options))))

    reference = np.mean(mgcv_losses(problem, out)) if settings is CRITERIA else loss({"spread": 0})
    if settings is CRITERIA and problem.family == "binomial":
        reference = min(reference, np.mean(linear_logistic_losses(problem)))
    real = "real" if problem.family == "gaussian" else f"real, {problem.family}"
    return {
        "problem": problem.name,
        "panel": problem.panel,
        "source": real if problem.mean is None else "simulated",
        "reference": reference,
        "ratios": {label: loss(options) / reference for label, options in settings.items()},
    }


def _summaries(records: list[dict[str, Any]], pooled: bool) -> list[list[str]]:
    """Geometric means and worst cases, by panel and source. `pooled` adds all sources together."""
    subsets: dict[tuple[str, str], list[list[float]]] = {}
    for record in records:
        for source in [record["source"], *["all"] * pooled]:
            subsets.setdefault((record["panel"], source), []).append([*record["ratios"].values()])
    return [
        [f"**{label}** of {len(ratios)}", *subset, "", *(f"{r:.3f}" for r in reduce(ratios, 0))]
        for subset, ratios in sorted(subsets.items())
        for label, reduce in (("geometric mean", gmean), ("worst", np.max))
    ]


def _run(kind: str, name: str, arguments: argparse.Namespace) -> None:
    settings, reference = (
        (CRITERIA, "mgcv REML, or a linear logistic model if better")
        if kind == "additive"
        else (SPREADS, "one penalty")
    )
    lines, records = [], []

    def show(text: str) -> None:
        print(text, flush=True)
        lines.append(text)

    show(f"## {name}: held-out loss relative to {reference}\n")
    show(markdown.table(["Problem", "Panel", "Source", f"Loss of {reference}", *settings]))
    for problem in problems(kind, arguments.data, arguments.panel):
        record = _compare(name, problem, settings, arguments.out)
        records.append(record)
        loss = markdown.number(record["reference"], digits=4)
        ratios = (f"{ratio:.3f}" for ratio in record["ratios"].values())
        show(markdown.line([problem.name, problem.panel, record["source"], loss, *ratios]))
    for cells in _summaries(records, pooled=kind != "additive"):
        show(markdown.line(cells))
    show(f"\n{hardware()}\n")

    stem = arguments.out / f"accuracy-{name}-{arguments.panel or 'both'}"
    stem.with_suffix(".md").write_text("\n".join(lines), encoding="utf-8")
    stem.with_suffix(".json").write_text(json.dumps(records, indent=1))


def main() -> None:
    """Print and store a table for each model of the chosen kind."""
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy", description=__doc__)
    parser.add_argument("kind", nargs="?", choices=list(MODELS), help="default: all")
    parser.add_argument("--data", type=Path, help="a folder of .npz files with X, y and groups")
    parser.add_argument("--panel", choices=PANELS, help="default: both")
    parser.add_argument("--out", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    if arguments.data and not any(arguments.data.glob("*.npz")):
        parser.error(f"no .npz files in {arguments.data}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    for kind in [arguments.kind] if arguments.kind else MODELS:
        for name in MODELS[kind]:
            _run(kind, name, arguments)


if __name__ == "__main__":
    main()
