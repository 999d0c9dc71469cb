"""Rerun the paper's two simulations and its Example 4, and draw the figures in the docs."""

import argparse
import time
from pathlib import Path

import numpy as np

from bench.markdown import number, table
from bench.simulations import figures, splines, thresholded

# For the least k in the regression: the paper's slope and its standard error.
_PAPER_SLOPES = {2: (1.00, 0.15), 1: (1.45, 0.14)}


def _spline_tables(first: splines.Risks, second: splines.Risks) -> str:
    means = {
        "Simulation 1, excess risk": first.excess,
        "Simulation 1, `expected_excess`": first.expected_excess,
        "Simulation 2, oracle risk": second.oracle,
        "Simulation 2, selected risk": second.selected,
    }
    rows = [[name, *map(number, values.mean(axis=0))] for name, values in means.items()]
    slopes = []
    for least, (paper, paper_error) in _PAPER_SLOPES.items():
        slope, error = first.slope(least)
        apart = abs(slope - paper) / np.hypot(error, paper_error)
        ours, theirs = f"{slope:.2f} ({error:.2f})", f"{paper:.2f} ({paper_error:.2f})"
        slopes.append([f"k ≥ {least}", ours, theirs, f"{apart:.1f}"])
    gains = second.selected[:, 0] - second.selected[:, -1]
    return "\n\n".join(
        [
            table(["k", *map(str, splines.COUNTS)], rows),
            table(["Slope (SE)", "multipen", "Paper", "Combined SEs apart"], slopes),
            f"The slopes leave out {first.n_zero} of {first.excess.size} fits with no excess.",
            f"In Simulation 2, 8 penalties beat 1 by {gains.mean():.3f} "
            f"(SE {gains.std(ddof=1) / np.sqrt(len(gains)):.3f}).",
        ]
    )


def main() -> None:
    """Print the tables, and write the figures."""
    parser = argparse.ArgumentParser(prog="python -m bench.simulations", description=__doc__)
    parser.add_argument("--replicates", type=int, default=40, help="Example 4 takes a quarter")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[2] / "docs" / "images")
    arguments = parser.parse_args()
    if arguments.replicates < 4:
        parser.error("--replicates must be at least 4")
    arguments.out.mkdir(parents=True, exist_ok=True)
    start = time.perf_counter()
    first, second = (splines.simulate(which, arguments.replicates) for which in (1, 2))
    print(_spline_tables(first, second))
    print(f"\nSimulations 1 and 2 took {time.perf_counter() - start:.1f} s.\n", flush=True)
    risks = thresholded.simulate(arguments.replicates // 4)
    rows = [
        [n, count, *map(number, risks[i, j]), number(thresholded.remainder(n, count))]
        for i, n in enumerate(thresholded.SIZES)
        for j, count in enumerate(thresholded.COUNTS)
    ]
    print(table(["n", "J", "Selected risk", "Oracle risk", "Remainder at c = 1"], rows))
    figures.draw_splines(first, second, arguments.out)
    figures.draw_thresholded(risks, arguments.out)
    figures.draw_diabetes(arguments.out)
    print(f"\nEverything took {time.perf_counter() - start:.1f} s.")


if __name__ == "__main__":
    main()
