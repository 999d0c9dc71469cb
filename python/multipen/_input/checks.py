"""Checks of arguments. Each error names the argument, its value and what would work."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe, is_pandas_like_dataframe
from scipy import sparse

from multipen._input.frames import as_frame
from multipen._runtime.native import Array


def is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def require(holds: Any, name: str, value: Any, wanted: str) -> None:
    if not holds:
        raise ValueError(f"{name} must be {wanted}; got {value!r}")


def check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    known = isinstance(value, str | bool | np.bool_) and value in choices
    require(known, name, value, "one of " + ", ".join(map(repr, choices)))


def check_number(name: str, value: Any, low: float = 0, high: float = np.inf) -> float:
    wanted = f"a number, at least {low}" + (f" and at most {high}" if high < np.inf else "")
    require(isinstance(value, Real) and low <= float(value) <= high, name, value, wanted)
    return float(value)


def check_count(name: str, value: Any, low: int = 1) -> int:
    require(is_integer(value) and value >= low, name, value, f"an integer, at least {low}")
    return int(value)


def check_seed(random_state: Any) -> None:
    usable = random_state is None or isinstance(random_state, np.random.RandomState)
    usable |= is_integer(random_state) and 0 <= random_state < 2**32
    require(usable, "random_state", random_state, "None, a 32-bit seed or a RandomState")


def require_unmasked(name: str, values: Any) -> None:
    """NumPy would quietly take the values under the mask."""
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries; fill or drop them")


def dense_array(name: str, values: Any) -> Array:
    if type(values) is np.ndarray or isinstance(values, float):
        return np.asarray(values)
    if sparse.issparse(values):
        raise ValueError(f"{name} must be dense; pass {name}.toarray()")
    if hasattr(values, "__dask_graph__"):
        values = values.compute()
    require_unmasked(name, values)
    if is_into_dataframe(values) and not is_pandas_like_dataframe(values):
        frame = nw.from_native(values, eager_only=True)
        # In one array with numbers, Polars would turn times into counts of their own unit.
        if len({dtype.is_temporal() for dtype in frame.schema.values()}) > 1:
            return np.array(frame.rows(), dtype=object)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must hold numbers or labels in rows of equal length") from error
    # Among strings, NumPy would spell a NaN out.
    if array.dtype.kind == "U" and "nan" in array:
        return np.asarray(values, dtype=object)
    return array


def encode_labels(name: str, labels: Array) -> tuple[Array, Array]:
    """The distinct labels in order, and the position of each label among them."""
    message = f"{name} has missing labels, or labels of mixed types"
    try:
        distinct, codes = np.unique(labels, return_inverse=True)
        if any(label is None or label != label for label in distinct.tolist()):
            raise ValueError(message)
    except TypeError as error:
        raise ValueError(message) from error
    return distinct, codes


def real_array(name: str, values: Any) -> Array:
    """The values as float64."""
    array = dense_array(name, values)
    if array.dtype.kind in "mM":
        raise ValueError(f"{name} holds dates or durations; convert them to numbers")
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}")
    if array.dtype == np.float64 and array.flags.aligned:
        return array
    try:
        return np.require(array, np.float64, "A")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from error


def finite_array(name: str, values: Any) -> Array:
    """The values as float64, which must be real and finite."""
    array = real_array(name, values)
    if not np.isfinite(array).all():
        position = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0, 0]
        raise ValueError(f"{name} contains NaN or infinity, first at position {position}")
    return array


def check_length(name: str, values: Any, n_rows: int) -> None:
    if np.ndim(values) == 0 or len(values) != n_rows:
        raise ValueError(
            f"{name} has shape {np.shape(values)} and X has {n_rows} rows: "
            "inconsistent numbers of samples"
        )


def check_weights(sample_weight: Any, n_rows: int) -> Array:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = finite_array("sample_weight", sample_weight)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    check_length("sample_weight", weights, n_rows)
    require(weights.ndim == 1, "sample_weight's shape", weights.shape, f"({n_rows},)")
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative at row {weights.argmin()}")
    if weights.max() == 0:
        raise ValueError("sample_weight is zero everywhere; at least one weight must be non-zero")
    require(1e-100 < weights.max() < 1e100, "sample_weight", weights.max(), "of ordinary size")
    return weights


def check_penalties(name: str, values: Any) -> Array:
    penalties = finite_array(name, values)
    if (penalties < 0).any():
        raise ValueError(f"{name} must not be negative; got {penalties.min()}")
    return penalties


def _is_positional(keys: list[Any], labels: Sequence[Any]) -> bool:
    """Whether the index of a Series, or the columns of a frame, are mere numbering."""
    unrelated = keys == list(range(len(keys))) or len(labels) == 1 or set(keys).isdisjoint(labels)
    return unrelated and all(map(is_integer, keys))


def in_group_order(name: str, values: Any, labels: Sequence[Any]) -> Any:
    """Values keyed by group name, as in a dict, a Series or a frame, in the groups' order."""
    if (frame := as_frame(values)) is not None:
        keys = frame.columns
    elif hasattr(values, "keys"):
        keys = list(values.keys())
    else:
        return values
    if len(keys) == len(labels) and set(keys) == set(labels):
        if frame is None:
            return [values[label] for label in labels]
        return [frame.get_column(label).to_numpy() for label in labels]
    if isinstance(values, Mapping) or not _is_positional(keys, labels):
        odd = [key for key in keys if key not in labels] or [k for k in labels if k not in keys]
        raise ValueError(
            f"{name} needs one entry for each group in {list(labels)}; check {odd or keys}"
        )
    return values


def _read_lambdas(lambdas: Any, labels: Sequence[Any]) -> Array:
    """The penalties, with the groups along the last axis. Infinity switches a group off."""
    ordered = in_group_order("lambdas", lambdas, labels)
    values = real_array("lambdas", ordered)
    if not (values >= 0).all():
        check_penalties("lambdas", np.where(values == np.inf, 0, values))
    return values if ordered is lambdas else values.T


def check_point(lambdas: Any, labels: Sequence[Any], n_targets: int = 1) -> Array:
    """One penalty per group, as (1, J), or as (n_targets, J) if given for each target."""
    values = _read_lambdas(lambdas, labels)
    size = len(labels)
    if values.ndim == 0:
        return np.full((1, size), values)
    if values.shape not in ((size,), (1, size), (n_targets, size)):
        raise ValueError(
            f"lambdas has shape {values.shape}, but there are {size} penalized groups; "
            "give one number, or one for each group"
        )
    return np.array(values, ndmin=2)


def check_points(lambdas: Any, labels: Sequence[Any]) -> Array:
    """Candidates as (M, J), from rows, or from columns keyed by group name."""
    n_groups = len(labels)
    values = _read_lambdas(lambdas, labels)
    if values.ndim == 1:
        values = values[:, None] if n_groups == 1 else values[None]
    if values.ndim != 2 or values.shape[1] != n_groups or len(values) == 0:
        raise ValueError(
            f"lambdas has shape {np.shape(lambdas)}; give a row for each candidate and "
            f"a column for each of the {n_groups} penalized groups"
        )
    return np.ascontiguousarray(values)
