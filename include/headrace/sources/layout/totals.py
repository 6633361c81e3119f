"""Tell which of the rows that are labelled as totals are totals."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.sources.layout.blocks import Block
from headrace.sources.layout.body import TableBody
from headrace.sources.layout.labels import (
    TotalLabel,
    has_total_word,
    is_average,
    is_in_sentence_case,
    is_subtotal,
    is_total_of_nothing,
    label_of,
    may_name_a_company,
    names_a_measure,
    subject_of,
    total_label,
)
from headrace.sources.layout.rows import CellKind, Row
from headrace.sources.layout.sums import MOST_LEVELS, ColumnSums, LabelledRow, Sums, is_category

_ROWS_BEYOND_CHANCE = 10  # No row of data happens to be the sum of so many others.
_MANY_ROWS = 50  # If so many rows all fill a column, one that does not is a sign.
_MOST_NESTED = 12  # How many totals back the rows that a total of totals covers may start.


class Total(NamedTuple):
    row: Row
    is_plain: bool  # It opens or closes the table, and its figures are the columns' sums.
    has_sums: bool  # Some of its figures are the sums of the table or of a section.
    sums_all: bool
    sums_group: bool  # They are those of the rows since the last total.
    exact_sums: int  # How many of its figures are sums, provided that all are.
    sums_many: bool  # They are the sums of too many rows for chance to explain them.


@dataclass
class Totals:
    found: list[Total] = field(default_factory=list)
    unsettled: list[Row] = field(default_factory=list)  # Neither safe to skip nor to keep.
    overcounted: Row | None = None  # A total that shows that the rows hide subtotals.
    labels: int = 0  # How many rows start with a total's label, whether or not they are totals.

    def below(self, line: int) -> "Totals":
        """Those that are left to judge once proven subtotals have settled the rows above."""
        found = [total for total in self.found if total.row.line > line]
        return Totals(found, [row for row in self.unsettled if row.line > line])


def find_totals(
    body: TableBody,
    blocks: Callable[[], Iterable[Block]],
    candidates: list[Row],
    first_rows: list[Row],
) -> Totals:
    """The totals and subtotals. The `candidates` are labelled rows that open or close the table."""
    followed: set[str] = set()
    while True:
        table = ColumnSums(body, candidates, followed)
        for block in blocks():
            table.add(block)
        totals = _Judge(body, table, candidates).all_rows()
        if maybe_data := _maybe_data(body, totals.found, first_rows):
            totals = _Judge(body, table, candidates, maybe_data).all_rows()
        # A label that was given up as a category may have turned out to mark totals.
        rows = [*(total.row for total in totals.found), *totals.unsettled]
        missed = set(filter(table.gave_up_on, map(label_of, rows))) - followed
        if not missed:
            return totals
        followed |= missed


def _maybe_data(body: TableBody, totals: list[Total], first_rows: list[Row]) -> set[int]:
    """The lines of the would-be totals that may as well be a company's, such as Total Wine's.

    Such a row needs sums and one more sign, since small figures can add up by chance.
    """
    names = {name for row in first_rows if not total_label(row) for name in row.names}
    named = [
        t
        for t in totals
        if may_name_a_company(t.row) and not (names_a_measure(t.row) or is_in_sentence_case(t.row))
    ]
    has_others = sum(t.has_sums and may_name_a_company(t.row) for t in totals) > 1

    def has_another_sign(total: Total) -> bool:
        row = total.row
        is_bare = body.is_misshapen(row) and row.kinds.count(CellKind.WORD) == 1
        is_beyond_chance = total.sums_many or (is_bare and total.exact_sums > 1)
        return has_others or is_beyond_chance or subject_of(row) in names

    def has_own_details(row: Row) -> bool:
        """Whether it fills every column, and has a word of its own, as `Total,Paris,7` does."""
        words = [
            name
            for p, name in zip(row.filled, row.names, strict=True)
            if row.kind(p) is CellKind.WORD
        ]
        is_new = (word not in names and not has_total_word(word) for word in words)
        return not body.is_misshapen(row) and any(is_new) and not is_subtotal(row)

    doubtful = [t for t in named if not (t.has_sums and has_another_sign(t))]
    doubtful += [t for t in totals if not t.has_sums and has_own_details(t.row)]
    # Without a label only sums make a total, and a later total that is off casts doubt on them.
    last_off = max((t.row.line for t in totals if not t.has_sums), default=0)
    doubtful += [t for t in totals if not total_label(t.row) and t.row.line <= last_off]
    # A label in a column of numbers or dates is no company's name.
    return {t.row.line for t in doubtful if t.row.filled[0] not in body.misplaced_words(t.row)}


class _Judge:
    """Goes down the labelled rows, and takes each total out of the sums for those below it."""

    def __init__(
        self,
        body: TableBody,
        table: ColumnSums,
        candidates: list[Row],
        maybe_data: Collection[int] = (),
    ) -> None:
        """The rows on the lines `maybe_data` are counted as data, to see what then adds up."""
        self._body, self._table, self._maybe_data = body, table, maybe_data
        self._outer = {row.line for row in candidates}
        self._repeats = Counter(label_of(each.row).casefold() for each in table.labelled)
        self._last_lines = {label_of(row).casefold(): row.line for row, *_ in table.labelled}
        self._totals: list[Total] = []
        self._ends = [table.nothing]  # The sums of all rows down to the start and to each total.
        self._taken_out = [table.nothing]  # The sums of the totals among those rows.

    def all_rows(self) -> Totals:
        others: list[Row] = []
        in_doubt: list[Row] = []
        for labelled in self._table.labelled:
            row, above, *_ = labelled
            own = self._table.sums_of(row) if self._body.fits(row) else self._table.nothing
            if row.line in self._maybe_data:
                in_doubt.append(row)
            elif total := self._as_total(labelled, own):
                # The rows in doubt that it counts are data.
                if total.sums_all:
                    in_doubt.clear()
                elif total.sums_group and self._totals:
                    in_doubt = [each for each in in_doubt if each.line < self._totals[-1].row.line]
                self._totals.append(total)
                self._ends.append(above.plus(own))
                self._taken_out.append(self._taken_out[-1].plus(own))
            elif row.line not in self._outer or self._recurs(row):
                others.append(row)
        inner = [total.row for total in self._totals if total.row.line not in self._outer]
        labels = {label_of(row) for row in inner}
        like_companies = any(map(may_name_a_company, inner))
        unsettled = [
            row
            for row in others
            if inner
            and self._has_figures(row)
            and (like_companies or not may_name_a_company(row))
            and (label_of(row) in labels or row.label == label_of(row) or not self._recurs(row))
        ]
        labelled_rows = (row for row, *_ in self._table.labelled if total_label(row))
        return Totals(
            self._totals,
            sorted([*in_doubt, *unsettled], key=lambda row: row.line),
            overcounted=self._overcounted(),
            labels=sum(row.label == label_of(row) for row in labelled_rows),
        )

    def _as_total(self, labelled: LabelledRow, own: Sums) -> Total | None:
        body, table, totals, (row, above, *_) = self._body, self._table, self._totals, labelled
        whole = (above if above.rows else table.sums.plus(own, -1)).plus(self._taken_out[-1], -1)
        group = above.plus(self._ends[-1], -1)
        label, misshapen = total_label(row), body.is_misshapen(row)
        is_evident = label is TotalLabel.CERTAIN or (label is not None and misshapen)
        fewest_rows = 1 if is_evident else 2
        sums_all = whole.rows >= fewest_rows and table.adds_up(row, whole)
        sums_all = sums_all or (body.has_only_totals and is_total_of_nothing(row))
        sums_group = group.rows >= fewest_rows and table.adds_up(row, group)
        exact_sums = self._exact_sums(labelled) if label else 0
        # Counts of distinct people, such as an ad's reach, do not add up beside those that do.
        sums_some = label is None and whole.rows > 2 and table.count_sums(row, whole) > 1
        has_sums = sums_all or sums_group or sums_some or exact_sums > 0
        is_outer = row.line in self._outer

        if self._recurs(row):
            # A category has a key beside it, such as a year, and that is not a sum.
            has_key = row.kinds.count(CellKind.WORD) > 1 or CellKind.TEMPORAL in row.kinds
            sums_section = exact_sums >= (2 if may_name_a_company(row) else 1) and not has_key
            is_last = is_outer and self._last_lines[label_of(row).casefold()] == row.line
            is_total = (sums_all and is_last) or sums_section
        elif is_outer:
            follows_total = bool(totals) and 0 < row.line - totals[-1].row.line < 3
            is_apart = follows_total or bool(
                label and body.is_set_apart(row) and not subject_of(row)
            )
            looks_like_one = (is_evident or is_apart) and (self._has_figures(row) or misshapen)
            is_total = sums_all or sums_group or sums_some or looks_like_one or exact_sums > 1
        else:
            is_misplaced = is_evident and bool(body.misplaced_words(row))
            sums_rows = sums_group or exact_sums > 0
            is_total = sums_rows or is_misplaced or is_subtotal(row) or self._stands_out(labelled)
        if not is_total:
            return None
        summed = [sums for sums in (whole, group) if sums.rows >= _ROWS_BEYOND_CHANCE]
        sums_many = any(table.count_sums(row, sums) for sums in summed)
        return Total(
            row,
            is_plain=is_evident and sums_all and is_outer and self._is_no_name(row, sums_many),
            has_sums=has_sums,
            sums_all=sums_all,
            sums_group=sums_group,
            exact_sums=exact_sums,
            sums_many=sums_many,
        )

    def _overcounted(self) -> Row | None:
        """An outer total that is a half or a third of the data, as in a compact pivot table.

        Each level of subtotals that passes for data adds the whole to the sums once more.
        """
        if any(total.sums_all for total in self._totals):
            return None
        data = self._table.sums.plus(self._taken_out[-1], -1)
        levels = range(2, min(data.rows, MOST_LEVELS) + 1)
        shares = [Sums(data.rows, data.figures / level) for level in levels]
        for row in (total.row for total in self._totals if not total.has_sums):
            may_sum_all = row.line in self._outer and not is_average(row)
            if may_sum_all and any(self._table.adds_up(row, share) for share in shares):
                return row
        return None

    def _is_no_name(self, row: Row, sums_many: bool) -> bool:
        """Whether its label cannot be that of a row of data, as `Total Wine` can."""
        if total_label(row) is TotalLabel.CERTAIN or names_a_measure(row):
            return True
        return bool(self._body.misplaced_words(row)) or (sums_many and not may_name_a_company(row))

    def _stands_out(self, labelled: LabelledRow) -> bool:
        """Whether a row among the data has a total's shape, although it does not add up."""
        row, previous, table = labelled.row, labelled.previous, self._table
        if not self._has_figures(row) or not table.lacks_cells(row):
            return False
        above = previous.names if previous else []
        if row.label != label_of(row) and (may_name_a_company(row) or row.names[0] not in above):
            return False  # It has a key, such as an id, where a subtotal repeats its group's.
        if subject_of(row) in above or names_a_measure(row):
            return True
        # Any product may lack a cell, so a name such as Total Care also needs a total's size.
        return table.sums.rows > _MANY_ROWS and table.exceeds_the_data(row)

    def _exact_sums(self, labelled: LabelledRow) -> int:
        """How many of its figures sum the data since a heading, a total or the table's start."""
        data_above = labelled.above.plus(self._taken_out[-1], -1)
        for start in reversed([self._ends[0], *self._ends[-_MOST_NESTED:], *labelled.sections]):
            passed = bisect_left(self._ends, start.rows + 1, key=lambda end: end.rows) - 1
            section = data_above.plus(start.plus(self._taken_out[passed], -1), -1)
            if section.rows > 1 and (count := self._table.exact_sums(labelled.row, section)):
                return count
        return 0

    def _recurs(self, row: Row) -> bool:
        return self._repeats[label_of(row).casefold()] > 1 and is_category(self._body, row)

    def _has_figures(self, row: Row) -> bool:
        if self._body.has_only_totals:
            return CellKind.NUMBER in row.kinds
        return any(row.kind(position) is CellKind.NUMBER for position in self._table.positions)
