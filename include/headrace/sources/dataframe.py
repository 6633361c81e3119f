"""A pandas DataFrame as batches. Its dtypes decide the types, so strings stay text."""

from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa

from headrace.batch import Batch, Column, flat_headers
from headrace.errors import Refused, quoted
from headrace.sources.arrow import json_column, rows_per_batch, text_column, typed_batch
from headrace.table_hints import TableHints

NAME = "DataFrame"
_ARROW_READS = (bytes, bool, float, date, timedelta, np.bool_, np.float64)
_SPELLED = {Decimal: "numeric", UUID: "uuid"}


def frame_batches(frame: pd.DataFrame, hints: TableHints) -> Iterator[Batch]:
    labelled = [*_index_columns(frame), *frame.items()]
    headers = flat_headers(_header(label) for label, _ in labelled)
    series = [column for _, column in labelled]
    readers = [
        _reader(column, f"{NAME}, column {quoted(header.text)}")
        for header, column in zip(headers, series, strict=True)
    ]
    sample = frame.iloc[:: max(len(frame) // 50, 1)]
    step = rows_per_batch(
        sample.memory_usage(index=False, deep=True).sum() / max(len(sample), 1) / 2
    )
    for start in range(0, max(len(frame), 1), step):
        values = [
            read(column.iloc[start : start + step])
            for read, column in zip(readers, series, strict=True)
        ]
        yield typed_batch(headers, values, NAME, start, len(frame), hints)


def _index_columns(frame: pd.DataFrame) -> Iterator[tuple[object, pd.Series]]:
    """The index holds data, unless it only numbers the rows or repeats a column."""
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name is None and (
            pd.api.types.is_integer_dtype(values) or values.inferred_type == "empty"
        ):
            continue
        column = pd.Series(values, frame.index)
        if not any(label == name and column.equals(other) for label, other in frame.items()):
            yield "index" if name is None else name, column


def _header(label: object) -> str:
    return "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


def _reader(column: pd.Series, where: str) -> Callable[[pd.Series], pa.Array | Column]:
    """Chosen for the whole column, since pyarrow would coerce a mixture without a word."""
    if isinstance(column.dtype, pd.CategoricalDtype | pd.SparseDtype):
        dense = _reader(pd.Series(column.to_numpy(object), dtype=object), where)
        return lambda part: dense(part.astype(object))
    if isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype):
        return lambda part: text_column(_objects(part), "text")
    if column.dtype != object:
        return partial(_to_arrow, where=where)
    if pd.api.types.infer_dtype(column) == "string":
        return partial(_to_arrow, where=where, arrow_type=pa.string())
    values = column.dropna()
    kinds = set(map(type, values))
    if len(kinds) == 1 and (declared := _SPELLED.get(next(iter(kinds)))):
        return lambda part: text_column(_objects(part), declared)
    naive_times = kinds == {time} and not any(value.tzinfo for value in values)
    if naive_times or (len(kinds) == 1 and kinds <= set(_ARROW_READS)):
        return partial(_to_arrow, where=where)
    if kinds == {datetime} and len({value.tzinfo is None for value in values}) == 1:
        return partial(_to_arrow, where=where)
    if kinds == {pd.Interval}:
        return lambda part: text_column(_objects(part), "text")
    return lambda part: json_column(_objects(part), where)


def _objects(part: pd.Series) -> list[object]:
    return [None if missing else value for value, missing in zip(part, part.isna(), strict=True)]


def _to_arrow(part: pd.Series, where: str, arrow_type: pa.DataType | None = None) -> pa.Array:
    try:
        values = pa.array(part, arrow_type, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise Refused(f"{where} cannot be stored: {error}.", "Convert it first.") from None
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
