"""What the ledger knows about one table: its metadata, its files and its cursors."""

from collections.abc import Collection, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, TypeVar

import msgspec
from psycopg import sql
from psycopg.rows import TupleRow

from headrace.file_parts import FilePart
from headrace.postgres.catalog import TargetTable
from headrace.postgres.connection import compose
from headrace.postgres.ledger import contents
from headrace.postgres.ledger.contents import EarlierRows, TableEvidence
from headrace.postgres.ledger.deleted_keys import DeletedKeys
from headrace.postgres.ledger.formats import using_the_ledger
from headrace.postgres.ledger.row_columns import RowColumns
from headrace.postgres.transaction import LoadTransaction
from headrace.schema.table import TableDefinition, TableMetadata

Model = TypeVar("Model", bound=msgspec.Struct)

CURSORS_AT_ONCE = 2000

# A row keeps its `xmin` unless it is written anew, which a restore does.
_CANDIDATES = """
    select id, coalesce(target::oid = {oid}, false),
           (table_schema, table_name) = ({schema}, {name}),
           xmin::text <> contents ->> 'transaction', metadata::text, contents::text
    from headrace.tables
    where target = {oid}::oid or (table_schema, table_name) = ({schema}, {name})
    order by 3 desc, id desc
"""
_FILES = "select row_to_json(files)::text from headrace.files where {ours} and {condition}"
_HAS_A_HEAD = "exists (select from unnest(heads) head where head = any({heads}::text[]))"
# A short file's second head is its size and the digest of its first lines. Older entries lack it.
_SHORT_CONTENTS = """
    select json_object_agg(contents[1], unpacked)::text from headrace.files,
        coalesce(substring(heads[2] from '^([0-9]+) bytes ')::bigint,
                 case when contents = array[digest] then size end) unpacked
    where {ours} and unpacked < {size}
          and (heads[2] is null or split_part(heads[2], ' ', 3) = any({first_lines}::text[]))
"""


class LoadedPart(FilePart, frozen=True, omit_defaults=True):
    """Which rows of a file were loaded, and with which constants of `add`."""

    constants: dict[str, str] = msgspec.field(default_factory=dict)
    # A slice got these first lines, or these members of a zip, from another file.
    repeated_lines: int = 0
    repeated_members: frozenset[int] = frozenset()


