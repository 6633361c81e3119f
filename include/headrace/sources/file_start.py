"""What the first bytes of a file tell about it, without its being read whole."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate

import xxhash

from headrace.sources import packing

HEAD_BYTES = 1 << 14

_WIDE_BOMS = {
    "\ufeff".encode(codec): codec for codec in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
}
_ARRAY_OF_CONTAINERS = re.compile(rb"\[\s*[\[{]")
_END_OF_AN_ELEMENT = re.compile(rb"[\]}](?=\s*(?:,\s*[\[{]|\]))")
_MOST_BYTES_BEFORE_AN_ARRAY = 1024


@dataclass(slots=True)
class FileStart:
    """The lists have an item for each file that is packed in this one, or else one for itself."""

    members: list[int | None] = field(default_factory=list)  # None is the file as it is stored.
    heads: list[str] = field(default_factory=list)  # Digests of the first `HEAD_BYTES`.
    # As `heads`, but equal for contents that differ only in line ends or a BOM.
    outlines: list[int] = field(default_factory=list)
    # A digest of the first line, one of the first two, and one of a JSON array's first element.
    # A file that has grown from this one has the last of them too, however it is saved.
    first_lines: tuple[str, ...] = ()
    codec: str | None = None  # Set for UTF-16 and UTF-32.
    has_bom: bool = False
    line_end: str = "\n"
    is_json_array: bool = False  # Also if an object holds it, but not if a line of NDJSON does.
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
        found.codec = wide_codec(start)
        text = as_utf8(start, found.codec)
        found.has_bom, text = text.startswith(BOM_UTF8), text.removeprefix(BOM_UTF8)
        found.line_end = "\r" * (b"\r" in text) + "\n" * (b"\n" in text) or "\n"
        outline = text.replace(b"\r", b"").replace(b"\n", b"")
        found.outlines.append(xxhash.xxh3_64_intdigest(outline[: HEAD_BYTES // 4]))
        found.first_lines = digests_of_first_lines(text)
        if opening := _opening_of_array(outline):
            # The end that is found may lie inside the element, which does just as well.
            if end := _END_OF_AN_ELEMENT.search(outline, opening.end()):
                found.first_lines += (xxhash.xxh3_64_hexdigest(outline[: end.end()]),)
            first_line, _, rest = text.strip().partition(b"\n")
            is_ndjson = rest and first_line.startswith(b"{") and first_line.rstrip().endswith(b"}")
            found.is_json_array = not is_ndjson
        if member is None:
            found.is_packed = False
            found.is_workbook = start.startswith((*packing.ZIP, packing.OLD_EXCEL))
    return found


def digests_of_first_lines(start: bytes) -> tuple[str, ...]:
    """A blank line gives none."""
    lines = start.split(b"\n" if b"\n" in start else b"\r", 2)[:2]
    filled = filter(None, map(bytes.rstrip, lines))
    return tuple(map(xxhash.xxh3_64_hexdigest, accumulate(filled)))


def _opening_of_array(text: bytes) -> re.Match[bytes] | None:
    is_json = text[:16].lstrip().startswith((b"[", b"{"))
    return _ARRAY_OF_CONTAINERS.search(text, 0, _MOST_BYTES_BEFORE_AN_ARRAY) if is_json else None


def wide_codec(start: bytes) -> str | None:
    """Without a BOM, UTF-16 shows by the zero in its first character."""
    if 0 in start[:2] and start[:4] not in _WIDE_BOMS:
        return "utf-16-le" if start[0] else "utf-16-be"
    return _WIDE_BOMS.get(start[:4]) or _WIDE_BOMS.get(start[:2])


def as_utf8(text: bytes, codec: str | None) -> bytes:
    return text.decode(codec, "replace").encode() if codec else text
