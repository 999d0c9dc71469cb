"""Time every entry of one workload, under the same conditions."""

import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from bench.calibration import calibrate
from bench.machine import hardware
from bench.peers import FLOOR
from bench.problem import Problem, save
from bench.results import Result, Row, accurate_peers
from bench.worker import Worker, WorkerError
from bench.workloads import GRID, WORKLOADS, Entry

RUN_ONCE_SECONDS = 5.0  # a slower peer is not repeated
ROUND_SECONDS = 0.2  # a faster call is repeated within each round
PATIENCE, GRACE_SECONDS = 3.0, 3.0  # a peer may take this multiple of the baseline, plus this
PATHS_PER_CALL = 3  # five folds and a refit cost at least this many paths, even on two threads


class Stage:
    """A workload's problems, saved where the children can read them."""

    def __init__(self, name: str, scale: str, folder: Path) -> None:
        self.workload = WORKLOADS[name]
        self.problem = self.workload.problem(scale)
        self.full = save(folder / "full", vars(self.problem))
        self.tiny = save(folder / "tiny", vars(self.workload.problem("tiny")))
        self.key = f"{name}-{zlib.crc32(self.problem.y.astype('float32').tobytes()):08x}"
        if self.workload.task is GRID:
            train, _ = self.problem.splits[0]
            self.fold_problem = replace(
                self.problem, X=self.problem.X[train], y=self.problem.y[train]
            )
            self.fold = save(folder / "fold", vars(self.fold_problem))


class Runner:
    """One entry's child process and its measurements."""

    _worker: Worker

    def __init__(self, entry: Entry, stage: Stage, start: Callable[[], Worker]) -> None:
        self.result = Result(entry.label, entry.library.name)
        self._library, self._stage, self._start = entry.library, stage, start
        self._task = stage.workload.task
        self._function = "symmetric_product" if entry.library is FLOOR else self._task.function
        self._options = dict(entry.options)

    def _score(self, problem: Problem) -> float:
        return self._task.score(problem, self._worker.report())

    def _gap(self, options: dict[str, float], timeout: float | None) -> float:
        self._worker.load(self._stage.fold)
        try:
            self._worker.call("path", options, timeout)
        except TimeoutError:
            self._worker = self._start()
            raise
        return self._score(self._stage.fold_problem)

    def _calibrate(self, limit: float | None, folder: Path) -> None:
        versions = "-".join(self.result.versions.values())
        self.result.tolerance, self.result.score = calibrate(
            self._library.tolerances,
            lambda tol: self._gap({"tol": tol}, limit and limit / PATHS_PER_CALL),
            limit,
            folder / f"{self._stage.key}-{self._library.name}-{versions}.json",
        )
        self._options["tol"] = self.result.tolerance

    @contextmanager
    def _recording_failures(self, limit: float | None = None) -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            self.result.stopped_after = error.args[0] if error.args else limit
        except WorkerError as error:
            self.result.failure, self.result.times = str(error), []

    def first_run(self, limit: float | None, calibrations: Path) -> None:
        """Start, calibrate and warm up, then measure time, memory and accuracy once."""
        result = self.result
        with self._recording_failures(limit):
            self._worker = self._start()
            result.versions = self._worker.about["versions"]
            result.kernel = self._worker.about["kernel"]
            if self._library.tolerances and self._task is GRID:
                self._calibrate(limit, calibrations)
                # What the trials left on the heap would hide part of the peak.
                self._worker.close()
                self._worker = self._start()
            self._worker.load(self._stage.tiny)
            self._worker.call(self._function, self._options)
            self._worker.load(self._stage.full)
            memory = self._worker.watch_memory()
            result.times.append(self._worker.call(self._function, self._options, limit))
            result.peak_mb = memory.megabytes()
            if self._library is FLOOR or result.score is not None:
                return
            if self._task is GRID:
                result.score = self._gap({}, None)
                self._worker.load(self._stage.full)
            else:
                result.score = self._score(self._stage.problem)

    def another_round(self) -> None:
        """Time the call again, unless it failed or is a slow peer's."""
        times = self.result.times
        if not times or (self.result.is_peer and times[0] > RUN_ONCE_SECONDS):
            return
        done = len(times)
        with self._recording_failures():
            while sum(times[done:]) < ROUND_SECONDS:
                times.append(self._worker.call(self._function, self._options))


def race(name: str, peers: list[Entry], threads: int, repeats: int, scale: str, out: Path) -> Row:
    """Run multipen, the floor and those peers, one at a time and in rounds."""
    workload = WORKLOADS[name]
    entries = [*workload.ours, *([Entry(FLOOR)] if workload.floor else []), *peers]
    with ExitStack() as stack:
        stage = Stage(name, scale, Path(stack.enter_context(tempfile.TemporaryDirectory())))

        def runner_for(entry: Entry) -> Runner:
            return Runner(entry, stage, lambda: stack.enter_context(Worker(entry.library, threads)))

        runners = [runner_for(entry) for entry in entries]
        results = {runner.result.label: runner.result for runner in runners}
        for runner in runners:
            print(f"{name}, {threads} thread(s): {runner.result.label}", file=sys.stderr)
            leaders = accurate_peers(workload.task, results.values())
            limit = PATIENCE * leaders[0].seconds + GRACE_SECONDS if leaders else None
            runner.first_run(limit, out / "calibration")
        for _ in range(repeats - 1):
            for runner in runners:
                runner.another_round()
    return Row(name, threads, hardware(), stage.problem.input_mb, results)
