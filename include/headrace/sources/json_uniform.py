"""A shortcut for the usual chunk, whose records differ only in their values.

One search proves that every record is the first with other values filled in. The values then lie
at known distances from the keys, and no Python object has to be made for any of them.
"""

import json
import re
from functools import lru_cache

import numpy as np
import pyarrow as pa

from headrace import arrays
from headrace.sources.json_columns import Tokens

Path = tuple[str, ...]

_HEX = "[0-9a-fA-F]"
_ESCAPE = (
    rf'["\\/bfnrt]|u(?:[0-9a-cefA-CEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}'
    rf"|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}})"  # Surrogates come in pairs.
)
_STRING = rf'"(?:[^"\\\x00-\x1f]|\\(?:{_ESCAPE}))*"'
_SCALAR = rf"(?:{_STRING}|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|null)"
_SPACE = " *"  # No line ends, since they are how we count the records.
_VALUE = rf"(?:{_SCALAR}|\[{_SPACE}(?:{_SCALAR}{_SPACE}(?:,{_SPACE}{_SCALAR}{_SPACE})*)?\])"
_KEY_AND_VALUE = re.compile(rf"({_STRING}: *)({_VALUE})?".encode())
_MAX_KEYS = 150  # Beyond this, the search outgrows RE2's memory and becomes slow.


def split(data: bytes, first: bytes) -> dict[Path, Tokens] | None:
    """The values by path, if `data` is all records like `first`, each with its line end."""
    if first.count(b'":') > _MAX_KEYS or not data.startswith(first):
        return None
    between, position = [], 0
    for found in _KEY_AND_VALUE.finditer(first):
        if found[2]:
            between.append(first[position : found.start(2)])
            position = found.end(2)
    frame = (*between, first[position:])
    if not (paths := _paths(frame)):
        return None

    # Each key ends with a quote and a colon. If strings hold that too, the count gives them away.
    raw = np.frombuffer(data, np.uint8)
    key_ends = np.flatnonzero((raw[:-1] == ord('"')) & (raw[1:] == ord(":")))
    keys_before = np.cumsum([piece.count(b'":') for piece in between])
    records, spare = divmod(len(key_ends), keys_before[-1])
    if spare or records * b"".join(frame).count(b"\n") != np.count_nonzero(raw == ord("\n")):
        return None
    whole = arrays.from_offsets(data, np.array([0, len(data)]), pa.binary())
    if not arrays.matches(whole, f"(?:{_VALUE.join(map(_literally, frame))})*")[0]:
        return None

    by_key = key_ends.reshape(records, -1).T
    pairs = zip(keys_before, between, strict=True)
    starts = [by_key[keys - 1] + len(piece) - piece.rindex(b'":') for keys, piece in pairs]
    ends = [start - len(piece) for start, piece in zip(starts, between, strict=True)]
    ends = [*ends[1:], np.append(ends[0][1:], len(data)) - len(frame[-1])]
    return {path: Tokens(data, *span) for path, *span in zip(paths, starts, ends, strict=True)}


def _literally(piece: bytes) -> str:
    return "".join(f"\\x{byte:02x}" for byte in piece)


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
