"""What a table and the options say about which nested objects are flattened."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property

from headrace.batch import Header
from headrace.options import Options
from headrace.schema import assignment, names
from headrace.schema.table import JSONS, TEXTS, TableDefinition
from headrace.table_hints import ColumnKind, KeyPath, TableHints


def hints_for(
    table: TableDefinition, options: Options, child_arrays: Collection[KeyPath] = ()
) -> TableHints:
    return _HintsFromTable(table, options, child_arrays)


class _HintsFromTable(TableHints):
    def __init__(
        self, table: TableDefinition, options: Options, child_arrays: Collection[KeyPath]
    ) -> None:
        self._table, self._options, self._child_arrays = table, options, child_arrays
        self._column_names: dict[KeyPath, str | None] = {}

    def keeps_whole(self, path: KeyPath) -> bool:
        if self._is_named_in_types(path):
            return True
        name = self._column_name(path)
        if name and not self._follows_source(name) and self._takes_objects(name):
            return True
        return self._options.nested_objects == "keep" and not self.has_columns_under(path)

    def becomes_a_table(self, path: KeyPath) -> bool:
        return path in self._child_arrays

    def column_kind(self, path: KeyPath) -> ColumnKind:
        if not (name := self._column_name(path)):
            return ColumnKind.MISSING
        type_ = self._table.columns[name].type
        if type_.base in JSONS or type_.element:
            return ColumnKind.NESTED_VALUES
        return ColumnKind.TEXT if type_.base in TEXTS else ColumnKind.SINGLE_VALUES

    def has_columns_under(self, path: KeyPath) -> bool:
        if any(len(known) > len(path) and known[: len(path)] == path for known in self._loaded):
            return True
        # No load has written these columns, so only their names can tell what they are for.
        prefix = f"{names.snake(Header(path).text)}_"
        return any(names.snake(name).startswith(prefix) for name in self._columns_never_loaded)

    def was_loaded(self, path: KeyPath) -> bool:
        return not self._options.replaces_table and path in self._loaded

    def known_keys(self, path: KeyPath) -> list[str]:
        return [] if self._options.replaces_table else self._keys_under.get(path, [])

    def share_a_column(self, first: KeyPath, second: KeyPath) -> bool:
        if self._are_told_apart(first, second):
            return False
        columns, remembered = self._table.columns, self._table.metadata.headers
        (name,) = assignment.assign(
            [Header(first)], columns, remembered, self._options, ordered=False
        )
        remembered = remembered | {names.header_key(Header(first)): name}
        later = assignment.assign(
            [Header(second)], [*columns, name], remembered, self._options, ordered=False
        )
        return later == [name]

    def superseded(self, earlier: Iterable[KeyPath], present: Iterable[KeyPath]) -> set[KeyPath]:
        earlier = [path for path in earlier if path in self._loaded]
        if not earlier:
            return set()
        writers = defaultdict(list)
        for path in present:
            writers[self._column_name(path)].append(path)
        superseded = set()
        for path in earlier:
            others = writers[self._loaded[path]]
            if any(not self._are_told_apart(path, other) for other in others):
                superseded.add(path)
            others.append(path)
        return superseded

    def _are_told_apart(self, first: KeyPath, second: KeyPath) -> bool:
        """Whether an option may apply to one of two keys such as `a_b` and `a.b` alone."""
        if list(map(names.snake, first)) == list(map(names.snake, second)):
            differ_in_marks = names.marks(".".join(first)) != names.marks(".".join(second))
            return differ_in_marks and self._may_be_excluded(first)
        return any(self.becomes_a_table(p) or self._may_be_excluded(p) for p in (first, second))

    def _may_be_excluded(self, path: KeyPath) -> bool:
        """The last key counts too, since a name that lacks its path has to be refused."""
        meanings = [path[-1], *("_".join(path[:end]) for end in range(1, len(path) + 1))]
        return not set(map(names.snake, meanings)).isdisjoint(
            map(names.snake, self._options.exclude)
        )

    def _takes_objects(self, name: str) -> bool:
        type_ = self._table.columns[name].type
        if type_.base in JSONS:  # Unless it was made for a key's arrays, beside its objects.
            return name not in self._table.metadata.flattening
        return type_.base in TEXTS and self._table.metadata.columns.get(name) != type_.sql

    def _follows_source(self, name: str) -> bool:
        """A replace types Headrace's own columns afresh, so their present types say nothing."""
        return self._options.replaces_table and self._table.may_retype_or_drop(name)

    def _is_named_in_types(self, path: KeyPath) -> bool:
        header, types = Header(path), self._options.types
        if types == "text" or not types:
            return False
        (column,) = assignment.assign([header], [], {}, self._options)
        return any(
            names.find(name, {header.text: [header], column: [header]})
            and (name not in self._options.exclude or self._surely_means(name, path))
            for name in types
        )

    def _surely_means(self, name: str, path: KeyPath) -> bool:
        """`user` means `_user` only if no `user` comes, so that object is flattened meanwhile."""
        earlier = self._table.metadata.matched_names.get(name)
        return names.marks(".".join(path)) in (names.marks(name), *(earlier or ()))

    def _column_name(self, path: KeyPath) -> str | None:
        """The existing column that the value at this path would be written to."""
        if path not in self._column_names:
            columns, headers = self._table.columns, self._table.metadata.headers
            name = self._loaded.get(path)
            name = name or assignment.assign([Header(path)], columns, headers, self._options)[0]
            self._column_names[path] = name if name in columns else None
        return self._column_names[path]

    @cached_property
    def _loaded(self) -> dict[KeyPath, str]:
        """The paths that earlier loads wrote, each with its column if that still exists."""
        loaded = {}
        for header_key, name in self._table.metadata.headers.items():
            *path, repeat = json.loads(header_key)
            if not repeat and name in self._table.columns:
                loaded[tuple(path)] = name
        return loaded

    @cached_property
    def _columns_never_loaded(self) -> set[str]:
        return self._table.columns.keys() - self._loaded.values()

    @cached_property
    def _keys_under(self) -> dict[KeyPath, list[str]]:
        keys: dict[KeyPath, dict[str, None]] = defaultdict(dict)
        for path in self._loaded:
            for depth in range(1, len(path)):
                keys[path[:depth]][path[depth]] = None
        return {path: list(found) for path, found in keys.items()}
