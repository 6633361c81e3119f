"""Spell a row anew from the cells that may be shown, so that it can be corrected and reloaded."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
from msgspec import Raw

from headrace.arrays import Numbers
from headrace.batch import Batch, Column, Header, Place
from headrace.csv_output import csv_line


class _CannotBeShown(Exception):
    """Nobody can tell the row's hidden cells from the others."""


class ShownArray(NamedTuple):
    """An array whose elements have hidden cells. It is put together again from its table's rows."""

    elements: "ShownRows"
    parent_rows: Numbers  # The row that each element belongs to.
    not_split: Mapping[int, str | None]  # The cell of each bad row, if it can hold no key.

    def spelled(self, row: int) -> Raw | str:
        if row in self.not_split:
            if (cell := self.not_split[row]) is None:
                raise _CannotBeShown
            return cell
        first, end = self.parent_rows.searchsorted([row, row + 1])
        return Raw(msgspec.json.encode([self.elements.as_object(n) for n in range(first, end)]))


@dataclass
class ShownRows:
    batch: Batch
    positions: list[int]  # Those of the columns that may be shown.
    arrays: dict[int, ShownArray] = field(default_factory=dict)  # These replace their columns.

    def locate(self, row: int) -> Place:
        place = self.batch.locate(row)
        try:
            if place.header is None:
                return place._replace(record=_as_text(self.as_object(row)))
            cells = self._cells(row, as_json=False)
        except _CannotBeShown:
            return place.without_record()
        header = csv_line(header.text for header, _ in cells)
        record = csv_line(_as_text(cell) if isinstance(cell, Raw) else cell for _, cell in cells)
        return place._replace(header=header.removesuffix("\n"), record=record.removesuffix("\n"))

    def as_object(self, row: int) -> dict[str, Any]:
        record: dict[str, Any] = {}
        for header, cell in self._cells(row, as_json=True):
            if cell is None:
                continue
            holder: Any = record
            for key in header.path[:-1]:
                holder = holder.setdefault(key, {}) if isinstance(holder, dict) else None
            if isinstance(holder, dict):  # If not, the cell is in an object that is shown whole.
                holder[header.path[-1]] = cell
        return record

    def _cells(self, row: int, as_json: bool) -> list[tuple[Header, Any]]:
        if row in self.batch.unreadable:
            raise _CannotBeShown
        headers, columns = self.batch.headers, self.batch.columns
        return [
            (
                headers[n],
                self.arrays[n].spelled(row)
                if n in self.arrays
                else _cell(columns[n], row, as_json),
            )
            for n in self.positions
        ]


def _cell(column: Column, row: int, as_json: bool) -> Any:
    cell = column.values[row]
    if not (as_json and cell.is_valid):
        return cell.as_py()
    if column.json:
        return Raw(column.json()[row].as_py())
    return (cell if pa.types.is_binary(cell.type) else cell.cast(pa.string())).as_py()


def _as_text(value: object) -> str:
    return msgspec.json.encode(value).decode()
