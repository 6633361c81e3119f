"""Notice what says that an array is only the first part of a longer one."""

from collections.abc import Collection, Iterator, Mapping
from itertools import chain

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace import arrays
from headrace.arrays import Numbers
from headrace.batch import Batch, Header
from headrace.schema import names

_TRUE_IF_MORE = {"has_more", "has_next", "has_next_page", "more", "is_truncated", "truncated"}
_SET_IF_MORE = {"next", "next_link", "odata_next_link", "next_url", "next_page", "next_records_url"}
_LENGTH = {"total_count", "total_size", "odata_count"}
_SIGNS = {*_TRUE_IF_MORE, *_SET_IF_MORE, *_LENGTH, "done"}
_ANY_SIGN = "|".join(sign.replace("_", r"[\W_]*") for sign in sorted(_SIGNS))


def sign_in_wrapper(members: Mapping[str, object], length: int) -> str | None:
    """The key that says so, among a wrapper's own or those of an object such as `pageInfo`."""
    inner = [value for value in members.values() if isinstance(value, dict)]
    pairs = chain(members.items(), *(each.items() for each in inner))
    return next((name for name, value in pairs if _says_more(name, value, length)), None)


def signs_beside(
    array: Header, batch: Batch, all_arrays: Collection[str], rows: Numbers, lengths: Numbers
) -> Iterator[tuple[int, str]]:
    """The rows that say so, each with the path of the key that does.

    It looks in the object that holds the array, and at keys that start with the array's own.
    """
    *holder, key = array.path
    for header, column in zip(batch.headers, batch.columns, strict=True):
        path, name = ".".join(header.path), names.snake(header.path[-1])
        if list(header.path[: len(holder)]) != holder or header == array or path in all_arrays:
            continue
        own_name = name.removeprefix(f"{names.snake(key)}_")
        if (holder or own_name != name) and own_name in _SIGNS:
            values = column.values.take(arrays.from_numpy(rows)).to_pylist()
            for row, value, length in zip(rows.tolist(), values, lengths, strict=True):
                if _says_more(own_name, value, length):
                    yield row, path
        elif holder and column.declared == "jsonb":  # It is excluded or stored whole.
            cells = column.values.take(arrays.from_numpy(rows))
            for n in objects_with_signs(cells):
                if sign := sign_in_wrapper(_members(cells[n].as_py()), lengths[n]):
                    yield int(rows[n]), f"{path}.{sign}"


def objects_with_signs(cells: pa.Array) -> list[int]:
    """The cells that are worth parsing, because they are objects with such a key somewhere."""
    if not (is_object := arrays.to_mask(pc.starts_with(cells, "{"))).any():
        return []
    has_sign = pc.match_substring_regex(cells, rf'(?i)"\W*(?:{_ANY_SIGN})"\s*:')
    return np.flatnonzero(is_object & arrays.to_mask(has_sign)).tolist()  # type: ignore[no-any-return]


def _members(cell: str) -> dict[str, object]:
    try:
        return msgspec.json.decode(cell, type=dict[str, object])
    except msgspec.DecodeError:  # A string may start with a brace too.
        return {}


def _says_more(name: str, value: object, length: int) -> bool:
    name, text = names.snake(name), "" if value is None else str(value).lower()
    if name in _LENGTH:
        return text.isdecimal() and int(text) > length
    if name in _SET_IF_MORE:
        return text not in ("", "false")
    return (name in _TRUE_IF_MORE and text == "true") or (name, text) == ("done", "false")
