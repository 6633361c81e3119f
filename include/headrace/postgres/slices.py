"""The slices of a table that a load may delete from: the values of the `within` columns."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import msgspec
from psycopg import sql

from headrace.postgres import canonical
from headrace.postgres.catalog import TargetTable
from headrace.postgres.connection import compose, listed
from headrace.postgres.stage import POSITION, SOURCE_NUMBER, RowRange, equal_in
from headrace.postgres.transaction import LoadTransaction
from headrace.schema.names import snake
from headrace.schema.table import ColumnType

# A slice is named by a JSON object, which has the text of its value in each column.
SliceName = str


@dataclass(frozen=True)
class Slices:
    """A temporary table with one row for each slice."""

    table: sql.Identifier
    columns: list[str]

    @classmethod
    def of_query(cls, transaction: LoadTransaction, rows: sql.Composable, names: list[str]) -> Self:
        slices = cls(transaction.temporary_name("slices"), names)
        template = """create temporary table {table} on commit drop as
                      select distinct {columns} from {rows} s;
                      analyze {table}"""
        transaction.queue(compose(template, table=slices.table, columns=listed(names), rows=rows))
        return slices

    @classmethod
    def named(
        cls,
        transaction: LoadTransaction,
        names: Collection[SliceName],
        types: Mapping[str, ColumnType],
    ) -> Self:
        values = (
            canonical.from_text(compose("slice ->> {name}", name=name), column_type)
            + compose(" as {name}", name=sql.Identifier(name))
            for name, column_type in types.items()
        )
        template = "(select {values} from jsonb_array_elements({names}) slice)"
        rows = compose(template, values=listed(values), names=f"[{','.join(names)}]")
        return cls.of_query(transaction, rows, list(types))

    @property
    def hold_the_row(self) -> sql.Composed:
        """The condition that the stored row `t` lies in one of the slices."""
        template = "exists (select from {table} s where {equal})"
        return compose(template, table=self.table, equal=equal_in(self.columns))


def name_of(values: Mapping[str, str]) -> SliceName:
    return msgspec.json.encode(values).decode()


def canonical_name(
    transaction: LoadTransaction, values: Mapping[str, str], types: Mapping[str, ColumnType]
) -> SliceName:
    """The name that `by_source` gives the slice with these values."""
    table = Slices.named(transaction, [name_of(values)], types).table
    query = compose("select {name} from {slices} s", name=_name(types), slices=table)
    return str(transaction.rows(query)[0][0])


def by_source(
    transaction: LoadTransaction, rows: RowRange, types: Mapping[str, ColumnType]
) -> dict[int, set[SliceName]]:
    """For the number of each source among the staged rows, the slices that it holds."""
    template = """select {source}, {name}
                  from (select distinct {source}, {columns} from {rows} s) s"""
    query = compose(
        template, source=SOURCE_NUMBER, name=_name(types), columns=listed(types), rows=rows.query
    )
    found = defaultdict(set)
    for source, name in transaction.rows(query):
        found[source].add(name)
    return found


def remove(
    transaction: LoadTransaction,
    rows: RowRange,
    unwanted: Collection[tuple[int, SliceName]],
    types: Mapping[str, ColumnType],
) -> int:
    """Take the rows of these sources' slices out of the stage, and count them."""
    if not unwanted:
        return 0
    template = """select {position} from {rows} s
                  where ({source}, {name}) in (
                      select * from unnest({sources}::int8[], {names}::text[]))"""
    sources, names = zip(*unwanted, strict=True)
    query = compose(
        template,
        position=POSITION,
        rows=rows.query,
        source=SOURCE_NUMBER,
        name=_name(types),
        sources=list(sources),
        names=list(names),
    )
    return transaction.rowcount(rows.remove(query))


def with_rows(
    transaction: LoadTransaction,
    target: TargetTable,
    names: Collection[SliceName],
    types: Mapping[str, ColumnType],
) -> list[SliceName]:
    """Those of the slices in which the table has rows."""
    if not names:
        return []
    query = compose(
        "select {name} from {slices} s where exists (select from {table} t where {equal})",
        name=_name(types),
        slices=Slices.named(transaction, names, types).table,
        table=target.sql,
        equal=equal_in(list(types)),
    )
    return [name for (name,) in transaction.rows(query)]


def first_other(
    transaction: LoadTransaction, target: TargetTable, names: Collection[SliceName]
) -> SliceName | None:
    """A slice in which the table has rows, and which is none of these."""
    stored, columns = target.definition.columns, msgspec.json.decode(next(iter(names)))
    if not stored.keys() >= columns.keys():
        return None
    types = {name: stored[name].type for name in columns}
    query = compose(
        "select {name} from (select * from {table} t where not {is_named} limit 1) s",
        name=_name(types),
        table=target.sql,
        is_named=Slices.named(transaction, names, types).hold_the_row,
    )
    return next((name for (name,) in transaction.rows(query)), None)


def has_rows_outside(transaction: LoadTransaction, target: TargetTable, within: list[str]) -> bool:
    """Whether some row has no value in a column of `within`, and so lies in no slice."""
    wanted = {snake(name) for name in within}
    stored = [name for name in target.definition.columns if snake(name) in wanted]
    template = "select from {table} where num_nulls({columns}) > 0 limit 1"
    if len(stored) < len(wanted):
        template = "select from {table} limit 1"
    return bool(transaction.rows(compose(template, table=target.sql, columns=listed(stored))))


def _name(types: Mapping[str, ColumnType]) -> sql.Composed:
    pairs = (
        compose("{name}, ", name=name) + canonical.as_text(sql.Identifier("s", name), column_type)
        for name, column_type in types.items()
    )
    return compose("jsonb_build_object({pairs})::text", pairs=listed(pairs))
