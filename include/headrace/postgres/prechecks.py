"""Find in bulk the staged rows that Postgres would refuse or round.

Most pre-checks only save time: what they miss is found by halving, one refusal at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from psycopg import sql

from headrace.errors import quoted
from headrace.postgres import wire
from headrace.postgres.catalog import TargetTable
from headrace.postgres.connection import compose, listed
from headrace.postgres.stage import POSITION, RowRange, equal_in
from headrace.postgres.transaction import LoadTransaction
from headrace.schema.plan import Plan

# A trigger that runs before a row is checked may mend it, so such a table gives no constraints.
# The kinds are NOT NULL, check, foreign key, self-reference and unique, by their first letters.
_CONSTRAINTS = """
    with names (relation, number, name) as not materialized (
        select attrelid, attnum, attname::text from pg_attribute),
    rules (kind, name, numbers, detail, other, other_numbers) as (
        select 'n', '', array[attnum], '', 0::oid, null::int2[] from pg_attribute
        where attrelid = {table}::regclass and attnotnull
        union all
        select case when confrelid = conrelid then 's' else contype::text end,
               conname::text, conkey,
               coalesce(pg_get_expr(conbin, conrelid), confrelid::regclass::text),
               confrelid, confkey
        from pg_constraint
        where conrelid = {table}::regclass and conparentid = 0 and (contype = 'c' or (
            contype = 'f' and has_table_privilege(confrelid, 'select')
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
    order by position(kind in 'ncfus')
"""


_RETURNING = sql.SQL(" returning found.*")
_REPEATS = """
    select {position}, concat_ws(', ', {columns}) from {rows} s
    join (select {columns}, min({position}) from {rows} s group by {columns} having count(*) > 1)
         firsts ({columns}, "headrace#first") using ({columns})
    where {position} > "headrace#first"
"""


@dataclass(frozen=True)
class PreCheck:
    columns: list[str]
    reason: str
    is_bad: sql.Composable  # A condition on the staged row `s`.
    is_unique_key: bool = False
    # Whether a row is also bad if an earlier staged row has the same values.
    forbids_repeats: bool = False
    # For a table that refers to itself: the columns in which another staged row may be the parent.
    staged_parent: list[str] = field(default_factory=list)

    def statements(self, rows: RowRange) -> Iterator[sql.Composed]:
        """Each removes bad rows from the range, and returns their positions and values."""
        if not {*self.columns, *self.staged_parent} <= rows.values.keys():
            return
        parts = {"position": POSITION, "rows": rows.query, "columns": listed(self.columns)}
        is_bad = self.is_bad
        if self.staged_parent:
            is_bad += compose(
                " and not exists (select from {rows} t where {equal})",
                rows=rows.query,
                equal=equal_in(self.columns, self.staged_parent),
            )
        template = "select {position}, concat_ws(', ', {columns}) from {rows} s where {is_bad}"
        is_bad = compose("not {deletes} and {is_bad}", deletes=rows.deletes, is_bad=is_bad)
        yield rows.remove(compose(template, is_bad=is_bad, **parts)) + _RETURNING
        if self.forbids_repeats:
            yield rows.remove(compose(_REPEATS, **parts)) + _RETURNING


def for_rounding(plan: Plan) -> list[PreCheck]:
    """Postgres reads some types for us, and would fit values to their modifiers in silence."""
    checks = []
    for name, column in plan.columns.items():
        is_read_by_postgres = column.type.family == "other" and not wire.can_encode(column.type)
        if is_read_by_postgres and column.type.modifier >= 0:
            is_bad = compose(
                "{value}::{type} <> {value}",
                value=sql.Identifier(name),
                type=sql.SQL(column.type.sql),
            )
            checks.append(PreCheck([name], f"would be rounded or cut in {column.type.sql}", is_bad))
    return checks


def for_constraints(
    transaction: LoadTransaction, target: TargetTable, plan: Plan, unique_keys: bool
) -> list[PreCheck]:
    """One for each NOT NULL, CHECK and foreign key, and with `unique_keys` for each of those."""
    found = transaction.rows(compose(_CONSTRAINTS, table=target.quoted_name))
    found = [row for row in found if row[3] and set(row[3]) <= plan.columns.keys()]
    # With two unique keys, a row may repeat only a row that the other key turns away.
    has_one_key = [row[0] for row in found].count("u") == 1
    checks = []
    for kind, name, detail, columns, other_columns in found:
        if kind == "n":
            is_bad = compose("{column} is null", column=listed(columns))
            checks.append(PreCheck(columns, "is empty, but the column is NOT NULL", is_bad))
        elif kind == "c":
            is_bad = compose("not ({check})", check=sql.SQL(detail))
            checks.append(PreCheck(columns, f"breaks the check {quoted(name)}", is_bad))
        elif kind in "fs":
            is_bad = compose(
                "({columns}) is not null and not exists (select from {parent} t where {equal})",
                columns=listed(columns),
                parent=sql.SQL(detail),
                equal=equal_in(columns, other_columns),
            )
            reason = f"is not in {detail}, as {quoted(name)} requires"
            staged_parent = other_columns if kind == "s" else []
            checks.append(PreCheck(columns, reason, is_bad, staged_parent=staged_parent))
        elif unique_keys:
            template = "exists (select from {table} t where {equal})"
            is_bad = compose(template, table=target.sql, equal=equal_in(columns))
            reason = f"is a duplicate, which {name} forbids"
            checks.append(
                PreCheck(columns, reason, is_bad, is_unique_key=True, forbids_repeats=has_one_key)
            )
    return checks
