"""The levels of a categorical column: plain values, with None last if any value is missing."""

import re
from typing import Any

import numpy as np

from multipen._runtime.native import Array

NEW_LEVEL = -1

# Text with more levels than this share of its rows identifies rows, and cannot predict new ones.
_MOST_DISTINCT = 0.9
# In fewer rows than this, real levels are often all distinct.
_FEWEST_ROWS = 20
# Text is numeric if all its levels are numbers, or if this many are, and this share: the rest are
# then marks such as "<0.5" or "refused".
_MANY_NUMBERS = 10
_MOSTLY = 0.8
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_UNITS = "%$€£ "
_BLANKS = {"", ".", "-", "?", "na", "n/a", "nan", "none", "null", "<na>"}


def plain(value: Any) -> Any:
    """A level or a name as built-in data, which any process can unpickle."""
    if isinstance(value, np.bool_ | np.integer | np.floating | np.str_):
        value = value.item()
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    if isinstance(value, float) and value != value:
        return None
    return value if value is None or isinstance(value, str | bytes | int | float) else str(value)


def sorted_levels(distinct: list[Any], order: list[Any] | None = None) -> list[Any]:
    """The values that occur, in the given order or else in their own."""
    present = [value for value in distinct if value is not None]
    if order is None:
        present.sort(key=lambda value: (type(value).__name__, value))
    else:
        present.sort(key={value: rank for rank, value in enumerate(order)}.__getitem__)
    levels = dict.fromkeys(map(plain, present))
    return list(levels | dict.fromkeys([None] * (len(present) < len(distinct))))


def is_boolean(levels: list[Any]) -> bool:
    return all(isinstance(level, bool) for level in levels)


def _folded(text: str) -> str:
    return "".join(text.split()).casefold()


def _numbers(words: list[str]) -> list[float]:
    return [float(word) for word in words if _NUMBER.fullmatch(word)]


def require_labels(name: Any, levels: list[Any], n_rows: int) -> None:
    """Refuses text that is plainly not a set of labels."""
    advice = "or give it a categorical type if these are its levels"
    words = [str(level).strip().strip(_UNITS).lower() for level in levels if level is not None]
    words = [word for word in words if word not in _BLANKS]
    numbers = _numbers(words)
    if len(numbers) < len(words):
        # A comma may be a decimal point, or part the thousands of a number that has one.
        numbers = _numbers([word.replace(",", "" if "." in word else ".") for word in words])
        if len(numbers) < max(_MANY_NUMBERS, _MOSTLY * len(words)):
            numbers = []
    if fraction := next((number for number in numbers if number % 1 > 0), None):
        raise ValueError(
            f"column {name!r} holds numbers such as {fraction} as text; convert it to numbers, "
            + advice
        )
    if n_rows >= _FEWEST_ROWS and len(levels) > _MOST_DISTINCT * n_rows:
        raise ValueError(
            f"column {name!r} is text with {len(levels)} distinct values in {n_rows} rows, such as "
            f"{levels[0]!r}; drop it if it identifies rows, convert it to numbers or dates, "
            + advice
        )


def _require_new(name: Any, new: list[Any], levels: list[Any]) -> None:
    """Refuses values that look like the known levels, written in another way."""
    is_text = {isinstance(level, str) for level in levels if level is not None}
    known = {_folded(level): level for level in levels if isinstance(level, str)}
    for value in new:
        if value is not None and is_text and isinstance(value, str) not in is_text:
            raise ValueError(
                f"column {name!r} holds values such as {value!r}, "
                f"but was fitted with levels such as {levels[0]!r}"
            )
        if isinstance(value, str) and _folded(value) in known:
            raise ValueError(
                f"column {name!r} holds {value!r}, which differs from the fitted level "
                f"{known[_folded(value)]!r} only in case or spaces; spell them alike"
            )


def level_codes(name: Any, distinct: list[Any], levels: list[Any]) -> tuple[Array, list[Any]]:
    """Each distinct value's position among the levels, and the values that have none."""
    positions = {level: code for code, level in enumerate(levels)}
    values = list(map(plain, distinct))
    if new := [value for value in values if value not in positions]:
        _require_new(name, new, levels)
    return np.array([positions.get(value, NEW_LEVEL) for value in values]), new
