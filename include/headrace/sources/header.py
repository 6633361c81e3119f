"""Tell the header from titles above it and from data, in a CSV file or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from headrace.errors import Refused, quoted
from headrace.schema import spellings

SAMPLE_ROWS = 60
HINT = "Give the header's line number in `header`, or none if there is no header."

_YEAR = re.compile(r"(?:19|20)\d\d")


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def names(self) -> set[str]:
        return {cell.strip() for cell in self.cells} - {""}

    @property
    def is_title(self) -> bool:
        return not any(cell.strip() for cell in self.cells[1:])


def after_titles(rows: Sequence[Row]) -> int | None:
    """The first row with text beyond its first cell."""
    return next((i for i, row in enumerate(rows) if not row.is_title), None)


def check(name: str, rows: Sequence[Row], start: int) -> None:
    """Refuse a header that may be data, or a subtitle above the real one."""
    header, body = rows[start], rows[start + 1 :]
    if _is_data(header, body) or (body and _is_subtitle(header, body)):
        shown = quoted(", ".join(header.cells), 60)
        raise Refused(f"{name}, line {header.line}: {shown} does not look like a header.", HINT)
    title = rows[0].cells[0].strip()
    lone_name = len(title.split()) == 1 and start and rows[1].line == rows[0].line + 1
    one_column = start and sum(row.is_title for row in body) * 2 > len(body)
    if (lone_name or one_column) and not _names_typed_column(header, body):
        raise Refused(
            f"{name}, line {rows[0].line}: {quoted(title)} may be a title or the header.", HINT
        )


def _family(cell: str) -> str | None:
    cell = cell.strip()
    if not cell or cell.lower() in spellings.NULL_WORDS:
        return None
    shape = spellings.classify(cell[:100])
    return "other" if shape in (spellings.NOT_FINITE, spellings.INFINITY) else shape.family


def _column(rows: Sequence[Row], position: int) -> list[str]:
    return [row.cells[position] for row in rows[:8] if position < len(row.cells)]


def _usual_family(rows: Sequence[Row], position: int) -> str | None:
    families = Counter(filter(None, map(_family, _column(rows, position))))
    return families.most_common(1)[0][0] if families else None


def _names_typed_column(row: Row, below: Sequence[Row]) -> bool:
    """Whether a word in `row` stands above numbers or dates, which is the mark of a header."""
    return any(
        _family(cell) == "other" and _usual_family(below, i) not in (None, "other")
        for i, cell in enumerate(row.cells)
    )


def _is_subtitle(header: Row, body: Sequence[Row]) -> bool:
    """The next row is all words, and makes a better header."""
    below, first = body[0], header.cells[0].strip()
    if any(_family(name) != "other" for name in below.names):
        return False
    if first.startswith("# ") or first.endswith(":") or len(header.names) == 1 < len(below.names):
        return True
    return len(below.names) > len(header.names) and _names_typed_column(below, body[1:])


def _is_data(header: Row, body: Sequence[Row]) -> bool:
    """No word stands above numbers or dates, and some value stands above its like."""
    families = list(map(_family, header.cells))
    typed = [i for i, family in enumerate(families) if family not in (None, "other")]
    if not typed or (len(families) > 1 and header.cells == [str(i) for i in range(len(families))]):
        return False  # pandas numbers the columns that have no names.
    if _names_typed_column(header, body):
        return False

    def is_year_heading(i: int) -> bool:
        below = [_YEAR.fullmatch(cell.strip()) for cell in _column(body, i) if cell.strip()]
        return bool(_YEAR.fullmatch(header.cells[i].strip())) and not (below and all(below))

    return any(
        _usual_family(body, i) in (None, families[i]) and not is_year_heading(i) for i in typed
    )
