"""What JSON objects have in common when they differ only in their values."""

import json
import re
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import msgspec

from headrace.sources.json_syntax import decode_items
from headrace.table_hints import KeyPath

_HEX = "[0-9a-fA-F]"
_ESCAPE = (
    rf'["\\/bfnrt]|u(?:[0-9a-cefA-CEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}'
    rf"|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}})"  # Surrogates come in pairs.
)
_STRING = rf'"(?:[^"\\\x00-\x1f]|\\(?:{_ESCAPE}))*"'
_SCALAR = rf"(?:{_STRING}|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null)"
PLAIN_VALUE = rf"(?:{_SCALAR}|\[ *(?:{_SCALAR} *(?:, *{_SCALAR} *)*)?\]|\{{\}})"
KEY_END = b'":'
_KEY_AND_VALUE = re.compile(rf"({_STRING}: *)({PLAIN_VALUE})?".encode())
_MAX_OBJECT_BYTES = 1 << 16  # Longer objects are few to a chunk, and gain nothing.


class ObjectTemplate(NamedTuple):
    paths: list[KeyPath]  # That of each value, but for objects with keys.
    leads: list[bytes]  # The text before each of those values.
    tail: bytes  # The text after the last.
    # For each lead, the number of its last key among the object's, and where in it that key ends.
    anchors: list[tuple[int, int]]

    @property
    def keys(self) -> int:
        return self.anchors[-1][0] + 1


class ArrayTemplate(NamedTuple):
    """An array of objects. Its brackets and its comma include the white space beside them."""

    element: ObjectTemplate
    opening: bytes
    comma: bytes
    closing: bytes


def of_object(text: bytes) -> ObjectTemplate | None:
    """None unless the text is one valid object, with some value and no repeated key."""
    if len(text) > _MAX_OBJECT_BYTES:
        return None
    try:
        return _from_pieces(_around_values(text))
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None


def of_array(text: bytes) -> ArrayTemplate | None:
    """None unless the text is one valid array that begins with objects."""
    try:
        first, *others = map(bytes, decode_items(text)[:2])
    except (msgspec.DecodeError, RecursionError, ValueError):
        return None
    if not all(item.startswith(b"{") for item in (first, *others)):
        return None
    opening, _, rest = text.partition(first)
    comma = rest[: rest.index(b"{")] if others else b","
    closing = text[len(text.rstrip()[:-1].rstrip()) :]
    element = of_object(first)
    return element and ArrayTemplate(element, opening, comma, closing)


def _around_values(text: bytes) -> tuple[bytes, ...]:
    """The text before each value, and then the text after the last. An array is one value."""
    pieces, end_of_value, position = [], 0, 0
    characters = text.decode("latin-1")  # This keeps each byte at its position.
    while found := _KEY_AND_VALUE.search(text, position):
        position = found.end()
        if not found[2] and text.startswith(b"[", position):
            _, position = json.JSONDecoder().raw_decode(characters, position)
        if position > found.end(1):
            pieces.append(text[end_of_value : found.end(1)])
            end_of_value = position
    return (*pieces, text[end_of_value:])


@lru_cache(maxsize=128)
def _from_pieces(pieces: tuple[bytes, ...]) -> ObjectTemplate | None:
    def leaves(value: object, path: KeyPath) -> list[KeyPath]:
        if isinstance(value, tuple) and value and len(dict(value)) == len(value):
            return [leaf for key, inner in value for leaf in leaves(inner, (*path, key))]
        return [path if value == 0 else ()]

    text = b"0".join(pieces)
    msgspec.json.decode(text)  # Python's decoder shows repeated keys, but takes half a surrogate.
    paths = leaves(json.loads(text.decode(), object_pairs_hook=tuple), ())
    *leads, tail = pieces
    if not all(paths) or len(paths) != len(leads):
        return None
    counts = accumulate(lead.count(KEY_END) for lead in leads)
    anchors = [(count - 1, lead.rindex(KEY_END)) for count, lead in zip(counts, leads, strict=True)]
    return ObjectTemplate(paths, leads, tail, anchors)
