"""One load from start to end: its fetch, its transaction and its entry in the ledger."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar

import psycopg
from msgspec.structs import replace

from headrace.errors import HeadraceError, UsageError
from headrace.loader import path_columns, reporting
from headrace.loader.guards import CheckFailed
from headrace.loader.inputs.base import Input, Loaded
from headrace.loader.steps.adding import LoadFacts
from headrace.loader.transfer import Transfer
from headrace.postgres import catalog
from headrace.postgres.catalog import TargetTable
from headrace.postgres.columns import types_named
from headrace.postgres.connection import Connection, Database, describe
from headrace.postgres.ledger import formats, loads
from headrace.postgres.ledger.saving import StateWriter
from headrace.postgres.ledger.state import LedgerState, LedgerUpdate, read_state
from headrace.postgres.modes.base import EarlierLoads
from headrace.postgres.transaction import PATIENCE_WITH_LOADS, CommitState, LoadTransaction
from headrace.progress import Progress, log_lines
from headrace.report import Report
from headrace.schema.table import TableDefinition

Hook = Callable[[Connection], None]
Answer = TypeVar("Answer")


class LoadRun:
    def __init__(
        self,
        database: Database,
        source: Input,
        schema: str | None,
        name: str,
        progress: Progress | None,
    ) -> None:
        self._database, self._source, self._progress = database, source, progress
        self._options, self._task = source.job.options, source.job.task
        self._started_at, self._clock = datetime.now(UTC), time.perf_counter()
        connection = database.connection()
        self._database_name = describe(connection)
        self._table = TableDefinition(schema or "", name)
        self._ledger_format: int | None = None  # It is None while there is no ledger to use.
        self._transaction: LoadTransaction | None = None

    def run(self, before: Hook | None, after: Hook | None) -> Report:
        source, options, connection = self._source, self._options, self._database.connection()
        tables = self._resolve_tables(connection)
        self._open_ledger(connection)
        named = () if options.types == "text" else options.types.values()
        types = types_named(connection, {type_name: type_name for type_name in named})

        if source.is_slow:
            self._database.release()
        source.fetch(self._peek)

        self._transaction = LoadTransaction(self._database.connection(), options.lock_timeout)
        with self._transaction as transaction:
            transaction.lock_names(map(catalog.quoted_name, tables.values()))
            load_id = self._early_id(transaction)
            undo_hook = transaction.mark() if before else None
            if before:
                before(transaction.flushed_connection())
            for table in tables.values():
                transaction.lock_definition(catalog.quoted_name(table))
            states = {path: self._read_state(transaction, table) for path, table in tables.items()}
            facts, progress = LoadFacts(self._started_at, load_id), self._progress
            progress = progress or log_lines(str(self._table))
            transfer = Transfer(states, options, types, facts, source.job.spool, progress)
            loaded = source.load(states[""], transfer)
            report = reporting.report_of(loaded, self._new_report())
            if loaded.if_table_shrinks and report.rows_deleted > report.rows_inserted:
                raise loaded.if_table_shrinks
            if loaded.transferred and after:
                after(transaction.flushed_connection())
            if not loaded.transferred and undo_hook:
                undo_hook()  # What the hook did belongs to a load that has not happened.
                states[""] = self._read_state(transaction, self._table)
            for each in (report, *report.children):
                each.seconds = time.perf_counter() - self._clock
            if options.dry_run:
                return _as_dry_run(report, loaded)
            if self._ledger_format is None:
                transaction.commit()
                return report
            report.load_id = load_id
            self._save_state(states[""], loaded)
            self._record_and_commit(transaction, report, loaded)
            return report

    def _resolve_tables(self, connection: Connection) -> dict[str, TableDefinition]:
        """The load's tables, by their paths in `children`. The main table's path is empty."""
        self._table = catalog.resolve(connection, self._table.schema or None, self._table.name)
        tables = {"": self._table}
        for path, (schema, name) in self._options.child_tables(self._table.schema).items():
            tables[path] = catalog.resolve(connection, schema, name)
        if any(table.schema == "headrace" for table in tables.values()):
            raise UsageError("The schema headrace is the ledger's.", "Load into another schema.")
        if len(set(map(catalog.quoted_name, tables.values()))) < len(tables):
            raise UsageError("`children` names a table that this load writes already.")
        return tables

    def _open_ledger(self, connection: Connection) -> None:
        if not self._options.ledger:
            return
        self._ledger_format = formats.version_of(connection)
        if self._ledger_format != formats.FORMAT and not self._options.dry_run:
            formats.create_or_migrate(connection)
            self._ledger_format = formats.FORMAT

    def _early_id(self, transaction: LoadTransaction) -> int | None:
        """The load's id, if a column is to hold it. Otherwise the id is drawn at the end."""
        if not any(added.origin == "load" for added in self._options.added_columns.values()):
            return None
        if self._options.dry_run:
            return loads.likely_next_id(transaction) if self._ledger_format else 1
        return loads.record(transaction, self._new_report(), self._started_at, self._task)

    def _read_state(self, transaction: LoadTransaction, table: TableDefinition) -> LedgerState:
        target = catalog.describe(transaction, table)
        if self._ledger_format is None:
            return LedgerState(transaction, target)
        if self._ledger_format != formats.FORMAT:
            formats.bring_up_to_date(transaction)  # A dry run migrates too, and rolls that back.
        return read_state(transaction, target, self._options.trust_ledger)

    def _peek(self, question: Callable[[LedgerState], Answer]) -> Answer:
        patience = self._options.lock_timeout * PATIENCE_WITH_LOADS
        with LoadTransaction(self._database.connection(), patience) as transaction:
            if self._table.exists:
                answer = question(self._read_state(transaction, self._table))
            else:
                answer = question(LedgerState(transaction, TargetTable(self._table)))
        self._database.release()
        return answer

    def _record_and_commit(
        self, transaction: LoadTransaction, report: Report, loaded: Loaded
    ) -> None:
        started_at, task = self._started_at, self._task
        rejects = loaded.transferred.rejects if loaded.transferred else None
        if not report.children and not (rejects and rejects.count):
            report.load_id = loads.record(transaction, report, started_at, task, commit=True)
            return
        for_rejects = path_columns.notes_for(self._options) if rejects and rejects.count else []
        entry = replace(report, notes=[*report.notes, *for_rejects])
        report.load_id = load_id = loads.record(transaction, entry, started_at, task)
        for child in report.children:
            child.load_id = loads.record(transaction, child, started_at, task, parent_id=load_id)
        if rejects and rejects.count:
            loads.keep_rejects(transaction, load_id, rejects)
            report.notes += rejects.notes()
            report.notes.append(f"See the rejected rows with: headrace history {load_id}")
        transaction.commit()

    def _save_state(self, state: LedgerState, loaded: Loaded) -> None:
        """Tell later loads about this one. Files and cursors belong to the main table."""
        if not loaded.transferred:
            if state.record_id:
                StateWriter(state).save(loaded.update, state.metadata, forget_earlier=False)
            return
        main, *children = loaded.transferred.tables
        replaced = self._source.job.earlier_loads is EarlierLoads.REPLACED
        loaded.update.deleted_keys = loaded.transferred.deleted_keys
        loaded.update.row_columns = loaded.transferred.row_columns
        StateWriter(state).save(loaded.update, main.plan.metadata, forget_earlier=replaced)
        for child in children:
            writer = StateWriter(child.member.state)
            writer.save(LedgerUpdate(), child.plan.metadata, forget_earlier=replaced)

    def _new_report(self) -> Report:
        return Report(
            source=self._source.name,
            database=self._database_name,
            table_schema=self._table.schema,
            table_name=self._table.name,
            mode=self._options.mode,
        )

    def record_failure(self, error: HeadraceError) -> None:
        """Add the state of the table to the error, and the error to the ledger if possible."""
        report = self._new_report()
        if self._transaction and self._transaction.commit_state is CommitState.UNKNOWN:
            error.outcome = (
                "The connection broke during the commit, "
                f"so {report.table} has all the rows or none."
            )
            return
        error.outcome = f"Nothing was loaded; {report.table} is unchanged."
        self._database.close()
        if self._ledger_format is None or self._options.dry_run:
            return
        report.status, report.seconds = "failed", time.perf_counter() - self._clock
        with (
            suppress(HeadraceError, psycopg.Error),
            LoadTransaction(self._database.connection(), self._options.lock_timeout) as transaction,
        ):
            check = error.check if isinstance(error, CheckFailed) else None
            loads.record(transaction, report, self._started_at, self._task, str(error), check)
            transaction.commit()


def _as_dry_run(report: Report, loaded: Loaded) -> Report:
    if loaded.transferred:
        report.notes += loaded.transferred.rejects.notes()
        for each in (report, *report.children):
            each.status = "dry run"
    return report
