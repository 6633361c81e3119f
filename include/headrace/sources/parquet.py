"""Parquet files as batches, including the columns that writers keep outside the data."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from headrace import arrays
from headrace.batch import Batch, Column, RowOrigins, flat_headers
from headrace.errors import Refused
from headrace.options import Options
from headrace.sources import text
from headrace.sources.arrow import pieces_of, rows_per_batch, typed_batch
from headrace.sources.formats import Content
from headrace.table_hints import TableHints

_DICTIONARY_BYTES = 1 << 20  # Writers give up on a dictionary when it reaches this size.
_BYTE_TYPES = (pa.string(), pa.binary())
_PARTITION = re.compile(r"(?:^|/)(\w+)=([^/]*)(?=/)")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class ParquetReader:
    def __init__(self, options: Options, hints: TableHints) -> None:
        self._hints = hints

    def batches(self, contents: Iterable[Content]) -> Iterator[Batch]:
        for content in contents:
            yield from parquet_batches(content.path, content.name, self._hints)


def parquet_batches(path: Path, name: str, hints: TableHints) -> Iterator[Batch]:
    try:
        with ExitStack() as stack:
            metadata = pq.read_metadata(path)
            file, in_nanoseconds = (
                stack.enter_context(
                    pq.ParquetFile(
                        path,
                        read_dictionary=_repetitive_columns(metadata),
                        buffer_size=1 << 16,
                        pre_buffer=False,
                        coerce_int96_timestamp_unit=unit,
                    )
                )
                for unit in ("us", "ns")
            )
            yield from _batches(file, in_nanoseconds, name, hints)
    except MemoryError:  # Arrow's own kind is also an ArrowException, but no fault of the file.
        raise
    except (pa.ArrowException, OSError) as error:
        raise Refused(f"{name} cannot be read as Parquet: {str(error).strip()}") from None


def _repetitive_columns(metadata: pq.FileMetaData) -> list[str]:
    """The text and binary columns that are stored as a dictionary and indexes into it.

    One long value may stand for any number of rows, so they are decoded a few rows at a time.
    """
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    return [
        column.path
        for position, column in enumerate(metadata.schema)
        if column.physical_type == "BYTE_ARRAY"
        and column.path == column.name
        and column.logical_type.type in ("STRING", "NONE")
        and all(
            chunk.has_dictionary_page
            and chunk.total_uncompressed_size < _DICTIONARY_BYTES + 2 * chunk.num_values
            for chunk in (group.column(position) for group in groups)
        )
    ]


def _batches(
    file: pq.ParquetFile, in_nanoseconds: pq.ParquetFile, name: str, hints: TableHints
) -> Iterator[Batch]:
    schema, rows, done = file.schema_arrow, file.metadata.num_rows, 0
    step = rows_per_batch(_row_bytes(file))
    row_numbers = _row_number_columns(schema)
    int96 = [f.name for f, g in zip(schema, in_nanoseconds.schema_arrow, strict=True) if f != g]
    finer = in_nanoseconds.iter_batches(step, columns=int96, use_threads=False)
    for piece in pieces_of(file.iter_batches(step, use_threads=False), schema, rows):
        columns = piece.columns
        if int96 and rows:
            fine, named = next(finer), zip(schema.names, columns, strict=True)
            columns = [_exact(c, fine[n], name) if n in int96 else c for n, c in named]
        for start, size in _slices(piece):
            part = list(zip(schema.names, (c.slice(start, size) for c in columns), strict=True))
            part = [(field, values) for field, values in part if field not in row_numbers]
            names, values = zip(*part, *_outside_the_data(schema, name, done, size), strict=True)
            batch = typed_batch(flat_headers(names), values, name, done, rows, hints)
            lines = partial(np.arange, done + 1, done + size + 1)
            batch.origins = partial(RowOrigins, [name], [size], lines)
            yield batch
            done += size


def _row_number_columns(schema: pa.Schema) -> list[str]:
    """A pandas index of whole numbers with no name, which a DataFrame's load leaves out too."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    is_unnamed = index == ["__index_level_0__"] and index[0] in schema.names and len(schema) > 1
    return index if is_unnamed and pa.types.is_integer(schema.field(index[0]).type) else []


def _row_bytes(file: pq.ParquetFile) -> float:
    """The size of a row, by the first rows or by the row group with the largest, if greater."""
    groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
    sizes = [group.total_byte_size / group.num_rows for group in groups if group.num_rows]
    if first := next(file.iter_batches(64, use_threads=False), None):
        plain = (getattr(column, "indices", column) for column in first.columns)
        sizes.append(sum(column.nbytes for column in plain) / first.num_rows)
    return float(max(sizes, default=0))


def _slices(piece: pa.RecordBatch) -> list[tuple[int, int]]:
    """The start and size of runs of rows that stay small once their dictionaries are decoded."""
    row_bytes = np.zeros(piece.num_rows, np.int64)
    for column in piece.columns:
        if pa.types.is_dictionary(column.type) and column.type.value_type in _BYTE_TYPES:
            lengths = pc.binary_length(column.dictionary).take(column.indices)
            row_bytes += arrays.to_numpy(lengths, np.int32)
    runs = np.cumsum(row_bytes) // text.CHUNK_BYTES
    bounds = [0, *(np.flatnonzero(np.diff(runs)) + 1).tolist(), piece.num_rows]
    return [(start, end - start) for start, end in pairwise(bounds)]


def _exact(micros: pa.Array, nanos: pa.Array, name: str) -> pa.Array:
    """Choose the exact reading of Spark's INT96 timestamps.

    Read as nanoseconds, distant years wrap around. Read as microseconds, digits may be lost.
    """
    if not pa.types.is_timestamp(micros.type):
        return micros
    coarse, fine = arrays.to_numpy(micros, np.int64), arrays.to_numpy(nanos, np.int64)
    if (coarse * 1000 == fine).all():
        return micros
    if (coarse != fine // 1000).any():
        raise Refused(
            f"{name} has timestamps with nanoseconds beside years that those can't reach."
        )
    return nanos


def _outside_the_data(
    schema: pa.Schema, name: str, start: int, size: int
) -> Iterator[tuple[str, pa.Array | Column]]:
    """A pandas index that counts in steps, and folders such as year=2024."""
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index.get("name") is not None:
            numbers = index["start"] + index["step"] * np.arange(start, start + size)
            yield str(index["name"]), arrays.from_numpy(numbers)
    for key, value in dict(_PARTITION.findall(name)).items():
        if key not in schema.names:
            cells = pa.repeat(arrays.text(unquote(value)), size)
            yield key, Column(arrays.only(cells, np.full(size, value != _NO_PARTITION)), "comma")
