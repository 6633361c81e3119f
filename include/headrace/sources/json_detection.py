"""Tell from its members whether a JSON object is one record, a wrapper or a table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import islice
from typing import Literal, NamedTuple

from headrace.batch import MAX_COLUMNS
from headrace.errors import Refused, quoted
from headrace.sources.json_document import JsonValue
from headrace.sources.json_syntax import JsonText
from headrace.table_hints import ColumnKind, TableHints

ObjectShape = Literal["record", "records", "columns", "rows", "keyed"]

_SAMPLE_KEYS = 200
_ODATA = ("@odata.", "odata.")

# These match a name in lower case and without punctuation.
_LIST = r"data|results?|records?|rows?|values?|features|entries|elements|hits|docs|content|objects"
_PAGING = (
    r"total|count|pages?|limit|offset|skip|next|prev|previous|more|links?|cursor|token|pagination"
    r"|paging|meta|metadata|etag|success|ok|errors?|warnings?|took|done|found|incomplete|schema"
    r"|truncated|request(?:id)?|response|generated|continuation|api|copyright|license"
)
# A record may have these names too, so they are no evidence of a wrapper by themselves.
_NEUTRAL = (
    r"status|code|messages?|msg|type|kind|object|version|url|uri|href|self|path|size|length|number"
    r"|index|start|end|from|to|first|last|current|after|before|info|bbox|crs|query|sort|empty"
)
_ANY_WORD = rf"{_LIST}|{_PAGING}|{_NEUTRAL}|items|per|has|is|num|max|of|at|able"
# They are compiled at their first use, since most loads never need them.
_IS_LIST_NAME = partial(re.fullmatch, _LIST)
_IS_PLURAL_NAME = partial(re.fullmatch, r"data|results|records|rows|items|entries")
_IS_PAGING_NAME = partial(re.fullmatch, rf"(?:{_ANY_WORD})*(?:{_PAGING})(?:{_ANY_WORD})*")
_IS_NEUTRAL_NAME = partial(re.fullmatch, rf"(?:{_ANY_WORD})*(?:{_NEUTRAL})(?:{_ANY_WORD})*")
_IS_COLUMN_LIST_NAME = partial(re.fullmatch, r"col(?:umn)?(?:s|names|headers)|fields|headers?")

# Whole numbers, dates, times and UUIDs label rows. Nobody names the fields of a record so.
_IS_ROW_LABEL = re.compile(
    r"-?\d+|\d{4}-\d\d(?:-\d\d(?:[T ]\d\d:[\d:.+Z-]+)?)?|[\da-f]{8}(?:-[\da-f]{4}){4}[\da-f]{8}",
    re.ASCII | re.IGNORECASE,
).fullmatch


class Member(NamedTuple):
    """What detection needs of a member. Its value may be far too large to keep."""

    key: str
    opening: bytes
    plain_value: bytes  # The start of the value, if it is neither an array nor an object.
    first_item: bytes  # For an array, the opening of its first item that is not null.
    inner_keys: tuple[str, ...]  # The first keys of an object, or of an array's first object.
    length: int  # The number of an array's items.

    @property
    def name(self) -> str:
        return _plain_name(self.key)

    @property
    def is_list_of_records(self) -> bool:
        return self.opening == b"[" and (self.first_item == b"{" or not self.length)

    @property
    def is_list_of_rows(self) -> bool:
        return self.opening == b"[" and (self.first_item == b"[" or not self.length)

    @property
    def is_paging(self) -> bool:
        if self.name == "total" and not self.plain_value.strip(b'"').isdigit():
            return False  # It is an amount, not a count.
        if self.name == "page" and self.opening == b'"' and not self.plain_value[1:-1].isdigit():
            return False  # It is a web page, not a number.
        says_success = self.plain_value.lower() in (b'"ok"', b'"success"', b"200", b'"200"')
        return bool(
            self.key.startswith(_ODATA)
            or _IS_PAGING_NAME(self.name)
            or (says_success and _IS_NEUTRAL_NAME(self.name))
        )

    @property
    def is_envelope(self) -> bool:
        return _may_be_envelope(self.key)


@lru_cache(maxsize=4096)
def _plain_name(key: str) -> str:
    # Long names are cut, since no envelope has them and the patterns would be slow on them.
    return re.sub("[^a-z0-9]", "", key.lower())[:40]


@lru_cache(maxsize=4096)
def _may_be_envelope(key: str) -> bool:
    name = _plain_name(key)
    return bool(key.startswith(_ODATA) or _IS_PAGING_NAME(name) or _IS_NEUTRAL_NAME(name))


def has_ordinary_field(members: Mapping[str, JsonText]) -> bool:
    """Whether a plain value stands under an ordinary name, which no usual wrapper or table has."""
    return len(members) <= MAX_COLUMNS and any(
        bytes(value)[:1] not in b"[{n" and not _may_be_envelope(key) and not _IS_ROW_LABEL(key)
        for key, value in members.items()
    )


def summarise(value: JsonValue) -> list[Member]:
    """The object's members, up to one more than a table can have columns."""
    return [_summary(*member) for member in islice(value.members(), MAX_COLUMNS + 1)]


