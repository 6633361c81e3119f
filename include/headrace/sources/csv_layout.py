"""Work out how a CSV file is laid out, from its first lines."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.batch import Dialect, Header, check_width, flat_headers
from headrace.errors import Refused
from headrace.options import Options
from headrace.sources.csv_grammar import Grammar, grammar_of
from headrace.sources.csv_separator import SEPARATORS, choose_separator
from headrace.sources.csv_split import NumberedLines, SplitSample
from headrace.sources.layout.body import TableBody
from headrace.sources.layout.header_checks import check_header
from headrace.sources.layout.sample import Sample
from headrace.sources.layout.selection import Selection
from headrace.sources.text import MAX_ROW_BYTES, Text, count_lines, last_line_end

_SAMPLE_BYTES = 1 << 17
_SAMPLE_LINES = 2_500
_SEP_LINE = re.compile(rb'"?sep=([^\r\n"\x80-\xff])"?[,;\t ]*(?:\r\n|\n|\r)', re.IGNORECASE)
_DIALECTS: dict[str, Dialect] = {",": "comma", ";": "semicolon"}


@dataclass(frozen=True)
class CsvLayout:
    """How to parse the records. Files with equal layouts can share a batch."""

    grammar: Grammar
    dialect: Dialect
    headers: tuple[Header, ...]
    header_text: str
    width: int  # The cells in a record, with any empty ones after the last column.
    fewest_cells: int  # A record may leave out the cells after the last name.
    sample: Sample = field(compare=False)
    body: TableBody = field(compare=False)


class TableStart(NamedTuple):
    layout: CsvLayout
    skipped: int  # How many lines lie above the header.


def read_layout(text: Text, options: Options, selection: Selection) -> TableStart | None:
    """Take everything up to the first data row off `text`. The result is None if it is blank."""
    if b"\0" in text.head[:4]:
        raise Refused(f"{text.name} does not start as text does.", "If it is, name its `encoding`.")
    separator, skipped = options.separator, 0
    if announced := _SEP_LINE.match(text.peek(100)[0]):
        separator, skipped = separator or announced[1].decode(), text.skip_to(2)
    if not selection.ranges:
        raise Refused(f"`lines` leaves no line of {text.name}.")
    skipped += text.skip_to(selection.ranges[0][0])

    lines, is_all = _first_lines(text, selection)
    split = choose_separator(Sample(text.name, "line", options, selection, []), lines, separator)
    if split is None:
        if selection.has_start:
            line = selection.ranges[0][0]
            raise Refused(
                f"{text.name} has no table at line {line}.", "Check `header` and `lines`."
            )
        if is_all and not "".join(line for _, line in lines).strip(" \r\n" + SEPARATORS):
            return None
        hint = "Give the header's line number in `header`, or none if there is no header."
        raise Refused(f"{text.name} has no header in its first lines.", hint)
    check_width(len(split.header.cells), text.name)
    check_header(split.sample, split.start)
    skipped += text.skip_to(split.header.line)
    return TableStart(_take_header(text, split, options, is_given=bool(separator)), skipped)


def _first_lines(text: Text, selection: Selection) -> tuple[NumberedLines, bool]:
    """The chosen lines among the first, and whether the file has no more."""
    size = _SAMPLE_BYTES
    while True:
        data, is_all = text.peek(size)
        lines = data.splitlines(keepends=True)
        if is_all or len(lines) > 4 or size > MAX_ROW_BYTES // 16:
            break
        size *= 4
    if not is_all:
        del lines[-1]  # It may be cut short.
    numbered = enumerate(lines[:_SAMPLE_LINES], text.line)
    if selection.ranges[0][1] == math.inf:
        return [(n, line.decode(errors="replace")) for n, line in numbered], is_all
    return [(n, line.decode(errors="replace")) for n, line in numbered if n in selection], is_all


def _take_header(text: Text, split: SplitSample, options: Options, is_given: bool) -> CsvLayout:
    separator, grammar, header, rows = (
        split.sample.separator,
        split.grammar,
        split.header,
        split.body,
    )
    if separator != " " and header.spaced:
        spaced = grammar_of(separator, True, options.quote, options.escape)
        if spaced.is_spaced_throughout(spaced.masked(text.peek(_SAMPLE_BYTES)[0])):
            grammar = spaced
    if options.header == "none":
        rows, width = [header, *rows], len(header.cells)
        if options.short_rows == "pad":
            width = max(len(row.cells) for row in rows)
        names = [f"column_{i + 1}" for i in range(width)]
        spelled, fewest = separator.join(names), width
    else:
        record = _take_record(text, grammar)
        spelled, names, width = record.decode(), grammar.cells(record), _usual_width(split)
        fewest = len(names) if len(names) == 1 else header.extent
    dialect = _DIALECTS.get(separator, "other") if width > 1 or is_given else "other"
    body = TableBody(
        None if options.header == "none" else header, rows, len(names), options.null_values
    )
    headers = flat_headers(names)
    return CsvLayout(grammar, dialect, headers, spelled, width, fewest, split.sample, body)


def _take_record(text: Text, grammar: Grammar) -> bytes:
    while not (record := grammar.record.match(grammar.masked(text.buffer), 0, last_line_end(text))):
        if text.ended or len(text.buffer) > 4 * _SAMPLE_BYTES:
            hint = "If quotes mean nothing in this file, set `quote` to a character that it lacks."
            raise Refused(f"{text.place()}: the header has a stray or unclosed quote.", hint)
        text.fill()
    return text.take(record.end()).rstrip(b"\r\n")


def _usual_width(split: SplitSample) -> int:
    """The header's number of cells, unless most rows end in more separators than it does."""
    named = len(split.header.cells)
    rows = [row for row in split.body[:60] if not row.is_lone]
    usual = Counter(len(row.cells) for row in rows).most_common(1)
    if named == 1 or not usual or usual[0][0] <= named:
        return named
    width = usual[0][0]
    return width if all(row.extent <= named for row in rows if len(row.cells) == width) else named


def last_filled_line(text: Text) -> int:
    last = 0
    while text.buffer or not text.ended:
        line, data = text.line, text.take(last_line_end(text))
        if filled := data.rstrip(b" \r\n" + SEPARATORS.encode()):
            last = line + count_lines(filled)
        if not text.ended:
            text.fill()
    return last
