"""Cells bound for text, and for the types whose text Postgres reads for us."""

import binascii
import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace import arrays
from headrace.arrays import Mask
from headrace.batch import Column
from headrace.options import Options
from headrace.schema import intervals
from headrace.schema.cells import as_text, tidy
from headrace.schema.faults import Checked, Fault, Objection
from headrace.schema.table import JSONS, TEXTS, ColumnType
from headrace.schema.temporal_patterns import OFFSET, clock
from headrace.table_names import MAX_BYTES

_HEX = "[0-9a-fA-F]"
# What Postgres reads exactly in these types. It would round, drop or guess at anything else.
READ_EXACTLY = {
    "time": rf" *(?:{clock()}|24:00(?::00)?) *",
    "timetz": rf" *{clock()}{OFFSET} *",
    "cidr": r"(?:\d+(?:\.\d+){3}|[\d.]+/\d+|.*:.*)",
    "macaddr": rf" *(?:{_HEX}{{1,2}}(?:[:-]{_HEX}{{1,2}}){{5}}|(?:{_HEX}{{2}}[:.-]?){{6}}) *",
    **dict.fromkeys(("oid", "xid", "xid8", "cid"), r" *(?:0|[1-9]\d*) *"),
    "char": r"[\x01-\x7f]",
}
HOLDS_A_NUL = Objection(
    "holds a NUL character, which Postgres cannot store",
    "To load the text without it, set `nul` to drop.",
)
_BYTES = r"\\x(?:[0-9a-fA-F]{2})*"
_UUID = "-?".join(f"[0-9a-fA-F]{{{digits}}}" for digits in (8, 4, 4, 4, 12))
# The units of an interval from the largest down, each with its bit in the type's modifier and the
# clock times that need no smaller unit.
_INTERVAL_UNITS = [
    (2, "years?", "0+:00:00"),
    (1, "mon(?:th)?s?", "0+:00:00"),
    (3, "weeks?|days?", "0+:00:00"),
    (10, "hours?", r"\d+:00(?::00)?"),
    (11, "min(?:ute)?s?", r"\d+:\d\d(?::00)?"),
    (12, "sec(?:ond)?s?", r"\d+:\d\d(?::\d\d(?:\.\d+)?)?|\d+\.\d+ *sec(?:ond)?s?"),
]


def convert(column: Column, type_: ColumnType, options: Options) -> Checked:
    cells = as_text(column, options)
    if type_.base in JSONS and column.json:
        return _json(arrays.only(column.json(), arrays.present(cells)), type_, options)
    if type_.labels is not None:
        return _labels(cells, type_, options)
    if type_.base not in TEXTS:
        cells = _unless_null(cells, options)
    if type_.base == "uuid":
        return _from_hex(pc.utf8_trim(cells, " {}"), _UUID, "is not a UUID")
    if type_.base == "bytea":
        return _from_hex(cells, _BYTES, r"is not \x and hexadecimal digits")
    if type_.base == "interval":
        return intervals.convert(cells, type_, may_respell=column.dialect != "literal")
    return cells, _faults(cells, type_)


def encoding_faults(cells: pa.Array, encoding: str | None) -> list[Fault]:
    """The cells with a character that the database's encoding lacks."""
    if not encoding or cells.type != pa.string() or arrays.content(cells).max(initial=0) < 128:
        return []

    def is_unstorable(text: str) -> bool:
        try:
            text.encode(encoding)
        except UnicodeEncodeError:
            return True
        return False

    if not is_unstorable(arrays.content(cells).tobytes().decode(errors="replace")):
        return []
    rows = _rows_where(cells, arrays.present(cells), is_unstorable)
    reason = f"has a character that the database's encoding, {encoding}, cannot store"
    return [Fault(rows, reason, "Load it into a database with the encoding UTF8.")]


