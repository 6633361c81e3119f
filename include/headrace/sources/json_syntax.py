"""Look at JSON text without decoding it: its brackets, its keys, and what is wrong with it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow.compute as pc

from headrace import arrays
from headrace.arrays import Mask, Numbers
from headrace.batch import Place
from headrace.errors import Refused, quoted
from headrace.sources import bitsets
from headrace.sources.text import count_lines

MAX_DEPTH = 100

# One JSON value, as it was spelled. Numbers are never decoded, so that no digit can change.
JsonText = bytes | msgspec.Raw

decode_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
decode_strings = msgspec.json.Decoder(list[str]).decode
RAW_DECODER = msgspec.json.Decoder(msgspec.Raw)

_QUOTE, _COLON = b'":'
_NUL_TO_NEWLINE = bytes.maketrans(b"\0", b"\n")
_NUL_ESCAPE = re.compile(rb"(\\\\)|\\u0000")


def count_quotes(data: bytes) -> int:
    return arrays.count_byte(data, b'"')


def as_lines(records: Sequence[JsonText]) -> bytes:
    """One record on each line.

    In valid JSON a line break is only ever spacing, so it can go. A NUL never occurs, so it can
    stand between the records until then.
    """
    if not records:
        return b""
    together = b"".join(records)
    if b"\n" not in together and b"\r" not in together:  # This is far quicker than to translate.
        return b"\n".join([*records, b""])
    return b"\0".join(records).translate(_NUL_TO_NEWLINE, b"\r\n") + b"\n"


def without_nuls(data: bytes) -> bytes:
    if b"\\u0000" in data:
        data = _NUL_ESCAPE.sub(rb"\1", data)
    return data.replace(b"\0", b"")


def _without_escapes(data: bytes) -> Numbers:
    """The bytes with escaped quotes blanked, so that every quote opens or closes a string."""
    raw = np.frombuffer(data, np.uint8)
    if b"\\" not in data:
        return raw
    quotes = arrays.find_bytes(raw[:-1], b"\\") + 1
    quotes = quotes.compress(raw.take(quotes) == _QUOTE)
    if (raw.take(quotes[quotes > 1] - 2) == ord("\\")).any():  # Some backslash may be escaped.
        return _without_escapes(data.replace(b"\\\\", b"  "))
    raw = raw.copy()
    raw[quotes] = ord(" ")
    return raw


def _outside_strings(raw: Numbers, wanted: bytes) -> Numbers:
    """The positions of the `wanted` bytes that lie outside strings."""
    found = bitsets.of_bytes(raw, wanted) & ~bitsets.inside(bitsets.of_bytes(raw, b'"'))
    return np.flatnonzero(bitsets.as_mask(found, len(raw)))


def _opens(brackets: Numbers) -> Mask:
    found: Mask = brackets | 32 == ord("{")  # A square bracket lacks only this bit of a curly one.
    return found


def find_brackets(data: bytes) -> tuple[Numbers, Numbers]:
    """Where the brackets outside strings are, and the depth after each."""
    raw = _without_escapes(data)
    positions = _outside_strings(raw, b"[]{}")
    return positions, np.cumsum(np.where(_opens(raw.take(positions)), 1, -1))


def find_outside_strings(data: bytes, characters: str) -> Numbers:
    raw = _without_escapes(data)
    return _outside_strings(raw, characters.encode())


class JsonStructure:
    """The nesting and the keys of valid JSON values that follow one another in `data`."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        raw = _without_escapes(data)
        marks = _outside_strings(raw, b"[]{}:,")
        characters = raw.take(marks)
        colons = np.flatnonzero(characters == _COLON)
        is_bracket = characters > _COLON  # The comma comes before the colon in ASCII.
        brackets = np.flatnonzero(is_bracket)
        self._bracket_positions = marks.take(brackets)
        self._opens = _opens(characters.take(brackets))
        self._depths = np.cumsum(np.where(self._opens, 1, -1))
        self._bracket_before_key = is_bracket.cumsum(dtype=np.int32).take(colons) - 1
        # A key, with any space around it, is all that lies between its colon and the mark before.
        self._key_starts, self._key_ends = marks.take(colons - 1) + 1, marks.take(colons)

    def deeper_than(self, levels: int) -> Numbers:
        """The positions of the brackets that are nested more than `levels` deep."""
        return self._bracket_positions.compress(self._depths > levels)

    def repeated_keys(self) -> dict[int, str]:
        """By position, each key that its object has already had."""
        if not len(self._key_starts):
            return {}
        spelled = pc.dictionary_encode(arrays.slices(self._data, self._key_starts, self._key_ends))
        keys = decode_strings(f"[{','.join(spelled.dictionary.to_pylist())}]")
        key_numbers = arrays.to_numpy(spelled.indices, np.int32)
        numbers = {key: number for number, key in enumerate(keys)}
        if len(numbers) < len(keys):  # One key is spelled with other spaces or escapes too.
            key_numbers = np.array([numbers[key] for key in keys]).take(key_numbers)

        pairs = self._containers().take(self._bracket_before_key) * len(keys) + key_numbers
        if np.diff(np.sort(pairs)).all():
            return {}
        repeats = np.setdiff1d(np.arange(len(pairs)), np.unique(pairs, return_index=True)[1])
        return {int(self._key_starts[i]): keys[key_numbers[i]] for i in repeats}

    def _containers(self) -> Numbers:
        """A number for the array or object that the text after each bracket belongs to.

        Among the brackets that lead to one depth, an opening one starts a new container and a
        closing one returns to the container that was opened last.
        """
        by_depth = np.argsort(self._depths.astype(np.int16), kind="stable")
        containers = np.empty(len(by_depth), np.int64)
        containers[by_depth] = np.cumsum(self._opens.take(by_depth))
        return containers


