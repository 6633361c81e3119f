"""What a text file's bytes were before it grew, if it did, and the digests that they had."""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import xxhash

from headrace.arrays import Numbers
from headrace.sources.file_start import as_utf8
from headrace.sources.files import File, reading
from headrace.sources.resaving import SavedText, as_it_is

_UNITS = {"utf-16-le": "<u2", "utf-16-be": ">u2", "utf-32-le": "<u4", "utf-32-be": ">u4"}
# An array may lie in objects, as it does in {"data": [...]}.
_CLOSING = re.compile(rb"\s*\](?:\s*\})*(?=\s*\Z)")
_MOST_CLOSING_BYTES = 256


class Beginning(NamedTuple):
    """The first `size` bytes of a text, followed by the `closing` of a JSON array if it has one."""

    size: int
    digest: str
    text: SavedText
    closing: bytes

    def blocks(self) -> Iterator[bytes]:
        yield from _blocks(self.text, self.size)
        yield self.closing

    def count_lines(self) -> int:
        ends, last = Counter[bytes](), b""
        for block in _blocks(self.text, self.size):
            last = as_utf8(block, self.text.codec)
            ends.update({end: last.count(end) for end in (b"\n", b"\r")})
        end = b"\n" if ends[b"\n"] else b"\r"
        return ends[end] + (not last.endswith(end))


def closing_of(file: File) -> str:
    """What follows the last element of the JSON array with which the file ends, if it does."""
    if not file.start.is_json_array:
        return ""
    found = _CLOSING.search(_end_of(file))
    return found[0].decode().replace("\r\n", "\n") if found else ""


def blank_lines_of(file: File) -> int:
    """How many empty lines the file ends with."""
    end = _end_of(file)
    line_ends = end[len(end.rstrip(b"\r\n")) :]
    return max(len(line_ends.splitlines()) - 1, 0)


def _end_of(file: File) -> bytes:
    if file.start.is_packed:
        end = b"".join(deque(as_it_is(file).blocks(), maxlen=2))[-_MOST_CLOSING_BYTES:]
    else:
        with reading(file.name), file.open() as raw:
            raw.seek(max(file.size - _MOST_CLOSING_BYTES, 0))
            end = raw.read(_MOST_CLOSING_BYTES)
    return as_utf8(end, file.start.codec)


def beginnings(
    text: SavedText, closing: str, blank_lines: Collection[int], sizes: Numbers | None, limit: float
) -> Iterator[Beginning]:
    """Those of these `sizes`, or of any, that end with a line or with an array's element.

    `blank_lines` says how many empty lines may have followed, where the new rows now stand.
    """
    codec = text.codec or "ascii"
    blanks = [text.line_end * count for count in blank_lines if count]
    closing = closing.replace("\n", text.line_end)
    # A compact array does not show which line end it had after it.
    lasts = ["", "\n", "\r\n", *(text.line_end + blank for blank in blanks)] if closing else []
    for ending in ("", *(closing + last for last in lasts)):
        yield from _ending_with(ending.encode(codec), b"", text, sizes, limit)
    for blank in blanks:
        yield from _ending_with(b"", blank.encode(codec), text, sizes, limit)


def _ending_with(
    closing: bytes, blank: bytes, text: SavedText, sizes: Numbers | None, limit: float
) -> Iterator[Beginning]:
    unit = np.dtype(_UNITS.get(text.codec or "", "u1"))
    sizes = None if sizes is None else sizes - len(closing + blank)
    digest, offset, last_unit = xxhash.xxh3_128(), 0, bytes(unit.itemsize)
    for block in _blocks(text, limit):
        count = len(block) // unit.itemsize
        if sizes is None:
            cuts = np.arange(count)
        else:
            first, last = sizes.searchsorted([offset, offset + count * unit.itemsize])
            cuts = (sizes[first:last] - offset) // unit.itemsize
        units = np.frombuffer(last_unit + block, unit, count + 1)
        before, after = units[cuts], units[cuts + 1]
        if closing:
            fits = _is_in(before, b"]}")
        elif blank:
            # A line must follow, or two files could each begin with the other and lose their rows.
            fits = _is_in(before, b"\r\n") & ~_is_in(after, b"\r\n")
        else:
            fits = _is_in(before, b"\r\n") | _is_in(after, b"\r\n")
        done = 0
        for cut in (cuts[fits] * unit.itemsize).tolist():
            digest.update(block[done:cut])
            done = cut
            (closed := digest.copy()).update(closing + blank)
            yield Beginning(offset + cut, closed.hexdigest(), text, closing)
        digest.update(block[done:])
        offset, last_unit = offset + len(block), block[-unit.itemsize :]


def _is_in(units: Numbers, pair: bytes) -> Numbers:
    found: Numbers = (units == pair[0]) | (units == pair[1])
    return found


def _blocks(text: SavedText, limit: float) -> Iterator[bytes]:
    for block in text.blocks():
        yield block if len(block) <= limit else block[: int(limit)]
        if (limit := limit - len(block)) <= 0:
            return