def precision_faults(cells: pa.Array, type_: ColumnType) -> list[Fault]:
    """The times and intervals that a modifier, as in time(0), could round.

    This is for the parts of a value. For a whole column, Postgres itself makes the comparison.
    """
    if type_.modifier < 0 or type_.base not in ("time", "timetz", "interval"):
        return []
    places = min(type_.modifier & 0xFFFF, 6)
    rounded = arrays.matches(cells, rf".*[.,]\d{{{places}}}0*[1-9].*")
    if type_.base == "interval":
        last = max(
            i for i, unit in enumerate(_INTERVAL_UNITS) if type_.modifier >> 16 >> unit[0] & 1
        )
        words = "|".join(word for _, word, _ in _INTERVAL_UNITS[: last + 1])
        exact = rf"(?i: *(?:[+-]?\d+ *(?:{words}) *)*(?:[+-]?(?:{_INTERVAL_UNITS[last][2]}))? *)"
        rounded |= arrays.present(cells) & ~arrays.matches(cells, exact)
    return [Fault(rounded, f"is not a value that {type_.sql} holds exactly")]


def _json(values: pa.Array, type_: ColumnType, options: Options) -> Checked:
    """JSON that a reader has checked already, so that only dropping NULs can spoil it."""
    if options.nul != "drop" or b"\\u0000" not in arrays.content(values).tobytes():
        return values, []
    # An escaped backslash is matched and put back, so that it starts no escape of its own.
    values = pc.replace_substring_regex(values, r"(\\\\)|\\u0000", r"\1")
    return values, _faults(values, type_)


def _faults(cells: pa.Array, type_: ColumnType) -> list[Fault]:
    """What Postgres would refuse for the whole COPY, or accept and change."""
    found = []
    if not arrays.content(cells).min(initial=1):
        nul = arrays.to_mask(pc.match_substring(cells, "\0"))
        found.append(Fault(nul, *HOLDS_A_NUL))
    if regex := READ_EXACTLY.get(type_.base):
        inexact = arrays.present(cells) & ~arrays.matches(cells, regex)
        found.append(Fault(inexact, f"is not a value that {type_.sql} holds exactly"))
    if type_.base in ("varchar", "bpchar") and type_.modifier >= 0:
        too_long = arrays.to_numpy(pc.utf8_length(cells), np.int32) > type_.modifier - 4
        found.append(Fault(too_long, f"is too long for {type_.sql}"))
    if type_.base == "name":
        too_long = arrays.present(cells) & (arrays.lengths(cells) > MAX_BYTES)
        found.append(Fault(too_long, f"is too long for {type_.sql}"))
    if type_.base == "jsonb":
        has_two_keys = arrays.to_numpy(pc.count_substring(cells, ":"), np.int32) > 1
        repeats = _rows_where(cells, has_two_keys, _repeats_a_key)
        found.append(Fault(repeats, "repeats a key, of which jsonb would keep only the last"))
    return found


def _rows_where(cells: pa.Array, candidates: Mask, test: Callable[[str], bool]) -> Mask:
    rows = np.zeros(len(cells), bool)
    rows[candidates] = list(map(test, cells.filter(arrays.from_numpy(candidates)).to_pylist()))
    return rows


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise KeyError


_KEY_CHECKER = json.JSONDecoder(object_pairs_hook=_refuse_repeats, parse_int=len)


def _repeats_a_key(text: str) -> bool:
    try:
        _KEY_CHECKER.decode(text)
    except KeyError:
        return True
    except (ValueError, RecursionError):  # Postgres will say what is wrong with it.
        pass
    return False


def _labels(cells: pa.Array, type_: ColumnType, options: Options) -> Checked:
    labels = arrays.strings(type_.labels or ())
    tidied = _unless_null(pc.utf8_trim_whitespace(cells), options)
    cells = pc.if_else(pc.is_in(cells, labels), cells, tidied)
    unknown = arrays.present(cells) & ~arrays.to_mask(pc.is_in(cells, labels))
    return cells, [Fault(unknown, f"is not a value of {type_.sql}")]


def _unless_null(cells: pa.Array, options: Options) -> pa.Array:
    return arrays.only(cells, arrays.present(tidy(cells, "other", options)))


def _from_hex(cells: pa.Array, regex: str, reason: str) -> Checked:
    good = arrays.matches(cells, regex)
    digits = pc.replace_substring(pc.ascii_ltrim(arrays.only(cells, good), "\\x"), "-", "")
    data = binascii.unhexlify(arrays.content(digits).data)
    values = arrays.from_offsets(data, arrays.offsets(digits) // 2, pa.binary())
    return arrays.only(values, good), [Fault(arrays.present(cells) & ~good, reason)]
