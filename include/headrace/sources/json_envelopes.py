"""Refuse an object that would load as one row, but may be an unusual wrapper around its records."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

from headrace.errors import Refused, quoted
from headrace.failure_signs import failure_in
from headrace.options import Options
from headrace.schema.names import snake
from headrace.sources.json_detection import Member, find_wrapped_list, summarise
from headrace.sources.json_document import JsonValue, ValueInMemory
from headrace.sources.json_records import RecordChunk
from headrace.sources.json_syntax import decode_members
from headrace.table_hints import ColumnKind, KeyPath, TableHints

_DEEPEST = 4  # GraphQL nests its records so deep.

# These match a name in lower case and without punctuation.
_LIST = r"data|results?|records|rows|entry|entries|hits|docs|edges|list|payload"
_HOLDER = rf"{_LIST}|.*response|.*result|body|embedded|outputs?|d"
_COUNT = r"(?:total|num|number|max)?(?:count|cnt|total|size|length|found|results|records|items)"
_PAGING = (
    r"(?:has|is)?(?:next|prev|previous|more)(?:page|cursor|token|url|link|offset)*|cursor|offset"
    r"|pagination|paging|pageinfo|perpage|pagesize|totalpages|meta|jsonrpc"
    r"|(?:exported|generated|fetched|retrieved|extracted)(?:at|on)?|export(?:date|time)"
)
_ID_KEY = r"(?i:(?:.*[_ -])?(?:id|uuid))|.*[a-z](?:Id|ID)"
_HAS_LIST = re.compile(rb"\[\s*[{\]]").search


def may_be_envelope(text: bytes, keys: Collection[str]) -> bool:
    """A quick test of an object with these keys, which spares most records the search."""
    if not _HAS_LIST(text):
        return False
    return not any(map(_is_id, keys)) or any(re.fullmatch(_LIST, key.lower()) for key in keys)


@lru_cache(maxsize=1024)
def _is_id(key: str) -> bool:
    """Whether it identifies a thing, and not just the request for one."""
    return bool(re.fullmatch(_ID_KEY, key)) and not key.lower().startswith(("request", "trace"))


def check_not_an_envelope(
    value: JsonValue, members: Sequence[Member], hints: TableHints, options: Options
) -> None:
    keys = _path_to_records(value, members, ())
    if not keys or any(
        hints.column_kind(keys[:length]) is not ColumnKind.MISSING
        for length in range(1, len(keys) + 1)
    ):
        return  # A table with a column for the list shows that the object is one record.
    if _options_mean_one_record(keys, members, options):
        return
    path = ".".join([options.records, *keys] if options.records else keys)
    raise Refused(
        f"{value.place}: this object may be one record, or a wrapper around the records at "
        f"{quoted(path)}.",
        f"To load a row for each of those, set `records` to {quoted(path, 300)}. "
        "To load the object as one row, set `shape` to record.",
    )


def _options_mean_one_record(keys: KeyPath, members: Sequence[Member], options: Options) -> bool:
    """Whether they name the list as a part of a row, or a key that only the object has."""
    typed = () if options.types == "text" else options.types
    named = [*options.children, *typed, *options.rename, *options.exclude, *options.columns]
    if snake("_".join(keys)) in map(snake, named):
        return True
    plain = {snake(member.key) for member in members if member.plain_value}
    inner = {snake(key) for each in members if each.key == keys[0] for key in each.inner_keys}
    return len(keys) == 1 and bool(options.key) and set(map(snake, options.key)) <= plain - inner


def check_reports_no_failure(document: JsonValue) -> None:
    """For a document without records, which may be an API's saved answer to a failed request."""
    if not isinstance(document, ValueInMemory) or document.opening != b"{":
        return
    if key := failure_in(decode_members(document.text())):
        raise Refused(
            f"{document.place}: there are no records, and {quoted(key)} reports a failure.",
            "Fetch it again, or keep the file out of the source.",
        )


def check_not_a_pair(chunks: list[RecordChunk], path_given: str | None) -> None:
    """Refuse `[{"page": 1}, [{"id": 1}]]`, given the chunks of an array's first items."""
    items = [item for chunk in chunks for item in chunk.records[:3]]
    if len(items) == 2 and re.match(rb"\s*\{", items[0]) and re.match(rb"\s*\[\s*\{", items[1]):
        path = f"{path_given}.1" if path_given else "1"
        raise Refused(
            f"{chunks[0].start}: this array holds an object and then a list of records.",
            f"To load those records, set `records` to {quoted(path, 300)}.",
        )


def _path_to_records(value: JsonValue, members: Sequence[Member], above: KeyPath) -> KeyPath | None:
    has_id = any(_is_id(member.key) for member in members)
    if records := _likely_list(members, has_id, above):
        return (*above, records.key)
    if has_id or len(above) == _DEEPEST:
        return None
    content = [member for member in members if not member.is_envelope]
    for member in members:
        if member.opening == b"{" and (re.fullmatch(_HOLDER, member.name) or content == [member]):
            inner = value.member(member.key)
            if path := _path_to_records(inner, summarise(inner), (*above, member.key)):
                return path
    return None


def _likely_list(members: Sequence[Member], has_id: bool, above: KeyPath) -> Member | None:
    """The lists of a thing with an id are its own, unless there are two signs to the contrary."""
    wrapped = find_wrapped_list(members) if above else None
    if wrapped and wrapped.is_list_of_records:
        # A lone empty list, as in `{"user": {"tags": []}}`, says nothing unless a name does.
        is_named = re.fullmatch(_LIST, wrapped.name) or re.fullmatch(_HOLDER, snake(above[-1]))
        return wrapped if wrapped.length or is_named else None
    lists = [member for member in members if member.is_list_of_records]
    named = [member for member in lists if re.fullmatch(_LIST, member.name)]
    candidates = named or [member for member in lists if member.length and not member.is_envelope]
    if len(candidates) != 1:
        return None
    records = candidates[0]
    others = [member for member in members if member is not records]
    is_described = any(_describes_a_list(other, records.length) for other in others)
    if has_id:
        return records if named and is_described else None
    has_no_fields = all(
        other.name.endswith("version") or (above and other.opening == b"{") for other in others
    )
    return records if named or is_described or has_no_fields else None


def _describes_a_list(member: Member, length: int) -> bool:
    """Whether it is something that only a page or an export says, and hardly any record."""
    name, value = member.name, member.plain_value.strip(b'"').lower()
    return bool(
        re.fullmatch(_PAGING, name)
        or (re.fullmatch(_COUNT, name) and value == b"%d" % length)
        or (name == "page" and value.isdigit())
        or (name in ("ok", "success") and value == b"true")
        or (name in ("type", "kind", "object") and value == b"list")
    )
