"""What the modes that match rows by their key have in common.

They lock out other writers and join the stage with the table. Unlike ON CONFLICT, that needs
neither a unique index nor a value for every NOT NULL column.
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from psycopg import sql

from headrace.errors import Refused, quoted
from headrace.options import Options
from headrace.postgres import comparison, prechecks
from headrace.postgres.connection import compose, listed
from headrace.postgres.ledger.row_columns import RowColumns
from headrace.postgres.modes.base import ChildLink, EarlierLoads, Mode, Preparation, RowCounts
from headrace.postgres.prechecks import PreCheck
from headrace.postgres.slices import Slices
from headrace.postgres.stage import DELETES, POSITION, RowRange, equal_in
from headrace.postgres.work_tables import WorkTables
from headrace.schema.plan import ColumnPlan

_REPEATED_ROWS = """
    select s.* from {rows} s
    join (select {key} from {rows} s group by {key} having count(*) > 1) t on {equal}
"""

_SUPERSEDED = """
    select {position} from (
        select {position}, row_number() over (partition by {key} order by {precedence}) rank
        from ({repeated}) s) ranked
    where rank > 1
"""

# For each key that a later row writes again, its last deletion.
_DELETIONS_BEFORE_ROWS = """
    select * from {stage} where {position} in (
        select {position} from (
            select {position}, {deletes}, row_number() over backwards as rank,
                   count(*) filter (where {deletes}) over backwards as deletions
            from {rows} s where exists (select from {rows} t where t.{deletes} and {equal})
            window backwards as (partition by {key} order by {precedence})) s
        where {deletes} and deletions = 1 and rank > 1)
"""

_FIND_TIE = """
    select from {stage} group by {key_and_time}
    having width_bucket(min({position}), {starts}) <> width_bucket(max({position}), {starts})
    limit 1
"""

_RESPELLED_KEY = """
    select {name}, {stored}::text, {staged}::text from {changes} s join {table} t on {equal}
    where {stored}::text <> {staged}::text limit 1
