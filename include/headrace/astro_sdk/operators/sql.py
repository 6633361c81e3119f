"""`@aql.transform`, `aql.transform_file`, `@aql.run_raw_sql` and `aql.get_value_list`."""

import inspect
from collections.abc import Iterator, Mapping, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast

import jinja2
import pandas as pd
from airflow.sdk import BaseOperator, Context
from astro import sql as aql
from astro.query_modifier import QueryModifier
from astro.table import BaseTable, Table

from headrace.astro_sdk import options, tables
from headrace.astro_sdk.operators.base import Repaired, open_database
from headrace.astro_sdk.operators.dataframe import shared_connection
from headrace.errors import Refused, UsageError
from headrace.sources import Query

if TYPE_CHECKING:
    from headrace.astro_sdk.postgres import PostgresDatabase
    from headrace.astro_sdk.results import Result


@dataclass
class Statement:
    database: "PostgresDatabase"
    sql: str
    parameters: dict[str, Any]
    modifier: QueryModifier


class SQLTask(Repaired):
    """The SDK rendered the SQL three times and values twice, so data could act as a template."""

    template_fields: Any = ("parameters", "op_args", "op_kwargs", "output_table")
    template_ext: Any = ()
    render_template_fields = BaseOperator.render_template_fields
    call_arguments: ClassVar[set[str]] = {
        "conn_id",
        "database",
        "handler",
        "output_table",
        "query_modifier",
        "response_size",
        "schema",
    }

    if TYPE_CHECKING:  # The SDK's class, which follows this one among the bases, sets the rest.

        def __getattr__(self, name: str) -> Any: ...

    def __init__(self, *, output_table: Any = None, **kwargs: Any) -> None:
        arguments = dict(kwargs.pop("op_kwargs", None) or {})
        output_table = arguments.pop("output_table", output_table)
        self.has_output_table = output_table is not None
        arguments["output_table"] = output_table or Table(tables.UNNAMED)
        kwargs.setdefault("python_callable", lambda: None)
        super().__init__(op_kwargs=arguments, **kwargs)
        if not isinstance(self.parameters, Mapping):
            raise UsageError("`parameters` must be a dict of names and values.")

    def prepare(self, context: Context) -> Statement:
        from headrace.astro_sdk.statements import mark

        call = inspect.signature(self.python_callable).bind(*self.op_args, **self.op_kwargs)
        call.apply_defaults()
        values = {**call.arguments, **self.op_kwargs}
        conn_id = self.conn_id or shared_connection([*values.values(), *self.parameters.values()])
        database = open_database(conn_id or getattr(self.output_table, "conn_id", ""))
        database.require_database(self.database)
        values = {name: self._as_table(name, value, database) for name, value in values.items()}
        call.arguments.update({name: values[name] for name in call.arguments})
        source, returned = self._source(call, context)
        parameters = {**self.parameters, **returned, **values}
        names = {name: mark(name) for name in parameters}
        for name, value in parameters.items():
            if isinstance(value, BaseTable | pd.DataFrame):
                table = self._as_table(name, value, database, search=name not in values)
                names[name] = database.get_table_qualified_name(table)
        sql = self._template(source).render({**context, **names})
        return Statement(database, sql, parameters, self._modifier(database))

    def _as_table(
        self, name: str, value: Any, database: "PostgresDatabase", search: bool = False
    ) -> Any:
        if isinstance(value, pd.DataFrame):
            table = self.target(Table(tables.UNNAMED), name, database.conn_id)
            database.write(value, table, {"mode": "replace"})
            return table
        if not isinstance(value, BaseTable):
            return value
        table = self.find(value, name, database.conn_id, search)
        database.require_reach(table)
        return table

    def _source(self, call: inspect.BoundArguments, context: Context) -> tuple[str, Any]:
        """The SQL or its file's name, and the parameters that the function returned with it."""
        result = self.sql or self.python_callable(*call.args, **call.kwargs)
        source, returned = result if isinstance(result, tuple | list) else (result, None)
        if not isinstance(source, str) or not source.strip():
            raise UsageError("There is no SQL to run.", "Return it from the function, as text.")
        rendered_already = {id(value) for value in call.arguments.values()}
        return source, self.render_template(returned or {}, context, seen_oids=rendered_already)

    def _template(self, source: str) -> jinja2.Template:
        environment = self.dag.get_template_env(force_sandboxed=True)
        if not source.endswith(".sql"):
            return environment.from_string(source)
        if Path(source).is_file():
            return environment.from_string(Path(source).read_text(encoding="utf-8-sig"))
        try:
            return environment.get_template(source)
        except jinja2.TemplateNotFound:
            raise UsageError(
                f"There is no SQL file {source}.",
                "Give its path from the DAG's folder or `template_searchpath`, or a full path.",
            ) from None

    def _modifier(self, database: "PostgresDatabase") -> QueryModifier:
        first = [database.search_first(self.schema)] if self.schema else []
        given = self.query_modifier
        return QueryModifier([*first, *given.pre_queries], given.post_queries)


class TransformOperator(SQLTask, aql.TransformOperator):
    def __init__(self, *, load_options: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.options = {"mode": "replace", "allow_empty": True, **options.translate(load_options)}
        options.refuse_given(
            "a transform",
            handler=self.handler,
            response_limit=self.response_limit != -1,
            response_size=self.response_size != -1,
        )

    def work(self, context: Context) -> BaseTable:
        from headrace.astro_sdk.statements import bind

        statement = self.prepare(context)
        database, parameters = statement.database, statement.parameters
        table = self.target(self.output_table, "output_table", database.conn_id)
        database.require_reach(table)
        before = [database.require_schema(table)] if self.assume_schema_exists else []
        before += database.steps(statement.modifier.pre_queries, parameters)
        after = database.steps(statement.modifier.post_queries, parameters)
        query = Query(bind(statement.sql, parameters), name=f"the query of {self.task_id}")
        database.write(query, table, self.options, before, after)
        return table


class RawSQLOperator(SQLTask, aql.RawSQLOperator):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        formats = (None, "list", "pandas_dataframe")
        options.require_choice("results_format", self.results_format, formats)
        options.refuse_given("run_raw_sql", output_table=self.has_output_table)

    def work(self, context: Context) -> Any:
        statement = self.prepare(context)

        def respond(result: "Result") -> Any:  # Before the commit, since any of it may be refused.
            return self.for_xcom(self._response(result))

        return statement.database.run_sql(
            statement.sql, statement.parameters, respond, statement.modifier
        )

    def _response(self, result: "Result") -> Any:
        if result.is_empty and self.fail_on_empty:
            raise Refused("The query returned no rows, and `fail_on_empty` is set.")
        response = self._handle(result)
        if isinstance(response, Iterator):
            response = list(response)
        if not isinstance(response, Sized) or isinstance(response, Mapping):
            return response
        if 0 <= self.response_limit < len(response):
            raise Refused(
                f"The query gave {len(response):,} values; the limit is {self.response_limit:,}.",
                "Narrow the query, or raise `response_limit` ([core] max_map_length for "
                "get_value_list).",
            )
        too_long = 0 <= self.response_size < len(response)
        return cast(Any, response)[: self.response_size] if too_long else response

    def _handle(self, result: "Result") -> Any:
        if self.results_format:
            return result.as_list() if self.results_format == "list" else result.as_frame()
        try:
            return self.handler(result) if self.handler else None
        except Exception:
            if result.is_empty:  # The SDK lets a handler count on rows, as in `first()[0]`.
                return None
            raise
