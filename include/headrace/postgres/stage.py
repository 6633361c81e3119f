"""Rows staged in a temporary table, from which SQL moves them into the target."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import pyarrow as pa
from psycopg import sql

from headrace import arrays
from headrace.arrays import Numbers
from headrace.errors import Refused, quoted
from headrace.postgres import wire
from headrace.postgres.catalog import TargetTable
from headrace.postgres.connection import compose, listed
from headrace.postgres.transaction import LoadTransaction
from headrace.schema.plan import Plan
from headrace.schema.table import BUILT_IN, JSONS, TEXT, ColumnType

POSITION_NAME = "headrace#position"  # The row's position in the source.
POSITION = sql.Identifier(POSITION_NAME)
# A child row's position is its parent's shifted by this many bits, plus its number in the batch.
# A row of the largest size that we take cannot hold more elements than that.
CHILD_BITS = 26

# Marks are facts about a row that are staged with it, but are no column of the target.
DELETES_NAME, SOURCE_NUMBER_NAME = "headrace#deletes", "headrace#source"
DELETES, SOURCE_NUMBER = sql.Identifier(DELETES_NAME), sql.Identifier(SOURCE_NUMBER_NAME)
_MARK_TYPES = {DELETES_NAME: BUILT_IN["boolean"], SOURCE_NUMBER_NAME: BUILT_IN["bigint"]}

# A JSON array is as good as Postgres's own spelling of one. Going by text, nothing is cut to fit.
_ARRAY = r"""
    (case when {column} ~ '^\s*\[(?![\d:\[\]-]*=)'
          then array(select {elements}({column}::jsonb))::text::{type}
          else {column}::{type} end)
"""


# The child tables, by number, whose arrays the header of some rows names. Records have no header.
Arrays = frozenset[int] | None


class EncodedRows(NamedTuple):
    """Rows in COPY's binary format, which lie in the source from `first` to `last`."""

    columns: tuple[str, ...]
    payload: Numbers
    first: int
    last: int
    arrays: Arrays = None


@dataclass(frozen=True)
class RowRange:
    """The staged rows from position `first` to `last`, which all set the same columns."""

    table: sql.Identifier
    columns: Mapping[
        str, str
    ]  # For each column of the target, the column of `table` that holds it.
    values: Mapping[str, sql.Composable]  # For each, how to read it as the target's type.
    first: int
    last: int
    marks: tuple[str, ...] = ()
    has_distinct_keys: bool = False  # False also where that is not known.
    arrays: Arrays = None
    # The columns and arrays that the rows give, if those of a key's other rows may differ.
    given: frozenset[str] = frozenset()

    @property
    def deletes(self) -> sql.Composable:
        """The condition that a row deletes its key."""
        return DELETES if DELETES_NAME in self.marks else sql.SQL("false")

    @property
    def condition(self) -> sql.Composed:
        template = "{position} between {first} and {last}"
        return compose(template, position=POSITION, first=self.first, last=self.last)

    @property
    def query(self) -> sql.Composed:
        """A subquery of the rows, with the target's column names and types."""
        values = (
            compose("{value} as {name}", value=value, name=sql.Identifier(name))
            for name, value in self.values.items()
        )
        return compose(
            "(select {values} from {table} where {condition})",
            values=listed([POSITION, *self.marks, *values]),
            table=self.table,
            condition=self.condition,
        )

    def remove(self, query: sql.Composable) -> sql.Composed:
        """A statement that deletes the rows whose positions a query gives, as `found`."""
        template = (
            "delete from {table} s using ({query}) found where s.{position} = found.{position}"
        )
        return compose(template, table=self.table, query=query, position=POSITION)

    def halves(self) -> tuple[Self, Self]:
        middle = (self.first + self.last) // 2
        return replace(self, last=middle), replace(self, first=middle + 1)


