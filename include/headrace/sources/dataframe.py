"""A pandas DataFrame as batches. Its dtypes decide the types, so strings stay text."""

from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa

from headrace.batch import Batch, Column, Hints, flat_headers
from headrace.errors import Refused, quoted
from headrace.sources.arrow import json_column, rows_per_batch, text_column, typed_batch

NAME = "DataFrame"
_ARROW_READS = (bytes, bool, float, date, timedelta, np.bool_, np.float64)
_SPELLED = {Decimal: "numeric", UUID: "uuid"}


def frame_batches(frame: pd.DataFrame, hints: Hints) -> Iterator[Batch]:
    # A named index holds data, as after groupby; an unnamed one only counts rows.
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if named:
        frame = frame.reset_index(level=named)
    labels = (
        "_".join(filter(None, map(str, c))) if isinstance(c, tuple) else str(c)
        for c in frame.columns
    )
    headers = flat_headers(labels)
    series = [frame.iloc[:, position] for position in range(len(headers))]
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
        batch = typed_batch(list(zip(headers, values, strict=True)), NAME, start, hints)
        batch.fraction = (start + batch.size) / max(len(frame), 1)
        yield batch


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
