"""Find the subtotals that prove one another.

One row with a subtotal's shape may be data, and may be a sum by chance. But if every row of that
shape sums its group, they are all subtotals, even those whose group is one row or sums to zero.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from headrace.arrays import Mask, Numbers
from headrace.sources.layout.blocks import Block
from headrace.sources.layout.body import Role, TableBody
from headrace.sources.layout.labels import total_label
from headrace.sources.layout.rows import Row
from headrace.sources.layout.summary_rows import Shape, find_group_rows, find_labelled_rows
from headrace.sources.layout.sums import FLOAT_ERROR, MOST_LEVELS, read_figures

_ROUNDING = 0.02  # A sum of unrounded amounts may be this far from that of the rounded ones.
_BEYOND_CHANCE = 100  # A single whole number below this is too easily a sum by chance.
_MOST_NESTED = 100  # How many totals of totals back the groups of a larger one may start.


class Subtotals(NamedTuple):
    rows: list[Row]  # With the grand total, if there is one.
    last_line: int  # They count every other row down to here, which shows that it is data.


def find_subtotals(body: TableBody, blocks: Iterable[Block], shape: Shape) -> Subtotals | None:
    """Reads no further than the first row of that shape that is no sum."""
    rows: list[Row] = []
    groups: _Groups | None = None
    last: tuple[Row, Numbers] | None = None
    for block in blocks:
        figures = read_figures(body, block)
        has_figures = ~np.isnan(figures).all(axis=(1, 2))
        if not has_figures.any():
            continue
        is_marked = shape(body, block.columns)[has_figures]
        figures, records = np.nan_to_num(figures[has_figures]), block.fitting[has_figures]
        added = _Groups.of(figures, is_marked)
        groups = groups.followed_by(added) if groups else added
        if not groups.may_add_up():
            return None
        rows += map(block.row, records[is_marked].tolist())
        last = block.row(int(records[-1])), figures[-1]
    if not rows or not groups or not last:
        return None
    if shape is find_group_rows and all(map(total_label, rows)):
        return None  # Such a label may be a company's name, so it has a stricter test.

    # A grand total often has another shape than the subtotals.
    closing, figures = last
    if closing.line > rows[-1].line and body.role(closing, True) is Role.TOTAL:
        data = groups.sums.sum(axis=0) - figures
        if (_is_near(figures, data) & (figures != 0)).any():
            groups, rows = groups.closed_by(figures), [*rows, closing]
        elif len(rows) == 1 and (_is_near(figures, data + groups.totals[0]) & (figures != 0)).any():
            return None  # The total counts that row, so it is data.
    if shape is find_group_rows and len(rows) == 1 and groups.sizes.all():
        return None  # A report would have such a row for its other groups too.
    if _are_proven(groups, shape is find_labelled_rows):
        return Subtotals(rows, rows[-1].line)
    if not groups.sizes[0] and _are_proven(groups.upside_down(), shape is find_labelled_rows):
        return Subtotals(rows, closing.line)
    return None


class _Groups(NamedTuple):
    """The would-be totals, and the groups of data above each of them and under the last.

    The figures of each are by column and decimal mark.
    """

    totals: Numbers
    sums: Numbers
    terms: Numbers  # How many of the figures that were summed are not zero.
    sizes: Numbers  # How many rows each group has.

    @staticmethod
    def of(figures: Numbers, is_total: Mask) -> "_Groups":
        # An added row of zeros spares `reduceat` the empty groups, which it cannot sum.
        data = np.concatenate([figures, np.zeros_like(figures[:1])])
        ends = np.flatnonzero(is_total)
        data[ends] = 0
        starts = np.append(0, ends + 1)
        return _Groups(
            figures[ends],
            np.add.reduceat(data, starts),
            np.add.reduceat(data != 0, starts, dtype=int),
            np.append(ends, len(figures)) - starts,
        )

    def followed_by(self, later: "_Groups") -> "_Groups":
        """The group under our last total goes on down to the first of the `later` ones."""
        joined = (
            np.concatenate([ours[:-1], ours[-1:] + theirs[:1], theirs[1:]])
            for ours, theirs in zip(self[1:], later[1:], strict=True)
        )
        return _Groups(np.concatenate([self.totals, later.totals]), *joined)

    def closed_by(self, figures: Numbers) -> "_Groups":
        """The same, except that the last row of data, which has these figures, is a total."""
        row = figures[np.newaxis]
        taken_back = _Groups(row[:0], -row, -(row != 0).astype(int), np.array([-1]))
        return self.followed_by(taken_back).followed_by(_Groups.of(row, np.array([True])))

    def upside_down(self) -> "_Groups":
        """Totals that stand above their groups then stand under them."""
        return _Groups(*(each[::-1] for each in self))

    def sum_rows_above(self) -> Mask:
        """Whether each total is the sum of its group, or of all the data so far."""
        sums = self.sums[:-1]
        return _is_near(self.totals, sums) | _is_near(self.totals, sums.cumsum(axis=0))

    def may_add_up(self) -> bool:
        """Whether the rows so far allow it, with the totals under their groups or above them."""
        if len(self.totals) > MOST_LEVELS * (np.count_nonzero(self.sizes) + 1):
            return False
        # A column of zeros always adds up, and must not keep a clean file being read.
        counts = self.totals.any(axis=0) | ~self.totals.any()
        if (self.sum_rows_above()[self.sizes[:-1] > 0].all(axis=0) & counts).any():
            return True
        sum_rows_below = _is_near(self.totals[:-1], self.sums[1:-1])[self.sizes[1:-1] > 0]
        return not self.sizes[0] and bool((sum_rows_below.all(axis=0) & counts).any())


def _are_proven(groups: _Groups, have_labels: bool) -> bool:
    """Whether some column has a sum in every total, and chance is too unlikely a cause."""
    totals, sums_group = groups.totals, _is_near(groups.totals, groups.sums[:-1])
    sums_all = _is_near(totals, groups.sums.sum(axis=0))
    is_sum, running = groups.sum_rows_above(), groups.sums.cumsum(axis=0)
    # A total that has no rows of its own sums the groups since an earlier one of that sort.
    outer = np.flatnonzero(groups.sizes[:-1] == 0)
    for number, index in enumerate(outer):
        since = running[index] - running[outer[max(number - _MOST_NESTED, 0) : number]]
        is_sum[index] |= sums_all[index] | _is_near(totals[index], since).any(axis=0)
    always_sums = is_sum.all(axis=0)
    if have_labels and _may_label_data(groups, sums_group, always_sums):
        return False

    # It takes two real sums, or one of many digits.
    terms = np.where(sums_group, groups.terms[:-1], sums_all * groups.terms.sum(axis=0))
    is_telling = (np.abs(totals) >= _BEYOND_CHANCE) | (totals != np.round(totals))
    evidence = ((terms > 1) * (1 + is_telling) * always_sums).sum(axis=(0, 1))
    # Repeating a group's only figure is a sign only if it happens with different figures.
    is_new = (np.diff(totals, axis=0, prepend=np.nan) != 0) & ((totals != 0) | have_labels)
    # Data repeats an order's number or a year too, but then its other figures differ.
    all_repeat = have_labels or (always_sums | ~totals.any(axis=0)).any(axis=1).all()
    repeats = (is_new.sum(axis=0) * always_sums).max() if all_repeat else 0
    return bool(evidence.max() > 1 or repeats > 1)


def _may_label_data(groups: _Groups, sums_group: Mask, always_sums: Mask) -> bool:
    """Whether the word for a total may name a company, or a category beside a key.

    A single group is too little to rule out a company. A key, such as the year in
    `Total,2020,11`, is the same as in the rows of its group.
    """
    sizes = groups.sizes[:-1, np.newaxis, np.newaxis]
    subtotals = (sums_group & always_sums & (sizes > 0)).any(axis=(1, 2)).sum()
    is_key = _is_near(groups.totals * sizes, groups.sums[:-1]).all(axis=0)
    return bool(subtotals < 2 or (is_key.any(axis=1) & ~always_sums.any(axis=1)).any())


def _is_near(figures: Numbers, sums: Numbers) -> Mask:
    size = np.abs(figures)
    slack = np.fmin(_ROUNDING, size / 1000) + FLOAT_ERROR * np.fmax(size, 1)
    is_near: Mask = np.abs(figures - sums) <= slack
    return is_near
