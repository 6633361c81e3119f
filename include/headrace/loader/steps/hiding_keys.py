"""Take excluded keys out of JSON values that are stored whole, such as arrays."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache, lru_cache

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw

from headrace import arrays
from headrace.batch import Batch, Column, Header
from headrace.schema import names

_CONTAINER = msgspec.json.Decoder(dict[str, Raw] | list[Raw])
_cleaned = lru_cache(maxsize=4096)(names.snake)


def without_keys(batch: Batch, excluded: Collection[str]) -> Batch:
    """With `lines.card`, each object in the column `lines` loses its key `card`."""
    columns = [
        _column_without(column, paths) if (paths := _inside(excluded, header, column)) else column
        for header, column in zip(batch.headers, batch.columns, strict=True)
    ]
    return replace(batch, columns=columns)


def has_key(header: Header, column: Column, name: str) -> bool:
    """Whether the name leads to a key inside one of the column's values."""
    paths = _inside([name], header, column)
    return bool(paths) and _column_without(column, paths) is not column


def _inside(excluded: Collection[str], header: Header, column: Column) -> list[str]:
    """The rest of each name that leads into this column, cleaned."""
    if not pa.types.is_string(column.values.type):
        return []
    # Plain text is taken for JSON only if a dot says so: `user_id` need not be part of `user`.
    meant = [_cleaned(name) for name in excluded if column.declared or "." in name]
    return _below(meant, header.text)


def _below(paths: Collection[str], key: str) -> list[str]:
    prefix = f"{_cleaned(key)}_"
    return [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]


def _column_without(column: Column, paths: list[str]) -> Column:
    changed = {}
    for row, cell in enumerate(column.values.to_pylist()):
        if cell and (kept := _value_without(Raw(cell), paths)) is not None:
            changed[row] = bytes(kept).decode()
    if not changed:
        return column

    rows = np.zeros(len(column.values), bool)
    rows[list(changed)] = True

    def with_changes(cells: pa.Array, new: Iterable[str]) -> pa.Array:
        return pc.replace_with_mask(cells, arrays.from_numpy(rows), arrays.strings(list(new)))

    def as_json() -> pa.Array:
        assert column.json
        cells = column.json()
        # The value may have been JSON inside a JSON string, and then it stays a string.
        spelled = (
            msgspec.json.encode(text).decode() if cells[row].as_py().startswith('"') else text
            for row, text in changed.items()
        )
        return with_changes(cells, spelled)

    values = with_changes(column.values, changed.values())
    json = cache(as_json) if column.json else None
    return replace(column, values=values, json=json, elements=None)


def _value_without(value: Raw, paths: list[str]) -> Raw | None:
    """None if the value has none of the keys. What stays keeps its spelling."""
    try:
        members = _CONTAINER.decode(value)
    except msgspec.DecodeError:
        return None
    if isinstance(members, list):
        new = [_value_without(element, paths) for element in members]
        if all(element is None for element in new):
            return None
        pairs = zip(new, members, strict=True)
        return Raw(msgspec.json.encode([old if now is None else now for now, old in pairs]))
    kept = {key: member for key, member in members.items() if _cleaned(key) not in paths}
    inner = {
        key: new_member
        for key, member in kept.items()
        if (below := _below(paths, key)) and (new_member := _value_without(member, below))
    }
    if len(kept) == len(members) and not inner:
        return None
    return Raw(msgspec.json.encode(kept | inner))
