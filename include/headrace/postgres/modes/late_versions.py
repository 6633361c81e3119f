"""Carry a late version's values on into a history's later versions, if those lacked the columns.

A late deletion likewise ends the carrying of values from before it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from psycopg import sql

from headrace.postgres.connection import compose, listed
from headrace.postgres.ledger.row_columns import DIGEST, TIME, RowColumns
from headrace.postgres.modes import history_versions
from headrace.postgres.modes.keyed import KeyedMode
from headrace.postgres.stage import DELETES, RowRange, equal_in

# Only a key that has had a row after one of these can have versions that need mending.
_FIND_LATE_KEYS = """
    create temporary table {late} on commit drop as
    select {key}, {digest}, min({time}) as "headrace#earliest",
           min({time}) filter (where {deletes}) as "headrace#deletion"
    from {arrivals} s
    where exists (select from {entries} e where e.key_digest = {digest} and e.newest > {time})
    group by {key}, {digest};
    create temporary table {before} on commit drop as
    select key_digest, newest, columns from {united} e
    where key_digest in (select {digest} from {late});
    analyze {late}, {before}
"""

# A run is a series of versions with no deletion between them. For each column, `sources` has the
# start of the latest version that brought a value of its own.
_LIST_VERSIONS = """
    create temporary table {versions} on commit drop as
    select *, array[{sources}] as "headrace#sources",
           max(valid_from) filter (where "headrace#starts_a_run") over so_far as "headrace#run",
           bit_or("headrace#before") over so_far as "headrace#given"
    from (select {columns}, t.valid_from, {digest}, "headrace#earliest", "headrace#deletion",
                 coalesce(e.columns, {all}) as "headrace#own",
                 coalesce(b.columns, {none}) as "headrace#before",
                 t.valid_from is distinct from lag(t.valid_to) over (
                     partition by {digest} order by t.valid_from nulls first)
                     as "headrace#starts_a_run"
          from {late} s join {table} t on {equal}
          left join {united} e on (e.key_digest, e.newest) = ({digest}, {newest})
          left join {before} b on (b.key_digest, b.newest) = ({digest}, {newest})) s
    window so_far as (partition by {digest} order by valid_from nulls first);
    create index on {versions} ({digest}, valid_from);
    analyze {versions}
"""

# A value that no row has given was put there by someone else, and so it stays.
_VALUE = """
    case when {is_own} then {old}
         when {source} >= greatest(s."headrace#run", s."headrace#earliest")
              and ({given} or {is_unset})
         then (select v.{name} from {versions} v
               where (v.{digest}, v.valid_from) = (s.{digest}, {source}) limit 1)
         when coalesce({source} < s."headrace#run", true) and {given}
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

    @contextmanager
    def around(self, rows: RowRange) -> Iterator[None]:
        """The block writes the rows' versions."""
        mode, row_columns, transaction = self.mode, self.row_columns, self.mode.transaction
        parts: dict[str, sql.Composable] = {
            name: transaction.temporary_name(name) for name in ("late", "before", "versions")
        }
        parts |= {
            "arrivals": row_columns.recall(rows, mode.is_current),
            "entries": row_columns.entries,
            "united": row_columns.united,
            "table": mode.target.sql,
            "key": listed(mode.key),
            "equal": equal_in(mode.key),
            "newest": sql.Identifier("t", row_columns.record.newest),
            "digest": DIGEST,
            "time": TIME,
            "deletes": DELETES,
            "all": row_columns.bits(row_columns.record.columns),
            "none": row_columns.bits(()),
        }
        add = row_columns.add(compose("{arrivals} where not {deletes}", **parts), rows)
        transaction.queue(compose(_FIND_LATE_KEYS, **parts), add)
        yield
        carried = history_versions.carried_values(mode.target, mode.plan, written=())
        names = [n for n in row_columns.record.columns if n in carried or n in rows.values]
        if names and transaction.rows(compose("select from {late} limit 1", **parts)):
            self._carry(names, parts)
        transaction.queue(compose("drop table {arrivals}, {late}, {before}", **parts))

    def _carry(self, names: list[str], parts: dict[str, sql.Composable]) -> None:
        target, has = self.mode.target, self.row_columns.has
        source = "max(valid_from) filter (where {is_own}) over so_far"
        sources = (compose(source, is_own=has('"headrace#own"', name)) for name in names)
        columns = (sql.Identifier("t", name) for name in (*self.mode.key, *names))
        values = {
            name: compose(
                _VALUE,
                name=sql.Identifier(name),
                old=sql.Identifier("t", name),
                source=compose('s."headrace#sources"[{number}]', number=number),
                is_own=has('s."headrace#own"', name),
                given=has('s."headrace#given"', name),
                is_unset=target.is_unset("t", name),
                default=target.default_of(name),
                **parts,
            )
            for number, name in enumerate(names, 1)
        }
        changes = {"names": listed(values), "values": listed(values.values())}
        self.mode.transaction.run(
            compose(_LIST_VERSIONS, sources=listed(sources), columns=listed(columns), **parts),
            compose(_CARRY, differs=self.mode.differs(values), **changes, **parts),
            compose("drop table {versions}", **parts),
        )

    def finish(self) -> None:
        row_columns = self.row_columns
        template = "(select * from {united} e where columns <> {usual})"
        row_columns.keep(compose(template, united=row_columns.united, usual=row_columns.usual()))
