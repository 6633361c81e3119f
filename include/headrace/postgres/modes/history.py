"""Keep each version of a key, with the times from which and until which it was valid."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

from psycopg import sql

from headrace.errors import Refused, quoted
from headrace.options import Options
from headrace.postgres.catalog import TargetTable
from headrace.postgres.connection import compose, listed
from headrace.postgres.ledger.row_columns import RowColumns
from headrace.postgres.modes import history_checks, history_versions
from headrace.postgres.modes.base import ChildLink, Destination, Preparation, RowCounts
from headrace.postgres.modes.keyed import KeyedMode
from headrace.postgres.modes.late_versions import LateVersions
from headrace.postgres.slices import Slices
from headrace.postgres.stage import POSITION, RowRange, equal_in
from headrace.schema.plan import ColumnPlan, Plan
from headrace.schema.table import BUILT_IN, VALID_FROM, VALID_TO

# Rows from before the table kept its history have no start. A row that is no later than one of
# them must not outlast it, so that one then starts at its own time.
_DATE_EARLIER_ROWS = """
    update {table} t set valid_from = t.{newest}
    where valid_from is null and coalesce(t.{newest} < valid_to, valid_to is null)
          and exists (select from {rows} s where {equal} and s.{newest} <= t.{newest})
"""

# A change is a row that starts a version, ends one, or corrects the one that starts at its time.
_FIND_CHANGES = """
    select s.*, {time} as "headrace#time", {deletes} as "headrace#ends",
           coalesce(t.valid_from = {time}, false) as "headrace#corrects",
           {first_key} is not null as "headrace#follows"
    from {rows} s left join {table} t on {equal} and {is_comparable}
    where case when {deletes} then {first_key} is not null or not {is_known_deletion}
               else {first_key} is null or {differs} end
"""

# For the keys that change, these are all the times at which a version starts or ends. Each has the
# start of the last stored version before it. Joins can then go by equal times, where a comparison
# would pair each change with every version of its key.
_FIND_TIMES = """
    select {key}, "headrace#time", lead("headrace#time") over so_far as "headrace#next",
           lag("headrace#time") over so_far is null as "headrace#first",
           max(case when bool_or("headrace#starts") then "headrace#time" end) over so_far
               as "headrace#start"
    from (select {key}, "headrace#time", false as "headrace#starts" from {changes}
          union all
          select {key}, unnest(array[valid_from, valid_to]), unnest(array[true, false])
          from {table} t where exists (select from {changes} s where {equal})
          {deletions}) times
    where "headrace#time" is not null group by {key}, "headrace#time"
    window so_far as (partition by {key} order by "headrace#time"
                      rows between unbounded preceding and 1 preceding)
"""

# Each version ends at the first of those times after its start. Rows from before the table kept
# its history have no start.
_END_VERSIONS = """
    update {table} t set valid_to = "headrace#next" from {times} s
    where {equal} and valid_from = "headrace#time" and "headrace#next" is not null
          and coalesce("headrace#next" < valid_to, true)
"""
_END_EARLIER_ROWS = """
    update {table} t set valid_to = "headrace#time" from {times} s
    where {equal} and valid_from is null and "headrace#first"
          and coalesce("headrace#time" < valid_to, true)
"""

_CORRECT_VERSIONS = """
    update {table} t set ({names}) = row({values}) from {changes} s
    where "headrace#corrects" and not "headrace#ends" and {equal} and valid_from = "headrace#time"
"""

_COUNT_CHANGES = """
    select count(*) filter (where "headrace#ends"), count(*) filter (where not "headrace#ends"),
           count(*) filter (where "headrace#corrects" and not "headrace#ends"),
           (select count(*) from {changes} s
            where not ("headrace#ends" or "headrace#corrects")
                  and not exists (select from {table} t where {equal} and valid_to is null))
    from {changes}
"""

_COUNT_ENDED = """
    select count(*) from {table} t where exists (
        select from {changes} s where "headrace#ends" and {equal} and valid_to = "headrace#time")
