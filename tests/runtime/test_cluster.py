"""Searches on real worker processes equal local ones."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from importlib.util import find_spec
from pathlib import Path

import cloudpickle
import dask.array as da
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_info

import multipen as mp
from multipen._backend.evaluator import Evaluator
from multipen._cpu import supported_variants
from multipen._runtime import cluster as workers

# Workers cannot import this module, so its functions travel by value.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

GROUPS = np.arange(12) % 3
POINTS = np.exp(np.random.default_rng(1).uniform(-5, 0, (60, 3)))


def problem(n_rows=120, n_targets=None):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 12))
    coefs = rng.normal(size=(12, n_targets or 1)) * 0.3 ** GROUPS[:, None]
    y = X @ coefs + rng.normal(size=(n_rows, n_targets or 1))
    return X, y if n_targets else y[:, 0]


def net(**options):
    return mp.MultiGroupElasticNet(feature_groups=GROUPS, tol=0, **options)


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # any free port for its status page
    )
    with cluster, Client(cluster) as client:
        yield client


@pytest.fixture(params=["dask", "loky"])
def backend(request):
    if request.param == "dask":
        request.getfixturevalue("client").wait_for_workers(2)
    return lambda: joblib.parallel_config(backend=request.param, n_jobs=2)


@pytest.fixture
def tasks(monkeypatch):
    """For each distributed item: its process, and which copy of `shared` it saw."""
    seen, distribute = [], workers.distribute

    def watched(function, shared, items):
        def run(box, item):
            copy = box.setdefault("copy", os.urandom(8))
            return function(box["shared"], item), (os.getpid(), copy)

        for i, (result, where) in distribute(run, {"shared": shared}, items):
            seen.append(where)
            yield i, result

    monkeypatch.setattr(workers, "distribute", watched)
    return seen


def ran_remotely(tasks):
    return len(tasks) >= 2 and os.getpid() not in dict(tasks)


@pytest.mark.parametrize(
    ("model", "n_rows", "cv"),
    [
        (net(), 120, 5),
        (net(), 10, 5),
        (net(l1_ratio=0), 120, 0.3),
        (net(l1_ratio=0), 120, "loo"),
        (net(l1_ratio=0), 10, 5),
        (mp.MultiGroupLogistic(feature_groups=GROUPS), 120, 3),
        (mp.AdditiveSpline(n_knots=5, linear=range(3, 12)), 120, 3),
    ],
    ids=["gram net", "row net", "gram ridge", "primal", "kernel", "logistic", "spline"],
)
def test_losses_equal_local_ones(backend, tasks, model, n_rows, cv):
    X, y = problem(n_rows)
    y = y > 0 if isinstance(model, mp.MultiGroupLogistic) else y
    surface = mp.ValidationSurface(model, X, y, cv, sample_weight=1 + np.arange(n_rows) % 3)
    with backend():
        remote = surface.losses(POINTS)
    assert ran_remotely(tasks)
    assert_allclose(remote, surface.losses(POINTS), rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "n_targets"),
    [
        (mp.MultiGroupElasticNetCV(feature_groups=GROUPS, grid=4, tol=1e-12), None),
        (mp.MultiGroupRidgeCV(feature_groups=GROUPS, grid=4), 3),
        (mp.MultiGroupRidgeCV(feature_groups=GROUPS), 5),
        (mp.MultiGroupElasticNetCV(feature_groups=GROUPS, tol=1e-12), 5),
    ],
    ids=["grid", "grid of targets", "ridge targets", "net targets"],
)
def test_fits_equal_local_ones(backend, tasks, model, n_targets):
    X, y = problem(n_targets=n_targets)
    with backend():
        remote = dict(vars(model.fit(X, y)))
    assert ran_remotely(tasks)
    model.fit(X, y)
    for name in ("lambdas_", "cv_loss_", "coef_"):
        assert_allclose(remote[name], getattr(model, name), rtol=1e-6, atol=1e-9)


def test_tuning_cost_equals_the_local_one(backend, tasks):
    model = mp.MultiGroupRidgeCV(feature_groups=GROUPS)
    with backend():
        remote = mp.tuning_cost(model, *problem())
    assert ran_remotely(tasks)
    local = mp.tuning_cost(model, *problem())
    assert_allclose(remote.tuned_loss, local.tuned_loss, rtol=1e-9)
    assert_allclose(remote.interval, local.interval, rtol=1e-6)


def test_each_worker_gets_the_folds_once(backend, tasks):
    surface = mp.ValidationSurface(net(), *problem())
    with backend():
        surface.losses(np.repeat(POINTS, 100, axis=0))
    copies = {copy for _, copy in tasks}
    assert len(tasks) > 10
    assert len(copies) <= 2


def test_both_dask_workers_take_part(client, tasks):
    with joblib.parallel_config(backend="dask"):
        mp.ValidationSurface(net(), *problem()).losses(np.repeat(POINTS, 100, axis=0))
    assert set(dict(tasks)) == set(client.run(os.getpid).values())


def test_tall_data_travel_as_statistics():
    X, y = problem(20_000)
    assert len(cloudpickle.dumps(mp.ValidationSurface(net(), X, y)._evaluator)) < y.nbytes / 4


def test_workers_do_not_oversubscribe(backend):
    def threads(evaluator, _):
        pools = [pool["num_threads"] for pool in threadpool_info()]
        return evaluator.threads, max(pools), workers.worker_count()

    evaluator = mp.ValidationSurface(net(), *problem(5000))._evaluator
    evaluator.threads = 8
    with backend():
        reports = dict(workers.distribute(threads, evaluator, [0, 1])).values()
    for own, blas, nested in reports:
        assert (own, nested) == (1, 0)
        assert blas <= max(1, joblib.cpu_count() // 2)


@pytest.mark.parametrize("config", [{}, {"n_jobs": 2}, {"backend": "threading", "n_jobs": 2}])
def test_work_stays_here_without_a_process_backend(config):
    with joblib.parallel_config(**config):
        assert workers.worker_count() == 0


def test_searches_inside_dask_tasks_finish(client):
    model = mp.MultiGroupRidgeCV(feature_groups=GROUPS, grid=4)
    with joblib.parallel_config(backend="dask"):
        remote = cross_val_score(model, *problem(), n_jobs=2)
    assert_allclose(remote, cross_val_score(model, *problem()))


def test_threads_of_one_worker_share_arrays_but_not_objects(client):
    parcel = workers._broadcast(client, [np.arange(1000.0)]).result()
    copies = [parcel.open()]
    thread = threading.Thread(target=lambda: copies.append(parcel.open()))
    thread.start()
    thread.join()
    assert parcel.open() is copies[0] is not copies[1]
    assert np.shares_memory(copies[0][0], copies[1][0])


def test_a_remote_error_reaches_the_caller(backend):
    with backend(), pytest.raises(ZeroDivisionError):
        list(workers.distribute(divmod, 1, [1, 0]))


def test_workers_reduce_a_dask_array(client):
    X, y = problem()
    model = mp.MultiGroupElasticNetCV(feature_groups=GROUPS, grid=4, tol=1e-12)
    with joblib.parallel_config(backend="dask"):
        remote = model.fit(da.from_array(X, (25, 5)), da.from_array(y, 50)).coef_
    assert_allclose(remote, model.fit(X, y).coef_, atol=1e-8)


def test_a_killed_worker_changes_nothing(client, monkeypatch, tmp_path):
    victim = next(iter(client.run(os.getpid).values()))
    solved = str(tmp_path / "solved")

    def fatal(evaluator, task):
        """The victim solves one stretch, and dies in its second."""
        if os.getpid() == victim:
            if Path(solved).exists():
                os.kill(victim, signal.SIGKILL)
            Path(solved).touch()
        return evaluator._local_losses(task)

    surface = mp.ValidationSurface(net(), *problem())
    points = np.exp(np.random.default_rng(2).uniform(-5, 0, (10_000, 3)))
    local = surface.losses(points)
    monkeypatch.setattr(Evaluator, "_local_losses", fatal)
    with joblib.parallel_config(backend="dask"):
        remote = surface.losses(points)
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid).values()
    assert_allclose(remote, local, rtol=1e-6)


@pytest.mark.parametrize("moment", ["before the data", "on receiving them", "on opening them"])
def test_a_worker_may_die_while_the_data_go_out(client, moment, tmp_path):
    client.wait_for_workers(2)
    pids, driver, dead = list(client.run(os.getpid).values()), os.getpid(), tmp_path / "dead"

    def die_once():
        if os.getpid() != driver and not dead.exists():
            dead.touch()
            os.kill(os.getpid(), signal.SIGKILL)

    class Fatal:
        def __reduce__(self):
            if moment == "before the data" and not dead.exists():
                dead.touch()
                os.kill(pids[0], signal.SIGKILL)
            return die_once, ()

    class OnReceipt(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if start == "flight" and "Parcel" in key:
                die_once()

    if moment == "on receiving them":
        client.register_plugin(OnReceipt(), name="fatal")
    with joblib.parallel_config(backend="dask"):
        shared = (Fatal(), np.arange(10**6))
        found = dict(workers.distribute(lambda data, i: data[1][i], shared, range(8)))
    if moment == "on receiving them":
        client.wait_for_workers(2)
        client.unregister_worker_plugin("fatal")
    assert dead.exists()
    assert found == {i: i for i in range(8)}


def test_every_worker_may_die_once_the_data_are_out(client, monkeypatch):
    client.wait_for_workers(2)
    broadcast = workers._broadcast

    def fatal(*arguments):
        parcel = broadcast(*arguments)
        for pid in client.run(os.getpid).values():
            os.kill(pid, signal.SIGKILL)
        return parcel

    monkeypatch.setattr(workers, "_broadcast", fatal)
    with joblib.parallel_config(backend="dask"):
        assert dict(workers.distribute(pow, 2, range(4))) == {0: 1, 1: 2, 2: 4, 3: 8}


def test_what_travels_names_no_build_of_the_core():
    X, y = problem()
    for model in net(), net(l1_ratio=0), mp.AdditiveSpline(n_knots=5), mp.MultiGroupLogistic():
        for cv in 3, "loo":
            evaluator = mp.ValidationSurface(model, X, y > 0, cv)._evaluator
            assert b"_core_" not in cloudpickle.dumps(evaluator)


WORKER = """
import pickle, sys
import multipen as mp
evaluator, task = pickle.load(sys.stdin.buffer)
loaded = [name for name in sys.modules if "multipen._core_" in name]
pickle.dump((evaluator._local_losses(task), loaded), sys.stdout.buffer)
"""


def test_a_worker_with_another_cpu_gives_the_local_answer():
    others = [v for v in supported_variants().split() if v != mp.CPU_VARIANT]
    others = [v for v in others if find_spec(f"multipen._core_{v}")]
    if not others:
        pytest.skip("this install has one build of the core")
    X, y = problem()
    for model in net(), mp.MultiGroupLogistic(feature_groups=GROUPS):
        surface = mp.ValidationSurface(model, X, y > 0)
        sent = pickle.dumps((surface._evaluator, (POINTS, np.arange(1))))
        environment = os.environ | {"MULTIPEN_CPU": others[-1]}
        answer = subprocess.check_output(
            [sys.executable, "-c", WORKER], input=sent, env=environment
        )
        losses, loaded = pickle.loads(answer)
        assert loaded == [f"multipen._core_{others[-1]}"]
        assert_allclose(losses.values[..., 0], surface.losses(POINTS), rtol=1e-6)
