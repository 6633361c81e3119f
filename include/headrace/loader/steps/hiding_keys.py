"""Take excluded keys out of JSON values that are stored whole, such as arrays."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw

from headrace import arrays
from headrace.batch import BadRow, Batch, Column, Header
from headrace.loader.steps import inner_keys
from headrace.loader.steps.inner_keys import DamagedJson, Paths, below

DAMAGED = "it holds damaged JSON, from which `exclude` cannot take its keys"


def without_keys(batch: Batch, excluded: Collection[str]) -> Batch:
    """With `lines.card`, each object in the column `lines` loses its key `card`."""
    columns, unreadable = list(batch.columns), dict(batch.unreadable)
    for position, (header, column) in enumerate(zip(batch.headers, batch.columns, strict=True)):
        if paths := inner_keys.paths_into(excluded, header, column):
            changed, damaged = cells_without(column.values, paths)
            if changed or damaged:
                columns[position] = _changed(column, changed, damaged)
            for row in damaged:
                place = batch.locate(row).without_record()
                unreadable.setdefault(row, BadRow(place, DAMAGED, ".".join(header.path)))
    return replace(batch, columns=columns, unreadable=unreadable)


def has_key(header: Header, column: Column, name: str) -> bool:
    """Whether the name leads to a key inside one of the column's values."""
    paths = inner_keys.paths_into([name], header, column)
    cells = column.values.drop_null().to_pylist() if paths else []
    return any(has_key_in(cell, paths) for cell in cells)


def has_key_in(cell: str, paths: Paths) -> bool:
    try:
        return value_without(Raw(cell), paths) is not None
    except (DamagedJson, RecursionError):
        return False


def cells_without(cells: pa.Array, paths: Paths) -> tuple[dict[int, str], list[int]]:
    """The new text of each cell that has one of the keys, and the rows whose JSON is damaged."""
    changed, damaged = {}, []
    for row, cell in enumerate(cells.to_pylist()):
        try:
            if cell and (kept := value_without(Raw(cell), paths)) is not None:
                changed[row] = bytes(kept).decode()
        except (DamagedJson, RecursionError):
            damaged.append(row)
    return changed, damaged


def with_cells(cells: pa.Array, new: Mapping[int, str]) -> pa.Array:
    """The strings, with others at some rows."""
    rows = np.zeros(len(cells), bool)
    rows[list(new)] = True
    texts = arrays.strings([new[row] for row in sorted(new)])
    return pc.replace_with_mask(cells, arrays.from_numpy(rows), texts)


def _changed(column: Column, changed: dict[int, str], damaged: list[int]) -> Column:
    is_readable = np.ones(len(column.values), bool)
    is_readable[damaged] = False

    def with_changes(cells: pa.Array, new: dict[int, str]) -> pa.Array:
        return arrays.only(with_cells(cells, new | dict.fromkeys(damaged, "")), is_readable)

    def as_json() -> pa.Array:
        assert column.json
        cells = column.json()
        # The value may have been JSON inside a JSON string, and then it stays a string.
        spelled = {
            row: msgspec.json.encode(text).decode() if cells[row].as_py().startswith('"') else text
            for row, text in changed.items()
        }
        return with_changes(cells, spelled)

    json = cache(as_json) if column.json else None
    return replace(column, values=with_changes(column.values, changed), json=json, elements=None)


def value_without(value: Raw, paths: Paths) -> Raw | None:
    """None if the value has none of the keys. What stays keeps its spelling."""
    members = inner_keys.parsed(value, paths)
    if members is None:
        return None
    if isinstance(members, str):
        text = value_without(Raw(members), inner_keys.dotted(paths))
        return None if text is None else Raw(msgspec.json.encode(bytes(text).decode()))
    if isinstance(members, list):
        new = [value_without(element, paths) for element in members]
        if all(element is None for element in new):
            return None
        pairs = zip(new, members, strict=True)
        return Raw(msgspec.json.encode([old if now is None else now for now, old in pairs]))
    hidden = inner_keys.keys_at(paths, members)
    kept = {key: member for key, member in members.items() if key not in hidden}
    inner = {
        key: new_member
        for key, member in kept.items()
        if (rest := below(paths, key)) and (new_member := value_without(member, rest))
    }
    if len(kept) == len(members) and not inner:
        return None
    return Raw(msgspec.json.encode(kept | inner))
