"""The `children` option: take an array's column out of a batch, and make its elements rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from itertools import chain

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw

from headrace import arrays
from headrace.arrays import Numbers
from headrace.batch import BadRow, Batch, Column, Header, Place
from headrace.errors import Refused, quoted
from headrace.loader.steps.array_keys import ArrayColumns, ArrayKey
from headrace.loader.steps.hiding import without_columns
from headrace.loader.steps.hiding_keys import has_key
from headrace.loader.table_batch import TableBatch
from headrace.schema import names
from headrace.schema.spellings import NULL_WORDS
from headrace.sources import json_shapes
from headrace.sources.json_columns import UniformElements
from headrace.sources.json_elements import Elements, split_arrays
from headrace.sources.json_flattener import Flattener
from headrace.sources.json_group import RecordGroup
from headrace.sources.json_syntax import NestedTooDeep, too_deep
from headrace.table_hints import TableHints

_ARRAYS = msgspec.json.Decoder(list[Raw])
_VALUE = msgspec.json.Decoder(list[Raw] | dict[str, Raw] | None)
_PLAIN = msgspec.json.Decoder(str | bool | int | float | dict | list | None)

# By these names, what stands beside an array says that it is only the first part of a longer one.
_TRUE_IF_MORE = {"has_more", "has_next", "has_next_page", "more", "is_truncated", "truncated"}
_SET_IF_MORE = {"next", "next_link", "odata_next_link", "next_url", "next_page", "next_records_url"}
_LENGTH = {"total_count", "total_size", "odata_count"}


class ArraySplitter:
    """Makes one child table's rows. Like a reader, it remembers the keys that it has met."""

    def __init__(
        self, key: ArrayKey, position_names: list[str], reserved: set[str], hints: TableHints
    ) -> None:
        """`position_names` run from the outermost array in."""
        self._path, self._parent_options = key.path, key.options
        self._array_columns = ArrayColumns(key)
        self._position_names = position_names
        self._reserved = {*reserved, *position_names}
        self._flattener = Flattener(hints)
        self._headers: list[Header] = []

    def split(self, parent: TableBatch) -> tuple[TableBatch, TableBatch]:
        """The parent's rows without the array, and the child's rows."""
        batch = parent.batch
        found = self._array_columns.find(batch)
        rest = without_columns(batch, found)
        # Once the array is found, only a dotted path can also lead into another column's values.
        if not found or "." in self._path:
            self._refuse_if_inside_an_array(rest)
        rows = np.arange(0)
        elements: Elements | UniformElements = Elements.of_lists([])
        bad: dict[int, BadRow] = {}
        if found:
            rows, elements, bad = self._arrays(batch, [batch.columns[n] for n in found])
        for position in found:
            own_rows = arrays.present(batch.columns[position].values)[rows]
            header = batch.headers[position]
            self._check_siblings(batch, header, rows[own_rows], elements.lengths[own_rows])
            # The reader's advice on how to load this array as rows is not needed.
            array = quoted(".".join(header.path))
            rest = replace(rest, notes=[note for note in rest.notes if array not in note])
        lengths = elements.lengths
        parent_rows = np.repeat(rows, lengths)
        positions = np.arange(len(parent_rows)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        try:
            own, bad_elements = self._element_columns(elements, batch.source)
        except NestedTooDeep as error:
            raise too_deep(batch.locate(int(parent_rows[error.place.line - 1]))) from None
        for element, reason in bad_elements.items():
            row = int(parent_rows[element])
            bad.setdefault(row, BadRow(batch.locate(row), reason))
        if bad_elements:
            parent_rows, positions = np.delete([parent_rows, positions], list(bad_elements), 1)

        outer = len(self._position_names) - 1
        taken = arrays.from_numpy(parent_rows)
        numbers = [column.values.take(taken) for column in batch.columns[:outer]]
        numbers.append(arrays.from_numpy(positions + 1))
        child = Batch(
            layout="child",
            headers=(*(Header((name,)) for name in self._position_names), *own),
            columns=[*(Column(n, "literal", declared="bigint") for n in numbers), *own.values()],
            size=len(parent_rows),
            locate=lambda row: batch.locate(int(parent_rows[row])),
            source=batch.source,
            from_records=True,
        )
        to_source = np.arange(batch.size) if parent.source_rows is None else parent.source_rows
        bad_source_rows = {int(to_source[row]): fault for row, fault in bad.items()}
        return (
            replace(parent, batch=rest),
            TableBatch(child, to_source[parent_rows], {}, bad_source_rows, bool(found)),
        )

    def _refuse_if_inside_an_array(self, batch: Batch) -> None:
        for header, column in zip(batch.headers, batch.columns, strict=True):
            outer = ".".join(header.path)
            if has_key(header, column, self._path):
                raise Refused(
                    f"`children` names {quoted(self._path)}, which lies inside {quoted(outer)}, "
                    "and that is stored as one value.",
                    f"Give {quoted(outer)} a table in `children` too.",
                )

    def _arrays(
        self, batch: Batch, columns: list[Column]
    ) -> tuple[Numbers, Elements | UniformElements, dict[int, BadRow]]:
        """The rows that have a value, the elements of each, and those whose value is no array."""
        values = reduce(pc.coalesce, (column.values.cast(pa.string()) for column in columns))
        rows = np.flatnonzero(arrays.present(values))
        uniform = columns[0].elements if len(columns) == 1 else None
        if uniform and self._flattener.can_flatten(uniform.values):
            return rows, uniform, {}
        cells = values.drop_null()
        # Elements lose their line ends, which is harmless only in JSON that is known to be valid.
        is_valid = all(column.declared and column.dialect == "literal" for column in columns)
        may_cut = len(rows) and (is_valid or arrays.content(cells).min(initial=255) >= ord(" "))
        if may_cut and (elements := split_arrays(cells)):
            return rows, elements, {}
        lists, bad = [], {}
        for row, cell in zip(rows.tolist(), cells.to_pylist(), strict=True):
            try:
                lists.append(self._elements(cell, batch, row))
            except msgspec.DecodeError:
                lists.append([])
                reason = f"{quoted(cell)} is not an array, which `children` needs"
                bad[row] = BadRow(batch.locate(row), reason, self._path)
        return rows, Elements.of_lists(lists), bad

    def _elements(self, cell: str, batch: Batch, row: int) -> list[Raw]:
        """An object is a wrapper around the array, or else it is the only element."""
        null_values = self._parent_options.null_values
        is_null = cell.strip().lower() in NULL_WORDS if null_values is None else cell in null_values
        value = None if is_null or not cell.strip() else _VALUE.decode(cell)
        if not isinstance(value, dict):
            return value or []
        if (key := json_shapes.wrapper_key(cell.encode())) is None:
            return [Raw(cell)] if value else []
        elements = _ARRAYS.decode(value.pop(key))
        for name, member in _plain_members({k: _PLAIN.decode(v) for k, v in value.items()}):
            if _says_more(name, member, len(elements)):
                raise self._incomplete(batch.locate(row), name)
        return elements

    def _check_siblings(self, batch: Batch, array: Header, rows: Numbers, lengths: Numbers) -> None:
        """Look in the object that holds the array, and at keys that start with the array's own."""
        *holder, key = array.path
        for header, column in zip(batch.headers, batch.columns, strict=True):
            if list(header.path[: len(holder)]) != holder or header.path == array.path:
                continue
            name = names.snake(header.path[-1])
            own_name = name.removeprefix(f"{names.snake(key)}_")
            if (holder or own_name != name) and own_name in (
                *_TRUE_IF_MORE,
                *_SET_IF_MORE,
                *_LENGTH,
                "done",
            ):
                values = column.values.take(arrays.from_numpy(rows)).to_pylist()
                for row, value, length in zip(rows.tolist(), values, lengths, strict=True):
                    if _says_more(own_name, value, length):
                        raise self._incomplete(batch.locate(row), ".".join(header.path))

    def _incomplete(self, place: Place, sign: str) -> Refused:
        return Refused(
            f"{place}: {quoted(sign)} says that {quoted(self._path)} has more elements than the "
            "record holds, so its table would lack some.",
            "Take it out of `children`, and load the elements from their own endpoint with "
            "`for_each`.",
        )

    def _element_columns(
        self, elements: Elements | UniformElements, source: str
    ) -> tuple[dict[Header, Column], dict[int, str]]:
        """The columns of the good elements, and what is wrong with the others, by their number."""
        # A planner expects a batch to have the headers of the one before it.
        if not elements.lengths.any():
            return dict.fromkeys(self._headers, Column(pa.nulls(0, pa.string()), "literal")), {}
        if isinstance(elements, UniformElements):
            columns, bad = self._flattener.columns_of_uniform(elements.values, source), {}
        else:
            columns = self._flattener.columns(group := RecordGroup([elements.as_records(source)]))
            bad = {row.place.line - 1: row.reason for row in group.bad}
        self._headers = list(map(self._apart_from_ours, columns))
        return dict(zip(self._headers, columns.values(), strict=True)), bad

    def _apart_from_ours(self, header: Header) -> Header:
        """An element's own `position` or `parent_id` gets a suffix, as a repeated header does."""
        if names.snake(header.text) not in self._reserved:
            return header
        return header._replace(path=(*header.path[:-1], f"{header.path[-1]}_2"))


def _plain_members(members: Mapping[str, object]) -> list[tuple[str, object]]:
    """With those of inner objects, such as GraphQL's `pageInfo`."""
    inner = [value for value in members.values() if isinstance(value, dict)]
    return [*members.items(), *chain.from_iterable(each.items() for each in inner)]


def _says_more(name: str, value: object, length: int) -> bool:
    name, text = names.snake(name), "" if value is None else str(value).lower()
    if name in _LENGTH:
        return text.isdecimal() and int(text) > length
    if name in _SET_IF_MORE:
        return text not in ("", "false")
    return (name in _TRUE_IF_MORE and text == "true") or (name, text) == ("done", "false")
