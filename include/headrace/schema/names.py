"""Turn headers into column names, and match them to a table's columns."""

from __future__ import annotations

import hashlib
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import TYPE_CHECKING

from headrace.errors import Refused, quoted
from headrace.schema import signs
from headrace.table_names import MAX_BYTES

if TYPE_CHECKING:  # Parsing a DAG file imports this module, and must not import pyarrow.
    from headrace.batch import Header
    from headrace.options import Options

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


def assign(
    headers: Sequence[Header],
    columns: Iterable[str],
    remembered: Mapping[str, str],
    options: Options,
    ordered: bool = True,
) -> list[str]:
    """Name each header's column: one of `columns` where it matches, else a new name.

    Of headers that want one name, the first gets it. If they are not `ordered`, as the keys of a
    record are not, it goes to the one that is spelled most like it.
    """
    positions = list(range(len(headers)))
    if not ordered:
        positions.sort(key=lambda position: _likeness(headers[position]))
    by_position = {position: headers[position] for position in positions}
    given = _given_names(headers, options)
    by_position = {position: h for position, h in by_position.items() if position not in given}
    columns = [name for name in dict.fromkeys(columns) if name not in given.values()]
    told_apart = _differing_in_signs(headers)
    numbered = _numbered_before(headers, columns, remembered, options) if ordered else set()
    matchable = {position: h for position, h in by_position.items() if h not in numbered}
    names = _match_columns(matchable, columns, remembered, told_apart, options, ordered)
    names |= given

    existing, claimed = {*columns, *given.values()}, set(remembered.values())
    new_names = {}
    for position, header in by_position.items():
        if position not in names:
            name = _new_name(header, options, with_signs=False)
            if header in told_apart or fit(name) in existing or not (name or ordered):
                name = _new_name(header, options, with_signs=True)
            new_names[position] = name or f"column_{position + 1}"
    # A repeat's suffix must not take the name that another header asks for outright. It may take
    # a column that no header has filled yet, which someone has then made for it.
    unavailable = {*map(fit, new_names.values()), *(existing & claimed), *names.values()}
    for position, wanted in new_names.items():
        name = fit(wanted)
        if name in existing:
            suffixed = (fit(f"{wanted}_{number}") for number in count(2))
            name = next(other for other in suffixed if other not in unavailable)
        names[position] = name
        existing.add(name)
        unavailable.add(name)
    return [names[position] for position in range(len(headers))]


def _given_names(headers: Sequence[Header], options: Options) -> dict[int, str]:
    """By position, the names that `rename` and `add` give. They are used exactly as written."""
    given = {position: fit(h.text) for position, h in enumerate(headers) if h.added}
    # Where `rename` has both userId and user_id, a header follows the one that spells it exactly.
    spelled = {".".join(header.path) for header in headers}
    for old, new in sorted(options.rename.items(), key=lambda pair: pair[0] in spelled):
        given |= {n: fit(new) for n in positions_of(old, headers) if not headers[n].added}
    if not given:
        return given
    holders: dict[str, Header] = {}
    for position, header in enumerate(headers):
        name = given.get(position) or fit(_new_name(header, options, with_signs=False))
        if name in holders and name in given.values():
            option = "add" if header.added else "rename"
            raise Refused(
                f"`{option}` gives the name {quoted(name)} to a second column, "
                f"beside the source's {quoted('.'.join(holders[name].path))}.",
                "Choose another name, or give the other column to `rename` or `exclude`.",
            )
        holders[name] = header
    return given


def positions_of(name: str, headers: Sequence[Header]) -> list[int]:
    """The source's columns that an option means: by their header, else by their cleaned name."""

    def cleaned(header: Header) -> str:
        return snake(header.text) + (f"_{header.repeat + 1}" if header.repeat else "")

    exact = [n for n, h in enumerate(headers) if ".".join(h.path) == name and not h.repeat]
    return exact or [n for n, h in enumerate(headers) if cleaned(h) == snake(name) != ""]


def _likeness(header: Header) -> tuple[bool, int, tuple[str, ...], int]:
    return header.text != snake(header.text), len(header.path), header.path, header.repeat


def _new_name(header: Header, options: Options, with_signs: bool) -> str:
    parts: Iterable[str] = header.path
    if options.names == "snake":
        parts = map(signs.spelled_out if with_signs else signs.with_leading_sign, parts)
    return options.nesting.join(filter(None, map(_STYLES[options.names], parts)))


def cleaning_alike(headers: Iterable[Header]) -> list[list[Header]]:
    """The groups of differently spelled headers that have one name once they are cleaned."""
    by_name = defaultdict(list)
    for header in headers:
        by_name[snake(header.text)].append(header)
    return [alike for alike in by_name.values() if alike[1:] and len({h.path for h in alike}) > 1]


