"""What a table's rows look like, and so what any other row among them may be."""

import re
from collections import Counter
from enum import Enum, auto
from functools import cached_property

from headrace.sources.layout.labels import (
    TotalLabel,
    has_total_word,
    is_count_label,
    is_subtotal,
    is_total_of_nothing,
    names_a_measure,
    stated_counts,
    total_label,
)
from headrace.sources.layout.note_wording import (
    NOTE_MARK,
    NOTE_OR_VALUE,
    NOTE_START,
    SENTENCE,
    is_row_count,
)
from headrace.sources.layout.rows import VALUE_KINDS, CellKind, Row, is_phrase, usual_kind

_ROWS_COMPARED = 12
_STATISTIC = r"(?i)m(?:in|ax)\.?|std?\.? ?dev\w*|standard deviation"
_DIGIT = re.compile(r"\d")
VALUE_STARTS = "0123456789-+.$"


class Role(Enum):
    DATA = auto()
    REPEATED_HEADER = auto()
    COMMENT = auto()  # It starts as one does, and `doubts` tells whether it is one.
    TOTAL = auto()  # It has the label of a total, which its figures may or may not bear out.
    NOTE = auto()  # A footnote, provided that no data follows it and `doubts` has none.
    ODD = auto()  # Unlike the data, but not plainly anything else.


