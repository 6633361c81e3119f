"""Blocks of records, and a quick search of one for the records that may not be data."""

from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace import arrays
from headrace.arrays import Mask, Numbers
from headrace.schema.spellings import NULL_WORDS
from headrace.sources.layout.body import VALUE_STARTS, TableBody
from headrace.sources.layout.label_search import find_likely_totals
from headrace.sources.layout.labels import TOTAL_WORDS
from headrace.sources.layout.rows import Row

CLOSING_ROWS = 6  # So many rows at the end of a block may be a footer that starts as data does.
_STARTS_A_VALUE = np.zeros(256, bool)
_STARTS_A_VALUE[list(VALUE_STARTS.encode())] = True


class Block(NamedTuple):
    """Consecutive records of a file, numbered from 0. Each is blank, fitting or a misfit."""

    columns: list[pa.Array]  # The cells of the records that fit the header.
    fitting: Numbers
    misfits: list[int]  # The records that have another number of cells.
    blanks: Numbers
    row: Callable[[int], Row]  # Builds any record that is not blank, which is slow.

    def without(self, line: int) -> "Block":
        """The block less the record that starts on `line`, if it has that."""
        records = np.union1d(self.fitting, self.misfits).astype(int).tolist()
        index = bisect_left(records, line, key=lambda record: self.row(record).line)
        if index == len(records) or self.row(records[index]).line != line:
            return self
        kept = self.fitting != records[index]
        return self._replace(
            columns=[column.filter(arrays.from_numpy(kept)) for column in self.columns],
            fitting=self.fitting[kept],
            misfits=[record for record in self.misfits if record != records[index]],
        )


def find_suspects(body: TableBody, block: Block) -> Numbers:
    """The records that call for a look at the whole file."""
    totals = block.fitting[find_likely_totals(body, block.columns)]
    return np.append(find_odd_records(body, block), totals)


def find_odd_records(body: TableBody, block: Block) -> Numbers:
    """Those whose shape is unlike the data's. This looks at few columns, for it sees every row."""
    columns, gauge = block.columns, body.gauge
    after_blank = np.zeros(len(block.fitting), bool)
    if body.gaps_matter and len(block.blanks):
        after_blank = np.isin(block.fitting - 1, block.blanks)
    if gauge is None:
        found = after_blank | _starts_with(columns[0], b"#")
        if body.header and body.width > 1:
            found |= _is_one_of(columns[body.header.filled[-1]], body.header.cells)
    else:
        no_value = ~_starts_as_value(columns[gauge])
        found = no_value & after_blank
        if no_value.any():
            found |= _worded(body, columns, gauge, no_value)
        found[-CLOSING_ROWS:] |= after_blank[-CLOSING_ROWS:]
    if spare := [position for position in body.spare_columns if position < len(columns)]:
        found[np.flatnonzero(arrays.present(columns[min(spare)]))[:1]] = True
    return np.array(sorted([*block.fitting[found].tolist(), *block.misfits]), int)


def _worded(body: TableBody, columns: list[pa.Array], gauge: int, no_value: Mask) -> Mask:
    """Among the rows with no value in the gauge column, those like a header, note or total."""
    worded = no_value & arrays.present(columns[gauge])
    found = no_value & _starts_with(columns[0], b"#") & (not body.has_hashes)
    if not worded.any():
        return found
    cells = pc.utf8_lower(columns[gauge].filter(arrays.from_numpy(worded)))
    stand_ins = arrays.strings(["", *NULL_WORDS, *map(str.lower, body.null_values)])
    is_word = ~arrays.to_mask(pc.is_in(cells, stand_ins))
    found[worded] |= arrays.to_mask(pc.match_substring_regex(cells, TOTAL_WORDS)) & (gauge == 0)
    if body.header and gauge in body.header.filled:
        name = arrays.text(body.header.cells[gauge].strip().lower())
        found[worded] |= arrays.to_mask(pc.equal(pc.utf8_trim(cells, " \ufeff"), name))
    worded[worded] = is_word
    if others := [position for position in body.typed if position != gauge][:3]:
        for position in others:
            worded &= ~_starts_as_value(columns[position])
    else:
        worded &= ~arrays.present(columns[-1 if gauge == 0 else 0])
    return found | worded


def first_bytes(cells: pa.Array) -> Numbers:
    """Each cell's first byte, or 0 for an empty one."""
    content, offsets = arrays.content(cells), arrays.offsets(cells)
    if not len(content):
        return np.zeros(len(cells), np.uint8)
    first: Numbers = content.take(offsets[:-1] - offsets[0], mode="clip")
    first[offsets[1:] == offsets[:-1]] = 0
    return first


def _starts_as_value(cells: pa.Array) -> Mask:
    return _STARTS_A_VALUE.take(first_bytes(cells))


def _is_one_of(cells: pa.Array, names: list[str]) -> Mask:
    """Comparing lengths first spares most batches the hashing of every cell."""
    wanted = arrays.strings([name.strip() for name in names])
    is_wanted_length = np.zeros(arrays.lengths(wanted).max() + 2, bool)
    is_wanted_length[arrays.lengths(wanted)] = True
    found: Mask = is_wanted_length.take(arrays.lengths(cells), mode="clip")
    if found.any():
        found[found] = arrays.to_mask(pc.is_in(cells.filter(arrays.from_numpy(found)), wanted))
    return found


def _starts_with(cells: pa.Array, byte: bytes) -> Mask:
    return np.equal(first_bytes(cells), ord(byte))
