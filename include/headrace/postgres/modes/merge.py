"""Insert the rows whose key is new, and update those that differ."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from psycopg import sql

from headrace.postgres.connection import compose, listed
from headrace.postgres.ledger.row_columns import RowColumns
from headrace.postgres.modes.base import ChildLink, Destination, NeedsStaging, RowCounts
from headrace.postgres.modes.former_parents import FormerParents
from headrace.postgres.modes.keyed import KeyedMode
from headrace.postgres.modes.late_rows import LateRows
from headrace.postgres.slices import Slices
from headrace.postgres.stage import DELETES, POSITION, RowRange, equal_in

_CARRY_VALUES_FORWARD = """
    update {stage} s set ({names}) = row({carried})
    from (select {position}, {latest}
          from {stage}
          join (select {position}, {key_as} from ({repeated}) s) keys using ({position})
          ) latest
    where s.{position} = latest.{position}
"""

# One join finds the few rows that need writing, and the later statements read only those. In a
# full join, the stored rows that the source lacks come out too, with no position.
_FIND_CHANGES = """
    select s.*, {first_key} is null as "headrace#new", {is_older} as "headrace#older",
           {address} as "headrace#stored", {is_indexed} as "headrace#indexed"
    from {rows} s {side} join {table} t on {equal}
    where {first_key} is null or {position} is null or {differs} or {deletes}
    order by "headrace#stored"
"""

_UPDATE = "update {table} t set ({names}) = row({values}) from {changes} s where {is_its_row}"
# Where the table repeats a key, one staged row updates several, but it counts only once.
_COUNT_UPDATED = """
    with updated as ({update} returning s.{position})
    select count(distinct {position}) from updated
"""

_LAST_ROWS = """
    (select * from (
         select distinct on ({key}) * from (
             select {position}, {key}, {time} as "headrace#time", {deletes} as "headrace#deletes"
             from {rows} s where {is_among} or {deletes} {late}) s
         order by {key}, "headrace#time" desc, {position} desc) s
     where not "headrace#deletes")
