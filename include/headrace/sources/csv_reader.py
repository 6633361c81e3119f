"""CSV files as batches of text cells."""

import re
from bisect import bisect_right
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec import Struct, field

from headrace.arrays import Numbers
from headrace.batch import BadRow, Batch, Column, Place, RowOrigins
from headrace.options import Options
from headrace.sources.csv_advice import HEADER_LACKS_A_NAME, wrong_width
from headrace.sources.csv_chunks import CsvChunk, read_chunks
from headrace.sources.csv_grammar import Grammar
from headrace.sources.csv_layout import CsvLayout, TableStart, last_filled_line, read_layout
from headrace.sources.csv_parser import ParsedRecords, row_of
from headrace.sources.formats import Content
from headrace.sources.layout.blocks import Block, find_suspects
from headrace.sources.layout.labels import starts_a_line_with_total
from headrace.sources.layout.selection import Selection
from headrace.sources.layout.summary_rows import Shape, find_unlabelled_shapes
from headrace.sources.text import Text, gather
from headrace.table_hints import TableHints

if TYPE_CHECKING:
    from headrace.sources.layout.extra_rows import ExtraRows

_LINE = re.compile(rb"[^\r\n]*")
_MOST_NOTES = 10  # A pattern may match thousands of files that each end in a total.
_EDGE_BYTES = 20_000  # How much of a chunk's start and end is searched for a whole line.


class _CsvTable(Struct):
    """The table in one file."""

    content: Content
    options: Options
    selection: Selection
    layout: CsvLayout
    extra_rows: "ExtraRows | None" = None  # None until something calls for a search.
    _has_subtotals: dict[Shape, bool] = field(default_factory=dict)

    def find_extra_rows(self) -> "ExtraRows":
        # A clean file never comes here, and is spared the import.
        from headrace.sources.layout.extra_rows import find_extra_rows

        # The layout may be that of an earlier file with the same header, so it is read afresh.
        with self.content.reopened() as text:
            start = read_layout(_prepared(text, self.options), self.options, self.selection)
        assert start
        return find_extra_rows(start.layout.sample, start.layout.body, self._blocks)

    def has_subtotals(self, shape: Shape) -> bool:
        """If its rows only lack a cell, the first of them shows that, and ends the reading."""
        from headrace.sources.layout.subtotals import find_subtotals

        if shape not in self._has_subtotals:
            with closing(self._blocks()) as blocks:
                self._has_subtotals[shape] = bool(find_subtotals(self.layout.body, blocks, shape))
        return self._has_subtotals[shape]

    def _blocks(self) -> Generator[Block, None, None]:
        with self.content.reopened() as text:
            start = read_layout(_prepared(text, self.options), self.options, self.selection)
            assert start
            for chunk in read_chunks(text, start.layout.grammar, self.selection):
                yield ParsedRecords(chunk.data, start.layout).block(chunk.line, chunk.blanked_lines)


class _TablePiece(NamedTuple):
    table: _CsvTable
    chunk: CsvChunk

    @property
    def kind(self) -> CsvLayout:
        return self.table.layout

    @property
    def size(self) -> int:
        return len(self.chunk.data)