"""


class KeyedMode(Mode):
    @classmethod
    def earlier_loads(cls, options: Options) -> EarlierLoads:
        if not options.delete_missing:
            return EarlierLoads.OVERWRITTEN
        return EarlierLoads.SLICES_REPLACED if options.within else EarlierLoads.REPLACED

    @property
    def key(self) -> list[str]:
        return self.plan.key

    @cached_property
    def work_tables(self) -> WorkTables:
        return WorkTables(self.transaction)

    def prepare(self, copying: bool) -> Preparation:
        if self.options.delete_missing:
            self._refuse_to_delete_from_a_view()
        return super().prepare(copying)

    def constraint_checks(self) -> list[PreCheck]:
        if self.options.keep_existing != "nothing":
            return []  # A value that would break a constraint may never be written.
        transaction, target = self.transaction, self.target
        return prechecks.for_constraints(transaction, target, self.plan, unique_keys=False)

    @abstractmethod
    def expect_late_rows(self, row_columns: RowColumns, arrays: Mapping[str, ChildLink]) -> None:
        """Called before any writing under `newest`, if a key's rows may differ in their columns."""

    def may_reorder(self, staged: RowRange, ranges: Sequence[RowRange]) -> bool:
        """`newest` decides everything but ties."""
        if not self.options.newest:
            return False
        query = compose(
            _FIND_TIE,
            stage=staged.table,
            key_and_time=listed(staged.columns[name] for name in (*self.key, self.options.newest)),
            position=POSITION,
            starts=compose("{all}::int8[]", all=[rows.first for rows in ranges]),
        )
        return not self.transaction.rows(query)

    @property
    def order(self) -> list[sql.Identifier]:
        """The columns by which one staged row comes after another."""
        newest = [sql.Identifier(self.options.newest)] if self.options.newest else []
        return [*newest, POSITION]

    @property
    def _last_first(self) -> sql.Composed:
        return listed(column + sql.SQL(" desc") for column in self.order)

    @abstractmethod
    def _write_distinct(self, rows: RowRange) -> RowCounts:
        """Write rows of which none outdoes another."""

    def _is_missing(self, staged: RowRange | None, slices: Slices | None) -> sql.Composed:
        """The condition that `delete_missing` applies to the stored row `t`."""
        # A load `within` slices that has none touches nothing.
        conditions = [slices.hold_the_row if slices else sql.Literal(not self.options.within)]
        if staged:
            template = "not exists (select from {rows} s where {equal})"
            conditions.append(compose(template, rows=staged.query, equal=equal_in(self.plan.key)))
        return listed(conditions, " and ")

    def _repeated_rows(self, rows: RowRange, key: list[str]) -> sql.Composed:
        return compose(_REPEATED_ROWS, rows=rows.query, key=listed(key), equal=equal_in(key))

    def _write_in_turn(
        self, rows: RowRange, key: list[str], write_last: Callable[[RowRange], RowCounts]
    ) -> RowCounts:
        """Write the winning row of each key, after any deletion of that key that came before it.

        Were the deletion superseded like any other row, the winner would inherit the old values.
        """
        if rows.has_distinct_keys:
            return write_last(rows)
        transaction, remove = self.transaction, self._remove_superseded(rows, key)
        counts = Counter[str]()
        if not self.options.deleted_when:
            counts["rows_superseded"] = transaction.rowcount(remove)
            counts.update(write_last(rows))
            return counts
        aside = self.work_tables.fill("deletions", self._deletions_before(rows, key), analyze=key)
        found, removed = transaction.run(compose("select count(*) from {it}", it=aside), remove)
        ((deletions,),) = found.rows
        counts["rows_superseded"] = removed.rowcount - deletions
        if deletions:
            counts.update(self._write_distinct(replace(rows, table=aside)))
        counts.update(write_last(rows))
        if deletions and self.children:
            # Back in the stage, they tell that the rows before them have lost their children.
            template = "insert into {stage} table {aside}"
            transaction.queue(compose(template, stage=rows.table, aside=aside))
        return counts

    def _deletions_before(self, rows: RowRange, key: list[str]) -> sql.Composed:
        return compose(
            _DELETIONS_BEFORE_ROWS,
            stage=rows.table,
            rows=rows.query,
            deletes=DELETES,
            equal=equal_in(key),
            position=POSITION,
            key=listed(key),
            precedence=self._last_first,
        )

    def _remove_superseded(self, rows: RowRange, key: list[str]) -> sql.Composed:
        """Leave the one row of each key that would have won had each come in a load of its own."""
        precedence = POSITION if self.options.keep_existing == "rows" else self._last_first
        superseded = compose(
            _SUPERSEDED,
            position=POSITION,
            key=listed(key),
            precedence=precedence,
            repeated=self._repeated_rows(rows, key),
        )
        return rows.remove(superseded)

    def _new_values(self, rows: RowRange) -> dict[str, sql.Composable]:
        """What an update of the stored row `t` from the staged row `s` sets each column to."""
        if self.options.keep_existing == "rows":
            return {}
        template = "coalesce({new}, {old})" if self.options.keep_existing == "values" else "{new}"
        return {
            name: compose(template, new=sql.Identifier("s", name), old=sql.Identifier("t", name))
            for name in rows.values
            if self._may_change(name)
        }

    def _may_change(self, name: str) -> bool:
        stored = self.target.definition.columns.get(name)
        if stored and stored.always_identity:
            return False
        if name not in self.plan.key:
            return True
        # A key that matches may still be spelled differently, and then the later spelling wins.
        return not comparison.equal_means_identical(self.target, self.plan.columns[name])

    def differs(self, values: Mapping[str, sql.Composable]) -> sql.Composed:
        """The condition that these values would change the stored row `t`."""
        differences = [
            comparison.differs(self.target, self._column(name), value)
            for name, value in values.items()
            if name not in self.load_columns
        ]
        return compose("({any})", any=listed([sql.SQL("false"), *differences], " or "))

    def _column(self, name: str) -> ColumnPlan:
        written = self.plan.columns.get(name)
        return written or ColumnPlan(name, self.target.definition.columns[name].type)

    def _refuse_respelled_keys(self, changes: sql.Identifier) -> None:
        """Where it was we who chose to read a key as a number, 1.1 and 1.10 may be two keys."""
        for name in self.plan.key:
            column = self.plan.columns[name]
            if column.type.base != "numeric" or not column.inferred:
                continue
            query = compose(
                _RESPELLED_KEY,
                name=name,
                stored=sql.Identifier("t", name),
                staged=sql.Identifier("s", name),
                changes=changes,
                table=self.target.sql,
                equal=equal_in(self.plan.key),
            )
            for _, stored, staged in self.transaction.rows(query):
                raise Refused(
                    f"The key column {quoted(name)} has {stored} in the table and {staged} in the "
                    "source, which are equal as numbers.",
                    "Name the column in `types`: as text if they are two keys, or else as numeric.",
                )
