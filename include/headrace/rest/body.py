"""A response's body as JSON, whether it came as JSON, NDJSON or CSV, packed or not."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.message import Message
from enum import Enum, auto
from functools import lru_cache
from pathlib import PurePosixPath
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

import msgspec
from msgspec import Raw

from headrace.errors import HeadraceError, Refused, Unavailable, UsageError
from headrace.options import Options
from headrace.rest.outer_keys import OuterKeys

if TYPE_CHECKING:
    from headrace.batch import Dialect
    from headrace.rest.client import ApiResponse

CSV_OPTIONS = ("delimiter", "quote", "escape", "lines", "total_rows", "short_rows")
_DEFAULTS = Options()
_FILE_OPTIONS = ("sheet", "changed_files", "repeated_files", "slice_files")

decode_one_level = msgspec.json.Decoder(
    dict[str, Raw] | list[Raw] | str | float | bool | None
).decode
_decode_raw = msgspec.json.Decoder(Raw).decode

# These are the first bytes of gzip, bzip2, xz, zstd and zip.
_PACKED = re.compile(rb"\x1f\x8b|BZh[1-9]1AY&SY|\xfd7zXZ\0|\x28\xb5\x2f\xfd|PK\x03\x04")
_MEDIA_TYPES = {
    "csv": re.compile(r"[/-](?:csv|(?:comma|tab)-separated-values)$"),
    "ndjson": re.compile(r"ndjson|jsonl|json-lines"),
}
_SUFFIXES = {".csv": "csv", ".tsv": "csv", ".ndjson": "ndjson", ".jsonl": "ndjson"}
_MARKUP = re.compile(rb"\s*<(?:!doctype|html|head|body|\?xml)", re.IGNORECASE)


class BodyFormat(Enum):
    JSON = auto()
    NDJSON = auto()
    CSV = auto()
    # An API that sends NDJSON or CSV still reports its errors in plain JSON.
    NDJSON_OR_ERROR = auto()
    JSON_FOR_CSV = auto()


class Body(NamedTuple):
    """`root` is the outer level of `text`. The lines of NDJSON and the rows of CSV are a list."""

    text: bytes
    root: Any
    format: BodyFormat = BodyFormat.JSON
    # How each column's cells are spelled, for CSV.
    dialects: "Mapping[str, Dialect]" = MappingProxyType({})
    records: list[Raw] | None = None  # They are set if the same pass has found them.


class _ContentHeaders(NamedTuple):
    media_type: str
    charset: str
    file_name: str


def check_options(options: Options) -> None:
    """Refuse the load options that would have no effect on an API's responses."""
    if options.format in ("parquet", "excel"):
        raise UsageError(
            f"`format` {options.format} is not read from an API.", "Load the address as a file."
        )
    for name in _given(options, _FILE_OPTIONS):
        raise UsageError(f"`{name}` is for files, and has no effect on an API.", "Remove it.")
    for name in _given(options, CSV_OPTIONS) if options.format in ("json", "ndjson") else ():
        raise UsageError(f"`{name}` is for CSV, but `format` is {options.format}.", "Remove it.")


def read_body(
    name: str,
    response: "ApiResponse",
    options: Options,
    excerpt: Callable[[bytes], str],
    expected: OuterKeys | None = None,
) -> Body:
    if response.status == 204:
        return Body(b"[]", [])
    data, file_name = response.body, ""
    headers = _content_headers(
        response.headers.get("Content-Type", ""), response.headers.get("Content-Disposition", "")
    )
    if _PACKED.match(data):
        from headrace.rest.as_file import unpack

        data, file_name = unpack(name, data)
    stated = options.format or _stated_format(headers, file_name, response.url)
    encoding = options.encoding or headers.charset
    if not stated and _given(options, CSV_OPTIONS):
        stated = "csv"
    try:
        if _MARKUP.match(data):
            raise msgspec.DecodeError("it is a web page or XML")
        if stated != "csv":
            return _json(_as_utf8(data, encoding), stated, headers.media_type, expected)
        if not data.lstrip().startswith((b"{", b"[")) or not (body := _json_or_none(data)):
            from headrace.rest.as_file import read_csv

            text, dialects = read_csv(name, data, options, encoding)
            return Body(text, decode_one_level(text), BodyFormat.CSV, dialects)
        return body._replace(format=BodyFormat.JSON_FOR_CSV)
    except RecursionError:
        raise Refused(f"{name} answered with JSON nested deeper than 100.") from None
    except (UnicodeError, LookupError):
        raise Refused(
            f"{name} answered with text that is not {encoding}: {excerpt(data)}.",
            "Name its `encoding`, such as cp1252.",
        ) from None
    except msgspec.DecodeError as error:
        raise _unreadable(name, data, stated, f"({error}): {excerpt(data)}") from None


