"""The data given to every library, and the files that carry it between Python and R.

Peers with their own interpreter import this module, so it needs only NumPy and SciPy.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[Any]
Split = tuple[Array, Array]
# An adapter does its timed work, then returns a function that gathers the arrays to be scored.
Report = Callable[[], dict[str, Array]]


def _empty() -> Array:
    return np.empty(0)


@dataclass(frozen=True)
class Problem:
    """One data set with its folds and candidates. Fields that a task does not use are empty."""

    X: Any  # an array, or a sparse matrix
    y: Array
    family: str = "gaussian"
    l1_ratio: float = 0.0
    n_knots: int = 20  # zero puts a knot at every value
    groups: Array = field(default_factory=_empty)  # 0..J-1 per column, in consecutive blocks
    folds: Array = field(default_factory=_empty)  # 0..K-1 per row
    axis: Array = field(default_factory=_empty)  # the decreasing values that each penalty takes
    lambdas: Array = field(default_factory=_empty)  # (M, J), the product of J copies of the axis
    rays: Array = field(default_factory=_empty)  # a label per candidate; equal if proportional
    categorical: Array = field(default_factory=_empty)  # positions of columns that hold codes
    interactions: Array = field(default_factory=_empty)  # a row for each pair of columns
    standardize: bool = False
    X_new: Any = field(default_factory=_empty)
    y_new: Array = field(default_factory=_empty)
    mean_new: Array = field(default_factory=_empty)  # the true mean at X_new

    @property
    def splits(self) -> list[Split]:
        """The (training, validation) rows of each fold."""
        masks = (self.folds == k for k in range(self.folds.max() + 1))
        return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]

    @property
    def blocks(self) -> list[Array]:
        """A view of each group's columns."""
        return np.split(self.X, np.flatnonzero(np.diff(self.groups)) + 1, axis=1)

    @cached_property
    def tables(self) -> tuple[Any, Any]:
        """X and X_new as users hold them: data frames, if some columns are categorical."""
        if not self.categorical.size:
            return self.X, self.X_new
        import pandas as pd

        frame = pd.DataFrame(np.vstack([self.X, self.X_new])).rename(columns="x{}".format)
        for name in frame.columns[self.categorical]:
            frame[name] = frame[name].astype(int).astype("category")
        return frame[: len(self.y)].copy(), frame[len(self.y) :].copy()

    @property
    def input_mb(self) -> float:
        """The size of X."""
        parts = [self.X.data, self.X.indices] if sparse.issparse(self.X) else [self.X]
        return float(sum(part.nbytes for part in parts) / 1e6)

    @property
    def n_train(self) -> float:
        """Rows per training fold: it converts a penalty on a sum of squares to one on a mean."""
        return len(self.y) * self.folds.max() / (self.folds.max() + 1)


def save(folder: Path, values: Mapping[str, Any]) -> Path:
    """Write arrays as raw column-major files, and their shapes and the scalars as JSON."""
    folder.mkdir(parents=True, exist_ok=True)
    index: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, np.ndarray):
            dtype = "int32" if value.dtype.kind in "iu" else "float64"
            value.astype(dtype, copy=False).ravel(order="F").tofile(folder / name)
            index[name] = {"dtype": dtype, "shape": value.shape}
        elif sparse.issparse(value):
            sparse.save_npz(folder / name, value, compressed=False)
        else:
            index[name] = value
    (folder / "index.json").write_text(json.dumps(index))
    return folder


def load(folder: Path) -> dict[str, Any]:
    """Read what `save`, or its counterpart in R, wrote."""
    values: dict[str, Any] = json.loads((folder / "index.json").read_text())
    for name, value in values.items():
        if isinstance(value, dict):
            flat = np.fromfile(folder / name, value["dtype"])
            values[name] = flat.reshape(value["shape"], order="F")
    return values | {file.stem: sparse.load_npz(file) for file in folder.glob("*.npz")}


def centre(X: Array, y: Array) -> tuple[Array, Array]:
    """Copies of X (column-major) and y with their means removed."""
    return np.subtract(X, X.mean(axis=0), order="F"), y - y.mean(axis=0)
