"""Decimal text as Postgres's binary numeric.

That is four 16-bit words (how many digits, the weight of the first, the sign, the scale) and then
digits in base 10,000. Postgres drops zero digits at either end, so we may pad as suits us.
"""

import numpy as np
import pyarrow as pa

from headrace import arrays
from headrace.arrays import Numbers
from headrace.schema import decimals

_NEGATIVE = np.uint16(0x4000)
_FLOAT_DIGITS = 15  # A float64 gives back any decimal of this many digits.
_POWERS = 10.0 ** np.arange(_FLOAT_DIGITS + 1)

Words = list[Numbers | int]


def encode(cells: pa.Array) -> tuple[Words, pa.Array | None]:
    """The words that every value has, and any further digits."""
    lengths = arrays.lengths(cells)
    if lengths.max() <= _FLOAT_DIGITS and not decimals.has_exponent(cells):
        return _short(cells), None
    return _any_length(cells)


def _short(cells: pa.Array) -> Words:
    """The usual case, several times as fast: parse as floats, and give all values one width."""
    floats = arrays.to_numpy(cells.cast(pa.float64()), np.float64)
    scale = decimals.fraction_digits(cells)
    size = np.abs(floats)
    whole = np.floor(size)
    places = int(scale.max())
    fraction = np.rint((size - whole) * _POWERS.take(scale)) * _POWERS.take(places - scale)
    before, after = -(-len(str(int(whole.max()))) // 4), -(-places // 4)
    digits = _split(whole.astype(np.int64), before)
    digits += _split(fraction.astype(np.int64) * 10 ** (-places % 4), after)
    return [before + after, before - 1, (floats < 0) * _NEGATIVE, scale, *digits]


def _split(numbers: Numbers, count: int) -> Words:
    digits: Words = []
    for _ in range(count - 1):
        higher = numbers // 10_000
        digits.insert(0, (numbers - higher * 10_000).astype(np.uint16))
        numbers = higher
    return [numbers.astype(np.uint16), *digits] if count else []


def _any_length(cells: pa.Array) -> tuple[Words, pa.Array]:
    parts = decimals.take_apart(cells)
    right = parts.exponent % 4
    left = -(parts.digit_count + right) % 4
    padded = arrays.concat(decimals.zeros(left), parts.digits, decimals.zeros(right))
    figures = (arrays.content(padded) - ord("0")).reshape(-1, 4).astype(np.uint16)
    digits = ((figures[:, 0] * 10 + figures[:, 1]) * 10 + figures[:, 2]) * 10 + figures[:, 3]
    rest = arrays.from_offsets(digits.astype(">u2"), arrays.offsets(padded) // 2, pa.binary())
    count = arrays.lengths(padded) // 4
    weight = count - 1 + (parts.exponent - right) // 4
    return [count, weight, parts.negative * _NEGATIVE, np.maximum(-parts.exponent, 0)], rest
