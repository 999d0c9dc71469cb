"""Reduces a Dask array, chunked by rows, to the statistics that Gaussian linear models need.

X is read twice and never gathered. The vectors y, weights and offset are held in memory.
"""

from collections.abc import Callable
from functools import partial, reduce
from numbers import Real
from typing import Any

import numpy as np

from multipen._input.checks import (
    check_length,
    check_weights,
    dense_array,
    is_integer,
    require,
    require_unmasked,
)
from multipen._runtime.cluster import quiet_about_size
from multipen._runtime.memory import require_memory
from multipen._runtime.native import Array, core

# X'WX, X'Wy, y'Wy and the total weight of a block of rows.
Sums = tuple[Array, Array, Array, float]
_ColumnMoments = tuple[float, Array, Array]  # weight, means, variances
# The partial sums that one task merges.
_FAN_IN = 4
# A sample of the rows takes about 32 MB.
_SAMPLE_ENTRIES, _FEWEST_SAMPLED = 4_000_000, 2000
# The driver's y, weights and fold indices, with their working copies.
_ROW_BYTES = 80.0


def gram_bytes(n_columns: int, n_folds: int) -> float:
    """Each fold holds its own block, its training sum and a factor, and so do all rows."""
    return 24.0 * (n_folds + 1) * (n_columns + 1.0) ** 2


def refuse(what: str) -> ValueError:
    return ValueError(f"{what} needs the rows, which a Dask X does not give; pass X.compute()")


def require_reducible(X: Any, is_gaussian_linear: bool, cv: Any) -> None:
    """Refuses, before any chunk is read, what fold statistics cannot do or memory cannot hold."""
    from dask.array.utils import meta_from_array

    if not is_gaussian_linear:
        raise refuse("any model but Gaussian ridge or elastic net")
    if not isinstance(cv, Real):
        raise refuse("a cv that is not a number")
    if not isinstance(meta_from_array(X), np.ndarray) or X.dtype.kind not in "biuf":
        raise ValueError(f"a Dask X must have dense chunks of real numbers; got {X!r}")
    if X.ndim == 2:
        require(0 not in X.shape, "X's shape", X.shape, "at least one row by one column")
        n_rows, size = X.shape
        n_folds = int(float(cv)) if is_integer(cv) else 1
        require_memory(
            gram_bytes(size, n_folds) + _ROW_BYTES * n_rows,
            f"the fold statistics and vectors of {n_rows:,} rows and {size:,} columns",
        )


def _row_chunks(X: Any) -> list[tuple[Any, slice]]:
    """Each non-empty chunk of rows, delayed, with the rows that it holds."""
    ends = np.cumsum((0, *X.chunks[0])).tolist()
    # Optimising X's graph apart from y's would compute what they share twice.
    chunks = X.rechunk({1: -1}).to_delayed(optimize_graph=False)[:, 0]
    spans = map(slice, ends, ends[1:])
    return [(c, rows) for c, rows in zip(chunks, spans, strict=True) if rows.stop > rows.start]


def _merge_tree(parts: list[Any], merge: Callable[[Any, Any], Any]) -> Any:
    from dask.delayed import delayed

    while len(parts) > 1:
        batches = (parts[i : i + _FAN_IN] for i in range(0, len(parts), _FAN_IN))
        parts = [delayed(reduce)(merge, batch) for batch in batches]
    return parts[0]


def floats(chunk: Any) -> Array:
    require_unmasked("X", chunk)
    return np.require(chunk, np.float32 if chunk.dtype == np.float32 else np.float64, ["A", "E"])


def _column_moments(chunk: Any, sample_weight: Any) -> _ColumnMoments:
    weights = (
        np.ones(len(chunk))
        if sample_weight is None
        else np.array(dense_array("sample_weight", sample_weight), float)
    )
    total = float(weights.sum())
    # A chunk without weight still reports NaN.
    return total, *core.column_statistics(floats(chunk), weights if total else weights + 1, 1)


