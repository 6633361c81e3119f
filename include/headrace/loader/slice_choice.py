"""Which files of a pattern a load `within` slices reads, and which of their rows it keeps.

A slice is loaded if a new or changed file holds it, or held it before. It is then loaded whole,
from all the files that feed it. Only reading a file tells its slices, so the load may have to
start again with more files.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from math import inf

import msgspec
from msgspec.structs import replace

from headrace.errors import Refused
from headrace.loader import repeat_refusals
from headrace.loader.known_files import KnownFiles
from headrace.loader.writing import SliceChoice
from headrace.postgres.ledger.state import LedgerUpdate, LoadedFile
from headrace.postgres.slices import SliceName, first_other, has_rows_outside
from headrace.schema import names
from headrace.sources import locations
from headrace.sources.files import File


class MoreFilesNeeded(Exception):
    """`SliceFiles.to_read` has grown."""


class SliceFiles:
    def __init__(self, files: list[File], known: KnownFiles, has_rows: Callable[[File], bool]):
        self._known, self._options = known, known.options
        self.update = LedgerUpdate()
        self._versions = {file: known.versions_of(file) for file in files}
        self._changed = {file for file in files if self._is_new_or_changed(file, has_rows)}
        # Files count in the order in which they first came, so that `latest` is the last of them.
        self._files = sorted(files, key=lambda file: self._place(file) or inf)
        # Loads without `within` did not record their files' slices.
        unknown = {f for f in files if self._versions[f] and self._slices_before(f) is None}
        self._reading = self._changed | unknown if self._changed else set()
        self._slices_now: dict[File, set[SliceName]] = {}
        self._gone: list[LoadedFile] = []

    @property
    def to_read(self) -> list[File]:
        return [file for file in self._files if file in self._reading]

    def _is_new_or_changed(self, file: File, has_rows: Callable[[File], bool]) -> bool:
        known, repeated_files = self._known, self._options.repeated_files
        if self._options.again or not file.locations:
            return True
        if known.is_unchanged(file):
            self.update += known.refresh(file)
            return False
        copies = [] if self._versions[file] else known.copies_of(file)
        if copies and known.has_moved(file, copies):
            self._versions[file] = copies
            self.update += self._entries(file, copies[0].slices)
            return False
        if not copies or repeated_files == "append" or self._options.slice_files == "latest":
            return True
        if repeated_files == "fail" and has_rows(file):
            raise repeat_refusals.repeated(file, copies[0].location)
        self.update += self._entries(file, [])
        return False

    def _place(self, file: File) -> int | None:
        return max((entry.place or 0 for entry in self._versions[file]), default=None)

    def _slices_before(self, file: File) -> set[SliceName] | None:
        """None if they are unknown, or were recorded for other columns."""
        recorded = [entry.slices for entry in self._versions[file]]
        if None in recorded:
            return None
        slices = {name for each in recorded for name in each or ()}
        within = {names.snake(name) for name in self._options.within}
        for name in list(slices)[:1]:
            if set(map(names.snake, msgspec.json.decode(name))) != within:
                return None
        return slices

    def _entries(self, file: File, slices: list[str] | None) -> LedgerUpdate:
        entries = self._known.entries_for(file, self._place(file))
        return LedgerUpdate([replace(e, slices=slices) for e in entries], self._versions[file][:])

    def choose(self, by_source: Mapping[str, set[SliceName]]) -> SliceChoice:
        """`by_source` has the slices of each file that was read, or of each member of a zip."""
        by_name = {file.name: file for file in self._reading}
        owners = {source: _owner(source, by_name) for source in by_source}
        slices = {file: self._slices_before(file) or set() for file in self._files}
        replaced = {name for file in self._changed for name in slices[file]}
        slices |= {file: set() for file in self._reading}
        for source, found in by_source.items():
            slices[owners[source]] |= found
        replaced |= {name for file in self._changed for name in slices[file]}

        feeders: dict[SliceName, list[File]] = defaultdict(list)
        for file in self._files:
            for name in slices[file] & replaced:
                feeders[name].append(file)
        gone = self._gone_files(self._known.state.files_with_slices(replaced))
        for name in sorted(replaced):
            self._check_feeders(name, feeders[name], [e for e in gone if name in (e.slices or ())])
            if self._options.slice_files == "latest":
                feeders[name] = feeders[name][-1:]
        if needed := {file for files in feeders.values() for file in files} - self._reading:
            self._reading |= needed
            raise MoreFilesNeeded
        for file in self.to_read:
            if not slices[file]:
                self._check_may_be_empty(file, feeders)
        loaded = {file for files in feeders.values() for file in files}
        outside = self._files_with_rows_outside_slices()
        for file in filter(loaded.__contains__, outside):
            raise Refused(
                f"{file.name} was loaded before the table had values in "
                f"{', '.join(self._options.within)}, so its rows would be repeated.",
                "Give its earlier rows their values, or load all the files once without `within`.",
            )
        self._refuse_stranded_rows(replaced.union(*slices.values()))
        self._slices_now = {file: slices[file] for file in self.to_read if file not in outside}
        self._gone = gone
        left_out = [
            (source, name)
            for source, found in by_source.items()
            for name in found
            if owners[source] not in feeders.get(name, ())
        ]
        return SliceChoice(replaced, left_out, self._slices_that_must_be_new(feeders))

    def _files_with_rows_outside_slices(self) -> list[File]:
        """Rows from before the `within` columns existed lie in no slice, so none replaces them."""
        state = self._known.state
        unknown = [file for file in self.to_read if self._slices_before(file) is None]
        if unknown and has_rows_outside(state.transaction, state.target, self._options.within):
            return unknown
        return []

    def _refuse_stranded_rows(self, fed: set[SliceName]) -> None:
        """A file that was loaded without `within`, and has changed, may have left a slice."""
        state = self._known.state
        changed = [f for f in self.to_read if f in self._changed and self._slices_before(f) is None]
        if self._options.again or not changed or self._gone_files(state.files_after(0)):
            return
        if fed and (name := first_other(state.transaction, state.target, fed)):
            raise Refused(
                f"{changed[0].name} has changed since it was loaded without `within`. The table "
                f"has rows for {_shown(name)}, which no file has now, so they may be its old ones.",
                "Delete those rows if they are, or set `again` to keep them.",
            )

    def _check_may_be_empty(self, file: File, feeders: Mapping[SliceName, list[File]]) -> None:
        """Beside other files with rows, one that was cut short must not pass unnoticed."""
        emptied = [name for name in self._slices_before(file) or () if not feeders.get(name)]
        if emptied and not self._options.allow_empty:
            raise Refused(
                f"{file.name} has no rows to load any more, so it would leave "
                f"{_shown(min(emptied))} empty.",
                "If that is right, set `allow_empty`.",
            )

    def _slices_that_must_be_new(
        self, feeders: Mapping[SliceName, list[File]]
    ) -> dict[SliceName, Refused]:
        """A file that was loaded without `within`, and is gone now, may have fed any slice."""
        if self._options.again or self._options.slice_files == "latest":
            return {}
        unknown = [entry for entry in self._known.state.files_after(0) if entry.slices is None]
        if not (gone := self._gone_files(unknown)):
            return {}
        return {
            name: Refused(
                f"{files[0].name} has rows for {_shown(name)}, and so has the table. They may be "
                f"from a file that is gone, such as {gone[-1].location}.",
                "Put such files back, or set `slice_files` to latest if the new file takes their "
                "place.",
            )
            for name, files in feeders.items()
            if files and not self._earlier_feeders(name, files)
        }

    def _earlier_feeders(self, name: SliceName, feeders: list[File]) -> list[File]:
        """Those that have fed the slice before, or may have."""
        return [f for f in feeders if (before := self._slices_before(f)) is None or name in before]

    def _gone_files(self, entries: list[LoadedFile]) -> list[LoadedFile]:
        is_in_pattern = locations.matcher(self._known.source)
        present = {entry.id for versions in self._versions.values() for entry in versions}
        return [
            entry
            for entry in entries
            if entry.id not in present and is_in_pattern(entry.location)
            if self._known.part.overlaps(entry.part)
        ]

    def _check_feeders(self, name: SliceName, feeders: list[File], gone: list[LoadedFile]) -> None:
        options = self._options
        if options.again:
            return
        shown, fed_before = _shown(name), self._earlier_feeders(name, feeders)
        newcomers = [file for file in feeders if file not in fed_before]
        if newcomers and (fed_before or gone) and not options.slice_files:
            earlier = fed_before[0].name if fed_before else gone[0].location
            raise Refused(
                f"{newcomers[0].name} has rows for {shown}, which was loaded from {earlier}.",
                "Set `slice_files` to latest if the new file takes the place of the earlier, "
                "or to all if it adds to it.",
            )
        last_place = (self._place(feeders[-1]) or inf) if feeders else 0
        for entry in gone:
            if options.slice_files != "latest" or (entry.place or 0) > last_place:
                raise Refused(
                    f"The rows for {shown} must be loaded anew, but some came from "
                    f"{entry.location}, which is gone.",
                    "Put that file back, or set `again` to load only the files that are there.",
                )

    def remember(self) -> LedgerUpdate:
        """What the ledger should learn once the rows are in."""
        update = LedgerUpdate()
        for file, slices in self._slices_now.items():
            update += self._entries(file, sorted(slices))
        rewritten = {entry.location for entry in update.files}
        update.files += [entry for entry in self.update.files if entry.location not in rewritten]
        update.forgotten_files += self.update.forgotten_files
        if self._options.again:
            update.forgotten_files += self._gone
        return update


def _shown(name: SliceName) -> str:
    shown = ", ".join(f"{key} = {value}" for key, value in msgspec.json.decode(name).items())
    return shown.replace("T00:00:00", "")


def _owner(source: str, by_name: Mapping[str, File]) -> File:
    """The rows of a zip's member are named by the zip's name and then the member's."""
    while source not in by_name and "/" in source:
        source = source.rpartition("/")[0]
    return by_name.get(source) or next(f for name, f in by_name.items() if source.startswith(name))
