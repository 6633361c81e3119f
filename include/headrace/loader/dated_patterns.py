"""Refuse to undo what a pattern has loaded for a later date, when a template changes its date.

The later files lie outside this run's pattern, and had their own values in `add`. So they cannot
be loaded again after an earlier one, as the files of one pattern are.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from itertools import groupby, product

from headrace.errors import Refused
from headrace.loader.known_files import KnownFiles
from headrace.loader.steps.adding import value_from_path
from headrace.postgres.ledger.state import LoadedFile
from headrace.postgres.slices import SliceName
from headrace.schema import names
from headrace.sources import locations
from headrace.sources.files import File

_GAP = r"(?:[-_./ T:]|/[a-z]+=)?"
_DATE = re.compile(
    rf"(?<!\d)(?:19|20)\d\d{_GAP}(?:0[1-9]|1[0-2])"
    rf"(?:{_GAP}(?:0[1-9]|[12]\d|3[01])(?:{_GAP}[0-5]\d){{0,3}})?(?!\d)"
)
_AGAIN = "`again`, for this date and then for each later one in order."


def check_keys(
    files: Iterable[File], known: KnownFiles, has_rows: Callable[[File], bool]
) -> Refused | None:
    """For the files of a merge. Returns the refusal that is due if they change a stored row."""
    options = known.options
    # `delete_missing` leaves no time of deletion that `newest` could compare a row with.
    if options.newest and not options.delete_missing:
        return None
    has_rows = cache(has_rows)
    for file, entry in _with_later_entries(files, known):
        if not _have_other_keys(file, entry, known) and has_rows(file):
            # Where loads delete rows, even a new key may be one that a later date has removed.
            if options.delete_missing:
                raise _undoing(file, entry, f"Set {_AGAIN}")
            hint = f"Set `newest` to the column that tells which row is newer. Or set {_AGAIN}"
            if options.deleted_when:
                raise _undoing(file, entry, hint)
            return _undoing(file, entry, hint)
    return None


def check_slices(files: Iterable[File], known: KnownFiles, replaced: Collection[SliceName]) -> None:
    for file, entry in _with_later_entries(files, known):
        if any(name in replaced for name in entry.slices or ()):
            raise _undoing(file, entry, f"They share a slice, so set {_AGAIN}")


def check_table(files: Iterable[File], known: KnownFiles) -> None:
    """For files that stand for the whole table, which is then as new as the latest of them."""
    by_date = {_date_in(file.locations[-1]): file for file in _dated(files, known)}
    latest = {start: by_date[start, date] for start, date in sorted(by_date)}
    for file, entry in _with_later_entries(latest.values(), known):
        hint = "This load stands for the whole table. To go back to its date, set `again`."
        raise _undoing(file, entry, hint)


def _dated(files: Iterable[File], known: KnownFiles) -> list[File]:
    """The files that are judged by their dates."""
    if known.options.again or not any(map(_DATE.search, known.source.patterns)):
        return []
    return [file for file in files if file.locations and _DATE.search(file.locations[-1])]


def _with_later_entries(
    files: Iterable[File], known: KnownFiles
) -> Iterator[tuple[File, LoadedFile]]:
    if not (dated := _dated(files, known)):
        return
    matches_undated = locations.matcher(known.source, _undated)
    others = [
        (entry, _date_in(entry.location))
        for entry in known.state.files_after(0)
        if known.part.overlaps(entry.part) and not known.is_in_pattern(entry.location)
        if matches_undated(entry.location)
    ]
    for (start, date), alike in groupby(dated, lambda file: _date_in(file.locations[-1])):
        later = [entry for entry, theirs in others if theirs[0] == start and theirs[1] > date]
        yield from product(alike, later)


def _date_in(location: str) -> tuple[str, tuple[str, ...]]:
    """What comes before the location's first date, and its dates."""
    return _DATE.split(location, 1)[0], tuple(_DATE.findall(location))


def _undated(location: str) -> str:
    return _DATE.sub(lambda date: re.sub(r"\d", "0", date[0]), location)


def _have_other_keys(file: File, entry: LoadedFile, known: KnownFiles) -> bool:
    """Whether `add` gives a column of the key one value in the file and another in the entry."""
    key, ours = set(map(names.snake, known.options.key)), known.part.constants
    theirs = entry.part.constants if entry.part else {}
    for column, added in known.options.added_columns.items():
        if (name := names.snake(column)) not in key:
            continue
        if added.origin == "file":
            if value_from_path(added, file.locations[-1]) != value_from_path(added, entry.location):
                return True
        elif name in ours and name in theirs and ours[name] != theirs[name]:
            return True
    return False


def _undoing(file: File, later: LoadedFile, hint: str) -> Refused:
    return Refused(
        f"{file.name} is of an earlier date than {later.location}, which was loaded already and "
        "lies outside this pattern, so loading it might undo newer rows.",
        hint,
    )
