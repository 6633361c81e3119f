"""Unpack compressed files and zips."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BufferedReader
from operator import attrgetter
from pathlib import PurePosixPath
from typing import IO, NamedTuple

import pyarrow as pa

from headrace.errors import Refused

Unpack = Callable[[IO[bytes]], IO[bytes]]

ZIP = (b"PK\x03\x04", b"PK\x05\x06")
OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}
_COMPRESSIONS = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P))|(?P<xz>\xfd7zXZ\0)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
)
SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd", ".zip")


class Damaged(Refused):
    """A file cannot be unpacked."""


class PackedFile(NamedTuple):
    """A file within a zip, or the one within a compressed file."""

    name: str
    open: Callable[[], IO[bytes]]
    unpack: Unpack  # Opens it from another handle of the packed file.


def members_of(name: str, raw: BufferedReader) -> list[PackedFile] | None:
    """None for a file that is not packed. A workbook counts as such, although it is a zip."""
    start = raw.peek(16)
    if (found := _COMPRESSIONS.match(start)) and (codec := found.lastgroup):
        return [PackedFile(name, partial(_decompress, codec, raw), partial(_decompress, codec))]
    if not start.startswith(ZIP):
        return None
    with unpacking(name):
        archive = zipfile.ZipFile(raw)
    if _WORKBOOK_PARTS & set(archive.namelist()):
        return None
    # Members are opened by their entry, because two of them may have the same name.
    return [
        PackedFile(
            f"{name}/{entry.filename}", partial(archive.open, entry), partial(_extract, entry)
        )
        for entry in sorted(filter(_is_visible, archive.infolist()), key=attrgetter("filename"))
    ]


def name_before_packing(name: str) -> str:
    return name.rpartition(".")[0] if name.endswith(SUFFIXES) else name


def _decompress(codec: str, raw: IO[bytes]) -> IO[bytes]:
    return lzma.open(raw) if codec == "xz" else pa.CompressedInputStream(raw, codec)


def _extract(member: zipfile.ZipInfo, raw: IO[bytes]) -> IO[bytes]:
    return zipfile.ZipFile(raw).open(member)


def _is_visible(member: zipfile.ZipInfo) -> bool:
    """Whether it is a file that is neither hidden nor in a hidden folder."""
    parts = PurePosixPath(member.filename.replace("\\", "/")).parts
    hidden = any(part == "__MACOSX" or (part.startswith(".") and part != "..") for part in parts)
    return not member.is_dir() and not hidden


def unpacked(name: str, opening: Callable[[], IO[bytes]]) -> Callable[[int], bytes]:
    """A function that reads the stream, and refuses it if it is damaged."""
    with unpacking(name):
        stream = opening()

    def read(size: int) -> bytes:
        with unpacking(name):
            return stream.read(size)

    return read


@contextmanager
def unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        EOFError,
        RuntimeError,
        lzma.LZMAError,
        zlib.error,
        zipfile.BadZipFile,
    ) as error:
        raise Damaged(f"{name} cannot be unpacked: {error}.", "Get a complete copy.") from None