def _merge_column_moments(a: _ColumnMoments, b: _ColumnMoments) -> _ColumnMoments:
    total = a[0] + b[0]
    share = b[0] / total if total else 0.0
    step = b[1] - a[1]
    mean = a[1] + share * step if a[0] else b[1] + 0 * step
    return total, mean, (1 - share) * (a[2] + share * step**2) + share * b[2]


def _unmasked(name: str, values: Any) -> Any:
    """Joining chunks would drop their masks, so each is checked first."""
    return values.map_blocks(
        partial(dense_array, name), meta=np.empty((0,) * values.ndim, values.dtype)
    )


def sample_step(n_rows: int, n_columns: int) -> int:
    """Every this many rows make a sample that is large enough to judge the noise by."""
    return -(-n_rows // max(_SAMPLE_ENTRIES // n_columns, _FEWEST_SAMPLED))


def first_pass(
    X: Any, y: Any, weights: Any, offset: Any
) -> tuple[tuple[Array, Array], Array | None, list[Any]]:
    """The columns' means and variances, a sample of weighted rows, and the vectors in memory."""
    import dask.array as da
    from dask.base import compute
    from dask.delayed import delayed

    chunks = _row_chunks(X)
    for name, values in (("y", y), ("offset", offset)):
        if np.ndim(values):
            check_length(name, values, len(X))
    if isinstance(weights, da.Array):
        require(weights.shape == (len(X),), "sample_weight's shape", weights.shape, f"({len(X)},)")
        shares = [chunk for chunk, _ in _row_chunks(weights.rechunk(X.chunks[:1])[:, None])]
        shares = [delayed(np.ravel)(share) for share in shares]
    elif weights is None:
        shares = [None] * len(chunks)
    else:
        weights = check_weights(weights, len(X))
        shares = [weights[rows] for _, rows in chunks]
    parts = [delayed(_column_moments)(c, w) for (c, _), w in zip(chunks, shares, strict=True)]
    vectors = [
        delayed(np.block)(_unmasked(name, v).to_delayed(optimize_graph=False).tolist())
        if isinstance(v, da.Array)
        else v
        for name, v in (("y", y), ("sample_weight", weights), ("offset", offset))
    ]
    merged = _merge_tree(parts, _merge_column_moments)
    step = sample_step(*X.shape)
    pieces = [delayed(np.array)(chunk[-rows.start % step :: step]) for chunk, rows in chunks]
    sample = None if weights is None else delayed(np.concatenate)(pieces)
    with quiet_about_size():
        (_, mean, variance), sample, *vectors = compute(merged, sample, *vectors, traverse=False)
    return (mean, variance), sample, vectors


def _sums(
    chunk: Any, scaling: tuple[Array, Array, bool], labels: Array, size: int, weights: Any, y: Array
) -> list[Sums]:
    design = core.dense_design(floats(chunk), *scaling)
    blocks = [np.flatnonzero(labels == b) for b in range(size)]
    parts = design.moments(blocks, np.broadcast_to(weights, len(y)), y, 1)
    return [(part.xx.dense, part.xy, part.yy, part.weight) for part in parts]


def _merge_sums(a: list[Sums], b: list[Sums]) -> list[Sums]:
    return [(s[0] + t[0], s[1] + t[1], s[2] + t[2], s[3] + t[3]) for s, t in zip(a, b, strict=True)]


def second_pass(
    X: Any, scaling: tuple[Array, Array, bool], blocks: list[Array], weights: Array, y: Array
) -> list[Sums]:
    """The moments of disjoint blocks. The columns are centred first, so they merge by adding."""
    from dask.delayed import delayed

    labels = np.empty(len(y), dtype=np.min_scalar_type(len(blocks)))
    for b, rows in enumerate(blocks):
        labels[rows] = b
    plain = bool((weights == 1).all())
    parts = [
        delayed(_sums)(c, scaling, labels[r], len(blocks), 1.0 if plain else weights[r], y[r])
        for c, r in _row_chunks(X)
    ]
    with quiet_about_size():
        return list(_merge_tree(parts, _merge_sums).compute())
