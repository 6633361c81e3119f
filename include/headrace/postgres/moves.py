"""The statements that move staged rows into the target. Each is named for the count it yields."""

from psycopg import sql

from headrace.options import Options
from headrace.postgres.catalog import Target
from headrace.postgres.connection import compose, listed
from headrace.postgres.screens import same
from headrace.postgres.stage import ROW, Span
from headrace.schema.plan import Plan, Rule

Moves = dict[str, sql.Composed]

_INSERT = "insert into {table} ({columns}) overriding system value select {columns} from {rows} s"


def append(target: Target, span: Span) -> Moves:
    insert = compose(_INSERT, table=target.sql, columns=listed(span.values), rows=span.rows)
    return {"rows_inserted": insert}


def merge(target: Target, plan: Plan, span: Span, options: Options) -> Moves:
    """Needs no unique index: the table is locked against other writers instead."""
    parts = {
        "table": target.sql,
        "rows": span.rows,
        "row": ROW,
        "key": listed(plan.key),
        "same": same(plan.key, plan.key),
        "columns": listed(span.values),
    }
    superseded = """
        select {row} from {rows} s join (
            select {key}, max({row}) from {rows} s group by {key} having count(*) > 1
        ) lasts ({key}, "headrace#last") using ({key}) where {row} < "headrace#last"
    """
    counted = "with removed as ({delete}) select count(*) from removed"
    moves = {"rows_superseded": compose(counted, delete=span.remove(compose(superseded, **parts)))}
    changing = [plan.rules[name] for name in span.values if name not in plan.key]
    if changing and options.keep_existing != "rows":
        template = "coalesce({new}, {old})" if options.keep_existing == "values" else "{new}"
        values = [
            compose(template, new=sql.Identifier("s", r.name), old=sql.Identifier("t", r.name))
            for r in changing
        ]
        update = """
            with updated as (
                update {table} t set ({names}) = row({values}) from {rows} s
                where {same} and ({differs}) returning s.{row})
            select count(distinct {row}) from updated
        """
        moves["rows_updated"] = compose(
            update,
            names=listed(rule.name for rule in changing),
            values=listed(values),
            differs=listed(map(_differs, changing, values), " or "),
            **parts,
        )
    new = " where not exists (select from {table} t where {same}) order by {row}"
    return moves | {"rows_inserted": compose(_INSERT + new, **parts)}


def _differs(rule: Rule, value: sql.Composable) -> sql.Composed:
    # Some types have no equality, and citext's would hide a change of case.
    plain = rule.type.family != "other" or rule.type.base in ("text", "varchar", "jsonb", "uuid")
    old = sql.Identifier("t", rule.name)
    if plain:
        return compose("{old} is distinct from {new}", old=old, new=value)
    template = "{old}::text is distinct from {new}::{type}::text"
    return compose(template, old=old, new=value, type=sql.SQL(rule.type.sql))


def delete_missing(target: Target, plan: Plan, span: Span) -> Moves:
    template = "delete from {table} t where not exists (select from {rows} s where {same})"
    delete = compose(template, table=target.sql, rows=span.rows, same=same(plan.key, plan.key))
    return {"rows_deleted": delete}
