"""Cut a column of JSON arrays into their elements, with no Python object for any of them."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace import arrays
from headrace.arrays import Numbers
from headrace.batch import Place
from headrace.sources.json_columns import JsonCells
from headrace.sources.json_records import RecordChunk
from headrace.sources.json_syntax import JsonText, find_outside_strings

_CHANGE_OF_DEPTH = bytes.maketrans(b"[{]},", np.array([1, 1, -1, -1, 0], np.int8).tobytes())


class Elements(NamedTuple):
    """The elements of several arrays. Whether each is valid JSON shows when it is read."""

    texts: pa.Array
    lengths: Numbers  # How many each array has.

    @classmethod
    def of_lists(cls, lists: Sequence[Sequence[JsonText]]) -> Self:
        texts = JsonCells.of(list(chain.from_iterable(lists))).spelled()
        return cls(texts, np.fromiter(map(len, lists), np.int64, len(lists)))

    def as_records(self, source: str) -> RecordChunk:
        """One record for each element. One that is no object is given the key `value`."""
        texts = self.texts
        if (is_plain := arrays.first_bytes(texts) != ord("{")).any():
            which = arrays.from_numpy(is_plain.view(np.int8))
            opening, closing = (arrays.strings(["", end]).take(which) for end in ('{"value":', "}"))
            texts = arrays.concat(opening, texts, closing)
        if arrays.content(texts).min() < ord(" "):  # Line ends between tokens mean nothing.
            texts = arrays.translate(texts, b"", b"", delete=b"\r\n")
        data = b"".join([arrays.content(arrays.joined(texts, "\n")).data, b"\n"])
        return RecordChunk(Place(source, 1, unit="row"), data)


def split_arrays(cells: pa.Array) -> Elements | None:
    """None unless each of the cells, of which none is NULL, is one array and nothing else."""
    raw, bounds = arrays.content(cells), arrays.offsets(cells) - arrays.offsets(cells)[0]
    marks = find_outside_strings(data := raw.tobytes(), "[]{},")
    changes = np.frombuffer(raw.take(marks).tobytes().translate(_CHANGE_OF_DEPTH), np.int8)
    depths = changes.cumsum(dtype=np.int32)
    # These are the outermost brackets, and the commas that stand directly within them.
    edges = marks.take(np.flatnonzero((depths == 0) | ((depths == 1) & (changes >= 0))))
    characters = raw.take(edges)
    first, last = np.flatnonzero(characters == ord("[")), np.flatnonzero(characters == ord("]"))
    if not np.array_equal(edges[first], bounds[:-1]):
        return None
    if not np.array_equal(edges[last] + 1, bounds[1:]) or (depths == 0).sum() != len(cells):
        return None
    lengths = last - first
    before = np.flatnonzero(characters != ord("]"))
    texts = arrays.slices(data, edges.take(before) + 1, edges.take(before + 1))
    if raw.min() <= ord(" "):
        texts = pc.ascii_trim(texts, " \t\r\n")
    if (is_blank := arrays.lengths(texts) == 0).any():
        is_empty_array = (lengths == 1) & is_blank[lengths.cumsum() - 1]
        if is_empty_array.sum() < is_blank.sum():  # A comma has nothing before or after it.
            return None
        texts, lengths = texts.filter(arrays.from_numpy(~is_blank)), lengths - is_empty_array
    return Elements(texts, lengths)
