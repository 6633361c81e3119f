"""JSON records as batches, with nested objects flattened into columns."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import pairwise

import numpy as np
import pyarrow as pa

from headrace import arrays
from headrace.batch import Batch, Column, Header, check_width
from headrace.errors import quoted
from headrace.schema.names import snake
from headrace.sources import json_uniform
from headrace.sources.json_columns import JsonCells, KeyValues, ValuesByPath
from headrace.sources.json_decoding import DecodedRecords, MalformedRecordError
from headrace.sources.json_group import RecordGroup
from headrace.sources.json_keys import KeyNode
from headrace.sources.json_records import RecordChunk
from headrace.sources.json_respelling import RespelledKeys, ValuesByKey
from headrace.table_hints import KeyPath, TableHints

# Records with few of many keys are small as text, but every NULL of theirs takes memory later.
MAX_BATCH_CELLS = 1_500_000
# An element of an array may be two bytes of text, but some hundred as a row of a child table.
MAX_BATCH_ELEMENTS = 70_000
_MAX_CHILD_CELLS = 700_000
_KEY, _SAMPLE_BYTES = re.compile(rb'"([^"]*)"\s*:'), 1 << 14


class Flattener:
    """Remembers the keys that it has met, so that a second reading starts with all the columns."""

    def __init__(self, hints: TableHints, hides_values: bool = False) -> None:
        self._hints = hints
        self._hides_values = hides_values  # Some columns' values must reach no message.
        self._root = KeyNode(hints)
        self._respelled = RespelledKeys(hints)
        self._since_uniform = 0  # How many groups ago the shortcut was last taken.

    def batches(self, chunks: Sequence[RecordChunk]) -> Iterator[Batch]:
        """The chunks' records as one batch, or as several if they make very many cells."""
        group = RecordGroup(chunks)
        values = self._values_by_column(group)
        headers = tuple(node.header for node in values)
        # The tree only grows, so a second reading never has fewer batches before any given row.
        step = max(MAX_BATCH_CELLS // max(sum(1 for _ in self._root.descendants()), 1), 1)
        size = len(group.kept)
        edges = pairwise([0, *_cuts_by_elements(values, size), max(size, 1)])
        starts = [start for first, end in edges for start in range(first, end, step)]
        for start, end in pairwise([*starts, size]):
            rows = end - start
            columns = _columns(values, self._respelled, start, rows)
            batch = _batch(group, headers, columns, start, rows)
            if not start:
                batch.bad, batch.skipped = group.bad, group.blank_lines
            if size == 1 and group.place(0).line == 1:
                batch.notes = _notes_on_lists(batch)
            yield batch

    def columns(self, group: RecordGroup) -> dict[Header, Column]:
        """The columns of records that belong to the rows of some other batch.

        Afterwards the group tells which records were bad, and so are not in the columns.
        """
        return self._all_columns(self._values_by_column(group), len(group.kept))

    def can_flatten(self, by_path: ValuesByPath) -> bool:
        """False if some value lies in an object that is to be stored whole."""
        objects = {path[:length] for path in by_path for length in range(1, len(path))}
        return not any(map(self._hints.keeps_whole, objects))

    def columns_of_uniform(self, by_path: ValuesByPath, source: str) -> dict[Header, Column]:
        """As `columns`, for objects that were taken apart already."""
        values = self._in_columns(self._by_node(by_path, source), source)
        return self._all_columns(values, _count_rows(by_path))

    def _all_columns(self, values: ValuesByKey, size: int) -> dict[Header, Column]:
        columns = _columns(values, self._respelled, 0, size)
        return {node.header: column for node, column in zip(values, columns, strict=True)}

    def _values_by_column(self, group: RecordGroup) -> ValuesByKey:
        return self._in_columns(self._split_uniform(group) or self._decode(group), group.source)

    def _in_columns(self, values: dict[KeyNode, KeyValues], source: str) -> ValuesByKey:
        self._learn(values, source)
        nodes = self._column_nodes()
        check_width(len(nodes), source)
        own = {node: _own_values(node, values.get(node)) for node in nodes}
        return self._respelled.joined(own, source)

    def _split_uniform(self, group: RecordGroup) -> dict[KeyNode, KeyValues] | None:
        """The values by key, if the records have only a few forms."""
        # Irregular records would pay for a try in every chunk, so tries grow rarer as they fail.
        self._since_uniform += 1
        if self._since_uniform.bit_count() > 1:
            return None
        by_path = json_uniform.split(group)
        if not (by_path and self.can_flatten(by_path)):
            return None
        group.kept, self._since_uniform = np.arange(_count_rows(by_path)), 0
        return self._by_node(by_path, group.source)

    def _by_node(self, by_path: ValuesByPath, source: str) -> dict[KeyNode, KeyValues]:
        def node_at(path: KeyPath) -> KeyNode:
            return reduce(lambda node, key: node.child(key, source), path, self._root)

        return {node_at(path): values for path, values in by_path.items()}

    def _decode(self, group: RecordGroup) -> dict[KeyNode, KeyValues]:
        """The values by key. Records are looked at one by one only after a sign of a fault."""

        def decode() -> DecodedRecords:
            return DecodedRecords(self._root, group.text, len(group.kept), group.source)

        group.blank_lines = sum(chunk.blank_lines for chunk in group.chunks)
        if not any(chunk.may_split_a_record for chunk in group.chunks):
            with suppress(MalformedRecordError):
                if not (decoded := decode()).may_repeat_a_key:
                    return decoded.values
        group.reject_bad_records(self._hides_values)
        return decode().values

    def _learn(self, values: dict[KeyNode, KeyValues], source: str) -> None:
        for node, (_, cells) in values.items():
            node.mark_seen(source)
            node.has_values = True
            if not (node.has_other_values or cells.starting(b"n{").all()):
                node.mark_other_values()
            if cells.any_starts(b"{") and cells.are_empty_objects().any():
                node.has_empty_objects = True

    def _column_nodes(self) -> list[KeyNode]:
        nodes = [node for node in self._root.descendants() if node.has_own_column()]
        superseded = self._hints.superseded(
            earlier=(node.path for node in nodes if not node.has_values),
            present=(node.path for node in nodes if node.has_values),
        )
        nodes = [node for node in nodes if node.path not in superseded]
        # A value inside a whole object is stored already, so it yields a column to any other key.
        taken = {snake(node.header.text) for node in nodes if not node.is_inside_whole}
        return [n for n in nodes if not n.is_inside_whole or snake(n.header.text) not in taken]


def _count_rows(by_path: ValuesByPath) -> int:
    return max(int(values.rows[-1]) for values in by_path.values()) + 1


def _cuts_by_elements(values: ValuesByKey, size: int) -> list[int]:
    """The rows at which a batch must start, so that none makes too many rows of child tables."""
    whole = [found for node, found in values.items() if found and node.keeps_whole]
    if sum(map(_most_elements, whole)) < MAX_BATCH_ELEMENTS:
        return []
    weights = np.zeros(size)
    for rows, cells in whole:
        for mark, each in _weights(cells).items():
            weights[rows] += arrays.count_in_each(cells.unquoted, mark) * each
    shares = weights.cumsum() // MAX_BATCH_ELEMENTS
    return [int(row) + 1 for row in np.flatnonzero(np.diff(shares))]


def _most_elements(values: KeyValues) -> float:
    cells = values.cells
    if cells.elements:
        inner = [each for each in cells.elements.values.values() if each.cells.any_starts(b"[")]
        return int(cells.elements.lengths.sum()) + sum(map(_most_elements, inner))
    text = arrays.content(cells.unquoted)
    return sum(arrays.count_byte(text, mark) * each for mark, each in _weights(cells).items())


def _weights(cells: JsonCells) -> dict[bytes, float]:
    """As how many elements a comma or a brace counts. An object gets a cell for each key seen."""
    keys = len(set(_KEY.findall(arrays.content(cells.unquoted)[:_SAMPLE_BYTES].tobytes())))
    if not keys:  # Here each comma is a whole element, and not one of an object's several members.
        return {b",": 2}
    return {b",": 1, b"{": keys * MAX_BATCH_ELEMENTS / _MAX_CHILD_CELLS}


def _own_values(node: KeyNode, values: KeyValues | None) -> KeyValues | None:
    """The values for a key's own column, which are all but the objects that were flattened."""
    if values and node.is_flattened and not node.keeps_whole:
        others = ~values.cells.starting(b"{")
        if node.stores_empty_objects:
            others |= values.cells.are_empty_objects()
        return KeyValues(values.rows[others], values.cells.select(others))
    return values


def _columns(values: ValuesByKey, respelled: RespelledKeys, start: int, size: int) -> list[Column]:
    """The columns for `size` rows from `start` on."""
    nulls = pa.nulls(size, pa.string())
    columns = []
    for node, found in values.items():
        first, end = found.rows.searchsorted([start, start + size]) if found else (0, 0)
        if found and first < end:
            is_all = end - first == len(found.rows)
            cells = found.cells if is_all else found.cells.select(slice(first, end))
            column = cells.column(found.rows[first:end] - start, size)
        else:
            column = Column(nulls, "literal", json=lambda: nulls)
        if node.stores_empty_objects:  # They may have come before the key had a column.
            column.declared = "jsonb"
        column.other_spellings = respelled.later_spellings.get(node, ())
        columns.append(column)
    return columns


def _batch(
    group: RecordGroup, headers: tuple[Header, ...], columns: list[Column], start: int, size: int
) -> Batch:
    return Batch(
        layout="json",
        headers=headers,
        columns=columns,
        size=size,
        locate=lambda row: group.place(start + row),
        source=group.source,
        from_records=True,
        origins=lambda: group.origins(start, size),
    )


def _notes_on_lists(batch: Batch) -> list[str]:
    """A lone record may have been meant as a wrapper, most likely of its largest list."""
    sizes = {
        ".".join(header.path): len(column.values[0].as_py())
        for header, column in zip(batch.headers, batch.columns, strict=True)
        if column.declared and re.match(r"\[\s*\{", column.values[0].as_py() or "")
    }
    if not sizes:
        return []
    return [f"To load {quoted(max(sizes, key=sizes.__getitem__))} as rows, name it in `records`."]