class CsvReader:
    def __init__(self, options: Options, hints: TableHints) -> None:
        self._options = options
        self._last_layout: CsvLayout | None = None

    def batches(self, contents: Iterable[Content]) -> Iterator[Batch]:
        pieces = (piece for content in contents for piece in self._pieces(content))
        room_for_notes = _MOST_NOTES
        for group in gather(pieces):
            batch = _BatchBuilder(group).build(self._options)
            batch.notes = batch.notes[:room_for_notes]
            room_for_notes -= len(batch.notes)
            yield batch

    def _pieces(self, content: Content) -> Iterator[_TablePiece]:
        def last_line() -> int:
            with content.reopened() as again:
                return last_filled_line(_prepared(again, self._options))

        text, selection = (
            _prepared(content.text, self._options),
            Selection.of(self._options, last_line),
        )
        if start := self._read_layout(text, selection):
            text.suit_chunks_to(start.layout.width)
            table = _CsvTable(content, self._options, selection, start.layout)
            chunks = read_chunks(text, start.layout.grammar, selection)
            # Even with no rows there is one piece, to give the columns.
            first = next(chunks, CsvChunk(text.line, b"", [], 0))
            if start.skipped:
                first = first._replace(skipped=first.skipped + start.skipped)
            yield _TablePiece(table, first)
            yield from (_TablePiece(table, chunk) for chunk in chunks)

    def _read_layout(self, text: Text, selection: Selection) -> TableStart | None:
        """Files that start with the same header are laid out alike, which spares the search."""
        if last := self._last_layout:
            header = last.header_text.encode()
            for line in (header + b"\n", header + b"\r\n"):
                if text.buffer.startswith(line):
                    text.take(len(line))
                    return TableStart(last, 0)
        start = read_layout(text, self._options, selection)
        if start and text.line == 2 and not start.skipped:
            layout = start.layout
            is_plain = layout.fewest_cells == layout.width > 1 and len(layout.sample.rows) > 1
            has_totals = layout.body.subtotals or layout.body.has_only_totals
            self._last_layout = layout if is_plain and not has_totals else None
        return start


def _prepared(text: Text, options: Options) -> Text:
    if options.nul == "drop":
        text.drop_nuls()
    return text


def _record_at(data: bytes, offset: int, grammar: Grammar) -> bytes:
    """The first or last record of a chunk, or just its line at `offset` if it is hard to tell."""
    feed = data.rfind(b"\n", 0, offset)
    start = max(feed, data.rfind(b"\r", feed + 1, offset)) + 1
    line = next(_LINE.finditer(data, start))[0]
    if line.count(grammar.quote) % 2 == 0:
        return line
    # A quoted cell may have begun on an earlier line, or else may end on a later one.
    masked, end = grammar.masked(data), start + len(line)
    for above in reversed(masked[:start].splitlines(keepends=True)):
        start -= len(above)
        if above.count(grammar.quote) % 2:
            is_one = grammar.record.fullmatch(masked[start:end] + b"\n")
            return data[start:end] if is_one else line
    found = grammar.record.match(masked, end - len(line))
    return data[found.start() : found.end()].rstrip(b"\r\n") if found else line


