"""Keep track of the columns that rows under `newest` have had, and notice when they differ.

While all rows have the same columns, the newest row of a key is all that matters.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
from psycopg import sql

from headrace.loader.family import FamilyMember
from headrace.postgres import canonical
from headrace.postgres.connection import compose
from headrace.postgres.ledger.contents import EarlierRows
from headrace.postgres.ledger.row_columns import RowColumns
from headrace.postgres.modes.base import Mode
from headrace.postgres.stage import Arrays
from headrace.schema import names
from headrace.schema.table import VALID_FROM, VALID_TO, ColumnRecord

_DROPPED = "headrace#dropped "  # Such a column keeps its place, and every row counts as having it.


@dataclass(frozen=True)
class SourceColumns:
    """What reading a source has shown about its columns."""

    headers: Mapping[str, str]  # As in `TableMetadata`, with this load's.
    of_records: Collection[str]  # The columns and arrays that its JSON records have filled by now.
    of_earlier_records: Collection[str]


@dataclass(frozen=True)
class ColumnTracker:
    mode: Mode
    members: Sequence[FamilyMember]
    source: SourceColumns

    def given_by(self, columns: Collection[str], arrays: Arrays) -> frozenset[str]:
        """What rows with these columns and arrays give."""
        if arrays is None:
            named = {name for name in self._arrays if name in self.source.of_records}
        else:
            named = {self.members[number].array_name for number in arrays}
        dropped = [name for name in self._stored.columns if name.startswith(_DROPPED)]
        return frozenset([*columns, *named, *dropped])

    def record(self, given: Collection[frozenset[str]]) -> tuple[ColumnRecord, RowColumns | None]:
        """The record after this load, and the entries to keep up if rows differ in columns."""
        stored, mode = self._stored, self.mode
        current = self._tracked([*self._written, *self._arrays])
        known = self._tracked([*stored.columns, *self._loaded]) if self._has_rows else []
        columns = list(dict.fromkeys([*known, *current]))
        earlier = [(until, set(had)) for until, had in stored.earlier]
        extensions = list(self._extensions(known, set(columns) - set(known))) if known else []
        before = set(known)
        for had, more in extensions:
            for each in (before, *(each for _, each in earlier)):
                each.update(more if had <= each else ())
        if self._has_rows and not before.issuperset(columns) and (until := self._newest_stored()):
            earlier.append((until, before))
        differ = any(not each.issuperset(columns) for each in given)
        record = msgspec.structs.replace(
            stored,
            of_table=list(mode.target.definition.columns | mode.plan.columns),
            columns=columns,
            earlier=[(until, sorted(had)) for until, had in earlier],
            are_mixed=stored.are_mixed or bool(earlier) or differ,
        )
        if not record.are_mixed:
            return record, None
        record_id = self.members[0].state.record_id if stored.are_mixed else None
        row_columns = RowColumns(mode.transaction, mode.target, mode.plan, record, record_id)
        for had, more in extensions:
            row_columns.extend(had, more)
        return record, row_columns

    @property
    def _has_rows(self) -> bool:
        """Rows that we have not loaded count as having had every column."""
        return self.members[0].state.earlier_rows is not EarlierRows.GONE

    @cached_property
    def _stored(self) -> ColumnRecord:
        """The entries mean nothing by another key or clock, so those start a new record."""
        plan, newest = self.mode.plan, str(self.mode.options.newest)
        new = ColumnRecord(plan.key, newest, plan.columns[newest].type.family)
        if not (self._has_rows and (stored := self.members[0].state.metadata.column_record)):
            return new
        stored = _with_present_names(stored, self.mode.target.definition.columns)
        is_same = {*stored.key} == {*new.key} and stored.newest == newest
        return stored if is_same and stored.family == new.family else new

    @property
    def _arrays(self) -> dict[str, FamilyMember]:
        return {member.array_name: member for member in self.members if member.parent == 0}

    @property
    def _written(self) -> Collection[str]:
        return self.mode.plan.columns

    @property
    def _loaded(self) -> list[str]:
        """The columns and arrays that earlier loads have filled."""
        stored = self.mode.target.definition.columns
        columns = self.members[0].state.metadata.headers.values()
        arrays = [name for name, member in self._arrays.items() if member.state.metadata.parent]
        return [name for name in columns if name in stored and not stored[name].generated] + arrays

    def _tracked(self, columns: list[str]) -> list[str]:
        """Without those that every row has, or that describe how the newest row arrived."""
        mode, table = self.mode, self.mode.target.definition
        untracked = {*mode.plan.key, mode.options.newest, *mode.load_columns}
        untracked |= {name for name, column in table.columns.items() if column.always_identity}
        if mode.options.mode == "history":
            untracked |= {VALID_FROM, VALID_TO}
        # A column keeps its place once it has one, since the entries go by those places.
        untracked -= {*self._stored.columns}
        return [name for name in dict.fromkeys(columns) if name not in untracked]

    def _extensions(self, known: list[str], new: set[str]) -> Iterator[tuple[set[str], set[str]]]:
        """Pairs of which the first columns imply the second, although no row has had those yet."""
        source = self.source
        # A record is whole, so the earlier ones have said that the keys which they lack are NULL.
        if source.of_earlier_records and (
            more := {*source.of_records} - {*source.of_earlier_records}
        ):
            yield {*known} & {*source.of_earlier_records}, more
        # So is an object, with all the columns that it is flattened into.
        by_key = defaultdict(set)
        for header, column in source.headers.items():
            by_key[names.header_of(header).path[0]].add(column)
        for name, member in self._arrays.items():
            by_key[name] = {name, *self.members[0].former_columns(member.array)}
        for related in by_key.values():
            for name in related.intersection(known) if related & new else ():
                yield {name}, related & new

    def _newest_stored(self) -> str | None:
        mode, newest = self.mode, str(self.mode.options.newest)
        value = canonical.as_text(sql.Identifier(newest), mode.plan.columns[newest].type)
        query = compose(
            "select {value} from {table} t where t.{newest} is not null order by t.{newest} desc "
            "limit 1",
            value=value,
            table=mode.target.sql,
            newest=sql.Identifier(newest),
        )
        return next((until for (until,) in mode.transaction.rows(query)), None)


def _with_present_names(record: ColumnRecord, present: Collection[str]) -> ColumnRecord:
    """Columns that are gone were renamed if just as many have appeared, and else were dropped."""
    gone = [name for name in record.of_table if name not in present]
    appeared = [name for name in present if name not in record.of_table]
    new_names = {name: f"{_DROPPED}{n}" for n, name in enumerate(record.columns) if name in gone}
    if len(gone) == len(appeared):
        new_names = dict(zip(gone, appeared, strict=True))

    def renamed(columns: list[str]) -> list[str]:
        return [new_names.get(name, name) for name in columns]

    return msgspec.structs.replace(
        record,
        key=renamed(record.key),
        newest=new_names.get(record.newest, record.newest),
        columns=renamed(record.columns),
        earlier=[(until, renamed(had)) for until, had in record.earlier],
    )
