"""The constants of `add`, by which equal files of two runs may stand for different rows.

A template gives a constant a new value in each run, such as the run's date. Today's file may then
equal yesterday's and still be news.
"""

import re
from collections.abc import Mapping

import msgspec

from headrace.options import Options
from headrace.postgres.ledger.state import LoadedFile
from headrace.schema import names

_SEPARATORS = re.compile(r"[\W_]+")


class RunConstants:
    def __init__(self, options: Options) -> None:
        self.values = {
            names.snake(name): as_text(added.constant)
            for name, added in options.added_columns.items()
            if added.constant is not None
        }
        deciding = options.within or (options.key if options.matches_keys else [])
        # These say which slice or key a row has, so with other values it is another row.
        self.identifying = [name for name in map(names.snake, deciding) if name in self.values]

    def differ(self, entry: LoadedFile) -> bool:
        """Whether the entry's rows have other values, or may have."""
        return bool(self.values) and not self.values.items() <= _recorded(entry).items()

    def of_other_rows(self, entry: LoadedFile) -> dict[str, str]:
        """The entry's values that put its rows into other slices, or gave them other keys."""
        recorded = _recorded(entry) if self.identifying else {}
        return {
            name: recorded[name]
            for name in self.identifying
            if name in recorded and recorded[name] != self.values[name]
        }

    def follow_the_path(self, entry: LoadedFile, location: str) -> bool:
        """Whether a value has changed along with the path, as a date does with its folder."""
        recorded = _recorded(entry) if self.values else {}
        return any(
            _is_only_in(entry.location, location, recorded[name])
            and _is_only_in(location, entry.location, value)
            for name, value in self.values.items()
            if name in recorded
        )


def as_text(constant: object) -> str:
    return constant if isinstance(constant, str) else str(constant).lower()


def _recorded(entry: LoadedFile) -> Mapping[str, str]:
    """Older entries have no constants, but their slices show those that are in `within`."""
    if entry.part and entry.part.constants:
        return entry.part.constants
    if not entry.slices:
        return {}
    first, *others = (msgspec.json.decode(name) for name in entry.slices)
    return {
        names.snake(column): value.removesuffix("T00:00:00")
        for column, value in first.items()
        if all(other.get(column) == value for other in others)
    }


def _is_only_in(location: str, other: str, value: str) -> bool:
    """A path may spell 2026-03-01 as 20260301 or 2026/03/01, and have a short value by chance."""
    location, other, value = (_SEPARATORS.sub("", x).lower() for x in (location, other, value))
    return bool(value) and location.count(value) > other.count(value)