def _summary(key: str, value: JsonValue) -> Member:
    if value.opening == b"{":
        return Member(key, b"{", b"", b"", _first_keys(value), 0)
    if value.opening != b"[":
        return Member(key, value.opening, value.text()[:40], b"", (), 0)
    first = value.first_item()
    opening, keys = (first.opening, _first_keys(first)) if first else (b"", ())
    return Member(key, b"[", b"", opening, keys, value.length())


def _first_keys(value: JsonValue) -> tuple[str, ...]:
    members = islice(value.members(), _SAMPLE_KEYS) if value.opening == b"{" else ()
    return tuple(key for key, _ in members)


def detect_shape(value: JsonValue, members: Sequence[Member], hints: TableHints) -> ObjectShape:
    """The shape of an object. `records` means that it is a wrapper around a list of them."""
    if not members or len({member.key for member in members}) < len(members):
        return "record"  # A repeated key then makes it a bad row.
    if len(members) > MAX_COLUMNS:  # It can be neither a record nor a set of columns.
        if all(member.opening == b"{" for member in members) or _are_row_labels(_keys(members)):
            return "keyed"
        raise Refused(
            f"{value.place}: this object has more keys than the {MAX_COLUMNS:,} columns that "
            "Postgres allows.",
            "To load one row for each key, set `shape` to keyed.",
        )
    if shape := _wrapping_shape(members, hints):
        return shape
    if _table_stores_as_record(members, hints, text_counts=False):
        return "record"
    if all(member.opening == b"[" for member in members) and not _are_row_labels(_keys(members)):
        same_length = len({member.length for member in members}) == 1
        has_plain_cells = any(member.first_item not in (b"[", b"{") for member in members)
        return "columns" if len(members) > 1 and same_length and has_plain_cells else "record"

    shapes = _shapes_by_keys(members)
    if len(shapes) == 1:
        return shapes[0]
    if _table_stores_as_record(members, hints, text_counts=True):
        return "record"
    meanings = {
        "keyed": f"keyed for a row named {quoted(members[0].key, 30)} and so on",
        "columns": f"columns for a column named {quoted(members[0].key, 30)} and so on",
        "record": "record for one row",
    }
    raise Refused(
        f"{value.place}: this object can be read as a table in more than one way.",
        f"Set `shape`: {'; '.join(meanings[shape] for shape in shapes)}. "
        "If the table is one of its members, name that in `records`.",
    )


def _wrapping_shape(members: Sequence[Member], hints: TableHints) -> ObjectShape | None:
    shape: ObjectShape
    names, rows = find_column_names(members), find_rows(members)
    others = (member for member in members if member not in (names, rows))
    if names and rows and _IS_LIST_NAME(rows.name) and all(other.is_envelope for other in others):
        shape, content = "rows", rows
    elif wrapped := find_wrapped_list(members):
        shape, content = "records", wrapped
    else:
        return None
    # The records inside may have keys in common with their wrapper, so only the others count.
    inner_keys = set(content.inner_keys) - set(_keys(members))
    is_stored = all(_has_columns(member.key, hints) for member in members)
    holds_the_records = any(_has_columns(key, hints) for key in inner_keys)
    return "record" if is_stored and not holds_the_records else shape


