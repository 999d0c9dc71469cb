"""Plots of models and reports. Each draws on the axes given, or on new ones, and returns them.

Where a plot takes a model, it also takes a fitted Pipeline that ends in one.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError('multipen.plot needs matplotlib: pip install "multipen[plot]"') from error

from multipen.plot._check import check
from multipen.plot._path import path
from multipen.plot._penalties import penalties
from multipen.plot._reports import cost, importance
from multipen.plot._terms import terms
from multipen.plot._validation import validation

__all__ = ["check", "cost", "importance", "path", "penalties", "terms", "validation"]
