"""Visit the rows that may not be data, and sort them into skipped rows, totals and doubts."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, takewhile

import numpy as np
import pyarrow.compute as pc

from headrace import arrays
from headrace.arrays import Numbers
from headrace.sources.layout.blocks import CLOSING_ROWS, Block, find_odd_records
from headrace.sources.layout.body import Role, TableBody
from headrace.sources.layout.column_names import may_name_values
from headrace.sources.layout.doubts import Verdict, judge_comment, note_may_be_data
from headrace.sources.layout.labels import TotalLabel, total_label
from headrace.sources.layout.other_tables import OddRows, TableList
from headrace.sources.layout.rows import Row, has_data_values
from headrace.sources.layout.sample import Sample
from headrace.sources.layout.second_header import belongs_to_header
from headrace.sources.layout.summary_rows import Shape, find_unlabelled_shapes

LONGEST_FOOTER = 200
_ROWS_AHEAD = 11
_PAGE_BREAK_ROWS = 3
_LINES_AFTER_TOTAL = CLOSING_ROWS - 1  # Lines of tax or the like may follow a closing total.


@dataclass
class Findings:
    skipped: dict[int, str] = field(default_factory=dict)  # What each row is, by its line.
    totals: list[Row] = field(default_factory=list)  # Their figures have not been checked yet.
    strays: list[Row] = field(default_factory=list)  # They would load, but look unlike data.
    short_headings: list[Row] = field(default_factory=list)  # They will be bad rows.
    footer: list[Row] = field(default_factory=list)  # The closing rows that are unlike data.
    inner_total: Row | None = None  # One of the totals, which a few rows of data follow.
    footer_start: int = 0  # The line of the first of the labelled rows near the end.
    under_total: list[Row] = field(default_factory=list)  # They break the columns' types.
    trailer: Row | None = None  # It may state the number of rows, and no data follows it.
    last_data_line: int = 0  # That of the last row that is data and has the columns' types.
    shapes: set[Shape] = field(default_factory=set)  # Of rows that may be unlabelled subtotals.
    first_line: int = 0
    last_line: int = 0
    records: int = 0  # How many rows are not blank, whether or not they are data.


class RowWalk:
    """What a row is often depends on what follows it, so odd rows wait until data comes again."""

    def __init__(self, sample: Sample, body: TableBody) -> None:
        self._sample, self._body = sample, body
        self.tables = TableList(sample, body)
        self._found = Findings(first_line=self.tables.first_line)
        self._titles = [row.names for row in sample.rows if row.line < self.tables.first_line]
        self._waiting: OddRows = []  # The rows since the last that was surely data.
        self._possible_header: Row | None = None  # The row just seen, if it may be one.
        self._possible_names: Row | None = None  # The same, for one that has passed for data.
        self._above_names: Row | None = None  # The row before that one.
        self._short_rows: list[Row] = []  # The latest rows, if each has half the cells or fewer.
        self._inner_total: Row | None = None  # The last one that data has followed.
        self._footer_line: int | None = None  # Of the latest total, or of an odd row under it.
        self._at_top = True
        self._has_pages = False  # Whether the header has come again.
        self._after_blank = False  # Whether the previous block ended with a blank line.
        self._last_row: Row | None = None

    def through(self, block: Block) -> None:
        records = np.union1d(block.fitting, block.misfits).astype(int)
        ends_blank = bool(len(block.blanks)) and block.blanks.max() > records.max(initial=-1)
        self._found.records += len(records)
        self._found.shapes.update(shape for _, shape in find_unlabelled_shapes(self._body, block))
        if len(records):
            suspects = set(records.searchsorted(find_odd_records(self._body, block)).tolist())
            suspects.update(self._page_tops(block, records))
            suspects.update(self._closing(block, records))
            suspects.update(range(max(len(records) - CLOSING_ROWS, 0), len(records)))
            upcoming, index = iter(sorted(suspects)), 0
            while index < len(records):
                row = block.row(int(records[index]))
                row.after_blank |= self._after_blank and index == 0
                self._check_names(row, map(block.row, map(int, records[index + 1 :])))
                self._see(row)
                if self._possible_names:
                    self._above_names = (
                        block.row(int(records[index - 1])) if index else self._last_row
                    )
                if self._waiting or self._short_rows or self._possible_names or self._at_top:
                    index += 1
                else:
                    index = next((i for i in upcoming if i > index), len(records))
            self._last_row = block.row(int(records[-1]))
        self._after_blank = ends_blank

    def finish(self) -> Findings:
        """Call it after the last block. A file of several tables is refused here."""
        found, last_row = self._found, self._last_row
        if not last_row:
            return found
        if self.tables.has_several:
            raise self.tables.refusal(last_row.line)
        footer = [row for row, role in self._waiting if role in (Role.NOTE, Role.ODD)]
        found.footer = sorted([*footer, *self._short_rows], key=lambda row: row.line)
        found.last_line = last_row.lines[-1]
        self._settle_waiting(closes_table=True)
        if self._inner_total and last_row.line - self._inner_total.line <= _LINES_AFTER_TOTAL:
            found.totals.append(self._inner_total)
            found.inner_total = self._inner_total
        return found

    def _closing(self, block: Block, records: Numbers) -> Iterator[int]:
        """The indexes of the block's last rows, back to one that is data."""
        for index in range(len(records) - 1, max(len(records) - LONGEST_FOOTER, 0), -1):
            row = block.row(int(records[index]))
            if self._body.is_surely_data(row.cells) or not self._body.may_be_extra(row):
                return
            yield index

    def _page_tops(self, block: Block, records: Numbers) -> list[int]:
        """The indexes of the rows just above each repeated header, where a page may break."""
        if not (header := self._body.header):
            return []
        last = header.filled[-1]
        is_header = arrays.to_mask(pc.equal(block.columns[last], arrays.text(header.cells[last])))
        repeats = records.searchsorted(block.fitting[is_header]).tolist()
        return [index for end in repeats for index in range(max(end - _PAGE_BREAK_ROWS, 0), end)]

    def _is_far_below(self, row: Row, above: Row | None) -> bool:
        """Whether it follows two blank lines, or one under a cell that may be a title."""
        if above is None or not row.after_blank:
            return False
        line, is_title = row.line - 2, above.is_lone and bool(self._body.lacks(above))
        return is_title or (line > above.lines[-1] and line in self._sample.selection)

    def _check_names(self, row: Row, later: Iterator[Row]) -> None:
        """Decides whether the row above `row`, which has passed for data, is a header."""
        names, self._possible_names = self._possible_names, None
        if not names or not row.filled:
            return
        # Building rows is slow, so more than one is read only for the first gaps.
        more = islice(later, _ROWS_AHEAD if self.tables.gaps_are_unusual else 0)
        below = [row, *takewhile(lambda each: not each.after_blank, more)]
        if self.tables.has_names(names, below, self._is_far_below(names, self._above_names)):
            above = self._above_names
            # A title that has every cell may as well be data, so it stays with the first table.
            has_title = above and above.is_lone and not self._body.fits(above)
            self.tables.add(names, [(above, Role.NOTE)] if above and has_title else [])

    def _see(self, row: Row) -> None:
        header, self._possible_header = self._possible_header, None
        if not row.filled:
            return
        if header and self.tables.is_header(header, self._waiting[:-1], row):
            self.tables.add(header, self._waiting[:-1])
            self._waiting = []
        if self.tables.has_several:
            self._see_in_later_table(row)
        else:
            self._see_in_first_table(row)

    def _see_in_first_table(self, row: Row) -> None:
        body, skipped, role = self._body, self._found.skipped, self._role(row)
        self._follow_footer(row, role)
        is_under_title = bool(self._short_rows) and self._short_rows[-1].is_lone
        if len(row.cells) * 2 > body.width or len(self._short_rows) > LONGEST_FOOTER:
            self._short_rows = []
        elif role is Role.DATA:
            self._short_rows.append(row)
        if role is Role.COMMENT:
            skipped[row.line] = "comments"
        elif role is Role.REPEATED_HEADER:
            skipped[row.line], self._has_pages = "a repeated header", True
            self._settle_waiting(closes_table=True)
            return
        elif self._at_top and (what := belongs_to_header(row, self._sample, body)):
            skipped[row.line] = what
            return
        elif self.tables.may_be_header(row, self._waiting):
            self._possible_header = row
        elif role is Role.DATA:
            self._settle_waiting(closes_table=False)
            if self.tables.may_have_names(row, is_under_title):
                self._possible_names = row
            self._at_top = False
            return
        self._waiting.append((row, role))
        if len(self._waiting) > LONGEST_FOOTER and not self._possible_header:
            self._settle_waiting(closes_table=False)

    def _follow_footer(self, row: Row, role: Role) -> None:
        """Notes the rows that pass for data, but that the sums or the count may show to be none."""
        body, found = self._body, self._found
        if self._footer_line and row.line - self._footer_line > _LINES_AFTER_TOTAL:
            self._footer_line, found.under_total = None, []
        if role is Role.TOTAL and not self._at_top:
            if not self._footer_line:
                found.footer_start = row.line
            self._footer_line = row.line
        if role is not Role.NOTE and body.may_be_trailer(row):
            found.trailer = row
        elif role is Role.DATA and not body.breaks_types(row):
            found.trailer, found.last_data_line = None, row.line
        elif role is Role.DATA and self._footer_line and body.fits(row):
            self._footer_line = row.line
            found.under_total = [*found.under_total[:LONGEST_FOOTER], row]
        elif role is Role.DATA:
            found.trailer = None

    def _role(self, row: Row) -> Role:
        body, waiting = self._body, self._waiting
        set_apart = body.is_set_apart(row) or any(body.ends_data(*each) for each in waiting)
        role = body.role(row, set_apart)
        if role is Role.COMMENT:
            return self._role_of_comment(row)
        if role in (Role.DATA, Role.ODD) and self._is_title_or_page_number(row):
            return Role.NOTE
        if role is Role.ODD and row.is_lone and waiting and waiting[-1][1] is Role.NOTE:
            return Role.NOTE  # Footnotes go on with lines that have no mark of their own.
        return role

    def _role_of_comment(self, row: Row) -> Role:
        verdict = judge_comment(row, self._sample, self._body)
        if verdict is not Verdict.IN_DOUBT:
            return Role.COMMENT if verdict is Verdict.COMMENT else Role.DATA
        if self._sample.selection.has_end:
            return Role.DATA
        self._found.strays.append(row)
        return Role.COMMENT

    def _is_title_or_page_number(self, row: Row) -> bool:
        """Whether it is a page's number, or the file's title again, as printed reports have."""
        is_known = row.has_page_number or row.names in self._titles
        return is_known and not row.has_values and self._body.is_misshapen(row)

    def _see_in_later_table(self, row: Row) -> None:
        """The file will be refused, so all that matters now is where each table lies."""
        self._at_top = False
        if row.is_lone or row.is_comment:
            self._waiting.append((row, Role.NOTE))
        elif (row.after_blank or self._waiting) and not has_data_values(row):
            self._waiting.append((row, Role.ODD))
            self._possible_header = row
        else:
            self._waiting = []

    def _settle_waiting(self, closes_table: bool) -> None:
        """Without `closes_table`, more data has followed the rows that were waiting."""
        body, found, vouched_for = self._body, self._found, self._sample.selection.has_end
        follows_data = not self._at_top and not self._has_pages
        set_apart = False
        for row, role in self._waiting:
            follows_data = follows_data and role is Role.NOTE and self._may_be_data(row)
            set_apart = set_apart or body.is_set_apart(row)
            in_values = bool(row.filled[0] in body.misplaced_words(row))
            if role is Role.TOTAL:
                if closes_table or self._at_top or in_values:
                    found.totals.append(row)
                elif total_label(row) is TotalLabel.CERTAIN:
                    self._inner_total = row
                set_apart = set_apart or body.ends_data(row, role)
            elif vouched_for or role not in (Role.NOTE, Role.ODD):
                continue
            elif follows_data:
                # One empty cell is common in data. With more, the row may be either.
                found.strays += [row] if closes_table and len(body.lacks(row)) > 1 else []
            elif closes_table and role is Role.NOTE:
                is_title = row.names in self._titles
                if not is_title and note_may_be_data(row, set_apart, self._sample, body):
                    found.strays.append(row)
                else:
                    found.skipped[row.line], set_apart = "notes", True
            elif body.fits(row) and (closes_table or self._is_heading(row)):
                found.strays.append(row)
            elif in_values and row.is_lone and not closes_table:
                is_padded = self._sample.options.short_rows == "pad"
                (found.strays if is_padded else found.short_headings).append(row)
        self._waiting = []

    def _may_be_data(self, note: Row) -> bool:
        body = self._body
        is_title = note.names in self._titles and body.fits(note) and not body.misplaced_words(note)
        return not body.is_set_apart(note) and (is_title or body.may_be_a_value(note))

    def _is_heading(self, row: Row) -> bool:
        """Whether an odd row that data follows is a heading, or a line about the columns."""
        words = [row.cells[position] for position in self._body.misplaced_words(row)]
        if row.is_lone or not words:
            return bool(words)
        is_first = self._at_top and not self._sample.options.max_rejects
        return is_first and bool(self._body.lacks(row)) and all(map(may_name_values, words))
