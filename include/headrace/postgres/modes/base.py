"""What every mode must say: how it prepares the table, writes rows and treats earlier loads."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import psycopg
from psycopg import sql

from headrace.errors import Refused
from headrace.options import Options
from headrace.postgres import prechecks
from headrace.postgres.catalog import TargetTable
from headrace.postgres.connection import compose, listed
from headrace.postgres.ledger.deleted_keys import DeletedKeys
from headrace.postgres.prechecks import PreCheck
from headrace.postgres.slices import Slices
from headrace.postgres.stage import RowRange, equal_in
from headrace.postgres.transaction import LoadTransaction
from headrace.schema.plan import Plan

RowCounts = Counter[str]  # By the names of the report's fields, such as `rows_inserted`.


class EarlierLoads(Enum):
    """What a load means for the rows of the loads before it, and so for the ledger."""

    ADDED_TO = auto()  # They stay, so a file that is loaded twice repeats its rows.
    OVERWRITTEN = auto()  # Later rows win, so the order of the files matters.
    SLICES_REPLACED = auto()  # A slice that is loaded needs all the files that feed it.
    REPLACED = auto()  # The source is the whole table, so the ledger forgets the earlier ones.


class Destination(Enum):
    """Where COPY sends the rows."""

    STAGE = auto()
    TABLE = auto()
    FRESH_TABLE = auto()  # Created or truncated just now, which allows COPY FREEZE.


class NeedsStaging(Exception):
    """Rows were copied straight into the table, and it turns out that they must be staged."""


class ChildLink(NamedTuple):
    """A table whose rows go when their parent row does."""

    target: TargetTable
    parent_columns: list[str]  # Its columns that hold the parent's key, in the key's order.

    @property
    def count_name(self) -> str:
        """The parent's counts hold the rows that were deleted from this table under this name."""
        return f"deleted from {self.target}"


@dataclass
class Preparation:
    destination: Destination
    counts: RowCounts = field(default_factory=Counter)
    emptied: bool = False  # No old row is left, so columns can change type freely.


