"""Cut a JSON or NDJSON file into chunks of records, without ever holding all of it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from headrace.arrays import Numbers
from headrace.batch import Place
from headrace.errors import Refused, quoted
from headrace.sources.text import MAX_ROW_BYTES, Text, count_lines, last_line_end, line_starts

MAX_DEPTH = 100
Record = bytes | msgspec.Raw

_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])
_VALUES = msgspec.json.Decoder(msgspec.Raw)
_KEY_BEFORE = re.compile(rb'\s*:\s*("(?:[^"]|"(?=\\))*")')  # Reads backwards.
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
        spelled = re.sub(r"\s*[\r\n]\s*", " ", bytes(self.records[record]).decode())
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


def chunks(text: Text, by_line: bool, path: str | None) -> Iterator[Chunk]:
    _skip_space(text)
    if not text.buffer:
        return
    if path:
        yield from _under(text, path)
    elif text.buffer.startswith(b"["):
        while text.buffer.startswith(b"["):
            yield from _values(text, in_array=True)
            _skip_space(text)
        if text.buffer:
            raise _malformed(text.place(), "text follows the end of the array")
    elif _has_a_record_a_line(text, by_line):
        yield from _lines(text)
    else:
        yield from _values(text, in_array=False)


def _has_a_record_a_line(text: Text, expected: bool) -> bool:
    while not last_line_end(text):
        text.fill(hint=_NAME_RECORDS)
    first = text.buffer[: line_starts(text.buffer)[1]].strip()
    whole = first.endswith(b"}") and outline(first)[1][-1:].tolist() == [0]
    return whole or (expected and first != b"{")


def _skip_space(text: Text) -> None:
    while True:
        text.take(len(text.buffer) - len(text.buffer.lstrip()))
        if text.buffer or text.ended:
            return
        text.fill()


def _lines(text: Text) -> Iterator[Chunk]:
    while True:
        start = text.place()
        if data := text.take(last_line_end(text)):
            yield Chunk(start, data)
        if text.ended:
            return
        text.fill()


def _values(text: Text, in_array: bool) -> Iterator[Chunk]:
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
            yield _decode(text, end, *((lead, tail) if in_array else (b"", b"")))
            lead = b"[0"  # Stands in for the elements before, so that a comma may come next.
        if len(closed) or text.ended:
            return
        text.fill(hint="" if in_array else _NAME_RECORDS)


def _decode(text: Text, end: int, lead: bytes, tail: bytes) -> Chunk:
    start = text.place()
    data = text.take(end)
    try:
        if lead:
            records = _ARRAY.decode(b"".join([lead, data, tail]))[len(lead) - 1 :]
        else:
            records = _VALUES.decode_lines(data)
    except msgspec.DecodeError as error:
        raise _undecodable(error, start, data, len(lead)) from None
    return Chunk(start, data, records)


def syntax_fault(error: msgspec.DecodeError, data: bytes, lead: int = 0) -> tuple[int, str]:
    """Where in `data` the error is, and what it is. The decoder was given `lead` bytes more."""
    found = re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", str(error))
    if not found:
        return len(data.rstrip()), "it ends too soon"
    at = max(int(found[2]) - lead, 0)
    return at, f"{found[1]} at {quoted(data[at : at + 60].decode(errors='ignore'), 20)}"


def _undecodable(error: msgspec.DecodeError, start: Place, data: bytes, lead: int) -> Refused:
    at, reason = syntax_fault(error, data, lead)
    return _malformed(start._replace(line=start.line + count_lines(data[:at])), reason)


def _malformed(place: Place, reason: str) -> Refused:
    return Refused(f"{place}: this is not valid JSON: {reason}.", "Correct the file.")


def _under(text: Text, path: str) -> Iterator[Chunk]:
    """The records at a dotted path, in one document or several. All around them is checked too."""
    found = False
    while text.buffer:
        if not text.buffer.startswith(b"{"):
            raise Refused(f"{text.place()}: this is not a JSON object.", "Leave `records` out.")
        start, envelope = text.place(), b""
        while at := _seek(text, envelope, path.split(".")):
            envelope += text.take(at)
            line, found = text.line, True
            if text.buffer.startswith(b"["):
                yield from _values(text, in_array=True)
            else:
                yield _decode(text, _end_of_value(text, 0), b"", b"")
            envelope += b"0" + b"\n" * (text.line - line)
        envelope += text.take(_end_of_value(text, int(outline(envelope)[1][-1]) if envelope else 0))
        try:
            document = msgspec.json.decode(envelope, type=dict[str, msgspec.Raw])
        except msgspec.DecodeError as error:
            raise _undecodable(error, start, envelope, 0) from None
        if not found:
            raise Refused(
                f"{start}: there is no array or object at {quoted(path)}.",
                f"Check `records`. The top-level keys are {quoted(', '.join(document), 300)}.",
            )
        _skip_space(text)


def _walk(text: Text, before: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Each bracket of `before` and what follows it in `text`: the bytes, its position and depth."""
    done, size = 0, len(before) + 4096
    while True:
        data = before + text.buffer[:size]
        brackets, depths = outline(data)
        for position, depth in zip(brackets[done:].tolist(), depths[done:].tolist(), strict=True):
            if depth > MAX_DEPTH:
                raise too_deep(text.place(position - len(before)))
            yield data, position, depth
        done, size = len(brackets), min(size * 4, MAX_ROW_BYTES * 2)
        if len(data) == len(before) + len(text.buffer):
            if text.ended:
                return
            text.fill(hint="Check `records`.")


def _end_of_value(text: Text, depth: int) -> int:
    ends = (at + 1 - depth for _, at, now in _walk(text, b"{" * depth) if now == 0)
    return next(ends, None) or len(text.buffer)


def _seek(text: Text, envelope: bytes, path: list[str]) -> int | None:
    """Where in `text` the array or object at `path` starts, if this document has one."""
    matched = 0  # How many keys of the path lead to where we are.
    for data, position, depth in _walk(text, envelope):
        if depth <= 0:
            break
        if data[position] in b"]}":
            matched = min(matched, depth - 1)
        elif depth == matched + 2 and _key_before(data, position) == path[matched]:
            matched += 1
            if matched == len(path):
                return position - len(envelope)
    return None


def _key_before(data: bytes, position: int) -> str | None:
    key = _KEY_BEFORE.match(data[max(position - 4096, 0) : position][::-1])
    try:
        return str(json.loads(key[1][::-1])) if key else None
    except ValueError:
        return None
