"""The SDK's database class for Postgres. Every write is a `headrace.load`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import pandas as pd
import psycopg
from airflow.sdk import get_current_context
from astro import settings
from astro.databases.base import BaseDatabase
from astro.query_modifier import QueryModifier
from astro.table import BaseTable, Metadata
from psycopg.conninfo import conninfo_to_dict

import headrace
from headrace.airflow.connections import postgres_dsn
from headrace.airflow.task import run_load
from headrace.astro_sdk.ddl import create_declared, qualified_name, quote
from headrace.astro_sdk.options import write_options
from headrace.astro_sdk.results import Result, exact_cursor
from headrace.astro_sdk.statements import bind
from headrace.astro_sdk.tables import address, identifier, in_schema, spellings
from headrace.errors import Refused, UsageError
from headrace.options import Options
from headrace.postgres.connection import Connection, connect

Step = Callable[[Connection], object]


class PostgresDatabase(BaseDatabase):
    sql_type = "postgresql"
    get_table_qualified_name = staticmethod(qualified_name)
    populate_table_metadata = staticmethod(in_schema)
    quote = staticmethod(quote)

    @cached_property
    def dsn(self) -> str:
        if not self.conn_id:
            raise UsageError("The task has no connection.", "Give it, or its table, a `conn_id`.")
        return postgres_dsn(self.conn_id)

    @cached_property
    def hook(self) -> Any:
        from airflow.providers.postgres.hooks.postgres import PostgresHook

        return PostgresHook(self.conn_id)

    @property
    def default_metadata(self) -> Metadata:
        return Metadata(settings.POSTGRES_SCHEMA, conninfo_to_dict(self.dsn).get("dbname"))

    def require_database(self, name: str | None) -> None:
        if name and name != self.default_metadata.database:
            raise UsageError(
                f'`database` is "{name}", but the connection "{self.conn_id}" is to another one.',
                "Leave it out, or use a connection to that database.",
            )

    def require_reach(self, table: BaseTable) -> None:
        """Refuse a table of another database, where SQL would find a namesake or nothing."""
        if table.conn_id == self.conn_id:
            return
        here, there = conninfo_to_dict(self.dsn), conninfo_to_dict(postgres_dsn(table.conn_id))
        if any(here.get(part) != there.get(part) for part in ("host", "port", "dbname")):
            raise UsageError(
                f'The connections "{table.conn_id}" and "{self.conn_id}" are to two databases.',
                "Move the rows with an @aql.dataframe task that has an `output_table`.",
            )

    def locate(self, table: BaseTable, search: bool = False) -> BaseTable:
        """The existing table that is meant, or else the one to create.

        `search` tries the search path before the default schema, as the SDK's readers did.
        """
        searched = spellings(table) if search and not address(table)[0] else []
        *others, default = [*searched, *spellings(in_schema(table))]
        return next(filter(self.table_exists, others), default)

    @staticmethod
    def search_first(schema: str) -> str:
        """A statement that puts `schema` first on the search path until the commit."""
        path = ":first || current_setting('search_path')"
        first = {"first": f"{quote(identifier(schema))}, "}
        return bind(f"select set_config('search_path', {path}, true)", first)

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with connect(self.dsn) as connection, connection.transaction():
            yield connection

    def run_sql(
        self,
        sql: Any = "",
        parameters: Mapping[str, Any] | None = None,
        handler: Callable[[Result], Any] | None = None,
        query_modifier: QueryModifier | None = None,
    ) -> Any:
        """Run the statements and the handler in one transaction."""
        modifier = query_modifier or QueryModifier()
        with self.transaction() as connection:
            for step in self.steps(modifier.pre_queries, parameters):
                step(connection)
            cursor = exact_cursor(connection).execute(bind(str(sql), parameters or {}))
            for step in self.steps(modifier.post_queries, parameters):
                step(connection)
            return handler(Result(cursor)) if handler else None

    @staticmethod
    def steps(statements: Sequence[str], parameters: Mapping[str, Any] | None) -> list[Step]:
        def step(statement: str) -> Step:
            return lambda connection: connection.execute(statement)

        return [step(bind(statement, parameters or {})) for statement in statements]

    def get_records(self, sql: str) -> list[tuple[Any, ...]]:
        with self.transaction() as connection:
            return connection.execute(sql).fetchall()

    def table_exists(self, table: BaseTable) -> bool:
        with connect(self.dsn) as connection:
            return _exists(connection, table)

    def drop_table(self, table: BaseTable) -> None:
        with self.transaction() as connection:
            connection.execute(f"set local lock_timeout = '{Options().lock_timeout}s'")
            try:
                connection.execute(f"drop table if exists {qualified_name(table)}")
            except psycopg.errors.DependentObjectsStillExist as error:
                raise Refused(
                    f"{qualified_name(table)} was not dropped: {error.diag.message_detail}.",
                    "Drop what depends on it first.",
                ) from None

    def export_table_to_pandas_dataframe(self, source_table: BaseTable) -> pd.DataFrame:
        return headrace.read(address(self.locate(source_table, search=True)), self.dsn)

    def load_pandas_dataframe_to_table(
        self, source_dataframe: pd.DataFrame, target_table: BaseTable, if_exists: str = "replace"
    ) -> None:
        self.write(source_dataframe, self.locate(target_table), write_options(if_exists, {}))

    def write(
        self,
        source: Any,
        table: BaseTable,
        options: Mapping[str, Any],
        before: Sequence[Step] = (),
        after: Sequence[Step] = (),
    ) -> None:
        """Load `source`, with the other steps inside the load's transaction."""
        defaults: dict[str, Any] = {"names": "original"}
        if table.temp and options.get("mode") == "replace":
            defaults["allow_empty"] = True
        if table.columns:
            defaults["new_columns"] = "fail"

        def prepare(connection: Connection) -> None:
            for step in before:
                step(connection)
            if table.columns:
                exists = _exists(connection, table)
                create_declared(connection, table, exists, options.get("mode") == "replace")

        def finish(connection: Connection) -> None:
            for step in after:
                step(connection)

        settled = {**defaults, **options, "before": prepare, "after": finish}
        run_load(source, address(table), self.conn_id, get_current_context(), **settled)

    @staticmethod
    def require_absent(table: BaseTable) -> Step:
        def check(connection: Connection) -> None:
            if _exists(connection, table):
                raise Refused(f"{qualified_name(table)} exists, and `if_exists` is 'fail'.")

        return check

    @staticmethod
    def require_schema(table: BaseTable) -> Step:
        """For `assume_schema_exists`: Postgres refuses a missing one before the load creates it."""
        schema = quote(address(table)[0] or "")
        return lambda connection: connection.execute("select %s::regnamespace", [schema])


def _exists(connection: Connection, table: BaseTable) -> bool:
    found = connection.execute("select to_regclass(%s)", [qualified_name(table)]).fetchone()
    return found != (None,)
