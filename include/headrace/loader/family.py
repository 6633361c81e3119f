"""The tables of one load, the options that apply to each, and how a batch is shared among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

import msgspec
import numpy as np

from headrace import arrays, dotted_paths
from headrace.batch import Batch
from headrace.loader.steps import adding, column_steps, hiding, marking
from headrace.loader.steps.adding import LoadFacts
from headrace.loader.steps.array_keys import ArrayKey
from headrace.loader.table_batch import BatchGroup, TableBatch
from headrace.loader.unmatched import NameTracker
from headrace.options import Options
from headrace.postgres.ledger.state import LedgerState
from headrace.postgres.stage import DELETES_NAME, SOURCE_NUMBER_NAME
from headrace.schema import names
from headrace.schema.nesting import hints_for
from headrace.schema.table import JSONS
from headrace.table_hints import TableHints

if TYPE_CHECKING:
    from headrace.loader.steps.splitting import ArraySplitter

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


def _options_for(path: str, paths: Sequence[str], options: Options) -> Options:
    def own(settings: Mapping[str, Setting]) -> dict[str, Setting]:
        found = {_within(path, name, paths): setting for name, setting in settings.items()}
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


def _splitter_for(member: FamilyMember, members: list[FamilyMember]) -> "ArraySplitter":
    # It needs the JSON reader, whose import would slow down every small load of CSV.
    from headrace.loader.steps.splitting import ArraySplitter

    reserved = {f"parent_{names.snake(name)}" for name in members[0].options.key}
    parent = members[member.parent or 0]
    key = ArrayKey(member.array, parent.own_arrays, parent.options)
    return ArraySplitter(key, list(member.position_names), reserved, member.hints)


class BatchSharer:
    """Turns each batch of the source into one for each table."""

    def __init__(
        self, members: list[FamilyMember], facts: LoadFacts, numbers_sources: bool
    ) -> None:
        self._members, self._facts = members, facts
        self._steps = [column_steps(m.state.definition(), m.options, facts) for m in members]
        self.trackers = [NameTracker(m.options, m.path, m.own_arrays) for m in members]
        self._splitters = [_splitter_for(member, members) for member in members[1:]]
        self._hides_children = any(member.options.hides_columns for member in members[1:])
        # Each source's number, if rows are to be marked with it.
        self.source_numbers: dict[str, int] | None = {} if numbers_sources else None

    @property
    def marks(self) -> list[str]:
        wanted = {
            DELETES_NAME: self._members[0].options.deleted_when,
            SOURCE_NUMBER_NAME: self.source_numbers is not None,
        }
        return [name for name, is_wanted in wanted.items() if is_wanted]

    def share(self, batch: Batch) -> BatchGroup:
        options = self._members[0].options
        group = [TableBatch(batch)]
        if options.deleted_when:
            group[0].marks[DELETES_NAME] = marking.deleting_rows(batch, options, self._facts)
        if (numbers := self.source_numbers) is not None:
            origins = adding.origins_of(batch)
            own = [numbers.setdefault(source, len(numbers)) for source in origins.sources]
            marks = np.repeat(np.array(own, np.int64), origins.sizes)
            group[0].marks[SOURCE_NUMBER_NAME] = arrays.from_numpy(marks)
        self._run_steps(group, 0)
        for member, splitter in zip(self._members[1:], self._splitters, strict=True):
            assert member.parent is not None
            group[member.parent], child = splitter.split(group[member.parent])
            group.append(child)
            self._run_steps(group, len(group) - 1)
        if self._hides_children:
            self._hide_arrays(group)
        return group

    def _run_steps(self, group: BatchGroup, position: int) -> None:
        self.trackers[position].see(group[position].batch)
        batch = group[position].batch = self._steps[position](group[position].batch)
        if position:
            member = self._members[position]
            own = batch.headers[len(member.position_names) :]
            loaded = member.state.metadata.headers
            new = (header for header in own if names.header_key(header) not in loaded)
            self.trackers[0].see_child(member.path, new)

    def _hide_arrays(self, group: BatchGroup) -> None:
        """An array holds its elements' hidden cells, so a rejected record must do without it."""
        main = group[0]
        shown = [n for n, header in enumerate(main.batch.headers) if not header.added]
        if self._members[0].options.columns:
            shown = hiding.chosen_positions(
                main.batch, self._members[0].state.definition(), self._members[0].options
            )
        main.batch = hiding.showing_only(main.batch, shown)
