"""Read and prune the ledger. The `history` command and the Loads page both go through here."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import msgspec
from psycopg.rows import args_row

from headrace.postgres.connection import Connection, connect
from headrace.postgres.ledger import formats

STATUSES = ("loaded", "skipped", "failed")

# Whether the table that a row `l` of the ledger names is still there. It needs no privilege.
TABLE_EXISTS = """exists (
    select from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where n.nspname = l.table_schema::name and c.relname = l.table_name::name)"""


class Load(msgspec.Struct):
    """One row of `headrace.loads`."""

    id: int
    started_at: datetime
    seconds: float
    status: str
    source: str
    table_schema: str
    table_name: str
    mode: str
    rows_read: int
    rows_inserted: int
    rows_updated: int
    rows_unchanged: int
    rows_deleted: int
    rows_rejected: int
    rows_superseded: int
    schema_changes: list[str]
    notes: list[str]
    error: str | None
    dag_id: str | None
    task_id: str | None
    run_id: str | None
    map_index: int | None
    parent_id: int | None
    failed_check: str | None
    due_at: datetime | None

    @property
    def table(self) -> str:
        return ".".join(part for part in (self.table_schema, self.table_name) if part)

    @property
    def counts(self) -> dict[str, int]:
        fields = (name for name in self.__struct_fields__ if name.startswith("rows_"))
        return {name.removeprefix("rows_"): getattr(self, name) for name in fields}


# `headrace.loads` in any format. A column that the table lacks, as format 1 lacks these three, is
# looked up in the outer query, where it is NULL.
LOADS = f"""(
    select entry.*
    from (select null::bigint as parent_id, null::text as failed_check,
                 null::timestamptz as due_at) newer,
    lateral (select {", ".join(Load.__struct_fields__)} from headrace.loads) entry)"""


class Reject(msgspec.Struct):
    """One row of `headrace.rejects`."""

    source: str
    line: int
    column_name: str | None
    reason: str
    header: str | None
    record: str


class LoadFilter(msgspec.Struct, frozen=True, kw_only=True):
    """Which loads to look at. A field left at None lets every load through."""

    id: int | None = None
    ids: list[int] | None = None
    before: int | None = None
    parent_id: int | None = None
    is_child: bool | None = None
    table_schema: str | None = None
    table_name: str | None = None
    status: str | None = None
    dag_id: str | None = None
    run_id: str | None = None
    with_rejects: bool | None = None
    with_schema_changes: bool | None = None
    skipped: bool | None = None
    scratch: bool | None = None
    """Whether the load wrote one of the Astro SDK's temporary tables, and did not fail."""
    readable_dags: list[str] | None = None
    """The DAGs whose loads the reader may see; "" stands for loads made outside Airflow."""

    def narrowed(self, **fields: Any) -> "LoadFilter":
        return msgspec.structs.replace(self, **fields)

    @property
    def parameters(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)

    @property
    def condition(self) -> str:
        """SQL over `LOADS`, whose placeholders `parameters` fills."""
        given = (name for name, value in self.parameters.items() if value is not None)
        tests = (_CONDITIONS.get(name, f"{name} = %({name})s") for name in given)
        return " and ".join(tests) or "true"


# The Astro SDK takes every table whose name starts so for a temporary one.
IS_TEMPORARY = "(starts_with(table_name, '_tmp') and dag_id is not null)"

_CONDITIONS = {
    "ids": "id = any(%(ids)s::bigint[])",
    "before": "id < %(before)s",
    "with_rejects": "(rows_rejected > 0) = %(with_rejects)s",
    "with_schema_changes": "(schema_changes <> '{}') = %(with_schema_changes)s",
    "is_child": "(parent_id is not null) = %(is_child)s",
    "skipped": "(status = 'skipped') = %(skipped)s",
    "scratch": f"({IS_TEMPORARY} and status <> 'failed') = %(scratch)s",
    "readable_dags": "coalesce(dag_id, '') = any(%(readable_dags)s)",
}


@contextmanager
def reading(dsn: str) -> Iterator[Connection]:
    """A connection that sees the ledger at one moment, and cannot write."""
    with connect(dsn) as connection, connection.transaction():
        connection.execute("set transaction isolation level repeatable read, read only")
        connection.execute("set local timezone = 'UTC'; set local datestyle = 'ISO'")
        connection.execute("set local jit = off")  # Compiling takes longer than these queries.
        yield connection


