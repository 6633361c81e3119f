"""The deletions that `deleted_when` has made, kept so that an older row cannot undo one."""

from psycopg import sql

from headrace.postgres import canonical, comparison
from headrace.postgres.catalog import TargetTable
from headrace.postgres.connection import compose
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
        self._target, self._plan, self.terms, self._record_id = target, plan, terms, record_id
        self._newest = plan.columns[terms.newest]
        self.table = transaction.temporary_name("deleted")
        template = "create temporary table {table} (key_digest uuid, newest text) on commit drop"
        transaction.queue(compose(template, table=self.table))

    @property
    def digest(self) -> sql.Composed:
        """The `key_digest` of the row `s`."""
        return comparison.digest(self._target, "s", [self._plan.columns[n] for n in self.terms.key])

    @property
    def query(self) -> sql.Composed:
        """A subquery of all deletions, as `key_digest` and `deleted_at`."""
        deleted_at = canonical.from_text(sql.SQL("newest"), self._newest.type)
        template = "select key_digest, {deleted_at} as deleted_at from {table}"
        if self._record_id is not None:
            template += """ union all select key_digest, {deleted_at} from headrace.deleted_keys
                            where table_id = {id}"""
        return compose(f"({template})", deleted_at=deleted_at, table=self.table, id=self._record_id)

    def add(self, rows: sql.Composable) -> sql.Composed:
        """The statement that notes the deletions which `rows`, named `s`, make."""
        return compose(
            "insert into {table} select {digest}, {newest} from {rows}",
            table=self.table,
            digest=self.digest,
            newest=canonical.as_text(sql.Identifier("s", self._newest.name), self._newest.type),
            rows=rows,
        )
