"""A column of JSON values, each kept exactly as it was spelled."""

from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace import arrays
from headrace.arrays import Mask
from headrace.batch import Column
from headrace.sources.json_records import Record

ABSENT = msgspec.Raw(b" null")  # Reads as null, but no decoded value starts with a space.
_STRINGS = msgspec.json.Decoder(list[str])


class Tokens:
    def __init__(self, values: Sequence[Record]) -> None:
        self.values = values
        self.data = b"\0".join([*values, b""])  # JSON never holds a bare NUL.
        raw = np.frombuffer(self.data, np.uint8)
        self.bounds = np.append(0, np.flatnonzero(raw == 0) + 1)
        self._first = raw.take(self.bounds[:-1])

    def starting(self, characters: bytes) -> Mask:
        table = np.zeros(256, bool)
        table[list(characters)] = True
        return table.take(self._first)

    @cached_property
    def present(self) -> Mask:
        return ~self.starting(b" n")

    def column(self) -> Column:
        spelled = arrays.from_offsets(self.data, self.bounds, pa.string())
        strings = self.starting(b'"')
        literal = self.present & ~strings
        cells = pc.ascii_trim(spelled, '"\0')
        if b"\\" in self.data:
            escaped = strings & arrays.to_mask(pc.match_substring(spelled, "\\"))
            chosen = b",".join([self.values[row] for row in np.flatnonzero(escaped).tolist()])
            decoded = arrays.strings(_STRINGS.decode(b"[%b]" % chosen))
            cells = pc.replace_with_mask(cells, arrays.from_numpy(escaped), decoded)
        return Column(
            cells if self.present.all() else arrays.only(cells, self.present),
            dialect="json" if strings.any() else "literal",
            literal=literal if strings.any() and literal.any() else None,
            declared="jsonb" if self.starting(b"[{").any() else None,
            json=lambda: pc.ascii_rtrim(spelled, "\0"),
        )
