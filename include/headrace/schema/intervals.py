"""The spellings of an interval that Postgres reads as they are meant.

Its parser takes almost anything: a comma as a space, a number without a unit as seconds, and a
minus as the sign of one field only. So we list what it may be given, and all else is a bad row.
"""

import pyarrow as pa
import pyarrow.compute as pc

from headrace import arrays
from headrace.arrays import Mask
from headrace.schema.faults import Checked, Fault
from headrace.schema.table import ColumnType


def _number(places: int) -> str:
    return rf"[+-]?(?:\d+(?:\.\d{{0,{places}}}0*)?|\.\d{{1,{places}}}0*)"


# Postgres rounds a fraction of a year to months, and any time to microseconds.
_YEARS = r"[+-]?\d+(?:\.(?:25|5|75)?0*)?"
_ANY = _number(6)
_WITH_UNIT = (
    rf"(?:{_YEARS} *(?:y|yrs?|years?|decades?|century|centuries|millenni(?:um|a))"
    rf"|{_ANY} *(?:mons?|months?|w|weeks?|d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?)"
    rf"|{_number(3)} *(?:ms|msecs?|milliseconds?)"
    r"|[+-]?\d+(?:\.0*)? *(?:us|usecs?|microseconds?))"
)
_CLOCK = r"[+-]?\d+:\d\d?(?::\d\d?)?(?:\.\d{1,6}0*)?"
_IN_WORDS = rf"(?:@ *)?(?:{_WITH_UNIT},? *)*(?:{_WITH_UNIT}|{_CLOCK})(?: +ago)?"
_ISO = (
    rf"P(?:{_YEARS}Y)?(?:{_ANY}[MWD])*(?:T(?:{_ANY}[HMS])*)?"
    r"|P\d{4}-\d\d-\d\d(?:T\d\d:\d\d:\d\d(?:\.\d{1,6}0*)?)?"
)
_SQL_STANDARD = rf"[+-]?\d+-\d\d?|(?:[+-]?\d+-\d\d? +)?[+-]?\d+ +{_CLOCK}"
_READABLE = rf"(?i:\s*(?:{_IN_WORDS}|{_ISO}|{_SQL_STANDARD}|(?:@ )?0|[+-]?infinity)\s*)"

# The minus of -1h30m is meant for the whole, but that of Python's "-1 day, 23:00:00" is not.
_OPEN_SIGN = r"\s*-[\d.]+(?:(?:-\d+)? +| *[A-Za-z]+,? *)[\d.].*"
_PYTHON_NEGATIVE = rf"\s*-\d+ days?, {_CLOCK}\s*"
# Postgres reads every m as minutes.
_MAY_BE_MONTHS = r"\s*[+-]?[\d.]+ *M\s*|.*\d *(?i:(?:y|yrs?|years?),? *[+-]?[\d.]+ *m(?:[^a-z].*)?)"
_ISO_START = r"\s*P.*"

_TIME_SPAN = r"^\s*(-?)(\d+)\.(\d\d:\d\d:\d\d(?:\.\d+)?)\s*$"  # .NET writes 1.02:03:04.
_MINUTE_TO_SECOND = 1 << 11 | 1 << 12  # As the type's modifier has it.
_HINT = 'Write it as in "1 day 02:03:04" or "-1.5 hours", or load it into a text column.'


def convert(cells: pa.Array, type_: ColumnType, may_respell: bool) -> Checked:
    unclear = _unclear(cells)
    if may_respell and unclear.any():
        cells = pc.replace_substring_regex(cells, _TIME_SPAN, r"\1\2 days \1\3")
        unclear = _unclear(cells)
    if type_.modifier >> 16 == _MINUTE_TO_SECOND:
        # The type takes 12:30 for minutes and seconds, but the cells are read without a modifier.
        unclear |= arrays.matches(cells, r"[^:]*:\d+\s*")
    reason = f"is not plainly a value that {type_.sql} holds exactly"
    return cells, [Fault(unclear, reason, _HINT)]


def _unclear(cells: pa.Array) -> Mask:
    doubtful = arrays.matches(cells, f"{_OPEN_SIGN}|{_MAY_BE_MONTHS}")
    if doubtful.any():
        doubtful = doubtful & ~arrays.matches(cells, f"{_PYTHON_NEGATIVE}|{_ISO_START}")
    return doubtful | (arrays.present(cells) & ~arrays.matches(cells, _READABLE))
