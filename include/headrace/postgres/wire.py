"""Columns of values as the rows of a binary COPY, which costs Postgres half as much as CSV."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from headrace import arrays
from headrace.arrays import Numbers
from headrace.postgres import numeric
from headrace.schema.table import JSONS, TEMPORALS, TEXTS, ColumnType
from headrace.schema.temporal import DAY, FOREVER

SIGNATURE, TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"

_EPOCH_DAYS = 10_957  # Postgres counts from 2000, Arrow from 1970.
_WIDEST_PACKED = 64  # Packing copies a value once more, which longer ones do not repay.
_FIXED = {"int2": ">i2", "int4": ">i4", "int8": ">i8", "float4": ">f4", "float8": ">f8"}
_KNOWN = {*_FIXED, *TEMPORALS, *TEXTS, *JSONS, "numeric", "bool", "uuid", "bytea"}


class FixedField(NamedTuple):
    """A number or some bytes in every row, written as `format`."""

    format: str
    values: Numbers | int


def can_encode(type_: ColumnType) -> bool:
    return type_.base in _KNOWN or type_.labels is not None


def encode(columns: list[tuple[pa.Array, str]]) -> Numbers:
    """Encode columns, each given with its base type."""
    size = len(columns[0][0])
    pieces: list[pa.Array] = []
    # Joining costs by the piece, so fields that every row has are packed together first.
    run = [FixedField(">i2", len(columns))]
    for values, base in columns:
        for part in _parts(values, base):
            if isinstance(part, FixedField):
                run.append(part)
            else:
                pieces += [_pack(run, size), part] if run else [part]
                run = []
    if run:
        pieces.append(_pack(run, size))
    return arrays.content(arrays.concat(*pieces) if len(pieces) > 1 else pieces[0])


def _parts(values: pa.Array, base: str) -> Iterator[FixedField | pa.Array]:
    head, tail = _value(values, base)
    if tail is not None and not values.null_count and (field := _if_of_one_width(tail)):
        head, tail = [*head, field], None
    length: Numbers | int = sum(np.dtype(field.format).itemsize for field in head)
    if tail is not None:
        length = arrays.lengths(tail) + length
    if values.null_count:
        present = arrays.present(values)
        yield FixedField(">i4", np.where(present, length, -1))
        if head:
            yield arrays.only(_pack(head, len(values)), present)
        if tail is not None:
            yield arrays.only(tail, present)
    else:
        yield from [FixedField(">i4", length), *head, *([] if tail is None else [tail])]


def _if_of_one_width(cells: pa.Array) -> FixedField | None:
    """Codes, UUIDs and constants can be packed with the numbers beside them."""
    width, rest = divmod(len(content := arrays.content(cells)), len(cells))
    if rest or not 0 < width <= _WIDEST_PACKED or (arrays.lengths(cells) != width).any():
        return None
    return FixedField(f"V{width}", content.view(f"V{width}"))


def _value(values: pa.Array, base: str) -> tuple[list[FixedField], pa.Array | None]:
    """The start of each value, which has a fixed width, and the rest, which has not."""
    if values.null_count == len(values):
        return [], None
    if base in _FIXED:
        dtype = f"{'f' if base.startswith('float') else 'i'}{values.type.byte_width}"
        return [FixedField(_FIXED[base], arrays.to_numpy(values, dtype))], None
    if base == "bool":
        return [FixedField("u1", arrays.to_mask(values))], None
    if base in TEMPORALS:
        return [_temporal(arrays.to_numpy(values, np.int64), base)], None
    if base == "numeric":
        words, rest = numeric.encode(values)
        return [FixedField(">u2", word) for word in words], rest
    return [FixedField("u1", 1)] if base == "jsonb" else [], values.view(pa.binary())


def _temporal(micros: Numbers, base: str) -> FixedField:
    since_2000 = micros - _EPOCH_DAYS * DAY
    field = (
        FixedField(">i4", since_2000 // DAY) if base == "date" else FixedField(">i8", since_2000)
    )
    if np.abs(micros).max() < FOREVER:
        return field
    ends = np.iinfo(field.format[1:])
    endless = [micros == FOREVER, micros == -FOREVER]
    return field._replace(values=np.select(endless, [ends.max, ends.min], field.values))


def _pack(fields: Iterable[FixedField], size: int) -> pa.Array:
    fields = list(fields)
    packed = arrays.empty(size, [(str(i), field.format) for i, field in enumerate(fields)])
    for i, field in enumerate(fields):
        packed[str(i)] = field.values
    bounds = np.arange(0, (size + 1) * packed.itemsize, packed.itemsize, np.int32)
    return arrays.from_offsets(packed.view(np.uint8), bounds, pa.binary())
