"""JSON and NDJSON files as batches: find each file's records, and hand them to the flattener."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import IO

import msgspec

from headrace.batch import Batch
from headrace.errors import Refused, quoted
from headrace.options import Options
from headrace.sources import json_envelopes, json_rows, json_scanning, json_shapes, json_syntax
from headrace.sources import text as limits
from headrace.sources.formats import Content
from headrace.sources.json_document import JsonValue, ValueInMemory
from headrace.sources.json_flattener import Flattener
from headrace.sources.json_numbering import with_distinct_lines
from headrace.sources.json_records import RecordChunk, read_lines
from headrace.sources.json_scanning import skip_space
from headrace.sources.text import Text, gather
from headrace.table_hints import TableHints

_ARRAY_OF_CONTAINERS = re.compile(rb"\[\s*[\[{\]]")
_ARRAY_SHAPES = (None, "records", "rows")
_TWO_TOKENS = re.compile(rb".\s*\S")
_INDENTED_OBJECT = re.compile(rb"\{[ \t]*[\r\n]")

# The top-level values of a file. A large one comes by itself, and small ones many at a time.
_Documents = Iterator[RecordChunk | JsonValue]


class JsonReader:
    def __init__(self, options: Options, hints: TableHints) -> None:
        self._options, self._hints = options, hints
        self._flattener = Flattener(hints, options.hides_columns)

    def batches(self, contents: Iterable[Content]) -> Iterator[Batch]:
        batches = self._flattened(contents)
        adds_lines = any(added.origin == "line" for added in self._options.added_columns.values())
        return with_distinct_lines(batches) if adds_lines else batches

    def _flattened(self, contents: Iterable[Content]) -> Iterator[Batch]:
        chunks: Iterator[RecordChunk] = chain.from_iterable(map(self._chunks, contents))
        if self._options.nul == "drop":
            chunks = map(RecordChunk.without_nuls, chunks)
        try:
            for group in gather(chunks):
                yield from self._flattener.batches(group)
        except json_syntax.InvalidJsonError as error:
            fault = error.fault.reason if self._options.hides_columns else error.fault
            problem = f"{error.place}: this is not valid JSON: {fault}."
            raise Refused(problem, "Correct the file.") from None

    def _chunks(self, content: Content) -> Iterator[RecordChunk]:
        text, options = content.text, self._options
        skip_space(text)
        while not text.ended and not _TWO_TOKENS.match(text.buffer):
            text.fill()  # The first two tokens decide how the file is read.
        if not text.buffer:
            return
        if content.spooled:  # We wrote these records ourselves, so they are never reshaped.
            options = msgspec.structs.replace(options, shape=None)
            yield from self._of_each(read_lines(text), options)
        elif (
            _ARRAY_OF_CONTAINERS.match(text.buffer)
            and not options.records
            and (options.shape in _ARRAY_SHAPES)
        ):
            yield from self._of_arrays(text)
        elif content.format == "ndjson" and not (
            text.buffer.startswith(b"[") or _INDENTED_OBJECT.match(text.buffer)
        ):
            yield from self._of_each(read_lines(text), options)
        else:
            with SpooledTemporaryFile(limits.CHUNK_BYTES) as file:
                yield from self._of_documents(text, file, detect=content.format == "json")

    def _of_arrays(self, text: Text) -> Iterator[RecordChunk]:
        """The usual file, an array of records, is loaded while it is being read."""
        while text.buffer.startswith(b"["):
            yield from self._of_array(text)
            skip_space(text)
        if text.buffer:
            raise json_syntax.invalid_json(text.place(), "text follows the end of the array")

    def _of_array(self, text: Text) -> Iterator[RecordChunk]:
        return json_shapes.array_chunks(json_scanning.stream_array(text), self._options)

    def _of_documents(self, text: Text, file: IO[bytes], detect: bool) -> Iterator[RecordChunk]:
        """The records of a file that is one value, or several one after another."""
        path, wanted = self._options.records, None
        if path and self._options.shape in _ARRAY_SHAPES:
            wanted = json_scanning.WantedArray(path, self._of_array)
        first = yield from json_scanning.read_value(text, file, wanted)
        if (
            wanted
            and wanted.stand_in
            and json_shapes.value_at(first, wanted.path) is not wanted.stand_in
        ):
            problem = f"{first.place}: {quoted(wanted.path)} leads to two different values."
            raise Refused(problem, "Rename one of the keys.")
        last_line = text.line
        skip_space(text)
        if not text.buffer:
            yield from self._of_document(first, self._options, detect)
            return
        rest = json_scanning.read_documents(text, file)
        if first.opening == b"[" and not self._options.records:  # Each array is a row.
            chunks = (_as_chunk(document) for document in chain([first], rest))
            yield from json_rows.from_rows(chunks, self._options)
        else:
            has_one_a_line = first.place.line == last_line < text.line
            documents = chain([first], read_lines(text) if has_one_a_line else rest)
            yield from self._of_each(documents, self._options)

    def _of_each(self, documents: _Documents, options: Options) -> Iterator[RecordChunk]:
        """The records of many documents. Their shapes are not guessed, lest they come out mixed."""
        if not options.records and options.shape in (None, "record", "records"):
            yield from map(_as_chunk, documents)
            return
        for part in documents:
            if isinstance(part, RecordChunk) and (
                found := json_shapes.plain_records(part, options)
            ):
                yield found
                continue
            for document in _values(part) if isinstance(part, RecordChunk) else [part]:
                yield from self._of_document(document, options, detect=False)

    def _of_document(
        self, document: JsonValue, options: Options, detect: bool
    ) -> Iterator[RecordChunk]:
        value = json_shapes.value_at(document, options.records) if options.records else document
        has_records = False
        for chunk in json_shapes.record_chunks(value, options, self._hints, detect):
            has_records = has_records or bool(len(chunk) or chunk.bad)
            yield chunk
        if not has_records:
            json_envelopes.check_reports_no_failure(document)


def _as_chunk(document: RecordChunk | JsonValue) -> RecordChunk:
    return document if isinstance(document, RecordChunk) else document.as_chunk()


def _values(chunk: RecordChunk) -> Iterator[JsonValue]:
    for number, record in enumerate(chunk.records):
        find_place = partial(chunk.start_of, number)
        for value in json_syntax.split_values(bytes(record), find_place()):
            yield ValueInMemory(bytes(value), find_place)
