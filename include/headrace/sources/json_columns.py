"""A column of JSON values, each kept exactly as it was spelled."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace import arrays
from headrace.arrays import Mask, Numbers
from headrace.batch import Column
from headrace.sources.json_syntax import JsonText, decode_strings
from headrace.table_hints import KeyPath

# How any value but a string or null begins.
_LITERAL_STARTS = b"tf[{-0123456789"


class JsonCells:
    """Valid JSON values, which lie in `data` from `starts` to `ends`."""

    def __init__(self, data: bytes, starts: Numbers, ends: Numbers) -> None:
        self.data, self.starts, self.ends = data, starts, ends
        self.elements: UniformElements | None = None  # Set if checking the cells took them apart.
        self._first_bytes = np.frombuffer(data, np.uint8).take(starts, mode="clip")

    @classmethod
    def of(cls, values: Sequence[JsonText]) -> Self:
        data = b"\0".join(values)  # Valid JSON never holds a bare NUL.
        bounds = np.concatenate([[-1], arrays.find_bytes(data, b"\0"), [len(data)]])
        return cls(data, bounds[: len(values)] + 1, bounds[1 : len(values) + 1])

    def __len__(self) -> int:
        return len(self.starts)

    def select(self, which: Mask | slice) -> "JsonCells":
        return JsonCells(self.data, self.starts[which], self.ends[which])

    def windows(self) -> Iterator[bytes]:
        """The text from the first cell to the last, in short runs of whole cells."""
        cuts = self.starts[np.unique(self.starts // arrays.WINDOW_BYTES, return_index=True)[1]]
        return (self.data[start:end] for start, end in pairwise([*cuts, self.ends[-1]]))

    def starting(self, characters: bytes) -> Mask:
        """Which cells start with any of the characters. That tells their kind: n is null."""
        return arrays.is_any_of(self._first_bytes, characters)

    def any_starts(self, characters: bytes) -> bool:
        """As `starting(characters).any()`, which is asked often, at a tenth of the cost."""
        return any(map(self._first_bytes.tobytes().__contains__, characters))

    def are_empty_objects(self) -> Mask:
        found = self.starting(b"{")
        if self.any_starts(b"{"):
            found[found] = arrays.matches(self.select(found).spelled(), r"\{\s*\}")
        return found

    @cached_property
    def unquoted(self) -> pa.Array:
        """The cells without the quotes around strings, but with their escapes."""
        quotes = self.starting(b'"') if self.any_starts(b'"') else 0
        return arrays.slices(self.data, self.starts + quotes, self.ends - quotes)

    def spelled(self) -> pa.Array:
        return arrays.slices(self.data, self.starts, self.ends)

    def column(self, rows: Numbers | None = None, size: int = 0) -> Column:
        """The cells as a column. With `rows`, they are those rows of `size`, and the rest NULL."""
        if rows is None:
            rows, size = np.arange(len(self)), len(self)
        cells = _spread(self.unescaped, rows, size)
        if len(rows) < size or self.any_starts(b"n"):
            cells = arrays.only(cells, _spread_mask(~self.starting(b"n"), rows, size))
        has_strings = self.any_starts(b'"')
        is_mixed = has_strings and self.any_starts(_LITERAL_STARTS)
        return Column(
            cells,
            dialect="json" if has_strings else "literal",
            literal=_spread_mask(~self.starting(b'"n'), rows, size) if is_mixed else None,
            declared="jsonb" if self.any_starts(b"[{") else None,
            json=cache(lambda: _spread(self.spelled(), rows, size) if has_strings else cells),
            elements=self.elements,
        )

    @cached_property
    def with_escapes(self) -> Mask:
        """Which cells are strings that have a backslash."""
        if not (self.any_starts(b'"') and (arrays.content(self.unquoted) == ord("\\")).any()):
            return np.zeros(len(self), bool)
        return self.starting(b'"') & (arrays.count_in_each(self.unquoted, b"\\") > 0)

    @cached_property
    def unescaped(self) -> pa.Array:
        """Raises ValueError if a cell `with_escapes` is not exactly one valid string."""
        if not (escaped := self.with_escapes).any():
            return self.unquoted
        # No string may hold a line end, so one that is left open cannot run on into the next.
        listed = arrays.content(arrays.joined(self.select(escaped).spelled(), ",\n"))
        decoded = decode_strings(b"[%b]" % listed.tobytes())
        if len(decoded) != np.count_nonzero(escaped):
            raise ValueError("A cell holds several strings.")
        mask = arrays.from_numpy(escaped)
        return pc.replace_with_mask(self.unquoted, mask, arrays.strings(decoded))


class KeyValues(NamedTuple):
    """The values at one key path, and which records have them."""

    rows: Numbers
    cells: JsonCells


ValuesByPath = dict[KeyPath, KeyValues]


class UniformElements(NamedTuple):
    """The elements of a column of arrays, when all are objects with the same keys."""

    values: ValuesByPath
    lengths: Numbers  # How many each array has. Nulls are left out.


def _spread_mask(mask: Mask, rows: Numbers, size: int) -> Mask:
    if len(rows) == size:
        return mask
    spread = np.zeros(size, bool)
    spread[rows] = mask
    return spread


def _spread(cells: pa.Array, rows: Numbers, size: int) -> pa.Array:
    """`size` strings, with the cells at `rows` and empty ones between. No text is copied."""
    if len(rows) == size:
        return cells
    repeats = np.diff(np.concatenate([[-1], rows, [size]]))
    return arrays.from_offsets(
        cells.buffers()[2] or b"", np.repeat(arrays.offsets(cells), repeats), pa.string()
    )
