"""Decide which files are new to a table, so that none is loaded twice and none is left out."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from headrace.errors import Refused
from headrace.loader import repeat_refusals
from headrace.loader.file_entries import (
    WORKBOOK,
    contents_of,
    digests_by_head,
    has_name_of,
    is_same,
    recorded_heads,
    rows_digest_of,
    unpacked_locations,
)
from headrace.loader.run_constants import RunConstants
from headrace.loader.steps.adding import value_from_path
from headrace.options import Options
from headrace.postgres.ledger.contents import EarlierRows
from headrace.postgres.ledger.state import LedgerState, LedgerUpdate, LoadedFile, LoadedPart
from headrace.sources import Files, finding
from headrace.sources.file_start import HEAD_BYTES
from headrace.sources.files import File
from headrace.sources.locations import matcher, series_of
from headrace.sources.resaving import Resavings

_FILES_AT_ONCE = 5000


@dataclass
class FileChoice:
    """The files to load, in order, and what the ledger should learn about the others."""

    files: list[File] = field(default_factory=list)
    update: LedgerUpdate = field(default_factory=LedgerUpdate)
    # By a file's name, how many of its first lines the table gets from another file.
    lines_left_out: dict[str, int] = field(default_factory=dict)
    if_rows_change: Refused | None = None  # The files may then only add rows.


class KnownFiles:
    """The ledger's entries for one load's files, by their location and by their content."""

    def __init__(
        self,
        source: Files,
        files: list[File],
        state: LedgerState,
        options: Options,
        other_locations: Iterable[str] = (),
    ) -> None:
        self.source, self.state, self.options = source, state, options
        self.is_empty = state.earlier_rows is EarlierRows.GONE
        self._files, self._constants = files, RunConstants(options)
        self.part = replace(LoadedPart.of(options), constants=self._constants.values)
        self._by_location: dict[str, list[LoadedFile]] = defaultdict(list)
        # By location, the entries whose rows `add` gave other slices or keys than it does now.
        self._of_other_runs: dict[str, list[LoadedFile]] = defaultdict(list)
        # Format 1 recorded only the digest of a file as it was stored, and at most its size.
        self._by_size: dict[int | None, list[LoadedFile]] = defaultdict(list)
        # Only the files that may repeat another's content have these.
        self._resavings: dict[File, Resavings] = {}
        # By digest, the size of each short file in the ledger with which one of ours may begin.
        self.short_contents: dict[str, int] = {}
        self._own_locations = {location for file in files for location in file.locations}
        locations = {
            each
            for file in files
            for each in (
                *file.locations,
                *unpacked_locations(file),
                file.location_in_format_1,
            )
        }
        sizes = {file.size for file in files if file.locations and file.is_at_hand}
        for entry in state.files((locations - {""}).union(other_locations), sizes):
            if self.concerns(entry):
                self._by_location[entry.location].append(entry)
                if entry.attempt is None and entry.heads is None:
                    self._by_size[entry.size].append(entry)
            elif self.part.overlaps(entry.part):
                self._of_other_runs[entry.location].append(entry)

    def concerns(self, entry: LoadedFile) -> bool:
        """Whether the entry may stand for rows that this load would give the table."""
        return self.part.overlaps(entry.part) and not self._constants.of_other_rows(entry)

    @cached_property
    def all_entries(self) -> list[LoadedFile]:
        return list(filter(self.concerns, self.state.files_after(0)))

    @cached_property
    def is_in_pattern(self) -> Callable[[str], bool]:
        return matcher(self.source)

    @cached_property
    def _by_head(self) -> dict[str, list[LoadedFile]]:
        unknown = [f for f in self._files if f.locations and self.must_look_into(f)]
        entries: dict[int | None, LoadedFile] = {}
        for first in range(0, len(unknown), _FILES_AT_ONCE):
            entries |= {e.id: e for e in self._look_up(unknown[first : first + _FILES_AT_ONCE])}
        found = defaultdict(list)
        for entry in sorted(entries.values(), key=lambda entry: entry.place or 0):
            for head in set(entry.heads or ()) if self.part.overlaps(entry.part) else ():
                found[head].append(entry)
        return found

    def _look_up(self, files: list[File]) -> list[LoadedFile]:
        """The entries that start as one of these files does."""
        if not self._ignores_line_ends:
            return self.state.files_with_heads({head for file in files for head in file.heads})
        resavings = list(map(Resavings, files))
        heads = {head for each in resavings for head in each.heads}
        heads |= {WORKBOOK for file in files if file.start.is_workbook}
        entries, short_contents = self.state.files_with_heads_and_short_contents(
            heads, HEAD_BYTES, {lines for each in resavings for lines in each.first_lines}
        )
        self.short_contents |= short_contents
        known = digests_by_head(entries).keys()
        self._resavings |= {each.file: each for each in resavings if known & each.heads}
        return entries

    def resavings_of(self, file: File) -> Resavings:
        return self._resavings.setdefault(file, Resavings(file))

    @property
    def _ignores_line_ends(self) -> bool:
        """Other modes repeat no row, and must take up a line break that has changed in a cell."""
        return self.options.mode == "append"

    def _resaved_contents(self, file: File, entries: Iterable[LoadedFile]) -> list[str | None]:
        """For each of the file's contents, its digest in these entries, however it was saved."""
        return (
            self.resavings_of(file).among(digests_by_head(entries))
            if self._ignores_line_ends
            else []
        )

    def _is_same(self, file: File, entry: LoadedFile) -> bool:
        return is_same(file, entry) or self._resaved_contents(file, [entry]) == contents_of(entry)

    def at_location(self, location: str) -> list[LoadedFile]:
        return self._by_location.get(location, [])

    def versions_of(self, file: File) -> list[LoadedFile]:
        """The entries at the file's own locations, whatever their content.

        A file that was packed in place also has those of its earlier name, unless that is in use.
        """
        if not self._by_location:
            return []
        former = self.at_location(file.location_in_format_1)
        locations = [*file.locations, *(unpacked_locations(file) - self._own_locations)]
        own = [entry for location in locations for entry in self.at_location(location)]
        return own + [entry for entry in former if entry.part is None and entry not in own]

    def has_fingerprint_of(self, file: File) -> bool:
        """Whether the file is known to be unchanged, without its being read."""
        versions = self.versions_of(file)
        return bool(file.fingerprint) and any(v.fingerprint == file.fingerprint for v in versions)

    def must_look_into(self, file: File) -> bool:
        """Whether it takes the file's content to tell what becomes of it."""
        is_left_out = self.options.repeated_files != "append" and self._untouched_since(file)
        return not (is_left_out or self.has_fingerprint_of(file))

    def entries_of_other_runs(self, file: File) -> list[LoadedFile]:
        """Those at the file's location, which a new entry there makes needless."""
        return [entry for each in file.locations for entry in self._of_other_runs.get(each, ())]

    def _untouched_since(self, file: File) -> list[LoadedFile]:
        entries = self.entries_of_other_runs(file) if file.fingerprint else ()
        return [entry for entry in entries if entry.fingerprint == file.fingerprint]

    def belongs_to_another_run(self, file: File, has_rows: Callable[[File], bool]) -> bool:
        """Whether to skip a file whose rows the table has in other slices or under other keys.

        It may have been sent again for this run, or just be left from that one.
        """
        may_be = self._constants.identifying and file.locations and not self.versions_of(file)
        if not may_be or self.options.repeated_files == "append":
            return False
        entries = self._untouched_since(file) or [
            entry
            for head in file.heads[:1]
            for entry in self._by_head.get(head, ())
            if not self.concerns(entry) and is_same(file, entry)
            if self._path_gives_same_values(entry, file) and self.is_in_pattern(entry.location)
        ]
        if not entries:
            return False
        if self.options.repeated_files == "skip":
            self._require_certain(file, entries)
            return True
        if has_rows(file):
            values = self._constants.of_other_rows(entries[-1])
            raise repeat_refusals.from_another_run(file, entries[-1].location, values)
        return False

    def is_unchanged(self, file: File) -> bool:
        versions = self.versions_of(file)
        self._require_certain(file, versions)
        if not (self.has_fingerprint_of(file) or any(self._is_same(file, v) for v in versions)):
            return False
        self._require_whole(file, versions)
        return True

    def _require_whole(self, file: File, entries: list[LoadedFile]) -> None:
        """Skipping a file of which only some lines were loaded would lose the others."""
        if line := self.part.first_line_outside([entry.part for entry in entries]):
            raise Refused(
                f"Some lines of {file.name} were loaded before, but not line {line}.",
                "Set `lines` to the header and the lines that are missing, or to what it was "
                "before. To load every row anyway, set `again`.",
            )

    def copies_of(self, file: File) -> list[LoadedFile]:
        """The entries with the file's content at other locations, however it was packed."""
        return [entry for entry in self.sharing_content_with(file) if self._is_same(file, entry)]

    def sharing_content_with(self, file: File) -> list[LoadedFile]:
        """The entries that have the file's content, or that of one of its members."""
        if self.is_empty or not file.size:
            return []
        by_head = self._by_head
        heads = self._resavings[file].heads if file in self._resavings else set(file.heads)
        candidates = [entry for head in sorted(heads) for entry in by_head.get(head, ())]
        candidates += [e for each in unpacked_locations(file) for e in self.at_location(each)]
        own = {*file.contents, *self._resaved_contents(file, candidates)} if candidates else set()
        found = [entry for entry in candidates if not own.isdisjoint(contents_of(entry))]
        for size in (file.size, None):
            found += [entry for entry in self._by_size.get(size, ()) if entry.digest == file.digest]
        return self._certain_for(file, found)

    @property
    def knows_a_beginning(self) -> bool:
        """Whether the ledger has any file with which one of this load's may begin."""
        return not self.is_empty and bool(self._by_head or self.short_contents)

    def contents_with_head(self, head: str, file: File) -> dict[str, int | None]:
        """By digest, the size of each loaded file that starts so, or None if it is packed."""
        entries = () if self.is_empty else self._by_head.get(head, ())
        return {
            digest: entry.size if digest == entry.digest else None
            for entry in entries
            if self.values_from(entry.location, file) == self.values_from(file.locations[0], file)
            for digest in digests_by_head([entry])[head]
        }

    def entries_with(self, digest: str, head: str, file: File) -> list[LoadedFile]:
        """The entries that stand for a beginning of the file, which has this digest."""
        alike = () if self.is_empty else self._by_head.get(head, ())
        entries = [entry for entry in alike if digest in contents_of(entry)]
        if digest in self.short_contents:
            entries = self.state.files_with_content(digest)
        return self.standing_for(file, [e for e in entries if self.part.overlaps(e.part)])

    def workbooks(self) -> dict[str, list[LoadedFile]]:
        """The entries of workbooks, by the digest of their rows."""
        found = defaultdict(list)
        for entry in () if self.is_empty else self._by_head.get(WORKBOOK, ()):
            if digest := rows_digest_of(entry):
                found[digest].append(entry)
        return found

    def standing_for(self, file: File, entries: list[LoadedFile]) -> list[LoadedFile]:
        """Of entries with rows of the file, those on whose word the rows may be left out."""
        if entries := self._certain_for(file, entries):
            self._require_whole(file, entries)
        return entries

    def _certain_for(self, file: File, found: list[LoadedFile]) -> list[LoadedFile]:
        if not found:
            return []
        by_id = {
            e.id: e for e in found if self.concerns(e) and self._path_gives_same_values(e, file)
        }
        found = list(by_id.values())
        # Content that has been loaded since the doubt arose is in the table, wherever it came from.
        certain = {each for entry in found if not entry.in_doubt for each in contents_of(entry)}
        found = [e for e in found if not (e.in_doubt and certain.issuperset(contents_of(e)))]
        self._require_certain(file, found)
        return found

    def _path_gives_same_values(self, entry: LoadedFile, file: File) -> bool:
        location = file.locations[0]
        if self._constants.follow_the_path(entry, location):
            return False
        return self.values_from(entry.location, file) == self.values_from(location, file)

    def _require_certain(self, file: File, entries: Iterable[LoadedFile]) -> None:
        if not any(entry.in_doubt for entry in entries):
            return
        refusal = repeat_refusals.doubt(self.state, f"the rows of {file.name}")
        if self.options.mode != "append":
            raise refusal
        # An append with `again` loads every file that it is given, so it may repeat some rows.
        raise Refused(
            refusal.problem,
            "If they are there, set `trust_ledger`. If they are gone, set `again`, and give it "
            "only the files whose rows are gone. To start over, empty the table.",
        )

    def has_moved(self, file: File, copies: list[LoadedFile]) -> bool:
        """A file that has moved has the same name, and is gone from where it was."""
        has_moved = any(has_name_of(file, entry) for entry in copies) and all(
            finding.has_left(self.source, entry.location, file)
            and not self._may_be_sent_again(file, entry)
            for entry in copies
        )
        if has_moved:
            self._require_whole(file, copies)
        return has_moved

    def _may_be_sent_again(self, file: File, entry: LoadedFile) -> bool:
        """With other constants, a file in the next run's folder looks just as if it had moved."""
        return self._constants.differ(entry) and (
            series_of(entry.location) == series_of(file.locations[-1])
            or not self.is_in_pattern(entry.location)
        )

    def entries_for(
        self, file: File, place: float | None = None, origin: str | None = None
    ) -> list[LoadedFile]:
        """An empty file is probably about to be written, so it gets one only to keep its place."""
        versions = self.versions_of(file)
        origin = origin or next(filter(None, (version.origin for version in versions)), None)
        keeps_its_place = versions and self.options.mode != "append"
        return [
            LoadedFile(
                location=location,
                origin=origin,
                digest=file.digest,
                fingerprint=file.fingerprint,
                size=file.size,
                contents=file.contents,
                heads=recorded_heads(file),
                part=self.part,
                place=place,
            )
            for location in file.locations
            if file.size or keeps_its_place
        ]

    def refresh(self, file: File) -> LedgerUpdate:
        """Note an unchanged file's new fingerprint, so that the next load need not read it."""
        if not file.fingerprint or self.has_fingerprint_of(file):
            return LedgerUpdate()
        stale = [entry for entry in self.versions_of(file) if self._is_same(file, entry)]
        return LedgerUpdate(
            [replace(entry, fingerprint=file.fingerprint) for entry in stale], stale
        )

    def values_from(self, location: str, file: File) -> tuple[object, ...]:
        """The values that the file's rows would get from that location."""
        added = self.options.added_columns.values()
        values = tuple(value_from_path(each, location) for each in added if each.match)
        # Folders such as year=2024 become columns of a Parquet file's rows.
        if "=" in location and (folders := re.findall(r"[^/]+=[^/]*(?=/)", location)):
            with file.open() as raw:
                return (*values, *folders) if raw.read(4) == b"PAR1" else values
        return values
