"""Move data between Python, NumPy and Arrow through buffers.

pyarrow's own conversions import pandas if it is installed, which would double our start-up time.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce
from operator import ior
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Numbers = NDArray[Any]

# Long texts are searched this much at a time, so that the temporary arrays stay in the CPU's cache.
WINDOW_BYTES = 1 << 18  # It must be a multiple of 8, since `bitsets` packs each window alone.
_SHORT_BYTES = 1 << 13  # Below this, calling NumPy takes longer than the work.


def empty(size: int, dtype: Any) -> Numbers:
    """As `np.empty`, but in Arrow's pool, which keeps freed memory for the next batch.

    glibc gives large blocks back to the kernel, and faulting them in again costs more than most
    of the work that is done on them.
    """
    return np.frombuffer(pa.allocate_buffer(size * np.dtype(dtype).itemsize), dtype)


def count_byte(data: bytes | Numbers, byte: bytes) -> int:
    """As `bytes.count`, but several times as fast on long data."""
    if len(data) < _SHORT_BYTES:
        return bytes(data).count(byte)
    return sum(int(np.count_nonzero(window == ord(byte))) for _, window in windows(data))


def is_any_of(raw: Numbers, wanted: bytes) -> Mask:
    found: Mask = reduce(ior, (raw == byte for byte in wanted))
    return found


def find_bytes(data: bytes | Numbers, wanted: bytes) -> Numbers:
    """The positions of all the bytes that are among those wanted."""
    return _positions((start, is_any_of(window, wanted)) for start, window in windows(data))


def count_pair(data: bytes, pair: bytes) -> int:
    """How often the first of two bytes is followed by the second."""
    if len(data) < _SHORT_BYTES:
        return data.count(pair)
    return sum(int(np.count_nonzero(mask)) for _, mask in _pairs(data, pair))


def find_pair(data: bytes, pair: bytes) -> Numbers:
    return _positions(_pairs(data, pair))


def _pairs(data: bytes, pair: bytes) -> Iterator[tuple[int, Mask]]:
    for start, window in windows(data, overlap=1):
        yield start, (window[:-1] == pair[0]) & (window[1:] == pair[1])


def _positions(masks: Iterable[tuple[int, Mask]]) -> Numbers:
    found = []
    for start, mask in masks:
        positions = mask.nonzero()[0]
        positions += start
        found.append(positions)
    return found[0] if len(found) == 1 else np.concatenate(found)


def windows(data: bytes | Numbers, overlap: int = 0) -> Iterator[tuple[int, Numbers]]:
    raw = np.frombuffer(data, np.uint8)
    for start in range(0, max(len(raw), 1), WINDOW_BYTES):
        yield start, raw[start : start + WINDOW_BYTES + overlap]


def from_numpy(values: Numbers, arrow_type: pa.DataType | None = None) -> pa.Array:
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    arrow_type = arrow_type or pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(arrow_type, len(values), [None, data])


def to_numpy(array: pa.Array, dtype: Any) -> Numbers:
    """A fixed-width array's values, with zero in place of NULL."""
    values: Numbers = np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))
    values = values[array.offset :]
    return np.where(present(array), values, 0) if array.null_count else values


def to_mask(array: pa.Array) -> Mask:
    """A boolean array's values, with False in place of NULL."""
    values = _unpack(array, array.buffers()[1])
    return values & present(array) if array.null_count else values


def present(array: pa.Array) -> Mask:
    if not array.null_count:
        return np.ones(len(array), bool)
    return _unpack(array, array.buffers()[0])


def only(array: pa.Array, keep: Mask) -> pa.Array:
    """The array with NULL wherever `keep` is False."""
    validity = _bits(np.concatenate([np.zeros(array.offset, bool), keep & present(array)]))
    buffers = [validity, *array.buffers()[1:]]
    return pa.Array.from_buffers(array.type, len(array), buffers, offset=array.offset)


