"""Find the subtotals that have no label, as `,,30.75` has none under the rows that it sums.

A row of data may lack its name too, and may be a sum by chance. So such rows are subtotals only
if every one of them in the table is a sum.
"""

from collections.abc import Iterable

import numpy as np

from headrace.arrays import Mask, Numbers
from headrace.sources.layout.blocks import Block
from headrace.sources.layout.body import TableBody
from headrace.sources.layout.label_search import find_bare_rows
from headrace.sources.layout.rows import Row
from headrace.sources.layout.sums import FLOAT_ERROR, read_figures

_ROUNDING = 0.02  # A sum of unrounded amounts may be this far from that of the rounded ones.
_BEYOND_CHANCE = 100  # A single whole number below this is too easily a sum by chance.


def find_unlabelled_subtotals(body: TableBody, blocks: Iterable[Block]) -> list[Row]:
    """Reads no further than the first such row that is no sum."""
    rows: list[Row] = []
    sections = _Sections()
    for block in blocks:
        figures, start = read_figures(body, block), 0
        is_bare = find_bare_rows(body, block.columns)
        for index in np.flatnonzero(is_bare & ~np.isnan(figures).all(axis=(1, 2))):
            sections.add_data(figures[start:index])
            if not sections.close_with(figures[index]):
                return []
            rows.append(block.row(int(block.fitting[index])))
            start = index + 1
        sections.add_data(figures[start:])
    return rows if sections.are_beyond_chance else []


class _Sections:
    """The sums of the data. Each array is by column and decimal mark, once there are figures."""

    def __init__(self) -> None:
        self._section = self._terms = self._whole = self._evidence = np.zeros(())
        self._always_sums: Mask = np.ones((), bool)

    def add_data(self, figures: Numbers) -> None:
        figures = np.nan_to_num(figures)
        self._section = self._section + figures.sum(axis=0)
        self._whole = self._whole + figures.sum(axis=0)
        self._terms = self._terms + np.count_nonzero(figures, axis=0)

    def close_with(self, figures: Numbers) -> bool:
        """Whether some column has had a sum in every such row, this one included."""
        is_sum = _is_near(figures, self._section) | _is_near(figures, self._whole)
        self._always_sums = self._always_sums & is_sum
        is_telling = (np.abs(figures) >= _BEYOND_CHANCE) | (figures != np.round(figures))
        # To repeat a section's only figure shows nothing.
        self._evidence = self._evidence + (self._terms > 1) * (1 + is_telling)
        self._section = self._terms = np.zeros(())
        return bool(self._always_sums.any())

    @property
    def are_beyond_chance(self) -> bool:
        """It takes two sums under one decimal mark, or a single one of many digits."""
        evidence = np.atleast_2d(self._evidence * self._always_sums)
        return bool(evidence.sum(axis=0).max() > 1)


def _is_near(figures: Numbers, sums: Numbers) -> Mask:
    size = np.abs(figures)
    is_near: Mask = np.abs(figures - sums) <= np.fmin(_ROUNDING, size / 1000) + FLOAT_ERROR * size
    return is_near
