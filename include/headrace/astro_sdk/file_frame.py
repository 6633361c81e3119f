"""A file as a DataFrame, typed as a new table would be. pandas' reader would turn 007 into 7."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from headrace.errors import Refused, UsageError
from headrace.frames import to_frame
from headrace.loader.inference import ConvertedGroup, Inference
from headrace.loader.steps import column_steps
from headrace.loader.table_batch import BatchGroup, TableBatch
from headrace.options import Options
from headrace.postgres.scan import ResultColumn
from headrace.schema.nesting import hints_for
from headrace.schema.plan import Plan
from headrace.schema.planner import Planner
from headrace.schema.table import BUILT_IN, TEMPORALS, ColumnType, TableDefinition
from headrace.scratch import scratch_files
from headrace.sources import Files, Stream, files, finding
from headrace.sources.reader import FileReader

# There is no server to ask what a name in `types` means, so only the built-in ones are known.
_TYPES = {spelling: each for name, each in BUILT_IN.items() for spelling in (name, each.base)}


def read_frame(source: Files | Stream, given: dict[str, Any]) -> pd.DataFrame:
    options = Options.parse(given)
    table = TableDefinition("", "DataFrame")
    planner = Planner(table, options, _asked_types(options))
    inference = Inference([planner])
    steps = column_steps(table, options)
    with scratch_files() as spool:
        found = (
            [files.copied(source, spool)]
            if isinstance(source, Stream)
            else finding.find(source, spool)
        )
        reader = FileReader(found, options, hints_for(table, options), spool)

        def batches() -> Iterator[BatchGroup]:
            return ([TableBatch(steps(batch))] for batch in reader.batches())

        # The first reading decides the types, and the second converts the values.
        inference.complete(batches())
        plan = planner.plan()
        if not plan.columns and not reader.found_a_table:
            raise Refused(f"{found[0].name} is empty.")
        parts = list(inference.convert(batches(), [plan], lambda done: _arrow_columns(done, plan)))
        for file in found:
            file.check_unchanged()
    columns = [ResultColumn(name, column.type.base) for name, column in plan.columns.items()]
    return to_frame(columns, (_joined([part[n] for part in parts]) for n in range(len(columns))))


def _asked_types(options: Options) -> dict[str, ColumnType]:
    asked = {} if options.types == "text" else options.types
    if unknown := sorted(set(asked.values()) - _TYPES.keys()):
        raise UsageError(
            f"`types` cannot name {unknown[0]} for a DataFrame.",
            f"Choose from {', '.join(BUILT_IN)}, or give the task an `output_table`.",
        )
    return {name: _TYPES[type_name] for name, type_name in asked.items()}


def _arrow_columns(done: ConvertedGroup, plan: Plan) -> list[pa.Array]:
    """The batch's values for each of the plan's columns. A DataFrame has nowhere for bad rows."""
    batch, converted = done.group[0].batch, done.converted[0]
    if bad := [*batch.bad, *batch.unreadable.values(), *converted.bad_rows(batch)]:
        first = min(bad, key=lambda row: row.place.line)
        raise Refused(str(first), first.hint or "Correct the row.")
    absent = pa.nulls(batch.size)
    return [
        _readable(converted.values.get(name, absent), column.type.base)
        for name, column in plan.columns.items()
    ]


def _readable(values: pa.Array, type_name: str) -> pa.Array:
    """The loader keeps times as microseconds and UUIDs as bytes, which `to_frame` cannot read."""
    if type_name == "uuid":
        return pa.array([raw and raw.hex() for raw in values.to_pylist()], pa.string())
    if type_name in TEMPORALS:
        times = values.cast(pa.timestamp("us", "UTC" if type_name == "timestamptz" else None))
        return times.cast(pa.date32()) if type_name == "date" else times
    return values


def _joined(parts: list[pa.Array]) -> pa.ChunkedArray:
    """One column from its parts. Those of files that lack the column are NULLs of no type."""
    kind = next((part.type for part in parts if part.type != pa.null()), pa.string())
    return pa.chunked_array([part.cast(kind) for part in parts], kind)
