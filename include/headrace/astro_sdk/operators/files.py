"""`aql.load_file`, `aql.export_to_file` and `get_file_list`."""

from typing import Any

import pandas as pd
from airflow.sdk import Context
from astro import sql as aql
from astro.constants import DEFAULT_CHUNK_SIZE
from astro.files import File
from astro.files.operators import files as listing

from headrace.astro_sdk import options, storage
from headrace.astro_sdk.operators.base import Repaired, database_of
from headrace.errors import UsageError

_WRITING = "mode key delete_missing keep_existing allow_empty again changed_files new_columns"
_NEED_TABLE = (*_WRITING.split(), "max_rejects", "dry_run", "ledger", "lock_timeout")


class LoadFileOperator(Repaired, aql.LoadFileOperator):
    def __init__(self, *, load_options: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        options.require_choice("if_exists", self.if_exists, ("replace", "append", "fail"))
        options.require_capitalization(self.columns_names_capitalization)
        options.refuse_given(
            "a load into Postgres",
            chunk_size=self.chunk_size != DEFAULT_CHUNK_SIZE,
            native_support_kwargs=self.native_support_kwargs,
        )
        self.options = options.translate(load_options, reads_file=True)
        if self.columns_names_capitalization != "original":
            options.add(self.options, {"names": self.columns_names_capitalization})
        # The SDK allows no dot in a table's column names.
        if self.ndjson_normalize_sep not in ("_", "." if self.output_table else "_"):
            options.add(self.options, {"nesting": self.ndjson_normalize_sep})
        if self.output_table is None:
            given = {name: name in self.options for name in _NEED_TABLE}
            given["if_exists"] = self.if_exists != "replace"
            options.refuse_given("a task with no `output_table`", **given)
        else:
            self.options = options.write_options(self.if_exists, self.options)

    def work(self, context: Context) -> Any:
        file = self.input_file
        if self.output_table is None:
            return storage.read_frame(file, self.options)
        table = self.target(self.output_table, "output_table")
        database = database_of(table)
        before = [database.require_schema(table)] if self.assume_schema_exists else []
        if self.if_exists == "fail":
            before.append(database.require_absent(table))
        settled = storage.read_options(file, self.options)
        database.write(storage.find(file.path, file.conn_id), table, settled, before)
        return table


class ExportToFileOperator(Repaired, aql.ExportToFileOperator):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        options.require_choice("if_exists", self.if_exists, ("exception", "replace"))

    def work(self, context: Context) -> File:
        from headrace.astro_sdk.export import export_frame, export_table

        if not isinstance(self.output_file, File):
            raise UsageError(
                f"`output_file` must be a File, not {type(self.output_file).__name__}."
            )
        replace = self.if_exists == "replace"
        if isinstance(self.input_data, pd.DataFrame):
            export_frame(self.input_data, self.output_file, replace)
        else:
            table = self.find(self.input_data, "input_data")
            export_table(database_of(table), table, self.output_file, replace)
        return self.output_file


class ExportFileOperator(ExportToFileOperator, aql.ExportFileOperator):
    """One of the SDK's earlier names for `ExportToFileOperator`."""


class ExportTableToFileOperator(ExportToFileOperator, aql.ExportTableToFileOperator):
    """One of the SDK's earlier names for `ExportToFileOperator`."""


class ListFileOperator(Repaired, listing.ListFileOperator):
    def work(self, context: Context) -> list[File]:
        return [File(path, self.conn_id) for path in storage.list_paths(self.path, self.conn_id)]
