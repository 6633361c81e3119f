"""Which files of a pattern a load `within` slices reads, and which of their rows it keeps.

A slice is loaded if a new or changed file holds it, or held it before. It is then loaded whole,
from all the files that feed it. Only reading a file tells its slices, so the load may have to
start again with more files.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from math import inf

import msgspec

from headrace.errors import Refused
from headrace.loader import dated_patterns, latest_files, slice_order, twin_files
from headrace.loader.known_files import FileChoice, KnownFiles
from headrace.loader.path_slices import PathSlices
from headrace.loader.slice_entries import SLICE_FILES_DECIDES, SliceEntries
from headrace.loader.slice_order import SliceOrder
from headrace.loader.writing import SliceChoice
from headrace.postgres.ledger.state import LedgerUpdate, LoadedFile
from headrace.postgres.slices import SliceName, first_other, has_rows_outside
from headrace.scratch import Spool
from headrace.sources.files import File


class MoreFilesNeeded(Exception):
    """`SliceFiles.to_read` has more files now."""


class SliceFiles:
    def __init__(self, files: list[File], known: KnownFiles, has_rows: Callable[[File], bool]):
        self._known, self._options = known, known.options
        self._has_rows, self._paths = has_rows, PathSlices(known.state, known.options)
        self._takes_latest = self._options.slice_files == "latest"
        for file in files if self._takes_latest else ():
            file.may_be_damaged = bool(self._paths.values_in(file.name))
        self._ledger = SliceEntries(files, known, has_rows, self._paths)
        self._changed = set(self._ledger.changed)
        # Files count in the order in which they first came, so that `latest` is the last of them.
        self._files = sorted(files, key=lambda file: self._ledger.place(file) or inf)
        self._order = self._order_of_keys()
        self._superseded = self._superseded_by_path()
        self._changed -= self._superseded.keys()
        # Loads without `within` did not record their files' slices.
        unknown = {
            f for f in files if self._ledger.versions[f] and self._ledger.slices_before(f) is None
        }
        self._reading = self._changed | unknown if self._changed else set()
        self._slices_now: dict[File, set[SliceName]] = {}
        self._late_places: dict[File, float] = {}
        self._gone: list[LoadedFile] = []

    @property
    def superseded_count(self) -> int:
        """How many new or changed files need no reading, since later ones take their place."""
        return len(self._superseded.keys() - self._reading)

    def to_read(self, spool: Spool) -> FileChoice:
        """All the feeders of a slice are read together, so any that repeat rows meet here."""
        files = self._in_order(self._reading)
        if not twin_files.may_double_rows(self._options):
            return FileChoice(files)
        loaded_first = sorted(files, key=self._changed.__contains__)
        choice = twin_files.choose(loaded_first, self._known, self._has_rows, spool)
        self._ledger.repeated_lines = choice.lines_left_out
        for file in self._reading - self._changed:
            self._ledger.keep_repeats_out(file)
        return FileChoice(
            self._in_order(set(choice.files)), lines_left_out=self._ledger.repeated_lines
        )

    def _in_order(self, chosen: set[File]) -> list[File]:
        files = [file for file in self._files if file in chosen]
        return sorted(files, key=self._order.place) if self._order else files

    def _order_of_keys(self) -> SliceOrder | None:
        if not self._changed or not slice_order.matters(self._options):
            return None
        arrivals = {file: self._ledger.place(file) or inf for file in self._files}
        new = [
            file
            for file in self._files
            if file in self._changed and not self._ledger.versions[file]
        ]
        return SliceOrder(arrivals, new, self._ledger.gone(self._known.all_entries), self._known)

    def _superseded_by_path(self) -> dict[File, File]:
        def counts(file: File) -> bool:
            """A copy that was skipped has rows, but no slices."""
            if file in self._changed:
                return self._ledger.has_arrived(file)
            is_known = bool(self._ledger.versions[file])
            return is_known and (
                self._ledger.slices_before(file) != set() or not self._has_rows(file)
            )

        if not self._takes_latest:
            return {}
        recorded = {file for file in self._changed if self._ledger.slices_before(file) is not None}
        return latest_files.superseded(self._files, recorded, self._paths, counts)

    def choose(self, by_source: Mapping[str, set[SliceName]]) -> SliceChoice:
        """`by_source` has the slices of each file that was read, or of each member of a zip."""
        by_name = {file.name: file for file in self._reading}
        owners = {source: _owner(source, by_name) for source in by_source}
        slices = {file: self._ledger.slices_before(file) or set() for file in self._files}
        replaced = {name for file in self._changed for name in slices[file]}
        slices |= {file: set() for file in self._reading}
        for source, found in by_source.items():
            slices[owners[source]] |= found
        rowless = [file for file in self._in_order(self._reading) if not slices[file]]
        for file in filter(self._ledger.has_arrived, rowless):
            if self._takes_latest:
                slices[file] = self._paths.slices_of(file)
            else:
                self._ledger.refuse_unclear_emptying(file)
        replaced |= {name for file in self._changed for name in slices[file]}

        changed = self._in_order(self._changed)
        dated_patterns.check_slices(changed, self._known, replaced)
        if self._order:
            dated_patterns.check_keys(changed, self._known, lambda file: file not in rowless)

        feeders: dict[SliceName, list[File]] = defaultdict(list)
        for file in self._files:
            for name in slices[file] & replaced:
                feeders[name].append(file)
        gone = self._ledger.gone(self._entries_with(replaced))
        for name in sorted(replaced):
            self._check_feeders(name, feeders[name], [e for e in gone if name in (e.slices or ())])
            if self._takes_latest:
                feeders[name] = feeders[name][-1:]
        loaded = {file for files in feeders.values() for file in files}
        if self._order and loaded:
            feeders = self._order.to_merge_again(self._in_order(loaded)[0], slices) | feeders
            loaded.update(*feeders.values())
        if needed := loaded - self._reading:
            self._reading |= needed
            raise MoreFilesNeeded
        must_be_new = self._slices_that_must_be_new(feeders)
        for file in () if self._options.allow_empty else rowless:
            must_be_new |= self._check_may_be_empty(file, slices[file] & replaced, feeders)
        outside = self._files_with_rows_outside_slices()
        for file in filter(loaded.__contains__, outside):
            raise Refused(
                f"{file.name} was loaded before the table had values in "
                f"{', '.join(self._options.within)}, so its rows would be repeated.",
                "Give its earlier rows their values, or load all the files once without `within`.",
            )
        self._refuse_stranded_rows(replaced.union(*slices.values()))
        for file, latest in self._superseded.items():
            slices[file] = slices[file] | slices[latest]
        self._slices_now = {file: slices[file] for file in self._reading if file not in outside}
        self._late_places = self._order.places_of_late_files(slices) if self._order else {}
        self._gone = gone
        left_out = [
            (source, name)
            for source, found in by_source.items()
            for name in found
            if owners[source] not in feeders.get(name, ())
        ]
        return SliceChoice(replaced, left_out, must_be_new)

    def _entries_with(self, slices: set[SliceName]) -> list[LoadedFile]:
        """A load that needs all the entries anyway does not ask for these apart."""
        if self._takes_latest and not self._order:
            return self._known.state.files_with_slices(slices)
        return [e for e in self._known.all_entries if not slices.isdisjoint(e.slices or ())]

    def _files_with_rows_outside_slices(self) -> list[File]:
        """Rows from before the `within` columns existed lie in no slice, so none replaces them."""
        state = self._known.state
        unknown = [
            file
            for file in self._in_order(self._reading)
            if self._ledger.slices_before(file) is None
        ]
        if unknown and has_rows_outside(state.transaction, state.target, self._options.within):
            return unknown
        return []

    def _refuse_stranded_rows(self, fed: set[SliceName]) -> None:
        """A file that was loaded without `within`, and has changed, may have left a slice."""
        state = self._known.state
        changed = [
            f for f in self._in_order(self._changed) if self._ledger.slices_before(f) is None
        ]
        if self._options.again or not changed or self._ledger.gone(self._known.all_entries):
            return
        if fed and (name := first_other(state.transaction, state.target, fed)):
            raise Refused(
                f"{changed[0].name} has changed since it was loaded without `within`. The table "
                f"has rows for {_shown(name)}, which no file has now, so they may be its old ones.",
                "Delete those rows if they are, or set `again` to keep them.",
            )

    def _check_may_be_empty(
        self, file: File, named: set[SliceName], feeders: Mapping[SliceName, list[File]]
    ) -> dict[SliceName, Refused]:
        """Beside other files with rows, one that was cut short must not pass unnoticed.

        The slices that its path has `named` are returned, to be refused if the table has them.
        """
        if emptied := [
            name for name in self._ledger.slices_before(file) or () if not feeders.get(name)
        ]:
            raise _emptying(file, f"leave {_shown(min(emptied))} empty")
        for other in self._files:
            is_unloaded = self._superseded.get(other) is file and not self._ledger.versions[other]
            if is_unloaded and self._has_rows(other):
                raise _emptying(file, f"discard those of {other.name}")
        return {
            name: _emptying(file, f"leave {_shown(name)} empty")
            for name in named
            if feeders[name] == [file]
        }

    def _slices_that_must_be_new(
        self, feeders: Mapping[SliceName, list[File]]
    ) -> dict[SliceName, Refused]:
        """A file that was loaded without `within`, and is gone now, may have fed any slice."""
        if self._options.again or self._takes_latest:
            return {}
        unknown = [entry for entry in self._known.all_entries if entry.slices is None]
        if not (gone := self._ledger.gone(unknown)):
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
        return [
            f
            for f in feeders
            if (before := self._ledger.slices_before(f)) is None or name in before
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
                SLICE_FILES_DECIDES,
            )
        last_place = (self._ledger.place(feeders[-1]) or inf) if feeders else 0
        for entry in gone:
            if not self._takes_latest or (entry.place or 0) > last_place:
                raise Refused(
                    f"The rows for {shown} must be loaded anew, but some came from "
                    f"{entry.location}, which is gone.",
                    "Put that file back, or set `again` to load only the files that are there.",
                )

    def remember(self) -> LedgerUpdate:
        """What the ledger should learn once the rows are in."""
        update, slices = LedgerUpdate(), dict(self._slices_now)
        for file, latest in self._superseded.items():
            slices[file] = slices.get(latest) or self._ledger.slices_before(latest) or set()
        for file in filter(slices.__contains__, self._files):
            update += self._ledger.rewritten(
                file, sorted(slices[file]), self._late_places.get(file)
            )
        rewritten = {entry.location for entry in update.files}
        update.files += [
            entry for entry in self._ledger.update.files if entry.location not in rewritten
        ]
        update.forgotten_files += self._ledger.update.forgotten_files
        if self._options.again:
            update.forgotten_files += self._gone
        return update


def _emptying(file: File, outcome: str) -> Refused:
    return Refused(
        f"{file.name} has no rows to load, so it would {outcome}.",
        "If that is right, set `allow_empty`.",
    )


def _shown(name: SliceName) -> str:
    shown = ", ".join(f"{key} = {value}" for key, value in msgspec.json.decode(name).items())
    return shown.replace("T00:00:00", "")


def _owner(source: str, by_name: Mapping[str, File]) -> File:
    """The rows of a zip's member are named by the zip's name and then the member's."""
    while source not in by_name and "/" in source:
        source = source.rpartition("/")[0]
    return by_name.get(source) or next(f for name, f in by_name.items() if source.startswith(name))
