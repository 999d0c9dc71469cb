"""Benchmarks: ``python -m bench``, ``python -m bench.sweep`` and ``python -m bench.accuracy``."""

from pathlib import Path

RESULTS = Path(__file__).parent / "results"
