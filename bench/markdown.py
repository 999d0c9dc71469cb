"""Markdown tables."""

from collections.abc import Iterable, Sequence


def number(value: float | None, unit: str = "", digits: int = 3) -> str:
    """A value to that many significant digits, or nothing for None."""
    return "" if value is None else f"{float(f'{value:.{digits}g}'):g}{unit}"


def line(cells: Iterable[object]) -> str:
    """One row of a table."""
    return "| " + " | ".join(str(cell).replace("|", "/") for cell in cells) + " |"


def table(header: Sequence[str], rows: Iterable[Iterable[object]] = ()) -> str:
    """A header, its rule and the rows."""
    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])
