"""What a dotted path such as `data.items` means, for files, responses and request bodies alike.

A path is keys joined by dots. A key may itself hold dots, as `@odata.nextLink` does, so a path
is never split in advance: the keys that a document has decide where it divides. A number picks an
item of a list, counting from 0, as in `results.0.series`. If a document can be followed in two
ways, the way with the longer key is taken.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw

_decode_one_level = msgspec.json.Decoder(
    dict[str, Raw] | list[Raw] | str | float | bool | None
).decode
_decode_exactly = msgspec.json.Decoder(float_hook=Decimal).decode


def remainder(path: str, key: str | int) -> str | None:
    """What is left of `path` inside the member `key`, or inside the item with that index.

    It is "" if the path ends there, and None if the path leads elsewhere. A reader that meets
    keys one at a time follows a path with this alone.
    """
    name = str(key)
    if path == name:
        return ""
    if path.startswith(f"{name}."):
        return path[len(name) + 1 :] or None
    return None


def first_byte(text: Raw) -> bytes:
    """The byte that tells a member's kind, such as `[` for a list, without copying the rest."""
    return bytes(memoryview(text)[:1])


def members(value: Any) -> Mapping[str, Any]:
    """An object's members by key, or a list's items by index. Other values have none.

    Of JSON text (`Raw`), only the outer level is decoded, and the members are `Raw` again.
    """
    if isinstance(value, Raw):
        is_container = first_byte(value) in b"{[ \t\r\n"
        value = _decode_one_level(value) if is_container else None
    if isinstance(value, list):
        return {str(index): item for index, item in enumerate(value)}
    return value if isinstance(value, dict) else {}


def locate(document: Any, path: str) -> tuple[list[str], Any] | None:
    """The keys that `path` leads through and the value at its end, or None if it leads nowhere."""
    level = members(document)
    for key, rest in _divisions(path):
        if key not in level:
            continue
        if not rest:
            return [key], level[key]
        if found := locate(level[key], rest):
            return [key, *found[0]], found[1]
    return None


def find(document: Any, path: str) -> Any:
    """The value at `path`, or None. In JSON text (`Raw`) it is `Raw`, even for a null."""
    found = locate(document, path)
    return found[1] if found else None


def find_in_each(documents: list[Raw], path: str, as_array: Raw | None = None) -> list[Any]:
    """The decoded value at `path` in each JSON text, or None. Fractions are Decimals.

    `as_array` is the same documents as one JSON array, if the caller has that at hand.
    """
    values: list[Any] = [None] * len(documents)
    if documents and (found := locate(documents[0], path)):
        # Records mostly have the same keys, and a decoder for just those is many times faster.
        keys = tuple(found[0])
        with suppress(msgspec.ValidationError):
            values = _decoder_for(keys).decode(as_array or b"[%b]" % b",".join(documents))
            for _ in keys:
                values = [holder and holder.value for holder in values]
    if all(values) or None not in values:  # The first test is the quicker.
        return values
    return [
        _decode_exactly(find(document, path) or b"null") if value is None else value
        for document, value in zip(documents, values, strict=True)
    ]


@lru_cache(maxsize=64)
def _decoder_for(keys: tuple[str, ...]) -> msgspec.json.Decoder[list[Any]]:
    inner: Any = Any
    for key in reversed(keys):
        fields = [("value", inner, None)]
        inner = msgspec.defstruct("Holder", fields, rename={"value": key}, gc=False) | None
    return msgspec.json.Decoder(list[inner], float_hook=Decimal)


def put(document: dict[str, Any] | list[Any], path: str, value: Any) -> None:
    """Set the value at `path`, creating the objects that are missing on the way.

    Raises LookupError if the path leads through a plain value or past the end of a list.
    """
    level = members(document)
    key, rest = next(
        (division for division in _divisions(path) if division[0] in level),
        path.partition(".")[::2],
    )
    if isinstance(document, list) and key not in level:
        raise LookupError(key)
    if not rest:
        child = value
    else:
        child = level.get(key, {})
        if not isinstance(child, dict | list):
            raise LookupError(key)
        put(child, rest, value)
    if isinstance(document, list):
        document[int(key)] = child
    else:
        document[key] = child


def _divisions(path: str) -> Iterator[tuple[str, str]]:
    """Each way to read `path` as a first key and the rest, the longest key first."""
    key = path
    while key:
        rest = remainder(path, key)
        if rest is not None:
            yield key, rest
        key = key.rpartition(".")[0]
