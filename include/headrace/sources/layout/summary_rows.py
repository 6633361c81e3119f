"""Mark the rows that have one of the shapes that reports give their subtotals.

Only the sums can tell such rows from data, and `subtotals` checks those.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace import arrays
from headrace.arrays import Mask, Numbers
from headrace.sources.layout.blocks import Block
from headrace.sources.layout.body import TableBody
from headrace.sources.layout.label_search import is_filled, label_columns
from headrace.sources.layout.labels import TOTAL_WORDS

_ROWS_TRIED = 8  # Rows of data that lack a cell hardly ever stand so often where subtotals would.

Shape = Callable[[TableBody, list[pa.Array]], Mask]


def find_labelled_rows(body: TableBody, columns: list[pa.Array]) -> Mask:
    """The rows that start with a total's label and have no other text, as in `,Total,640`."""
    filled = list(map(is_filled, columns))
    found = np.zeros(len(columns[0]), bool)
    for position in label_columns(body, 4):
        others = (p for p in range(body.width) if p < position or p not in body.numeric)
        is_alone = ~np.any([filled[p] for p in others if p != position], axis=0)
        found |= is_alone & arrays.to_mask(pc.match_substring_regex(columns[position], TOTAL_WORDS))
    return found


def find_bare_rows(body: TableBody, columns: list[pa.Array]) -> Mask:
    """The rows that leave the first column empty, and all others but those of numbers."""
    is_bare = ~is_filled(columns[0]) & bool(body.numeric)
    for position in range(1, body.width) if is_bare.any() else ():
        if position not in body.numeric:
            is_bare &= ~is_filled(columns[position])
    return is_bare


def find_group_rows(body: TableBody, columns: list[pa.Array]) -> Mask:
    """The rows that name no item, as `West,,408` names none under `West,Pears,232`."""
    if item := _item_column(body):
        return ~is_filled(columns[item])
    return np.zeros(len(columns[0]), bool)


def find_unlabelled_shapes(
    body: TableBody, block: Block, first_records: Callable[[], Numbers] = lambda: np.zeros(1, int)
) -> Iterator[tuple[int, Shape]]:
    """Each part of a block that may have subtotals without a label, and the shape of those.

    The parts begin at the `first_records`, which most blocks are spared working out.
    """
    for shape in (find_group_rows, find_bare_rows):
        if len(rows := np.flatnonzero(shape(body, block.columns))):
            starts = block.fitting.searchsorted(first_records())
            if shape is find_group_rows:
                parts = _parts_with_groups(body, block.columns, rows, starts)
            else:
                parts = np.unique(starts.searchsorted(rows, "right") - 1)
            yield from ((part, shape) for part in parts.tolist())


def _parts_with_groups(
    body: TableBody, columns: list[pa.Array], rows: Numbers, starts: Numbers
) -> Numbers:
    """The parts in which the `rows` open or close the groups that they name.

    Clean files often leave cells empty, so this reads no figures, and looks at only the first few
    such rows of each part.
    """
    tried = np.add.outer(rows.searchsorted(starts), np.arange(_ROWS_TRIED))
    rows = rows[np.unique(tried[tried < len(rows)])]
    rows = rows[is_filled(columns[0].take(arrays.from_numpy(rows)))]
    if not len(rows):
        return np.zeros(0, int)
    names = columns[: _item_column(body)]
    (is_above, may_be_above), (is_below, may_be_below) = (
        _in_one_group(names, rows, rows + step) for step in (-1, 1)
    )
    is_at_edge = (may_be_above | may_be_below) & ~(is_above & is_below)
    parts = starts.searchsorted(rows, "right") - 1
    in_place, astray = (
        np.bincount(parts[chosen], minlength=len(starts)) for chosen in (is_at_edge, ~is_at_edge)
    )
    # A grand total belongs to no group, so one row may stray.
    return np.flatnonzero((in_place > 0) & (astray < 2))


def _in_one_group(names: list[pa.Array], rows: Numbers, others: Numbers) -> tuple[Mask, Mask]:
    """Whether each other row repeats the names of its row, and whether it has no different one.

    A pivot table names a group in its first row only.
    """
    last = len(names[0]) - 1
    repeats = agrees = (others >= 0) & (others <= last)
    for cells in names:
        own, other = (cells.take(arrays.from_numpy(r)) for r in (rows, others.clip(0, last)))
        is_same = arrays.to_mask(pc.equal(own, other)) | ~is_filled(own)
        repeats, agrees = repeats & is_same, agrees & (is_same | ~is_filled(other))
    return repeats, agrees


def _item_column(body: TableBody) -> int | None:
    """The last column of text before the figures, or else the second, which may hold years."""
    figures = [position for position in body.numeric if position > 1]
    if not figures:
        return None
    return next((p - 1 for p in figures if p - 1 not in body.numeric), 1)
