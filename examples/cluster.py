"""A grid spread over a Dask cluster, then a fit to an array that is never gathered."""

import dask.array as da
import joblib
import numpy as np
from distributed import Client, LocalCluster

import multipen as mp


def main() -> None:
    # Three groups of columns: strong, weak and useless.
    groups = np.repeat([0, 1, 2], 10)
    coefs = np.array([1.0, 0.1, 0.0])[groups]
    rng = da.random.default_rng(0)
    X = rng.standard_normal((200_000, 30), chunks=(25_000, 30))
    y = X @ coefs + 3 * rng.standard_normal(200_000, chunks=25_000)

    # Too many candidates: the workers share 8,000 of them.
    model = mp.MultiGroupElasticNetCV(feature_groups=groups, grid=20)
    with joblib.parallel_config(backend="dask"):
        model.fit(X[:1000].compute(), y[:1000].compute())
    print(model.summary(), end="\n\n")

    # Too many rows: the workers reduce their chunks to fold statistics.
    model = mp.MultiGroupElasticNetCV(feature_groups=groups).fit(X, y)
    print(model.summary())
    errors = (model.predict(X) - y) ** 2
    print(f"Training MSE, computed on the workers: {errors.mean().compute():.3f}")


if __name__ == "__main__":
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # any free port for its status page
    )
    with cluster, Client(cluster):
        main()
