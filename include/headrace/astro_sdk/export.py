"""Write a table or a DataFrame to a file, with every digit, and whole or not at all."""

import json
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import fsspec
import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from astro.files import File
from astro.table import BaseTable
from fsspec.implementations.local import LocalFileSystem
from fsspec.utils import infer_compression

from headrace.astro_sdk.ddl import qualified_name, quote
from headrace.astro_sdk.postgres import PostgresDatabase
from headrace.astro_sdk.storage import filesystem
from headrace.errors import Refused, UsageError
from headrace.sources.files import shown

_EXCEL_ROWS, _EXCEL_CHARACTERS, _EXCEL_DIGITS = 1_048_575, 32_767, 15


def export_table(database: PostgresDatabase, table: BaseTable, file: File, replace: bool) -> None:
    kind = _kind(file)
    with _staged(file, replace) as out:
        if kind == "csv":
            _copy_csv(database, table, out)
        elif kind in ("json", "ndjson"):
            _write_json(_json_rows(database, table), kind, out)
        else:
            _write_frame(database.export_table_to_pandas_dataframe(table), kind, out)


def export_frame(frame: pd.DataFrame, file: File, replace: bool) -> None:
    kind = _kind(file)
    with _staged(file, replace) as out:
        _write_frame(frame.reset_index() if any(frame.index.names) else frame, kind, out)


def _kind(file: File) -> str:
    path = Path(file.path).with_suffix("") if infer_compression(file.path) else Path(file.path)
    kind = str(file.filetype or path.suffix[1:].lower())
    if kind not in ("csv", "json", "ndjson", "parquet", "xlsx"):
        raise UsageError(
            f"Cannot tell how to write {shown(file.path)}.",
            "End its name in .csv, .json, .ndjson, .parquet or .xlsx, or give such a `filetype`.",
        )
    return kind


@contextmanager
def _staged(file: File, replace: bool) -> Iterator[IO[bytes]]:
    storage = filesystem(file.path, file.conn_id)
    if not replace and storage.exists(file.path):
        raise Refused(
            f"{shown(file.path)} already exists.", "To overwrite it, set `if_exists` 'replace'."
        )
    local = isinstance(storage, LocalFileSystem)
    target = Path(storage._strip_protocol(file.path))
    if local:
        target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=target.parent if local else None) as folder:
        staging = Path(folder, target.name)
        with fsspec.open(staging, "wb", compression="infer", expand=False) as out:
            yield out
        if local:
            staging.replace(target)
        else:
            storage.put_file(str(staging), file.path)


def _copy_csv(database: PostgresDatabase, table: BaseTable, out: IO[bytes]) -> None:
    name = qualified_name(table)
    with database.transaction() as connection:
        connection.execute("set local datestyle = iso; set local extra_float_digits = 1")
        described = connection.execute(f"select * from {name} limit 0").description or ()
        # COPY would spell booleans t and f, which few readers know.
        columns = (
            quote(c.name) + ("::text" if c.type_display == "bool" else "") for c in described
        )
        statement = f"copy (select {', '.join(columns)} from {name}) to stdout (format csv, header)"
        with connection.cursor().copy(statement) as rows:
            out.writelines(rows)


def _json_rows(database: PostgresDatabase, table: BaseTable) -> Iterator[bytes]:
    # A `json` value may hold line breaks, which can only be between its tokens.
    record = r"translate(to_json(source.*)::text, E'\r\n', '  ')"
    with database.transaction() as connection, connection.cursor("export") as cursor:
        cursor.itersize = 5000
        cursor.execute(f"select {record} from {qualified_name(table)} source")
        yield from (text.encode() for (text,) in cursor)


def _write_json(records: Iterable[bytes], kind: str, out: IO[bytes]) -> None:
    if kind == "ndjson":
        out.writelines(record + b"\n" for record in records)
        return
    out.write(b"[")
    out.writelines((b",\n" if n else b"\n") + record for n, record in enumerate(records))
    out.write(b"\n]\n")


