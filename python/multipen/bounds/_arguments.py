"""Checks of the bounds' arguments, which are passed by name."""

from numbers import Real
from typing import Any

import numpy as np

from multipen._input.checks import check_number, finite_array, require
from multipen._runtime.native import Array


def positive(**values: Any) -> None:
    for name, value in values.items():
        usable = isinstance(value, Real) and 0 < float(value) < np.inf
        require(usable, name, value, "a positive, finite number")


def at_least(low: float, **values: Any) -> None:
    for name, value in values.items():
        check_number(name, value, low)


def check_confidence(confidence: Any) -> None:
    usable = isinstance(confidence, Real) and 0 < float(confidence) < 1
    require(usable, "confidence", confidence, "strictly between 0 and 1")


def check_noise(noise_std: Any) -> None:
    usable = noise_std is None or (isinstance(noise_std, Real) and 0 <= float(noise_std) < np.inf)
    require(usable, "noise_std", noise_std, "None, or a finite number, at least 0")


def shaped(name: str, values: Any, *shape: int | None) -> Array:
    """A finite, non-empty array of this shape, in which None stands for any length."""
    array = finite_array(name, values)
    fits = array.ndim == len(shape) and all(
        size in (None, found) for size, found in zip(shape, array.shape, strict=True)
    )
    wanted = str(shape).replace("None", "any") + ", and not empty"
    require(fits and array.size, f"the shape of {name}", array.shape, wanted)
    return array
