"""The table on one sheet of a workbook, as batches."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from headrace.arrays import Mask, Numbers
from headrace.batch import BadRow, Batch, Column, Place, RowOrigins, check_width, flat_headers
from headrace.csv_output import csv_line
from headrace.errors import Refused, quoted
from headrace.options import Options
from headrace.schema.names import find, snake
from headrace.sources.arrow import rows_per_batch
from headrace.sources.excel_cells import spell, to_column
from headrace.sources.excel_workbook import BadCell, SeveralSheets, Sheet, read_sheet
from headrace.sources.formats import Content
from headrace.sources.layout.blocks import Block
from headrace.sources.layout.body import TableBody
from headrace.sources.layout.extra_rows import find_extra_rows
from headrace.sources.layout.header import find_start
from headrace.sources.layout.header_checks import check_header
from headrace.sources.layout.rows import Row
from headrace.sources.layout.sample import Sample, first_rows
from headrace.sources.layout.selection import Selection
from headrace.sources.xlsx_markup import spell_address
from headrace.table_hints import TableHints

_MOST_SHEETS_TRIED = 8
_LARGEST_TRIED_BYTES = 5 << 20  # A refusal has to come quickly.


class ExcelReader:
    def __init__(self, options: Options, hints: TableHints) -> None:
        self._options = options

    def batches(self, contents: Iterable[Content]) -> Iterator[Batch]:
        for content in contents:
            try:
                yield from self._of_sheet(content, self._options.sheet)
            except SeveralSheets as refusal:
                hint = "\n".join([refusal.hint, *self._further_needs(content, refusal.titles)])
                raise Refused(refusal.problem, hint) from None

    def _of_sheet(self, content: Content, title: str | None) -> Iterator[Batch]:
        if sheet := read_sheet(content.path, content.name, title):
            yield from _SheetTable(sheet, content.name, self._options).batches()

    def _further_needs(self, content: Content, titles: Sequence[str]) -> Iterator[str]:
        """What each sheet would be refused for in its turn, so that one message is enough."""
        if content.path.stat().st_size > _LARGEST_TRIED_BYTES:
            return
        for title in titles[:_MOST_SHEETS_TRIED]:
            try:
                next(self._of_sheet(content, title), None)
            except Refused as refusal:
                problem = refusal.problem.partition("\n")[0].removeprefix(f"{content.name}, ")
                advice = refusal.hint.partition("\n")[0]
                yield f"In the sheet {quoted(title)}, {problem} {advice}"


class _SheetTable:
    """Rows are given by their index in the sheet's columns; messages add `_first_line` to it."""

    def __init__(self, sheet: Sheet, name: str, options: Options) -> None:
        self._sheet, self._name, self._options = sheet, name, options
        self._first_line = sheet.top + 1
        self._is_filled = _filled_rows(sheet.columns)
        self._merged_numbers = self._fill_merged_labels()
        self._columns, self._left = sheet.columns, sheet.left
        self._names: list[str] = []

    def batches(self) -> Iterator[Batch]:
        if not self._is_filled.any():
            return
        sample, start, rows = self._find_table()
        has_header = self._options.header != "none"
        header = sample.rows[start] if has_header else None
        self._names = [f"column_{i + 1}" for i in range(len(self._columns))]
        if header:
            self._names = header.cells
        body = TableBody(
            header, sample.rows[start + has_header :], len(self._names), self._options.null_values
        )
        columns = [to_column(_take(column, rows)) for column in self._columns]
        blanks = np.flatnonzero(~self._is_filled)
        block = Block([column.values for column in columns], rows, [], blanks, self._row)
        extra = find_extra_rows(sample, body, lambda: [block])

        kept = rows[~np.isin(rows + self._first_line, list(extra.skipped))]
        skipped = len(self._is_filled) - len(kept) - has_header
        refilled = self._fill_merged_numbers(kept)
        bad = self._bad_rows(kept)
        kept = kept[~np.isin(kept, list(bad))]
        if refilled or len(kept) < len(rows):
            columns = [to_column(_take(column, kept)) for column in self._columns]

        # A note to the left of the table leaves a column with neither a name nor values.
        while len(columns) > 1 and not self._names[0] and columns[0].values.null_count == len(kept):
            del columns[0], self._columns[0]
            self._names = self._names[1:]

        headers, step = flat_headers(self._names), rows_per_batch(16 * len(columns))
        for offset in range(0, max(len(kept), 1), step):
            part = kept[offset : offset + step]
            batch = Batch(
                headers,
                headers,
                [_slice(column, offset, len(part)) for column in columns],
                len(part),
                partial(self._place_among, part),
                fraction=(offset + len(part)) / max(len(kept), 1),
                source=self._name,
                origins=partial(
                    RowOrigins, [self._name], [len(part)], partial(np.add, part, self._first_line)
                ),
            )
            if not offset:
                batch.bad, batch.skipped = list(bad.values()), skipped
                batch.titles = [row.names for row in sample.rows[:start]]
                batch.notes = list(extra.notes(self._name, "row"))
                if self._sheet.is_one_of_several:
                    chosen = quoted(self._sheet.name)
                    batch.notes.append(f"Loaded the sheet {chosen}; `sheet` picks another.")
            yield batch

    def _find_table(self) -> tuple[Sample, int, Numbers]:
        """The first rows, which of them starts the table, and all the rows under its header."""
        filled = np.flatnonzero(self._is_filled)
        lines = filled + self._first_line
        selection = Selection.of(self._options, lambda: int(lines[-1]))
        chosen = np.zeros(len(filled), bool)
        for first, last in selection.ranges:
            chosen |= (first <= lines) & (lines <= last)
        rows = filled[chosen]
        if not len(rows):
            raise Refused(
                f"{self._name} has no table in those rows.", "Check `header` and `lines`."
            )

        def sample() -> Sample:
            first = first_rows(map(self._row, rows))
            return Sample(self._name, "row", self._options, selection, first)

        start = find_start(sample())
        # A title or a note beside the table makes the sheet wider than the table is.
        used = [i for i, column in enumerate(self._columns) if _has_any(column, rows[start:])]
        self._columns = self._columns[used[0] : used[-1] + 1]
        self._left = self._sheet.left + used[0]
        check_width(len(self._columns), self._name)
        header_line = int(rows[start]) + self._first_line
        narrowed = sample()
        narrowed.rows = [row for row in narrowed.rows if row.filled]
        position = [row.line for row in narrowed.rows].index(header_line)
        check_header(narrowed, position)
        if len(self._columns) == 1 and self._options.header is None:
            _check_not_unsplit(narrowed, position)
        return narrowed, position, rows[start + (self._options.header != "none") :]

    def _row(self, index: int) -> Row:
        cells = [spell(column[index]) for column in self._columns]
        return Row(
            int(index) + self._first_line, cells, index > 0 and not self._is_filled[index - 1]
        )

    def _place_among(self, rows: Numbers, number: int) -> Place:
        row = self._row(rows[number])
        record, header = (
            csv_line(cell or None for cell in c)[:-1] for c in (row.cells, self._names)
        )
        return Place(self._name, row.line, record, header, unit="row")

    def _fill_merged_labels(self) -> list[tuple[int, Numbers]]:
        """Repeat merged text and dates down their rows. Returns the columns and rows of numbers."""
        sheet, numbers = self._sheet, []
        for (top, left), (bottom, _) in sheet.merged:
            first, position = top - sheet.top, left - sheet.left
            if not (0 <= first < len(self._is_filled) and 0 <= position < len(sheet.columns)):
                continue
            # A row with no value of its own is only part of a tall row, and must not double it.
            rows = first + np.flatnonzero(self._is_filled[first : bottom + 1 - sheet.top])
            column = sheet.columns[position]
            if type(column[first]) in (int, float):
                numbers += [(left, rows)] if len(rows) > 1 else []
            else:
                _repeat(column, first, rows)
        return numbers

    def _fill_merged_numbers(self, rows: Numbers) -> bool:
        """Repeat the merged numbers that `types` makes labels. Returns whether there were any."""
        is_data = np.zeros(len(self._is_filled), bool)
        is_data[rows] = True
        filled = False
        for left, spanned in self._merged_numbers:
            position = left - self._left
            if not is_data[spanned[1:]].any() or not self._is_loaded(position):
                continue
            if (type_name := self._type_of(position)) == "numeric":
                continue
            if not type_name.startswith(("text", "varchar")):
                cell = spell_address((int(spanned[0]) + self._sheet.top, left))
                name = snake(self._names[position]) or f"column_{position + 1}"
                raise Refused(
                    f"{self._name}, cell {cell}: a number is merged over {len(spanned)} rows, "
                    "so it may be their label or their sum.",
                    f"To repeat it in each row, set `types` to {name}=text. "
                    f"To keep it in the first row only, set `types` to {name}=numeric.",
                )
            _repeat(self._columns[position], spanned[0], spanned)
            filled = True
        return filled

    def _means(self, name: str, position: int) -> bool:
        """Whether a name in an option means this column."""
        header = flat_headers(self._names)[position]
        return find(name, {header.text: [header]}) is not None

    def _type_of(self, position: int) -> str:
        if isinstance(types := self._options.types, str):
            return types
        return next((types[name].lower() for name in types if self._means(name, position)), "")

    def _is_loaded(self, position: int) -> bool:
        chosen = self._options.columns
        if any(self._means(name, position) for name in self._options.exclude):
            return False
        return not chosen or any(self._means(name, position) for name in chosen)

    def _bad_rows(self, rows: Numbers) -> dict[int, BadRow]:
        bad: dict[int, BadRow] = {}
        for position, column in enumerate(self._columns if self._sheet.may_have_bad_cells else []):
            if BadCell not in set(map(type, column)) or not self._is_loaded(position):
                continue
            for number, index in enumerate(rows.tolist()):
                if isinstance(cell := column[index], BadCell) and index not in bad:
                    place = self._place_among(rows, number)
                    bad[index] = BadRow(
                        place, cell.reason, self._names[position] or None, cell.hint
                    )
        return dict(sorted(bad.items()))


