"""Find, lock and describe the target table."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg import sql

from headrace.errors import Refused, UsageError, quoted
from headrace.postgres.connection import Connection, compose, explain, run
from headrace.schema.table import ColumnType, Table, TableColumn

_TYPE_NAME = re.compile(r'(?:[\w .,()\[\]]|"[^"]+")+')
LEDGER = """
    select from pg_class join pg_namespace n on n.oid = relnamespace
    where (nspname, relname) = ('headrace', 'format')
"""
_TURN_WAIT = 20  # Times `lock_timeout`: a load ahead of us in the queue is at work, not stuck.


def _described(of: str, alias: str) -> str:
    """SQL for the fields of a ColumnType, given `of`: a type's oid and modifier."""
    return f"""
        lateral (
            with recursive beneath (oid, modifier) as (
                select {of}
                union all
                select typbasetype, greatest(typtypmod, modifier)
                from beneath join pg_type using (oid) where typtype = 'd')
            select json_build_array(
                       format_type({of}),
                       case when typcategory = 'A' then 'array'
                            when typnamespace = 'pg_catalog'::regnamespace or typname = 'citext'
                            then typname else '' end,
                       modifier,
                       (select array_agg(enumlabel) from pg_enum where enumtypid = beneath.oid),
                       format_type(beneath.oid, -1)),
                   case when typcategory = 'A' then typelem else (
                       select rngsubtype from pg_range
                       where beneath.oid in (rngtypid, rngmultitypid))
                   end,
                   modifier
            from beneath join pg_type using (oid) where typtype <> 'd'
        ) {alias} (fields, element, modifier)
    """


# Of the type `t`, and of its elements if it is an array or a range.
_TYPE = (
    _described("t.oid, t.modifier", "whole")
    + " left join "
    + _described("whole.element, whole.modifier", "part")
    + " on true"
)

_COLUMNS = f"""
    select attname, attgenerated <> '', attidentity = 'a', attnotnull,
           attnotnull or users is not null,
           not pg_has_role(relowner, 'usage') or attinhcount > 0 or relkind <> 'r'
               or coalesce(not users <@ '{{{{pg_class,pg_constraint}}}}', false),
           whole.fields, part.fields
    from pg_attribute join pg_class on pg_class.oid = attrelid,
         lateral (select array_agg(classid::regclass) from pg_depend
                  where refclassid = 'pg_class'::regclass
                        and (refobjid, refobjsubid) = (attrelid, attnum)
                 ) depending (users),
         lateral (select atttypid, atttypmod) t (oid, modifier), {_TYPE}
    where attrelid = to_regclass({{table}}) and attnum > 0 and not attisdropped
    order by attnum
"""

_FACTS = """
    select relkind::text, row_security_active(oid),
           has_table_privilege(oid, 'select'), has_table_privilege(oid, 'truncate'),
           relhasindex or relchecks > 0 or relhastriggers,
           array(with recursive family (oid) as (
                     select c.oid union
                     select inhrelid from pg_inherits join family f on f.oid = inhparent)
                 select distinct coalesce(pg_partition_root(conrelid), conrelid)::regclass::text
                 from pg_constraint
                 where contype = 'f' and confrelid in (table family)
                       and conrelid not in (table family)),
           not exists (select from pg_index where indrelid = c.oid and indisunique),
           array(select json_build_array(objid::regclass::text, attname, seqincrement)
                 from pg_depend join pg_sequence on seqrelid = objid
                 join pg_attribute on (attrelid, attnum) = (refobjid, refobjsubid)
                 where refobjid = c.oid and classid = 'pg_class'::regclass
                       and pg_has_role(c.relowner, 'usage'))
    from pg_class c where oid = to_regclass({table})
"""


@dataclass
class Target:
    """The table, with the facts that decide how to write to it."""

    table: Table
    schema_exists: bool = True
    kind: str = "r"
    row_security: bool = False
    readable: bool = True
    truncatable: bool = True
    constrained: bool = False
    referenced_by: list[str] = field(default_factory=list)
    lacks_unique_index: bool = True
    sequences: list[tuple[str, str, int]] = field(default_factory=list)  # Name, column, step.

    @property
    def sql(self) -> sql.Identifier:
        return sql.Identifier(self.table.schema, self.table.name)

    @property
    def name(self) -> str:
        """As `to_regclass` reads it."""
        return self.sql.as_string()


