"""Cut a JSON or NDJSON file into chunks of records, without ever holding all of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from headrace.arrays import Numbers
from headrace.batch import Place
from headrace.errors import Refused, quoted
from headrace.sources.text import Text, count_lines, last_line_end, line_starts

MAX_DEPTH = 100
Record = bytes | msgspec.Raw

ARRAY = msgspec.json.Decoder(list[msgspec.Raw])
_VALUES = msgspec.json.Decoder(msgspec.Raw)
_NAME_RECORDS = "If the records are inside it, give their path in `records`."


@dataclass
class Chunk:
    """Whole records of one file, from `start` on. Unless `values` lists them, each is a line."""

    start: Place
    data: bytes
    values: list[msgspec.Raw] | None = None
    kind: str = "json"

    @property
    def size(self) -> int:
        return len(self.data)

    @cached_property
    def records(self) -> Sequence[Record]:
        if self.values is not None:
            return self.values
        return list(filter(bytes.strip, self.data.splitlines()))

    @property
    def blank_lines(self) -> int:
        if self.values is not None:
            return 0
        return count_lines(self.data) - len(self.records)

    def one_by_one(self) -> tuple[bytes, bytes]:
        """The records, each with a line end, and the first of them."""
        if self.values is None:
            return self.data, self.data[: self.data.find(b"\n") + 1]
        return b"\n".join([*self.values, b""]), b"\n".join([*self.values[:1], b""])

    def place(self, record: int) -> Place:
        spelled = b" ".join(map(bytes.strip, bytes(self.records[record]).splitlines())).decode()
        return self.start._replace(line=int(self._lines[record]), record=spelled)

    @cached_property
    def _lines(self) -> Numbers:
        starts, position = [], 0
        for record in self.records:
            starts.append(self.data.index(record, position))
            position = starts[-1] + len(record)
        return line_starts(self.data).searchsorted(starts, "right") + self.start.line - 1


def outline(data: bytes) -> tuple[Numbers, Numbers]:
    """Where the brackets outside strings are, and the depth after each."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
    raw = np.frombuffer(data, np.uint8)
    folded = raw | 32  # Makes square brackets curly.
    marks = np.flatnonzero((folded == ord("{")) | (folded == ord("}")) | (raw == ord('"')))
    quotes = raw.take(marks) == ord('"')
    brackets = marks.take(np.flatnonzero(~(quotes | np.logical_xor.accumulate(quotes))))
    return brackets, np.cumsum(np.where(folded.take(brackets) == ord("{"), 1, -1))


def too_deep(place: Place) -> Refused:
    return Refused(f"{place}: the JSON is nested more than {MAX_DEPTH} levels deep.")


def chunks(text: Text, by_line: bool) -> Iterator[Chunk]:
    skip_space(text)
    if not text.buffer:
        return
    if text.buffer.startswith(b"["):
        while text.buffer.startswith(b"["):
            yield from values(text, in_array=True)
            skip_space(text)
        if text.buffer:
            raise _malformed(text.place(), "text follows the end of the array")
    elif _has_a_record_a_line(text, by_line):
        yield from by_lines(text)
    else:
        yield from values(text, in_array=False)


def _has_a_record_a_line(text: Text, expected: bool) -> bool:
    while not last_line_end(text):
        text.fill(hint=_NAME_RECORDS)
    first = text.buffer[: line_starts(text.buffer)[1]]
    return is_whole(first) or (expected and first.strip() != b"{")


def is_whole(line: bytes) -> bool:
    """Whether the line is one object."""
    try:
        _VALUES.decode(line)
    except (msgspec.DecodeError, RecursionError):
        return False
    return line.startswith(b"{")


def skip_space(text: Text) -> None:
    while True:
        text.take(len(text.buffer) - len(text.buffer.lstrip()))
        if text.buffer or text.ended:
            return
        text.fill()


def by_lines(text: Text) -> Iterator[Chunk]:
    while True:
        start = text.place()
        if data := text.take(last_line_end(text)):
            yield Chunk(start, data)
        if text.ended:
            return
        text.fill()


def values(text: Text, in_array: bool) -> Iterator[Chunk]:
    """The elements of the array at the front of `text`, or else objects one after another."""
    if in_array:
        text.take(1)
    lead = b"["
    while True:
        brackets, depths = outline(text.buffer)
        closed = np.flatnonzero(depths < 0)[:1] if in_array else np.array([], int)
        depths = depths[: closed[0]] if len(closed) else depths
        if len(deep := np.flatnonzero(depths > MAX_DEPTH)):
            raise too_deep(text.place(int(brackets[deep[0]])))
        ends = brackets[np.flatnonzero(depths == 0)]
        if len(closed):
            end, tail = int(brackets[closed[0]]) + 1, b""
        elif text.ended:
            end, tail = len(text.buffer), b""
        else:
            end, tail = int(ends[-1]) + 1 if len(ends) else 0, b"]"
        if end or text.ended:
            yield decode(text, end, *((lead, tail) if in_array else (b"", b"")))
            lead = b"[0"  # Stands in for the elements before, so that a comma may come next.
        if len(closed) or text.ended:
            return
        text.fill(hint="" if in_array else _NAME_RECORDS)


def decode(text: Text, end: int, lead: bytes, tail: bytes) -> Chunk:
    start = text.place()
    data = text.take(end)
    try:
        if lead:
            records = ARRAY.decode(b"".join([lead, data, tail]))[len(lead) - 1 :]
        else:
            records = _VALUES.decode_lines(data)
    except msgspec.DecodeError as error:
        raise undecodable(error, start, data, len(lead)) from None
    return Chunk(start, data, records)


def syntax_fault(error: msgspec.DecodeError, data: bytes, lead: int = 0) -> tuple[int, str]:
    """Where in `data` the error is, and what it is. The decoder was given `lead` bytes more."""
    found = re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", str(error))
    if not found:
        return len(data.rstrip()), "it ends too soon"
    at = max(int(found[2]) - lead, 0)
    return at, f"{found[1]} at {quoted(data[at : at + 60].decode(errors='ignore'), 20)}"


def undecodable(error: msgspec.DecodeError, start: Place, data: bytes, lead: int) -> Refused:
    at, reason = syntax_fault(error, data, lead)
    return _malformed(start._replace(line=start.line + count_lines(data[:at])), reason)


def _malformed(place: Place, reason: str) -> Refused:
    return Refused(f"{place}: this is not valid JSON: {reason}.", "Correct the file.")
