"""Open a file's contents, and tell which format each has."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

from headrace.errors import Refused
from headrace.options import Format, Options
from headrace.scratch import Spool
from headrace.sources.files import File, reading
from headrace.sources.packing import OLD_EXCEL, ZIP, Unpack, members_of, unpacked
from headrace.sources.text import Text, in_whole_lines

_MAGIC_BYTES = 8
_PARQUET = b"PAR1\x15"
_SUFFIXES: dict[str, Format] = {
    "csv": "csv",
    "tsv": "csv",
    "json": "json",
    "ndjson": "ndjson",
    "jsonl": "ndjson",
    "parquet": "parquet",
}
_JSON_START = re.compile(rb'\s*(?:\{\s*["}]|\[\s*(?:[{\]]|\[\s*"))')
# Stricter, since it overrules the file's name, and a header may be `[id],[name]` or `[0,5),[5,9)`.
_SURELY_JSON = re.compile(
    rb'[\s\[]*+\{\s*"|\s*\[\s*(?:\{\s*\}|"[^"\n]*"\s*,|\[\s*(?:"|[-\d.]+\s*,))'
    rb"|\s*(?:\{\s*\}|\[[-\d.,\s]*+\])\s*\Z"
)
_NOT_TABLES = {
    "a web page or XML": re.compile(rb"\s*<(?:!doctype html|html|table|\?xml)", re.IGNORECASE),
    "a tar archive": re.compile(rb"(?s).{257}ustar[\0 ]"),
    "an archive within an archive": re.compile(rb"\x1f\x8b"),
}


@dataclass
class Content:
    """One table's worth of a file: text to read on, or the path of a binary file."""

    name: str
    format: Format
    data: Text | Path
    file: File
    raw: IO[bytes]  # The file as it is stored, whose position shows how far reading has come.
    unpack: Unpack = lambda raw: raw  # Opens this part of that file.
    spooled: bool = False  # Headrace wrote the file itself, as it does with an API's records.

    @property
    def text(self) -> Text:
        assert isinstance(self.data, Text)
        return self.data

    @property
    def path(self) -> Path:
        assert isinstance(self.data, Path)
        return self.data

    @contextmanager
    def reopened(self) -> Iterator[Text]:
        """The same text from its start, for a second look while the first reading goes on."""
        text = self.text
        if text.head_is_whole:
            yield Text(self.name, b"", io.BytesIO(text.head).read, None)
            return
        with reading(self.name), self.file.open() as raw:
            read = unpacked(self.name, partial(self.unpack, raw))
            yield Text(self.name, read(_MAGIC_BYTES), read, text.encoding)


def contents(file: File, options: Options, spool: Spool) -> Iterator[Content]:
    """The file's content, or that of each member of a zip."""
    name = file.name
    with reading(name):
        raw = file.open()
    with raw:
        with reading(name):
            is_zip = raw.peek(_MAGIC_BYTES).startswith(ZIP)
        if file.format:
            text = Text(name, b"", in_whole_lines(raw), None, "record")
            yield Content(name, file.format, text, file, raw, spooled=True)
        elif (members := members_of(name, raw)) is not None:
            for number, member in enumerate(members):
                if number not in file.members_left_out:
                    read = file.digesting(unpacked(member.name, member.open), number)
                    found = _identify(member.name, read, partial(_copy, read, spool), options)
                    yield Content(member.name, *found, file, raw, member.unpack)
        elif is_zip:
            yield Content(name, "excel", Path(file.path), file, raw)
        else:
            read = file.digesting(in_whole_lines(raw))
            found = _identify(name, read, lambda start: Path(file.path), options)
            yield Content(name, *found, file, raw)


def _copy(read: Callable[[int], bytes], spool: Spool, start: bytes) -> Path:
    # An error in writing is not the source's fault, so it passes as the OSError it is.
    with (path := spool()).open("wb") as out:
        out.writelines(chain([start], iter(partial(read, 1 << 20), b"")))
    return path


def by_name(name: str) -> Format | None:
    # With thousands of small files, a Path for each name would take a tenth of the time.
    suffixes = name.lower().rpartition("/")[2].lstrip(".").split(".")[1:][-2:]
    return next(filter(None, map(_SUFFIXES.get, reversed(suffixes))), None)


def _identify(
    name: str, read: Callable[[int], bytes], whole: Callable[[bytes], Path], options: Options
) -> tuple[Format, Text | Path]:
    """The format, by content or else by name, with the data in the form that its reader takes.

    `whole` returns the content as a file on disk, given the bytes already read from its start.
    """
    start = read(_MAGIC_BYTES)
    named = options.format or by_name(name)
    if start.startswith(_PARQUET) or named == "parquet":
        return "parquet", whole(start)
    if start.startswith((*ZIP, OLD_EXCEL)) or named == "excel":
        return "excel", whole(start)
    text = Text(name, start, read, options.encoding)
    for what, pattern in _NOT_TABLES.items():
        if pattern.match(text.head) and not options.format:
            hint = "If it is one, name its `format`."
            if name.lower().endswith(".xls"):  # Many banks give their web pages this name.
                hint = "If a spreadsheet program can open it, save it from there as .xlsx."
            raise Refused(f"{name} is {what}, not a table.", hint)
    if named == "csv" and not options.format and _SURELY_JSON.match(text.head):
        hint = "If that is right, set `format` to json. If it is CSV, set `format` to csv."
        raise Refused(f"{name} holds JSON, not CSV.", hint)
    return named or ("json" if _JSON_START.match(text.head) else "csv"), text
