"""Unpack a file, and tell which format it holds."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, cast

import pyarrow as pa

from headrace.errors import Refused
from headrace.options import Format, Options
from headrace.sources.files import File, Spool, reading
from headrace.sources.text import Text

_COMPRESSIONS = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "bz2": re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P)"),
    "zstd": re.compile(rb"(?:\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"),
}
_ZIP, _OLD_EXCEL, _PARQUET = (b"PK\x03\x04", b"PK\x05\x06"), b"\xd0\xcf\x11\xe0", b"PAR1\x15"
_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}
_SUFFIXES: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".json": "json",
    ".ndjson": "ndjson",
    ".jsonl": "ndjson",
    ".parquet": "parquet",
}
_JSON_START = re.compile(rb'\s*(?:\{\s*["}]|\[\s*[{\]])')
_HTML_START = re.compile(rb"\s*<(?:!doctype html|html|\?xml)", re.IGNORECASE)


@dataclass
class Content:
    """One table's worth of a file: text to read on, or the path of a binary file."""

    name: str
    format: Format
    data: Text | Path
    raw: IO[bytes]  # Its position shows how far we are.


def contents(file: File, options: Options, spool: Spool) -> Iterator[Content]:
    with reading(file.name), file.path.open("rb") as raw:
        start = raw.peek(16)
        codec = next((name for name, magic in _COMPRESSIONS.items() if magic.match(start)), None)
        if file.format:
            yield Content(
                file.name, file.format, Text(file.name, b"", raw.read, None, "record"), raw
            )
        elif codec:
            with _unpacking(file.name):
                unpacked = pa.CompressedInputStream(raw, codec)
            yield _identify(file.name, unpacked, raw, options, spool)
        elif start.startswith(_ZIP):
            yield from _members(file, raw, options, spool)
        else:
            yield _identify(file.name, raw, raw, options, lambda: file.path)


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        raise Refused(f"{name} cannot be unpacked: {error}.", "Get a complete copy.") from None


def _members(file: File, raw: IO[bytes], options: Options, spool: Spool) -> Iterator[Content]:
    with _unpacking(file.name):
        archive = zipfile.ZipFile(raw)
    if _WORKBOOK_PARTS & set(archive.namelist()):
        yield Content(file.name, "excel", file.path, raw)
        return
    for member in sorted(archive.namelist()):
        # Folders, and the hidden files that macOS adds.
        if not member.endswith("/") and not PurePosixPath(member).name.startswith("."):
            name = f"{file.name}/{member}"
            with _unpacking(name):
                unpacked = archive.open(member)
            yield _identify(name, unpacked, raw, options, spool)


def _identify(
    name: str, stream: IO[bytes], raw: IO[bytes], options: Options, spool: Spool
) -> Content:
    def read(size: int) -> bytes:
        with reading(name) if stream is raw else _unpacking(name):
            return stream.read(size)

    start = read(8)
    suffixes = reversed(PurePosixPath(name.lower()).suffixes[-2:])
    format_ = options.format or next(filter(None, map(_SUFFIXES.get, suffixes)), None)
    if start.startswith((*_ZIP, _OLD_EXCEL, _PARQUET)):
        format_ = "parquet" if start.startswith(_PARQUET) else "excel"
    if format_ in ("parquet", "excel"):
        path = spool()
        if stream is not raw:
            with _unpacking(name), path.open("wb") as copy:
                copy.write(start)
                shutil.copyfileobj(stream, copy)
        return Content(name, cast(Format, format_), path, raw)

    text = Text(name, start, read, options.encoding)
    if _HTML_START.match(text.head) and not options.format:
        raise Refused(f"{name} is a web page or XML, not a table.", "Check where it came from.")
    return Content(name, format_ or ("json" if _JSON_START.match(text.head) else "csv"), text, raw)
