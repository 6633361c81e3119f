"""Cells that spell numbers become values of a number type, unless that would round them."""

from collections.abc import Collection
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace import arrays
from headrace.arrays import Mask
from headrace.schema import decimals
from headrace.schema.faults import Checked, Fault, Objection
from headrace.schema.number_patterns import BIGINT, INFINITY, NOT_FINITE
from headrace.schema.patterns import ValuePattern
from headrace.schema.plan import ColumnPlan
from headrace.schema.table import FLOATS, INTEGER_BITS, ColumnType

# What an unconstrained numeric holds before and after the point.
_MAX_WHOLE_DIGITS, _MAX_SCALE = 131_072, 16_383
_MAX_EXPONENT = 9_999  # The greatest that our patterns let a number be spelled with.


def objection(pattern: ValuePattern, plan: ColumnPlan) -> Objection | None:
    is_finite = pattern not in (NOT_FINITE, INFINITY)
    if pattern.family != "number" or not (is_finite or plan.type.base in FLOATS):
        return Objection("is not a number")
    if pattern.proves not in (None, plan.decimal):
        reason = f'is not a number with "{plan.decimal}" as its decimal mark'
        return Objection(reason, "Check `decimal`.")
    return None


def as_plain(cells: pa.Array, patterns: Collection[ValuePattern], decimal: str) -> pa.Array:
    """Numbers of these patterns as programs write them, with a point and a leading minus."""
    if all(each.arrow_parses and not (each.ambiguous and decimal == ",") for each in patterns):
        return cells
    thousands = b"," if decimal == "." else b"."
    cells = pc.ascii_ltrim(arrays.translate(cells, b",", b".", delete=b" '" + thousands), "+")
    if any(pattern.accounting for pattern in patterns):
        unsigned = pc.ascii_rtrim(cells, ")-")
        negative = arrays.lengths(unsigned) < arrays.lengths(cells)
        signed = arrays.concat(decimals.signs(negative), pc.ascii_ltrim(unsigned, "("))
        cells = arrays.only(signed, arrays.present(cells))
    return cells


def convert(plain: pa.Array, type_: ColumnType, are_bigints: bool) -> Checked:
    """Integers and floats come back as such, and numerics as text."""
    if type_.base in FLOATS:
        return _floats(plain, type_)
    if type_.base not in INTEGER_BITS:
        return plain, _numeric_faults(plain, type_)
    if are_bigints:
        return integers(plain.cast(pa.int64()), type_)
    return whole_numbers(plain, type_)


def integers(values: pa.Array, type_: ColumnType) -> Checked:
    if type_.base == "int8":
        return values, []
    limit = 2 ** (INTEGER_BITS[type_.base] - 1)
    numbers = arrays.to_numpy(values, np.int64)
    return values, [_out_of_range((numbers < -limit) | (numbers >= limit), type_)]


def _out_of_range(rows: Mask, type_: ColumnType) -> Fault:
    return Fault(rows, f"is out of range for {type_.sql}")


def whole_numbers(cells: pa.Array, type_: ColumnType) -> Checked:
    """Numbers such as 1.0 and 1e3 as integers, with NULL for those that are not."""
    parts = decimals.take_apart(cells).reduced()
    fractional = parts.exponent < 0
    padding = decimals.zeros(np.where(parts.digit_count > 0, parts.exponent.clip(0, 20), 1))
    spelled = arrays.concat(decimals.signs(parts.negative), parts.digits, padding)
    fits = arrays.matches(spelled, BIGINT.regex)
    whole = arrays.only(spelled, fits & ~fractional & arrays.present(cells))
    values, faults = integers(whole.cast(pa.int64()), type_)
    rounded = Fault(fractional, f"is not a whole number, as {type_.sql} requires")
    return values, [rounded, _out_of_range(~fits, type_), *faults]


def _numeric_faults(cells: pa.Array, type_: ColumnType) -> list[Fault]:
    if type_.modifier >= 0:
        # Postgres packs the precision above a scale of eleven bits, which may be negative.
        packed = type_.modifier - 4
        scale = ((packed & 0x7FF) ^ 1024) - 1024
        whole = (packed >> 16) - scale
    elif arrays.lengths(cells).max(initial=0) + _MAX_EXPONENT > _MAX_SCALE:
        whole, scale = _MAX_WHOLE_DIGITS, _MAX_SCALE
    else:
        return []
    if not decimals.has_exponent(cells):
        # Counting a sign and padding zeros as digits errs on the safe side, and is far quicker.
        places = decimals.fraction_digits(cells)
        before = arrays.lengths(cells) - places - (places > 0)
        if places.max(initial=0) <= scale and before.max(initial=0) <= whole:
            return []
    written = decimals.take_apart(cells)
    parts = written.reduced()
    rounded = ((-parts.exponent > scale) & (parts.digit_count > 0)) | (
        -written.exponent > _MAX_SCALE
    )
    return [
        Fault(rounded, f"has more decimal places than {type_.sql} keeps"),
        _out_of_range(parts.whole_digits > whole, type_),
    ]


def _floats(cells: pa.Array, type_: ColumnType) -> Checked:
    """A float holds a value if it can be printed as that value again."""
    arrow_type, safe_digits = (pa.float32(), 6) if type_.base == "float4" else (pa.float64(), 15)
    values = cells.cast(arrow_type)
    if arrays.lengths(cells).max(initial=0) <= safe_digits and not decimals.has_exponent(cells):
        return values, []
    finite = arrays.present(cells) & ~arrays.matches(cells, f"{NOT_FINITE.regex}|{INFINITY.regex}")
    overflowed = finite & ~arrays.to_mask(pc.is_finite(values))
    written = decimals.take_apart(arrays.only(cells, finite)).reduced()
    shortest = arrays.only(values, finite & ~overflowed).cast(pa.string())
    kept = decimals.take_apart(shortest).reduced()
    rounded = arrays.to_mask(pc.not_equal(written.digits, kept.digits))
    rounded |= written.exponent != kept.exponent
    # Programs often print more digits than the shortest spelling has, such as 17.
    for row in np.flatnonzero(rounded & ~overflowed).tolist():
        printed = f"{values[row].as_py():.{written.digit_count[row] - 1}e}"
        rounded[row] = Decimal(printed) != Decimal(cells[row].as_py())
    return values, [
        _out_of_range(overflowed, type_),
        Fault(rounded, f"would be rounded in {type_.sql}"),
    ]