def from_offsets(data: Any, bounds: Numbers, arrow_type: pa.DataType) -> pa.Array:
    buffers = [None, pa.py_buffer(bounds.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(arrow_type, len(bounds) - 1, buffers)


def strings(values: Sequence[str]) -> pa.Array:
    encoded = list(map(str.encode, values))
    return from_offsets(b"".join(encoded), np.cumsum([0, *map(len, encoded)]), pa.string())


@cache
def text(value: str) -> pa.Scalar:
    return strings([value])[0]


def offsets(cells: pa.Array) -> Numbers:
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, cells.offset * 4)


def lengths(cells: pa.Array) -> Numbers:
    """Each string's length in bytes. It means nothing where the string is NULL."""
    bounds = offsets(cells)
    found: Numbers = bounds[1:] - bounds[:-1]
    return found


def content(cells: pa.Array) -> Numbers:
    """The bytes of all the strings, end to end."""
    bounds = offsets(cells)
    return np.frombuffer(cells.buffers()[2] or b"", np.uint8)[bounds[0] : bounds[-1]]


def first_bytes(cells: pa.Array) -> Numbers:
    """The first byte of each string, none of which may be empty."""
    bounds = offsets(cells)
    first: Numbers = content(cells).take(bounds[:-1] - bounds[0])
    return first


def count_in_each(cells: pa.Array, byte: bytes) -> Numbers:
    """How often each string has the byte."""
    bounds = offsets(cells)
    return np.diff(find_bytes(content(cells), byte).searchsorted(bounds - bounds[0]))


def find_in_each(cells: pa.Array, byte: bytes) -> Numbers:
    """Where each string first has the byte, or -1. It means nothing where the string is NULL."""
    bounds, found = offsets(cells), find_bytes(content(cells), byte)
    # As with the points of prices, each often has it once, and then no string needs a search.
    filled = np.flatnonzero(present(cells)) if cells.null_count else slice(None)
    starts, ends = bounds[:-1][filled], bounds[1:][filled]
    if len(found) == len(starts):
        found += bounds[0]
        if ((starts <= found) & (found < ends)).all():
            within = np.zeros(len(cells), np.int32)
            within[filled] = found - starts
            return within
    return to_numpy(pc.find_substring(cells, byte), np.int32)


def concat(*parts: pa.Array | pa.Scalar) -> pa.Array:
    """Join strings row by row, leaving out NULLs."""
    nothing = text("").cast(parts[0].type)
    return pc.binary_join_element_wise(*parts, nothing, null_handling="replace")


def joined(cells: pa.Array, separator: str) -> pa.Array:
    """All the strings, none of them NULL, as an array of one."""
    whole = pa.ListArray.from_arrays(from_numpy(np.array([0, len(cells)], np.int32)), cells)
    return pc.binary_join(whole, text(separator))


def slices(data: bytes, starts: Numbers, ends: Numbers) -> pa.Array:
    """Strings cut out of `data`, in which they lie in order."""
    bounds = np.zeros(2 * len(starts) + 1, np.int32)
    bounds[1::2], bounds[2::2] = starts, ends
    wanted = from_numpy(np.arange(1, len(bounds), 2, np.int32))
    return pc.take(from_offsets(data, bounds, pa.string()), wanted, boundscheck=False)


def translate(cells: pa.Array, old: bytes, new: bytes, delete: bytes = b"") -> pa.Array:
    """As `bytes.translate` on each string, which is far quicker than Arrow's replacing."""
    data, bounds = content(cells).tobytes(), offsets(cells) - offsets(cells)[0]
    for unwanted in delete:
        if unwanted in data:
            bounds = bounds - np.flatnonzero(
                np.frombuffer(data, np.uint8) == unwanted
            ).searchsorted(bounds)
            data = data.replace(bytes([unwanted]), b"")
    return only(
        from_offsets(data.translate(bytes.maketrans(old, new)), bounds, cells.type), present(cells)
    )


def forms(cells: pa.Array) -> tuple[list[str], Numbers]:
    """The cells' distinct forms, which have a zero for every digit, and which form each cell has.

    A NULL has the form -1.
    """
    encoded = translate(cells, b"123456789", b"0" * 9).dictionary_encode()
    which = to_numpy(encoded.indices, np.int32)
    return encoded.dictionary.to_pylist(), np.where(present(cells), which, -1)


def rows_by_form(cells: pa.Array) -> Iterator[tuple[str, Numbers]]:
    distinct, which = forms(cells)
    # NumPy sorts small integers in linear time.
    rows = which.astype(np.int16 if len(distinct) < 2**15 else np.int32).argsort(kind="stable")
    bounds = which[rows].searchsorted(np.arange(len(distinct) + 1))
    for number, form in enumerate(distinct):
        yield form, rows[bounds[number] : bounds[number + 1]]


def digits(cells: pa.Array, rows: Numbers) -> Numbers:
    """Cells of one form as a matrix of digits, with a line for each position in the form."""
    by_cell: Numbers = content(cells.take(from_numpy(rows))).reshape(len(rows), -1) - ord("0")
    return by_cell.T


def matches(cells: pa.Array, pattern: str) -> Mask:
    return to_mask(pc.match_substring_regex(cells.view(pa.binary()), rf"\A(?:{pattern})\z"))


def all_match(cells: pa.Array, pattern: str) -> bool:
    """Whether every value matches. One search over the joined cells is the fastest way to ask."""
    values = cells.drop_null()
    if not len(values):
        return True
    every = rf"(?:(?:{pattern})\x00)*(?:{pattern})"
    return bool(content(values).min(initial=1) and matches(joined(values, "\0"), every)[0])


def _bits(values: Numbers) -> pa.Buffer:
    return pa.py_buffer(np.packbits(values, bitorder="little"))


def _unpack(array: pa.Array, bits: pa.Buffer | None) -> Mask:
    end = array.offset + len(array)
    unpacked = np.unpackbits(np.frombuffer(bits or b"", np.uint8), count=end, bitorder="little")
    return unpacked[array.offset :].view(bool)
