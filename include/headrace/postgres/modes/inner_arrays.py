"""Tell like elements apart by the arrays inside them, whose rows are in other tables."""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg import sql

from headrace.postgres.connection import compose, listed
from headrace.postgres.modes.child_rows import ChildRows

INNER = "headrace#inner"

_JOIN = """
    left join (select {key}, md5(string_agg("headrace#row", '' order by "headrace#row" collate "C"))
               from ({rows}) inner_rows ({key}, "headrace#row") group by {key}
              ) inner_arrays ({key}, {inner}) using ({key})
"""
_ROWS = "select {place}, {number}::text || {digest} from {rows} t where {applies}"


@dataclass(frozen=True)
class InnerArrays:
    key: list[str]  # The place of the element that holds them.
    tables: Sequence[ChildRows]

    def digest(self, row: str) -> sql.Composed:
        """A digest of all the rows beneath one that has gone through `join`."""
        template = "coalesce({it}, '')" if self.tables else "''::text"
        return compose(template, it=sql.Identifier(row, INNER))

    def join(self, stored_in: sql.Composable | None = None) -> sql.Composed:
        """For the staged rows, or else for the stored ones of which the condition holds."""
        depth = len(self.key)
        queries = (
            compose(
                _ROWS,
                place=listed(rows.mode.key[:depth]),
                number=number,
                digest=rows.digest("t", [*rows.mode.key[depth:], *rows.values]),
                rows=rows.staged.query if rows.staged and not stored_in else rows.mode.target.sql,
                applies=stored_in or True,
            )
            for number, rows in enumerate(self.tables)
        )
        return compose(
            _JOIN if self.tables else "",
            key=listed(self.key),
            rows=listed(queries, " union all "),
            inner=sql.Identifier(INNER),
        )