class LoadedFile(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One row of `headrace.files`, whose definition explains the fields."""

    location: str
    origin: str | None = None
    digest: str
    fingerprint: str
    size: int | None = None
    contents: list[str] | None = None
    heads: list[str] | None = None
    part: LoadedPart | None = None
    attempt: str | None = None
    slices: list[str] | None = None
    # A new entry without one is placed after all the others, and one with a fraction between two.
    place: int | float | None = None
    id: int | None = None
    in_doubt: bool = False


class StoredCursor(NamedTuple):
    value: str
    in_doubt: bool


@dataclass
class LedgerUpdate:
    """What a load has to tell later loads."""

    files: list[LoadedFile] = field(default_factory=list)
    forgotten_files: list[LoadedFile] = field(default_factory=list)
    cursors: Iterable[tuple[str, str | None]] = ()  # Keys and values. None forgets one.
    source_columns: Mapping[str, list[str]] = field(default_factory=dict)
    deleted_keys: DeletedKeys | None = None
    row_columns: RowColumns | None = None

    def __iadd__(self, other: Self) -> Self:
        self.files += other.files
        self.forgotten_files += other.forgotten_files
        return self


class _Record(NamedTuple):
    id: int
    is_target: bool
    has_same_name: bool
    was_restored: bool
    metadata: TableMetadata
    evidence: TableEvidence

    def describes(self, target: TargetTable) -> bool:
        """A dump spells a dropped table as its bare number, which a restore may give to another."""
        kept_its_number = self.was_restored and self.evidence.oid == target.facts.oid
        return self.is_target and (self.has_same_name or not kept_its_number)


@dataclass(frozen=True)
class LedgerState:
    """Without a record, as when the ledger is off, it knows nothing."""

    transaction: LoadTransaction
    target: TargetTable
    metadata: TableMetadata = field(default_factory=TableMetadata)
    earlier_rows: EarlierRows = EarlierRows.GONE
    record_id: int | None = None
    is_inherited: bool = False  # The record is that of an earlier table with this name.
    is_trusted: bool = False  # The user has said that all doubts are unfounded.

    def definition(self) -> TableDefinition:
        """The table as the planner sees it, with a copy of its metadata."""
        return replace(self.target.definition, metadata=copy(self.metadata))

    def files(self, locations: Collection[str], sizes: Collection[int] = ()) -> list[LoadedFile]:
        """The entries at these locations, and those from format 1 that may have these sizes."""
        condition = """id in (
            select id from headrace.files where table_id = {table} and md5(location) in (
                select md5(unnest({locations}::text[])))
            union all
            select id from headrace.files where table_id = {table} and heads is null
                and (size = any({sizes}::bigint[]) or size is null and {any_size}))
        """
        parts = {"locations": list(locations), "sizes": list(sizes), "any_size": bool(sizes)}
        return self._files(compose(condition, table=self.record_id, **parts)) if locations else []

    def files_with_heads(self, heads: Collection[str]) -> list[LoadedFile]:
        return self._files(compose(_HAS_A_HEAD, heads=list(heads))) if heads else []

    def files_with_content(self, digest: str) -> list[LoadedFile]:
        return self._files(compose("contents = array[{digest}::text]", digest=digest))

    def files_with_heads_and_short_contents(
        self, heads: Collection[str], shorter_than: int, first_lines: Collection[str]
    ) -> tuple[list[LoadedFile], dict[str, int]]:
        """In the same round trip, the sizes of the short files that may start so, by digest."""
        if self.earlier_rows is EarlierRows.GONE:
            return [], {}
        ours = compose("table_id = {id}", id=self.record_id)
        condition = compose(_HAS_A_HEAD, heads=list(heads))
        with using_the_ledger(self.transaction.connection):
            files, short = self.transaction.run(
                compose(_FILES, ours=ours, condition=condition),
                compose(
                    _SHORT_CONTENTS, ours=ours, size=shorter_than, first_lines=list(first_lines)
                ),
            )
        return self._entries(files.rows), msgspec.json.decode(short.rows[0][0] or "{}")

    def files_after(self, place: int) -> list[LoadedFile]:
        return self._files(compose("place > {place}", place=place))

    def files_like(self, series: Collection[str]) -> list[LoadedFile]:
        """The entries that are or were in one of these series, as `series_of` spells them."""
        condition = """exists (
            select from unnest(array[location, origin]) name
            where regexp_replace(regexp_replace(name, '([.][A-Za-z][A-Za-z0-9_]*)+$', ''),
                                 '[0-9]+', '0', 'g') = any({series}::text[]))"""
        return self._files(compose(condition, series=list(series))) if series else []

    def files_with_slices(self, slices: Collection[str]) -> list[LoadedFile]:
        return self._files(compose("slices && {slices}::text[]", slices=list(slices)))

    def _files(self, condition: sql.Composable) -> list[LoadedFile]:
        return self._entries(self._rows(_FILES, condition=condition))

    def _entries(self, rows: list[TupleRow]) -> list[LoadedFile]:
        decode = msgspec.json.Decoder(LoadedFile).decode
        entries = (decode(row) for (row,) in rows)
        in_order = sorted(entries, key=lambda entry: entry.place or 0)
        return [
            msgspec.structs.replace(entry, in_doubt=self._doubts(entry.in_doubt))
            for entry in in_order
        ]

    def cursors(self, feeds: Collection[str]) -> dict[str, StoredCursor]:
        query = """select feed, value, in_doubt from headrace.cursors
                   where {ours} and md5(feed) in (select md5(unnest({feeds}::text[])))"""
        found = self._rows(query, feeds=list(feeds))
        return {feed: StoredCursor(value, self._doubts(doubt)) for feed, value, doubt in found}

    def source_columns(self, sources: Collection[str]) -> list[str]:
        query = """select distinct unnest(columns) from headrace.source_columns
                   where {ours} and source = any({sources}::text[]) order by 1"""
        return [name for (name,) in self._rows(query, sources=list(sources))] if sources else []

    def _doubts(self, marked: bool) -> bool:
        return (marked or self.earlier_rows is EarlierRows.IN_DOUBT) and not self.is_trusted

    def _rows(self, template: str, **parts: object) -> list[TupleRow]:
        if self.earlier_rows is EarlierRows.GONE:
            return []
        ours = compose("table_id = {id}", id=self.record_id)
        with using_the_ledger(self.transaction.connection):
            return self.transaction.rows(compose(template, ours=ours, **parts))


def read_state(transaction: LoadTransaction, target: TargetTable, trusted: bool) -> LedgerState:
    if not target.definition.exists:
        return LedgerState(transaction, target)
    table = target.definition
    candidates = compose(_CANDIDATES, oid=target.facts.oid, schema=table.schema, name=table.name)
    with using_the_ledger(transaction.connection):
        found, current = transaction.run(candidates, contents.current_evidence(target))
    records = [
        _Record._make([*facts, _decode(metadata, TableMetadata), _decode(evidence, TableEvidence)])
        for *facts, metadata, evidence in found.rows
    ]
    own = next((each for each in records if each.describes(target)), None)
    record = own or next((each for each in records if each.has_same_name), None)
    if record is None:
        return LedgerState(transaction, target)
    now = _decode(current.rows[0][0], TableEvidence)
    if contents.is_empty(transaction, target, now):
        if not own:
            return LedgerState(transaction, target)
        # If the last load deleted the last row, nothing is missing that the ledger vouches for.
        as_left = own.evidence.is_empty and (
            own.was_restored or own.evidence.storage == now.storage
        )
        earlier_rows = EarlierRows.KEPT if as_left else EarlierRows.GONE
        return LedgerState(transaction, target, own.metadata, earlier_rows, own.id)
    kept = own and contents.has_same_rows(transaction, target, own.evidence, now, own.was_restored)
    metadata = record.metadata
    if not own and not trusted:
        # Someone else made this table, so its columns are not ours to change.
        metadata = msgspec.structs.replace(metadata, created=False, columns={}, all_null=[])
    earlier_rows = EarlierRows.KEPT if kept else EarlierRows.IN_DOUBT
    return LedgerState(transaction, target, metadata, earlier_rows, record.id, not own, trusted)


def _decode(text: str, model: type[Model]) -> Model:
    return msgspec.json.decode(text, type=model)
