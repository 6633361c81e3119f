"""The sums of a table's columns, against which rows that are labelled as totals are checked."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace import arrays
from headrace.arrays import Mask, Numbers
from headrace.sources.layout.blocks import Block
from headrace.sources.layout.body import TableBody
from headrace.sources.layout.label_search import is_filled, label_columns
from headrace.sources.layout.labels import TOTAL_WORDS, is_average, label_of, total_label
from headrace.sources.layout.rows import CellKind, Row

_MARKS = ".,"  # The decimal mark is not known yet, so every sum is made under both.
FLOAT_ERROR = 1e-11  # Of a sum, as a share of it.
MOST_LEVELS = 4  # How deep the groups of a report may be nested.
_MOST_COLUMNS = 40
_ENOUGH_REPEATS = 3  # A category is followed no further once it has recurred this often.
_MOST_SECTIONS = 12  # How many headings back the rows that a total covers may start.


class Sums(NamedTuple):
    rows: int
    figures: Numbers  # By column and decimal mark.

    def plus(self, other: "Sums", times: int = 1) -> "Sums":
        return Sums(self.rows + times * other.rows, self.figures + times * other.figures)


class LabelledRow(NamedTuple):
    row: Row
    above: Sums  # Of all the rows above it.
    sections: list[Sums]  # Of the rows above each of the last few headings and blank lines.
    previous: Row | None  # The row above it, if that is in the same block.


def is_category(body: TableBody, row: Row) -> bool:
    """Whether a label that recurs is a value of its column, as "Total" is beside two sexes."""
    if "sub" in label_of(row).casefold() or not body.fits(row) or body.misplaced_words(row):
        return False
    return row.label != label_of(row) or not body.lacks(row)


def has_total_labels(body: TableBody, block: Block) -> bool:
    """A quick look, which spares a table that has no such labels the reading of its figures."""
    return bool(body.numeric) and any(
        arrays.to_mask(pc.match_substring_regex(block.columns[position], TOTAL_WORDS)).any()
        for position in label_columns(body)
    )


class ColumnSums:
    """The running sums of a table's columns of numbers."""

    def __init__(self, body: TableBody, candidates: list[Row], followed: Collection[str]) -> None:
        """The labels in `followed` are known to be no categories, however often they recur."""
        self.positions = body.numeric[:_MOST_COLUMNS]
        self.sums = self.nothing = Sums(0, np.zeros((len(self.positions), len(_MARKS))))
        self.labelled: list[LabelledRow] = []
        self.always_filled = set(body.required)  # The columns that no unlabelled row leaves empty.
        self._sections = [self.nothing]
        self._followed = followed
        self._lowest = np.full_like(self.sums.figures, np.inf)
        self._highest = -self._lowest
        self._terms = np.zeros(self._lowest.shape, int)  # How many figures are not zero.
        self._body = body
        self._categories: Counter[str] = Counter()
        self._waiting = sorted(candidates, key=lambda row: row.line)
        self._label_columns = {0, *label_columns(body)} | {
            position
            for row in (*candidates, *body.subtotals)
            for position in row.filled[:4]
            if row.kind(position) is CellKind.WORD and position < body.width
        }

    def add(self, block: Block) -> None:
        figures = read_figures(self._body, block)
        running = np.zeros((len(figures) + 1, *figures.shape[1:]))
        np.cumsum(np.nan_to_num(figures), axis=0, out=running[1:])
        records = self._labelled_records(block)
        headings = np.flatnonzero(np.isnan(figures).all(axis=(1, 2)))
        starts = np.union1d(
            headings + 1, block.fitting.searchsorted([*block.misfits, *block.blanks])
        )

        def sums_above(index: int) -> Sums:
            return self.sums.plus(Sums(index, running[index]))

        def sections_above(index: int) -> list[Sums]:
            nearest = starts[: starts.searchsorted(index, "right")][-_MOST_SECTIONS:].tolist()
            return [*self._sections, *map(sums_above, nearest)][-_MOST_SECTIONS:]

        for record in records:
            index = int(block.fitting.searchsorted(record))
            previous = block.row(int(block.fitting[index - 1])) if index else None
            self.labelled.append(
                LabelledRow(block.row(record), sums_above(index), sections_above(index), previous)
            )
        self._sections = sections_above(len(figures))
        self.sums = self.sums.plus(Sums(len(figures), running[-1]))
        is_data = ~np.isin(block.fitting, records)
        data = figures[is_data]
        self.always_filled = {
            p for p in self.always_filled if is_filled(block.columns[p])[is_data].all()
        }
        self._terms += np.count_nonzero(np.nan_to_num(data), axis=0)
        self._lowest = np.fmin(self._lowest, np.fmin.reduce(data, initial=np.inf))
        self._highest = np.fmax(self._highest, np.fmax.reduce(data, initial=-np.inf))

    def _labelled_records(self, block: Block) -> list[int]:
        found: set[int] = set()
        # A label stands further right if the first cell is empty, as on an invoice.
        further = label_columns(self._body, 4) if block.columns[0].null_count else []
        for position in self._label_columns.union(further):
            cells = block.columns[position]
            labelled = arrays.to_mask(pc.match_substring_regex(cells, TOTAL_WORDS))
            labels = cells.filter(arrays.from_numpy(labelled)).to_pylist()
            for record, label in zip(block.fitting[labelled].tolist(), labels, strict=True):
                if not self.gave_up_on(label.strip()) and total_label(row := block.row(record)):
                    if label_of(row) not in self._followed:
                        self._categories[label.strip()] += is_category(self._body, row)
                    found.add(record)
        # The candidates may be misfits or have no label, so they are found by their lines.
        records = np.union1d(block.fitting, block.misfits).astype(int).tolist()
        while self._waiting and records and self._waiting[0].line <= block.row(records[-1]).line:
            line = self._waiting.pop(0).line
            found.add(records[bisect_left(records, line, key=lambda r: block.row(r).line)])
        return sorted(found)

    def gave_up_on(self, label: str) -> bool:
        """Whether `label` recurred as a category does, so that its later rows were passed over."""
        return self._categories[label] >= _ENOUGH_REPEATS

    def lacks_cells(self, row: Row) -> bool:
        """Whether it leaves a column empty that all the rows without a label fill."""
        return not self.always_filled.issubset(row.filled)

    def exceeds_the_data(self, row: Row) -> bool:
        """Whether a figure is larger than all in its column, as a sum of many usually is."""
        largest = np.fmax(np.abs(self._lowest), np.abs(self._highest))
        exceeds = np.abs(self._figures_of(row)) > largest
        # The wrong decimal mark makes 1.50 into 150, so the smaller reading of a column counts.
        return bool(exceeds[np.arange(len(largest)), largest.argmin(axis=1)].any())

    def sums_of(self, row: Row) -> Sums:
        return Sums(1, np.nan_to_num(self._figures_of(row)))

    def adds_up(self, row: Row, sums: Sums) -> bool:
        """Whether some figure is its column's sum, and the others may be averages or rates."""
        figures, is_sum = self._figures_of(row), self._is_sum(row, sums)
        in_range = (self._lowest <= figures) & (figures <= self._highest)
        explained = is_sum | in_range | np.isnan(figures)
        return bool(((is_sum & (figures != 0)).any(axis=0) & explained.all(axis=0)).any())

    def exact_sums(self, row: Row, sums: Sums) -> int:
        """How many figures other than zero it has, provided that each is its column's sum."""
        figures, is_sum = self._figures_of(row), self._is_sum(row, sums)
        all_are = (is_sum | np.isnan(figures)).all(axis=0)
        return int(((is_sum & (figures != 0)).sum(axis=0) * all_are).max())

    def is_a_sum(self, cell: str) -> bool:
        """Whether it is the sum of some column, in whatever sign, or in cents."""
        figures = np.abs([_numbers(arrays.strings([cell]), mark)[0] for mark in _MARKS])
        sums = np.abs(self.sums.figures)
        slack = np.array([_rounding(cell, mark) for mark in _MARKS]) + FLOAT_ERROR * figures
        return any((np.abs(sums * scale - figures) <= slack).any() for scale in (1, 100))

    def count_sums(self, row: Row, sums: Sums) -> int:
        """How many figures are their column's sum, and greater than any other in it."""
        is_greatest = self._figures_of(row) > self._highest
        return int((self._is_sum(row, sums) & is_greatest).sum(axis=0).max())

    def _is_sum(self, row: Row, sums: Sums) -> Mask:
        figures = self._figures_of(row)
        cells = [row.cells[p] if p < len(row.cells) else "" for p in self.positions]
        rounding = np.array([[_rounding(cell, mark) for mark in _MARKS] for cell in cells])
        slack = rounding.reshape(figures.shape) * min(sums.rows, 4) + FLOAT_ERROR * np.abs(figures)
        target = sums.figures
        if is_average(row):
            target = target / sums.rows
        is_sum: Mask = np.abs(figures - target) <= slack
        if not total_label(row):  # Without a label, repeating a column's only figure shows nothing.
            is_sum &= (self._terms > 1) | (figures == 0)
            # Nor does repeating a figure so vast that the others vanish beside it.
            to_extreme = np.fmin(np.abs(figures - self._highest), np.abs(figures - self._lowest))
            is_sum &= ~((FLOAT_ERROR * np.abs(figures) >= 1) & (to_extreme <= 2 * slack))
        return is_sum

    def _figures_of(self, row: Row) -> Numbers:
        cells = [row.cells[p] if row.kind(p) is CellKind.NUMBER else "" for p in self.positions]
        column = arrays.strings(cells)
        return np.stack([_numbers(column, mark) for mark in _MARKS], axis=1)


