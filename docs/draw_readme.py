"""Draws the README's figure: `python docs/draw_readme.py`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import PolynomialFeatures

import multipen as mp


def main() -> None:
    measurements, y = load_diabetes(return_X_y=True)
    terms = PolynomialFeatures(degree=3, include_bias=False)
    X = terms.fit_transform(measurements)
    degrees = terms.powers_.sum(axis=1)

    figure = Figure((8, 2.6), layout="constrained")
    axes = figure.subplots(1, 2, sharey=True)
    versions = {"One penalty": None, "A penalty for each degree": degrees}
    for ax, (title, groups) in zip(axes, versions.items(), strict=True):
        model = mp.MultiGroupRidgeCV(feature_groups=groups).fit(X, y)
        standardized = model.coef_ * model.coef_deviations_
        for degree in 1, 2, 3:
            at = np.flatnonzero(degrees == degree)
            ax.vlines(at, 0, standardized[at], f"C{degree - 1}", label=f"degree {degree}", lw=1)
        ax.set(title=title, xlabel="column")
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_ylabel("standardized coefficient")
    axes[1].legend(frameon=False)
    figure.savefig(Path(__file__).parent / "images" / "readme.png", dpi=100)


if __name__ == "__main__":
    main()
