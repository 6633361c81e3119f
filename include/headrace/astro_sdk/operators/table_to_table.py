"""`aql.append`, `aql.merge` and `aql.drop_table`."""

from typing import TYPE_CHECKING, Any

from airflow.sdk import Context
from astro import sql as aql
from astro.table import BaseTable

from headrace.astro_sdk import options
from headrace.astro_sdk.operators.base import Repaired, database_of
from headrace.errors import Refused, UsageError, quoted
from headrace.sources import Query

if TYPE_CHECKING:
    from headrace.astro_sdk.postgres import PostgresDatabase, Step
    from headrace.postgres.connection import Connection


class RowCopy(Repaired):
    """Loads the rows of `source_table` into `target_table`, without their leaving Postgres."""

    target_field = "target_table"
    source_table: Any
    target_table: Any
    columns: dict[str, str]

    def __init__(self, *, load_options: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # As in the SDK, the target keeps its columns, and they say what is copied by default.
        new_columns = "fail" if self.columns else "ignore"
        self.options = {"new_columns": new_columns, **options.translate(load_options)}

    def copy_rows(self, mode: dict[str, Any], unique: list[str] | None = None) -> BaseTable:
        given = (self.source_table, self.target_table)
        conn_id = next(filter(None, (getattr(table, "conn_id", "") for table in given)), "")
        source = self.find(self.source_table, "source_table", conn_id)
        target = self.target(self.target_table, "target_table", conn_id)
        database = database_of(target)
        database.require_reach(source)
        pairs = (f"{database.quote(a)} as {database.quote(b)}" for a, b in self.columns.items())
        name = database.get_table_qualified_name(source)
        query = Query(f"select {', '.join(pairs) or '*'} from {name}", name=name)
        options.add(mode, self.options)
        after = [_require_unique(database, query, target, unique)] if unique else []
        database.write(query, target, mode, after=after)
        return target


class AppendOperator(RowCopy, aql.AppendOperator):
    def work(self, context: Context) -> BaseTable:
        return self.copy_rows({"mode": "append"})


class MergeOperator(RowCopy, aql.MergeOperator):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        options.require_choice("if_conflicts", self.if_conflicts, ("update", "ignore", "exception"))
        if not self.target_conflict_columns and self.if_conflicts != "exception":
            raise UsageError("A merge needs `target_conflict_columns`, which identify a row.")

    def work(self, context: Context) -> BaseTable:
        key = self.target_conflict_columns
        key = [key] if isinstance(key, str) else list(key or ())
        if self.if_conflicts == "exception":
            return self.copy_rows({"mode": "append"}, unique=key)
        keep = "rows" if self.if_conflicts == "ignore" else "nothing"
        return self.copy_rows({"mode": "merge", "key": key, "keep_existing": keep})


class DropTableOperator(Repaired, aql.DropTableOperator):
    def work(self, context: Context) -> BaseTable:
        table = self.find(self.table, "table")
        database_of(table).drop_table(table)
        return table


def _require_unique(
    database: "PostgresDatabase", added: Query, target: BaseTable, key: list[str]
) -> "Step":
    """Find a conflict also where no unique index would."""
    columns = ", ".join(database.quote(name) for name in key)
    table = database.get_table_qualified_name(target)
    statement = (
        f"select row({columns})::text from {table} "
        f"where ({columns}) in (select {columns} from ({added.sql}) added) "
        f"group by {columns} having count(*) > 1 limit 1"
    )

    def check(connection: "Connection") -> None:
        if repeated := connection.execute(statement).fetchone():
            raise Refused(
                f"Two rows of {table} would have ({columns}) = {quoted(repeated[0])}.",
                "Remove the conflict, or set `if_conflicts` to 'update' or 'ignore'.",
            )

    return check