class TableBody:
    """Learns from the first rows under the header."""

    def __init__(
        self, header: Row | None, rows: list[Row], width: int, null_values: list[str] | None
    ) -> None:
        self.header, self.width = header, width
        self.null_values = null_values or []
        # Some programs put a blank line after every row, and then a blank line means nothing.
        self.gaps_matter = len(rows) < 3 or not all(row.after_blank for row in rows[1:3])
        self._rows: list[Row] = []
        labelled: list[Row] = []
        for row in rows[: 3 * _ROWS_COMPARED]:
            if self._rows and self.is_set_apart(row) and self._may_end_data(row):
                break
            if labelled and not row.has_values and self._may_close_figures(labelled[-1]):
                continue  # The words of a footer must not outvote the figures of a short table.
            if (width == 1 or not row.is_lone) and (not row.is_comment or row.is_record_of(width)):
                (labelled if total_label(row) else self._rows).append(row)
        del self._rows[:-_ROWS_COMPARED]  # The first ones may be more of the header.
        self.has_hashes = any(r.label.startswith("#") and not r.is_comment for r in self._rows)
        self._labelled = labelled
        # A table may have these and yet end in no total.
        self.subtotals = [row for row in labelled if self._may_be_subtotal(row, labelled)]

    def _may_be_subtotal(self, row: Row, labelled: list[Row]) -> bool:
        is_only_total = len(labelled) == 1 and total_label(row) is TotalLabel.CERTAIN
        has_figures = is_only_total and self.numeric
        return bool(has_figures or self.lacks(row) or is_subtotal(row))

    def _may_close_figures(self, row: Row) -> bool:
        is_total = total_label(row) is TotalLabel.CERTAIN and bool(self._rows)
        return is_total and all(each.has_values for each in (row, *self._rows))

    def _may_end_data(self, row: Row) -> bool:
        is_new_shape = len(self._rows) > 2 and all(row.filled != r.filled for r in self._rows)
        return row.is_lone or not row.has_values or is_new_shape

    def others(self, row: Row) -> list[Row]:
        """The rows of data that `row` is compared with."""
        return [other for other in self._rows if other.names != row.names]

    @cached_property
    def has_only_totals(self) -> bool:
        """Whether no row is data, as on a day without sales, so that the columns have no types."""
        return all(not r.has_values and (r.is_rule or r.is_units) for r in self._rows) and all(
            total_label(row) is TotalLabel.CERTAIN or is_total_of_nothing(row)
            for row in self._labelled
        )

    @cached_property
    def typed(self) -> dict[int, CellKind]:
        """The columns of numbers, dates or booleans, by position."""
        kinds = (usual_kind(self._rows, position) for position in range(self.width))
        return {position: kind for position, kind in enumerate(kinds) if kind in VALUE_KINDS}

    @cached_property
    def numeric(self) -> list[int]:
        """The positions of the columns of numbers."""
        return [position for position, kind in self.typed.items() if kind is CellKind.NUMBER]

    def is_set_apart(self, row: Row) -> bool:
        return row.after_blank and self.gaps_matter

    def fits(self, row: Row) -> bool:
        return row.extent <= self.width and len(row.cells) >= self._named

    @cached_property
    def _named(self) -> int:
        return self.header.extent if self.header else self.width

    def misplaced_words(self, row: Row) -> list[int]:
        """The columns of values in which `row` has a word."""
        return [
            position
            for position in self.typed
            if row.kind(position) is CellKind.WORD
            and row.cells[position].strip() not in self.null_values
        ]

    def breaks_types(self, row: Row) -> bool:
        """Whether a column of values has a word in `row`, or a value of another kind."""
        return bool(self.misplaced_words(row)) or any(
            row.kind(position) in VALUE_KINDS and row.kind(position) is not kind
            for position, kind in self.typed.items()
        )

    def lacks(self, row: Row) -> list[int]:
        """The columns that the other rows all fill, and `row` does not."""
        if len(row.filled) == self.width:
            return []
        others = [set(other.filled) for other in self.others(row)]
        return sorted(set.intersection(*others) - set(row.filled)) if others else []

    def fills_spare_columns(self, row: Row) -> int:
        """How many cells it has in columns that have neither a name nor, so far, a value."""
        return len(self.spare_columns.intersection(row.filled))

    @cached_property
    def spare_columns(self) -> set[int]:
        if not self.header or self.header.extent == len(self.header.filled) == self.width:
            return set()
        return set(range(self.width)).difference(*(r.filled for r in (self.header, *self._rows)))

    def lacks_digits(self, row: Row) -> bool:
        """Whether it has none in a column of codes, where the other rows all have some."""
        others = self.others(row)
        return len(others) > 1 and any(
            position not in self.typed
            and not _DIGIT.search(row.cells[position])
            and all(position in o.filled and _DIGIT.search(o.cells[position]) for o in others)
            for position in row.filled
        )

    def is_misshapen(self, row: Row) -> bool:
        return bool(not self.fits(row) or self.misplaced_words(row) or self.lacks(row))

    def shares_a_name(self, row: Row) -> bool:
        return self.header is not None and not set(self.header.names).isdisjoint(row.names)

    def ends_data(self, row: Row, role: Role) -> bool:
        """Whether it sets the next rows apart. A company called Total Wine ends nothing."""
        if (
            role is Role.TOTAL
            and total_label(row) is TotalLabel.POSSIBLE
            and not names_a_measure(row)
        ):
            return self.is_set_apart(row) or self.is_misshapen(row)
        return self.is_set_apart(row) or role in (Role.TOTAL, Role.NOTE)

    def may_be_a_value(self, note: Row) -> bool:
        """Whether a footer's text, such as `Page 2,`, has the place and the form of a value."""
        is_in_place = note.filled[0] == 0 and self.fits(note) and not self.misplaced_words(note)
        return is_in_place and re.fullmatch(NOTE_OR_VALUE, note.label) is not None

    def role(self, row: Row, set_apart: bool) -> Role:
        """What `row` is, where `set_apart` says that a blank line or a total ended the data."""
        if self.header and row.names == self.header.names and (self.width > 1 or self.typed):
            return Role.REPEATED_HEADER
        if self._is_comment(row):
            return Role.COMMENT
        if self.width == 1:
            is_note = re.match(NOTE_START, row.label) and (set_apart or self.typed)
            if is_row_count(row.label) and not any(is_row_count(r.label) for r in self.others(row)):
                return Role.NOTE
            return Role.NOTE if is_note else Role.DATA
        if row.is_lone or (self.header and row.is_prose(self.header) and self.is_misshapen(row)):
            return self._role_of_text(row, set_apart)
        if set_apart and self.numeric and re.fullmatch(_STATISTIC, row.label):
            return Role.ODD
        if total_label(row) or self._is_unlabelled_figures(row):
            return Role.TOTAL
        if row.is_rule:
            return Role.ODD if self.fits(row) and not self.typed else Role.NOTE
        if set_apart and self._is_numbered_note(row):
            return Role.NOTE
        if row.kind(row.filled[0]) is not CellKind.WORD:
            return Role.ODD if set_apart and self._has_another_shape(row) else Role.DATA
        return self._role_of_labelled(row, set_apart)

    def _is_numbered_note(self, row: Row) -> bool:
        """Whether it is a footnote's mark and its text, as `1.,Less tax` is, in a wider table."""
        is_pair = row.filled == [0, 1] and row.kind(1) is CellKind.WORD and " " in row.names[1]
        is_marked = is_pair and re.fullmatch(NOTE_MARK, row.label) is not None
        return is_marked and (not self.fits(row) or bool(self.lacks(row)))

    def _has_another_shape(self, row: Row) -> bool:
        """Whether it both lacks cells and has others out of place, as a dated balance does."""
        is_out_of_place = self.misplaced_words(row) or self.fills_spare_columns(row)
        return not self.fits(row) or bool(is_out_of_place and self.lacks(row))

    def _role_of_labelled(self, row: Row, set_apart: bool) -> Role:
        """The role of a row of several cells that starts with text, as `Balance,,90.00` does."""
        misplaced, is_incomplete = self.misplaced_words(row), self.lacks(row) or not self.fits(row)
        is_pair = len(row.filled) == 2 or not row.has_values
        has_phrase = is_phrase(row.label)
        may_be_note = is_pair and (is_incomplete or misplaced or (self.typed and set_apart))
        if may_be_note and (row.label.endswith(":") or re.match(NOTE_START, row.label)):
            # `Copyright fees,,30` starts as a footnote does, but has an amount as data does.
            is_like_data = self._has_figure(row) and self.fits(row) and not misplaced
            if not is_like_data or row.label.endswith(":"):
                return Role.NOTE
            return Role.ODD if set_apart else Role.DATA
        is_out_of_place = row.filled[0] in misplaced and (is_incomplete or (is_pair and has_phrase))
        if is_out_of_place and is_pair and set_apart:
            return Role.NOTE
        if (is_out_of_place or (misplaced and is_incomplete)) and (set_apart or has_phrase):
            return Role.ODD
        if row.filled[0] in misplaced and (set_apart or self._has_date_among_words(row)):
            return Role.ODD
        return Role.ODD if set_apart and not self.fits(row) else Role.DATA

    def _has_figure(self, row: Row) -> bool:
        return any(row.kind(position) is CellKind.NUMBER for position in self.numeric)

    def _has_date_among_words(self, row: Row) -> bool:
        return any(
            row.kind(position) is CellKind.TEMPORAL
            and usual_kind(self._rows, position) is CellKind.WORD
            for position in row.filled
        )

    def _is_comment(self, row: Row) -> bool:
        if not row.is_comment or self.has_hashes or row.kind(0) is CellKind.MISSING:
            return row.label == "#" and not self.fits(row)
        if self.width == 1:
            return bool(self.typed)
        has_values = any(row.kind(position) is kind for position, kind in self.typed.items())
        is_prose = self.header is not None and row.is_prose(self.header)
        is_unlike_data = not has_values or row.filled[0] in self.typed
        return not self.fits(row) or is_prose or (is_unlike_data and " " in row.label)

    def _role_of_text(self, row: Row, set_apart: bool) -> Role:
        """The role of a row that holds one piece of text."""
        text = ",".join(row.cells[position] for position in row.filled).strip()
        if row.kind(first := row.filled[0]) in VALUE_KINDS:
            is_stamp = row.kind(first) is CellKind.TEMPORAL is not self.typed.get(first)
            if is_stamp and set_apart and self.lacks(row):
                return Role.NOTE
            return Role.TOTAL if self._is_unlabelled_figures(row) else Role.DATA
        if re.match(NOTE_START, text) and (row.kind(0) is not CellKind.MISSING or row.is_rule):
            return Role.NOTE
        is_total = total_label(row) is TotalLabel.CERTAIN and self.fits(row)
        is_footer = set_apart and bool(self.misplaced_words(row))
        is_under_figures = bool(self.numeric and self.lacks(row)) and not is_footer
        if is_total and (is_under_figures or self.has_only_totals):
            return Role.TOTAL
        if row.kind(row.filled[0]) is CellKind.MISSING:
            is_end_mark = not self.fits(row) and not any(map(str.isalnum, text))
            return Role.NOTE if is_end_mark else Role.DATA
        words, misplaced = len(text.split()), bool(self.misplaced_words(row))
        is_sentence = bool(re.search(SENTENCE, text))
        if not self.fits(row) or misplaced:
            if set_apart or is_sentence or (misplaced and is_phrase(text)):
                return Role.NOTE
            return Role.ODD if self.fits(row) and self.width > 2 else Role.DATA
        if not self.lacks(row):
            return Role.DATA
        if set_apart and is_sentence:
            return Role.NOTE
        return (
            Role.ODD if is_sentence or (set_apart and (words > 2 or not self.typed)) else Role.DATA
        )

    def _is_unlabelled_figures(self, row: Row) -> bool:
        """Whether it has numbers, no words and an empty first column, as a row of sums may."""
        return (
            row.filled[0] > 0
            and CellKind.NUMBER in row.kinds
            and CellKind.WORD not in row.kinds
            and any(position < row.filled[0] for position in self.lacks(row))
        )

    def is_surely_data(self, cells: list[str]) -> bool:
        """A quick test that settles most rows, which counts with thousands of small files."""
        if self.gauge is None or len(cells) != self.width or not cells[0]:
            return False
        if is_count_label(cells[0]):
            return False
        if not cells[-1] and not self._lacks_only_optional_cells(cells):
            return False
        labels = (cell for cell in cells[:4] if not cell[-1:].isdigit() or cell[:1].isalpha())
        starts_as_value = cells[self.gauge][:1].isdigit() and cells[self.gauge][-1].isdigit()
        return starts_as_value and cells[0][-1] != ":" and not any(map(has_total_word, labels))

    def _lacks_only_optional_cells(self, cells: list[str]) -> bool:
        is_pair = len(cells) - cells.count("") <= 2
        return not is_pair and all(cells[position] for position in self.required)

    @cached_property
    def required(self) -> list[int]:
        """The columns that at most one row leaves empty, for that one may not be data."""
        filled = Counter(position for row in self._rows for position in row.filled)
        return [p for p in range(self.width) if filled[p] >= len(self._rows) - 1]

    def may_be_trailer(self, row: Row) -> bool:
        """Whether it may state the number of rows, under a label that the data does not use."""
        return bool(stated_counts(row)) and all(row.label != r.label for r in self.others(row))

    def may_be_extra(self, row: Row) -> bool:
        """Whether a row at the start or end of a block calls for a look at the whole file."""
        if not row.filled:
            return False
        if self.may_be_trailer(row):
            return True
        no_values = bool(self.typed) and not row.has_values and not row.is_lone
        is_part_of_header = row.is_units or (self.width == 1 and row.is_rule)
        return no_values or is_part_of_header or self.role(row, True) is not Role.DATA

    @cached_property
    def gauge(self) -> int | None:
        """The first column whose values can be told from words by their first byte."""
        for position in range(self.width):
            if usual_kind(self._rows, position) not in VALUE_KINDS:
                continue
            cells = [row.cells[position] for row in self._rows if position in row.filled]
            if sum(cell[0] in VALUE_STARTS for cell in cells) * 2 >= len(cells):
                return position
        return None
