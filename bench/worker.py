"""A library in a child process of its own, driven from the harness."""

import contextlib
import json
import os
import re
import select
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Self

from bench.machine import PeakMemory, environment
from bench.peers import Library
from bench.problem import Array, load

HERE = Path(__file__).parent


class WorkerError(Exception):
    """The child could not start, or it died. The message ends with what it last printed."""


def _command(library: Library) -> list[str]:
    adapter = Path(library.adapter)
    if adapter.suffix == ".R":
        return ["Rscript", str(HERE / "child.R"), str(HERE / "peers" / adapter)]
    python = os.environ.get(library.interpreter_variable, sys.executable)
    return [python, "-m", "bench.child", adapter.stem]


class Worker:
    """Starts the child. `about` holds its package versions and its OpenBLAS kernel."""

    def __init__(self, library: Library, threads: int) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        self._log = Path(self._scratch.name) / "log"
        try:
            self._start(library, environment(threads))
        except (OSError, WorkerError) as error:
            raise WorkerError(f"needs {library.needs} ({error})") from error

    def _start(self, library: Library, env: dict[str, str]) -> None:
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                _command(library),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                cwd=HERE.parent,
                env=env | {"OPENBLAS_VERBOSE": "2"},  # logs the kernel, which R cannot tell us
                start_new_session=True,  # so that stopping the child stops its forks too
            )
        self.about = self._receive(None)
        logged = re.findall(r"^Core: (\w+)", self._log.read_text(), re.MULTILINE)
        self.about.setdefault("kernel", ", ".join(sorted(set(logged))))

    def _receive(self, timeout: float | None) -> dict[str, Any]:
        assert self._process.stdout is not None
        if not select.select([self._process.stdout], [], [], timeout)[0]:
            self.close()
            raise TimeoutError
        if line := self._process.stdout.readline():
            return dict(json.loads(line))
        printed = self._log.read_text().replace("Execution halted", "").strip().splitlines()
        last = printed[-1] if printed else f"exit status {self._process.wait()}"
        self.close()
        raise WorkerError(last.strip())

    def _ask(self, timeout: float | None = None, **request: Any) -> dict[str, Any]:
        with contextlib.suppress(BrokenPipeError):  # the missing reply reports a dead child
            print(json.dumps(request), file=self._process.stdin, flush=True)
        return self._receive(timeout)

    def load(self, folder: Path) -> None:
        """Make a saved problem the one that calls work on."""
        self._ask(load=str(folder))

    def call(self, function: str, options: dict[str, Any], timeout: float | None = None) -> float:
        """Run an adapter function and return its seconds. A TimeoutError ends the child."""
        return float(self._ask(timeout, call=function, options=options)["seconds"])

    def report(self) -> dict[str, Array]:
        """The arrays that the last call reports."""
        folder = Path(self._scratch.name) / "report"
        self._ask(report=str(folder))
        return load(folder)

    def watch_memory(self) -> PeakMemory:
        """Start measuring the child's peak memory from its present size."""
        return PeakMemory(self._process.pid)

    def close(self) -> None:
        """End the child and remove its files."""
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._scratch.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
