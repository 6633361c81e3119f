"""What the first bytes of a file tell about it, without its being read whole."""

from codecs import BOM_UTF8
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate

import xxhash

from headrace.sources import packing

HEAD_BYTES = 1 << 14


@dataclass(slots=True)
class FileStart:
    """The lists have an item for each file that is packed in this one, or else one for itself."""

    members: list[int | None] = field(default_factory=list)  # None is the file as it is stored.
    heads: list[str] = field(default_factory=list)  # Digests of the first `HEAD_BYTES`.
    # As `heads`, but equal for contents that differ only in line ends or a BOM.
    outlines: list[int] = field(default_factory=list)
    # A digest of the first line, and one of the first two. A blank line gives none.
    first_lines: tuple[str, ...] = ()
    short_size: int | None = None  # The unpacked size of an only content that is not a whole head.
    is_packed: bool = True
    is_workbook: bool = False


def start_of(starts: Iterable[tuple[int | None, bytes]]) -> FileStart:
    """`starts` has the number and the first `HEAD_BYTES` of each member."""
    found = FileStart()
    for member, start in starts:
        is_short = not found.members and len(start) < HEAD_BYTES
        found.short_size = len(start) if is_short else None
        found.members.append(member)
        found.heads.append(xxhash.xxh3_64_hexdigest(start))
        outline = start.removeprefix(BOM_UTF8).replace(b"\r", b"").replace(b"\n", b"")
        found.outlines.append(xxhash.xxh3_64_intdigest(outline[: HEAD_BYTES // 4]))
        lines = start.split(b"\n" if b"\n" in start else b"\r", 2)[:2]
        filled = filter(None, map(bytes.rstrip, lines))
        found.first_lines = tuple(map(xxhash.xxh3_64_hexdigest, accumulate(filled)))
        if member is None:
            found.is_packed = False
            found.is_workbook = start.startswith((*packing.ZIP, packing.OLD_EXCEL))
    return found
