"""The measuring conditions: thread counts, BLAS kernels, hardware and peak memory."""

import contextlib
import os
import platform
import re
from pathlib import Path

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "RAYON_NUM_THREADS",
)
KERNEL_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def environment(threads: int) -> dict[str, str]:
    """This process's environment, at a thread count and with OpenBLAS free to pick its kernels."""
    kept = {name: value for name, value in os.environ.items() if name not in KERNEL_OVERRIDES}
    return kept | dict.fromkeys(THREAD_VARIABLES, str(threads))


def thread_count() -> int:
    """The thread count that `environment` gave this process."""
    return int(os.environ.get(THREAD_VARIABLES[0], "1"))


def _proc_field(path: str, name: str) -> str | None:
    with contextlib.suppress(OSError):
        if match := re.search(rf"^{name}\s*:\s*(.*)$", Path(path).read_text(), re.MULTILINE):
            return match[1]
    return None


def hardware() -> str:
    """One line on the processor, memory and system."""
    cpu = _proc_field("/proc/cpuinfo", "model name") or platform.processor()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    system = f"{platform.system()} {platform.machine()}"
    return f"{cpu}, {os.cpu_count()} cores, {memory:.0f} GiB, {system}"


class PeakMemory:
    """How far a process's resident size has risen since this object was made. Linux only."""

    def __init__(self, pid: int) -> None:
        self._status = f"/proc/{pid}/status"
        self._start: float | None = None
        with contextlib.suppress(OSError):
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the high-water mark
            self._start = self._read("VmRSS")

    def _read(self, name: str) -> float | None:
        text = _proc_field(self._status, name)
        return None if text is None else int(text.split()[0]) * 1024 / 1e6

    def megabytes(self) -> float | None:
        """The rise at its highest, or None where the system does not tell."""
        peak = self._read("VmHWM")
        return None if peak is None or self._start is None else max(peak - self._start, 0.0)
