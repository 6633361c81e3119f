"""The deletions that `deleted_when` has made, kept so that an older row cannot undo one."""

from psycopg import sql

from headrace.postgres import canonical, comparison
from headrace.postgres.catalog import TargetTable
from headrace.postgres.connection import compose
from headrace.postgres.ledger.by_key import rows_of_keys
from headrace.postgres.stage import RowRange
from headrace.postgres.transaction import LoadTransaction
from headrace.schema.plan import Plan
from headrace.schema.table import DeletionTerms


class DeletedKeys:
    """Those of this load wait in a temporary table, from which `LedgerState.save` takes them."""

    def __init__(
        self,
        transaction: LoadTransaction,
        target: TargetTable,
        plan: Plan,
        terms: DeletionTerms,
        record_id: int | None,
    ) -> None:
        """`record_id` is None if the ledger has no deletions that still count."""
        self._target, self._plan, self.terms, self.record_id = target, plan, terms, record_id
        self._newest = plan.columns[terms.newest]
        self.table = transaction.temporary_name("deleted")
        self._recalled = transaction.temporary_name("deleted_before")
        self._transaction = transaction
        template = "create temporary table {table} (key_digest uuid, newest text) on commit drop"
        transaction.queue(*(compose(template, table=t) for t in (self.table, self._recalled)))

    def recall(self, rows: RowRange) -> None:
        """Let `query` have what earlier loads have deleted of these rows' keys."""
        if self.record_id is not None:
            columns = sql.SQL("key_digest, newest")
            query = rows_of_keys("deleted_keys", columns, self.record_id, rows, self.digest)
            template = "truncate {table}; insert into {table} {query}; analyze {table}"
            self._transaction.queue(compose(template, table=self._recalled, query=query))

    @property
    def digest(self) -> sql.Composed:
        """The `key_digest` of the row `s`."""
        return comparison.digest(self._target, "s", [self._plan.columns[n] for n in self.terms.key])

    @property
    def query(self) -> sql.Composed:
        """A subquery of the deletions, as `key_digest` and `deleted_at`."""
        return compose(
            """(select key_digest, {deleted_at} as deleted_at
                from (table {table} union all table {recalled}) d)""",
            deleted_at=canonical.from_text(sql.SQL("newest"), self._newest.type),
            table=self.table,
            recalled=self._recalled,
        )

    def add(self, rows: sql.Composable) -> sql.Composed:
        """The statement that notes the deletions which `rows`, named `s`, make."""
        return compose(
            "insert into {table} select {digest}, {newest} from {rows}",
            table=self.table,
            digest=self.digest,
            newest=canonical.as_text(sql.Identifier("s", self._newest.name), self._newest.type),
            rows=rows,
        )
