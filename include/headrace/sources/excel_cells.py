"""A sheet's cells as the text that the loader reads."""

from datetime import date, datetime, time, timedelta
from itertools import compress, repeat
from operator import is_not
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import python_calamine as calamine

from headrace import arrays
from headrace.batch import Column
from headrace.sources.excel_workbook import BadCell

_TYPES_IN_JSON = {bool, int, float, date, datetime, time}
# JSON spells these floats in another way: tiny and huge ones, the negative zero, and NaN.
_UNLIKE_PYTHON = (b"e", b"0.0000", b"-0.0,", b"null")


def spell(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return repr(cell + 0.0).removesuffix(".0")  # Adding zero takes the sign off -0.0.
    if isinstance(cell, calamine.CellError):
        return cell.value
    if isinstance(cell, BadCell):
        return cell.shown
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell.days < 0)}{hours}{str(rest)[1:]}"
    return cell.isoformat() if type(cell) is date else str(cell)


def to_column(cells: list[Any]) -> Column:
    """Spells text and other values apart, since each can be done without a call for each cell."""
    types = list(map(type, cells))
    text_cells = types.count(str)
    if text_cells == len(cells):
        values, literal = _texts(cells), None
    elif not text_cells:
        values, literal = _values(cells, set(types)), np.ones(len(cells), bool)
    else:
        literal = np.frombuffer(bytearray(map(is_not, types, repeat(str))), bool)
        texts = _texts(list(compress(cells, (~literal).tobytes())))
        others = _values(list(compress(cells, literal.tobytes())), set(types) - {str})
        order = np.where(literal, text_cells + literal.cumsum(), (~literal).cumsum()) - 1
        values = pa.concat_arrays([texts, others]).take(arrays.from_numpy(order))
    return Column(arrays.only(values, arrays.lengths(values) > 0), "other", literal)


def _texts(cells: list[str]) -> pa.Array:
    values = _split("\0".join([*cells, ""]).encode(), b"\0")
    return values if len(values) == len(cells) else arrays.strings(cells)  # A cell holds a NUL.


def _values(cells: list[Any], types: set[type]) -> pa.Array:
    """Gives what `spell` does. JSON's spellings are nearly the same, and ten times as quick."""
    if types <= _TYPES_IN_JSON:
        listed = msgspec.json.encode(cells)[1:-1] + b","
        if float not in types or not any(mark in listed for mark in _UNLIKE_PYTHON):
            listed = listed.replace(b".0,", b",") if float in types else listed
            return _split(listed.translate(bytes.maketrans(b"T", b" "), b'"'), b",")
    return arrays.strings(list(map(spell, cells)))


def _split(data: bytes, end_mark: bytes) -> pa.Array:
    """The strings in `data`, each of which is followed by the mark."""
    ends = arrays.find_bytes(data, end_mark)
    bounds = np.append(0, ends - np.arange(len(ends)))
    return arrays.from_offsets(data.replace(end_mark, b""), bounds, pa.string())
