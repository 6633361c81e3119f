"""What identifies the rows of a child table, and what they hold that no load could write again."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from psycopg import sql

from headrace.postgres import comparison
from headrace.postgres.connection import compose, listed
from headrace.postgres.modes.base import Mode
from headrace.postgres.stage import RowRange

_REFERENCES = """
    select conrelid::regclass::text,
           has_table_privilege(conrelid, 'select') and not row_security_active(conrelid),
           case when condeferred then format('%s.%I', connamespace::regnamespace, conname) end,
           conrelid = confrelid,
           array_agg(theirs.attname::text), array_agg(ours.attname::text)
    from pg_constraint c, unnest(conkey, confkey) numbers (referring, referred),
         pg_attribute theirs, pg_attribute ours
    where confrelid = {oid}::oid and conparentid = 0 and conrelid <> all({children}::oid[])
          and (theirs.attrelid, theirs.attnum) = (conrelid, referring)
          and (ours.attrelid, ours.attnum) = (confrelid, referred)
    group by c.oid
"""


class _Reference(NamedTuple):
    table: str
    is_readable: bool
    name_if_deferred: str | None
    is_from_itself: bool
    columns: list[str]
    referred: list[str]


@dataclass
class ChildRows:
    mode: Mode
    staged: RowRange | None = None  # For the tables above, which are merged first.

    @property
    def values(self) -> list[str]:
        """A column that this load adds says nothing about which stored row an element has."""
        plan = self.mode.plan
        return [name for name in plan.columns if name not in (*plan.key, *plan.added)]

    def digest(self, row: str, names: Iterable[str]) -> sql.Composed:
        return comparison.digest(self.mode.target, row, [self.mode.plan.columns[n] for n in names])

    @property
    def are_more_than_values(self) -> bool:
        """Otherwise nobody can tell which row an element is written to."""
        return bool(self._identifying_keys or self._own_columns or self._may_be_referred_to)

    @cached_property
    def identity(self) -> list[str]:
        """The unique key that identifies an element, if any: by choice, one that is referred to."""
        keys = self._identifying_keys
        referred = [set(each.referred) for each in self._references] if len(keys) > 1 else []
        return min(keys, key=lambda key: set(key) not in referred, default=[])

    def check_references_at_once(self) -> None:
        """By the commit, a deferred foreign key to a position would find another element there."""
        plan = self.mode.plan
        positions = set(plan.key) - set(self.mode.options.within)
        for each in self._references:
            is_loaded = each.is_from_itself and set(each.columns) <= plan.columns.keys()
            if each.name_if_deferred and positions.intersection(each.referred) and not is_loaded:
                template = "set constraints {name} immediate"
                self.mode.transaction.queue(compose(template, name=sql.SQL(each.name_if_deferred)))

    def holds_more(self, row: str) -> sql.Composed:
        """The condition that a row is referred to, or has a value that somebody else put there."""
        target = self.mode.target
        conditions: list[sql.Composable] = [sql.SQL("false")]
        conditions += [compose("not {it}", it=target.is_unset(row, n)) for n in self._own_columns]
        for each in self._references:
            condition = compose(
                "exists (select from {table} r where {equal})" if each.is_readable else "true",
                table=sql.SQL(each.table),
                equal=equal_rows("r", each.columns, row, each.referred),
            )
            conditions.append(condition)
        return compose("({any})", any=listed(conditions, " or "))

    @property
    def _identifying_keys(self) -> list[list[str]]:
        plan = self.mode.plan
        keys = self.mode.target.facts.unique_keys
        return [k for k in keys if set(k) <= plan.columns.keys() and not set(k) <= set(plan.key)]

    @property
    def _own_columns(self) -> list[str]:
        stored = self.mode.target.definition.columns
        return [n for n in stored if n not in self.mode.plan.columns and not stored[n].generated]

    @property
    def _may_be_referred_to(self) -> bool:
        return bool(self.mode.outside_referrers) or self.mode.target.facts.refers_to_itself

    @cached_property
    def _references(self) -> list[_Reference]:
        if not self._may_be_referred_to:
            return []
        children = [child.target.facts.oid for child in self.mode.children]
        query = compose(_REFERENCES, oid=self.mode.target.facts.oid, children=children)
        return [_Reference._make(row) for row in self.mode.transaction.rows(query)]


def equal_rows(
    one: str, columns: Collection[str], other: str, other_columns: Collection[str]
) -> sql.Composed:
    """The condition that two rows, by their names in a query, agree in these columns."""
    pairs = zip(columns, other_columns, strict=True)
    equal = (listed([sql.Identifier(one, a), sql.Identifier(other, b)], " = ") for a, b in pairs)
    return listed(equal, " and ")
