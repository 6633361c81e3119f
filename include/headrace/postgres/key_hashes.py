"""Prove, while rows are being encoded, that no two of them have the same key.

That spares Postgres a pass over the whole stage. Equal hashes prove nothing, so after those the
server looks for repeated keys itself.
"""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from headrace import arrays
from headrace.arrays import Numbers
from headrace.scratch import Spool

_ROWS_IN_MEMORY = 1 << 20  # Their hashes take 8 MB. Further ones go to disk, in sorted runs.
_BUCKET_BITS = 12
_BUCKET_STARTS = np.arange(1 << _BUCKET_BITS, dtype=np.uint64) << np.uint64(64 - _BUCKET_BITS)
_MOST_BYTES_OF_TEXT = 96
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


class _SortedRun(NamedTuple):
    """A file of hashes in order, and where each bucket starts in it, with its length last."""

    path: Path
    bounds: Numbers

    def buckets(self, first: int, end: int) -> Numbers:
        start, stop = self.bounds[[first, end]].tolist()
        return np.fromfile(self.path, np.uint64, stop - start, offset=start * 8)


class KeyHashes:
    def __init__(self, key: list[str], spool: Spool) -> None:
        """Equal values of these columns must be equal byte for byte."""
        self._key, self._spool = key, spool
        self._hashes: list[Numbers] = []
        self._runs: list[_SortedRun] = []
        self._has_repeats = False

    def add(self, values: Mapping[str, pa.Array], size: int) -> None:
        if self._has_repeats:
            return
        hashes = np.zeros(size, np.uint64)
        for name in filter(values.__contains__, self._key):
            hashes = _mixed(hashes, _hash_cells(values[name]))
        self._hashes.append(hashes)
        if sum(map(len, self._hashes)) >= _ROWS_IN_MEMORY:
            self._write_run()

    def are_distinct(self) -> bool:
        if not self._runs:  # If no row was added, the server may still hold some.
            return bool(self._hashes) and not _sort_and_find_repeats(np.concatenate(self._hashes))
        if self._hashes:
            self._write_run()
        # Each share of the buckets has about as many hashes in all the runs as one run has.
        edges = np.linspace(0, len(_BUCKET_STARTS), len(self._runs) + 1, dtype=int)
        shares = ([run.buckets(*pair) for run in self._runs] for pair in pairwise(edges))
        return not (self._has_repeats or any(map(_sort_and_find_repeats, map(np.hstack, shares))))

    def _write_run(self) -> None:
        hashes = np.concatenate(self._hashes)
        self._hashes.clear()
        self._has_repeats = _sort_and_find_repeats(hashes)
        (path := self._spool()).write_bytes(hashes.data)
        bounds = np.append(hashes.searchsorted(_BUCKET_STARTS), len(hashes))
        self._runs.append(_SortedRun(path, bounds))


def _sort_and_find_repeats(hashes: Numbers) -> bool:
    hashes.sort()
    return bool((hashes[1:] == hashes[:-1]).any())


def _mixed(hashes: Numbers, words: Numbers) -> Numbers:
    product = (hashes ^ words) * _MULTIPLIER
    mixed: Numbers = product ^ (product >> np.uint64(29))
    return mixed


def _hash_cells(cells: pa.Array) -> Numbers:
    if pa.types.is_integer(cells.type):
        return arrays.to_numpy(cells, f"i{cells.type.byte_width}").astype(np.uint64)
    cells = cells.cast(pa.string()) if pa.types.is_boolean(cells.type) else cells
    data = np.concatenate([arrays.content(cells), np.zeros(_MOST_BYTES_OF_TEXT + 8, np.uint8)])
    # This view has the eight bytes that start at each position.
    words: Numbers = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    starts, lengths = arrays.offsets(cells)[:-1] - arrays.offsets(cells)[0], arrays.lengths(cells)
    hashes = lengths.astype(np.uint64)
    shortest = lengths.min()
    for offset in range(0, min(int(lengths.max()), _MOST_BYTES_OF_TEXT), 8):
        if offset + 8 <= shortest:
            hashes = _mixed(hashes, words[starts + offset])
            continue
        word = words[starts + offset] & _LOW_BYTES[np.clip(lengths - offset, 0, 8)]
        # A text's hash must not depend on how long the other texts of its batch are.
        hashes = np.where(lengths > offset, _mixed(hashes, word), hashes)
    return hashes
