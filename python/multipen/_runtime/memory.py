"""Refuses jobs that memory cannot hold."""

import os


def require_memory(n_bytes: float, what: str) -> None:
    """Refuses a job that needs more than this machine's memory."""
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if n_bytes > installed:
        raise ValueError(
            f"{what} would need {n_bytes / 1e9:,.1f} GB of memory, "
            f"and this machine has {installed / 1e9:,.1f} GB"
        )
