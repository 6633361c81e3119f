"""Split well-quoted CSV records into columns."""

import codecs
import re
from collections.abc import Collection
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from headrace import arrays
from headrace.arrays import Numbers
from headrace.sources.csv_grammar import Grammar
from headrace.sources.csv_layout import CsvLayout
from headrace.sources.csv_split import is_spaced
from headrace.sources.layout.blocks import Block, first_bytes
from headrace.sources.layout.rows import Row
from headrace.sources.text import count_lines, line_starts


class ParsedRecords:
    """Records are numbered from 0. Their lines and text are rarely wanted, so are found lazily."""

    def __init__(self, data: bytes, layout: CsvLayout) -> None:
        self._data, self._layout, self._grammar = data, layout, layout.grammar
        self.columns, uneven = _parse(layout.grammar.for_parser(data), layout.grammar, layout.width)
        self.count = len(self.columns[0]) + len(uneven)
        self.fitting: Numbers = np.arange(self.count)  # The record of each row in `columns`.
        if uneven:
            self.fitting = np.delete(self.fitting, list(uneven))
        wordless = _wordless(self.columns)
        blanks = [row for row in wordless if self._is_blank(self.fitting[row])]
        # The number of cells in each record that is neither blank nor in `columns`.
        self.misfits = {r: cells for r, cells in uneven.items() if not self._is_blank(r)}
        narrow_blanks = uneven.keys() - self.misfits
        self.blanks = np.array(sorted([*self.fitting[blanks], *narrow_blanks]), int)
        self._drop_rows(blanks)

        names = len(layout.headers)
        if layout.width > names:
            spare, self.columns = self.columns[names:], self.columns[:names]
            filled = np.delete(np.arange(len(self.fitting)), _wordless(spare))
            self.misfits |= dict.fromkeys(self.fitting[filled].tolist(), layout.width)
            self._drop_rows(filled)
        self.pad(at_least=layout.fewest_cells)

    def pad(self, at_least: int) -> None:
        """Give empty cells to the short records that have `at_least` so many."""
        width, separator = self._layout.width, self._grammar.separator
        short = sorted(record for record, n in self.misfits.items() if at_least <= n < width)
        if not short:
            return
        missing = [separator * (width - self.misfits[record]) for record in short]
        texts = [self._grammar.for_parser(self.text(r) + b"\n")[:-1] for r in short]
        data = b"".join(text + cells + b"\n" for text, cells in zip(texts, missing, strict=True))
        columns, _ = _parse(data, self._grammar, width)
        names = len(self.columns)
        whole = _wordless(columns[names:]) if width > names else range(len(short))
        for row in whole:
            del self.misfits[short[row]]
        rows = np.append(np.arange(len(self.fitting)), len(self.fitting) + np.array(whole, int))
        records = np.append(self.fitting, short)
        order = rows[records[rows].argsort()]
        self.fitting, wanted = records[order], arrays.from_numpy(order)
        pairs = zip(self.columns, columns, strict=False)
        self.columns = [pa.concat_arrays(pair).take(wanted) for pair in pairs]

    def drop(self, records: Numbers) -> None:
        self._drop_rows(np.flatnonzero(np.isin(self.fitting, records)))
        for record in records.tolist():
            self.misfits.pop(record, None)

    def _drop_rows(self, rows: Numbers | list[int]) -> None:
        if len(rows):
            kept = np.delete(np.arange(len(self.fitting)), rows)
            self.fitting = self.fitting[kept]
            self.columns = [column.take(arrays.from_numpy(kept)) for column in self.columns]

    def _is_blank(self, record: int) -> bool:
        text, separator = self.text(record), self._grammar.separator
        if not text.strip(separator + b" \t"):
            return True
        # Programs that quote every cell write a blank row so. Elsewhere it is a row of "".
        layout, quote = self._layout, self._grammar.quote
        quotes_all = layout.width > 1 and layout.header_text.startswith(quote.decode())
        is_all_empty = quotes_all and text == separator.join([quote * 2] * layout.width)
        return is_all_empty and bool(layout.body.typed)

    @cached_property
    def _line_count(self) -> int:
        return count_lines(self._data)

    @cached_property
    def _line_starts(self) -> Numbers:
        return line_starts(self._data)

    @cached_property
    def starts(self) -> Numbers:
        """Where each record starts in the data, and where the last ends."""
        if self._line_count == self.count:
            return self._line_starts
        records = self._grammar.record.finditer(self._grammar.masked(self._data))
        return np.array([0, *(record.end() for record in records)])

    @cached_property
    def lines_above(self) -> Numbers:
        """How many lines of the data lie above each record."""
        if self._line_count == self.count:
            return np.arange(self.count + 1)
        if self._line_count > 100 * self.count:  # Listing the lines would cost far more.
            records = (self._data[start:end] for start, end in pairwise(self.starts))
            return np.cumsum([0, *map(count_lines, records)])
        return self._line_starts.searchsorted(self.starts)

    def text(self, record: int) -> bytes:
        # Only one line end is taken off, since an escaped one before it belongs to the last cell.
        whole = self._data[self.starts[record] : self.starts[record + 1]]
        return whole.removesuffix(b"\n").removesuffix(b"\r")

    def block(self, first_line: int = 1, not_blank: Collection[int] = ()) -> Block:
        """`not_blank` are the lines that were blanked out, and so are no gap in the table."""

        def row(record: int) -> Row:
            line = first_line + int(self.lines_above[record])
            after_blank = record > 0 and line - 1 not in not_blank and self._is_blank(record - 1)
            return row_of(self.text(record), self._grammar, line, after_blank)

        blanks = self.blanks
        if not_blank:
            blanks = blanks[~np.isin(first_line + self.lines_above[blanks], list(not_blank))]
        return Block(self.columns, self.fitting, list(self.misfits), blanks, row)


