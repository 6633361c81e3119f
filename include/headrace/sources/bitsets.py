"""Sets of positions in a text, kept as one bit for each byte so that 64 are handled at once."""

import numpy as np

from headrace import arrays
from headrace.arrays import Mask, Numbers

_ONE, _TOP_BIT = np.uint64(1), np.uint64(63)


def of_bytes(raw: Numbers, wanted: bytes) -> Numbers:
    """The positions of the bytes that are among those wanted."""
    words = np.zeros(len(raw) // 64 + 1, "<u8")
    for start, window in arrays.windows(raw):
        packed = np.packbits(arrays.is_any_of(window, wanted), bitorder="little")
        words.view(np.uint8)[start // 8 : start // 8 + len(packed)] = packed
    return words


def inside(quotes: Numbers) -> Numbers:
    """The positions that have an odd number of `quotes` up to and including themselves."""
    words: Numbers = quotes ^ (quotes << _ONE)
    for shift in (2, 4, 8, 16, 32):
        words ^= words << np.uint64(shift)
    ends_inside = np.bitwise_xor.accumulate(words >> _TOP_BIT)
    words[1:] ^= -ends_inside[:-1]
    return words


def touch(some: Numbers, others: Numbers) -> bool:
    """Whether a position of one set is next to a position of the other."""
    return any(
        ((left << _ONE) & right).any() or ((left[:-1] >> _TOP_BIT) & right[1:]).any()
        for left, right in ((some, others), (others, some))
    )


def has(words: Numbers, position: int) -> bool:
    return bool(int(words[position // 64]) >> position % 64 & 1)


def end(words: Numbers) -> int:
    """The position after the last one, or 0 if there is none."""
    filled = np.flatnonzero(words)
    return int(filled[-1]) * 64 + int(words[filled[-1]]).bit_length() if len(filled) else 0


def as_mask(words: Numbers, size: int) -> Mask:
    return np.unpackbits(words.view(np.uint8), count=size, bitorder="little").view(bool)