def _given(options: Options, names: tuple[str, ...]) -> list[str]:
    return [name for name in names if getattr(options, name) != getattr(_DEFAULTS, name)]


@lru_cache(maxsize=16)  # The pages of one API nearly always have the same.
def _content_headers(content_type: str, disposition: str) -> _ContentHeaders:
    message = Message()
    message["Content-Type"], message["Content-Disposition"] = content_type, disposition
    return _ContentHeaders(
        message.get_content_type(), message.get_content_charset("utf-8"), message.get_filename("")
    )


def _stated_format(headers: _ContentHeaders, file_name: str, url: str) -> str | None:
    for format_name, pattern in _MEDIA_TYPES.items():
        if pattern.search(headers.media_type):
            return format_name
    if headers.media_type.endswith("json"):
        return None
    names = (file_name, headers.file_name, urlsplit(url).path)
    suffixes = (suffix for name in names for suffix in PurePosixPath(name.lower()).suffixes[-2:])
    return next(filter(None, map(_SUFFIXES.get, suffixes)), None)


def _as_utf8(data: bytes, encoding: str) -> bytes:
    if encoding != "utf-8" or not data.isascii():
        data = data.decode(encoding).lstrip("\ufeff").encode()
    return data.strip()


def _json(data: bytes, stated: str | None, media_type: str, expected: OuterKeys | None) -> Body:
    try:
        if stated == "ndjson" and not data.startswith(b"["):
            is_in_doubt = media_type.endswith("/json") and b"\n" not in data
            return _lines(data, BodyFormat.NDJSON_OR_ERROR if is_in_doubt else BodyFormat.NDJSON)
        if expected and (decoded := expected.decode(data)):
            return Body(data, decoded[0], records=decoded[1])
        return Body(data, decode_one_level(data))
    except msgspec.DecodeError:
        if data.startswith((b"{", b"[")) and stated != "json":
            with suppress(msgspec.DecodeError):
                return _lines(data, BodyFormat.NDJSON)
        raise


def _lines(data: bytes, body_format: BodyFormat) -> Body:
    lines = [_decode_raw(line) for line in data.splitlines() if line.strip()]
    return Body(b"[%b]" % b",".join(lines), lines, body_format)


def _json_or_none(data: bytes) -> Body | None:
    try:
        return Body(data.strip(), decode_one_level(data))
    except msgspec.DecodeError:
        return None


def _unreadable(name: str, data: bytes, stated: str | None, evidence: str) -> HeadraceError:
    """A broken transfer and a proxy's error page may pass, whereas CSV will come again."""
    if not data.strip():
        return Unavailable(f"{name} answered with an empty body.", "Try again later.")
    expected = {"csv": "CSV", "ndjson": "whole NDJSON"}.get(stated or "", "whole JSON")
    problem = f"{name} answered with something other than {expected} {evidence}."
    if data.lstrip().startswith((b"{", b"[")):
        return Unavailable(problem, "The answer is faulty or was cut off. Try again later.")
    if not data.lstrip().startswith(b"<") and re.match(rb"[^\n]*[,;\t|][^\n]*\n.", data):
        return Refused(problem, "If it is CSV, set `format` to csv.")
    return Unavailable(
        problem,
        "Check the address and the login, and whether the API needs an Accept header in "
        "`headers`. If all are right, try again later.",
    )
