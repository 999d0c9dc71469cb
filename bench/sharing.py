"""What very many targets lose by sharing their work: `python -m bench.sharing`."""

import numpy as np

import multipen as mp
from bench import markdown, simulate

SHAPES = [(200, 400), (520, 90), (520, 800), (1000, 200), (800, 1200)]
N_GROUPS = 4
# All the targets share their work, and the first few are also tuned on their own.
N_TARGETS, N_COMPARED = 1000, 30


def main() -> None:
    print(markdown.table(["X", "Mean", "Worst"]))
    for n_rows, n_columns in SHAPES:
        rng = np.random.default_rng(0)
        X = simulate.ar1_columns(rng, n_rows, n_columns)
        groups = simulate.equal_groups(n_columns, N_GROUPS)
        shares = rng.dirichlet(np.ones(N_GROUPS), N_TARGETS).T
        deviations = np.sqrt(shares[groups] * N_GROUPS / n_columns)
        Y = X @ rng.normal(0, deviations) + rng.normal(size=(n_rows, N_TARGETS))
        model = mp.MultiGroupRidgeCV(feature_groups=groups, progress=False)
        shared = model.fit(X, Y).cv_loss_[:N_COMPARED]
        ratios = shared / model.fit(X, Y[:, :N_COMPARED]).cv_loss_
        cells = [f"{n_rows:,} x {n_columns:,}", f"{ratios.mean():.3f}", f"{ratios.max():.3f}"]
        print(markdown.line(cells), flush=True)


if __name__ == "__main__":
    main()
