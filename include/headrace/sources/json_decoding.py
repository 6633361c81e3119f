"""Decode JSON records of any form, and sort their values by key path."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import Any

import msgspec
import numpy as np

from headrace.arrays import Numbers
from headrace.sources.json_columns import JsonCells, KeyValues
from headrace.sources.json_keys import KeyNode
from headrace.sources.json_syntax import MAX_DEPTH, JsonStructure, JsonText, count_quotes

_DICTS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_SPARSE_RATIO = 16  # Of all keys to the keys of one object. Beyond it, dicts beat structs.


class MalformedRecordError(Exception):
    """Some record is not exactly one valid object, or is nested too deep."""


class DecodedRecords:
    """The values of some records, by key. The work follows the values, not the possible keys."""

    def __init__(self, root: KeyNode, text: bytes, size: int, source: str) -> None:
        self.values: dict[KeyNode, KeyValues] = {}
        self.may_repeat_a_key = False
        self._source = source
        try:
            self._decode(root, np.arange(size), text)
        except (msgspec.DecodeError, RecursionError):
            raise MalformedRecordError from None

    def _decode(self, node: KeyNode, rows: Numbers, text: bytes) -> None:
        """Take in the objects at one path. They follow one another in `text`, one for each row."""
        if len(node.path) >= MAX_DEPTH:
            raise MalformedRecordError
        try:
            objects = node.decoder.decode_lines(text) if node.decoder else None
        except msgspec.ValidationError:  # A key is new, or no longer holds only objects.
            objects = None
        take = self._take_structs
        if objects is None:
            objects, take = _DICTS.decode_lines(text), self._take_dicts
        if len(objects) != len(rows):
            raise MalformedRecordError
        # Decoding keeps only the last of repeated keys, so a repeat shows as missing quotes.
        if take(node, rows, objects) != count_quotes(text):
            self.may_repeat_a_key = True

    def _take_structs(self, node: KeyNode, rows: Numbers, objects: list[Any]) -> int:
        """This and the other `_take` methods return how many quotes they have accounted for."""
        quotes = 0
        # Taking a child's values can add keys below it, so how each was decoded is noted first.
        children = [(child, child.nested_struct) for child in node.children.values()]
        fields: list[Any] = []
        for members in map(msgspec.structs.astuple, objects):
            fields += members
        for number, (child, struct) in enumerate(children):
            values = fields[number :: len(children)]
            if struct is None:
                quotes += self._take_values(child, rows, values)
                continue
            child.has_empty_objects = child.has_empty_objects or struct() in values
            if all(values):
                quotes += 2 * len(values) + self._take_structs(child, rows, values)
            else:
                present = np.frombuffer(bytes(map(bool, values)), bool)
                inner = list(filter(None, values))
                quotes += 2 * (len(inner) + values.count(None))
                quotes += self._take_structs(child, rows[present], inner) if inner else 0
        return quotes

    def _take_dicts(self, node: KeyNode, rows: Numbers, objects: list[Any]) -> int:
        positions: dict[str, list[int]] = defaultdict(list)
        for position, members in enumerate(objects):
            for key in members:
                positions[key].append(position)
        quotes = 0
        for key, found in positions.items():
            values = [objects[position][key] for position in found]
            if node.wants(key):
                quotes += self._take_values(node.child(key, self._source), rows[found], values)
            else:
                quotes += 2 * len(values) + count_quotes(b"".join(values))
        members = max(sum(map(len, objects)), len(objects))
        is_sparse = len(node.children) * len(objects) > _SPARSE_RATIO * members
        if is_sparse != node.is_sparse:
            node.is_sparse = is_sparse
            node.forget_struct()
        return quotes

    def _take_values(self, node: KeyNode, rows: Numbers, values: Sequence[JsonText]) -> int:
        cells = JsonCells.of(values)
        has_objects = cells.any_starts(b"{")
        opens = node.opens_objects and has_objects
        has_whole_objects = has_objects and (node.keeps_whole or not opens)
        if has_whole_objects or (cells.any_starts(b"[") and not node.becomes_a_table):
            self._check_structure(cells, MAX_DEPTH - len(node.path))
        if opens:
            objects = cells.starting(b"{")
            self._decode(node, rows[objects], b"\n".join(compress(values, objects.tolist())))
        if cells.any_starts(b" "):
            present = ~cells.starting(b" ")
            rows, cells = rows[present], cells.select(present)
        if len(rows):
            self.values[node] = KeyValues(rows, cells)
        return 2 * len(rows) + count_quotes(cells.data)

    def _check_structure(self, cells: JsonCells, levels: int) -> None:
        """Look inside arrays and whole objects, which no decoder opens."""
        if b"{" not in cells.data and (cells.ends - cells.starts).max() <= 2 * levels:
            return
        for structure in map(JsonStructure, cells.windows()):
            if len(structure.deeper_than(levels)):
                raise MalformedRecordError
            self.may_repeat_a_key |= bool(structure.repeated_keys())
