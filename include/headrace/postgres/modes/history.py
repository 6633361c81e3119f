"""Keep each version of a key, with the times from which and until which it was valid."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from psycopg import sql

from headrace.errors import Refused, quoted
from headrace.options import Options
from headrace.postgres.catalog import TargetTable
from headrace.postgres.connection import compose, listed
from headrace.postgres.modes.base import Destination, Preparation, RowCounts
from headrace.postgres.modes.keyed import KeyedMode
from headrace.postgres.slices import Slices
from headrace.postgres.stage import POSITION, RowRange, equal_in
from headrace.schema.plan import ColumnPlan, Plan
from headrace.schema.table import BUILT_IN

VALID_FROM, VALID_TO = "valid_from", "valid_to"

# A change is a row that starts a version, ends one, or corrects the one that starts at its time.
_FIND_CHANGES = """
    create temporary table {changes} on commit drop as
    select s.*, {time} as "headrace#time", {deletes} as "headrace#ends",
           coalesce(t.valid_from = {time}, false) as "headrace#corrects"
    from {rows} s left join {table} t on {equal} and {is_comparable}
    where case when {deletes} then {first_key} is not null or not {is_known_deletion}
               else {first_key} is null or {differs} end;
    analyze {changes}
"""

# For the keys that change, these are all the times at which a version starts or ends.
_FIND_TIMES = """
    create temporary table {times} on commit drop as
    select *, lag("headrace#time") over later as "headrace#previous",
              lead("headrace#time") over later as "headrace#next"
    from (select {key}, "headrace#time" from {changes}
          union
          select {key}, unnest(array[valid_from, valid_to]) from {table} t
          where exists (select from {changes} s where {equal})
          {deletions}) times
    where "headrace#time" is not null
    window later as (partition by {key} order by "headrace#time");
    analyze {times}
"""

# Each version ends at the first of those times after its start. Rows from before the table kept
# its history have no start.
_END_VERSIONS = """
    update {table} t set valid_to = "headrace#time" from {times} s
    where {equal} and coalesce(valid_from < "headrace#time", true)
          and coalesce("headrace#time" < valid_to, true)
          and ("headrace#previous" is null or "headrace#previous" <= valid_from)
"""

_CORRECT_VERSIONS = """
    update {table} t set ({names}) = row({values}) from {changes} s
    where "headrace#corrects" and not "headrace#ends" and {equal} and valid_from = "headrace#time"
"""

_NEW_VERSIONS = """
    (select s.*, s."headrace#time" as valid_from, "headrace#next" as valid_to {carried}
     from {changes} s join {times} t on {equal} and t."headrace#time" = s."headrace#time"
     {earlier_version}
     where not ("headrace#corrects" or "headrace#ends") order by {position}) versions
"""

# These two are joins, since a subquery for each change would read an unindexed table each time.
_EARLIER_VERSION = """
    left join (
        select distinct on (s.{position}) s.{position} as "headrace#change", t.*
        from {changes} s join {table} t on {equal} and coalesce(valid_from < "headrace#time", true)
        order by s.{position}, valid_from desc nulls last
    ) earlier on "headrace#change" = s.{position}
"""

_COUNT_CHANGES = """
    select count(*) filter (where "headrace#ends"), count(*) filter (where not "headrace#ends"),
           (select count(*) from {changes} s
            where not ("headrace#ends" or "headrace#corrects")
                  and not exists (select from {table} t where {equal} and valid_to is null))
    from {changes}
"""

_COUNT_ENDED = """
    select count(*) from {table} t where exists (
        select from {changes} s where "headrace#ends" and {equal} and valid_to = "headrace#time")