def row_of(record: bytes, grammar: Grammar, line: int = 0, after_blank: bool = False) -> Row:
    spaced = is_spaced(record[:2000].decode(errors="replace"), grammar.separator.decode())
    height = 1 + (count_lines(record) if re.search(rb"[\r\n]", record) else 0)
    return Row(line, grammar.cells(record), after_blank, spaced, height)


def _parse(data: bytes, grammar: Grammar, width: int) -> tuple[list[pa.Array], dict[int, int]]:
    """The columns, and the number of cells in each record that does not have `width`."""
    names = [str(position) for position in range(width)]
    uneven: dict[int, int] = {}

    # pyarrow fails on no bytes, and takes a first U+FEFF for a BOM. A blank line prevents both.
    guard = int(not data or data.startswith(codecs.BOM_UTF8))

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number - 1 - guard] = row.actual_columns
        return "skip"

    table = pyarrow.csv.read_csv(
        pa.BufferReader(b"\r\n" + data if guard else data),
        pyarrow.csv.ReadOptions(use_threads=False, column_names=names, block_size=len(data) + 3),
        pyarrow.csv.ParseOptions(
            delimiter=grammar.separator.decode(),
            quote_char=grammar.quote.decode() if grammar.quote in data else False,
            escape_char=grammar.escape.decode() if grammar.escape else False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    whole = (c.chunk(0) if c.num_chunks == 1 else pa.concat_arrays(c.chunks) for c in table.columns)
    return [column.slice(guard) for column in whole], uneven


def _wordless(columns: list[pa.Array]) -> list[int]:
    """The rows with nothing but NULLs, empty strings and spaces."""
    wordless = np.ones(len(columns[0]), bool)
    for column in columns:
        wordless &= first_bytes(column) <= ord(" ")
        if not wordless.any():
            return []
    for column in columns:
        wordless &= (arrays.lengths(column) == 0) | arrays.to_mask(pc.ascii_is_space(column))
    return np.flatnonzero(wordless).tolist()  # type: ignore[no-any-return]
