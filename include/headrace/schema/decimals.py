"""Numbers written in decimal, taken apart exactly and for a whole column at once."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace import arrays
from headrace.arrays import Mask, Numbers


class Decimals(NamedTuple):
    """Each value is its digits times ten to its exponent. Zero has no digits."""

    negative: Mask
    digits: pa.Array
    exponent: Numbers

    @property
    def count(self) -> Numbers:  # type: ignore[override]
        return arrays.lengths(self.digits)

    @property
    def whole_digits(self) -> Numbers:
        """How many digits stand before the point."""
        return np.where(self.count > 0, self.count + self.exponent, -(2**20))

    def reduced(self) -> "Decimals":
        """The same values without trailing zeros."""
        digits = pc.ascii_rtrim(self.digits, "0")
        count = arrays.lengths(digits)
        exponent = np.where(count > 0, self.exponent + self.count - count, 0)
        return Decimals(self.negative & (count > 0), digits, exponent)


def has_exponent(cells: pa.Array) -> bool:
    return bool(((arrays.content(cells) | 32) == ord("e")).any())


def fraction_digits(cells: pa.Array) -> Numbers:
    point = arrays.to_numpy(pc.find_substring(cells, "."), np.int32)
    return np.where((point >= 0) & arrays.present(cells), arrays.lengths(cells) - point - 1, 0)


def take_apart(cells: pa.Array) -> Decimals:
    """Split numbers such as -12.50 and 1e-7. NULL comes out as zero."""
    cells = pc.coalesce(cells, arrays.text("0"))
    exponent = np.zeros(len(cells), np.int64)
    if has_exponent(cells):
        pieces = pc.split_pattern(arrays.concat(pc.ascii_lower(cells), arrays.text("e0")), "e")
        first = arrays.offsets(pieces)[:-1]
        cells = pieces.values.take(arrays.from_numpy(first))
        powers = pc.ascii_ltrim(pieces.values.take(arrays.from_numpy(first + 1)), "+")
        exponent = arrays.to_numpy(powers.cast(pa.int64()), np.int64)
    digits = pc.ascii_ltrim(pc.replace_substring(cells, ".", ""), "+-0")
    negative = arrays.to_mask(pc.starts_with(cells, "-"))
    return Decimals(negative, digits, exponent - fraction_digits(cells))


def zeros(counts: Numbers) -> pa.Array:
    return pc.binary_repeat(arrays.text("0"), arrays.from_numpy(counts.astype(np.int64)))