@dataclass
class Mode(ABC):
    """Its public methods are called in the order in which they stand here."""

    transaction: LoadTransaction
    target: TargetTable
    plan: Plan
    options: Options  # In these, `newest` and `within` name columns as the table does.
    children: Sequence[ChildLink] = ()
    # These columns tell how a row arrived, so a new value in them alone does not change the row.
    load_columns: Collection[str] = ()
    deleted_keys: DeletedKeys | None = None
    # For a child table whose parents may be deleted later: its columns that hold their key.
    parent_columns: Sequence[str] = ()
    has_indexed_the_key: bool = field(default=False, init=False)

    @classmethod
    @abstractmethod
    def earlier_loads(cls, options: Options) -> EarlierLoads: ...

    @classmethod
    def full_plan(cls, plan: Plan, target: TargetTable, options: Options) -> Plan:
        """The source's plan, with any columns that the mode fills itself."""
        return plan

    @property
    def key(self) -> list[str]:
        """The columns by which staged rows are matched with stored ones."""
        return []

    def can_copy(self) -> bool:
        """Whether a plain COPY into the table could do the job."""
        return True

    def prepare(self, copying: bool) -> Preparation:
        """Get the table ready before its columns change. Unless `copying`, rows will be staged."""
        if not copying:
            return Preparation(Destination.STAGE)
        exists = self.target.definition.exists
        return Preparation(Destination.TABLE if exists else Destination.FRESH_TABLE)

    def constraint_checks(self) -> list[PreCheck]:
        """The checks that find rows which the table would refuse in this mode."""
        return prechecks.for_constraints(self.transaction, self.target, self.plan, unique_keys=True)

    def before_writing(self, staged: RowRange | None, slices: Slices | None) -> RowCounts:
        """Do what needs a view of all the staged rows. Deletions must stay within `slices`."""
        return Counter()

    def may_reorder(self, staged: RowRange, ranges: Sequence[RowRange]) -> bool:
        """Whether the ranges give the same table in any order."""
        return False

    def write(self, rows: RowRange) -> RowCounts:
        """Move staged rows into the table. If Postgres refuses one, this is called for halves."""
        statement = self._insert(list(rows.values), compose("{rows} s", rows=rows.query))
        return Counter(rows_inserted=self.transaction.rowcount(statement))

    def write_all(self, rows: RowRange, slices: Slices | None) -> RowCounts:
        """Stands for the two methods above when the rows are one range that is not to be halved."""
        counts = self.before_writing(rows, slices)
        counts.update(self.write(rows))
        return counts

    @property
    def may_write_in_vain(self) -> bool:
        """Whether rows that together change nothing could still leave a trace in the table."""
        return False

    def written_in_vain(self, staged: RowRange) -> sql.Composable | None:
        """A query of such rows' positions, if there are any. All is written again without them."""
        return None

    def late_parents(self, array: str) -> sql.Composable | None:
        """A query of the late rows that say which elements the array has, if there may be any."""
        return None

    def written_rows(
        self, staged: RowRange, among: Sequence[RowRange], late: sql.Composable | None
    ) -> sql.Composable:
        """A subquery of the rows whose children count, of the `late` ones and those `among`."""
        return staged.query

    def finish(self, destination: Destination) -> list[sql.Composed]:
        """Do what is left once the rows are in, and return the schema changes that it took."""
        if self.options.replaces_table:
            return []  # Such a load never looks a stored row up.
        unique = self._add_unique_index(self.plan.key) if self.children else []
        self.has_indexed_the_key = bool(unique)
        return unique + self._index_a_new_table([*self.options.within, *self.parent_columns])

    @property
    def is_current(self) -> sql.Composable:
        """The condition that the stored row `t` counts towards the table's size."""
        return sql.SQL("true")

    @property
    def outside_referrers(self) -> list[str]:
        """The tables with a foreign key to this one, but for those whose rows go with its own."""
        own_children = {child.target.facts.oid for child in self.children}
        referrers = self.target.facts.referenced_by
        return [name for name, oid in referrers.items() if oid not in own_children]

    def _insert(self, columns: list[str], source: sql.Composable) -> sql.Composed:
        return compose(
            """insert into {table} ({columns}) overriding system value
               select {columns} from {source}""",
            table=self.target.sql,
            columns=listed(columns),
            source=source,
        )

    def _delete(self, condition: sql.Composable) -> RowCounts:
        """Delete the stored rows `t` for which the condition holds, and their children."""
        delete = compose("delete from {table} t where {it}", table=self.target.sql, it=condition)
        if not self.children:
            return Counter(rows_deleted=self.transaction.rowcount(delete))
        # It is all one statement, so that a foreign key finds neither side gone before the other.
        steps = [delete + compose(" returning {key}", key=listed(self.plan.key))]
        for child in self.children:
            template = "delete from {table} t using step0 s where {equal} returning 1"
            equal = equal_in(self.plan.key, child.parent_columns)
            steps.append(compose(template, table=child.target.sql, equal=equal))
        statement = compose(
            "with {steps} select {counts}",
            steps=listed(compose(f"step{n} as ({{it}})", it=step) for n, step in enumerate(steps)),
            counts=listed(sql.SQL(f"(select count(*) from step{n})") for n in range(len(steps))),
        )
        names = ["rows_deleted", *(child.count_name for child in self.children)]
        return Counter(dict(zip(names, self.transaction.rows(statement)[0], strict=True)))

    def _block_writers(self) -> None:
        # A foreign table cannot be locked, and a new one is not visible to anyone else yet.
        if self.target.definition.exists and self.target.facts.kind != "f":
            self.transaction.block_writers(self.target.sql)

    def _refuse_to_delete_from_a_view(self) -> None:
        if self.target.facts.kind == "v":
            raise Refused(f"{self.target} is a view, so its rows are not ours to delete.")

    def _is_ours(self, name: str) -> bool:
        return name in self.plan.added or self.target.definition.may_widen(name)

    def _add_unique_index(self, columns: list[str]) -> list[sql.Composed]:
        """Index a table that we created, so that later loads can look its rows up."""
        is_ours = self.plan.metadata.created and all(map(self._is_ours, columns))
        if not (self.plan.key and is_ours) or self.target.facts.has_unique_index:
            return []
        return self._try_to_index("create unique index on {table} ({columns})", columns)

    def _index_a_new_table(self, columns: list[str]) -> list[sql.Composed]:
        """Without it, each later load would read the whole table to find the rows to delete."""
        if self.target.definition.exists or not columns or set(columns) - self.plan.columns.keys():
            return []
        return self._try_to_index("create index on {table} ({columns})", columns)

    def _try_to_index(self, template: str, columns: list[str]) -> list[sql.Composed]:
        index = compose(template, table=self.target.sql, columns=listed(columns))
        try:
            with self.transaction.savepoint():
                self.transaction.run(index)
        except (psycopg.errors.UniqueViolation, psycopg.errors.ProgramLimitExceeded):
            if not self.transaction.is_usable:
                raise
            return []  # Rows repeat a key, or a value is too long for an index.
        return [index]
