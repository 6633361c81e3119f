"""Notice when two keys that are spelled differently could be one value, as 1.1 and 1.10 are.

A key's form is its text with every digit made a zero. Its value and its form together give its
spelling, so two spellings of one value have different forms. Keeping every key would take memory
without bound. Instead we group values so that a source with one way of writing uses one form in
each group, and keep the range of values that each form covers there. Where no two ranges overlap,
no two keys can collapse. The ledger keeps the ranges for later loads.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from headrace import arrays
from headrace.arrays import Numbers
from headrace.batch import Dialect
from headrace.options import Options
from headrace.schema import cells, decimals, numbers, temporal
from headrace.schema.matching import Matches
from headrace.schema.patterns import ValuePattern
from headrace.schema.table import SpellingRange

_CONVENTIONS = {"number": (".", ","), "temporal": ("dmy", "mdy")}
_WHOLE = "places 0"  # The group of the numbers that need no decimal places.
# The hours at which the width of the hour, or AM and PM, can change.
_HOUR_CHANGES = np.array([1, 10, 12, 13, 22])
# The microseconds in a day, a minute, a second and each decimal place of a second.
_UNITS = [temporal.DAY, 60 * temporal.SECOND, *(10**power for power in range(6, 0, -1))]


@dataclass
class KeySpellings:
    """The ranges of one column. Those of values such as 03/04/2025 are kept for each convention."""

    ranges: dict[tuple[str | None, str, str], SpellingRange] = field(default_factory=dict)

    def add(self, convention: str | None, new: SpellingRange) -> None:
        old = self.ranges.get(key := (convention, new.group, new.form), new)
        self.ranges[key] = replace(old, low=min(old.low, new.low), high=max(old.high, new.high))

    def update(self, other: "KeySpellings") -> None:
        for (convention, _, _), each in other.ranges.items():
            self.add(convention, each)

    def under(self, convention: str, earlier: Iterable[SpellingRange]) -> list[SpellingRange]:
        """The ranges once the convention is settled, joined with those of earlier loads."""
        joined = KeySpellings()
        ours = (each for key, each in self.ranges.items() if key[0] in (None, convention))
        for each in (*earlier, *ours):
            joined.add(None, each)
        return list(joined.ranges.values())


def overlap(ranges: Iterable[SpellingRange]) -> tuple[str, str] | None:
    """Examples of two spellings that could both be given to one value, if there are any."""
    groups = defaultdict(list)
    for each in ranges:
        groups[each.group].append(each)
    for group in groups.values():
        group.sort(key=lambda each: each.low)
        for lower, higher in pairwise(group):
            if higher.low <= lower.high:
                return lower.example, higher.example
    return None


def are_bigints(ranges: Iterable[SpellingRange]) -> bool:
    """Whether all the keys are whole numbers within 64 bits, however they are spelled."""
    return all(each.group == _WHOLE and max(-each.low, each.high) < 2**63 for each in ranges)


def observe(matches: Matches, dialect: Dialect, options: Options) -> KeySpellings:
    found = KeySpellings()
    if matches.by_shortcut and all(each.shortcut == "whole" for each in matches.expected):
        for each in _of_plain_integers(matches.written.drop_null()):
            found.add(None, each)
        return found
    for family in {pattern.family for pattern in matches.patterns} - {"other"}:
        # A spreadsheet's dates are spelled by our own reader, and so in one way.
        if dialect == "literal" and family == "temporal":
            continue
        typed = [p for p in matches.patterns if p.family == family and p.type != "text"]
        depends = any(pattern.proves or pattern.ambiguous for pattern in typed)
        for convention in _CONVENTIONS[family] if depends else (None,):
            readable = {pattern for pattern in typed if pattern.proves in (None, convention)}
            if not readable or not matches.expected <= readable:
                continue
            keep = arrays.present(matches.cells) & ~matches.mask(matches.others.keys() - readable)
            if not keep.any():
                continue
            written = matches.written.filter(arrays.from_numpy(keep))
            tidied = written if matches.by_shortcut else cells.tidy(written, dialect, options)
            if family == "number":
                ranges = _of_numbers(written, tidied, readable, convention or ".")
            elif family == "temporal":
                ranges = _of_times(written, tidied, convention or "dmy", options.timezone)
            else:
                truth = arrays.to_mask(tidied.cast(pa.bool_())).astype(np.int64)
                ranges = _ranges(written, "truth", truth, truth, np.zeros_like(truth))
            for each in ranges:
                found.add(convention, each)
    return found


def _of_plain_integers(written: pa.Array) -> Iterator[SpellingRange]:
    """As `_of_numbers`, but quicker for the commonest keys, whose length gives their form."""
    values = arrays.to_numpy(written.cast(pa.int64()), np.int64)
    negative = arrays.first_bytes(written) == ord("-")
    codes = arrays.lengths(written) * 2 + negative
    for code in np.flatnonzero(np.bincount(codes)).tolist():
        length, sign = code // 2, "-" * (code % 2)
        alike = values[codes == code]
        form = ascii(sign.ljust(length, "0"))
        low, high = int(alike.min()), int(alike.max())
        yield SpellingRange(_WHOLE, f"{form} 0", float(low), float(high), f"{sign}{abs(low)}")


def _of_numbers(
    written: pa.Array, tidied: pa.Array, patterns: set[ValuePattern], decimal: str
) -> Iterator[SpellingRange]:
    """Numbers are grouped by the decimal places that they need."""
    plain = numbers.as_plain(tidied, patterns, decimal)
    values = np.nan_to_num(arrays.to_numpy(plain.cast(pa.float64()), np.float64))
    places = exponents = np.zeros(len(plain), np.int64)
    if any(pattern.type != "bigint" for pattern in patterns):
        parts = decimals.take_apart(plain)
        places = np.maximum(-parts.reduced().exponent, 0)
        # 1.0e3 and 0.1e4 have one form, so the exponent has to tell them apart.
        exponents = parts.exponent
    return _ranges(written, "places", values, places, exponents)


def _of_times(
    written: pa.Array, tidied: pa.Array, order: str, timezone: str | None
) -> Iterator[SpellingRange]:
    """Times are grouped by all that changes their form: month, width of day and hour, precision."""
    local, offsets, has_offset = temporal.parse(tidied, order)
    days = (local // temporal.DAY).astype("M8[D]")
    months = days.astype("M8[M]")
    short_day = (days - months).astype(np.int64) < 9
    hours = _HOUR_CHANGES.searchsorted(local % temporal.DAY // (3600 * temporal.SECOND), "right")
    precision = sum(local % unit != 0 for unit in _UNITS)
    groups = ((months.astype(np.int64) % 12 * 2 + short_day) * 10 + hours) * 10 + precision
    nothing = np.zeros_like(groups)
    yield from _ranges(written, "time", local, groups, nothing, _before_offset)
    if timezone:
        zone_offsets, _ = temporal.utc_offsets(local, ZoneInfo(timezone))
        offsets = np.where(has_offset, offsets, zone_offsets)
    if timezone or has_offset.any():
        # One place changes its offset at most once in a quarter, so its ranges do not overlap.
        instants = local - offsets
        quarters = instants.astype("M8[us]").astype("M8[M]").astype(np.int64) // 3
        seconds = offsets // temporal.SECOND
        yield from _ranges(written, "quarter", instants, quarters, seconds, _from_offset)


def _before_offset(form: str) -> str:
    return form[: temporal.offset_start(form)]


def _from_offset(form: str) -> str:
    return form[temporal.offset_start(form) :]


def _ranges(
    written: pa.Array,
    grouping: str,
    values: Numbers,
    groups: Numbers,
    variants: Numbers,
    relevant_part: Callable[[str], str] = str,
) -> Iterator[SpellingRange]:
    """A range for each group and form. `variants` tell apart spellings that share a form."""
    forms, form_of_row = arrays.forms(written)
    codes = (groups * 2**18 + variants) * len(forms) + form_of_row
    distinct = arrays.from_numpy(codes).dictionary_encode()
    which, count = arrays.to_numpy(distinct.indices, np.int32), len(distinct.dictionary)
    low, high = np.full(count, np.inf), np.full(count, -np.inf)
    np.minimum.at(low, which, values := values.astype(np.float64, copy=False))
    np.maximum.at(high, which, values)
    # Codes are numbered as they first appear, so each first row is where the greatest one rises.
    first_rows = np.maximum.accumulate(which).searchsorted(np.arange(count))
    for code, row in enumerate(first_rows.tolist()):
        # The ledger gets ASCII only, because not every database can store other characters.
        form = ascii(relevant_part(forms[form_of_row[row]]))
        yield SpellingRange(
            group=f"{grouping} {groups[row]}",
            form=f"{form} {variants[row]}",
            low=float(low[code]),
            high=float(high[code]),
            example=ascii(written[row].as_py()[:80])[1:-1],
        )
