"""Any source as batches that can be read more than once."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby
from os import PathLike, fspath
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import xxhash

from headrace.batch import Batch, Hints
from headrace.errors import UsageError
from headrace.options import Options
from headrace.sources import (
    Feed,
    Files,
    Query,
    Stream,
    csv_reader,
    formats,
    json_paths,
    json_records,
)
from headrace.sources.files import File, Spool, shown
from headrace.sources.formats import Content
from headrace.sources.json_reader import Flattener
from headrace.sources.objects import to_json
from headrace.sources.text import Text, gather

Batches = Callable[[], Iterator[Batch]]


def normalise(source: Any) -> Any:
    """Paths and file objects as `Files` and `Stream`; everything else as it is."""
    if isinstance(source, str | PathLike):
        return Files([fspath(source)])
    if (
        isinstance(source, list | tuple)
        and source
        and all(isinstance(s, str | PathLike) for s in source)
    ):
        return Files(list(map(fspath, source)))
    if isinstance(source, Mapping):
        return [source]
    if hasattr(source, "to_frame"):  # A Series.
        source = source.to_frame()
    if hasattr(source, "__arrow_c_stream__") and not is_frame(source):
        return pa.RecordBatchReader.from_stream(source).read_all()
    if (
        hasattr(source, "read")
        or isinstance(source, bytes)
        or not isinstance(source, Files | Stream | Query | Feed | Iterable)
    ):
        raise UsageError(
            f"A {type(source).__name__} cannot be loaded.",
            "Give a path, a URL, a DataFrame, an Arrow table or a list of dicts.",
        )
    return source


def is_frame(source: Any) -> bool:
    return "pandas" in sys.modules and isinstance(
        source, getattr(sys.modules["pandas"], "DataFrame", ())
    )


def name_of(source: Any) -> str:
    if isinstance(source, Files):
        first, *rest = source.patterns or ["no files"]
        name = "standard input" if first == "-" else shown(first)
        return f"{name} and {len(rest)} more" if rest else name
    if isinstance(source, pa.Table) or is_frame(source):
        return "Arrow table" if isinstance(source, pa.Table) else "DataFrame"
    return source.name if isinstance(source, Stream | Query | Feed) else "records"


def scratch_file(name: str, spool: Spool) -> File:
    """A file for NDJSON that we write ourselves."""
    path = spool()
    return File(name, (), "", lambda: path, local=True, format="ndjson")


def write_records(records: Iterable[Any], out: IO[bytes]) -> None:
    out.writelines(to_json(record, f"Record {i}") + b"\n" for i, record in enumerate(records, 1))


def table_batches(table: Any, hints: Hints) -> Batches:
    from headrace.sources import arrow

    if is_frame(table):
        from headrace.sources.dataframe import frame_batches

        return lambda: frame_batches(table, hints)
    return lambda: arrow.table_batches(table, name_of(table), hints)


def digest_of(batches: Batches) -> str:
    """A fingerprint of a table in memory."""
    digest = xxhash.xxh3_128()
    for batch in batches():
        values = [column.values for column in batch.columns]
        digest.update(repr(batch.headers).encode())
        digest.update(pa.RecordBatch.from_arrays(values, [""] * len(values)).serialize())
    return digest.hexdigest()


class FileReader:
    """Reads files one after another, running small ones together."""

    def __init__(self, files: list[File], options: Options, hints: Hints, spool: Spool) -> None:
        self._files, self._options, self._hints, self._spool = files, options, hints, spool
        self._csv = csv_reader.CsvFiles(options)
        self._flattener = Flattener(hints)
        self.found_a_table = False  # Even one with no columns, as an empty JSON array is.
        self._position: Callable[[], float] = lambda: 0

    def batches(self) -> Iterator[Batch]:
        total = max(sum(file.size for file in self._files), 1)
        for format_, contents in groupby(self._contents(), lambda content: content.format):
            for batch in self._read(format_, contents):
                if batch.fraction is None or len(self._files) > 1:
                    batch.fraction = self._position() / total
                yield batch

    def _contents(self) -> Iterator[Content]:
        done = 0
        for file in self._files:
            for content in formats.contents(file, self._options, self._spool):
                self.found_a_table |= content.format in ("json", "ndjson")
                raw, before, after = content.raw, done, done + file.size
                self._position = lambda: after if raw.closed else before + raw.tell()  # noqa: B023
                yield content
            done += file.size

    def _read(self, format_: str, contents: Iterator[Content]) -> Iterator[Batch]:
        if format_ == "csv":
            pieces = (chunk for content in contents for chunk in self._csv.chunks(_text(content)))
            return map(csv_reader.to_batch, gather(pieces))
        if format_ in ("json", "ndjson"):
            records = (chunk for content in contents for chunk in self._json(content))
            return map(self._flattener.to_batch, gather(records))
        return (batch for content in contents for batch in self._read_binary(content))

    def _json(self, content: Content) -> Iterator[json_records.Chunk]:
        if path := self._options.records:
            return json_paths.chunks(_text(content), path)
        return json_records.chunks(_text(content), by_line=content.format == "ndjson")

    def _read_binary(self, content: Content) -> Iterator[Batch]:
        assert isinstance(content.data, Path)
        if content.format == "excel":
            from headrace.sources.excel import sheet_batches

            return sheet_batches(content.data, content.name, self._options)
        from headrace.sources.parquet import parquet_batches

        return parquet_batches(content.data, content.name, self._hints)


def _text(content: Content) -> Text:
    assert isinstance(content.data, Text)
    return content.data
