"""Temporary tables that each part of a load fills anew.

Postgres holds its locks even on a dropped table until the commit. With new tables for each part, a
load of some hundred parts would use up all the locks that the server has room for.
"""

from collections.abc import Collection, Hashable

from psycopg import sql

from headrace.postgres.connection import compose, listed
from headrace.postgres.transaction import LoadTransaction

_CREATE = "create temporary table {table} on commit drop as {query}"
# A rollback to a savepoint may have taken the table away.
_REFILL = """
    create temporary table if not exists {table} on commit drop as {query} with no data;
    truncate {table};
    insert into {table} {query}
"""


class WorkTables:
    def __init__(self, transaction: LoadTransaction) -> None:
        self._transaction = transaction
        self._tables: dict[Hashable, sql.Identifier] = {}

    def fill(
        self,
        purpose: str,
        query: sql.Composable,
        varying: Collection[str] = (),
        analyze: Collection[str] = (),
    ) -> sql.Identifier:
        """Put the query's rows into the table for this purpose, in place of any earlier ones.

        `varying` has the columns in which such queries may differ. Without `analyze`, all the
        columns get statistics.
        """
        identity = (purpose, *varying)
        template = _REFILL if identity in self._tables else _CREATE
        table = self._tables.setdefault(identity, self._transaction.temporary_name(purpose))
        columns = compose("({names})" if analyze else "", names=listed(analyze))
        self._transaction.queue(
            compose(template, table=table, query=query),
            compose("analyze {table} {columns}", table=table, columns=columns),
        )
        return table
