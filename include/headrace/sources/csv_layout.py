"""Work out a CSV file's separator and header from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from headrace.batch import Dialect, Header, check_width, flat_headers
from headrace.errors import Refused, quoted
from headrace.options import Options
from headrace.sources import header as headers
from headrace.sources.csv_records import Grammar, grammar_of
from headrace.sources.header import Row
from headrace.sources.text import Text, last_line_end

_SEPARATORS = ",;\t|"
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\n|\r|\Z)")
_SEP_LINE = re.compile(rb'"?sep=([^\r\n"\x80-\xff])"?[,;\t ]*(?:\r\n|\n|\r)', re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_NAME_IT = "Name the separator in `delimiter`."


@dataclass(frozen=True)
class Layout:
    grammar: Grammar
    dialect: Dialect
    headers: tuple[Header, ...]
    header_text: str


@dataclass
class _Reading:
    """The first rows as they look with one separator."""

    separator: str
    rows: list[Row]
    start: int | None  # Which row is the header; None if no row has a second cell.

    @property
    def header(self) -> Row:
        return self.rows[self.start or 0]

    @property
    def body(self) -> list[Row]:
        return self.rows[(self.start or 0) + 1 :]

    @property
    def width(self) -> int:
        """The header's, unless only the header or only the data ends in separators."""
        cells = self.header.cells
        usual = Counter(len(row.cells) for row in self.body).most_common(1)
        width = usual[0][0] if usual else len(cells)
        longer = [cells] if width < len(cells) else [row.cells for row in self.body]
        spare = (cell for row in longer for cell in row[min(width, len(cells)) :])
        return len(cells) if any(map(str.strip, spare)) else width

    @property
    def fit(self) -> float:
        """The share of the rows that are as wide as the header."""
        width, body = self.width, self.body
        return sum(len(row.cells) == width for row in body) / len(body) if body else not self.start


def read_layout(text: Text, options: Options) -> tuple[Layout | None, int]:
    """Take everything up to the first data row off `text`, and count the lines skipped."""
    if b"\0" in text.head[:4]:
        raise Refused(f"{text.name} does not start as text does.", "If it is, name its `encoding`.")
    separator, skipped = options.separator, 0
    if announced := _SEP_LINE.match(text.buffer):
        separator, skipped = separator or announced[1].decode(), 1
        text.take(announced.end())
    while isinstance(options.header, int) and text.line < options.header and text.buffer:
        skipped += 1
        _take_line(text)

    reading = _choose(text, separator, options)
    if reading is None:
        if isinstance(options.header, int):
            raise Refused(f"{text.name} has no header on line {options.header}.", headers.HINT)
        if text.ended and not text.buffer.strip(b" \r\n" + _SEPARATORS.encode()):
            return None, skipped
        raise Refused(f"{text.name} has no header in its first lines.", headers.HINT)
    check_width(len(reading.header.cells), text.name)
    if options.header is None:
        _check_header(text.name, reading)
    while text.line < reading.header.line:
        skipped += 1
        _take_line(text)
    return _layout(text, reading, separator, options), skipped


def _take_line(text: Text) -> None:
    while not text.ended and next(_LINE.finditer(text.buffer)).end() == len(text.buffer):
        text.fill()
    text.take(next(_LINE.finditer(text.buffer)).end())


def _sample(text: Text, separator: str) -> Iterator[Row]:
    """The rows that are not blank. The csv module forgives much, which suits a first look."""
    whole = (m[0] for m in _LINE.finditer(text.buffer) if text.ended or m.end() < len(text.buffer))
    lines = (line.decode(errors="replace") for line in whole)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    line = text.line
    with suppress(csv.Error):  # A very long cell ends the sample.
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(line, cells)
            line = text.line + reader.line_num


def _choose(text: Text, separator: str | None, options: Options) -> _Reading | None:
    while not last_line_end(text) and not text.ended:
        text.fill()
    readings = []
    for each in separator or _SEPARATORS:
        if rows := list(islice(_sample(text, each), headers.SAMPLE_ROWS)):
            start = headers.after_titles(rows)
            if options.header is not None:
                start = 0 if len(rows[0].cells) > 1 else None
            readings.append(_Reading(each, rows, start))
    if not readings:
        return None

    wide = [reading for reading in readings if reading.start is not None]
    if fitting := [reading for reading in wide if reading.fit > 0.5]:
        return _best(text.name, fitting)
    if untitled := [reading for reading in wide if reading.start == 0]:
        return max(untitled, key=lambda reading: (reading.fit, reading.width))
    for reading in wide:
        if sum(not row.is_title for row in reading.body) * 2 > len(reading.body):
            return reading
    single = max(readings, key=lambda reading: len(reading.rows[0].cells))
    return _Reading(single.separator, single.rows, None)


def _best(name: str, readings: list[_Reading]) -> _Reading:
    first, *others = sorted(readings, key=lambda reading: (reading.start, -reading.fit))
    for other in others:  # A title may hold a comma, but then the true header won't fit under it.
        misfits = {row.line for row in first.body if len(row.cells) != first.width}
        if other.header.line in misfits and other.fit > first.fit:
            first = other
    rivals = [r for r in readings if (r.start, r.fit) == (first.start, first.fit)]
    if len(rivals) > 1 and rivals[0].separator == ",":
        cells = (cell for row in rivals[1].body for cell in row.cells)
        if not any("," in _DECIMAL_COMMA.sub("", cell) for cell in cells) and first.body:
            del rivals[0]
    rivals.sort(key=lambda reading: -reading.width)
    if len(rivals) > 1 and rivals[0].width == rivals[1].width:
        both = " or by ".join(quoted(reading.separator) for reading in rivals[:2])
        raise Refused(f"{name} could be separated by {both}.", _NAME_IT)
    return rivals[0]


def _check_header(name: str, reading: _Reading) -> None:
    header, body = reading.header, reading.body
    wider = [row for row in body if len(row.cells) > reading.width]
    if reading.start is not None and (
        len(wider) > max(len(body) // 2, 1) or (reading.start and reading.fit <= 0.5)
    ):
        other = next(row for row in wider or body if len(row.cells) != reading.width)
        raise Refused(
            f"{name}: line {header.line} has {len(header.cells)} cells and line {other.line} "
            f"has {len(other.cells)}, so it is not clear where the header is.",
            headers.HINT,
        )
    try:
        headers.check(name, reading.rows, reading.start or 0)
    except Refused as error:
        if reading.start:
            error.hint += " If the file has one column, set `delimiter` to a character it lacks."
        raise


def _layout(text: Text, reading: _Reading, announced: str | None, options: Options) -> Layout:
    separator = reading.separator
    grammar = grammar_of(separator, spaced=False)
    if separator != " " and grammar_of(separator, spaced=True).describes(text.buffer):
        grammar = grammar_of(separator, spaced=True)
    width = reading.width if reading.start is not None else len(reading.header.cells)
    if options.header == "none":
        names = [f"column_{i + 1}" for i in range(len(reading.header.cells))]
        spelled = separator.join(names)
    else:
        if not (record := grammar.record.match(text.buffer)):
            raise Refused(f"{text.place()}: the header has a stray or unclosed quote.")
        spelled = text.take(record.end()).decode().rstrip("\r\n")
        cells = next(csv.reader([grammar.unspaced(spelled.encode()).decode()], delimiter=separator))
        names = [*cells, *[""] * width][:width]
    dialects: dict[str, Dialect] = {",": "comma", ";": "semicolon"}
    dialect = dialects.get(separator, "other") if width > 1 or announced else "other"
    return Layout(grammar, dialect, flat_headers(names), spelled)
