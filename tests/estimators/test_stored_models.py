"""Pickles from each format version must open and predict as they did.

`PYTHONPATH=tests python tests/estimators/test_stored_models.py` stores the current version. Never
rewrite an earlier one.
"""

import gzip
import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from catalogue import ADDITIVE, ALL, TUNED, build, eta, problem
from multipen._estimators.stored import FORMAT_VERSION

FOLDER = Path(__file__).parent / "stored"


def results(model, X):
    values = [eta(model, X)]
    if type(model) in ADDITIVE:
        values += [model.predict_terms(X), model.mean_band(X).upper]
    if type(model) in TUNED:
        values.append(model.summary().columns["penalty"])
    return values


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stored_models_open_whole(version):
    stored = pickle.loads(gzip.decompress((FOLDER / f"format-{version}.pkl.gz").read_bytes()))
    assert len(stored) == 10
    for model, X, expected in stored:
        for value, before in zip(results(model, X), expected, strict=True):
            assert_allclose(value, before, rtol=1e-9, atol=1e-12)


if __name__ == "__main__":
    fits = [(build(kind).fit(*problem(kind)), problem(kind)[0][:5]) for kind in ALL]
    with gzip.open(FOLDER / f"format-{FORMAT_VERSION}.pkl.gz", "xb") as file:
        pickle.dump([(model, X, results(model, X)) for model, X in fits], file, protocol=4)
