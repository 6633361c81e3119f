"""Arrow tables as batches. Their columns come with types."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace import arrays
from headrace.batch import Batch, Column, Header, Place, check_width, flat_headers
from headrace.errors import Refused, quoted
from headrace.sources import text
from headrace.sources.json_columns import JsonCells
from headrace.sources.json_flattener import Flattener
from headrace.sources.json_group import RecordGroup
from headrace.sources.json_records import RecordChunk
from headrace.sources.json_syntax import JsonStructure
from headrace.sources.objects import to_json
from headrace.table_hints import KeyPath, TableHints

_types = pa.types


def rows_per_batch(row_bytes: float) -> int:
    return max(1, int(text.CHUNK_BYTES / max(row_bytes, 64)))


def table_batches(table: pa.Table, name: str, hints: TableHints) -> Iterator[Batch]:
    step = rows_per_batch(table.nbytes / max(table.num_rows, 1))
    headers, done = flat_headers(table.schema.names), 0
    for piece in pieces_of(table.to_batches(step), table.schema, table.num_rows):
        yield typed_batch(headers, piece.columns, name, done, table.num_rows, hints)
        done += piece.num_rows


def pieces_of(
    pieces: Iterable[pa.RecordBatch], schema: pa.Schema, rows: int
) -> Iterable[pa.RecordBatch]:
    """With no rows there is still one piece, to give the columns."""
    blank = pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)
    return pieces if rows else [blank]


def typed_batch(
    headers: Sequence[Header],
    values: Sequence[pa.Array | Column],
    name: str,
    first_row: int,
    rows: int,
    hints: TableHints,
) -> Batch:
    """A batch of the rows from `first_row` on, out of `rows` in all."""
    given = zip(headers, values, strict=True)
    columns = dict(pair for each in given for pair in _flatten(*each, name, hints))
    size = len(next(iter(columns.values())).values) if columns else 0
    columns |= _cleared_columns(headers, columns, size, hints)
    check_width(len(columns), name)

    def locate(row: int) -> Place:
        if row >= size:
            return Place(name, first_row, unit="row")
        record = {h.text: _json_value(column, row) for h, column in columns.items()}
        return Place(name, first_row + row + 1, to_json(record, name).decode(), unit="row")

    flat, fraction = tuple(columns), (first_row + size) / max(rows, 1)
    return Batch(flat, flat, list(columns.values()), size, locate, fraction=fraction, source=name)


def _json_value(column: Column, row: int) -> Any:
    cell = column.values[row]
    if not cell.is_valid:
        return None
    if column.json:
        return msgspec.Raw(column.json()[row].as_py())
    if _types.is_binary(cell.type):
        return "\\x" + cell.as_py().hex()
    exact = _types.is_integer(cell.type) or _types.is_boolean(cell.type)
    return (cell if exact else cell.cast(pa.string())).as_py()


def _flatten(
    header: Header, values: pa.Array | Column, name: str, hints: TableHints
) -> Iterator[tuple[Header, Column]]:
    """The columns that one column of the source fills. A struct fills one for each field."""
    if (
        not isinstance(values, Column)
        and _types.is_struct(values.type)
        and values.type.num_fields
        and not hints.keeps_whole(header.path)
    ):
        fields = flat_headers(field.name for field in values.type)
        for field, child in zip(fields, values.flatten(), strict=True):
            inner = Header((*header.path, *field.path), header.repeat + field.repeat)
            yield from _flatten(inner, child, name, hints)
        return
    where = f"{name}, column {quoted(header.text)}"
    try:
        column = values if isinstance(values, Column) else to_column(values, where)
    except (pa.ArrowException, KeyError, OverflowError, ValueError) as error:
        raise Refused(f"{where} cannot be stored: {error}.", "Convert it first.") from None
    if (
        column.json
        and column.declared
        and not header.repeat
        and hints.has_columns_under(header.path)
    ):
        yield from _flatten_json(header.path, column.json(), name, hints)
    else:
        yield header, column


def _flatten_json(
    path: KeyPath, cells: pa.Array, name: str, hints: TableHints
) -> Iterator[tuple[Header, Column]]:
    """Dicts and maps fill the flattened columns that the table has, as JSON objects would."""
    opening = "".join(f"{{{json.dumps(key)}:" for key in path)
    records = (f"{opening}{cell or 'null'}{'}' * len(path)}".encode() for cell in cells.to_pylist())
    group = RecordGroup([RecordChunk.numbered(records, name, 1)])
    columns = Flattener(hints).columns(group)
    if group.bad:
        raise Refused(str(group.bad[0]))
    for header, column in columns.items():
        if header.path[: len(path)] == path:
            yield Header(header.path), column


def _cleared_columns(
    headers: Sequence[Header], filled: Iterable[Header], size: int, hints: TableHints
) -> dict[Header, Column]:
    """NULLs for what earlier loads put under these keys, which a merged row no longer has."""
    present = {header.path for header in filled}
    keys = (header.path for header in headers if not header.unnamed)
    earlier = [path for key in keys for path in _earlier_paths(key, hints) if path not in present]
    superseded = hints.superseded(earlier, present)
    nulls = pa.nulls(size, pa.string())
    return {Header(path): Column(nulls, "text") for path in earlier if path not in superseded}


def _earlier_paths(path: KeyPath, hints: TableHints) -> Iterator[KeyPath]:
    """The paths at and under `path` whose columns earlier loads wrote."""
    if hints.was_loaded(path):
        yield path
    for key in hints.known_keys(path):
        yield from _earlier_paths((*path, key), hints)


def json_column(values: Iterable[Any], where: str) -> Column:
    cells = JsonCells.of([to_json(value, where) for value in values])
    # Keys such as 1 and "1" differ in Python, but not in JSON.
    if b"{" in cells.data and (repeated := JsonStructure(cells.data).repeated_keys()):
        key = quoted(next(iter(repeated.values())))
        raise Refused(f"{where}: the key {key} appears twice in one cell.", "Correct the value.")
    return cells.column()


def to_column(values: pa.Array, where: str) -> Column:
    kind = values.type
    if _types.is_dictionary(kind):
        return to_column(values.dictionary_decode(), where)
    if _types.is_run_end_encoded(kind):
        return to_column(pc.run_end_decode(values), where)
    if isinstance(kind, pa.BaseExtensionType):
        return _extension(values, where)
    if _types.is_null(kind):
        return Column(pa.nulls(len(values), pa.string()), "text")
    if _types.is_nested(kind):
        column = json_column(values.to_pylist(maps_as_pydicts="strict"), where)
        column.declared = "jsonb"
        return column
    if _types.is_timestamp(kind):
        return Column(values, "literal", declared=_timestamp_type(values))
    if kind == pa.uint64():
        with suppress(pa.ArrowInvalid):
            return Column(values.cast(pa.int64()), "literal", declared="bigint")
        return Column(values, "literal", declared="numeric")
    if _types.is_duration(kind) or _types.is_time(kind):
        return _clock(values)
    for applies, arrow_type, declared in _PLAIN:
        if applies(kind):
            cast = values.cast(arrow_type) if arrow_type else values
            return Column(cast, "text" if declared == "text" else "literal", declared=declared)
    raise Refused(f"{where}: the type {kind} cannot be stored.", "Convert the column first.")


# For each test of an Arrow type: the type to cast its values to, and the Postgres type.
_PLAIN: list[tuple[Callable[[pa.DataType], bool], pa.DataType | None, str]] = [
    (_types.is_integer, pa.int64(), "bigint"),
    (_types.is_float16, pa.float32(), "double precision"),
    (_types.is_floating, None, "double precision"),
    (_types.is_boolean, None, "boolean"),
    (_types.is_date, pa.date32(), "date"),
    (_types.is_decimal, pa.string(), "numeric"),
    (lambda kind: kind in (pa.string(), pa.large_string(), pa.string_view()), pa.string(), "text"),
    (lambda kind: kind in (pa.binary(), pa.large_binary(), pa.binary_view()), pa.binary(), "bytea"),
    (_types.is_fixed_size_binary, pa.binary(), "bytea"),
]


def _has_nanoseconds(values: pa.Array) -> bool:
    return values.type.unit == "ns" and bool((arrays.to_numpy(values, np.int64) % 1000).any())


def _timestamp_type(values: pa.Array) -> str:
    if _has_nanoseconds(values):
        return "text"
    return "timestamptz" if values.type.tz else "timestamp"


def _clock(values: pa.Array) -> Column:
    """Times of day and durations, spelled for Postgres to read."""
    declared = "time" if _types.is_time(values.type) else "interval"
    spelled = values.cast(pa.string())
    if declared == "interval":
        unit = {"s": " seconds", "ms": " milliseconds", "us": " microseconds"}.get(values.type.unit)
        if not unit:
            thousands, rest = np.divmod(np.abs(counts := arrays.to_numpy(values, np.int64)), 1000)
            signs = np.where(counts < 0, "-", "").tolist()
            parts = zip(signs, thousands.tolist(), rest.tolist(), strict=True)
            spelled = arrays.strings([f"{s}{t}.{r:03}".removesuffix(".000") for s, t, r in parts])
        spelled = arrays.concat(spelled, arrays.text(unit or " microseconds"))
        spelled = arrays.only(spelled, arrays.present(values))
    return Column(spelled, "text", declared="text" if _has_nanoseconds(values) else declared)


def _extension(values: pa.ExtensionArray, where: str) -> Column:
    name = values.type.extension_name
    if name == "arrow.uuid":
        return text_column(values.to_pylist(), "uuid")
    if name == "arrow.json":
        return Column(values.storage.cast(pa.string()), "text", declared="jsonb")
    if name == "arrow.bool8":
        return to_column(values.storage.cast(pa.bool_()), where)
    if name == "pandas.period":
        raise Refused(f"{where}: periods cannot be stored.", "Convert them to timestamps or text.")
    return to_column(values.storage, where)


def text_column(values: Sequence[Any], declared: str) -> Column:
    """Python values whose `str` is their spelling in Postgres."""
    present = np.array([value is not None for value in values], bool)
    cells = arrays.only(arrays.strings(list(map(str, values))), present)
    return Column(cells, "literal" if declared == "numeric" else "text", declared=declared)
