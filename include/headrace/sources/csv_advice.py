"""Why a CSV record cannot be split into the header's cells, and what to do about it."""

import re

from headrace.batch import BadRow, Place
from headrace.sources.csv_grammar import Grammar

HEADER_LACKS_A_NAME = (
    "Most rows have as many cells as this one, so the header lacks a name. Add it to the file, or "
    "load the rows without names: set `header` to none, and `lines` to the lines under the header."
)
_PAD_SHORT_ROWS = "If its last cells are empty, set `short_rows` to pad."
_SPLIT_AMOUNT = r"(?:^|,)[-+(]?[$€£]?\d[\d.]*,(?:\d\d|\d{3}(?:\.\d+)?)\)?(?:,|$)"
_LONGEST_EXAMINED = 10_000


def badly_quoted(place: Place, reason: str, grammar: Grammar) -> BadRow:
    quote = grammar.quote.decode()
    if not grammar.escape and f"\\{quote}" in place.record:
        hint = "If the file puts a backslash before the quotes in a cell, set `escape` to \\"
        return BadRow(place, reason, hint=hint, skippable=False)
    example = '"5"" nail"'.replace('"', quote)
    return BadRow(
        place,
        reason,
        hint=f"A quoted cell ends with a quote, and a quote inside it is doubled: {example}. "
        "If quotes mean nothing in this file, set `quote` to a character that it lacks.",
    )


def wrong_width(place: Place, cells: int, names: int, grammar: Grammar) -> BadRow:
    reason = f"the row has {cells} {'cell' if cells == 1 else 'cells'}, but the header has {names}"
    if cells < names and not grammar.escape and place.record.endswith("\\"):
        hint = (
            "If the file puts a backslash before a line break in a cell, set `escape` to \\\n"
            f"{_PAD_SHORT_ROWS}"
        )
        return BadRow(place, reason, hint=hint, skippable=False)
    if cells < names:
        return BadRow(place, reason, hint=_PAD_SHORT_ROWS)
    if cause := _why_misread(place.record[:_LONGEST_EXAMINED], names, grammar):
        return BadRow(place, reason, hint=cause, skippable=False)
    return BadRow(place, reason, hint="Quote any cell that holds the separator.")


def _why_misread(record: str, names: int, grammar: Grammar) -> str | None:
    """A cause that makes good rows look bad, so that setting them aside would lose data."""
    separator = grammar.separator.decode()
    edge = re.escape(separator)
    if names == 1:
        return f"If the file has one column, {one_column_advice(record)}"
    if grammar.quote != b"'" and re.search(rf"(?:^|{edge})'[^']*{edge}[^']*'(?:{edge}|$)", record):
        return "If the file's cells are in single quotes, set `quote` to '"
    if not grammar.escape and f"\\{separator}" in record:
        return "If the file puts a backslash before a separator in a cell, set `escape` to \\"
    if grammar.escape and re.search(rf"{re.escape(grammar.escape.decode())}[\r\n]", record):
        return (
            "The escape at the end of a line joins the next line to it. "
            "If it is part of the cell, double it in the file, or leave out `escape`."
        )
    if separator == "," and re.search(_SPLIT_AMOUNT, record):
        return (
            "An amount seems to be split at its comma. "
            "Export the file again with such cells in quotes, or with another separator."
        )
    return None


def one_column_advice(text: str) -> str:
    absent = next((mark for mark in "|;^~" if mark not in text), "tab")
    return f"set `delimiter` to a character that it lacks, such as {absent}"
