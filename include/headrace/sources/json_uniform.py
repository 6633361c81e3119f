"""A shortcut for the usual chunk, whose records differ only in their values.

The text between the values, the *frame*, is taken from the first record. The values of all others
then lie at known distances from their keys, and no Python object has to be made for any of them.
"""

import json
import re
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np

from headrace import arrays
from headrace.arrays import Numbers
from headrace.schema import quick
from headrace.sources.json_columns import Tokens

Path = tuple[str, ...]

_HEX = "[0-9a-fA-F]"
_ESCAPE = (
    rf'["\\/bfnrt]|u(?:[0-9a-cefA-CEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}'
    rf"|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}})"  # Surrogates come in pairs.
)
_STRING = rf'"(?:[^"\\\x00-\x1f]|\\(?:{_ESCAPE}))*"'
_SCALAR = rf"(?:{_STRING}|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null)"
_VALUE = rf"(?:{_SCALAR}|\[ *(?:{_SCALAR} *(?:, *{_SCALAR} *)*)?\])"
_KEY_AND_VALUE = re.compile(rf"({_STRING}: *)({_VALUE})?".encode())
_LONGEST_FIRST = 1 << 16  # Longer records are few to a chunk, and gain nothing.


def split(data: bytes, first: bytes) -> dict[Path, Tokens] | None:
    """The values by path, if `data` is all records like `first`, each with its line end."""
    if len(first) > _LONGEST_FIRST or not (paths := _paths(frame := _frame(first))):
        return None
    *leads, tail = frame
    # Each key ends with a quote and a colon. If strings hold that too, the frame won't be found.
    raw = np.frombuffer(data, np.uint8)
    key_ends = np.flatnonzero((raw[:-1] == ord('"')) & (raw[1:] == ord(":")))
    keys = np.cumsum([lead.count(b'":') for lead in leads])
    if not len(key_ends) or len(key_ends) % keys[-1]:
        return None
    by_key = key_ends.reshape(-1, keys[-1]).T
    places = [by_key[n - 1] - lead.rindex(b'":') for n, lead in zip(keys, leads, strict=True)]
    places.append(np.append(places[0][1:], len(data)) - len(tail))
    if places[0][0] or not all(map(partial(_lies_at, data), frame, places)):
        return None
    spans = zip(paths, leads, pairwise(places), strict=True)
    values = {path: Tokens(data, at + len(lead), end) for path, lead, (at, end) in spans}
    return values if all(map(_is_json, values.values())) else None


def _frame(record: bytes) -> tuple[bytes, ...]:
    pieces, position = [], 0
    for found in _KEY_AND_VALUE.finditer(record):
        if found[2]:
            pieces.append(record[position : found.start(2)])
            position = found.end(2)
    return (*pieces, record[position:])


def _lies_at(data: bytes, piece: bytes, places: Numbers) -> bool:
    last = len(data) - len(piece)
    if places.min() < 0 or places.max() > last:
        return False
    windows: Numbers = np.ndarray(last + 1, f"V{len(piece)}", data, strides=(1,))
    return windows[places].tobytes() == piece * len(places)


def _is_json(tokens: Tokens) -> bool:
    strings = tokens.starting(b'"')
    if (tokens.ends - tokens.starts <= strings).any():
        return False
    if strings.all():
        closed = np.frombuffer(tokens.data, np.uint8).take(tokens.ends - 1) == ord('"')
        text = arrays.content(tokens.unquoted)
        if closed.all() and not ((text < 32) | (text == ord('"')) | (text == ord("\\"))).any():
            return True
    elif not strings.any() and quick.are_numbers(tokens.unquoted, wholes=True, points=True):
        return True
    return arrays.all_match(tokens.spelled(), _VALUE)


@lru_cache(maxsize=16)
def _paths(frame: tuple[bytes, ...]) -> list[Path]:
    """The path of each value, if the frame is one object with nothing else to it."""

    def leaves(value: object, path: Path) -> list[Path]:
        if isinstance(value, tuple) and value and len(dict(value)) == len(value):
            return [leaf for key, inner in value for leaf in leaves(inner, (*path, key))]
        return [path if value == 0 else ()]

    try:
        paths = leaves(json.loads(b"0".join(frame).decode(), object_pairs_hook=tuple), ())
    except (ValueError, RecursionError):
        return []
    return paths if all(paths) and len(paths) == len(frame) - 1 else []
