"""The library is a guest in its process: it obeys its limits, changes nothing, and lets it end."""

import os
import platform
import subprocess
import sys
from types import SimpleNamespace

import joblib
import pytest
from threadpoolctl import threadpool_limits

import multipen as mp
from catalogue import ALL, build, each, problem
from multipen._runtime import memory, threads
from multipen._runtime.threads import thread_count


def run(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(threads, "_usable_cores", lambda _: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with threadpool_limits(8):
        yield


@each(ALL)
@pytest.mark.usefixtures("eight_cores")
def test_the_default_obeys_every_limit(kind, monkeypatch):
    def used(n_jobs=None):
        model = build(kind, n_jobs=n_jobs)
        return mp.ValidationSurface(model, *problem(kind, 3000), cv=2)._evaluator.threads

    assert used() == 8
    for limit, expected in [
        (lambda: threadpool_limits(3), 3),
        (lambda: threadpool_limits(1, "blas"), 1),
        (lambda: joblib.parallel_config(n_jobs=1), 1),
        (lambda: joblib.parallel_config(n_jobs=-2), 7),
        (lambda: joblib.parallel_config(backend="threading"), 8),
    ]:
        with limit():
            assert (used(), used(5), used(-1)) == (expected, 5, 8)
    monkeypatch.setenv("OMP_NUM_THREADS", "2,1")
    assert used() == 2


@pytest.mark.usefixtures("eight_cores")
def test_a_blas_built_without_threads_sets_no_limit(monkeypatch):
    pools = [
        SimpleNamespace(num_threads=1, threading_layer="disabled"),
        SimpleNamespace(num_threads=4, threading_layer="pthreads"),
    ]
    controller = SimpleNamespace(lib_controllers=pools)
    monkeypatch.setattr(threads, "ThreadpoolController", lambda: controller)
    monkeypatch.setattr(threads, "_native_pools", threads._native_pools.__wrapped__)
    assert thread_count(None) == 4


@pytest.mark.usefixtures("eight_cores")
@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_joblibs_workers_take_one_thread_each(backend):
    tasks = [joblib.delayed(thread_count)(None)] * 2
    assert joblib.Parallel(2, backend)(tasks) == [1, 1]
    assert joblib.Parallel(1, backend)(tasks) == [8, 8]


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        (None, {}, 9000),
        ("0::/", {"memory.max": "max"}, 9000),
        ("0::/", {"memory.max": "5000"}, 5000),
        ("0::/job/step", {"job/memory.max": "4000", "job/step/memory.max": "max"}, 4000),
        ("3:cpu:/\n2:memory:/docker/a", {"memory/memory.limit_in_bytes": "3000"}, 3000),
        ("2:memory:/", {"memory/memory.limit_in_bytes": str(2**63 - 4096)}, 9000),
    ],
)
def test_the_memory_limit_is_the_least_that_applies(
    membership, files, expected, tmp_path, monkeypatch
):
    for name, text in (files | ({"cgroup": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory, "_MOUNT", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(total=9000))
    monkeypatch.setattr(memory, "memory_limit", memory.memory_limit.__wrapped__)
    memory.require_memory(expected, "it")
    with pytest.raises(ValueError, match="it would need"):
        memory.require_memory(expected + 1, "it")


IMPORT = """
import ctypes, os, signal, threading, warnings
import joblib, narwhals, numpy as np, scipy.optimize, scipy.stats, sklearn.metrics
import sklearn.model_selection, sklearn.pipeline, threadpoolctl

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p

def is_mapped():
    # glibc maps a block this large by itself, unless its threshold has been raised.
    return ctypes.c_size_t.from_address(libc.malloc(20_000_000) - 8).value & 2

def state():
    handler, limits = signal.getsignal(signal.SIGINT), threadpoolctl.threadpool_info()
    tiny = np.float64(1e-310) * 2
    return [is_mapped(), dict(os.environ), list(warnings.filters), np.geterr(), handler, limits,
            threading.active_count(), tiny > 0]

before = state()
import multipen
assert state() == before, [(a, b) for a, b in zip(before, state()) if a != b]
"""


@pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc" or "LD_PRELOAD" in os.environ, reason="reads glibc's heap"
)
def test_importing_changes_nothing():
    done = run(IMPORT)
    assert done.returncode == 0, done.stderr


DAEMON = """
import sys, threading, time
import numpy as np
import multipen as mp

X = np.random.default_rng(0).normal(size=(300, 100))
model = mp.MultiGroupLogistic(l1_ratio=0.5, n_jobs=int(sys.argv[2]))
surface = mp.ValidationSurface(model, X, X[:, 0] > X[:, 1], progress=False)
points = np.random.default_rng(0).uniform(1e-3, 0.1, int(sys.argv[1]))

def work():
    while True:
        surface.losses(points)

class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)

# The thread gets time to ask for the GIL after the interpreter has begun to exit.
sys.modules["slow"] = Slow()
threading.Thread(target=work, daemon=True).start()
time.sleep(0.5)
"""


@pytest.mark.parametrize(("n_points", "n_jobs"), [(2, 1), (5000, 1), (5000, 2)])
def test_a_fit_in_a_daemon_thread_lets_the_process_exit(n_points, n_jobs):
    done = run(DAEMON, str(n_points), str(n_jobs))
    assert (done.returncode, done.stderr) == (0, "")
