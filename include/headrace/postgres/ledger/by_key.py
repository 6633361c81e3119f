"""Read those rows of a ledger table that a load's keys may need."""

from psycopg import sql

from headrace.postgres.connection import compose
from headrace.postgres.stage import RowRange

# The ledger's statistics may know nothing of this table, and a join would then be planned for one
# row. So the rows are copied first: all of them if they are few, and else those of each key.
_OF_KEYS = """
    with few (are_few) as (
        select count(*) <= {size}
        from (select from {ledger} where table_id = {id} limit {size} + 1) e)
    select {columns} from {ledger} where table_id = {id} and (table few)
    union all
    select e.* from (select distinct {digest} as digest from {rows} s) keys, lateral (
        select {columns} from {ledger} where table_id = {id} and key_digest = digest offset 0) e
    where not (table few)
"""


def rows_of_keys(
    name: str, columns: sql.Composable, record_id: int, rows: RowRange, digest: sql.Composable
) -> sql.Composed:
    """A query that takes time in proportion to the rows. `digest` is that of the row `s`."""
    return compose(
        _OF_KEYS,
        ledger=sql.Identifier("headrace", name),
        columns=columns,
        id=record_id,
        size=rows.last - rows.first + 1,
        rows=rows.query,
        digest=digest,
    )
