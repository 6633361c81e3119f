"""A replace that writes only the rows that differ, where that gives the very same table.

When few rows differ it is the quickest way, writes little WAL, and keeps no reader waiting.
"""

from collections import Counter

from psycopg import sql

from headrace.options import Options
from headrace.postgres import comparison
from headrace.postgres.catalog import TargetTable
from headrace.postgres.connection import compose, listed
from headrace.postgres.modes.base import Destination, Preparation, RowCounts
from headrace.postgres.modes.replace import Replace
from headrace.postgres.slices import Slices
from headrace.postgres.stage import POSITION, RowRange, equal_in
from headrace.schema.plan import Plan

# Past both of these, it is quicker to truncate the table and build its indexes anew.
_MOST_ROWS, _LARGEST_SHARE = 50_000, 0.25
# Smaller slices are written anew in less time than the further round trips can take.
_FEWEST_ROWS_IN_SLICES = 2_000

_FIND_DIFFERENCES = """
    create temporary table {differences} on commit drop as
    select s.*, t.ctid as "headrace#stored" from {rows} s full join {stored} t on {equal}
    where {position} is null or t.ctid is null or {differs}
    limit {too_many}
"""


class NeedsPlainReplace(Exception):
    """The rows have turned out not to suit a replace by differences."""


class ReplaceDifferences(Replace):
    @staticmethod
    def suits(target: TargetTable, plan: Plan, options: Options) -> bool:
        """Nothing may notice which rows are written, and no column may fall back on its default."""
        facts, stored = target.facts, target.definition.columns
        written = {name for name, column in stored.items() if not column.generated}
        origins = {added.origin for added in options.added_columns.values()}
        return (
            options.mode == "replace"
            and origins.isdisjoint({"load", "time"})  # With these, every row differs.
            and bool(facts.has_pages and facts.unique_keys)
            and written >= set(facts.unique_keys[0])
            and written == plan.columns.keys()
            and not (plan.retyped or options.children or facts.needs_replica_identity)
            and not facts.has_unvalidated_constraints
            and target.rows_stay_in_place
            and target.shows_all_rows
            and facts.may_delete
            and target.may_create_temporary_tables
        )

    @property
    def key(self) -> list[str]:
        return self.target.facts.unique_keys[0]

    def can_copy(self) -> bool:
        return False

    def prepare(self, copying: bool) -> Preparation:
        return Preparation(Destination.STAGE)

    def before_writing(self, staged: RowRange | None, slices: Slices | None) -> RowCounts:
        """Called where the rows do not suit. Slices are then deleted, as in a plain replace."""
        if self.options.replaces_table:
            raise NeedsPlainReplace  # It may truncate, which must precede the COPY.
        return super().before_writing(staged, slices)

    def write_all(self, rows: RowRange, slices: Slices | None) -> RowCounts:
        is_whole = rows.values.keys() == self.plan.columns.keys()
        if is_whole and self._may_repay(rows, slices) and not self._repeats_a_key(rows):
            self._block_writers()
            if differences := self._find_differences(rows, slices):
                return self._write_differences(rows, slices, differences)
        return super().write_all(rows, slices)

    def _may_repay(self, rows: RowRange, slices: Slices | None) -> bool:
        """A new day has no stored rows to compare with."""
        if self.options.replaces_table:
            return True
        if not slices or (size := rows.last - rows.first + 1) < _FEWEST_ROWS_IN_SLICES:
            return False
        template = "select from {stored} t offset {half} limit 1"
        query = compose(template, stored=self._stored_rows(slices), half=size // 2)
        return bool(self.transaction.rows(query))

    def _stored_rows(self, slices: Slices | None) -> sql.Composable:
        """The rows that are to be replaced, each with its address."""
        if not slices:
            return self.target.sql
        template = "(select t.ctid, t.* from {table} t where {in_slices})"
        return compose(template, table=self.target.sql, in_slices=slices.hold_the_row)

    def _find_differences(self, rows: RowRange, slices: Slices | None) -> sql.Identifier | None:
        """A temporary table of them, or None if there are too many."""
        most = max(_MOST_ROWS, int(_LARGEST_SHARE * (rows.last - rows.first)))
        differences = self.transaction.temporary_name("differences")
        differs = (
            comparison.differs(self.target, column, sql.Identifier("s", name))
            for name, column in self.plan.columns.items()
        )
        find = compose(
            _FIND_DIFFERENCES,
            differences=differences,
            rows=rows.query,
            stored=self._stored_rows(slices),
            equal=equal_in(self.key),
            position=POSITION,
            differs=listed(differs, " or "),
            too_many=most + 1,
        )
        return differences if self.transaction.rowcount(find) <= most else None

    def _write_differences(
        self, rows: RowRange, slices: Slices | None, differences: sql.Identifier
    ) -> RowCounts:
        old_rows = 'delete from {table} where ctid = any(array(select "headrace#stored" from {it}))'
        new_rows = "{it} where {position} is not null order by {position}"
        stored, deleted, inserted = self.transaction.run(
            compose("select count(*) from {stored} t", stored=self._stored_rows(slices)),
            compose(old_rows, table=self.target.sql, it=differences),
            self._insert(list(rows.values), compose(new_rows, it=differences, position=POSITION)),
        )
        # The counts are those of a plain replace, whose result this is.
        before = stored.rows[0][0]
        after = before - deleted.rowcount + inserted.rowcount
        return Counter(rows_deleted=before, rows_inserted=after)

    def _repeats_a_key(self, rows: RowRange) -> bool:
        """The unique index would refuse a row that repeats a key, but only if it is written."""
        if rows.has_distinct_keys:
            return False
        template = "select from {rows} s group by {key} having count(*) > 1 limit 1"
        return bool(self.transaction.rows(compose(template, rows=rows.query, key=listed(self.key))))
