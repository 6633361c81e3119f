"""The ledger, added up by table, by period and by column."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from psycopg.rows import class_row

from headrace.postgres import history
from headrace.postgres.connection import Connection
from headrace.postgres.history import Load, Selection

Per = Literal["load", "day", "week"]
RECENT_LOADS = 20
PERIODS = 60


@dataclass
class Table:
    """A table with its recent loads, newest first."""

    recent: list[Load]
    loaded_at: datetime | None
    exists: bool


@dataclass
class Overview:
    """One page of tables, and counts over all the pages."""

    tables: list[Table]
    count: int = 0
    failing: int = 0
    rejecting: int = 0


@dataclass
class Period:
    """One bar of a chart: a single load, or all the loads of a day or week."""

    start: datetime
    load_id: int | None = None
    loads: int = 0
    failed: int = 0
    inserted: int = 0
    updated: int = 0
    unchanged: int = 0
    rejected: int = 0
    deleted: int = 0
    seconds: float = 0.0


def overview(
    connection: Connection, selection: Selection, search: str = "", limit: int = 1, offset: int = 0
) -> Overview:
    """Tables in trouble first. Dropped ones, temporary ones for instance, must be asked for."""
    query = f"""
        with tables as (
            select max(id) as id, max(started_at) filter (where status = 'loaded') as loaded_at
            from headrace.loads where {selection.condition} group by table_schema, table_name
        ), states as (
            select table_schema, table_name, loaded_at, {history.TABLE_EXISTS} as there,
                status = 'failed' as failing, status = 'loaded' and rows_rejected > 0 as rejecting
            from tables join headrace.loads l using (id)
            where strpos(lower(table_schema || '.' || table_name), lower(%(search)s)) > 0
        )
        select array(
                select id from headrace.loads
                where table_schema = s.table_schema and table_name = s.table_name
                    and {selection.condition}
                order by id desc limit {RECENT_LOADS}),
            loaded_at, there, tables, failing_tables, rejecting_tables
        from (
            select *, count(*) over () as tables, sum(failing::int) over () as failing_tables,
                sum(rejecting::int) over () as rejecting_tables
            from states where there or failing or %(asked)s
            order by failing desc, rejecting desc, table_schema, table_name
            limit %(limit)s offset %(offset)s
        ) s"""
    asked = bool(search) or selection.table_name is not None
    values = {"search": search, "asked": asked, "limit": limit, "offset": offset}
    rows = connection.execute(query, selection.parameters | values).fetchall()
    if not rows:
        return Overview([])
    wanted = selection.narrowed(ids=[load_id for row in rows for load_id in row[0]])
    loads = {load.id: load for load in history.loads(connection, wanted)}
    tables = [
        Table([loads[i] for i in ids], loaded_at, there) for ids, loaded_at, there, *_ in rows
    ]
    return Overview(tables, *rows[0][3:])


def last_day(connection: Connection, selection: Selection) -> tuple[int, int]:
    """How many loads ran in the last 24 hours, and how many rows they wrote."""
    query = f"""
        select count(*),
            coalesce(sum(rows_inserted + rows_updated) filter (where status = 'loaded'), 0)::bigint
        from headrace.loads where {selection.condition} and started_at > now() - interval '1 day'"""
    [(loads, rows)] = connection.execute(query, selection.parameters)
    return loads, rows


def periods(connection: Connection, selection: Selection, per: Per) -> list[Period]:
    """The latest periods, oldest first. Days and weeks with no load are there, and empty."""
    sums = ", ".join(
        f"coalesce(sum(rows_{name}) filter (where status = 'loaded'), 0)::bigint as {name}"
        for name in ("inserted", "updated", "unchanged", "rejected", "deleted")
    )
    start = "started_at" if per == "load" else "date_trunc(%(per)s, started_at)"
    query = f"""
        select {start} as start, {"id" if per == "load" else "null::bigint"} as load_id,
            count(*) as loads, count(*) filter (where status = 'failed') as failed,
            avg(seconds) as seconds, {sums}
        from headrace.loads where {selection.condition}
        group by 2, 1 order by 2 desc, 1 desc limit {PERIODS}"""
    cursor = connection.cursor(row_factory=class_row(Period))
    found = cursor.execute(query, {**selection.parameters, "per": per}).fetchall()
    if per == "load":
        return found[::-1]
    by_start = {period.start: period for period in found}
    step = timedelta(days=1 if per == "day" else 7)
    starts = (found[0].start - step * n for n in reversed(range(PERIODS)))
    return [by_start.get(start) or Period(start) for start in starts]


def rejects_by_column(connection: Connection, load: Load) -> list[tuple[str | None, int]]:
    query = """
        select column_name, count(*) from headrace.rejects where load_id = %s
        group by 1 order by 2 desc, 1 limit 8"""
    return connection.execute(query, [load.id]).fetchall()