"""

# A trigger has turned these changes' versions away, or has made them just like the ones before.
_TURNED_AWAY = """
    select {position} from {changes} s
    where not "headrace#ends"
          and not exists (select from {table} t where {equal} and valid_from = "headrace#time")
"""
_MADE_ALIKE = """
    select {position} from {changes} s
    join {table} t on {equal} and t.valid_from = "headrace#time"
    join {table} earlier on {same_key} and earlier.valid_to = "headrace#time"
    where "headrace#follows" and not {differs}
"""

# The statistics know nothing of this load's time. Without `coalesce`, Postgres would expect one
# such version, and read the whole stage for each.
_CHANGED_BACK = """
    select {position} from {rows} s
    join {table} t on {equal} and coalesce(t.valid_from = {time}, false)
    join {table} earlier on {same_key} and coalesce(earlier.valid_to = {time}, false)
    where coalesce(not {differs}, false)
"""
_ROWS_OF_KEYS = """
    select {position} from {rows} s where exists (
        select from {rows} t where {equal} and t.{position} in (select unnest({all}::int8[])))
"""


@dataclass
class History(KeyedMode):
    """A key's first version counts as inserted, a later one as updated, and its end as deleted.

    With `newest`, each of its values makes a version, so the order of arrival does not matter.
    """

    _writes: int = field(default=0, init=False)  # The parts in which the rows have come.
    _late_versions: LateVersions | None = field(default=None, init=False)

    @classmethod
    def full_plan(cls, plan: Plan, target: TargetTable, options: Options) -> Plan:
        if not plan.columns:
            plan.metadata.dated_by = target.definition.metadata.dated_by
            return plan
        time_type = plan.columns[options.newest].type if options.newest else BUILT_IN["timestamptz"]
        for name in (VALID_FROM, VALID_TO):
            if name in plan.columns:
                raise Refused(
                    f"The source has a column {quoted(name)}, which a history fills itself.",
                    "Give it another name in `rename`.",
                )
        history_checks.refuse_another_clock(target, options)
        plan.metadata.dated_by = options.newest or ""
        bounds = [ColumnPlan(name, time_type) for name in (VALID_FROM, VALID_TO)]
        return plan.with_columns(bounds, target.definition)

    def can_copy(self) -> bool:
        return False

    def prepare(self, copying: bool) -> Preparation:
        if self.plan.key and self.target.is_unique_in(self.plan.key):
            raise Refused(
                f"{self.target} has a unique index on its key, so it cannot hold several versions.",
                "Drop that index or constraint, or keep the history in another table.",
            )
        return super().prepare(copying)

    @property
    def is_current(self) -> sql.Composable:
        return sql.SQL("t.valid_to is null")

    @cached_property
    def _time(self) -> sql.Composable:
        """When the staged row `s` took effect."""
        if self.options.newest:
            return sql.Identifier("s", self.options.newest)
        # The transaction may have begun before the load ahead of it, but this moment has not.
        ((now,),) = self.transaction.rows("select to_jsonb(clock_timestamp()) #>> '{}'")
        return compose("{now}::timestamptz", now=now)

    def expect_late_rows(self, row_columns: RowColumns, arrays: Mapping[str, ChildLink]) -> None:
        self._late_versions = LateVersions(self, row_columns)

    def before_writing(self, staged: RowRange | None, slices: Slices | None) -> RowCounts:
        self._block_writers()
        if not self.options.delete_missing:
            return Counter()
        statement = compose(
            "update {table} t set valid_to = {time} where valid_to is null and {is_missing}",
            table=self.target.sql,
            time=self._time,
            is_missing=self._is_missing(staged, slices),
        )
        return Counter(rows_deleted=self.transaction.rowcount(statement))

    def write(self, rows: RowRange) -> RowCounts:
        key, newest = self.plan.key, self.options.newest
        history_checks.refuse_open_ends(self.transaction, self.target, rows, key)
        if self.deleted_keys:
            self.deleted_keys.recall(rows)
        identity = [*key, newest] if newest else key
        write = partial(self._write_in_turn, rows, identity, self._write_distinct)
        return self._late_versions.write(rows, write) if self._late_versions else write()

    def _write_distinct(self, rows: RowRange) -> RowCounts:
        transaction, key, newest = self.transaction, self.plan.key, self.options.newest
        self._writes += 1
        if newest and self.target.facts.has_pages:
            parts = {"table": self.target.sql, "rows": rows.query, "equal": equal_in(key)}
            transaction.queue(compose(_DATE_EARLIER_ROWS, newest=sql.Identifier(newest), **parts))
        undo = transaction.mark() if self.target.facts.has_triggers else None
        written, in_vain = self._write_changes(rows)
        if undo and in_vain:
            # Such rows have ended their keys' versions for nothing, so the others go in alone.
            undo()
            positions = compose("select unnest({all}::int8[]) as {it}", all=in_vain, it=POSITION)
            transaction.queue(rows.remove(positions))
            written, _ = self._write_changes(rows)
        return written

    @property
    def may_write_in_vain(self) -> bool:
        return not self.options.newest and self.target.facts.has_pages

    def written_in_vain(self, staged: RowRange) -> sql.Composable | None:
        """One part of a load may have changed a key, and a later part have changed it back."""
        if self._writes < 2:
            return None
        table, key = self.target.definition, self.plan.key
        compared = [name for name in self.plan.columns if name not in (VALID_FROM, VALID_TO)]
        if self.options.deleted_when:  # A deletion also clears the columns that the source lacks.
            carried = history_versions.carried_values(self.target, self.plan, self.plan.columns)
            loaded = table.metadata.headers.values()
            compared += [n for n in carried if n in loaded or not self.target.facts.has_triggers]
        query = compose(
            _CHANGED_BACK,
            position=POSITION,
            rows=staged.query,
            table=self.target.sql,
            time=self._time,
            equal=equal_in(key),
            **self._beside_earlier(compared),
        )
        if not (positions := [position for (position,) in self.transaction.rows(query)]):
            return None
        return compose(
            _ROWS_OF_KEYS, position=POSITION, rows=staged.query, equal=equal_in(key), all=positions
        )

    def _beside_earlier(self, columns: Iterable[str]) -> dict[str, sql.Composable]:
        """The conditions that compare the version `t` with the version `earlier`."""
        template = "earlier.{it} = t.{it}"
        same_key = (compose(template, it=sql.Identifier(name)) for name in self.plan.key)
        differs = self.differs({name: sql.Identifier("earlier", name) for name in columns})
        return {"same_key": listed(same_key, " and "), "differs": differs}

    def _write_changes(self, rows: RowRange) -> tuple[RowCounts, list[int]]:
        """Also returns the positions of the rows that a trigger has kept from changing anything."""
        transaction, key, values = self.transaction, self.plan.key, self._new_values(rows)
        parts = {
            "table": self.target.sql,
            "position": POSITION,
            "key": listed(key),
            "equal": equal_in(key),
        }
        query = self._find_changes(rows, self.differs(values), parts)
        parts["changes"] = changes = self.work_tables.fill("changes", query, rows.values)
        self._refuse_respelled_keys(changes)
        ((ending, starting, correcting, inserted),) = transaction.rows(
            compose(_COUNT_CHANGES, **parts)
        )
        if self.deleted_keys:
            ends = compose('{changes} s where "headrace#ends"', changes=changes)
            transaction.queue(self.deleted_keys.add(ends))
        # Of a version and a deletion at one time, the later to arrive wins.
        undone = """delete from {table} t using {changes} s
                    where "headrace#ends" and {equal} and valid_from = s."headrace#time" """
        correct = compose(
            _CORRECT_VERSIONS, names=listed(values), values=listed(values.values()), **parts
        )
        query = compose(_FIND_TIMES, deletions=self._times_of_deletions(changes), **parts)
        parts["times"] = self.work_tables.fill("times", query)
        removed, _ = transaction.run(compose(undone, **parts), correct if values else "select")
        insert = self._prepare_versions(rows, parts)
        transaction.queue(compose(_END_EARLIER_ROWS, **parts), compose(_END_VERSIONS, **parts))
        versions, ended = transaction.run(insert, compose(_COUNT_ENDED, **parts))
        in_vain = []
        if self.target.facts.has_triggers:
            in_vain = self._changes_in_vain(
                values, starting - correcting - versions.rowcount, parts
            )
        counts = Counter(
            rows_superseded=ending,
            rows_inserted=inserted,
            rows_updated=starting - inserted,
            rows_deleted=removed.rowcount + ended.rows[0][0],
        )
        return counts, in_vain

    def _changes_in_vain(
        self, columns: Iterable[str], not_inserted: int, parts: dict[str, sql.Composable]
    ) -> list[int]:
        alike = compose(_MADE_ALIKE, **self._beside_earlier(columns), **parts)
        missing, repeating = self.transaction.run(
            compose(_TURNED_AWAY, **parts),
            "select where false" if self.options.newest else alike,  # Each time makes a version.
        )
        # If more are missing than were turned away, the rest are there under another key or time.
        turned_away = missing.rows if len(missing.rows) <= not_inserted else []
        return [position for (position,) in (*turned_away, *repeating.rows)]

    def _find_changes(
        self, rows: RowRange, differs: sql.Composable, parts: dict[str, sql.Composable]
    ) -> sql.Composed:
        """With `newest`, a row is compared with the version of its own time, else the current."""
        is_comparable, is_known_deletion = self.is_current, sql.Composed([sql.SQL("true")])
        if self.options.newest:
            is_comparable = compose("t.valid_from = {time}", time=self._time)
        if self.deleted_keys:
            is_known_deletion = compose(
                "exists (select from {all} d where key_digest = {digest} and deleted_at = {time})",
                all=self.deleted_keys.query,
                digest=self.deleted_keys.digest,
                time=self._time,
            )
        return compose(
            _FIND_CHANGES,
            rows=rows.query,
            time=self._time,
            deletes=rows.deletes,
            is_comparable=is_comparable,
            is_known_deletion=is_known_deletion,
            first_key=sql.Identifier("t", self.plan.key[0]),
            differs=differs,
            **parts,
        )

    def _times_of_deletions(self, changes: sql.Identifier) -> sql.Composable:
        if not self.deleted_keys:
            return sql.SQL("")
        return compose(
            """union all select {key}, d.deleted_at, false
               from (select distinct {key} from {changes} s) s
               join {all} d on d.key_digest = {digest}""",
            key=listed(sql.Identifier("s", name) for name in self.plan.key),
            changes=changes,
            all=self.deleted_keys.query,
            digest=self.deleted_keys.digest,
        )

    def _prepare_versions(self, rows: RowRange, parts: dict[str, sql.Composable]) -> sql.Composed:
        """Returns the statement that inserts the new versions."""
        written = [*rows.values, VALID_FROM, VALID_TO]
        carried = history_versions.carried_values(self.target, self.plan, written)
        query: sql.Composable = history_versions.new_versions(carried, self.key, parts)
        if carried:
            # They are read before any version ends. Afterwards one that was current looks deleted,
            # and a trigger may have changed it, as by clearing a flag `is_current`.
            kept = self.work_tables.fill("versions", query, rows.values, analyze=self.key)
            query = compose("table {kept}", kept=kept)
        source = compose("({query}) versions order by {position}", query=query, position=POSITION)
        return self._insert([*written, *carried], source)

    def finish(self, destination: Destination) -> list[sql.Composed]:
        if self._late_versions:
            self._late_versions.finish()
        return self._add_unique_index([*self.plan.key, VALID_FROM])
