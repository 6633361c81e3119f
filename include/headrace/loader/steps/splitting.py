"""The `children` option: take an array's column out of a batch, and make its elements rows."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw

from headrace import arrays
from headrace.arrays import Numbers
from headrace.batch import BadRow, Batch, Column, Header, Place
from headrace.errors import Refused, quoted
from headrace.loader.child_messages import naming_by_path
from headrace.loader.steps import hiding_keys, inner_keys, partial_arrays
from headrace.loader.steps.array_keys import ArrayColumns, ArrayKey
from headrace.loader.steps.hiding import without_columns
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


class HiddenInElements(NamedTuple):
    """What the options leave out of an array's elements, at any depth."""

    excluded: Collection[str]  # By their paths from an element.
    anything: bool  # Also true if it is `columns` that leaves something out.


class Split(NamedTuple):
    rest: TableBatch  # The parent's rows without the array.
    child: TableBatch
    headers: list[Header]  # Those of the array's columns.
    parent_rows: Numbers  # The parent's row that each of the child's belongs to.
    not_split: dict[int, str | None]  # The cell of each bad row, if it can hold no hidden key.


class ArraySplitter:
    """Makes one child table's rows. Like a reader, it remembers the keys that it has met."""

    def __init__(
        self,
        key: ArrayKey,
        position_names: list[str],
        reserved: set[str],
        hints: TableHints,
        hidden: HiddenInElements,
    ) -> None:
        """`position_names` run from the outermost array in."""
        self._key, self._hidden = key, hidden
        self._path = key.from_record(key.path)
        self._array_columns = ArrayColumns(key)
        self._position_names = position_names
        self._reserved = {*reserved, *position_names}
        self._flattener = Flattener(hints, hidden.anything)
        self._headers: list[Header] = []
        # The excluded names that were found in a wrapper, or in elements that are no objects.
        self.excluded_in_values: set[str] = set()

    def split(self, parent: TableBatch, as_read: Batch) -> Split:
        """`as_read` has the parent's rows before anything was left out of them."""
        batch = parent.batch
        found = self._array_columns.find(batch)
        rest = without_columns(batch, found)
        # Once the array is found, only a dotted path can also lead into another column's values.
        if not found or "." in self._key.path:
            self._refuse_if_inside_an_array(rest)
        is_mentioned = bool(found) or self._has_null_holder(as_read)
        rows = np.arange(0)
        elements: Elements | UniformElements = Elements.of_lists([])
        not_split: dict[int, str | None] = {}
        if found:
            rows, elements, not_split = self._arrays(batch, [batch.columns[n] for n in found])
        bad = {row: self._not_an_array(batch, row, cell) for row, cell in not_split.items()}
        for position in found:
            own_rows = arrays.present(batch.columns[position].values)[rows]
            header, column = batch.headers[position], batch.columns[position]
            self._refuse_if_partial(
                as_read, header, column, rows[own_rows], elements.lengths[own_rows]
            )
            # The reader's advice on how to load this array as rows is not needed.
            array = quoted(".".join(header.path))
            rest = replace(rest, notes=[note for note in rest.notes if array not in note])
        elements, damaged = self._without_excluded(elements)
        lengths = elements.lengths
        parent_rows = np.repeat(rows, lengths)
        positions = np.arange(len(parent_rows)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        try:
            with naming_by_path(self._path):
                own, bad_elements = self._element_columns(elements, batch.source)
        except NestedTooDeep as error:
            raise too_deep(batch.locate(int(parent_rows[error.place.line - 1]))) from None
        for element, reason in (dict.fromkeys(damaged, hiding_keys.DAMAGED) | bad_elements).items():
            row = int(parent_rows[element])
            bad.setdefault(row, BadRow(batch.locate(row), reason, self._path))
            not_split.setdefault(row, None)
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
        return Split(
            replace(parent, batch=rest),
            TableBatch(child, to_source[parent_rows], {}, bad_source_rows, is_mentioned),
            [batch.headers[n] for n in found],
            parent_rows,
            not_split,
        )

    def _has_null_holder(self, as_read: Batch) -> bool:
        # The table of an array within an array simply follows that of the outer one.
        return not self._key.parent_path and self._key.has_null_holder(as_read)

    def _not_an_array(self, batch: Batch, row: int, cell: str | None) -> BadRow:
        reason = f"{'it' if cell is None else quoted(cell)} is not an array, which `children` needs"
        return BadRow(batch.locate(row), reason, self._path)

    def _without_excluded(
        self, elements: Elements | UniformElements
    ) -> tuple[Elements | UniformElements, list[int]]:
        """An element that is no object has no columns to leave out, but it may hold objects.

        Also returns the numbers of the elements whose JSON is damaged.
        """
        if not (self._hidden.excluded and isinstance(elements, Elements) and len(elements.texts)):
            return elements, []
        may_hold_keys = arrays.is_any_of(arrays.first_bytes(elements.texts), b'["')
        if not may_hold_keys.any():
            return elements, []
        cells = arrays.only(elements.texts, may_hold_keys)
        paths = inner_keys.paths_in_elements(self._hidden.excluded)
        changed, damaged = hiding_keys.cells_without(cells, paths)
        for name in set(self._hidden.excluded) - self.excluded_in_values:
            own = inner_keys.paths_in_elements([name])
            if any(hiding_keys.has_key_in(cells[n].as_py(), own) for n in changed):
                self.excluded_in_values.add(name)
        texts = hiding_keys.with_cells(elements.texts, changed | dict.fromkeys(damaged, "null"))
        return elements._replace(texts=texts), damaged

    def _refuse_if_inside_an_array(self, batch: Batch) -> None:
        for header, column in zip(batch.headers, batch.columns, strict=True):
            outer = quoted(self._key.from_record(".".join(header.path)))
            if hiding_keys.has_key(header, column, self._key.path):
                raise Refused(
                    f"`children` names {quoted(self._path)}, which lies inside {outer}, "
                    "and that is stored as one value.",
                    f"Give {outer} a table in `children` too.",
                )

    def _arrays(
        self, batch: Batch, columns: list[Column]
    ) -> tuple[Numbers, Elements | UniformElements, dict[int, str | None]]:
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
        lists: list[list[Raw]] = []
        bad: dict[int, str | None] = {}
        for row, cell in zip(rows.tolist(), cells.to_pylist(), strict=True):
            try:
                lists.append(self._elements(cell, batch, row))
            except (msgspec.DecodeError, inner_keys.DamagedJson):
                lists.append([])
                may_hold_keys = "{" in cell or ":" in cell
                bad[row] = None if self._hidden.anything and may_hold_keys else cell
        return rows, Elements.of_lists(lists), bad

    def _elements(self, cell: str, batch: Batch, row: int) -> list[Raw]:
        """An object is a wrapper around the array, or else it is the only element."""
        null_values = self._key.options.null_values
        is_null = cell.strip().lower() in NULL_WORDS if null_values is None else cell in null_values
        value = None if is_null or not cell.strip() else _VALUE.decode(cell)
        if not isinstance(value, dict):
            return value or []
        if (key := json_shapes.wrapper_key(cell.encode())) is None:
            return [Raw(cell)] if value else []
        elements = _ARRAYS.decode(self._unwrapped(key, value.pop(key)))
        members = {name: _PLAIN.decode(member) for name, member in value.items()}
        if sign := partial_arrays.sign_in_wrapper(members, len(elements)):
            raise self._incomplete(batch.locate(row), sign)
        return elements

    def _unwrapped(self, key: str, array: Raw) -> Raw:
        """`exclude` may spell out the wrapper's key too, as `lines.data.card` does."""
        for name in self._hidden.excluded:
            paths = inner_keys.below(inner_keys.paths_in_elements([name]), key)
            if paths and (kept := hiding_keys.value_without(array, paths)) is not None:
                array = kept
                self.excluded_in_values.add(name)
        return array

    def _refuse_if_partial(
        self, as_read: Batch, header: Header, column: Column, rows: Numbers, lengths: Numbers
    ) -> None:
        """What says that the array is partial counts even if it is excluded."""
        signs = partial_arrays.signs_beside(header, as_read, self._key.all_arrays, rows, lengths)
        for row, sign in signs:
            raise self._incomplete(as_read.locate(row), sign)
        if header.added or (original := as_read.columns[as_read.headers.index(header)]) is column:
            return
        for row in partial_arrays.objects_with_signs(original.values):
            with suppress(msgspec.DecodeError, inner_keys.DamagedJson):
                self._elements(original.values[row].as_py(), as_read, row)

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
