"""Find the records at a dotted path in JSON documents."""

import json
import re
from collections.abc import Iterable, Iterator

import msgspec

from headrace.batch import Place
from headrace.errors import Refused, quoted
from headrace.sources import json_records as records
from headrace.sources.json_records import MAX_DEPTH, Chunk, outline, too_deep
from headrace.sources.text import MAX_ROW_BYTES, Text

_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_KEY_BEFORE = re.compile(rb'\s*:\s*("(?:[^"]|"(?=\\))*")')  # Reads backwards.


def chunks(text: Text, path: str) -> Iterator[Chunk]:
    records.skip_space(text)
    if records.is_whole(text.buffer.partition(b"\n")[0]):
        return (piece for chunk in records.by_lines(text) for piece in _in_each_line(chunk, path))
    return _under(text, path)


def _missing(place: Place, path: str, keys: Iterable[str]) -> Refused:
    return Refused(
        f"{place}: there is no array or object at {quoted(path)}.",
        f"Check `records`. The keys there are {quoted(', '.join(keys), 300)}.",
    )


def _in_each_line(chunk: Chunk, path: str) -> Iterator[Chunk]:
    """The records at a dotted path in documents of a line each, which need no scanning."""
    for offset, line in enumerate(chunk.data.splitlines()):
        start, value = chunk.start._replace(line=chunk.start.line + offset), line.strip()
        try:
            for key in path.split(".") if value else ():
                members = _MEMBERS.decode(value) if value.startswith(b"{") else {}
                if not (value := bytes(members.get(key, b""))).startswith((b"[", b"{")):
                    raise _missing(start, path, members)
            if value:
                yield Chunk(
                    start,
                    value,
                    records.ARRAY.decode(value if value[:1] == b"[" else b"[%b]" % value),
                )
        except msgspec.DecodeError as error:
            raise records.undecodable(error, start, line, 0) from None
        except RecursionError:
            raise too_deep(start) from None


def _under(text: Text, path: str) -> Iterator[Chunk]:
    """The records at a dotted path, in one document or several. All around them is checked too."""
    while text.buffer:
        found = False
        if not text.buffer.startswith(b"{"):
            raise Refused(f"{text.place()}: this is not a JSON object.", "Leave `records` out.")
        start, envelope = text.place(), b""
        while at := _seek(text, envelope, path.split(".")):
            envelope += text.take(at)
            line, found = text.line, True
            if text.buffer.startswith(b"["):
                yield from records.values(text, in_array=True)
            else:
                yield records.decode(text, _end_of_value(text, 0), b"", b"")
            envelope += b"0" + b"\n" * (text.line - line)
        envelope += text.take(_end_of_value(text, int(outline(envelope)[1][-1]) if envelope else 0))
        try:
            document = _MEMBERS.decode(envelope)
        except msgspec.DecodeError as error:
            raise records.undecodable(error, start, envelope, 0) from None
        if not found:
            raise _missing(start, path, document)
        records.skip_space(text)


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
