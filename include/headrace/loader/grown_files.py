"""Find the files that begin with all of another file, as one does that has grown under a new name.

The ledger has the size and digest of each file, so a new file is hashed up to those sizes at which
one of its lines ends. Past its head, it is read only if that head is a known one.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np
import xxhash

from headrace.arrays import Numbers
from headrace.errors import Refused
from headrace.loader import repeat_refusals
from headrace.loader.known_files import KnownFiles
from headrace.scratch import Spool
from headrace.sources.file_start import HEAD_BYTES
from headrace.sources.files import File

MOST_BYTES_WITHOUT_ROWS = 1 << 16
_BLOCK_BYTES = 1 << 18
_IS_LINE_END = np.array([byte in b"\r\n" for byte in range(256)])


class Beginning(NamedTuple):
    size: int
    digest: str


class GrownFiles:
    """Compares the files that an append has chosen with the ledger's, and with each other."""

    def __init__(
        self, known: KnownFiles, files: list[File], has_rows: Callable[[File], bool], spool: Spool
    ) -> None:
        self._known, self._has_rows, self._spool = known, has_rows, spool
        self._files = [
            f for f in files if f.locations and len(f.heads) == 1 and not f.start.is_workbook
        ]
        self._have_rows: dict[str, bool] = {}  # By the digest of a beginning.
        # Nearly all files differ in their first two lines, and need no second look.
        counts = Counter(file.start.first_lines for file in self._files)
        shared = {lines for lines, count in counts.items() if count > 1}
        shared |= {lines[:1] for lines in counts if lines[1:] and lines[:1] in counts}
        self._alike = [
            f for f in self._files if {f.start.first_lines, f.start.first_lines[:1]} & shared
        ]
        # These have the values that a file's location gives its rows in their keys.
        self._by_digest: dict[tuple[object, ...], File] = {}
        self._sizes_by_head: dict[tuple[object, ...], set[int | None]] = defaultdict(set)
        heads = Counter(self._with_values(file.heads[0], file) for file in self._alike)
        short = {*known.short_contents.values()} if known.knows_a_beginning else set()
        for file in self._alike:
            if file.start.short_size:
                short.add(file.start.short_size)
            elif heads[head := self._with_values(file.heads[0], file)] > 1:
                self._sizes_by_head[head].add(None if file.start.is_packed else file.size)
            else:
                continue
            self._by_digest.setdefault(self._with_values(file.contents[0], file), file)
        self._short_sizes = _sorted(short)

    def _with_values(self, digest: str, file: File) -> tuple[object, ...]:
        return digest, *self._known.values_from(file.locations[0], file)

    def lines_to_leave_out(self) -> dict[str, int]:
        """By a file's name, how many of its first lines the table gets from another file."""
        lines = {}
        for file in self._files if self._known.knows_a_beginning else self._alike:
            # What becomes of a file that has grown where it was is for `changed_files` to say.
            if not self._known.versions_of(file) and (size := self._repeated_bytes(file)):
                lines[file.name] = _count_lines(file, size)
        return lines

    def _repeated_bytes(self, file: File) -> int:
        known = self._known
        for beginning in reversed(self._known_beginnings(file)):
            if not self._holds_rows(file, beginning):
                break
            originals = [entry.location for entry in known.entries_with(beginning.digest, file)]
            if other := self._by_digest.get(self._with_values(beginning.digest, file)):
                originals.append(other.name)
            if originals and known.options.repeated_files == "fail":
                raise repeat_refusals.grown(file, originals[0])
            if originals:
                return beginning.size
        return 0

    def _known_beginnings(self, file: File) -> list[Beginning]:
        """Those that are the whole of some other file, from the shortest on."""
        loaded = self._known.contents_with_head_of(file)
        _, *values = key = self._with_values(file.heads[0], file)
        found = list(_beginnings(file, self._short_sizes, HEAD_BYTES))
        sizes = {*loaded.values(), *self._sizes_by_head.get(key, ())}
        if sizes := {size for size in sizes if file.start.is_packed or (size or 0) < file.size}:
            limit = math.inf if None in sizes else max(filter(None, sizes), default=0) + 1
            found += _beginnings(file, _sorted(sizes), limit)
        short = self._known.short_contents
        return sorted(
            Beginning(size, digest)
            for size, digest in found
            if digest in short or digest in loaded or (digest, *values) in self._by_digest
        )

    def _holds_rows(self, file: File, beginning: Beginning) -> bool:
        """Every file of a series begins with all of one that has only the header."""
        if beginning.size > MOST_BYTES_WITHOUT_ROWS:
            return True
        if beginning.digest not in self._have_rows:
            (path := self._spool()).write_bytes(b"".join(_blocks(file, beginning.size)))
            try:
                has_rows = self._has_rows(File(file.name, lambda: path, is_local=True))
            except Refused:  # As with `lines`, the options may ask for what only follows it.
                has_rows = False
            self._have_rows[beginning.digest] = has_rows
        return self._have_rows[beginning.digest]


def _sorted(sizes: Collection[int | None]) -> Numbers | None:
    """None stands for any size, since that of a long packed content is not recorded."""
    return None if None in sizes else np.array(sorted({*filter(None, sizes)}), np.int64)


def _blocks(file: File, limit: float) -> Iterator[bytes]:
    for _, read in file.opened_contents():
        while limit > 0 and (block := read(int(min(_BLOCK_BYTES, limit)))):
            limit -= len(block)
            yield block


def _beginnings(file: File, sizes: Numbers | None, limit: float) -> Iterator[tuple[int, str]]:
    """Sizes and digests of the beginnings that end next to a line end, short of the whole file."""
    if sizes is not None and not (len(sizes) and sizes[0] < (file.start.short_size or math.inf)):
        return
    digest, offset, last_byte = xxhash.xxh3_128(), 0, b" "
    for block in _blocks(file, limit):
        if sizes is None:
            cuts = np.arange(len(block))
        else:
            first, last = sizes.searchsorted([offset, offset + len(block)])
            cuts = sizes[first:last] - offset
        before = np.frombuffer(last_byte + block, np.uint8)
        cuts = cuts[_IS_LINE_END[before[cuts]] | _IS_LINE_END[before[1:][cuts]]]
        done = 0
        for cut in cuts.tolist():
            digest.update(block[done:cut])
            done = cut
            yield offset + cut, digest.hexdigest()
        digest.update(block[done:])
        offset, last_byte = offset + len(block), block[-1:]


def _count_lines(file: File, size: int) -> int:
    ends, last = Counter[bytes](), b""
    for last in _blocks(file, size):
        ends.update({end: last.count(end) for end in (b"\n", b"\r")})
    end = b"\n" if ends[b"\n"] else b"\r"
    return ends[end] + (not last.endswith(end))
