"""A run of JSON records, which is what every JSON source gives the flattener."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from headrace import arrays
from headrace.arrays import Numbers
from headrace.batch import BadRow, Place
from headrace.sources import text as limits
from headrace.sources.json_syntax import JsonText, as_lines, without_nuls
from headrace.sources.text import Text, count_lines, last_line_end, line_starts

CHUNK_ROWS = 20_000  # Short rows take many times their size in memory.


@dataclass
class RecordChunk:
    """Whole records of one file, which begin at `start`.

    `values` lists them if they have been checked to be valid JSON. Otherwise each line of `data`
    is meant to be a record, and may be anything.
    """

    start: Place
    data: bytes
    values: Sequence[JsonText] | None = None
    bad: list[BadRow] = field(default_factory=list)  # Each stands for a blank line of `data`.
    kind: str = "json"  # `text.gather` puts small chunks of one kind together.

    @classmethod
    def numbered(
        cls, records: Iterable[JsonText], source: str, first_row: int, bad: Iterable[BadRow] = ()
    ) -> Self:
        """Records that were put together by us, and so have numbers instead of lines."""
        return cls(Place(source, first_row, unit="row"), as_lines(list(records)), bad=list(bad))

    @property
    def size(self) -> int:
        return len(self.data)

    @cached_property
    def records(self) -> Sequence[JsonText]:
        if self.values is not None:
            return self.values
        return list(filter(None, map(bytes.strip, self.data.splitlines())))

    @property
    def blank_lines(self) -> int:
        if self.values is not None or self._lines_of_objects:
            return 0
        return count_lines(self.data) - len(self.records) - len(self.bad)

    def __len__(self) -> int:
        return self._lines_of_objects or len(self.records)

    @cached_property
    def text(self) -> bytes:
        """The records, each followed by a line end."""
        return self.data if self._lines_of_objects else b"\n".join([*self.records, b""])

    @property
    def unchecked_text(self) -> bytes:
        """As `text`, for a reader that will notice blank lines and broken records itself."""
        return self.data if self.values is None else self.text

    @property
    def first_size(self) -> int:
        """The first of the `sizes`, without the work of finding the others."""
        return self.data.find(b"\n") + 1 if not self.values else len(self.values[0]) + 1

    @property
    def sizes(self) -> Numbers:
        """The size of each record or line in `unchecked_text`, with its line end."""
        if self.values is not None:
            return np.fromiter(map(len, self.values), np.int64, len(self.values)) + 1
        ends = arrays.find_bytes(np.frombuffer(self.data, np.uint8)[:-1], b"\n") + 1
        return np.diff(ends, prepend=0, append=len(self.data))

    @property
    def may_split_a_record(self) -> bool:
        """Whether a decoder that reads `text` as a stream might take two lines for one record."""
        if self.values is not None or self._lines_of_objects or not self.records:
            return False
        return not _count_lines_of_objects(self.text)

    def without_nuls(self) -> Self:
        if (data := without_nuls(self.data)) == self.data:
            return self
        values = self.values and [without_nuls(bytes(value)) for value in self.values]
        return replace(self, data=data, values=values)

    def place(self, record: int) -> Place:
        """Where a record starts, with its text on one line."""
        lines = bytes(self.records[record]).splitlines()
        return self.start_of(record)._replace(record=b" ".join(map(bytes.strip, lines)).decode())

    def start_of(self, record: int) -> Place:
        return self.start._replace(line=int(self.line_numbers[record]))

    @cached_property
    def _lines_of_objects(self) -> int:
        return _count_lines_of_objects(self.data) if self.values is None else 0

    @cached_property
    def line_numbers(self) -> Numbers:
        """The line on which each record starts."""
        if self._lines_of_objects:
            return np.arange(self._lines_of_objects) + self.start.line
        starts, position = [], 0
        for record in self.records:
            starts.append(self.data.index(record, position))
            position = starts[-1] + len(record)
        return line_starts(self.data).searchsorted(starts, "right") + self.start.line - 1


def _count_lines_of_objects(data: bytes) -> int:
    """The number of lines if each starts with { and ends with }, and otherwise 0."""
    raw = np.frombuffer(data, np.uint8)
    feeds = arrays.find_bytes(data, b"\n")
    if not data.startswith(b"{") or not data.endswith(b"\n"):
        return 0
    ends = feeds - 1
    if b"\r" in data:
        if count_lines(data) != len(feeds):
            return 0
        ends -= raw.take(ends) == ord("\r")
    are_objects = (raw.take(ends) == ord("}")).all() and (raw[feeds[:-1] + 1] == ord("{")).all()
    return len(feeds) if are_objects else 0


def read_lines(text: Text) -> Iterator[RecordChunk]:
    while True:
        start = text.place()
        if data := text.take(last_line_end(text)):
            yield RecordChunk(start, data)
        if text.ended:
            return
        text.fill()


def numbered_chunks(rows: Iterable[bytes | BadRow], source: str) -> Iterator[RecordChunk]:
    """Chunks of records that we put together, or failed to."""
    records: list[bytes] = []
    bad: list[BadRow] = []
    first_row, size = 1, 0
    for row in rows:
        if isinstance(row, BadRow):
            bad.append(row)
        records.append(b"" if isinstance(row, BadRow) else row)
        size += len(records[-1])
        if size >= limits.CHUNK_BYTES or len(records) >= CHUNK_ROWS:
            yield RecordChunk.numbered(records, source, first_row, bad)
            records, bad, first_row, size = [], [], first_row + len(records), 0
    if records:
        yield RecordChunk.numbered(records, source, first_row, bad)
