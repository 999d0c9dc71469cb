"""The compiled core, in the fastest build that is installed and that this CPU can run."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from multipen._cpu import supported_variants

Array = NDArray[Any]


def choose_variant(supported: list[str], forced: str | None) -> str:
    """The first of the CPU's variants that is installed, or else the one that the user forces."""
    if forced and forced not in supported:
        raise ImportError(f"MULTIPEN_CPU={forced}, but this CPU runs only {supported}")
    wanted = [forced] if forced else supported
    for variant in wanted:
        if find_spec(f"multipen._core_{variant}"):
            return variant
    raise ImportError(
        f"this install of multipen has no build of its core for {' or '.join(wanted)}. A source "
        "install builds for the machine at hand; to build for every CPU, reinstall with "
        "pip install . -C cmake.define.MULTIPEN_VARIANTS=all"
    )


CPU_VARIANT: str = choose_variant(supported_variants().split(), os.environ.get("MULTIPEN_CPU"))

if TYPE_CHECKING:
    from multipen import _core_baseline as core
else:
    core = import_module(f"multipen._core_{CPU_VARIANT}")

__all__ = ["CPU_VARIANT", "Array", "core"]
