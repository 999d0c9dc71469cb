"""Data that is read in blocks gives the result of data in memory."""

import subprocess
import sys
from collections import Counter

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold

import multipen as mp
from catalogue import COX

GROUPS = np.arange(6) % 2
RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 6)) * [1, 10, 0.1, 1, 1, 3] + [0, 1e4, 0, 5, 0, 0]
Y = X @ [1, 0.1, 3, 0, 0.2, 0] + RNG.normal(size=200)
# The first rows, a whole chunk of them, have no weight.
WEIGHTS = np.r_[np.zeros(40), RNG.uniform(0.5, 2, 160)]
OFFSET = RNG.normal(size=200)
RIDGE = mp.MultiGroupRidgeCV(feature_groups=GROUPS)
NET = mp.MultiGroupElasticNetCV(feature_groups=GROUPS, tol=1e-12)


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def counted():
    """X in five chunks, and how often each has been made."""
    reads = Counter()

    def read(block_id=None):
        reads[block_id] += 1
        return X[40 * block_id[0] :][:40]

    return da.map_blocks(read, chunks=((40,) * 5, (6,)), meta=np.empty((0, 0))), reads


def assert_same_fit(fitted, expected):
    for name in ("lambdas_", "cv_loss_", "coef_", "intercept_", "edf_"):
        assert_allclose(getattr(fitted, name), getattr(expected, name), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("chunks", [-1, (40, 6), (33, 4), ((1, 0, 2, 190, 7), (6,))], ids=str)
@pytest.mark.parametrize("cv", [None, 3, 0.25])
@pytest.mark.parametrize("model", [RIDGE, NET], ids=["ridge", "net"])
def test_chunks_do_not_matter(model, cv, chunks):
    model = clone(model).set_params(cv=cv)
    assert_same_fit(clone(model).fit(da.from_array(X, chunks), Y), model.fit(X, Y))


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"grid": 4, "final": "average", "max_coef": 0.5},
        {"rule": "1se", "unpenalized": [0]},
        {"standardize": False, "fit_intercept": False, "grid": 3},
    ],
    ids=str,
)
def test_weights_offsets_targets_and_row_groups(options, lazy):
    vectors = [np.c_[Y, Y[::-1]], WEIGHTS, OFFSET, np.arange(200) % 20]
    given = [da.from_array(v, 30 + i) for i, v in enumerate(vectors)] if lazy else vectors
    model = clone(NET).set_params(**options)
    assert_same_fit(clone(model).fit(da.from_array(X, (40, 6)), *given), model.fit(X, *vectors))


def test_a_constant_column_and_integers():
    whole = np.c_[X[:, :5].round(), np.full(200, 7)].astype(int)
    fitted = clone(RIDGE).fit(da.from_array(whole, 33), Y, WEIGHTS)
    assert fitted.coef_[5] == 0
    assert_same_fit(fitted, clone(RIDGE).fit(whole, Y, WEIGHTS))


def test_given_penalties_paths_and_surfaces():
    chunked, points = da.from_array(X, 33), [[0.1, 1.0], [0.01, 0.0]]
    model = mp.MultiGroupElasticNet(feature_groups=GROUPS, tol=1e-12)
    assert_allclose(model.fit(chunked, Y).coef_, model.fit(X, Y).coef_, atol=1e-8)
    assert_allclose(model.path(chunked, Y, points).coefs, model.path(X, Y, points).coefs, atol=1e-8)
    lazy, eager = (mp.ValidationSurface(model, x, Y) for x in (chunked, X))
    assert_allclose(lazy.losses(points), eager.losses(points))
    assert_allclose(lazy.loss_and_gradient(0.1)[1], eager.loss_and_gradient(0.1)[1], rtol=1e-6)


@pytest.mark.parametrize("model", [RIDGE, NET], ids=["ridge", "net"])
def test_two_passes_even_if_the_vectors_come_from_x(model, counted):
    chunked, reads = counted
    lazy, eager = ((x[:, 0] + Y, abs(x[:, 2]), x[:, 4]) for x in (chunked, X))
    fitted = clone(model).fit(chunked, *lazy)
    fitted.summary()
    assert list(reads.values()) == [2] * 5
    assert_same_fit(fitted, clone(model).fit(X, *eager))


@pytest.mark.parametrize("y", [Y, np.c_[Y, -Y]], ids=["1-D", "2-D"])
@pytest.mark.parametrize("offset", [OFFSET, da.from_array(OFFSET, 70)], ids=["array", "dask"])
def test_predict_stays_lazy(counted, y, offset):
    chunked, reads = counted
    model = clone(RIDGE).fit(X, y, offset=OFFSET)
    predicted = model.predict(chunked, offset)
    assert isinstance(predicted, da.Array)
    assert not reads
    assert_allclose(predicted.compute(), model.predict(X, OFFSET))
    assert_allclose(model.score(chunked, y, offset=offset), model.score(X, y, offset=OFFSET))


@pytest.mark.parametrize(
    "model",
    [
        mp.MultiGroupRidge(family="poisson"),
        mp.MultiGroupLogisticCV(),
        mp.AdditiveSplineCV(),
        *(kind() for kind in COX),
        mp.MultiGroupRidgeCV(cv="loo"),
        mp.MultiGroupRidgeCV(cv=KFold(3)),
    ],
    ids=repr,
)
def test_what_needs_rows_is_refused_unread(model, counted):
    chunked, reads = counted
    with pytest.raises(ValueError, match="needs the rows"):
        model.fit(chunked, Y)
    assert not reads


