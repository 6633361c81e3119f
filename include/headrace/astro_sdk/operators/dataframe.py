"""`@aql.dataframe`."""

import inspect
import re
from typing import Any, ClassVar

import pandas as pd
from airflow.sdk import Context
from astro import sql as aql
from astro.files import File
from astro.table import BaseTable

from headrace.astro_sdk import options, storage
from headrace.astro_sdk.operators.base import Repaired, database_of, open_database
from headrace.errors import Refused

# Matched as text, since `from __future__ import annotations` leaves annotations as text.
_FRAME = re.compile(r"(Optional\[)?(\w+\.)*DataFrame(\]| \| None)?")


class DataframeOperator(Repaired, aql.DataframeOperator):
    template_fields = ("op_args", "op_kwargs", "output_table")
    call_arguments: ClassVar[set[str]] = {"output_table"}

    def __init__(
        self, *, output_table: Any = None, load_options: Any = None, **kwargs: Any
    ) -> None:
        arguments = dict(kwargs.pop("op_kwargs", None) or {})
        if (output_table := arguments.pop("output_table", output_table)) is not None:
            arguments["output_table"] = output_table
        super().__init__(op_kwargs=arguments, **kwargs)
        options.require_choice("if_exists", self.if_exists, ("replace", "append"))
        options.require_capitalization(self.columns_names_capitalization)
        if output_table is None:
            options.refuse_given(
                "a task with no `output_table`",
                load_options=load_options,
                if_exists=self.if_exists != "replace",
            )
        self.options = options.write_options(self.if_exists, options.translate(load_options))

    def work(self, context: Context) -> Any:
        given = [*self.op_args, *self.op_kwargs.values()]
        conn_id = self.conn_id or shared_connection(given)
        call = inspect.signature(self.python_callable).bind(*self.op_args, **self.op_kwargs)
        for name, value in call.arguments.items():
            call.arguments[name] = self._argument(call.signature.parameters[name], value, conn_id)
        if self.database:
            own = getattr(self.output_table, "conn_id", "")
            open_database(conn_id or own).require_database(self.database)
        result = self._capitalized(self.python_callable(*call.args, **call.kwargs))
        if self.output_table is None:
            return result
        if not isinstance(result, pd.DataFrame):
            raise Refused(
                f"The function returned {type(result).__name__}, and `output_table` needs "
                "one DataFrame."
            )
        table = self.target(self.output_table, "output_table", conn_id)
        database_of(table).write(result, table, self.options)
        return table

    def _argument(self, parameter: inspect.Parameter, value: Any, conn_id: str) -> Any:
        if parameter.kind is parameter.VAR_POSITIONAL:
            each = parameter.replace(kind=parameter.POSITIONAL_ONLY)
            return tuple(self._argument(each, item, conn_id) for item in value)
        if parameter.kind is parameter.VAR_KEYWORD:
            each = parameter.replace(kind=parameter.KEYWORD_ONLY)
            return {key: self._argument(each, item, conn_id) for key, item in value.items()}
        wants_frame = _FRAME.fullmatch(inspect.formatannotation(parameter.annotation).strip("'\""))
        if isinstance(value, File) and (wants_frame or value.is_dataframe):
            return self._capitalized(storage.read_frame(value, {}))
        if not isinstance(value, BaseTable):
            return value
        table = self.named(value, parameter.name, conn_id)
        if not wants_frame:
            return table
        return self._capitalized(database_of(table).export_table_to_pandas_dataframe(table))

    def _capitalized(self, value: Any) -> Any:
        case = self.columns_names_capitalization
        if case == "original":
            return value
        if type(value) in (list, tuple):
            return type(value)(self._capitalized(each) for each in value)
        if type(value) is dict:
            return {key: self._capitalized(each) for key, each in value.items()}
        if not isinstance(value, pd.DataFrame):
            return value

        def recase(label: Any) -> Any:
            return getattr(label, case)() if isinstance(label, str) else label

        renamed = value.rename(columns=recase)
        return renamed.rename_axis([recase(name) for name in renamed.index.names])


def shared_connection(values: list[Any]) -> str:
    """The connection of a task that names none: that of its tables, if they agree."""
    conn_ids = {value.conn_id for value in values if isinstance(value, BaseTable)} - {""}
    return conn_ids.pop() if len(conn_ids) == 1 else ""
