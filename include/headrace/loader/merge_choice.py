"""Which files of a pattern a merge loads, and in which order, so that old rows never win.

New files come after those that were merged before. A file that has changed keeps its place, so
the files after it are merged again. So does a file that fills a gap in a dated or numbered series.
"""

from collections.abc import Callable
from math import inf

from headrace.loader import dated_patterns, file_entries, file_series, repeat_refusals
from headrace.loader.known_files import FileChoice, KnownFiles
from headrace.postgres.ledger.state import LedgerUpdate, LoadedFile
from headrace.sources import locations
from headrace.sources.files import File


def choose(files: list[File], known: KnownFiles, has_rows: Callable[[File], bool]) -> FileChoice:
    choice = FileChoice()
    places = {file: _place(versions) for file in files if (versions := known.versions_of(file))}
    wanted = []
    for file in files:
        if file.locations and known.is_unchanged(file):
            choice.update += known.refresh(file)
        elif known.belongs_to_another_run(file, has_rows):
            continue
        elif file.locations and file not in places and _is_old_content(file, known, has_rows):
            copies = known.copies_of(file)
            places[file] = _place(copies)
            moved_from = copies if known.has_moved(file, copies) else []
            origin = moved_from[-1].origin or moved_from[-1].location if moved_from else None
            choice.update.files += known.entries_for(file, int(places[file]), origin)
            choice.update.forgotten_files += moved_from
        else:
            wanted.append(file)
    if not wanted or not _order_matters(known):
        choice.files = wanted
        return choice

    choice.if_rows_change = dated_patterns.check_keys(wanted, known, has_rows)
    places |= file_series.places_of_late_files(
        [file for file in wanted if file not in places], known
    )
    earliest = min(wanted, key=lambda file: places.get(file, inf))
    if earliest in places:
        if not known.options.newest:  # It decides all but ties.
            _require_later_files(earliest, places[earliest], files, known, choice)
        merged = {*places, *wanted}
        later = [f for f in files if f in merged and places.get(f, inf) >= places[earliest]]
        wanted = sorted(later, key=lambda file: places.get(file, inf))
    choice.files = wanted
    return choice


def choose_again(files: list[File], known: KnownFiles) -> FileChoice:
    """Merge the files that are there and forget the others, so that no later load asks for them."""
    is_in_pattern = locations.matcher(known.source)
    earlier = [entry for entry in known.all_entries if is_in_pattern(entry.location)]
    return FileChoice(list(files), LedgerUpdate(forgotten_files=earlier))


def _place(entries: list[LoadedFile]) -> float:
    return max(entry.place or 0 for entry in entries)


def _order_matters(known: KnownFiles) -> bool:
    return known.options.keep_existing != "rows"


def _is_old_content(file: File, known: KnownFiles, has_rows: Callable[[File], bool]) -> bool:
    """Whether a new location holds a file that was merged before, and must not be merged again."""
    copies = known.copies_of(file)
    if not copies:
        return False
    if known.options.repeated_files == "skip":
        return True
    # Values may well return to what they were, and the next file of a series says just that.
    if any(file_series.are_two_of_a_series(file.locations[-1], entry.location) for entry in copies):
        return False
    if known.has_moved(file, copies):
        return True
    if known.options.repeated_files == "append" or not _order_matters(known):
        return False
    if known.options.newest:
        return False
    if known.state.files_after(int(_place(copies))) and has_rows(file):
        raise repeat_refusals.repeated(file, copies[0].location.partition("#")[0])
    return False


def _require_later_files(
    earliest: File, place: float, files: list[File], known: KnownFiles, choice: FileChoice
) -> None:
    is_in_pattern = locations.matcher(known.source)
    present = [entry for file in files for entry in known.versions_of(file)]
    accounted_for = {entry.id for entry in (*present, *choice.update.forgotten_files)}
    # A copy that was skipped shares its original's place, and need not be kept.
    repeated = {(entry.place, *file_entries.contents_of(entry)) for entry in present}
    for entry in known.state.files_after(int(place)):
        ours = is_in_pattern(entry.location) and known.concerns(entry)
        is_copy = (entry.place, *file_entries.contents_of(entry)) in repeated
        if ours and entry.id not in accounted_for and not is_copy:
            raise repeat_refusals.later_file_gone(earliest, entry.location)