class _BatchBuilder:
    """Parses pieces of one layout as one, so that many small files cost little."""

    def __init__(self, pieces: list[_TablePiece]) -> None:
        self._pieces, self._layout = pieces, pieces[0].kind
        self._records = ParsedRecords(b"".join(piece.chunk.data for piece in pieces), self._layout)
        self._piece_starts = [0, *accumulate(piece.size for piece in pieces)]

    def build(self, options: Options) -> Batch:
        layout, records, pieces = self._layout, self._records, self._pieces
        notes: list[str] = []
        for table in self._tables_to_search(options):
            if table.extra_rows is None:
                table.extra_rows = table.find_extra_rows()
                notes += table.extra_rows.notes(table.content.name, "line")
        extra_lines = self._drop_extra_rows()
        if options.short_rows == "pad":
            records.pad(at_least=1)

        broken = [
            bad._replace(place=bad.place._replace(header=layout.header_text))
            for piece in pieces
            for bad in piece.chunk.bad
        ]
        left_blank = sum(len(piece.chunk.blanked_lines) for piece in pieces if piece.chunk.bad)
        not_chosen = sum(piece.chunk.skipped for piece in pieces)
        return Batch(
            layout=layout.headers,
            headers=layout.headers,
            columns=[Column(column, layout.dialect) for column in records.columns],
            size=len(records.fitting),
            locate=lambda row: self._place(records.fitting[row]),
            bad=broken + list(map(self._misfit, sorted(records.misfits))),
            skipped=not_chosen + len(records.blanks) - left_blank + extra_lines,
            notes=notes,
            source=pieces[0].table.content.name,
            origins=self._origins,
            separator=layout.grammar.separator.decode() if layout.width > 1 else "",
        )

    def _tables_to_search(self, options: Options) -> Iterator[_CsvTable]:
        """The files that may have rows other than data. A clean file is never read twice."""
        if all(piece.table.extra_rows for piece in self._pieces):
            return
        body, block = self._layout.body, self._records.block()
        suspected = set(map(self._piece_of, find_suspects(body, block).tolist()))
        shapes = find_unlabelled_shapes(body, block, lambda: self._first_records[:-1])
        suspected |= {i for i, shape in shapes if self._pieces[i].table.has_subtotals(shape)}
        # Subtotals are known for such only by what follows, so `skip` must look ahead.
        may_have_subtotals = options.total_rows == "skip" or body.subtotals
        for index, piece in enumerate(self._pieces):
            if may_have_subtotals or index in suspected or self._has_odd_edge(piece):
                yield piece.table

    def _has_odd_edge(self, piece: _TablePiece) -> bool:
        """Whether its first or last lines may be units, a total or a note."""
        layout, data = self._layout, piece.chunk.data
        nothing = layout.grammar.separator + layout.grammar.quote + b" \t\r\n"
        start, end = data[:_EDGE_BYTES], data[-_EDGE_BYTES:]
        first = _record_at(start, len(start) - len(start.lstrip(nothing)), layout.grammar)
        last = _record_at(end, len(end.rstrip(nothing)), layout.grammar)
        return starts_a_line_with_total(end[-1000:].decode(errors="ignore")) or any(
            not layout.body.is_surely_data(layout.grammar.cells(line))
            and layout.body.may_be_extra(row_of(line, layout.grammar))
            for line in (first, last)
        )

    def _drop_extra_rows(self) -> int:
        """Returns how many lines they took."""
        extra = []
        for index, piece in enumerate(self._pieces):
            if (found := piece.table.extra_rows) and found.skipped:
                first, end = self._first_records[index : index + 2]
                is_extra = np.isin(self._lines[first:end], list(found.skipped))
                extra.append(first + np.flatnonzero(is_extra))
        if not extra:
            return 0
        self._records.drop(records := np.concatenate(extra))
        return int(np.diff(self._records.lines_above)[records].sum())

    @cached_property
    def _first_records(self) -> Numbers:
        if len(self._pieces) == 1:
            return np.array([0, self._records.count])
        return self._records.starts.searchsorted(self._piece_starts)

    @cached_property
    def _lines(self) -> Numbers:
        """Each record's line in its own file."""
        firsts, above = self._first_records, self._records.lines_above
        shifts = np.array([piece.chunk.line for piece in self._pieces]) - above[firsts[:-1]]
        lines: Numbers = above[:-1] + shifts.repeat(np.diff(firsts))
        return lines

    def _piece_of(self, record: int) -> int:
        if len(self._pieces) == 1:
            return 0
        return bisect_right(self._piece_starts, self._records.starts[record]) - 1

    def _place(self, record: int) -> Place:
        name = self._pieces[self._piece_of(record)].table.content.name
        spelled = self._records.text(record).decode()
        return Place(name, int(self._lines[record]), spelled, self._layout.header_text)

    def _misfit(self, record: int) -> BadRow:
        layout, place = self._layout, self._place(record)
        bad = wrong_width(place, self._records.misfits[record], len(layout.headers), layout.grammar)
        if self._records.misfits[record] == layout.width:
            return bad._replace(hint=HEADER_LACKS_A_NAME, skippable=False)
        extra_rows = self._pieces[self._piece_of(record)].table.extra_rows
        if extra_rows and place.line in extra_rows.hints:
            is_short = self._records.misfits[record] < layout.width
            hint = extra_rows.hints[place.line] + (f" {bad.hint}" if is_short else "")
            return bad._replace(hint=hint, skippable=True)
        return bad

    def _origins(self) -> RowOrigins:
        fitting, names = self._records.fitting, [p.table.content.name for p in self._pieces]
        sizes = [len(fitting)]
        if len(names) > 1:
            sizes = np.diff(fitting.searchsorted(self._first_records)).tolist()
        return RowOrigins(names, sizes, lambda: self._lines[fitting])
