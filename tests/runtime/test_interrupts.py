"""Ctrl-C does no harm, and the progress bar shows when it should."""

import io
import signal
import sys
import threading
from contextlib import contextmanager

import numpy as np
import pytest

import multipen as mp
from catalogue import GIVEN, LINEAR, assert_close, build, each, eta, problem
from multipen._runtime import progress as bars
from multipen._runtime.interrupts import interruptible


@contextmanager
def ctrl_c_once_under_way(monkeypatch):
    """Runs Ctrl-C's handler on a timer's signal, soon after the core first reports progress."""
    reports = []

    def reach(_, done):
        if done and not any(reports):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.005)
        reports.append(done)

    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(bars.Progress, "reach", reach)
            yield reports
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


@each(GIVEN)
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_long_grid_and_leaves_the_surface_usable(kind, n_jobs, monkeypatch):
    X, y = problem(kind, 300, 100 if kind in LINEAR else 10)
    surface = mp.ValidationSurface(build(kind, X.shape[1]), X, y, n_jobs=n_jobs)
    points = np.random.default_rng(0).uniform(1e-3, 0.1, (20_000, len(surface.feature_groups_)))
    expected = surface.losses(points[:3])
    with ctrl_c_once_under_way(monkeypatch) as reports:
        surface.losses(points)
    assert reports[-1] < 5 * len(points)
    assert_close(surface.losses(points[:3]), expected)


def test_ctrl_c_leaves_an_earlier_fit(monkeypatch):
    X, y = problem(mp.MultiGroupLogisticCV, 300, 100)
    model = build(mp.MultiGroupLogisticCV, 100, grid=2).fit(X, y)
    expected = eta(model, X)
    with ctrl_c_once_under_way(monkeypatch):
        model.set_params(grid=200).fit(X, 1 - y)
    np.testing.assert_array_equal(eta(model, X), expected)


@pytest.fixture
def _in_the_foreground():
    """A shell's background job starts with Ctrl-C ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("_in_the_foreground")
def test_ctrl_c_does_not_wait_for_an_eigendecomposition(monkeypatch):
    X, y = problem(mp.MultiGroupRidgeCV, 600, 500)
    release, callers, eigh = threading.Event(), [], np.linalg.eigh

    def endless(matrix):
        callers.append(threading.current_thread())
        signal.raise_signal(signal.SIGINT)
        release.wait(30)
        return eigh(matrix)

    monkeypatch.setattr(np.linalg, "eigh", endless)
    with pytest.raises(KeyboardInterrupt):
        mp.MultiGroupRidgeCV(cv="loo", grid=20).fit(X, y)
    assert callers[0] is not threading.current_thread()
    assert callers[0].is_alive()
    release.set()
    callers[0].join()


def test_a_long_call_gives_its_result_or_its_error():
    assert interruptible(1e12, threading.current_thread) is not threading.current_thread()
    assert interruptible(1e3, threading.current_thread) is threading.current_thread()
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        interruptible(1e12, np.divide, 1.0, 0.0)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("grid", [None, 3])
@pytest.mark.parametrize(
    ("progress", "stream", "delay", "shown"),
    [
        (True, io.StringIO, 1e3, True),
        (False, Terminal, 0, False),
        ("auto", Terminal, 0, True),
        ("auto", Terminal, 1e3, False),
        ("auto", io.StringIO, 0, False),
    ],
)
def test_the_progress_bar(grid, progress, stream, delay, shown, monkeypatch):
    monkeypatch.setattr(bars, "_DELAY", delay)
    monkeypatch.setattr(sys, "stderr", stream())
    build(mp.MultiGroupRidgeCV, grid=grid, progress=progress).fit(*problem(mp.MultiGroupRidgeCV))
    assert ("multipen" in sys.stderr.getvalue()) == shown