"""


@dataclass
class History(KeyedMode):
    """A key's first version counts as inserted, a later one as updated, and its end as deleted.

    With `newest`, each of its values makes a version, so the order of arrival does not matter.
    """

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
        _refuse_another_clock(target, options)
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
        transaction, key, newest = self.transaction, self.plan.key, self.options.newest
        values = self._new_values(rows)
        changes, times = transaction.temporary_name("changes"), transaction.temporary_name("times")
        parts = {
            "table": self.target.sql,
            "changes": changes,
            "times": times,
            "position": POSITION,
            "key": listed(key),
            "equal": equal_in(key),
        }
        version_key = [*key, newest] if newest else key
        repeated = 0
        if not rows.has_distinct_keys:
            repeated = transaction.rowcount(self._remove_superseded(rows, version_key))
        transaction.queue(self._find_changes(rows, self._differs(values), parts))
        self._refuse_respelled_keys(changes)
        ((ending, starting, inserted),) = transaction.rows(compose(_COUNT_CHANGES, **parts))
        if self.deleted_keys:
            ends = compose('{changes} s where "headrace#ends"', changes=changes)
            transaction.queue(self.deleted_keys.add(ends))
        # Of a version and a deletion at one time, the later to arrive wins.
        undone = """delete from {table} t using {changes} s
                    where "headrace#ends" and {equal} and valid_from = s."headrace#time" """
        correct = compose(
            _CORRECT_VERSIONS, names=listed(values), values=listed(values.values()), **parts
        )
        transaction.queue(
            compose(_FIND_TIMES, deletions=self._times_of_deletions(changes), **parts)
        )
        removed, _, _, _, ended, _ = transaction.run(
            compose(undone, **parts),
            correct if values else "select",
            compose(_END_VERSIONS, **parts),
            self._insert_versions(rows, parts),
            compose(_COUNT_ENDED, **parts),
            compose("drop table {changes}, {times}", **parts),
        )
        return Counter(
            rows_superseded=repeated + ending,
            rows_inserted=inserted,
            rows_updated=starting - inserted,
            rows_deleted=removed.rowcount + ended.rows[0][0],
        )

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
            "union select {key}, deleted_at from {changes} s join {all} d on key_digest = {digest}",
            key=listed(sql.Identifier("s", name) for name in self.plan.key),
            changes=changes,
            all=self.deleted_keys.query,
            digest=self.deleted_keys.digest,
        )

    def _insert_versions(self, rows: RowRange, parts: dict[str, sql.Composable]) -> sql.Composed:
        """A column that these rows lack keeps its value from the version before."""
        written = [*rows.values, VALID_FROM, VALID_TO]
        carried = [
            name
            for name in {**self.target.definition.columns, **self.plan.columns}
            if name not in written and name not in self.target.facts.columns_with_defaults
        ]
        versions = compose(
            _NEW_VERSIONS,
            carried=listed(
                (compose(", {it}", it=sql.Identifier("earlier", n)) for n in carried), ""
            ),
            earlier_version=compose(_EARLIER_VERSION if carried else "", **parts),
            **parts,
        )
        return self._insert([*written, *carried], versions)

    def finish(self, destination: Destination) -> list[sql.Composed]:
        return self._add_unique_index([*self.plan.key, VALID_FROM])


def _refuse_another_clock(target: TargetTable, options: Options) -> None:
    """Versions that were dated in one way cannot be put in order with those dated in another."""
    table = target.definition
    if VALID_FROM not in table.columns or not table.is_ours(VALID_FROM):
        return
    stored = table.columns[VALID_FROM].type
    if not options.newest:
        is_same = stored.base == "timestamptz"
    else:
        newest = table.columns.get(options.newest)
        is_same = newest is not None and stored.base == newest.type.base
    earlier = table.metadata.dated_by
    if earlier is not None and target.facts.has_pages:
        may_be_renamed = bool(earlier and options.newest) and earlier not in table.columns
        is_same = is_same and (may_be_renamed or earlier == (options.newest or ""))
    if not is_same:
        clock = quoted(options.newest) if options.newest else "the time of a load"
        raise Refused(
            f"The versions in {table} were not dated by {clock}, so new ones would not fit in.",
            "Set `newest` as it was for the earlier loads, or keep this history in another table.",
        )
