"""A column's cells as text: as a text column stores them, and tidied for any other type."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace import arrays
from headrace.batch import Column, Dialect
from headrace.errors import Refused
from headrace.options import Options
from headrace.schema.spellings import NULL_WORDS

_ASCII_SPACES = "".join(filter(str.isspace, map(chr, range(128))))
_TYPESET = {
    "\N{MINUS SIGN}": "-",
    "\N{NO-BREAK SPACE}": " ",
    "\N{NARROW NO-BREAK SPACE}": " ",
    "\N{THIN SPACE}": " ",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
}


def as_text(column: Column, options: Options) -> pa.Array:
    """The column as a text column would store it."""
    cells = column.values
    if pa.types.is_floating(cells.type):
        cells = _floats_as_text(cells)
    try:
        cells = cells.cast(pa.string())
    except pa.ArrowInvalid:
        raise Refused("A column of raw bytes can only be loaded into bytea.") from None
    if options.nul == "drop" and not arrays.content(cells).min(initial=1):
        cells = arrays.translate(cells, b"", b"", delete=b"\0")
    if options.trim:
        cells = pc.utf8_trim_whitespace(cells)
    if options.null_values:
        cells = _null_where(cells, cells, options.null_values)
    return cells


def by_dialect(column: Column, options: Options) -> list[tuple[pa.Array, Dialect]]:
    """The column's text, split by who spelled it. Each part is NULL where the other has a value."""
    cells = as_text(column, options)
    if column.literal is None:
        return [(cells, column.dialect)]
    return [
        (arrays.only(cells, column.literal), "literal"),
        (arrays.only(cells, ~column.literal), column.dialect),
    ]


def tidy(cells: pa.Array, dialect: Dialect, options: Options) -> pa.Array:
    """The cells as a typed column reads them: trimmed, in plain signs, and NULL for NA."""
    if dialect == "literal":
        return cells
    if arrays.content(cells).max(initial=0) > 127:
        for typeset, plain in _TYPESET.items():
            cells = pc.replace_substring(cells, typeset, plain)
        cells = pc.utf8_trim_whitespace(cells)
    else:  # This spares Arrow building its Unicode tables, which small loads would notice.
        cells = pc.ascii_trim(cells, _ASCII_SPACES)
    if options.null_values is None:
        return _null_where(cells, pc.ascii_lower(cells), ["", *NULL_WORDS])
    return _null_where(cells, cells, ["", *options.null_values])


def _floats_as_text(floats: pa.Array) -> pa.Array:
    """Whole ones in full, since pandas makes floats of any integers that stand beside a NULL."""
    values = arrays.to_numpy(floats.cast(pa.float64()), np.float64)
    whole = (np.floor(values) == values) & (np.abs(values) < 2.0**63)
    integers = arrays.only(floats, whole).cast(pa.int64(), safe=False).cast(pa.string())
    return pc.coalesce(integers, floats.cast(pa.string()))


def _null_where(cells: pa.Array, compared: pa.Array, words: list[str]) -> pa.Array:
    return arrays.only(cells, ~arrays.to_mask(pc.is_in(compared, arrays.strings(words))))