def resolve(connection: Connection, schema: str | None, name: str) -> tuple[Table, bool]:
    """The table that a name means, and whether the database has a ledger.

    The exact name comes first, then its lower case, as SQL would read it without quotes.
    """
    query = """
        with spaces (nspname, position) as (
            select * from unnest(case when {schema}::text is null
                                      then array_remove(current_schemas(false)::text[], 'headrace')
                                      else array[{schema}, lower({schema})] end) with ordinality)
        select nspname, coalesce(relname, {name}), exists ({ledger})
        from spaces left join pg_namespace n using (nspname)
        left join pg_class on relnamespace = n.oid and relname in ({name}, lower({name}))
        order by relname is null, n.oid is null, position, relname <> {name} limit 1
    """
    row = connection.execute(
        compose(query, schema=schema, name=name, ledger=sql.SQL(LEDGER))
    ).fetchone()
    if row is None:
        raise Refused("The search path has no schema for the table.", "Write it as SCHEMA.NAME.")
    if row[0] == "headrace":
        raise UsageError("The schema headrace is the ledger's.", "Load into another schema.")
    return Table(row[0], row[1]), row[2]


def turn(table: Table, lock_timeout: float) -> list[sql.Composed]:
    """Statements that wait until no other load is writing to the table, even a future table."""
    timeout = "set local lock_timeout = {ms}"
    milliseconds = max(int(lock_timeout * 1000), 1)
    return [
        # If our machine vanishes, the server should notice in a minute and not in two hours.
        compose("set local tcp_keepalives_idle = 30"),
        compose("set local tcp_keepalives_interval = 10"),
        compose("set local tcp_keepalives_count = 3"),
        compose(timeout, ms=milliseconds * _TURN_WAIT),
        advisory_lock(Target(table).name),
        compose(timeout, ms=milliseconds),
    ]


def advisory_lock(subject: str) -> sql.Composed:
    return compose(
        "select pg_advisory_xact_lock(hashtextextended({s}, 0))", s=f"headrace {subject}"
    )


def describe(connection: Connection, table: Table, *first: str | sql.Composable) -> Target:
    """Run `first`, then lock the table's definition and read it."""
    target = Target(Table(table.schema, table.name))
    lock = compose(
        """begin
        if (select relkind in ('r', 'p') and has_table_privilege(oid, 'insert')
            from pg_class where oid = to_regclass({name})) then
            execute {statement};
        end if; end""",
        name=target.name,
        statement=f"lock table {target.name} in row exclusive mode",
    )
    *_, schema, facts, columns = run(
        connection,
        *first,
        compose("do {body}", body=lock.as_string(connection)),
        compose("select from pg_namespace where nspname = {s}", s=table.schema),
        compose(_FACTS, table=target.name),
        compose(_COLUMNS, table=target.name),
    )
    if not facts.rows:
        target.schema_exists = bool(schema.rowcount)
        return target
    target = Target(target.table, True, *facts.rows[0])
    if target.kind not in "rpvf":
        raise Refused(f"{table} exists and is not a table.", "Choose another name.")
    target.table.exists = True
    target.table.columns = _columns(columns.rows)
    return target


def columns_of(connection: Connection, name: str) -> dict[str, TableColumn]:
    return _columns(connection.execute(compose(_COLUMNS, table=name)))


def _columns(rows: Iterable[tuple[Any, ...]]) -> dict[str, TableColumn]:
    return {row[0]: TableColumn(_type(*row[-2:]), *row[1:-2]) for row in rows}


def _type(fields: list[Any], element: list[Any] | None = None) -> ColumnType:
    name, base, modifier, labels, loose = fields
    inner = _type(element) if element else None
    return ColumnType(name, base, modifier, tuple(labels) if labels else None, loose, inner)


def types_named(connection: Connection, names: Mapping[str, str]) -> dict[str, ColumnType]:
    """Have Postgres say what the `types` option means."""
    known: dict[str, ColumnType] = {}
    for name in dict.fromkeys(names.values()):
        unknown = f"`types` names {quoted(name)}, which is not a Postgres type"
        if not _TYPE_NAME.fullmatch(name):
            raise UsageError(f"{unknown}.")
        try:
            # The first statement proves that the text is one type name and nothing else.
            cursor = connection.execute(
                compose(
                    "select {name}::regtype::oid; select null::{type} limit 0",
                    name=name,
                    type=sql.SQL(name),
                )
            )
        except (psycopg.ProgrammingError, psycopg.DataError) as error:
            raise UsageError(f"{unknown}: {explain(error)}.") from None
        (oid,) = cursor.fetchall()[0]
        cursor.nextset()
        assert cursor.pgresult
        modifier = cursor.pgresult.fmod(0) if cursor.pgresult.ftype(0) == oid else -1
        source = "(select {oid}::oid, {m}) t (oid, modifier)"
        query = f"select whole.fields, part.fields from {source}, {_TYPE}"
        known[name] = _type(*connection.execute(compose(query, oid=oid, m=modifier)).fetchall()[0])
    return {column: known[name] for column, name in names.items()}


def filled(connection: Connection, target: Target, columns: list[str]) -> list[str]:
    """Those of these text columns that hold a value."""
    if not target.readable or target.row_security:
        return columns
    query = "select from {table} where {column} <> '' limit 1"
    checks = (compose(query, table=target.sql, column=sql.Identifier(name)) for name in columns)
    return [
        name
        for name, found in zip(columns, run(connection, *checks), strict=True)
        if found.rowcount
    ]
