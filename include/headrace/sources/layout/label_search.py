"""Find the labels of totals anywhere in a block, at a few nanoseconds a row."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace import arrays
from headrace.arrays import Mask, Numbers
from headrace.sources.layout.body import TableBody
from headrace.sources.layout.labels import (
    SUBTOTAL_WORDS,
    TOTAL_SPELLINGS,
    TOTAL_WORDS,
    has_total_word,
)
from headrace.sources.layout.rows import CellKind

_LOWER_CASE = 0x20202020  # These bits make four ASCII letters lower case.
_SCATTER = 2654435761  # A prime near 2**32 divided by the golden ratio mixes the bits well.
_DECORATIONS = ("", ":", " ", " *", " **", " ***")
_ROWS_AT_ONCE = 8192  # Larger arrays would leave the processor's cache.
_FEW_CELLS = 200  # Python matches so many sooner than Arrow compiles the pattern.


def find_likely_totals(body: TableBody, columns: list[pa.Array]) -> Mask:
    """The rows that have a total's label, and nothing beside it that shows them to be data.

    A vendor called Total Wine, or a category called Total, has a date or other details.
    """
    found = np.zeros(len(columns[0]), bool)
    if not body.numeric or not len(found) or _all_have_details(body, columns):
        return found
    for position in label_columns(body, 4 if columns[0].null_count else 2):
        rows = _rows_with_total_words(columns[position])
        if not len(rows):
            continue
        chosen = arrays.from_numpy(rows)
        labels = columns[position].take(chosen)
        is_likely = arrays.to_mask(pc.match_substring_regex(labels, SUBTOTAL_WORDS))
        if body.numeric == list(range(1, body.width)):
            # There are no details to lack, so only the sums can tell. Average is a usual rating.
            is_likely |= ~arrays.to_mask(pc.match_substring_regex(labels, "(?i)average|mean"))
        for other in body.required:
            is_likely |= ~is_filled(columns[other].take(chosen))
        found[rows[is_likely]] = True
    return found


def _all_have_details(body: TableBody, columns: list[pa.Array]) -> bool:
    """Whether a column of text or dates, right of any label, has more than a dash in every row."""
    details = (columns[p] for p in range(2, body.width) if body.typed.get(p) is not CellKind.NUMBER)
    return not columns[0].null_count and any(
        not cells.null_count and arrays.lengths(cells).min() > 1 for cells in details
    )


def label_columns(body: TableBody, among_first: int = 2) -> list[int]:
    positions = range(min(body.width, among_first))
    return [p for p in positions if p != body.gauge and p not in body.numeric]


def is_filled(cells: pa.Array) -> Mask:
    return arrays.present(cells) & (arrays.lengths(cells) > 0)


def _rows_with_total_words(cells: pa.Array) -> Numbers:
    """A pattern would be too slow for every row, so it sees only the cells with telling ends."""
    rows = _rows_with_telling_ends(cells)
    if len(rows) > _FEW_CELLS:
        chosen = cells.take(arrays.from_numpy(rows))
        is_match = arrays.to_mask(pc.match_substring_regex(chosen, TOTAL_WORDS))
    else:
        is_match = np.array([has_total_word(cells[row].as_py() or "") for row in rows], bool)
    matching: Numbers = rows[is_match]
    return matching


def _rows_with_telling_ends(cells: pa.Array) -> Numbers:
    """The cells whose first or last four bytes may be those of a total's label, some twice."""
    content, offsets = arrays.content(cells), arrays.offsets(cells)
    if len(content) < 8:
        return np.arange(len(cells))
    # One read of eight bytes gives the end of one cell and the start of the next.
    windows: Numbers = np.ndarray(len(content) - 7, np.uint64, content, strides=(1,))
    shift = offsets[0] + 4
    first, end = offsets.searchsorted(np.array([shift, shift + len(windows)], offsets.dtype))
    found = []
    for start in range(first, end, _ROWS_AT_ONCE):
        ends = windows[offsets[start : min(start + _ROWS_AT_ONCE, end)] - np.intp(shift)]
        found.append(start + (_telling_among(ends.view(np.uint32)) - 1) // 2)
    # The outermost cells have no whole window, so they are always looked at.
    rows: Numbers = np.concatenate(
        [np.arange(first), *found, np.arange(max(end - 1, 0), len(cells))]
    )
    return rows.compress(rows < len(cells))


def _telling_among(ends: Numbers) -> Numbers:
    """The indexes of the groups of four bytes that start or end a total's label."""
    telling, has_telling_half = _telling_ends()
    hits = np.flatnonzero(has_telling_half.take(_scrambled(ends) >> 16))
    nearest = telling.take(telling.searchsorted(ends[hits]), mode="clip")
    return hits.compress(nearest == ends[hits])


def _scrambled(ends: Numbers) -> Numbers:
    """Changes groups of four bytes in place, so that their upper halves serve as hashes."""
    ends |= _LOWER_CASE
    ends *= _SCATTER
    return ends


@cache
def _telling_ends() -> tuple[Numbers, Mask]:
    """The scrambled ends that labels may have, in order, and a table of their upper halves."""
    words = {case(word) for word in TOTAL_SPELLINGS for case in (str.lower, str.title, str.upper)}
    starts = [word.encode()[:4] for word in words if len(word.encode()) > 3]
    starts += [b"sum" + bytes([byte]) for byte in range(256)]  # The next cell gives the fourth.
    ends = [f" {word}{mark}".encode()[-4:] for word in words for mark in _DECORATIONS]
    telling = np.sort(_scrambled(np.frombuffer(bytearray().join(starts + ends), np.uint32)))
    has_telling_half = np.zeros(1 << 16, bool)
    has_telling_half[telling >> 16] = True
    return telling, has_telling_half
