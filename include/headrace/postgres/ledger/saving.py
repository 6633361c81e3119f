"""Store in the ledger what a load has to tell later loads of its table."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import islice
from math import ceil

import msgspec
from psycopg import sql

from headrace.postgres.connection import compose
from headrace.postgres.ledger import contents
from headrace.postgres.ledger.contents import EarlierRows
from headrace.postgres.ledger.formats import using_the_ledger
from headrace.postgres.ledger.row_columns import RowColumns
from headrace.postgres.ledger.state import CURSORS_AT_ONCE, LedgerState, LedgerUpdate, LoadedFile
from headrace.schema.table import ColumnRecord, TableMetadata

_FILE_COLUMNS = (
    "place, location, origin, digest, fingerprint, size, contents, heads, part, attempt, slices"
)
_IS_DROPPED = "not exists (select from pg_class where oid = target)"

# Rows that another load is changing are left to it, so that loads never wait for each other here.
_UNLINK_DROPPED = f"""
    update headrace.tables set target = null where id in (
        select id from headrace.tables where target is not null and {_IS_DROPPED}
        for update skip locked)
"""


class StateWriter:
    def __init__(self, state: LedgerState) -> None:
        """`state` is what the ledger knew about the table when the load began."""
        self._state, self._transaction = state, state.transaction

    def save(self, update: LedgerUpdate, metadata: TableMetadata, forget_earlier: bool) -> None:
        """Queue the statements that store the update."""
        self._save_record(metadata)
        forgotten = [entry.id for entry in update.forgotten_files]
        if self._state.record_id and (
            forget_earlier or self._state.earlier_rows is EarlierRows.GONE
        ):
            for name in ("files", "cursors", "source_columns", "deleted_keys"):
                self._queue(f"delete from headrace.{name} where table_id = {{table}}")
        elif self._state.is_inherited:
            self._inherit(forgotten)
        elif forgotten:
            self._queue("delete from headrace.files where id = any({ids}::bigint[])", ids=forgotten)
        if self._state.is_trusted or self._state.earlier_rows is EarlierRows.IN_DOUBT:
            for name in ("files", "cursors"):
                template = f"update headrace.{name} set in_doubt = {{doubt}}"
                template += " where table_id = {table} and in_doubt <> {doubt}"
                self._queue(template, doubt=not self._state.is_trusted)
        self._save_files(self._with_whole_places(update.files))
        self._save_cursors(update.cursors)
        for source, columns in update.source_columns.items():
            template = """
                insert into headrace.source_columns (table_id, source, columns)
                values ({table}, {source}, {columns}::text[])
                on conflict (table_id, md5(source)) do update set columns = excluded.columns
            """
            self._queue(template, source=source, columns=columns)
        if update.deleted_keys:
            if self._state.record_id and update.deleted_keys.record_id is None:
                self._queue("delete from headrace.deleted_keys where table_id = {table}")
            template = """insert into headrace.deleted_keys select {table}, * from {new}
                          on conflict do nothing"""
            self._queue(template, new=update.deleted_keys.table)
        self._save_row_columns(update.row_columns, metadata.column_record)
        if not self._state.record_id or self._state.is_inherited:
            same_name = "(table_schema, table_name) = ({schema}, {name})"
            self._queue(f"delete from headrace.tables where {same_name} and {_IS_DROPPED}")
            self._queue(_UNLINK_DROPPED)

    def _save_record(self, metadata: TableMetadata) -> None:
        own_id = None if self._state.is_inherited else self._state.record_id
        # After a restore, the number that a dropped table left behind may be this table's.
        template = "update headrace.tables set target = null where target = {target}"
        self._queue(template + " and id is distinct from {id}", id=own_id)
        columns = "(target, table_schema, table_name, metadata, contents)"
        values = "({target}, {schema}, {name}, {metadata}, {evidence})"
        template = f"insert into headrace.tables {columns} values {values}"
        if own_id:
            template = f"update headrace.tables set {columns} = {values} where id = {{id}}"
        evidence = contents.evidence(
            self._state.target, list(dict.fromkeys(metadata.headers.values()))
        )
        with self._transaction.savepoint():
            self._queue(template, id=own_id, metadata=_encode(metadata), evidence=evidence)
            self._queue(contents.ADD_TRANSACTION_ID + "where target = {target}")

    def _inherit(self, forgotten: Sequence[int | None]) -> None:
        """The earlier table may live on under another name, so its entries are copied."""
        kept_files = "id <> all({forgotten}::bigint[])"
        for name, columns, condition in (
            ("files", _FILE_COLUMNS, kept_files),
            ("cursors", "feed, value", "true"),
            ("source_columns", "source, columns", "true"),
            ("deleted_keys", "key_digest, newest", "true"),
            ("row_columns", "key_digest, newest, columns, hashes", "true"),
        ):
            template = f"""insert into headrace.{name} (table_id, {columns})
                           select {{table}}, {columns} from headrace.{name}
                           where table_id = {{earlier}} and {condition}"""
            self._queue(template, earlier=self._state.record_id, forgotten=list(forgotten))

    def _with_whole_places(self, entries: list[LoadedFile]) -> list[LoadedFile]:
        """Make room for the entries that go between two others, by moving the later ones on."""
        between = sorted(entry.place for entry in entries if entry.place and entry.place % 1)
        if not between:
            return entries
        template = """
            update headrace.files set place = place + (
                select count(*) from unnest({between}::float8[]) late where late < place)
            where table_id = {table} and place > {first}
        """
        self._queue(template, between=between, first=between[0])
        return [
            msgspec.structs.replace(entry, place=ceil(place) + bisect_left(between, place))
            if (place := entry.place)
            else entry
            for entry in entries
        ]

    def _save_files(self, entries: list[LoadedFile]) -> None:
        template = f"""
            insert into headrace.files (table_id, {_FILE_COLUMNS})
            select {{table}}, coalesce(place, last_place + ordinality),
                   {_FILE_COLUMNS.removeprefix("place, ")}
            from jsonb_populate_recordset(null::headrace.files, {{entries}}) with ordinality,
                 (select greatest(max(place), {{kept_place}}) from headrace.files
                  where table_id = {{table}}) earlier (last_place)
        """
        if entries:
            # The entry of a changed file has been deleted, and comes back with its place.
            kept_place = max(entry.place or 0 for entry in entries)
            self._queue(template, entries=_encode(entries), kept_place=kept_place)

    def _save_cursors(self, cursors: Iterable[tuple[str, str | None]]) -> None:
        remove = """delete from headrace.cursors where table_id = {table}
                    and md5(feed) in (select md5(jsonb_object_keys({cursors})))"""
        insert = """insert into headrace.cursors (table_id, feed, value)
                    select {table}, key, value from jsonb_each_text({cursors})
                    where value is not null"""
        waiting = iter(cursors)
        while some := dict(islice(waiting, CURSORS_AT_ONCE)):
            self._queue(f"{remove}; {insert}", cursors=_encode(some))
            if len(some) == CURSORS_AT_ONCE:  # Queued together, many would fill the memory.
                with using_the_ledger(self._transaction.connection):
                    self._transaction.run()

    def _save_row_columns(self, entries: RowColumns | None, record: ColumnRecord | None) -> None:
        earlier, are_needed = self._state.metadata.column_record, record and record.are_mixed
        starts_afresh = entries and entries.record_id is None
        if earlier and earlier.are_mixed and (starts_afresh or not are_needed):
            self._queue("delete from headrace.row_columns where table_id = {table}")
        if entries and are_needed:
            self._transaction.queue(entries.save(self._table_id))

    @property
    def _target(self) -> sql.Composed:
        return compose("{name}::regclass", name=self._state.target.quoted_name)

    @property
    def _table_id(self) -> sql.Composed:
        return compose("(select id from headrace.tables where target = {it})", it=self._target)

    def _queue(self, template: str, **parts: object) -> None:
        table = self._state.target.definition
        self._transaction.queue(
            compose(
                template,
                target=self._target,
                table=self._table_id,
                schema=table.schema,
                name=table.name,
                **parts,
            )
        )


def _encode(value: object) -> str:
    return msgspec.json.encode(value).decode()