def read_figures(body: TableBody, block: Block) -> Numbers:
    """By row, column of numbers and decimal mark, with NaN where there is none."""
    positions = body.numeric[:_MOST_COLUMNS]
    figures = np.empty((len(block.fitting), len(positions), len(_MARKS)))
    for index, position in enumerate(positions):
        cells = block.columns[position]
        # A repeated header has no figures, even if its names hold digits.
        if header := body.header:
            name = arrays.text(header.cells[position])
            cells = arrays.only(cells, ~arrays.to_mask(pc.equal(cells, name)))
        figures[:, index] = np.stack([_numbers(cells, mark) for mark in _MARKS], axis=1)
    return figures


def _rounding(cell: str, mark: str) -> float:
    """How far a figure with decimals may be from the amount that it was rounded from."""
    decimals = re.search(rf"\{mark}(\d+)\D*\Z", cell)
    return 0.5 * 10.0 ** -len(decimals[1]) if decimals else 0.0


def _numbers(cells: pa.Array, mark: str) -> Numbers:
    """The cells' numbers under a decimal mark, with NaN where there is none."""
    if not len(cells):
        return np.zeros(0)
    grouping = b"," if mark == "." else b"."
    plain = arrays.translate(cells, b",", b".", delete=grouping)
    with suppress(pa.ArrowInvalid):
        numbers = arrays.to_numpy(plain.cast(pa.float64()), np.float64)
        return np.where(arrays.present(plain) & np.isfinite(numbers), numbers, np.nan)
    digits = pc.replace_substring_regex(plain, r"[^\d.]+", "")
    valid = arrays.matches(digits, r"\d+\.?\d*|\.\d+")
    numbers = arrays.to_numpy(arrays.only(digits, valid).cast(pa.float64()), np.float64)
    negative = arrays.to_mask(pc.match_substring_regex(plain, "[-(\N{MINUS SIGN}]"))
    return np.where(valid, np.where(negative, -numbers, numbers), np.nan)