def _write_frame(frame: pd.DataFrame, kind: str, out: IO[bytes]) -> None:
    frame = frame.rename(columns=str)
    if not frame.columns.is_unique:
        raise Refused("The DataFrame has two columns of the same name.", "Rename one of them.")
    if kind in ("json", "ndjson"):
        _write_json((_json(dict(zip(frame, row, strict=True))) for row in _rows(frame)), kind, out)
    elif kind == "xlsx":
        _write_excel(frame, out)
    elif kind == "csv":
        _write_csv(frame, out)
    else:
        pyarrow.parquet.write_table(pa.table({name: _arrow(frame[name]) for name in frame}), out)


def _write_csv(frame: pd.DataFrame, out: IO[bytes]) -> None:
    empty = uuid.uuid4().hex  # Stands in for empty text, which pandas would write as it does NULL.
    objects = (name for name in frame if frame[name].dtype.kind == "O")
    flat = {name: _flat(frame[name]) for name in objects}
    frame = frame.assign(**{n: c.mask(c.isin([""]), empty) for n, c in flat.items()})
    out.write(frame.to_csv(index=False).replace(empty, '""').encode())


def _rows(frame: pd.DataFrame) -> Iterable[Any]:
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()  # type: ignore[no-any-return]


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


_ENCODER = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number")


def _json(value: Any) -> bytes:
    if isinstance(value, dict):  # JSON has no such numbers, and null would lose them.
        value = {k: json.dumps(float(v)) if _is_unbounded(v) else v for k, v in value.items()}
    return _ENCODER.encode(value)


def _is_unbounded(value: Any) -> bool:
    return isinstance(value, float | Decimal) and not Decimal(value).is_finite()


def _flat_cell(value: Any) -> Any:
    if isinstance(value, dict | list):
        return _json(value).decode()
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    return str(value) if isinstance(value, uuid.UUID) else value


def _flat(column: pd.Series) -> pd.Series:
    return pd.Series([_flat_cell(value) for value in column], column.index, object)


def _arrow(column: pd.Series) -> pa.Array:
    if column.dtype != object:
        return pa.array(column)
    # Arrow would give all dicts the same keys, and drop the offsets of times.
    kinds = set(map(type, column.dropna()))
    try:
        if kinds <= {bytes} or (kinds <= {list} and "struct" not in str(pa.array(column).type)):
            return pa.array(column)
        if len(kinds) == 1 and not any(getattr(value, "tzinfo", None) for value in column):
            return pa.array(_flat(column))
    except (TypeError, ValueError, OverflowError):
        pass
    return pa.array(_flat(column).map(str, na_action="ignore"), pa.string())


def _write_excel(frame: pd.DataFrame, out: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    hint = "Export to .csv or .parquet instead."
    if len(frame) > _EXCEL_ROWS:
        raise Refused(f"An Excel sheet holds {_EXCEL_ROWS:,} rows, not {len(frame):,}.", hint)
    rows = [[_excel_value(value) for value in row] for row in [list(frame), *_rows(frame)]]
    for text in (value for row in rows for value in row if isinstance(value, str)):
        if len(text) > _EXCEL_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(text):
            raise Refused("A value is too long for Excel, or holds a control character.", hint)
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    for row in rows:
        written = [WriteOnlyCell(sheet, value) for value in row]
        for cell in written:
            if isinstance(cell.value, str):
                cell.data_type = "s"  # Or text that starts with = would be a formula.
        sheet.append(written)
    book.save(out)


def _excel_value(value: Any) -> Any:
    """Text for what Excel would round or cannot hold."""
    if isinstance(value, bool | str) or value is None:
        return value
    if isinstance(value, int | float | Decimal):
        digits = "".join(map(str, Decimal(str(value)).as_tuple().digits)).strip("0")
        return str(value) if _is_unbounded(value) or len(digits) > _EXCEL_DIGITS else value
    finer = getattr(value, "microsecond", 0) % 1000 or getattr(value, "nanosecond", 0)
    if getattr(value, "year", 0) > 1900 and not (finer or getattr(value, "tzinfo", None)):
        return value
    return str(_flat_cell(value))