def test_reports_that_need_rows_are_refused_unread(counted):
    chunked, reads = counted
    with pytest.raises(ValueError, match="needs the rows"):
        mp.tuning_cost(RIDGE, chunked, Y)
    with pytest.raises(ValueError, match="needs the rows"):
        mp.oracle_bound(clone(RIDGE).fit(X, Y), chunked, Y)
    with pytest.raises(ValueError, match="needs the rows"):
        mp.bounds.lipschitz_factor(mp.MultiGroupRidge(), chunked, Y, X, lambda_min=0.1)
    with pytest.raises(ValueError, match="needs the rows"):
        mp.bounds.lipschitz_factor(mp.MultiGroupRidge(), X, Y, chunked, lambda_min=0.1)
    with pytest.raises(ValueError, match="needs the rows"):
        mp.AdditiveSpline().fit(X, Y).predict(chunked)
    assert not reads


def test_the_standard_error_of_one_split_is_refused(counted):
    with pytest.raises(ValueError, match="needs the rows"):
        mp.MultiGroupRidgeCV(cv=0.2, rule="1se").fit(counted[0], Y)


@pytest.mark.parametrize(
    ("shape", "size"), [((10, 10**6), "144,000.3 GB"), ((10**13, 2), "800,000.0 GB")]
)
def test_oversized_problems_are_refused_with_their_size(shape, size):
    with pytest.raises(ValueError, match=f"would need {size}"):
        mp.MultiGroupRidgeCV().fit(da.zeros(shape, chunks=-1), da.zeros(shape[0], chunks=-1))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: (da.where(x == X[3, 2], np.nan, x), Y, WEIGHTS), "NaN.* column 2"),
        (lambda x: (x, Y[1:]), "inconsistent numbers of samples"),
        (lambda x: (x, Y, da.from_array(-WEIGHTS)), "sample_weight is negative"),
        (lambda x: (x, Y, da.ones((200, 2))), "sample_weight's shape"),
        (lambda x: (x[x[:, 0] > 0], Y), "known chunks"),
        (lambda x: (x[:, 0], Y), "2-D"),
        (lambda x: (x[:, :0], Y), "at least one"),
        (lambda x: (x.to_delayed()[0, 0], Y), "Dask collection but not an array"),
        (lambda x: (x * 1j, Y), "real numbers"),
        (lambda x: (x.map_blocks(sparse.csr_array), Y), "dense chunks"),
    ],
)
def test_bad_input_is_named(spoil, message):
    with pytest.raises(ValueError, match=message):
        mp.MultiGroupRidgeCV().fit(*spoil(da.from_array(X, (40, 6))))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_memory_maps_and_single_precision(tmp_path, dtype, order):
    np.save(tmp_path / "x.npy", X.astype(dtype, order=order))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    expected = clone(NET).fit(np.array(mapped, dtype=np.float64), Y)
    for x in (mapped, da.from_array(mapped, 33)):
        assert_same_fit(clone(NET).fit(x, Y), expected)
        assert_allclose(expected.predict(x), expected.predict(mapped.astype(float)))


GROWTH = """
import re, sys
import numpy as np
import multipen as mp

def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])

X = np.load(sys.argv[1], mmap_mode="r")
y = np.array(X.sum(axis=1), dtype=float) + np.arange(len(X)) % 7
before = peak()
for model in (mp.MultiGroupRidgeCV, mp.MultiGroupElasticNetCV):
    model(feature_groups=np.arange(X.shape[1]) % 2, n_jobs=1).fit(X, y).predict(X)
print((peak() - before) / X.nbytes)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_tall_mapped_array_is_not_copied(tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((200_000, 150), dtype=np.float32))
    command = [sys.executable, "-c", GROWTH, tmp_path / "x.npy"]
    assert float(subprocess.check_output(command)) < 0.5


@pytest.mark.parametrize("name", ["X", "y", "sample_weight", "offset"])
def test_masked_entries_are_refused(name):
    good = {"X": X, "y": Y, "sample_weight": WEIGHTS, "offset": OFFSET}
    values = da.from_array(good[name], 40)
    masked, clear = (da.ma.masked_greater(values, top) for top in (np.median(good[name]), np.inf))
    for x in da.from_array(X, 50), X:
        with pytest.raises(ValueError, match=f"{name} has masked entries"):
            clone(RIDGE).fit(**good | {"X": x, name: masked})
    model = clone(RIDGE).fit(**good | {"X": da.from_array(X, 50), name: clear})
    assert_same_fit(model, clone(RIDGE).fit(**good))
    if name in ("X", "offset"):
        with pytest.raises(ValueError, match=f"{name} has masked entries"):
            model.predict(**{"X": da.from_array(X, 50), "offset": OFFSET, name: masked}).compute()


@pytest.mark.parametrize("dtype", [np.float32, np.int32, bool])
def test_empty_chunks_at_predict(dtype):
    model, x = clone(RIDGE).fit(X, Y), (3 * X).astype(dtype)
    chunked = da.from_array(x, ((0, 50, 0, len(X) - 50), -1))
    assert_allclose(model.predict(chunked).compute(), model.predict(x))
    assert_allclose(model.predict_terms(chunked).compute(), model.predict_terms(x))


@pytest.mark.parametrize("dtype", [complex, "M8[s]"])
def test_chunks_that_are_not_real_numbers_at_predict(dtype):
    with pytest.raises(ValueError, match="real numbers"):
        clone(RIDGE).fit(X, Y).predict(da.from_array(X.astype(dtype), 50))


@pytest.mark.parametrize("x", [X, da.from_array(X, 50)], ids=["array", "dask"])
def test_bad_dask_offsets_at_predict(x):
    model, offset = clone(RIDGE).fit(X, Y, offset=OFFSET), da.from_array(OFFSET, 70)
    for bad in offset[:1], offset[1:], offset[None], da.stack([offset] * 2, 1), offset * np.nan:
        with pytest.raises(ValueError, match="offset"):
            np.asarray(model.predict(x, bad))
