"""A text file as UTF-8, taken off the front piece by piece with its line numbers."""

import codecs
import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from typing import IO, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from headrace import arrays
from headrace.arrays import Numbers
from headrace.batch import Place
from headrace.errors import Refused

CHUNK_BYTES = 2 << 20
FIRST_CHUNK_BYTES = 1 << 17  # Chunks start small, so that Postgres has work soon.
MAX_ROW_BYTES = 64 << 20
_CHUNK_LINES = 40_000  # Short rows take many times their size in memory.
_CHUNK_CELLS = 600_000  # So do short cells.
_MANY_COLUMNS = 100
_LARGE_BLOCK, _LONG_LINE = 1 << 17, 1 << 13
# Where cells hold line breaks, such a line end is far likelier than others to end a record.
_AFTER_A_CLOSING_QUOTE = re.compile(rb'"(?<=[^",;\t\n]")(?:[,;\t][^"\n]*+)?\r?\n')

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# Bytes that do not decode become a lone surrogate, which is not valid UTF-8 either. So the one
# check in `Text.take` finds the line at fault, whatever the encoding.
codecs.register_error("headrace", lambda error: ("\udcff", error.end))


class Undecodable(Refused):
    """A file is not in the encoding that it was read in."""


class Text:
    """`buffer` holds what has been read and not yet taken, and starts at line number `line`.

    `ended` says that the buffer holds all the rest. A last line with no line break is given one.
    """

    def __init__(
        self,
        name: str,
        start: bytes,
        read: Callable[[int], bytes],
        encoding: str | None,
        unit: str = "line",
    ) -> None:
        bom = _BOMS.get(start[:4]) or _BOMS.get(start[:3]) or _BOMS.get(start[:2])
        self.name, self.unit, self.line, self.ended = name, unit, 1, False
        self._read, self._step, self._line_bytes = read, FIRST_CHUNK_BYTES, CHUNK_BYTES
        self._most_bytes, self._most_lines = CHUNK_BYTES, _CHUNK_LINES
        self.encoding = codecs.lookup(bom or encoding or "utf-8").name
        self._drops_nuls = False
        self._ahead, self._all_read = b"", False  # What `peek` has read beyond the buffer.
        self.buffer = self._recode(start.removeprefix(codecs.BOM_UTF8))
        self._read_more(FIRST_CHUNK_BYTES)
        self.head, self.head_is_whole = self.buffer, self.ended

    def suit_chunks_to(self, width: int) -> None:
        """Size the chunks to come for rows of so many cells."""
        self._most_lines = min(_CHUNK_LINES, _CHUNK_CELLS // max(width, 1) + 1)
        if width >= _MANY_COLUMNS:  # Each column costs time in each chunk, however few its rows.
            self._most_bytes = CHUNK_BYTES * 3 // 2

    def drop_nuls(self) -> None:
        """Leave NUL characters out of all that has not been taken yet."""
        self._drops_nuls = True
        self.buffer, self._ahead = self.buffer.replace(b"\0", b""), self._ahead.replace(b"\0", b"")

    def peek(self, size: int) -> tuple[bytes, bool]:
        """The next `size` bytes, whatever the buffer holds, and whether they are all the rest."""
        self._ahead += self._read_block(size + 1 - len(self.buffer) - len(self._ahead))
        rest = self.buffer + self._ahead
        if len(rest) > size:
            return rest[:size], False
        return rest if rest.endswith((b"\n", b"\r")) or not rest else rest + b"\n", True

    def skip_to(self, line: float) -> int:
        """Drop everything above `line`, whatever its bytes, and return how many lines that was."""
        first = self.line
        while self.line < line and (self.buffer or not self.ended):
            if end := min(last_line_end(self), self.offset_of(line)):
                self._advance(end)
            else:
                self.fill()
        return self.line - first

    def offset_of(self, line: float) -> int:
        """Where `line` starts in the buffer, or the buffer's length if it lies beyond."""
        if line - self.line > len(self.buffer):
            return len(self.buffer)
        starts, index = line_starts(self.buffer), int(line) - self.line
        return int(starts[index]) if index < len(starts) else len(self.buffer)

    def fill(self, hint: str = "") -> None:
        """Read on. Call it when the buffer holds less than one whole row."""
        room = MAX_ROW_BYTES + 2 - len(self.buffer)
        if room <= 0:
            limit = MAX_ROW_BYTES >> 20
            place = self.place(len(self.buffer) - len(self.buffer.lstrip(b", \t\r\n")))
            raise Refused(f"{place}: this row is over the limit of {limit} MiB.", hint)
        self._step = min(self._step * 2, self._most_bytes, self._line_bytes * self._most_lines)
        self._read_more(min(max(self._step, len(self.buffer)), room))

    def take(self, size: int) -> bytes:
        line, taken = self.line, self._advance(size)
        if not taken.isascii():
            self._check(taken, line)
        return taken

    def _advance(self, size: int) -> bytes:
        passed, self.buffer = self.buffer[:size], self.buffer[size:]
        if lines := count_lines(passed):
            self.line += lines
            self._line_bytes = len(passed) // lines
        return passed

    def place(self, offset: int = 0) -> Place:
        return Place(self.name, self.line + count_lines(self.buffer[:offset]), unit=self.unit)

    def _read_more(self, size: int) -> None:
        earlier, self._ahead = self._ahead[:size], self._ahead[size:]
        self.buffer += earlier + self._read_block(size - len(earlier))
        self.ended = self._all_read and not self._ahead
        if self.ended and self.buffer and not self.buffer.endswith((b"\n", b"\r")):
            self.buffer += b"\n"

    def _read_block(self, size: int) -> bytes:
        """At least `size` bytes, unless the file ends first."""
        blocks = b""
        while (wanted := size - len(blocks)) > 0 and not self._all_read:
            block = self._read(wanted)
            self._all_read = len(block) < wanted
            block = self._recode(block)
            blocks += block.replace(b"\0", b"") if self._drops_nuls else block
        return blocks

    @cached_property
    def _decoder(self) -> codecs.IncrementalDecoder:
        return codecs.getincrementaldecoder(self.encoding)("headrace")

    def _recode(self, block: bytes) -> bytes:
        if self.encoding == "utf-8":
            return block
        try:
            return self._decoder.decode(block, self._all_read).encode(errors="surrogatepass")
        except UnicodeError:  # UTF-16 without a byte-order mark.
            raise self._undecodable(self.line) from None

    def _check(self, taken: bytes, line: int) -> None:
        try:  # Arrow checks several times as fast as Python decodes.
            arrays.from_offsets(taken, np.array([0, len(taken)]), pa.string()).validate(full=True)
        except pa.ArrowInvalid:
            try:
                taken.decode()
            except UnicodeDecodeError as error:
                raise self._undecodable(line + count_lines(taken[: error.start])) from None

    def _undecodable(self, line: int) -> Undecodable:
        return Undecodable(
            f"{self.name}, line {line}: the text is not {self.encoding}.",
            "Name its `encoding`, such as cp1252 for a file from Excel on Windows.",
        )


def in_whole_lines(raw: IO[bytes]) -> Callable[[int], bytes]:
    """Read a file on disk, going on to the next line end after a large block.

    Such a block can usually be taken whole, and so is never copied.
    """

    def read(size: int) -> bytes:
        if _LARGE_BLOCK < size <= CHUNK_BYTES * 2:
            beyond = os.pread(raw.fileno(), _LONG_LINE, raw.tell() + size)
            found = _AFTER_A_CLOSING_QUOTE.search(beyond)
            size += found.end() if found else beyond.find(b"\n") + 1
        return raw.read(size)

    return read


def count_lines(data: bytes) -> int:
    feeds = arrays.count_byte(data, b"\n")
    if b"\r" not in data:
        return feeds
    return feeds + arrays.count_byte(data, b"\r") - arrays.count_pair(data, b"\r\n")


def line_starts(data: bytes) -> Numbers:
    ends = arrays.find_bytes(data, b"\r\n")
    if b"\r" in data:  # In a CRLF only the LF counts.
        raw = np.frombuffer(data, np.uint8)
        ends = ends[(raw.take(ends) == 10) | (raw.take(ends + 1, mode="clip") != 10)]
    return np.append(0, ends + 1)


def last_line_end(text: Text) -> int:
    """Where the buffer's last whole line ends. A final CR may be half of a CRLF."""
    data = text.buffer
    if text.ended:
        return len(data)
    feed = data.rfind(b"\n")
    return max(feed, data.rfind(b"\r", feed + 1, -1)) + 1


class _Piece(Protocol):
    @property
    def kind(self) -> Hashable: ...
    @property
    def size(self) -> int: ...


Piece = TypeVar("Piece", bound=_Piece)


def gather(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """Run small pieces of one kind together, so that many small files cost as little as one.

    Postgres gets the last group only when the reading has ended, so groups grow slowly.
    """
    group: list[Piece] = []
    size, total, enough = 0, 0, FIRST_CHUNK_BYTES // 2
    for piece in pieces:
        if group and piece.kind != group[0].kind:
            yield group
            group, size = [], 0
        group.append(piece)
        size += piece.size
        if size >= enough or piece.size >= FIRST_CHUNK_BYTES // 2:
            yield group
            group, size, total = [], 0, total + size
            enough = min(max(FIRST_CHUNK_BYTES, total // 16), FIRST_CHUNK_BYTES * 4)
    if group:
        yield group
