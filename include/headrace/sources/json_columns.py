"""A column of JSON values, each kept exactly as it was spelled."""

from collections.abc import Sequence
from functools import cache, cached_property, reduce
from operator import or_
from typing import Self

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace import arrays
from headrace.arrays import Mask, Numbers
from headrace.batch import Column
from headrace.sources.json_records import Record

ABSENT = msgspec.Raw(b" null")  # Reads as null, but no decoded value starts with a space.
_STRINGS = msgspec.json.Decoder(list[str])


class Tokens:
    """Valid JSON values, which lie in `data` from `starts` to `ends`."""

    def __init__(self, data: bytes, starts: Numbers, ends: Numbers) -> None:
        self.data, self.starts, self.ends = data, starts, ends
        self._first = np.frombuffer(data, np.uint8).take(starts, mode="clip")

    @classmethod
    def of(cls, values: Sequence[Record]) -> Self:
        data = b"\0".join([*values, b""])  # JSON never holds a bare NUL.
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == 0)
        return cls(data, np.append(0, ends + 1)[:-1], ends)

    def starting(self, characters: bytes) -> Mask:
        found: Mask = reduce(or_, (self._first == each for each in characters))
        return found

    @cached_property
    def present(self) -> Mask:
        return ~self.starting(b" n")

    @cached_property
    def unquoted(self) -> pa.Array:
        quotes = self.starting(b'"')
        return arrays.slices(self.data, self.starts + quotes, self.ends - quotes)

    def spelled(self) -> pa.Array:
        return arrays.slices(self.data, self.starts, self.ends)

    def column(self) -> Column:
        strings = self.starting(b'"')
        literal = self.present & ~strings
        cells = self.unquoted
        if (arrays.content(cells) == ord("\\")).any():
            escaped = arrays.from_numpy(strings & arrays.to_mask(pc.match_substring(cells, "\\")))
            listed = arrays.content(arrays.joined(self.spelled().filter(escaped), ",")).tobytes()
            decoded = arrays.strings(_STRINGS.decode(b"[%b]" % listed))
            cells = pc.replace_with_mask(cells, escaped, decoded)
        return Column(
            cells if self.present.all() else arrays.only(cells, self.present),
            dialect="json" if strings.any() else "literal",
            literal=literal if strings.any() and literal.any() else None,
            declared="jsonb" if self.starting(b"[{").any() else None,
            json=cache(self.spelled),
        )