def find_wrapped_list(members: Sequence[Member]) -> Member | None:
    """The object's one list of records, if all else in it is an API's envelope."""
    lists = [
        member
        for member in members
        if member.is_list_of_records or (member.is_list_of_rows and _IS_LIST_NAME(member.name))
    ]
    if not lists:
        return _find_null_list(members)
    if len(lists) > 1:  # An envelope may have lists of its own, such as `links` and `errors`.
        usual = [member for member in lists if _IS_LIST_NAME(member.name) or member.name == "items"]
        lists = usual or [member for member in lists if member.length or not member.is_paging]
    if len(lists) != 1 or _IS_ROW_LABEL(lists[0].key):
        return None
    others = [member for member in members if member is not lists[0]]
    if any(other.plain_value == b'"FeatureCollection"' for other in others):
        return lists[0]  # GeoJSON allows a name and any other member beside the features.
    if not all(other.is_envelope for other in others):
        return None
    is_plain = not others or _IS_LIST_NAME(lists[0].name) or any(o.is_paging for o in others)
    return lists[0] if is_plain else None


def _find_null_list(members: Sequence[Member]) -> Member | None:
    """Go and other languages write an empty list as null."""
    counts_none = any(
        m.name.endswith(("count", "total")) and m.plain_value == b"0" for m in members
    )
    found = _only(
        member
        for member in members
        if member.plain_value == b"null"
        if _IS_PLURAL_NAME(member.name)
        or (counts_none and not member.is_envelope and member.name.endswith("s"))
    )
    others = [member for member in members if member is not found]
    is_plain = not others or any(other.is_paging for other in others)
    return found if is_plain and all(other.is_envelope for other in others) else None


def find_column_names(members: Sequence[Member]) -> Member | None:
    """The list that names the columns, as strings or as objects that have a `name`."""
    return _only(
        member
        for member in members
        if _IS_COLUMN_LIST_NAME(member.name) and member.opening == b"["
        if member.first_item != b"[" and (member.first_item != b"{" or "name" in member.inner_keys)
    )


def find_rows(members: Sequence[Member]) -> Member | None:
    lists = [member for member in members if member.is_list_of_rows]
    return _only(lists) or _only(member for member in lists if _IS_LIST_NAME(member.name))


def _shapes_by_keys(members: Sequence[Member]) -> list[ObjectShape]:
    """The shapes that fit, judging by whether the outer or the inner keys label rows."""
    all_objects = all(member.opening == b"{" for member in members)
    outer_are_labels = _are_row_labels(_keys(members))
    inner_keys = {member.inner_keys for member in members}
    inner_are_labels = all_objects and all(map(_are_row_labels, inner_keys))
    if outer_are_labels:
        return ["keyed", "columns"] if inner_are_labels and any(inner_keys) else ["keyed"]
    if inner_are_labels and len(inner_keys) == 1:
        labels = members[0].inner_keys
        if len(members) > 1 or (labels and labels == tuple(map(str, range(len(labels))))):
            return ["columns"]
    if inner_are_labels and any(inner_keys):
        return ["columns", "keyed", "record"]
    if all_objects and len(members) > 1 and len(set(map(frozenset, inner_keys))) == 1:
        return ["keyed", "columns", "record"]
    return ["record"]


def _table_stores_as_record(
    members: Sequence[Member], hints: TableHints, text_counts: bool
) -> bool:
    """Whether the table has columns for these arrays and objects, and none for their cells.

    A text column could be for either, so it counts as a whole object's only with `text_counts`.
    """
    verdicts = []
    for member in members:
        path = (member.key,)
        kind = hints.column_kind(path)
        if member.opening not in (b"[", b"{"):
            if kind is not ColumnKind.MISSING:
                verdicts.append(True)
        elif kind is ColumnKind.NESTED_VALUES or (
            member.opening == b"{" and hints.has_columns_under(path)
        ):
            verdicts.append(True)
        elif kind is not ColumnKind.MISSING:
            verdicts.append(text_counts and kind is ColumnKind.TEXT and hints.keeps_whole(path))
    return bool(verdicts) and all(verdicts)


def _has_columns(key: str, hints: TableHints) -> bool:
    return hints.column_kind((key,)) is not ColumnKind.MISSING or hints.has_columns_under((key,))


def _keys(members: Sequence[Member]) -> list[str]:
    return [member.key for member in members]


def _are_row_labels(keys: Sequence[str]) -> bool:
    return all(map(_IS_ROW_LABEL, keys))


def _only(members: Iterable[Member]) -> Member | None:
    found = list(members)
    return found[0] if len(found) == 1 else None