def _check_not_unsplit(sample: Sample, start: int) -> None:
    """A spreadsheet that expects another separator puts each line of a CSV file in one cell."""
    header, *below = sample.rows[start:]
    for mark in ",;\t|":
        count = header.label.count(mark)
        is_prose = f"{mark} " in header.label  # As in "Surname, first name".
        if below and count and not is_prose and all(r.label.count(mark) >= count for r in below):
            raise sample.refusal(
                header,
                f"each row is one cell, with {quoted(mark)} between its values",
                "Load the CSV file that it was made from, or split the column in the sheet.\n"
                f"To load it as one column, set `header` to {header.line}.",
            )


def _filled_rows(columns: list[list[Any]]) -> Mask:
    blank: Iterable[int] = range(len(columns[0]))
    for column in columns:
        blank = [i for i in blank if type(column[i]) is str and not column[i].strip()]
    filled = np.ones(len(columns[0]), bool)
    filled[list(blank)] = False
    return filled


def _has_any(column: list[Any], rows: Numbers) -> bool:
    return any(column[index] != "" for index in rows)


def _take(column: list[Any], rows: Numbers) -> list[Any]:
    if len(rows) and rows[-1] - rows[0] + 1 == len(rows):
        return column[rows[0] : rows[-1] + 1]
    return list(map(column.__getitem__, rows.tolist()))


def _repeat(column: list[Any], first: int, rows: Numbers) -> None:
    for index in rows:
        column[index] = column[first]


def _slice(column: Column, start: int, size: int) -> Column:
    literal = None if column.literal is None else column.literal[start : start + size]
    return Column(column.values.slice(start, size), column.dialect, literal)
