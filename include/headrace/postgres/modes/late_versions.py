"""Carry a late version's values on into a history's later versions, if those lacked the columns.

A late deletion likewise ends the carrying of values from before it.
"""

from collections.abc import Callable
from dataclasses import dataclass

from psycopg import sql

from headrace.postgres.connection import compose, listed
from headrace.postgres.ledger.row_columns import DIGEST, TIME, RowColumns
from headrace.postgres.modes import history_versions
from headrace.postgres.modes.base import RowCounts
from headrace.postgres.modes.keyed import KeyedMode
from headrace.postgres.stage import DELETES, RowRange, equal_in

# Only a key that has had a row after one of these can have versions that need mending.
_FIND_LATE_KEYS = """
    select s.* from (select {key}, {digest}, min({time}) as "headrace#earliest",
                            min({time}) filter (where {deletes}) as "headrace#deletion"
                     from {arrivals} group by {key}, {digest}) s
    where exists (select from {entries} e
                  where e.key_digest = {digest} and e.newest > "headrace#earliest")
"""

# A run is a series of versions with no deletion between them. For each column, `sources` has the
# start of the latest version that brought a value of its own.
_LIST_VERSIONS = """
    select *, array[{sources}] as "headrace#sources",
           max(valid_from) filter (where "headrace#starts_a_run") over so_far as "headrace#run"
    from (select {columns}, t.valid_from, {digest}, "headrace#earliest", "headrace#deletion",
                 coalesce(e.columns, {all}) as "headrace#own",
                 {follows_a_deletion} or t.valid_from is distinct from lag(t.valid_to) over (
                     partition by {digest} order by t.valid_from nulls first)
                     as "headrace#starts_a_run"
          from {late} s join {table} t on {equal}
          left join {entries} e on (e.key_digest, e.newest) = ({digest}, {newest}) {deletions}) s
    window so_far as (partition by {digest} order by valid_from nulls first)
"""
_INDEX_VERSIONS = """
    create index if not exists "headrace#late versions" on {versions} ({digest}, valid_from)
"""
# A deletion at the very time of a version leaves no gap before it.
_JOIN_DELETIONS = """
    left join (select distinct * from {all} d) d
        on (d.key_digest, d.deleted_at) = ({digest}, t.valid_from)
"""

_VALUE = """
    case when {is_own} then {old}
         when {source} >= greatest(s."headrace#run", s."headrace#earliest")
         then (select v.{name} from {versions} v
               where (v.{digest}, v.valid_from) = (s.{digest}, {source}) limit 1)
         when coalesce({source} < s."headrace#run", true)
              and s."headrace#run" >= s."headrace#deletion" then {default}
         else {old} end
"""

_CARRY = """
    update {table} t set ({names}) = row({values}) from {versions} s
    where {equal} and t.valid_from = s.valid_from and t.valid_from > "headrace#earliest"
          and "headrace#own" <> {all} and {differs}
"""


@dataclass
class LateVersions:
    mode: KeyedMode
    row_columns: RowColumns

    def write(self, rows: RowRange, write_versions: Callable[[], RowCounts]) -> RowCounts:
        mode, row_columns, transaction = self.mode, self.row_columns, self.mode.transaction
        with row_columns.writing(rows, mode.is_current) as arrivals:
            parts: dict[str, sql.Composable] = {
                "arrivals": arrivals,
                "entries": row_columns.entries,
                "table": mode.target.sql,
                "key": listed(mode.key),
                "equal": equal_in(mode.key),
                "newest": sql.Identifier("t", row_columns.record.newest),
                "digest": DIGEST,
                "time": TIME,
                "deletes": DELETES,
                "all": row_columns.bits(row_columns.record.columns),
            }
            add = row_columns.add(compose("{arrivals} where not {deletes}", **parts), rows)
            parts["late"] = mode.work_tables.fill("late", compose(_FIND_LATE_KEYS, **parts))
            transaction.queue(add)
            counts = write_versions()
            carried = history_versions.carried_values(mode.target, mode.plan, written=())
            names = [name for name in row_columns.record.columns if name in carried]
            if names and transaction.rows(compose("select from {late} limit 1", **parts)):
                self._carry(names, parts)
        return counts

    def _carry(self, names: list[str], parts: dict[str, sql.Composable]) -> None:
        target, has = self.mode.target, self.row_columns.has
        source = "max(valid_from) filter (where {is_own}) over so_far"
        sources = (compose(source, is_own=has('"headrace#own"', name)) for name in names)
        columns = (sql.Identifier("t", name) for name in (*self.mode.key, *names))
        query = compose(
            _LIST_VERSIONS,
            sources=listed(sources),
            columns=listed(columns),
            **self._deletions,
            **parts,
        )
        parts["versions"] = self.mode.work_tables.fill("late_versions", query)
        values = {
            name: compose(
                _VALUE,
                name=sql.Identifier(name),
                old=sql.Identifier("t", name),
                source=compose('s."headrace#sources"[{number}]', number=number),
                is_own=has('s."headrace#own"', name),
                default=target.default_of(name),
                **parts,
            )
            for number, name in enumerate(names, 1)
        }
        changes = {"names": listed(values), "values": listed(values.values())}
        self.mode.transaction.run(
            compose(_INDEX_VERSIONS, **parts),
            compose(_CARRY, differs=self.mode.differs(values), **changes, **parts),
        )

    @property
    def _deletions(self) -> dict[str, sql.Composable]:
        if not (known := self.mode.deleted_keys):
            return {"deletions": sql.SQL(""), "follows_a_deletion": sql.SQL("false")}
        return {
            "deletions": compose(_JOIN_DELETIONS, all=known.query, digest=known.digest),
            "follows_a_deletion": sql.SQL("d.key_digest is not null"),
        }

    def finish(self) -> None:
        self.row_columns.keep(self.row_columns.entries, is_needed=sql.SQL("false"))
