"""Turn headers into column names, and match them to a table's columns."""

from __future__ import annotations

import hashlib
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import TYPE_CHECKING

from headrace.errors import UsageError, quoted

if TYPE_CHECKING:  # Parsing a DAG file imports this module, and must not import pyarrow.
    from headrace.batch import Header
    from headrace.options import Options

MAX_BYTES = 63
SYSTEM_NAMES = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

_PART = r'"(?:[^"\0]|"")+"|[^."\0][^.\0]*'
_TABLE = re.compile(rf"(?:({_PART})\.)?({_PART})")
# Over a name whose characters are reduced to A, a and 0: userId, HTTPServer, line1Total, not IDs.
_WORD_START = re.compile(r"(?<=[as])(?=A)|(?<=[A0])(?=A(?:a|s[as]))")


def split_table(table: str | tuple[str | None, str]) -> tuple[str | None, str]:
    """Split `[schema.]name`. Double quotes protect a dot."""
    if isinstance(table, str):
        if not (found := _TABLE.fullmatch(table)):
            raise UsageError(
                f"{quoted(table)} is not a table name.",
                "Write NAME or SCHEMA.NAME, with double quotes around a part that holds a dot.",
            )
        table = (found[1] and _unquote(found[1]), _unquote(found[2]))
    for part in table:
        if part is not None and (not 0 < len(part.encode()) <= MAX_BYTES or "\0" in part):
            raise UsageError(f"The name {quoted(part)} must be 1 to {MAX_BYTES} bytes long.")
    return table


def _unquote(part: str) -> str:
    return part[1:-1].replace('""', '"') if part.startswith('"') else part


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


_STYLES: dict[str, Callable[[str], str]] = {
    "snake": snake,
    "original": str,
    "lower": str.lower,
    "upper": str.upper,
}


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


def header_key(header: Header) -> str:
    """How the ledger spells a header."""
    path = [unicodedata.normalize("NFC", part) for part in header.path]
    return json.dumps([*path, header.repeat])


def nested_keys(remembered: Iterable[str]) -> dict[tuple[str, ...], list[str]]:
    """For each path that leads on to remembered headers, the keys that come next."""
    keys: dict[tuple[str, ...], list[str]] = {}
    for *path, _ in map(json.loads, remembered):
        for depth in range(1, len(path)):
            keys.setdefault(tuple(path[:depth]), []).append(path[depth])
    return keys


def assign(
    headers: Sequence[Header],
    columns: Iterable[str],
    remembered: Mapping[str, str],
    options: Options,
) -> list[str]:
    """Name each header's column: one of `columns` where it matches, else a new name."""
    free = dict.fromkeys(columns)
    taken = set(free)
    names: dict[int, str] = {}
    any_case = {key.lower(): name for key, name in reversed(list(remembered.items()))}
    by_clean_name = {fit(snake(name)): name for name in reversed(free)}
    claimed = set(remembered.values())
    run_together = {snake(name).replace("_", ""): name for name in free if name not in claimed}
    run_together = {key: name for key, name in run_together.items() if key.isalpha() or key == name}
    ways: list[Callable[[Header], str | None]] = [
        lambda header: remembered.get(header_key(header)),
        lambda header: fit(options.nesting.join(header.path)),
        lambda header: by_clean_name.get(fit(snake(header.text)) or header.text),
        lambda header: any_case.get(header_key(header).lower()),
        # SQL folds an unquoted CustomerID to customerid.
        lambda header: run_together.get(snake(header.text).replace("_", "")),
    ]
    for way in ways:
        for position, header in enumerate(headers):
            if position not in names and (name := way(header)) is not None and name in free:
                names[position] = name
                del free[name]

    spell = _STYLES[options.names]
    bases = {
        position: options.nesting.join(filter(None, map(spell, header.path)))
        or f"column_{position + 1}"
        for position, header in enumerate(headers)
        if position not in names
    }
    # A repeat's suffix must not take the name that another header asks for outright.
    wanted = set(map(fit, bases.values()))
    for position, base in bases.items():
        name = fit(base)
        if name in taken:
            numbered = (fit(f"{base}_{number}") for number in count(2))
            name = next(
                other
                for other in numbered
                if other not in wanted
                and (other not in taken or (other in free and other not in claimed))
            )
        names[position] = name
        taken.add(name)
        free.pop(name, None)
    return [names[position] for position in range(len(headers))]


def find(name: str, columns: Mapping[str, Sequence[Header]]) -> str | None:
    """The column that an option such as `key` means, by its own name or by its header."""
    if name in columns:
        return name
    for column, headers in columns.items():
        if any(name in (header.text, ".".join(header.path)) for header in headers):
            return column
    clean = fit(snake(name))
    return next((column for column in columns if clean and fit(snake(column)) == clean), None)
