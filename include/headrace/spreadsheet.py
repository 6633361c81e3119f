"""Write CSV that a spreadsheet shows as data and never runs as a formula."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import IO

_SIGN = "[=+\\-@\uff1d\uff0b\uff0d\uff20]"  # Some spreadsheets accept the full-width forms too.
_NUMBER = r"[+-](?:\.?\d[\d.,]*(?:[eE][+-]?\d++)?)?"  # Harmless, as is a lone sign.
# In many locales a spreadsheet splits a line at semicolons, and takes commas for part of a cell.
_FORMULA = re.compile(
    rf'(?:\A(?=\s*+{_SIGN})|(?<=[;\t])(?="?{_SIGN}))(?!\s*+{_NUMBER}(?:[;\t]|\Z))'
)
_FORMULA_IN_LINE = re.compile(
    "|".join(
        rf'(?:\A|[{marks}\r\n])(?>(?:[^\S\t\r\n]|")*)(?={_SIGN})(?!{_NUMBER}[" ]*+(?:[{marks}]|$))'
        for marks in (r",;|\t", r";|\t")
    )
)
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|\A\Z')


def is_formula(cell: str) -> bool:
    return _FORMULA.search(cell) is not None


def holds_formula(line: str) -> bool:
    """Whether a raw row of CSV has a formula, at whichever separator a spreadsheet splits it."""
    return _FORMULA_IN_LINE.search(line) is not None


def defuse(cell: str) -> str:
    """Put an apostrophe before each formula. Negative numbers and all else stay as they are."""
    return _FORMULA.sub("'", cell)


def csv_line(cells: Iterable[object]) -> str:
    """One row, defused. As in Postgres's CSV, None is an empty cell and '' is a quoted one."""
    return ",".join("" if cell is None else _quote(defuse(str(cell))) for cell in cells) + "\n"


def write_csv(out: IO[str], header: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
    """Write a table as CSV. Open a file for `out` with newline=""."""
    out.writelines(map(csv_line, chain([header], rows)))


def _quote(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