"""

# Left to itself, Postgres would read the whole table rather than fetch rows by their `ctid`.
_FETCH_BY_ADDRESS = "set local enable_hashjoin = off; set local enable_mergejoin = off"
_JOIN_AS_USUAL = "set local enable_hashjoin to default; set local enable_mergejoin to default"


@dataclass
class Merge(KeyedMode):
    # Each is a query of the positions of the staged rows that take a child from the stored row `t`.
    new_parents: Sequence[sql.Composable] = field(default=(), init=False)
    former_parents: FormerParents | None = field(default=None, init=False)
    _late_rows: LateRows | None = field(default=None, init=False)

    def can_copy(self) -> bool:
        """With no rows to join, a merge is a plain COPY, as long as no key turns out to repeat."""
        target, facts = self.target, self.target.facts
        if self.options.deleted_when or self.deleted_keys:
            return False
        if not target.definition.exists:
            return True
        # Triggers and sequences would notice the rows of a first try that is rolled back.
        if facts.has_triggers or facts.sequences or facts.kind == "f" or not target.shows_all_rows:
            return False
        any_row = compose("select from {table} limit 1", table=target.sql)
        if facts.has_pages and self.transaction.rows(any_row):
            return False
        self._block_writers()
        return not self.transaction.rows(any_row)

    def expect_late_rows(self, row_columns: RowColumns, arrays: Mapping[str, ChildLink]) -> None:
        self._late_rows = LateRows(self, row_columns, arrays)

    def before_writing(self, staged: RowRange | None, slices: Slices | None) -> RowCounts:
        self._block_writers()
        delete_missing = self.options.delete_missing
        is_missing = self._is_missing(staged, slices) if delete_missing else compose("false")
        if staged and self.new_parents and (delete_missing or self.options.deleted_when):
            self.former_parents = FormerParents(self, self.new_parents, staged, is_missing)
            is_missing += compose(" and not {it}", it=self.former_parents.keys.hold_the_row)
        return self._delete(is_missing) if delete_missing else Counter()

    def delete_former_parents(self) -> RowCounts:
        former = self.former_parents
        return self._delete(former.keys.hold_the_row) if former else Counter()

    def write(self, rows: RowRange) -> RowCounts:
        return self._merge(rows, deletes_missing=False)

    def write_all(self, rows: RowRange, slices: Slices | None) -> RowCounts:
        """The join that finds the changed rows can find the missing ones too."""
        if self._late_rows and self._late_rows.leaves_all_rows_whole(rows):
            self._late_rows.row_columns.forget()
            self._late_rows = None
        deletes_all = not (self.options.within or self.new_parents)
        if self.options.delete_missing and deletes_all and self.target.rows_stay_in_place:
            self._block_writers()
            return self._merge(rows, deletes_missing=True)
        return super().write_all(rows, slices)

    def _merge(self, rows: RowRange, deletes_missing: bool) -> RowCounts:
        if self.options.keep_existing == "values" and not rows.has_distinct_keys:
            self._carry_values_forward(rows)
        if self.deleted_keys:
            self.deleted_keys.recall(rows)
        merge = partial(self._merge_in_turn, rows, deletes_missing)
        return self._late_rows.merge(rows, merge) if self._late_rows else merge()

    def _merge_in_turn(self, rows: RowRange, deletes_missing: bool) -> RowCounts:
        if self.deleted_keys and self.options.deleted_when:
            # Even a deletion that a newer row has outdone keeps older rows from giving a column.
            deleting = compose("{rows} s where {deletes}", rows=rows.query, deletes=DELETES)
            self.transaction.queue(self.deleted_keys.add(deleting))
        write = partial(self._write_distinct, deletes_missing=deletes_missing)
        return self._write_in_turn(rows, self.key, write)

    def _write_distinct(self, rows: RowRange, deletes_missing: bool = False) -> RowCounts:
        transaction, counts = self.transaction, Counter[str]()
        changes = self._find_changes(rows, deletes_missing)
        self._refuse_respelled_keys(changes)
        if deletes_missing:
            template = """ctid = any(array(
                select "headrace#stored" from {it} where {position} is null))"""
            counts.update(self._delete(compose(template, it=changes, position=POSITION)))
        if self.options.newest:
            counts.update(self._remove_outdated(rows, changes))
        if self.options.deleted_when:
            counts.update(self._apply_deletions(changes))
        counts["rows_updated"] = self._update(rows, changes)
        template = '{changes} where "headrace#new" and {position} is not null order by {position}'
        new_rows = compose(template, changes=changes, position=POSITION)
        counts["rows_inserted"] = transaction.rowcount(self._insert(list(rows.values), new_rows))
        return counts

    def _find_changes(self, rows: RowRange, with_missing: bool) -> sql.Identifier:
        predicates = self.target.facts.partial_unique_predicates
        is_indexed = "exists (select from (select t.*) t where {any})" if predicates else "false"
        query = compose(
            _FIND_CHANGES,
            rows=rows.query,
            side=sql.SQL("full" if with_missing else "left"),
            table=self.target.sql,
            address=sql.SQL("t.ctid" if self.target.rows_stay_in_place else "null::tid"),
            is_indexed=compose(is_indexed, any=listed(map(sql.SQL, predicates), " or ")),
            position=POSITION,
            first_key=sql.Identifier("t", self.key[0]),
            equal=equal_in(self.key),
            differs=self.differs(self._new_values(rows)),
            is_older=self._is_older_than_stored(),
            deletes=rows.deletes,
        )
        return self.work_tables.fill("changes", query, rows.values, ["headrace#new", *self.key])

    def _update(self, rows: RowRange, changes: sql.Identifier) -> int:
        if not (values := self._new_values(rows)):
            return 0
        # Postgres checks an index row by row, so a row must leave a partial unique one before
        # another takes its place there, as when a customer has a new default address.
        turns = ["true"]
        if self.target.facts.partial_unique_predicates:
            turns = ['"headrace#indexed"', 'not "headrace#indexed"']
        return sum(self._update_where(sql.SQL(turn), values, changes) for turn in turns)

    def _update_where(
        self, applies: sql.Composable, values: Mapping[str, sql.Composable], changes: sql.Identifier
    ) -> int:
        by_address = self.target.rows_stay_in_place
        is_its_row = compose(
            't.ctid = "headrace#stored" and {position} is not null'
            if by_address
            else 'not "headrace#new" and {equal} and {differs}',
            position=POSITION,
            equal=equal_in(self.key),
            differs=self.differs(values),
        )
        statement = compose(
            _UPDATE,
            table=self.target.sql,
            names=listed(values),
            values=listed(values.values()),
            changes=changes,
            is_its_row=listed([is_its_row, applies], " and "),
        )
        if by_address:
            self.transaction.queue(_FETCH_BY_ADDRESS)
        if self.target.is_unique_in(self.key):
            updated = self.transaction.rowcount(statement)
        else:
            counted = compose(_COUNT_UPDATED, update=statement, position=POSITION)
            ((updated,),) = self.transaction.rows(counted)
        if by_address:
            self.transaction.queue(_JOIN_AS_USUAL)
        return updated

    def _is_older_than_stored(self) -> sql.Composable:
        if not (newest := self.options.newest):
            return sql.SQL("false")
        staged, stored = sql.Identifier("s", newest), sql.Identifier("t", newest)
        return compose("coalesce({staged} < {stored}, false)", staged=staged, stored=stored)

    def _remove_outdated(self, rows: RowRange, changes: sql.Identifier) -> RowCounts:
        """Drop the rows that are older than the stored row of their key, or than its deletion."""
        parts = {"changes": changes, "position": POSITION}
        if self.deleted_keys:
            template = """update {changes} s set "headrace#older" = true from {deletions} d
                          where "headrace#new" and d.key_digest = {digest}
                                and d.deleted_at > {newest}"""
            self.transaction.queue(
                compose(
                    template,
                    deletions=self.deleted_keys.query,
                    digest=self.deleted_keys.digest,
                    newest=sql.Identifier("s", str(self.options.newest)),
                    **parts,
                )
            )
        removed, _ = self.transaction.run(
            rows.remove(
                compose('select {position} from {changes} where "headrace#older"', **parts)
            ),
            compose(
                """delete from {changes} where {position} in (
                       select {position} from {changes} where "headrace#older")""",
                **parts,
            ),
        )
        return Counter(rows_superseded=removed.rowcount)

    def _apply_deletions(self, changes: sql.Identifier) -> RowCounts:
        deleting = compose("{changes} s where {deletes}", changes=changes, deletes=DELETES)
        template = "exists (select from {deleting} and {equal})"
        is_marked = compose(template, deleting=deleting, equal=equal_in(self.key))
        if self.former_parents:
            self.former_parents.add_marked(changes)
            is_marked += compose(" and not {it}", it=self.former_parents.keys.hold_the_row)
        counts = self._delete(is_marked)
        # Such a row leaves no row of its own, just like one that a later row has outdone.
        counts["rows_superseded"] = self.transaction.rowcount(sql.SQL("delete from ") + deleting)
        return counts

    def _carry_values_forward(self, rows: RowRange) -> None:
        """Give the rows of a repeated key the last value that any of them has in each column."""
        key = self.plan.key
        names = [staged for name, staged in rows.columns.items() if name not in key]
        if not names:
            return
        aliases = [f"headrace#key{number}" for number in range(len(key))]
        latest = """first_value({name}) over (
                        partition by {key} order by {name} is null, {position} desc) as {name}"""
        window = {"key": listed(aliases), "position": POSITION}
        self.transaction.queue(
            compose(
                _CARRY_VALUES_FORWARD,
                stage=rows.table,
                position=POSITION,
                names=listed(names),
                carried=listed(sql.Identifier("latest", name) for name in names),
                latest=listed(compose(latest, name=sql.Identifier(n), **window) for n in names),
                key_as=listed(listed(pair, " as ") for pair in zip(key, aliases, strict=True)),
                repeated=self._repeated_rows(rows, key),
            )
        )

    def late_parents(self, array: str) -> sql.Composable | None:
        return self._late_rows.parents(array) if self._late_rows else None

    def written_rows(
        self, staged: RowRange, among: Sequence[RowRange], late: sql.Composable | None
    ) -> sql.Composable:
        """Ranges are merged one after another, so a key may still have a row in each."""
        return compose(
            _LAST_ROWS,
            key=listed(self.plan.key),
            rows=staged.query,
            is_among=listed([sql.SQL("false"), *(rows.condition for rows in among)], " or "),
            late=compose("union all select *, false from ({it}) late" if late else "", it=late),
            position=POSITION,
            time=self.order[0],
            deletes=staged.deletes,
        )

    def finish(self, destination: Destination) -> list[sql.Composed]:
        if self._late_rows:
            self._late_rows.finish()
        key = self.plan.key
        index = self._add_unique_index(key)
        if destination is Destination.STAGE or not key or index or self.target.is_unique_in(key):
            return index
        template = "select from {table} group by {key} having count(*) > 1 limit 1"
        if self.transaction.rows(compose(template, table=self.target.sql, key=listed(key))):
            raise NeedsStaging
        return []
