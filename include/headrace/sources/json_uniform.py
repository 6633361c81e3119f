"""A shortcut for the usual chunk, whose records differ only in their values.

The pieces of text between the values, here called the template, are taken from the first record.
The values of all the others then lie at known distances from their keys, so no Python object has
to be made for any of them. That takes little more than half the time of decoding the records.
"""

import json
import re
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np

from headrace import arrays
from headrace.arrays import Numbers
from headrace.schema import quick
from headrace.sources.json_columns import JsonCells
from headrace.table_hints import KeyPath

_HEX = "[0-9a-fA-F]"
_ESCAPE = (
    rf'["\\/bfnrt]|u(?:[0-9a-cefA-CEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}'
    rf"|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}})"  # Surrogates come in pairs.
)
_STRING = rf'"(?:[^"\\\x00-\x1f]|\\(?:{_ESCAPE}))*"'
_SCALAR = rf"(?:{_STRING}|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null)"
_VALUE = rf"(?:{_SCALAR}|\[ *(?:{_SCALAR} *(?:, *{_SCALAR} *)*)?\])"
_KEY_AND_VALUE = re.compile(rf"({_STRING}: *)({_VALUE})?".encode())
_MAX_RECORD_BYTES = 1 << 16  # Longer records are few to a chunk, and gain nothing.


def split(data: bytes, first: bytes) -> dict[KeyPath, JsonCells] | None:
    """The values by path, if `data` is all records like `first`, each with its line end."""
    if len(first) > _MAX_RECORD_BYTES or not (paths := _paths(template := _template(first))):
        return None
    *leads, tail = template
    # Each key ends with a quote and a colon. If a string holds those too, the positions come out
    # wrong, the template is not found at them, and the shortcut is not taken.
    key_ends = arrays.find_pair(data, b'":')
    keys = np.cumsum([lead.count(b'":') for lead in leads])
    if not len(key_ends) or len(key_ends) % keys[-1]:
        return None
    by_key = key_ends.reshape(-1, keys[-1]).T
    positions = [by_key[n - 1] - lead.rindex(b'":') for n, lead in zip(keys, leads, strict=True)]
    positions.append(np.append(positions[0][1:], len(data)) - len(tail))
    if positions[0][0] or not all(map(partial(_occurs_at, data), template, positions)):
        return None
    spans = zip(paths, leads, pairwise(positions), strict=True)
    values = {path: JsonCells(data, at + len(lead), end) for path, lead, (at, end) in spans}
    return values if all(map(_is_json, values.values())) else None


def _template(record: bytes) -> tuple[bytes, ...]:
    """The text before each of the record's values, and then the text after the last."""
    pieces, position = [], 0
    for found in _KEY_AND_VALUE.finditer(record):
        if found[2]:
            pieces.append(record[position : found.start(2)])
            position = found.end(2)
    return (*pieces, record[position:])


def _occurs_at(data: bytes, piece: bytes, positions: Numbers) -> bool:
    """Whether `data` has `piece` at every one of the positions."""
    last = len(data) - len(piece)
    if positions.min() < 0 or positions.max() > last:
        return False
    windows: Numbers = np.ndarray(last + 1, f"V{len(piece)}", data, strides=(1,))
    return windows[positions].tobytes() == piece * len(positions)


def _is_json(cells: JsonCells) -> bool:
    """Whether every cell is a plain value or an array of them. No decoder has checked that."""
    for word in (b"true", b"false", b"null"):
        if cells.any_starts(word[:1]):
            words = cells.starting(word[:1])
            starts, ends = cells.starts[words], cells.ends[words]
            if (ends - starts != len(word)).any() or not _occurs_at(cells.data, word, starts):
                return False
    if cells.any_starts(b"tfn"):
        cells = cells.select(~cells.starting(b"tfn"))
    strings = cells.starting(b'"')
    if (cells.ends - cells.starts <= strings).any():
        return False
    if strings.all():
        closed = np.frombuffer(cells.data, np.uint8).take(cells.ends - 1) == ord('"')
        text = arrays.content(cells.unquoted)
        if closed.all() and not ((text < 32) | (text == ord('"')) | (text == ord("\\"))).any():
            return True
    elif not strings.any() and quick.are_numbers(cells.unquoted, wholes=True, points=True):
        return True
    return arrays.all_match(cells.spelled(), _VALUE)


@lru_cache(maxsize=16)
def _paths(template: tuple[bytes, ...]) -> list[KeyPath]:
    """The path of each value, if the template is one object with nothing else to it."""

    def leaves(value: object, path: KeyPath) -> list[KeyPath]:
        if isinstance(value, tuple) and value and len(dict(value)) == len(value):
            return [leaf for key, inner in value for leaf in leaves(inner, (*path, key))]
        return [path if value == 0 else ()]

    try:
        paths = leaves(json.loads(b"0".join(template).decode(), object_pairs_hook=tuple), ())
    except (ValueError, RecursionError):
        return []
    return paths if all(paths) and len(paths) == len(template) - 1 else []
