"""The tables of one load, and the options that apply to each."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import msgspec

from headrace import dotted_paths
from headrace.loader.steps.array_keys import ArrayKey
from headrace.loader.steps.hiding import positions_to_exclude
from headrace.options import Options
from headrace.postgres.ledger.state import LedgerState
from headrace.schema import names
from headrace.schema.nesting import hints_for
from headrace.schema.selection import stored_column
from headrace.schema.table import JSONS
from headrace.table_hints import TableHints

Setting = TypeVar("Setting")

_SHARED_WITH_CHILDREN = (
    *("names", "nesting", "nested_objects", "null_values", "date_order", "decimal", "timezone"),
    *("trim", "nul", "new_columns", "dry_run", "ledger", "lock_timeout"),
)


@dataclass(frozen=True)
class FamilyMember:
    """One table of the load. The main table has the path "" and no parent."""

    path: str
    state: LedgerState
    options: Options
    parent: int | None = None  # Its position among the members.
    array: str = ""  # The path of its array within a row of its parent.
    position_names: tuple[str, ...] = ()
    own_arrays: tuple[str, ...] = ()  # The `array` of each of its children.

    @property
    def array_name(self) -> str:
        """How the ledger spells the array among a row's columns."""
        return f"[{self.path}]"

    @property
    def hints(self) -> TableHints:
        """What becomes a child table or is excluded is not flattened, as if `types` said so."""
        types = {} if self.options.types == "text" else self.options.types
        whole = dict.fromkeys([*self.own_arrays, *self.options.exclude], "jsonb")
        options = (
            msgspec.structs.replace(self.options, types=types | whole) if whole else self.options
        )
        # A name that `rename` gives to some key may not mean the key that is spelled like it.
        spelled_out = (name for name in self.own_arrays if name not in options.rename.values())
        child_arrays = {tuple(name.split(".")) for name in spelled_out}
        return hints_for(self.state.definition(), options, child_arrays)

    def not_left_out(self, columns: Collection[str]) -> list[str]:
        """A load says nothing about the stored columns that `columns` or `exclude` leaves out."""
        options, loaded = self.options, self.state.metadata.headers
        headers, filled = list(map(names.header_of, loaded)), list(loaded.values())
        excluded = {n for e in options.exclude for n in positions_to_exclude(e, headers, options)}
        left_out = set(filled) - {name for n, name in enumerate(filled) if n not in excluded}
        if options.columns:
            chosen = {stored_column(self.state.definition(), name) for name in options.columns}
            left_out |= set(columns) - chosen
        return [name for name in columns if name not in left_out]

    def former_columns(self, path: str) -> list[str]:
        """The columns that held an array before it had a table, under any spelling of its key."""
        stored, loaded = self.state.definition().columns, self.state.metadata.headers
        headers, columns = list(map(names.header_of, loaded)), list(loaded.values())
        return [
            columns[n]
            for n in ArrayKey(path, self.own_arrays, self.options).positions(headers)
            if columns[n] in stored
            and (".".join(headers[n].path) == path or stored[columns[n]].type.base in JSONS)
        ]


def members_of(states: Mapping[str, LedgerState], options: Options) -> list[FamilyMember]:
    """`states` has each table's by its path. Parents come before their children."""
    paths = ["", *sorted(options.children, key=len)]
    members: list[FamilyMember] = []
    for path in paths:
        arrays_inside = tuple(_within(path, other, paths) for other in paths if other != path)
        own = FamilyMember(path, states[path], _options_for(path, paths, options))
        own = replace(own, own_arrays=tuple(filter(None, arrays_inside)))
        if path:
            parent = paths.index(_parent(path, paths))
            array = _within(paths[parent], path, paths)
            own = replace(
                own, parent=parent, array=array, position_names=_position_names(path, paths)
            )
        members.append(own)
    return members


def _owner(name: str, paths: Sequence[str]) -> str:
    """The path of the table that a dotted name belongs to: `lines.sku` belongs to `lines`."""
    return max((path for path in paths if not path or dotted_paths.remainder(name, path)), key=len)


def _parent(path: str, paths: Sequence[str]) -> str:
    return _owner(path, [other for other in paths if other != path])


def _position_names(path: str, paths: Sequence[str]) -> tuple[str, ...]:
    """The columns that number a child's row, from the outermost array in."""
    if not path:
        return ()
    outer = _position_names(_parent(path, paths), paths)
    return (*(f"parent_{name}" for name in outer), "position")


def _within(path: str, name: str, paths: Sequence[str]) -> str:
    """The name as the table at `path` knows it, or "" if it belongs to another table."""
    if _owner(name, [each for each in paths if each != name or not each]) != path:
        return ""
    return (dotted_paths.remainder(name, path) or "") if path else name


def _with_child_path(name: str, paths: Sequence[str], options: Options) -> str:
    """`lineItems.price` is a column of the array that `children` calls `line_items`."""
    keys = name.split(".")
    for depth in range(len(keys) - 1, 0, -1):
        array = ".".join(keys[:depth])
        array = options.rename.get(array, array) if array not in paths else array
        alike = [path for path in paths if path and names.snake(path) == names.snake(array)]
        if array in paths or len(alike) == 1:
            return ".".join([array if array in paths else alike[0], *keys[depth:]])
    return name


def _options_for(path: str, paths: Sequence[str], options: Options) -> Options:
    def own(settings: Mapping[str, Setting]) -> dict[str, Setting]:
        spelled = {_with_child_path(n, paths, options): setting for n, setting in settings.items()}
        found = {_within(path, name, paths): setting for name, setting in spelled.items()}
        return {name: setting for name, setting in found.items() if name}

    if not options.children:
        return options
    chosen = [name for name in own(dict.fromkeys(options.columns)) if name not in paths]
    if chosen:
        chosen += _position_names(path, paths)
    by_column = {
        "types": "text" if options.types == "text" else own(options.types),
        "formats": own(options.formats),
        "rename": own(options.rename),
        "exclude": list(own(dict.fromkeys(options.exclude))),
        "columns": chosen,
    }
    if not path:
        return msgspec.structs.replace(options, **by_column)
    mode = "replace" if options.replaces_table else "append"
    given = {name: getattr(options, name) for name in _SHARED_WITH_CHILDREN} | by_column
    return Options.parse(given | {"mode": mode, "allow_empty": True})
