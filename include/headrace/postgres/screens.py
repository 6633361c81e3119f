"""Find in bulk the staged rows that Postgres would refuse or round.

Most screens only save time: what they miss is found by halving, one refusal at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from psycopg import sql

from headrace.errors import quoted
from headrace.postgres import stage, wire
from headrace.postgres.catalog import Target
from headrace.postgres.connection import Connection, compose, listed
from headrace.schema.plan import Plan

# A trigger that runs before the row is checked may mend it, so then there are none to screen by.
_CONSTRAINTS = """
    with names (relation, number, name) as not materialized (
        select attrelid, attnum, attname::text from pg_attribute),
    rules (kind, name, numbers, detail, other, other_numbers) as (
        select 'n', '', array[attnum], '', 0::oid, null::int2[] from pg_attribute
        where attrelid = {table}::regclass and attnotnull
        union all
        select contype::text, conname::text, conkey,
               coalesce(pg_get_expr(conbin, conrelid), confrelid::regclass::text),
               confrelid, confkey
        from pg_constraint
        where conrelid = {table}::regclass and conparentid = 0 and (contype = 'c' or (
            contype = 'f' and confrelid <> conrelid and has_table_privilege(confrelid, 'select')
            and not row_security_active(confrelid)))
        union all
        select 'u', indexrelid::regclass::text, (indkey::int2[])[0:indnkeyatts - 1], '', 0, null
        from pg_index
        where indrelid = {table}::regclass and indisunique and indpred is null and indexprs is null
              and has_table_privilege(indrelid, 'select'))
    select kind, name, detail,
           array(select names.name from unnest(numbers) with ordinality n (number, position)
                 left join names on (relation, names.number) = ({table}::regclass, n.number)
                 order by position),
           array(select names.name from unnest(other_numbers) with ordinality n (number, position)
                 join names on (relation, names.number) = (other, n.number) order by position)
    from rules
    where not exists (
        select from pg_trigger where tgtype & 3 = 3 and tgrelid in (
            select {table}::regclass union select relid from pg_partition_tree({table})))
    order by position(kind in 'ncfu')
"""


@dataclass(frozen=True)
class Screen:
    """`test` holds for the bad rows of `s`. With `repeats`, so do all but the first alike."""

    columns: list[str]
    reason: str
    test: sql.Composable
    repeats: bool = False

    def statements(self, span: stage.Span) -> Iterator[sql.Composed]:
        """Each removes bad rows from the span, and returns their positions and values."""
        if not set(self.columns) <= span.values.keys():
            return
        parts = {"row": stage.ROW, "rows": span.rows, "columns": listed(self.columns)}
        shown = "select {row}, concat_ws(', ', {columns})"
        yield span.remove(compose(shown + " from {rows} s where {test}", test=self.test, **parts))
        if self.repeats:
            repeated = """ from {rows} s join (
                select {columns}, min({row}) from {rows} s group by {columns} having count(*) > 1
            ) firsts ({columns}, "headrace#first") using ({columns})
            where {row} > "headrace#first" """
            yield span.remove(compose(shown + repeated, **parts))


def same(ours: list[str], theirs: list[str]) -> sql.Composed:
    """That the staged row `s` and the stored row `t` agree in these columns."""
    pairs = zip(ours, theirs, strict=True)
    equal = (
        compose("{t} = {s}", s=sql.Identifier("s", a), t=sql.Identifier("t", b)) for a, b in pairs
    )
    return listed(equal, " and ")


def rounding(plan: Plan) -> list[Screen]:
    """Postgres reads some types for us, and would fit values to their modifiers in silence."""
    screens = []
    for name, rule in plan.rules.items():
        if not wire.can_encode(rule.type) and rule.type.modifier >= 0:
            test = compose(
                "{value}::{type} <> {value}",
                value=sql.Identifier(name),
                type=sql.SQL(rule.type.sql),
            )
            screens.append(Screen([name], f"would be rounded or cut in {rule.type.sql}", test))
    return screens


def constraints(connection: Connection, target: Target, merging: bool) -> list[Screen]:
    screens = []
    for kind, name, detail, columns, others in connection.execute(
        compose(_CONSTRAINTS, table=target.name)
    ):
        if not columns or None in columns:
            continue
        if kind == "n":
            test = compose("{column} is null", column=listed(columns))
            screens.append(Screen(columns, "is empty, but the column is NOT NULL", test))
        elif kind == "c":
            test = compose("not ({check})", check=sql.SQL(detail))
            screens.append(Screen(columns, f"breaks the check {quoted(name)}", test))
        elif kind == "f":
            template = "({columns}) is not null and not exists (select from {other} t where {same})"
            test = compose(
                template, columns=listed(columns), other=sql.SQL(detail), same=same(columns, others)
            )
            screens.append(Screen(columns, f"is not in {detail}, as {quoted(name)} requires", test))
        elif not merging:
            template = "exists (select from {table} t where {same})"
            test = compose(template, table=target.sql, same=same(columns, columns))
            screens.append(
                Screen(columns, f"is a duplicate, which {name} forbids", test, repeats=True)
            )
    return screens