def loads(connection: Connection, selection: LoadFilter, limit: int | None = None) -> list[Load]:
    """The selected loads, newest first."""
    query = f"select * from {LOADS} l where {selection.condition} order by id desc limit %(limit)s"
    cursor = connection.cursor(row_factory=args_row(Load), binary=True)
    return cursor.execute(query, {**selection.parameters, "limit": limit}).fetchall()


def rejects(
    connection: Connection,
    load: Load,
    limit: int | None = None,
    offset: int = 0,
    width: int = 2**31 - 1,
) -> Iterator[Reject]:
    """A load's rejected rows in source order, a few at a time, cut to `width` characters."""
    query = """
        select source, line, column_name, reason, header, left(record, %s) from headrace.rejects
        where load_id = %s order by source, line limit %s offset %s"""
    values = [width, load.id, limit, offset]
    yield from (Reject(*row) for row in _stream(connection, query, values))


def reject_headers(connection: Connection, load: Load) -> list[str | None]:
    """The different headers among a load's rejected rows. None stands for JSON records."""
    query = """
        select header from headrace.rejects where load_id = %s
        group by header order by min(source), header"""
    return [header for (header,) in connection.execute(query, [load.id])]


def reject_sources(connection: Connection, load: Load) -> list[tuple[str, str | None]]:
    """Each source that has rejected rows, with each of its headers."""
    query = "select distinct source, header from headrace.rejects where load_id = %s order by 1, 2"
    return [(source, header) for source, header in connection.execute(query, [load.id])]


def original_lines(
    connection: Connection, load: Load, header: str | None, sources: list[str] | None = None
) -> Generator[str, None, None]:
    """The rejected rows under one header, as a CSV or NDJSON file that can be loaded again."""
    query = """
        select record from headrace.rejects
        where load_id = %s and header is not distinct from %s
              and coalesce(source = any(%s::text[]), true)
        order by source, line"""
    if header is not None:
        yield header + "\n"
    for (record,) in _stream(connection, query, [load.id, header, sources]):
        yield record + "\n"


def prune(connection: Connection, selection: LoadFilter, days: int) -> int:
    """Delete selected loads older than `days`, with their rejected rows, and count them.

    A table that still exists keeps its last load of each status, so its freshness stays known.
    It keeps no failure or idle run of a DAG that another has followed, which is how a DAG that no
    longer loads the table is forgotten. Pruning one status alone forgets no DAG.
    """
    is_old = f"{selection.condition} and started_at < now() - make_interval(days => %(days)s)"
    values = {**selection.parameters, "days": days}
    each_dag = ", dag_id" if selection.status else ""
    delete = f"""
        with last_of_status as (
            select table_schema, table_name, status, dag_id, max(id) as id from headrace.loads
            group by table_schema, table_name, status, dag_id
        ), ranked as (
            select *, max(id) over (partition by table_schema, table_name, status) as last_id,
                first_value(dag_id) over (
                    partition by table_schema, table_name{each_dag} order by id desc) as last_dag
            from last_of_status
        ), newest as (
            select * from ranked
            where dag_id is not distinct from last_dag or (status = 'loaded' and id = last_id)
        )
        delete from headrace.loads old
        where {is_old}
            and not exists (select from newest l where l.id = old.id and {TABLE_EXISTS})"""
    with connection.transaction():
        count = connection.execute(delete, values).rowcount
        if formats.version_of(connection) != 1:
            # A table that has been overdue for all that time is no longer expected.
            connection.execute(
                f"""update headrace.loads set due_at = null
                where {is_old} and due_at < now() - make_interval(days => %(days)s)""",
                values,
            )
            _forget_dropped_tables(connection, selection)
    return count


def _forget_dropped_tables(connection: Connection, selection: LoadFilter) -> None:
    """Forget the files and cursors of dropped tables that have no loads left under their name."""
    named = LoadFilter(table_schema=selection.table_schema, table_name=selection.table_name)
    query = f"""
        delete from headrace.tables l
        where {named.condition} and not {TABLE_EXISTS}
            and not exists (select from pg_class where oid = l.target)
            and not exists (
                select from headrace.loads
                where table_schema = l.table_schema and table_name = l.table_name)"""
    connection.execute(query, named.parameters)


def _stream(connection: Connection, query: str, values: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
    with connection.cursor("rejects") as cursor:
        yield from cursor.execute(query, values)
