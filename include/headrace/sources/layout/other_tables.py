"""Recognise the header of another table among a table's rows, and refuse a file of several."""

import math
from dataclasses import dataclass

from headrace.errors import Refused
from headrace.sources.layout.body import Role, TableBody
from headrace.sources.layout.column_names import (
    continues_table,
    is_stand_in,
    is_usual_name,
    share_of_names,
)
from headrace.sources.layout.rows import Row, are_pairs, has_data_values, names_values
from headrace.sources.layout.sample import IF_IT_IS_DATA, Sample

_MOST_LISTED = 8
_MOST_UNUSUAL_GAPS = 2

OddRows = list[tuple[Row, Role]]  # Consecutive rows, none of which is surely data.


@dataclass
class _TableLines:
    first: int
    header: Row | None
    last: float = math.inf


class TableList:
    """The tables that have been seen so far, starting with the one that is being loaded."""

    def __init__(self, sample: Sample, body: TableBody) -> None:
        self._sample, self._body = sample, body
        self.first_line = body.header.line if body.header else sample.selection.ranges[0][0]
        self._tables = [_TableLines(self.first_line, body.header)]
        # In a list of names and values, any pair of words would pass for another table's header.
        self._is_list = not body.header and are_pairs(sample.rows)
        self._gaps_seen = 0
        self._has_wide_gaps = False  # Whether rows of data have had two blank lines between them.

    @property
    def gaps_are_unusual(self) -> bool:
        return self._gaps_seen < _MOST_UNUSUAL_GAPS

    @property
    def has_several(self) -> bool:
        return len(self._tables) > 1

    @property
    def is_full(self) -> bool:
        """Whether it has more tables than a refusal lists."""
        return len(self._tables) > _MOST_LISTED

    def may_be_header(self, row: Row, above: OddRows) -> bool:
        """Whether `row` may start another table, which the row below it then decides."""
        body = self._body
        if row.is_lone or self._sample.selection.has_end or has_data_values(row):
            return False
        if self._is_list and row.filled == [0, 1]:
            return False
        if body.header and sorted(row.names) == sorted(body.header.names):
            return True
        is_under_odd_row = any(r is not Role.TOTAL or body.ends_data(each, r) for each, r in above)
        set_apart = body.is_set_apart(row) or is_under_odd_row
        set_apart = set_apart or (bool(above) and self._names_figures(row))
        if not body.fits(row):
            return set_apart or len(row.filled) > 2 or row.extent > body.width
        words = [p for p in body.misplaced_words(row) if not is_stand_in(row.cells[p])]
        if set_apart:
            is_odd = words or body.lacks(row) or body.shares_a_name(row)
            return bool(is_odd or body.fills_spare_columns(row) or self._follows_title(above))
        # With no gap above, this could be one bad row, which `max_rejects` is there to allow.
        is_distinct = len(set(row.names)) == len(row.names)
        may_be_bad = bool(self._sample.options.max_rejects) and not body.shares_a_name(row)
        over_values = len(words) == len(body.typed) > 1 or len(words) > 2
        return (over_values or body.fills_spare_columns(row) > 1) and is_distinct and not may_be_bad

    def _names_figures(self, row: Row) -> bool:
        """Whether it has a name such as `Units`, and not a remark, in a column of values."""
        words = (row.cells[position] for position in self._body.misplaced_words(row))
        return self._body.shares_a_name(row) or any(is_usual_name(w) or w.istitle() for w in words)

    def is_header(self, row: Row, above: OddRows, below: Row) -> bool:
        """Decides about a row that may be a header."""
        body = self._body
        if below.is_lone or len(below.cells) != len(row.cells):
            return False
        if names_values(row, [below]) or body.shares_a_name(row):
            return True
        if self._follows_title(above) and below.filled == row.filled:
            return True
        if self.may_have_names(row) and self.has_names(row, [below]):
            return True
        is_prose = body.header is not None and row.is_prose(body.header)
        same_shape = below.filled == row.filled and not (is_prose or body.is_set_apart(below))
        is_note = body.role(row, True) is Role.NOTE and row.label.endswith(":")
        return same_shape and row.after_blank and body.is_misshapen(below) and not is_note

    def may_have_names(self, row: Row, is_under_title: bool = False) -> bool:
        """In a table of only text, any row after a blank line or a title may be a header."""
        body = self._body
        is_text = not body.typed and body.width > 1 and not self._sample.selection.has_end
        return is_text and (is_under_title or body.is_set_apart(row))

    def has_names(self, row: Row, later: list[Row], after_wide_gap: bool = False) -> bool:
        """`later` are the next rows, of which there is at least one."""
        body, below = self._body, later[0]
        if not body.header or len(below.cells) != len(row.cells):
            return False
        if below.is_lone or has_data_values(row):
            return False
        # Where blank lines keep coming between groups of rows, some row has a weak sign by chance.
        needed = 1 / 3 if self.gaps_are_unusual else 2 / 3
        self._gaps_seen += 1
        above, is_full = body.others(row), row.filled == body.header.filled
        is_far_apart = after_wide_gap and not self._has_wide_gaps and not below.after_blank
        self._has_wide_gaps |= after_wide_gap
        if is_far_apart and is_full and len(above) > 1 and not continues_table(row, above + later):
            return True
        return share_of_names(row, body.header, above, later) >= needed

    def _follows_title(self, above: OddRows) -> bool:
        """In a table of only text, a blank line and a title are a sign of another table."""
        has_title = any(row.is_lone and self._body.is_set_apart(row) for row, _ in above)
        return has_title and not self._body.typed

    def add(self, header: Row, above: OddRows) -> None:
        """The previous table ends above the titles and notes that lead up to this header."""
        first = header
        for row, role in reversed(above):
            if role not in (Role.COMMENT, Role.NOTE, Role.ODD):
                break
            first = row
        self._tables[-1].last = first.line - 1 - first.after_blank
        self._tables.append(_TableLines(header.line, header))

    def refusal(self, last_line: int) -> Refused:
        """Offers the lines of each table, starting with the largest."""
        sample = self._sample

        def cells(table: _TableLines) -> float:
            width = len(table.header.filled) if table.header else self._body.width
            return (min(table.last, last_line) - table.first) * width

        choices = [
            f"To load the table at {sample.unit} {table.first}, "
            f"set `lines` to {sample.selection.spell(table.first, table.last)}"
            for table in sorted(self._tables[:_MOST_LISTED], key=cells, reverse=True)
        ]
        headers = [table.header for table in self._tables if table.header]
        second = self._tables[1].header
        assert second
        hint = "\n".join([*choices, IF_IT_IS_DATA])
        return sample.refusal(second, "another table starts here", hint, headers)
