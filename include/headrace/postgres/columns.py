"""Read the columns of a table, and the types that `types` names, from the catalog."""

import re
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import psycopg
from psycopg import sql

from headrace.errors import UsageError, quoted
from headrace.postgres.connection import Connection, compose, explain
from headrace.schema.table import ColumnType, TableColumn

_TYPE_NAME = re.compile(r'(?:[\w .,()\[\]]|"[^"]+")+')


# Describes the type `t`, given as an oid and a modifier, and after it every type that it is made
# of, depth first: a domain's base, an array's or a range's element, a composite type's fields.
# `money` has 19 digits, of which `lc_monetary` says how many are decimals, so it gets the modifier
# of such a numeric.
_DESCRIPTION = """(
    with recursive parts (path, oid, modifier) as (
        select array[]::int[], t.oid, t.modifier
        union all
        select path || part.position, part.oid, part.modifier
        from parts whole join pg_type using (oid), lateral (
            select 0, typbasetype, greatest(typtypmod, whole.modifier) where typtype = 'd'
            union all
            select 0, typelem, whole.modifier where typtype = 'b' and typcategory = 'A'
            union all
            select 0, rngsubtype, -1 from pg_range
            where typtype in ('r', 'm') and whole.oid in (rngtypid, rngmultitypid)
            union all
            select field.attnum, field.atttypid, field.atttypmod from pg_attribute field
            where typtype = 'c' and field.attrelid = typrelid
                  and field.attnum > 0 and not field.attisdropped
        ) part (position, oid, modifier))
    select json_agg(json_build_array(
               cardinality(path),
               format_type(oid, modifier),
               (select case when typtype = 'd' then 'domain'
                            when typtype = 'c' then 'composite'
                            when typcategory = 'A' then 'array'
                            when typnamespace = 'pg_catalog'::regnamespace or typname = 'citext'
                            then typname else '' end
                from pg_type where pg_type.oid = parts.oid),
               case when oid = 'money'::regtype
                    then (19 << 16) + scale(1::money::numeric) + 4 else modifier end,
               (select array_agg(enumlabel) from pg_enum where enumtypid = parts.oid),
               format_type(oid, -1)) order by path)
    from parts
)"""

# Postgres rebuilds indexes and constraints for a new type, but refuses if anything else depends on
# the column. A view depends on it through its rule, which users do not know by name.
QUERY = f"""
    select attname, attgenerated <> '', attidentity = 'a', attnotnull,
           not pg_has_role(relowner, 'usage'), attinhcount > 0 or relkind <> 'r',
           (select json_agg(json_build_array(
                       classid in ('pg_class'::regclass, 'pg_constraint'::regclass),
                       coalesce((select pg_describe_object('pg_class'::regclass, ev_class, 0)
                                 from pg_rewrite
                                 where classid = 'pg_rewrite'::regclass and pg_rewrite.oid = objid
                                       and rulename = '_RETURN'),
                                pg_describe_object(classid, objid, objsubid))))
            from pg_depend
            where refclassid = 'pg_class'::regclass
                  and (refobjid, refobjsubid) = (attrelid, attnum)),
           {_DESCRIPTION}
    from pg_attribute join pg_class on pg_class.oid = attrelid,
         lateral (select atttypid, atttypmod) t (oid, modifier)
    where attrelid = to_regclass({{table}}) and attnum > 0 and not attisdropped
    order by attnum
"""


def columns_of(connection: Connection, name: str) -> dict[str, TableColumn]:
    return from_rows(connection.execute(compose(QUERY, table=name)))


def from_rows(rows: Iterable[tuple[Any, ...]]) -> dict[str, TableColumn]:
    """The columns that the rows of `QUERY` describe."""
    return {name: _column(*facts) for name, *facts in rows}


def _column(
    generated: bool,
    always_identity: bool,
    not_null: bool,
    not_owner: bool,
    inherited: bool,
    dependents: list[tuple[bool, str]] | None,
    description: list[list[Any]],
) -> TableColumn:
    obstacles = sorted({name for rebuilt, name in dependents or () if not rebuilt})
    if not_owner:
        obstacles.append("the role, which does not own the table")
    if inherited:
        obstacles.append("the table's partitioning or inheritance")
    return TableColumn(
        _type(deque(description)),
        generated=generated,
        always_identity=always_identity,
        not_null=not_null,
        has_dependents=not_null or bool(dependents),
        obstacles=tuple(obstacles),
    )


def _type(description: deque[list[Any]]) -> ColumnType:
    """Take one type, with all its parts, off the front of a description."""
    depth, name, base, modifier, labels, base_sql = description.popleft()
    parts = []
    while description and description[0][0] > depth:
        parts.append(_type(description))
    if base == "domain":
        return replace(parts[0], sql=name)
    type_ = ColumnType(name, base, modifier, tuple(labels) if labels else None, base_sql)
    if base == "composite":
        return replace(type_, fields=tuple(parts))
    return replace(type_, element=parts[0]) if parts else type_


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
        query = f"select {_DESCRIPTION} from (select {{oid}}::oid, {{modifier}}) t (oid, modifier)"
        (description,) = connection.execute(compose(query, oid=oid, modifier=modifier)).fetchall()[
            0
        ]
        known[name] = _type(deque(description))
    return {column: known[name] for column, name in names.items()}
