"""What the ledger says of each file of a load `within` slices, before any rows are read."""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from headrace.errors import Refused
from headrace.loader import latest_files, repeat_refusals, twin_files
from headrace.loader.known_files import KnownFiles
from headrace.loader.path_slices import PathSlices
from headrace.postgres.ledger.state import LedgerUpdate, LoadedFile
from headrace.postgres.slices import SliceName
from headrace.schema import names
from headrace.sources.files import File

SLICE_FILES_DECIDES = (
    "Set `slice_files` to latest if the new file takes the place of the earlier, "
    "or to all if it adds to it."
)


class SliceEntries:
    def __init__(
        self,
        files: list[File],
        known: KnownFiles,
        has_rows: Callable[[File], bool],
        paths: PathSlices,
    ) -> None:
        self._known, self._options = known, known.options
        self._has_rows, self._paths = has_rows, paths
        self.update = (
            LedgerUpdate()
        )  # What the ledger should learn about the files that are skipped.
        self.repeated_lines: dict[str, int] = {}  # By a file's name, as in `FileChoice`.
        self.versions = {file: known.versions_of(file) for file in files}
        self.changed = [file for file in files if self._is_new_or_changed(file)]

    def _is_new_or_changed(self, file: File) -> bool:
        known, repeated_files = self._known, self._options.repeated_files
        if self._options.again or not file.locations:
            return True
        if known.is_unchanged(file):
            self.update += known.refresh(file)
            return False
        if known.belongs_to_another_run(file, self._has_rows):
            return False
        copies = [] if self.versions[file] else known.copies_of(file)
        if copies and known.has_moved(file, copies):
            self.versions[file] = copies
            self.keep_repeats_out(file)
            original = max(copies, key=lambda entry: bool(entry.slices))
            self.update += self.rewritten(file, original.slices)
            return False
        if not copies:
            return True
        if self._options.slice_files == "latest":
            if not latest_files.is_old_version(file, copies, known, self._has_rows):
                return True
        elif repeated_files == "append":
            return True
        elif repeated_files == "fail" and self._has_rows(file):
            raise repeat_refusals.repeated(file, copies[0].location)
        elif repeated_files == "fail":
            self.refuse_unclear_emptying(file)
        # A packed copy stands for its original once that is removed, so it shares its place.
        self.update += self.rewritten(file, [], copies[0].place)
        return False

    def refuse_unclear_emptying(self, file: File) -> None:
        """A new file without rows may add nothing to the slice that its path names, or empty it."""
        is_decided = self._options.slice_files or self._options.again or self.versions[file]
        if is_decided or not (values := self._paths.values_of(file)):
            return
        for entry in self._known.all_entries:
            is_earlier = entry.slices and self._paths.values_in(entry.location) == values
            if (
                is_earlier
                and self._known.is_in_pattern(entry.location)
                and not self._has_rows(file)
            ):
                raise Refused(
                    f"{file.name} has no rows, and its slice was loaded from {entry.location}.",
                    SLICE_FILES_DECIDES,
                )

    def has_arrived(self, file: File) -> bool:
        """A new file without a single byte is probably about to be written."""
        return bool(file.size or self.versions[file])

    def place(self, file: File) -> float | None:
        return max((entry.place or 0 for entry in self.versions[file]), default=None)

    def slices_before(self, file: File) -> set[SliceName] | None:
        """None if they are unknown, or were recorded for other columns."""
        recorded = [entry.slices for entry in self.versions[file]]
        if None in recorded:
            return None
        slices = {name for each in recorded for name in each or ()}
        within = {names.snake(name) for name in self._options.within}
        for name in list(slices)[:1]:
            if set(map(names.snake, msgspec.json.decode(name))) != within:
                return None
        return slices

    def gone(self, entries: list[LoadedFile]) -> list[LoadedFile]:
        """Those of the entries whose files the pattern would find, if they were still there."""
        present = {entry.id for versions in self.versions.values() for entry in versions}
        return [
            entry
            for entry in entries
            if entry.id not in present and self._known.is_in_pattern(entry.location)
            if self._known.concerns(entry)
        ]

    def keep_repeats_out(self, file: File) -> None:
        """Rows that were skipped stay out, though the file that had them too may have changed."""
        versions = self.versions[file] if twin_files.may_double_rows(self._options) else ()
        for part in filter(None, (entry.part for entry in versions)):
            file.members_left_out |= part.repeated_members
            if part.repeated_lines > self.repeated_lines.get(file.name, 0):
                self.repeated_lines[file.name] = part.repeated_lines

    def rewritten(
        self, file: File, slices: list[str] | None, place: float | None = None
    ) -> LedgerUpdate:
        part = replace(
            self._known.part,
            repeated_lines=self.repeated_lines.get(file.name, 0),
            repeated_members=file.members_left_out,
        )
        entries = self._known.entries_for(file, place or self.place(file))
        return LedgerUpdate(
            [replace(entry, slices=slices, part=part) for entry in entries],
            self.versions[file] + self._known.entries_of_other_runs(file),
        )