def members_of(text: bytes) -> tuple[Sequence[str], Sequence[JsonText]]:
    """The keys and the values of one valid object, in order and including repeated keys."""
    members = decode_members(text)
    # Decoding keeps only the last of repeated keys, so a repeat shows as missing quotes.
    if text.count(b'"') == 2 * len(members) + b"".join(members.values()).count(b'"'):
        return list(members), list(members.values())
    # As an array of keys and values in turn, the object keeps them all.
    brackets, depths = find_brackets(text)
    colons = find_outside_strings(text, ":")
    as_array = np.frombuffer(text, np.uint8).copy()
    as_array[colons[depths[brackets.searchsorted(colons) - 1] == 1]] = ord(",")
    as_array[brackets[[0, -1]]] = list(b"[]")
    items = decode_items(as_array.tobytes())
    return decode_strings(b"[%b]" % b",".join(items[::2])), items[1::2]


class NestedTooDeep(Refused):
    place: Place


def too_deep(place: Place) -> NestedTooDeep:
    refusal = NestedTooDeep(f"{place}: the JSON is nested more than {MAX_DEPTH} levels deep.")
    refusal.place = place
    return refusal


class SyntaxFault(NamedTuple):
    reason: str
    position: int = 0
    excerpt: str = ""  # The text from the fault on.

    def __str__(self) -> str:
        return f"{self.reason} at {quoted(self.excerpt, 20)}" if self.excerpt else self.reason


class InvalidJsonError(Exception):
    """A fault outside any one record. The reader turns it into a refusal."""

    def __init__(self, place: Place, fault: SyntaxFault) -> None:
        self.place, self.fault = place, fault


def invalid_json(place: Place, reason: str) -> InvalidJsonError:
    return InvalidJsonError(place, SyntaxFault(reason))


def explain(error: msgspec.DecodeError, data: bytes) -> SyntaxFault:
    found = re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", str(error))
    # Near the end of the text, msgspec takes half of a surrogate pair for a text that was cut off.
    if not found and (half := re.search(rb'(\\u[dD][89abAB]..)(?!\\u).{0,4}"', data[-100:])):
        reason = f"{half[1].decode()} is only half of a character, such as an emoji that was cut"
        return SyntaxFault(reason, len(data.rstrip()))
    if not found:
        return SyntaxFault("it ends too soon", len(data.rstrip()))
    position = int(found[2])
    return SyntaxFault(found[1], position, data[position : position + 60].decode(errors="ignore"))


def split_values(data: bytes, start: Place, in_array: bool = False) -> list[msgspec.Raw]:
    """The values that follow one another in `data`, or the items of the array that it is."""
    try:
        return decode_items(data) if in_array else RAW_DECODER.decode_lines(data)
    except msgspec.DecodeError as error:
        fault = explain(error, data)
        line = start.line + count_lines(data[: fault.position])
        raise InvalidJsonError(start._replace(line=line), fault) from None
    except RecursionError:
        raise too_deep(start) from None
