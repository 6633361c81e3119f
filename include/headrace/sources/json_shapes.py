"""Turn one JSON value into its records, according to its shape."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import msgspec

from headrace import dotted_paths
from headrace.batch import Place
from headrace.errors import Refused, quoted
from headrace.options import Options
from headrace.sources import json_detection, json_envelopes, json_rows, json_tables
from headrace.sources.json_detection import Member
from headrace.sources.json_document import JsonValue, ValueInMemory
from headrace.sources.json_records import RecordChunk
from headrace.sources.json_syntax import (
    JsonStructure,
    JsonText,
    decode_items,
    decode_members,
    too_deep,
)
from headrace.table_hints import NO_TABLE, TableHints

_IS_LIST_OF_OBJECTS = re.compile(rb"\[\s*[{\]]").match


def records_of(
    value: bytes,
    options: Options,
    source: str,
    hints: TableHints = NO_TABLE,
    checks_envelope: bool = False,
) -> list[bytes]:
    """The records of one valid JSON value that is in memory, such as an API's response."""
    start = Place(source, 1)
    records = []
    try:
        document = ValueInMemory(value.strip(), lambda: start)
        for chunk in record_chunks(document, options, hints, checks_envelope=checks_envelope):
            for row in chunk.bad:
                raise Refused(str(row), row.hint)
            records += [b"".join(bytes(record).splitlines()) for record in chunk.records]
    except RecursionError:
        raise too_deep(start) from None
    return records


def wrapper_key(value: bytes) -> str | None:
    """The key of the list of records, if this valid JSON value is a wrapper around one."""
    document = ValueInMemory(value.strip(), lambda: Place("", 1))
    members = json_detection.summarise(document) if document.opening == b"{" else []
    wrapped = json_detection.find_wrapped_list(members)
    return wrapped.key if wrapped and not json_detection.find_column_names(members) else None


def value_at(document: JsonValue, path: str) -> JsonValue:
    """The array or object at a dotted path, or a null that stands for an empty array."""
    found = _follow(document, path)
    if found is None or found.opening not in (b"[", b"{", b"n"):
        keys = ", ".join(key for key, _ in islice(document.members(), 100))
        hint = f"Check `records`. The keys there are {quoted(keys, 300)}."
        if document.opening != b"{":
            hint = "It is not an object, so leave `records` out."
        raise Refused(f"{document.place}: there is no array or object at {quoted(path)}.", hint)
    return found


def plain_records(documents: RecordChunk, options: Options) -> RecordChunk | None:
    """The objects at `records` in many small documents, at a fraction of the cost of `value_at`.

    None means that some document needs a closer look, and perhaps a refusal.
    """
    if options.shape or not options.records:
        return None
    records: list[JsonText] = []
    try:
        for document in documents.records:
            found = bytes(dotted_paths.find(msgspec.Raw(document), options.records) or b"")
            if found.startswith(b"{"):
                records.append(found)
            elif _IS_LIST_OF_OBJECTS(found):
                records += decode_items(found)
            else:
                return None
    except (msgspec.DecodeError, RecursionError):
        return None
    if JsonStructure(documents.text).repeated_keys():
        return None
    return RecordChunk(documents.start, documents.data, records)


def _follow(value: JsonValue, path: str) -> JsonValue | None:
    ways: dict[str, JsonValue] = {}  # By what is left of the path.
    for key, member in value.members():
        if (rest := dotted_paths.remainder(path, key)) is not None:
            if rest in ways:
                problem = f"{member.place}: the key {quoted(key)} appears twice."
                raise Refused(problem, "Correct the file.")
            ways[rest] = member
    for rest in sorted(ways, key=len):
        if found := _follow(ways[rest], rest) if rest else ways[rest]:
            return found
    return None


def record_chunks(
    value: JsonValue,
    options: Options,
    hints: TableHints,
    detect: bool = True,
    checks_envelope: bool = True,
) -> Iterator[RecordChunk]:
    """The value's records. Without `detect` or a `shape`, an object is one record."""
    shape = options.shape
    if value.opening == b"n" and options.records:
        return iter(())
    if value.opening == b"[" and shape in (None, "records", "rows"):
        return array_chunks(value.items(), options)
    if value.opening != b"{" and shape:
        raise Refused(
            f"{value.place}: `shape` {shape} does not fit this value, which is not an object.",
            "Leave `shape` out, or give the path of the object in `records`.",
        )
    if value.opening != b"{" or shape == "record" or (not detect and shape in (None, "records")):
        return iter([value.as_chunk()])
    if shape == "keyed":
        return json_tables.from_keyed(value)
    if not shape and _is_plainly_a_record(value):
        return iter([value.as_chunk()])

    members = json_detection.summarise(value)
    match shape or json_detection.detect_shape(value, members, hints):
        case "records":
            wrapped = _wrapped_list(value, members)
            return array_chunks(wrapped.items(), options) if wrapped.opening == b"[" else iter(())
        case "rows":
            return _named_rows(value, members, options)
        case "columns":
            return json_tables.from_columns(value, members)
        case "keyed":
            return json_tables.from_keyed(value)
    if checks_envelope:
        json_envelopes.check_not_an_envelope(value, members, hints, options)
    return iter([value.as_chunk()])


def _is_plainly_a_record(value: JsonValue) -> bool:
    """It gives the answer of the full search for most small files, in a fraction of the time."""
    if not isinstance(value, ValueInMemory):
        return False
    text = value.text()
    members = decode_members(text)
    is_record = json_detection.has_ordinary_field(members) and b'"FeatureCollection"' not in text
    return is_record and not json_envelopes.may_be_envelope(text, members)


def array_chunks(items: Iterator[RecordChunk], options: Options) -> Iterator[RecordChunk]:
    """An array's items as records. If the first is itself an array, they are rows."""
    if (first := next(filter(len, items), None)) is None:
        return
    is_row = first.unchecked_text.startswith(b"[")
    if options.shape == "rows" or (is_row and not options.shape):
        yield from json_rows.from_rows(chain([first], items), options)
        return
    opening = [first]
    while sum(map(len, opening)) < 3 and (more := next(items, None)) is not None:
        opening.append(more)
    json_envelopes.check_not_a_pair(opening, options.records)
    yield from chain(opening, items)


def _wrapped_list(value: JsonValue, members: Sequence[Member]) -> JsonValue:
    if wrapped := json_detection.find_wrapped_list(members):
        return value.member(wrapped.key)
    raise Refused(
        f"{value.place}: `shape` is records, but this is an object and not a list.",
        "Give the list's path in `records`, or set `shape` to record to load it as one row.",
    )


def _named_rows(
    value: JsonValue, members: Sequence[Member], options: Options
) -> Iterator[RecordChunk]:
    """The rows of an object such as pandas writes with `orient="split"`."""
    if not (rows := json_detection.find_rows(members)):
        raise Refused(
            f"{value.place}: `shape` is rows, but this object has no single list of arrays.",
            "Give the list's path in `records`.",
        )
    items = value.member(rows.key).items()
    if not (names := json_detection.find_column_names(members)):
        return json_rows.from_rows(items, options)
    has_index = any(member.key == "index" and member.opening == b"[" for member in members)
    index = value.member("index") if has_index else None
    return json_rows.from_named_rows(items, value.member(names.key), index, options)