def _numbered_before(
    headers: Sequence[Header], columns: list[str], remembered: Mapping[str, str], options: Options
) -> set[Header]:
    """The headers that had a suffix in a load of which the ledger knows nothing.

    `Name,name` made the columns `name` and `name_2`, so the second must not match by its name.
    """
    numbered = set()
    for alike in cleaning_alike(headers) if columns else ():
        name = _new_name(alike[0], options, with_signs=False)
        is_matched = any(
            header_key(each) in remembered or (each.text != name and each.text in columns)
            for each in alike
        )
        if not is_matched and fit(f"{name}_2") in set(columns) - set(remembered.values()):
            numbered |= {each for each in alike[1:] if each.text == name}
    return numbered


def _differing_in_signs(headers: Sequence[Header]) -> set[Header]:
    """The headers that have signs, and would share a name with another header without them."""
    return {
        header
        for alike in cleaning_alike(headers)
        if len({signs.of(each.path) for each in alike}) > 1
        for header in alike
        if signs.of(header.path)
    }


def _match_columns(
    headers: Mapping[int, Header],
    columns: list[str],
    remembered: Mapping[str, str],
    told_apart: set[Header],
    options: Options,
    ordered: bool,
) -> dict[int, str]:
    """The existing column of each header that has one, by the header's position."""
    free = set(columns)
    names: dict[int, str] = {}
    for position, header in headers.items():
        if (name := remembered.get(header_key(header))) in free:
            names[position] = name
            free.remove(name)
    if len(names) == len(headers) or not free:
        return names

    earlier_keys = defaultdict(list)
    in_any_case, by_spelling = defaultdict(set), defaultdict(set)
    for key, name in remembered.items():
        earlier_keys[name].append(key)
        in_any_case[key.lower()].add(name)
        by_spelling[_spelling(header_of(key))].add(name)
    # Where every row has all the headers, a column that another one fills is out of the question.
    open_columns = free if ordered else set(columns)
    by_clean_name = {fit(snake(name)): name for name in reversed(columns)}
    # SQL folds an unquoted CustomerID to customerid.
    folded = {snake(name).replace("_", ""): name for name in columns if name not in earlier_keys}
    folded = {key: name for key, name in folded.items() if key.isalpha() or key == name}

    def clean(header: Header, with_signs: bool) -> str:
        spelled = "_".join(map(signs.spelled_out, header.path)) if with_signs else header.text
        return snake(spelled)

    def signs_agree(header: Header, name: str) -> bool:
        own = signs.of(header.path)
        if name not in earlier_keys:
            return not (own and (other := signs.of((name,))) and own != other)
        paths = (tuple(json.loads(key)[:-1]) for key in earlier_keys[name])
        return all(signs.agree(own, signs.of(path)) for path in paths)

    def plain_name(header: Header) -> str:
        return fit(_new_name(header, options, with_signs=False))

    def nesting_agrees(header: Header, name: str) -> bool:
        """With `nesting: __`, `a.b` leaves alone the column that was named after `a_b`."""
        if options.nesting == "_" or name == fit(options.nesting.join(header.path)):
            return True
        paths = [tuple(json.loads(key)[:-1]) for key in earlier_keys.get(name, ())]
        others = (header._replace(path=path) for path in paths if len(path) != len(header.path))
        return name == plain_name(header) or name not in map(plain_name, others)

    def in_another_case(header: Header) -> str | None:
        found = in_any_case[header_key(header).lower()] & open_columns
        return found.pop() if len(found) == 1 else None

    def once_cleaned(header: Header, with_signs: bool) -> str | None:
        """`NAME` could be either of `Name` and `name`, if those have a column each."""
        if not (name := by_clean_name.get(fit(clean(header, with_signs)) or header.text)):
            return None
        rivals = {each for each in by_spelling[_spelling(header)] if nesting_agrees(header, each)}
        return None if name in rivals and len(rivals & open_columns) > 1 else name

    ways: list[Callable[[Header], str | None]] = [
        lambda header: fit(options.nesting.join(header.path)),
        in_another_case,
        lambda header: once_cleaned(header, with_signs=True),
        lambda header: once_cleaned(header, header in told_apart),
        lambda header: folded.get(clean(header, header in told_apart).replace("_", "")),
        _as_pandas_names,
    ]
    for way in ways:
        for position, header in headers.items():
            if (
                position not in names
                and (name := way(header)) in free
                and signs_agree(header, name)
                and nesting_agrees(header, name)
            ):
                names[position] = name
                free.remove(name)
    return names


@lru_cache(maxsize=8192)
def _spelling(header: Header) -> tuple[str, tuple[str, ...], int]:
    """All that cleaning leaves to tell a header from another."""
    return snake(header.text), signs.of(header.path), header.repeat


def _as_pandas_names(header: Header) -> str | None:
    """The column that pandas makes for a blank or a repeated header."""
    if header.unnamed:
        return f"Unnamed: {int(header.text.rpartition('_')[2]) - 1}"
    return f"{header.text}.{header.repeat}" if header.repeat else None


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
    return is_unchosen or snake(name) in map(snake, options.exclude)
