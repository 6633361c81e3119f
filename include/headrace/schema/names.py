"""Clean headers into names, and find the column that an option means by a name."""

from __future__ import annotations

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

from headrace.errors import Refused, quoted
from headrace.schema import signs
from headrace.table_names import MAX_BYTES

if TYPE_CHECKING:  # Parsing a DAG file imports this module, and must not import pyarrow.
    from headrace.batch import Header
    from headrace.options import Options

Key = TypeVar("Key")

SYSTEM_NAMES = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}
# Unquoted, these are no error in a query, but do not mean the column.
_KEYWORDS = """
    all current_catalog current_date current_role current_schema current_time current_timestamp
    current_user false localtime localtimestamp null session_user system_user true user
""".split()  # noqa: SIM905

# Where a word starts in userId, HTTPServer and line1Total, but not inside IDs. It applies to a
# name whose characters are reduced to A, a, s and 0.
_WORD_START = re.compile(r"(?<=[as])(?=A)|(?<=[A0])(?=A(?:a|s[as]))")


@lru_cache(maxsize=8192)
def snake(text: str) -> str:
    text = unicodedata.normalize("NFC", text)
    outline = "".join(map(_character_class, text))
    starts = {found.start() for found in _WORD_START.finditer(outline)}
    spaced = "".join(
        " " * (i in starts) + (" " if kind == " " else character)
        for i, (character, kind) in enumerate(zip(text, outline, strict=True))
    )
    return "_".join(spaced.lower().split())


def _character_class(character: str) -> str:
    if unicodedata.category(character)[0] not in "LMN":
        return " "
    if character.islower():
        return "s" if character == "s" else "a"
    return "A" if character.isupper() else "0"


def fit(name: str) -> str:
    """A name that Postgres accepts whole."""
    name = name.replace("\0", "").encode(errors="replace").decode()
    if name in SYSTEM_NAMES:
        return name + "_"
    encoded = name.encode()
    if len(encoded) <= MAX_BYTES:
        return name
    suffix = hashlib.sha256(encoded).hexdigest()[:8]
    return encoded[: MAX_BYTES - 9].decode(errors="ignore") + "_" + suffix


@lru_cache(maxsize=8192)
def header_key(header: Header) -> str:
    """How the ledger spells a header."""
    path = [unicodedata.normalize("NFC", part) for part in header.path]
    return json.dumps([*path, header.repeat])


@lru_cache(maxsize=8192)
def header_of(key: str) -> Header:
    """The reverse of `header_key`."""
    from headrace.batch import Header

    *path, repeat = json.loads(key)
    return Header(tuple(path), repeat)


def positions_of(name: str, headers: Sequence[Header]) -> list[int]:
    """The source's columns that an option means: by their header, else by their cleaned name."""

    def cleaned(header: Header) -> str:
        return snake(header.text) + (f"_{header.repeat + 1}" if header.repeat else "")

    if exact := [n for n, h in enumerate(headers) if ".".join(h.path) == name and not h.repeat]:
        return exact
    alike = {n: ".".join(h.path) for n, h in enumerate(headers) if cleaned(h) == snake(name) != ""}
    return meant_by(name, alike)


def part_spelled_like(name: str, header: Header) -> str | None:
    """The header's path, or that of an object around it, if it equals `name` once cleaned."""
    paths = (header.path[:depth] for depth in range(len(header.path), 0, -1))
    return next((".".join(path) for path in paths if snake("_".join(path)) == snake(name)), None)


def meant_by(name: str, alike: Mapping[Key, str]) -> list[Key]:
    """Of spellings that equal an option's `name` once cleaned, those that it means.

    `_id` never means `id`, nor `Discount %` the plain `Discount`. A name may be a cleaned one, so
    it also means a spelling with more marks if none has just its own.
    """
    wanted = marks(name)
    possible = [key for key, spelling in alike.items() if set(wanted) <= set(marks(spelling))]
    return [key for key in possible if marks(alike[key]) == wanted] or possible


@lru_cache(maxsize=8192)
def marks(dotted: str) -> tuple[str, ...]:
    """What cleaning drops from a name although it may be all that sets the name apart."""
    is_underscored = any(key.startswith("_") for key in dotted.split("."))
    return (*signs.of((dotted,)), "_") if is_underscored else signs.of((dotted,))


def notes_on_keywords(new_columns: Iterable[str]) -> list[str]:
    return [
        f"Write the column {quoted(name)} in double quotes in SQL. Without them, Postgres reads "
        "the word as something else and gives no error."
        for name in new_columns
        if name in _KEYWORDS
    ]


def check_storable(new_columns: Iterable[str], encoding: str | None) -> None:
    for name in new_columns if encoding else ():
        try:
            name.encode(encoding or "utf-8")
        except UnicodeEncodeError:
            raise Refused(
                f"The column name {quoted(name)} has a character that the database's encoding, "
                f"{encoding}, cannot store.",
                "Change the header, or load it into a database with the encoding UTF8.",
            ) from None


def find(name: str, columns: Mapping[str, Sequence[Header]]) -> str | None:
    """The column that an option such as `key` means, by its own name or by its header."""
    if name in columns:
        return name
    for column, headers in columns.items():
        if any(name in (header.text, ".".join(header.path)) for header in headers):
            return column
    clean = fit(snake(name))
    return next((column for column in columns if clean and fit(snake(column)) == clean), None)


def is_left_out(name: str, options: Options) -> bool:
    """Whether `columns` or `exclude` keeps a record's top-level key out of the table."""
    column = snake(options.rename.get(name, name))
    is_unchosen = bool(options.columns) and column not in map(snake, options.columns)
    alike = (each for each in options.exclude if snake(each) == snake(name))
    return is_unchosen or any(meant_by(each, {name: name}) for each in alike)
