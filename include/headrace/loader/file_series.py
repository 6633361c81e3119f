"""Tell from their names which files of a dated or numbered series have come late."""

import posixpath
import re
from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from headrace.loader.known_files import KnownFiles
from headrace.postgres.ledger.state import LoadedFile
from headrace.sources import finding, locations
from headrace.sources.files import File

_DIGITS = re.compile(r"[0-9]+")
_YEAR_FIRST = re.compile(r"(?:19|20)\d\d\D*(?:0[1-9]|1[0-2])(?:\D*(?:0[1-9]|[12]\d|3[01])|\D|$)")
_EPOCH_TIME = re.compile(r"1[5-9]\d{8}(?:\d{3})?")
# Numbers that lie further apart may be random ids, or months and hours that have started over.
_WIDEST_GAP = 5
# A name may have several numbers, so the next name in order need not be one that it precedes.
_NEIGHBOURS = 50


class _SeriesEntry(NamedTuple):
    numbers: list[int]
    location: str
    place: float


def places_of_late_files(
    new: list[File], known: KnownFiles, entries: Iterable[LoadedFile] | None = None
) -> dict[File, float]:
    """Each goes just before the next of its series that was merged already.

    A caller that has read all the ledger's `entries` saves a round trip by giving them.
    """
    last_first = sorted(new, key=lambda file: finding.name_order(file.name), reverse=True)
    stems = {file: _stems(file.locations[-1]) for file in last_first if file.locations}
    wanted = {locations.series_of(stem) for own in stems.values() for stem in own}
    by_series: dict[str, list[_SeriesEntry]] = defaultdict(list)

    def add(location: str, place: float) -> None:
        entry = _SeriesEntry(_numbers(location), location, place)
        insort(by_series[locations.series_of(location)], entry)

    for entry in filter(
        known.concerns, known.state.files_like(wanted) if entries is None else entries
    ):
        for location in filter(None, (entry.location, entry.origin)):
            if locations.series_of(location) in wanted:
                add(location, entry.place or 0)

    places = {}
    for file, own in stems.items():
        later = []
        for stem in own:
            series = by_series[locations.series_of(stem)]
            start = bisect(series, _numbers(stem), key=lambda each: each.numbers)
            following = series[start : start + _NEIGHBOURS]
            later += [each.place for each in following if _precedes(stem, each.location)]
        if later:
            places[file] = min(later) - 1 / (len(stems) + 1)
            add(file.locations[-1], places[file])
    return places


def are_two_of_a_series(location: str, other: str) -> bool:
    is_one_series = locations.series_of(location) == locations.series_of(other)
    return is_one_series and _numbers(location) != _numbers(other)


def _stems(location: str) -> set[str]:
    """The location, and its starts that end in a number: day1_fixed.csv belongs with day1.csv."""
    whole = locations.without_extensions(location)
    numbers = _DIGITS.finditer(whole, len(posixpath.dirname(whole)))
    return {location, *(whole[: each.end()] for each in numbers)} if _numbers(whole) else set()


def _numbers(location: str) -> list[int]:
    return [int(digits) for digits in _DIGITS.findall(locations.without_extensions(location))]


def _precedes(location: str, later: str) -> bool:
    """Whether two names of a series prove their order: by a date, an epoch time or a counter."""
    location, later = map(locations.without_extensions, (location, later))
    pairs = zip(_DIGITS.finditer(location), _DIGITS.finditer(later), strict=True)
    (ours, theirs), *others = (pair for pair in pairs if int(pair[0][0]) != int(pair[1][0]))
    date = _YEAR_FIRST.search(location)
    if date and date.start() <= ours.start() <= date.end() + 3 and _YEAR_FIRST.search(later):
        return True
    is_epoch_time = all(_EPOCH_TIME.fullmatch(number[0]) for number in (ours, theirs))
    return is_epoch_time or (not others and int(theirs[0]) - int(ours[0]) <= _WIDEST_GAP)
