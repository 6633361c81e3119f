"""The rows that a merge deletes only once their children have moved to other parents."""

from collections.abc import Sequence

from psycopg import sql

from headrace.errors import Refused
from headrace.postgres.connection import compose, listed
from headrace.postgres.modes.keyed import KeyedMode
from headrace.postgres.slices import Slices
from headrace.postgres.stage import DELETES, POSITION, RowRange, equal_in

_MARKED = """
    {table} t
    join (select *, {position} as "headrace#deletion", {time} as "headrace#time" from {changes}
          where {deletes}) s on {equal}
"""
_IS_WRITTEN_AGAIN = """
    exists (select from {rows} s
            where {equal} and not {deletes}
                  and ({time}, {position}) > ("headrace#time", "headrace#deletion"))
"""

# A key that a later row writes again starts afresh, so its deletion cannot wait.
_ADD = """
    insert into {former} select {stored_key} from {marked}
    where ({hands_on}) and not {is_written_again};
    analyze {former}
"""
_FIND_LOSS = """
    with afresh as materialized (
        select {stored_key}, "headrace#deletion" from {marked}
        where ({hands_on}) and {is_written_again})
    select concat_ws(', ', {stored_key}) from afresh t
    where "headrace#deletion" > any({new_parents}) limit 1
"""


class FormerParents:
    def __init__(
        self,
        mode: KeyedMode,
        new_parents: Sequence[sql.Composable],
        staged: RowRange,
        is_missing: sql.Composable,
    ) -> None:
        """The SQL is about the stored row `t`. `Merge` explains `new_parents`."""
        self._mode = mode
        self._parts = {
            "table": mode.target.sql,
            "new_parents": listed(new_parents, " union all "),
            "hands_on": listed((compose("exists ({it})", it=it) for it in new_parents), " or "),
            "rows": staged.query,
            "stored_key": listed(sql.Identifier("t", name) for name in mode.key),
            "equal": equal_in(mode.key),
            "position": POSITION,
            "time": mode.order[0],
            "deletes": DELETES,
        }
        template = "(select * from {table} t where {is_missing} and ({hands_on}))"
        missing = compose(template, is_missing=is_missing, **self._parts)
        self.keys = Slices.of_query(mode.transaction, missing, mode.key)

    def add_marked(self, changes: sql.Identifier) -> None:
        """Add those of the rows that `changes` deletes which have a child to hand on."""
        mode = self._mode
        parts = self._parts | {
            "former": self.keys.table,
            "marked": compose(_MARKED, changes=changes, **self._parts),
            "is_written_again": compose(_IS_WRITTEN_AGAIN, **self._parts),
        }
        mode.transaction.queue(compose(_ADD, **parts))
        for (key,) in mode.transaction.rows(compose(_FIND_LOSS, **parts)):
            raise Refused(
                f"A child leaves the row ({', '.join(mode.key)}) = ({key}) of {mode.target}, which "
                "this load then deletes and writes again. The child's row would go with it, "
                "although it is referred to or has a value that this load does not write.",
                "Load the changes up to that deletion first, and then the rest.",
            )
