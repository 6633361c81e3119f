"""Read files as batches, each with the reader for its format."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from pkgutil import resolve_name
from threading import Thread
from typing import IO, Protocol

from headrace.batch import Batch
from headrace.options import Format, Options
from headrace.scratch import Spool
from headrace.sources import formats
from headrace.sources.files import File
from headrace.sources.formats import Content
from headrace.table_hints import TableHints

# The readers are given by name, so that a load imports only the libraries that its files need.
READERS: dict[Format, str] = {
    "csv": "headrace.sources.csv_reader:CsvReader",
    "json": "headrace.sources.json_format:JsonReader",
    "ndjson": "headrace.sources.json_format:JsonReader",
    "parquet": "headrace.sources.parquet:ParquetReader",
    "excel": "headrace.sources.excel:ExcelReader",
}


class FormatReader(Protocol):
    """Reads one format. It is made once for a load, which may read its files several times."""

    def __init__(self, options: Options, hints: TableHints) -> None: ...

    def batches(self, contents: Iterable[Content]) -> Iterator[Batch]: ...


def import_reader_meanwhile(name: str) -> None:
    """Start to import the reader that a file's name suggests, while the load waits for Postgres."""
    if suggested := formats.by_name(name):
        Thread(target=resolve_name, args=[READERS[suggested]], name="headrace-importer").start()


class FileReader:
    """Reads files one after another, each with the reader for its format."""

    def __init__(
        self, files: list[File], options: Options, hints: TableHints, spool: Spool
    ) -> None:
        self._files, self._options, self._hints, self._spool = files, options, hints, spool
        self._readers: dict[str, FormatReader] = {}
        self._bytes_read: Callable[[], int] = lambda: 0
        # An empty JSON array is a table with no columns, which differs from an empty file.
        self.found_a_table = False

    def batches(self) -> Iterator[Batch]:
        total_bytes = max(sum(file.size for file in self._files), 1)
        # A reader gets neighbouring files together, so that it can put small ones in one batch.
        for reader, contents in groupby(self._contents(), self._reader_for):
            for batch in reader.batches(contents):
                if batch.fraction is None or len(self._files) > 1:
                    batch.fraction = self._bytes_read() / total_bytes
                yield batch

    def _reader_for(self, content: Content) -> FormatReader:
        name = READERS[content.format]
        if name not in self._readers:
            self._readers[name] = resolve_name(name)(self._options, self._hints)
        return self._readers[name]

    def _contents(self) -> Iterator[Content]:
        start = 0
        for file in self._files:
            for content in formats.contents(file, self._options, self._spool):
                self.found_a_table |= content.format in ("json", "ndjson")
                self._bytes_read = partial(_position, content.raw, start, start + file.size)
                yield content
            start += file.size


def _position(raw: IO[bytes], start: int, end: int) -> int:
    """How far reading has come, for a file that lies from `start` to `end` among all the files."""
    return end if raw.closed else start + raw.tell()
