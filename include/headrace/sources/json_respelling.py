"""Give one column to a key that records spell in several ways, as `userId` and `user_id`.

A later load that spells a key anew, or nests it as `user.id`, goes on filling its column, so the
same records in one load must do so too. Only a record that has both shows that they are two keys.
"""

from collections import defaultdict
from itertools import combinations

import numpy as np
import pyarrow as pa

from headrace import arrays
from headrace.batch import Header
from headrace.errors import Refused, quoted
from headrace.schema.names import snake
from headrace.sources.json_columns import JsonCells, KeyValues
from headrace.sources.json_keys import KeyNode
from headrace.table_hints import TableHints

ValuesByKey = dict[KeyNode, KeyValues | None]


class RespelledKeys:
    """Each key is judged in the first batch that has it, and stays as it was judged."""

    def __init__(self, hints: TableHints) -> None:
        self._hints = hints
        self._met: set[KeyNode] = set()
        # The keys that clean to each name, in the order in which records brought them.
        self._by_clean_name: dict[str, list[KeyNode]] = defaultdict(list)
        self._first_spellings: dict[KeyNode, KeyNode] = {}  # By the later spelling.
        self.later_spellings: dict[KeyNode, tuple[Header, ...]] = {}  # By the first spelling.
        self._sharing: list[tuple[KeyNode, KeyNode]] = []  # No record may have both of a pair.

    def joined(self, values: ValuesByKey, source: str) -> ValuesByKey:
        """The values, with those of each later spelling moved to the first."""
        new = [node for node in values if node.has_values and node not in self._met]
        # Keys that are surely two come first, so that a third spelling is compared with both.
        surely_apart = _standing_together(new, values)
        for node in sorted(new, key=lambda node: node not in surely_apart):
            self._judge(node, values)
        for first, second in self._sharing:
            if _share_a_record(values.get(first), values.get(second)):
                raise _two_keys_after_all(first, second, source)
        for later, first in self._first_spellings.items():
            if later in values and first in values:
                values[first] = _in_order_of_rows(values[first], values.pop(later))
        return values

    def _judge(self, node: KeyNode, values: ValuesByKey) -> None:
        self._met.add(node)
        alike = self._by_clean_name[snake(node.header.text)]
        firsts = [each for each in alike if each not in self._first_spellings]
        fitting = [first for first in firsts if self._may_join(first, node, values)]
        if len(fitting) > 1:
            fitting = [first for first in fitting if _in_lower_case(first) == _in_lower_case(node)]
        if len(fitting) == 1:  # A key that could be either of two others keeps its own column.
            (first,) = fitting
            self._sharing += [(each, node) for each in self._spellings_of(first)]
            self._first_spellings[node] = first
            self.later_spellings[first] = (*self.later_spellings.get(first, ()), node.header)
        alike.append(node)

    def _may_join(self, first: KeyNode, node: KeyNode, values: ValuesByKey) -> bool:
        if not self._hints.share_a_column(first.path, node.path):
            return False
        # Where earlier loads gave both one column, it is too late to tell them apart.
        were_joined = self._hints.was_loaded(first.path) and self._hints.was_loaded(node.path)
        return were_joined or not any(
            _share_a_record(values.get(each), values[node]) for each in self._spellings_of(first)
        )

    def _spellings_of(self, first: KeyNode) -> list[KeyNode]:
        return [first, *(later for later, own in self._first_spellings.items() if own is first)]


def _standing_together(nodes: list[KeyNode], values: ValuesByKey) -> set[KeyNode]:
    """The keys that some record has beside another which cleans to the same name."""
    by_clean_name = defaultdict(list)
    for node in nodes:
        by_clean_name[snake(node.header.text)].append(node)
    pairs = (pair for alike in by_clean_name.values() for pair in combinations(alike, 2))
    return {node for pair in pairs if _share_a_record(*map(values.get, pair)) for node in pair}


def _in_lower_case(node: KeyNode) -> list[str]:
    return [key.lower() for key in node.path]


def _share_a_record(first: KeyValues | None, second: KeyValues | None) -> bool:
    return bool(first and second and np.isin(first.rows, second.rows).any())


def _in_order_of_rows(first: KeyValues | None, second: KeyValues | None) -> KeyValues | None:
    if not (first and len(first.rows) and second and len(second.rows)):
        return first if first and len(first.rows) else second
    rows = np.concatenate([first.rows, second.rows])
    order = rows.argsort()
    texts = pa.concat_arrays([first.cells.spelled(), second.cells.spelled()])
    texts = texts.take(arrays.from_numpy(order))
    bounds = arrays.offsets(texts).astype(np.int64)
    cells = JsonCells(arrays.content(texts).tobytes(), bounds[:-1], bounds[1:])
    return KeyValues(rows[order], cells)


def _two_keys_after_all(first: KeyNode, second: KeyNode, source: str) -> Refused:
    return Refused(
        f"{source} has a record with both {quoted('.'.join(first.path))} and "
        f"{quoted('.'.join(second.path))}. Earlier records had only one of them, and gave "
        "them one column.",
        "Give each of the two its own column in `rename`.",
    )
