"""The ways to spell a date or a time. The regexes match only days that exist."""

from dataclasses import replace
from typing import Any

from headrace.schema.patterns import ValuePattern

MONTHS = "January February March April May June July August September October November December"

_YEAR = r"(?:[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])"
_MULTIPLE_OF_FOUR = "(?:0[48]|[2468][048]|[13579][26])"
_LEAP_YEAR = rf"(?:\d\d{_MULTIPLE_OF_FOUR}|{_MULTIPLE_OF_FOUR}00)"
_MONTH_NUMBERS = [f"0?{month}" if month < 10 else str(month) for month in range(1, 13)]
_PADDED_MONTHS = [f"{month:02}" for month in range(1, 13)]
_MONTH_NAMES = [rf"(?i:{name}|{name[:3]}\.?)" for name in MONTHS.split()]
_MONTH_NAMES[8] += r"|(?i:sept\.?)"
_UP_TO_TWELVE = "(?:0?[1-9]|1[0-2])"
_DAYS_PAST_TWELVE = "1[3-9]|2[0-8]"
_YEAR_FIRST = "2024-01-31"

_SIXTY = r":[0-5]\d"
_MICROSECONDS = r"(?:[.,]\d{1,6}0*)?"
OFFSET = r" ?(?:[Zz]|UTC|GMT|[+-](?:0\d|1[0-5])(?::?[0-5]\d)?)"


def clock(seconds: str = rf"(?:{_SIXTY}{_MICROSECONDS})?") -> str:
    """A regex for a time of day, in 24 hours or in 12."""
    return rf"(?:(?:[01]?\d|2[0-3]){_SIXTY}{seconds}|{_UP_TO_TWELVE}{_SIXTY}{seconds} ?(?i:[ap]m))"


def iso() -> list[ValuePattern]:
    """Dates that start as in 2024-01-31, with or without a time."""
    day = _calendar("{y}-{m}-{d}", _PADDED_MONTHS, r"0[1-9]|1\d|2[0-8]")
    time = rf"(?:{day})[T ](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{{1,6}})?)?"
    with_offset = time + r"(?:Z|[+-](?:0\d|1[0-5])(?::?[0-5]\d)?)"
    strict = _date(day, _YEAR_FIRST, arrow_parses=True, shortcut="iso")
    return [
        strict,
        replace(strict, type="timestamp", regex=time),
        replace(strict, type="timestamptz", regex=with_offset, has_offset=True),
        *_with_times(_date(day, _YEAR_FIRST)),
    ]


def local() -> list[ValuePattern]:
    """All other dates, with or without a time."""
    dates = [
        _date(_calendar("{y}[/-]{m}[/-]{d}", _MONTH_NUMBERS), _YEAR_FIRST),
        *_year_last("[/-]", "31/01/2024", usually=None),
        *_year_last(r"\.", "31.01.2024", usually="dmy"),
        _date(_calendar(r"{y}\.{m}\.{d}", _MONTH_NUMBERS), "2024.01.31"),
        _date(_calendar(r"{d}(?:\.? |[/-]){m}(?:,? |[/-]){y}", _MONTH_NAMES), "31 Jan 2024"),
        _date(_calendar("{m}[ /-]{d}(?:,? |[/-]){y}", _MONTH_NAMES), "Jan 31 2024"),
    ]
    return [pattern for date in dates for pattern in (date, *_with_times(date))]


def _date(regex: str, style: str, **facts: Any) -> ValuePattern:
    return ValuePattern("temporal", "date", regex, style=style, **facts)


def _year_last(gap: str, style: str, usually: str | None) -> list[ValuePattern]:
    day_is_month = "|".join(f"{number}{gap}{number}" for number in _MONTH_NUMBERS)
    day_first, month_first = (
        _calendar(gap.join(fields), _MONTH_NUMBERS, _DAYS_PAST_TWELVE)
        for fields in (["{d}", "{m}", "{y}"], ["{m}", "{d}", "{y}"])
    )
    return [
        _date(f"(?:{day_is_month}){gap}{_YEAR}", style),
        _date(
            gap.join([_UP_TO_TWELVE, _UP_TO_TWELVE, _YEAR]), style, ambiguous=True, usually=usually
        ),
        _date(day_first, style, proves="dmy"),
        _date(month_first, style, proves="mdy"),
    ]


def _calendar(template: str, months: list[str], days: str = r"0?[1-9]|1\d|2[0-8]") -> str:
    """A regex for dates laid out as `template`. `days` are those that every month has."""
    cases = [
        (_YEAR, range(1, 13), days),
        (_YEAR, (1, *range(3, 13)), "29|30"),
        (_YEAR, (1, 3, 5, 7, 8, 10, 12), "31"),
        (_LEAP_YEAR, (2,), "29"),
    ]
    return "|".join(
        template.format(y=year, m=f"(?:{'|'.join(months[i - 1] for i in numbers)})", d=f"(?:{day})")
        for year, numbers, day in cases
    )


def _with_times(date: ValuePattern) -> list[ValuePattern]:
    day = f"(?:{date.regex})(?:[Tt]|,? +)"
    exact = day + clock()
    too_fine = day + clock(rf"{_SIXTY}[.,]\d{{6}}0*[1-9]\d*")
    lossy = replace(date, type="text", loses="its digits beyond microseconds")
    return [
        replace(date, type="timestamp", regex=exact),
        replace(date, type="timestamptz", regex=exact + OFFSET, has_offset=True),
        replace(lossy, regex=too_fine),
        replace(lossy, regex=too_fine + OFFSET, has_offset=True),
    ]
