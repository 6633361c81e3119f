"""Recognise a text file that was saved again with other line ends, a BOM or final newlines.

The ledger has only digests of files as they were saved. So we work out what this file's digests
would be if it were saved in each other way. That is quick for its head, and the whole file is read
only for a way whose head is known.
"""

from codecs import BOM_UTF8, iterdecode
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property, partial
from itertools import chain, islice, product
from typing import NamedTuple

import xxhash

from headrace.sources.file_start import HEAD_BYTES, as_utf8, digests_of_first_lines, wide_codec
from headrace.sources.files import File

_BLOCK_BYTES = 1 << 18
# With shorter line ends and no BOM, this many bytes still fill a head.
_START_BYTES = 2 * HEAD_BYTES + 8


class _LineEnds(NamedTuple):
    after_rows: bytes
    in_quotes: bytes


# Excel and Python's csv module end rows with CRLF, but leave a cell's own line breaks as they are.
_LINE_ENDS = [
    *(_LineEnds(end, end) for end in (b"\n", b"\r\n", b"\r")),
    _LineEnds(b"\r\n", b"\n"),
]


class _Saving(NamedTuple):
    line_ends: _LineEnds
    bom: bytes
    last_line_end: bytes


_SAVINGS = [
    _Saving(ends, bom, last)
    for ends in _LINE_ENDS
    for bom, last in product((b"", BOM_UTF8), (b"", ends.after_rows, ends.after_rows * 2))
]


class SavedText(NamedTuple):
    """A file's only content, saved in one way."""

    head: str
    codec: str | None  # Set for UTF-16 and UTF-32.
    line_end: str
    blocks: Callable[[], Iterator[bytes]]


def as_it_is(file: File) -> SavedText:
    start = file.start
    return SavedText(start.heads[0], start.codec, start.line_end, partial(_blocks, file, 0))


class Resavings:
    """The other ways in which each of a file's contents could have been saved."""

    def __init__(self, file: File) -> None:
        self.file = file
        self._digests: dict[tuple[int, _Saving], str] = {}

    @cached_property
    def heads(self) -> set[str]:
        return set(self.file.heads).union(*self._heads_by_saving)

    @property
    def first_lines(self) -> set[str]:
        """Older entries have digests of the lines as they were stored, with any BOM."""
        return set(self.file.start.first_lines).union(self._starts[1])

    @property
    def _heads_by_saving(self) -> list[list[str]]:
        return self._starts[0]

    @cached_property
    def _starts(self) -> tuple[list[list[str]], set[str]]:
        heads, first_lines = [], set[str]()
        for _, read in self.file.opened_contents():
            heads.append(_heads(start := read(_START_BYTES)))
            bare = start[:HEAD_BYTES].removeprefix(BOM_UTF8)
            first_lines.update(*map(digests_of_first_lines, (bare, BOM_UTF8 + bare)))
        return heads, first_lines

    def others(self) -> list[SavedText]:
        """The only content in each way that gives it another head."""
        codec = self.file.start.codec
        return [
            SavedText(head, codec, end.decode(), partial(self._saved, 0, saving))
            for saving, head in zip(_SAVINGS, self._heads_by_saving[0], strict=True)
            if (end := saving.last_line_end) == saving.line_ends.after_rows
            and head != self.file.heads[0]
        ]

    def among(self, known: Mapping[str, Collection[str]]) -> list[str | None]:
        """For each content, the known digest that it has when saved in some way, if any.

        `known` has the digests by their heads.
        """
        return [self._find(number, known) for number in range(len(self.file.heads))]

    def _find(self, number: int, known: Mapping[str, Collection[str]]) -> str | None:
        as_it_is = known.get(self.file.heads[number])
        if as_it_is and self.file.contents[number] in as_it_is:
            return self.file.contents[number]
        for saving, head in zip(_SAVINGS, self._heads_by_saving[number], strict=True):
            if head in known and (digest := self._digest(number, saving)) in known[head]:
                return digest
        return None

    def _digest(self, number: int, saving: _Saving) -> str:
        if (number, saving) not in self._digests:
            digest = xxhash.xxh3_128()
            for block in self._saved(number, saving):
                digest.update(block)
            self._digests[number, saving] = digest.hexdigest()
        return self._digests[number, saving]

    def _saved(self, number: int, saving: _Saving) -> Iterator[bytes]:
        blocks = _blocks(self.file, number)
        codec = wide_codec(first := next(blocks, b""))
        blocks = chain([first], blocks)
        if codec:
            blocks = map(str.encode, iterdecode(blocks, codec, "replace"))
        bom, in_quotes = saving.bom, False
        for block in _plain_blocks(blocks):
            yield _encoded(bom + _with_line_ends(block, saving.line_ends, in_quotes), codec)
            bom = b""
            if saving.line_ends.in_quotes != saving.line_ends.after_rows:
                in_quotes ^= block.count(b'"') % 2 == 1
        yield _encoded(bom + saving.last_line_end, codec)


def _heads(start: bytes) -> list[str]:
    """One for each of `_SAVINGS`."""
    codec = wide_codec(start)
    plain = _with_newlines(as_utf8(start, codec).removeprefix(BOM_UTF8).rstrip(b"\r\n"))
    plain = plain if codec else plain[:HEAD_BYTES]
    texts = {ends: _with_line_ends(plain, ends) for ends in _LINE_ENDS}
    return [
        xxhash.xxh3_64_hexdigest(_encoded(bom + texts[ends] + last, codec)[:HEAD_BYTES])
        for ends, bom, last in _SAVINGS
    ]


def _blocks(file: File, number: int) -> Iterator[bytes]:
    for _, read in islice(file.opened_contents(), number, number + 1):
        yield read(HEAD_BYTES)  # It is often all that is needed.
        yield from iter(partial(read, _BLOCK_BYTES), b"")


def _encoded(text: bytes, codec: str | None) -> bytes:
    return text.decode().encode(codec) if codec else text


def _plain_blocks(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The content without its BOM and its last line ends, and with LF for every other."""
    waiting = b""
    for block in chain([next(blocks, b"").removeprefix(BOM_UTF8)], blocks):
        if text := block.rstrip(b"\r\n"):
            yield _with_newlines(waiting + text)
            waiting = b""
        waiting += block[len(text) :]


def _with_newlines(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _with_line_ends(plain: bytes, line_ends: _LineEnds, in_quotes: bool = False) -> bytes:
    if line_ends.in_quotes == line_ends.after_rows:
        return plain.replace(b"\n", line_ends.after_rows)
    parts = plain.split(b'"')
    parts[in_quotes::2] = [
        part.replace(b"\n", line_ends.after_rows) for part in parts[in_quotes::2]
    ]
    return b'"'.join(parts)
