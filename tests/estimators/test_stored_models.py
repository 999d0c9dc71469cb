"""Pickles from each format version must open and predict as they did.

`PYTHONPATH=tests python tests/estimators/test_stored_models.py` stores the current version. Never
rewrite an earlier one.
"""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import multipen as mp
from catalogue import ADDITIVE, ALL, TUNED, build, each, eta, problem
from multipen._estimators.stored import FORMAT_VERSION

FOLDER = Path(__file__).parent / "stored"


def frame_problem(kind):
    X, y = problem(kind)
    town = np.where(X[:, 0] > 0, "east", "west")
    band = pd.cut(X[:, 3], [-9, -0.5, 0.5, 9])
    return pd.DataFrame({"town": town, "age": X[:, 1], "owner": X[:, 2] > 0, "band": band}), y


def records(make_problem):
    """Each kind of model, with some rows and its results on them."""
    for kind in ALL:
        X, y = make_problem(kind)
        model = build(kind).fit(X, y)
        yield model, X[:5], results(model, X[:5])


def varied_records():
    """Models with the outcomes and terms that the first release lacked."""
    X, y = frame_problem(mp.AdditiveSplineCV)
    X["hour"] = np.arange(len(X)) % 24
    terms = {"n_knots": 6, "cyclic": {"hour": (0, 24)}, "select": True}
    terms["interactions"] = {("age", "hour"): 4, ("hour", "town"): 4}
    survival = np.c_[np.exp(-y), np.arange(len(X)) % 3 > 0]
    for model, outcome in [
        (mp.AdditiveSplineCV(**terms), y),
        (mp.AdditiveSplineCoxCV(n_knots=6), survival),
        (mp.MultiGroupCoxCV(), survival),
        (mp.MultiGroupLogisticCV(), np.digitize(y, np.quantile(y, [0.3, 0.6]))),
        (mp.MultiGroupRidgeCV(family="tweedie"), np.exp(y)),
    ]:
        model.fit(X, outcome)
        yield model, X[:5].astype({"band": str}).to_dict("list"), eta(model, X[:5])


def results(model, X):
    values = [eta(model, X)]
    if type(model) in ADDITIVE:
        values += [model.predict_terms(X), model.mean_band(X).upper]
    if type(model) in TUNED:
        values.append(model.summary().columns["penalty"])
    return values


def load(path):
    stored = pickle.loads(gzip.decompress(path.read_bytes()))
    return [
        (model, frame_problem(type(model))[0][:5] if X is None else X, expected)
        for model, X, expected in stored
    ]


FILES = pytest.mark.parametrize("path", sorted(FOLDER.glob("*.pkl.gz")), ids=lambda path: path.name)


@FILES
def test_stored_models_open_whole(path):
    stored = load(path)
    assert len(stored) == 10
    for model, X, expected in stored:
        for value, before in zip(results(model, X), expected, strict=True):
            assert_allclose(value, before, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("varied/*.pkl.gz")), ids=lambda path: path.name)
def test_varied_models_open_whole(path):
    stored = pickle.loads(gzip.decompress(path.read_bytes()))
    assert len(stored) == 5
    for model, columns, expected in stored:
        assert_allclose(eta(model, pd.DataFrame(columns)), expected, rtol=1e-9, atol=1e-12)
        assert type(model).__name__ in str(model.summary())


@FILES
def test_stored_models_have_all_that_new_ones_have(path):
    for model, X, _ in load(path):
        kind = type(model)
        assert model.format_version_ == FORMAT_VERSION
        assert kind.__name__ in repr(model)
        assert model.get_params().keys() <= vars(model).keys()
        assert model.feature_importances_.shape == (X.shape[1],)
        assert model.predict_terms(X).shape[0] == len(X)
        assert "coef" in repr(model.coef_table())
        data = problem(kind) if isinstance(X, np.ndarray) else frame_problem(kind)
        assert vars(clone(model).fit(*data)).keys() == vars(model).keys()
        assert vars(model.fit(*data)).keys() == vars(clone(model).fit(*data)).keys()


@each(ALL)
def test_a_later_format_is_refused(kind):
    model = build(kind).fit(*problem(kind))
    model.format_version_ += 1
    with pytest.raises(ValueError, match="upgrade multipen"):
        pickle.loads(pickle.dumps(model))


if __name__ == "__main__":
    with gzip.open(FOLDER / f"format-{FORMAT_VERSION}.pkl.gz", "xb") as file:
        pickle.dump(list(records(problem)), file, protocol=4)
    # The frames themselves are left out, since pandas may not open its older pickles.
    with gzip.open(FOLDER / f"format-{FORMAT_VERSION}-frames.pkl.gz", "xb") as file:
        pickle.dump([(model, None, found) for model, _, found in records(frame_problem)], file, 4)
    with gzip.open(FOLDER / "varied" / f"format-{FORMAT_VERSION}.pkl.gz", "xb") as file:
        pickle.dump(list(varied_records()), file, protocol=4)