class Stage:
    """A temporary table that takes every converted row, so that only the move can refuse one."""

    def __init__(
        self, transaction: LoadTransaction, target: TargetTable, plan: Plan, marks: Iterable[str]
    ) -> None:
        require_temporary_tables(transaction, target)
        self._transaction, self._target = transaction, target
        self._types = {name: column.type for name, column in plan.columns.items()}
        _refuse_to_misread_money(transaction, self._types)
        self._types |= {name: _MARK_TYPES[name] for name in marks}
        self.table = transaction.temporary_name("stage")
        columns = [compose("{position} bigint", position=POSITION)]
        for name, column_type in self._types.items():
            staged_type = sql.SQL(_staged_type(column_type).base_sql)
            columns.append(compose("{name} {type}", name=sql.Identifier(name), type=staged_type))
        template = "create temporary table {table} ({columns}) on commit drop"
        transaction.queue(compose(template, table=self.table, columns=listed(columns)))

    def encode(self, values: Mapping[str, pa.Array], positions: Numbers) -> Numbers:
        columns = [(cells, _staged_type(self._types[name]).base) for name, cells in values.items()]
        return wire.encode([(arrays.from_numpy(positions), "int8"), *columns])

    def copy(self, columns: tuple[str, ...], batches: Iterable[EncodedRows]) -> RowRange:
        bounds: list[int] = []

        def payloads() -> Iterator[Numbers]:
            for batch in batches:
                bounds.extend((batch.first, batch.last))
                yield batch.payload

        self._transaction.copy(self.table, (POSITION_NAME, *columns), payloads())
        marks = tuple(name for name in columns if name in _MARK_TYPES)
        values = {name: self._value(name) for name in columns if name not in marks}
        same_names = {name: name for name in values}
        return RowRange(self.table, same_names, values, bounds[0], bounds[-1], marks)

    def _value(self, name: str) -> sql.Composable:
        """How to read a staged column as its target's type."""
        column_type = self._types[name]
        holds_json = column_type.element and column_type.element.base in JSONS
        value = compose(
            _ARRAY if column_type.base == "array" else "{column}::{type}",
            column=sql.Identifier(name),
            type=sql.SQL(column_type.base_sql),
            elements=sql.SQL("jsonb_array_elements" if holds_json else "jsonb_array_elements_text"),
        )
        return collated(self._target, name, value)


def collated(target: TargetTable, name: str, value: sql.Composable) -> sql.Composable:
    """The value under its column's collation, so that keys compare as the table compares them."""
    if collation := target.facts.loose_collations.get(name):
        return compose("({value} collate {collation})", value=value, collation=sql.SQL(collation))
    return value


def require_temporary_tables(transaction: LoadTransaction, target: TargetTable) -> None:
    if not target.may_create_temporary_tables:
        ((role, database),) = transaction.rows(
            "select quote_ident(current_user), quote_ident(current_database())"
        )
        raise Refused(
            f"This load needs a temporary table, which the role {role} may not create.",
            f"Ask for: GRANT TEMPORARY ON DATABASE {database} TO {role};",
        )


def _refuse_to_misread_money(transaction: LoadTransaction, types: Mapping[str, ColumnType]) -> None:
    """Postgres reads the parts of a value from text, and `money` by the rules of its locale."""
    for name, column_type in types.items():
        if _holds_money(column_type) and transaction.rows("select where '1.0'::money <> 1::money"):
            raise Refused(
                f"The column {quoted(name)} has `money` inside its values, and under this "
                "server's lc_monetary Postgres would read 1.25 there as 125.",
                "Use `numeric` in place of `money` in that column's type.",
            )


def _holds_money(column_type: ColumnType) -> bool:
    parts = filter(None, [column_type.element, *column_type.fields])
    return any(part.base == "money" or _holds_money(part) for part in parts)


def equal_in(staged: Iterable[str], stored: Iterable[str] | None = None) -> sql.Composed:
    """The condition that the staged row `s` and the stored row `t` agree in these columns."""
    names = list(staged)
    pairs = zip(names, stored or names, strict=True)
    template = "{stored} = {staged}"
    equal = (
        compose(template, staged=sql.Identifier("s", ours), stored=sql.Identifier("t", theirs))
        for ours, theirs in pairs
    )
    return listed(equal, " and ")


def _staged_type(column_type: ColumnType) -> ColumnType:
    if column_type.base == "money":
        return BUILT_IN["numeric"]
    return column_type if wire.can_encode(column_type) and column_type.base not in JSONS else TEXT
