"""Refuses jobs that memory cannot hold."""

import os
from functools import cache
from pathlib import Path, PurePosixPath

import psutil

# Where Linux lists the control groups of this process, and where it mounts them.
_MEMBERSHIP = Path("/proc/self/cgroup")
_MOUNT = Path("/sys/fs/cgroup")
# The file with a group's limit, by the controllers that are listed: none in version 2.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def _control_group_limits() -> list[int]:
    """Those of a container or a batch job, which psutil does not report. A parent's binds too."""
    files = []
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers in _LIMIT_FILES:
            group = PurePosixPath(name.lstrip("/"))
            for folder in group, *group.parents:
                files.append(_MOUNT / controllers / folder / _LIMIT_FILES[controllers])
    limits = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return [int(limit) for limit in limits if limit.isdigit()]


@cache
def memory_limit() -> int:
    """The bytes that this process may use."""
    return min([int(psutil.virtual_memory().total), *_control_group_limits()])


def require_memory(n_bytes: float, what: str) -> None:
    if n_bytes > memory_limit():
        raise ValueError(
            f"{what} would need {n_bytes / 1e9:,.1f} GB of memory, "
            f"and this process may use {memory_limit() / 1e9:,.1f} GB"
        )
