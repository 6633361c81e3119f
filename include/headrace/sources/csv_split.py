"""The first rows of a CSV file as one separator splits them, and how well it explains them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from msgspec import Struct

from headrace.sources.csv_grammar import Grammar
from headrace.sources.layout.column_names import has_usual_names, is_usual_name
from headrace.sources.layout.header import find_start, is_proven, rows_below
from headrace.sources.layout.note_wording import NO_ROWS
from headrace.sources.layout.rows import Row
from headrace.sources.layout.sample import Sample

_COMMA_IN_TEXT = re.compile(r"(?<=\d),(?=\d)|, ")
ROWS_EXAMINED = 30

NumberedLines = list[tuple[int, str]]


def is_spaced(record: str, separator: str) -> bool:
    record = record.rstrip(separator + " \r\n")
    return separator != " " and 0 < record.count(separator) == record.count(separator + " ")


def split_rows(lines: NumberedLines, grammar: Grammar) -> Iterator[Row]:
    """The rows that are not blank. The csv module forgives much, which suits a first look."""
    separator = grammar.separator.decode()
    texts = (text.strip(" \r\n") + "\n" if grammar.spaced else text for _, text in lines)
    if grammar.escape:
        texts = (grammar.fully_escaped(text.encode()).decode() for text in texts)
    reader = grammar.lenient_reader(texts, skip_spaces=grammar.spaced or separator != " ")
    taken, after_blank = 0, False
    with suppress(csv.Error):  # A very long cell ends the sample.
        for cells in reader:
            line, text = lines[taken]
            if is_filled := any(map(str.strip, cells)):
                yield Row(
                    line, cells, after_blank, is_spaced(text, separator), reader.line_num - taken
                )
            taken, after_blank = reader.line_num, not is_filled


class SplitSample(Struct, dict=True):
    """The first rows as one separator splits them."""

    sample: Sample
    grammar: Grammar

    @cached_property
    def start(self) -> int:
        return find_start(self.sample)

    @property
    def header(self) -> Row:
        return self.sample.rows[self.start]

    @property
    def body(self) -> list[Row]:
        return self.sample.rows[self.start + 1 :]

    @cached_property
    def explained(self) -> int:
        """How many rows have as many cells as most, if that is several."""
        widths = Counter(len(row.cells) for row in (self.header, *self.body))
        return max((count for width, count in widths.items() if width > 1), default=0)

    @cached_property
    def is_proven(self) -> bool:
        return is_proven(self.sample.rows, self.start)

    def is_plausible(self) -> bool:
        """Whether it gives a table, and not just a few lines that happen to hold the separator."""
        if len(self.header.cells) == 1:
            return False
        if not self.start or self.is_proven:
            return True
        if not self.below:
            return self._is_empty_table()
        return sum(len(row.cells) > 1 for row in self.below) * 2 > len(self.below)

    @cached_property
    def below(self) -> list[Row]:
        """The first rows under the header, less a note that says that there are none."""
        rows = rows_below(self.sample.rows, self.start)
        return [row for row in rows if not (row.is_lone and re.match(NO_ROWS, row.names[0]))]

    def _is_empty_table(self) -> bool:
        """Whether the last row is a header, and not the only value of a column named above it."""
        header, above = self.header, self.sample.rows[self.start - 1]
        if len(header.filled) > 2 and header.after_blank:
            return True
        if header.spaced or header.has_values or header.label.endswith(":"):
            return False
        if above.is_lone and is_usual_name(above.label):
            return False
        is_preamble = above.label.endswith(":") or (above.is_lone and " " in above.label)
        return is_preamble + header.after_blank + has_usual_names(header) > 1

    def splits_text(self, lines: NumberedLines) -> bool:
        """Whether its separator is a comma that only ever marks decimals or a pause in prose."""
        rows = {row.line for row in self.body[:ROWS_EXAMINED] or [self.header]}
        texts = (text for line, text in lines if line in rows)
        is_comma = self.sample.separator == ","
        return is_comma and not any("," in _COMMA_IN_TEXT.sub("", text) for text in texts)
