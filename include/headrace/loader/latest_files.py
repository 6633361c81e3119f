"""Which files do not count under `slice_files: latest`, as far as that shows without their rows."""

from collections.abc import Callable, Collection

from headrace.loader import file_entries, file_series, repeat_refusals
from headrace.loader.known_files import KnownFiles
from headrace.loader.path_slices import PathSlices, PathValues
from headrace.postgres.ledger.state import LoadedFile
from headrace.sources import packing
from headrace.sources.files import File


def superseded(
    files: list[File], changed: Collection[File], paths: PathSlices, counts: Callable[[File], bool]
) -> dict[File, File]:
    """For each changed file whose path shows that a later one has its slice, the last of those.

    `files` are in the order of their arrival, and only one that `counts` can take another's place.
    """
    values = {file: own for file in changed if (own := paths.values_of(file))}
    open_slices = set(values.values())
    last: dict[PathValues, File] = {}
    found = {}
    for file in reversed(files) if values else ():
        own = values.get(file) or paths.values_in(file.name)
        if own in last and file in values:
            found[file] = last[own]
        elif own in open_slices and paths.values_of(file) == own and counts(file):
            open_slices.remove(own)
            last[own] = file
    return found


def is_old_version(
    file: File, copies: list[LoadedFile], known: KnownFiles, has_rows: Callable[[File], bool]
) -> bool:
    """Whether a new file with known content must not become the latest of its slices."""
    unpacked = set(map(packing.name_before_packing, file.locations))
    if any(packing.name_before_packing(entry.location) in unpacked for entry in copies):
        return True  # It was packed or unpacked, and the original was kept.
    if known.options.repeated_files != "fail":
        return known.options.repeated_files == "skip"
    original = max(copies, key=lambda entry: (bool(entry.slices), entry.place or 0))
    later = [
        entry
        for entry in known.state.files_with_slices(original.slices or ())
        if (entry.place or 0) > (original.place or 0) and known.concerns(entry)
        if not file_entries.is_same(file, entry)
    ]
    # Values may well return to what they were, and the next version of a series says just that.
    location = file.locations[-1]
    is_next = any(file_series.are_two_of_a_series(location, entry.location) for entry in later)
    if later and not is_next and has_rows(file):
        raise repeat_refusals.reverting(file, original.location, later[-1].location)
    return False
