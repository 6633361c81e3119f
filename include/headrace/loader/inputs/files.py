"""Files, patterns, URLs and pipes."""

import glob
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import msgspec

from headrace.batch import Batch
from headrace.errors import Refused
from headrace.loader import dated_patterns, file_entries, merge_choice, twin_files
from headrace.loader.append_choice import AppendChooser
from headrace.loader.inputs.base import NO_RECORDS, Input, Job, Loaded, Peek
from headrace.loader.known_files import FileChoice, KnownFiles
from headrace.loader.path_slices import PathSlices
from headrace.loader.repeated_rows import RepeatedRows
from headrace.loader.slice_choice import MoreFilesNeeded, SliceFiles
from headrace.loader.transfer import Transfer, Transferred
from headrace.loader.writing import ChooseSlices, SliceChoice
from headrace.postgres.ledger.state import LedgerState, LedgerUpdate
from headrace.postgres.modes.base import EarlierLoads
from headrace.sources import Files, Stream, files, finding, locations
from headrace.sources.files import File
from headrace.sources.reader import FileReader, import_reader_meanwhile
from headrace.sources.text import Undecodable
from headrace.table_hints import NO_TABLE

_MOST_BYTES_TO_LOOK_AHEAD = 8 << 20
_ALL_KNOWN = "To load it anyway, set `again`."


class FileInput(Input):
    def __init__(self, job: Job, source: Files | Stream) -> None:
        super().__init__(job)
        self._source = source
        self._files: list[File] = []
        if isinstance(source, Stream):
            self.name, self.is_slow, self._patterns = source.name, True, Files([])
            return
        first, *others = source.patterns or ["no files"]
        name = "standard input" if first == "-" else locations.shown(first)
        self.name = f"{name} and {len(others)} more" if others else name
        self.is_slow, self._patterns = not finding.is_local(source), source
        import_reader_meanwhile(name)

    def fetch(self, peek: Peek) -> None:
        if isinstance(self._source, Stream):
            self._files = [files.copied(self._source, self.job.spool, self._source.name)]
        else:
            self._files = finding.find(self._source, self.job.spool)
        needed = [file for file in self._files if not file.is_local]
        if self._skips_known_files and any(file.fingerprint for file in needed):
            known = peek(self._known_files)
            needed = [file for file in needed if known.must_look_into(file)]
        files.download(needed)
        files.keep_small_in_memory(self._files)

    @cached_property
    def _is_pattern(self) -> bool:
        return finding.is_pattern(self._patterns)

    @property
    def _skips_known_files(self) -> bool:
        """A single file that is merged is always loaded, since that cannot repeat rows."""
        earlier_loads = self.job.earlier_loads
        if self.job.options.again or earlier_loads is EarlierLoads.REPLACED:
            return False
        return earlier_loads is EarlierLoads.ADDED_TO or self._is_pattern

    @property
    def _may_have_twins(self) -> bool:
        return len(self._files) > 1 and twin_files.may_double_rows(self.job.options)

    def _known_files(self, state: LedgerState) -> KnownFiles:
        appends = self.job.task_appends
        in_task = [appends.location(_known_as(file)) for file in self._files] if appends else []
        return KnownFiles(self._patterns, self._files, state, self.job.options, in_task)

    def load(self, state: LedgerState, transfer: Transfer) -> Loaded:
        known = self._known_files(state)
        if self.job.earlier_loads is EarlierLoads.SLICES_REPLACED and self._is_pattern:
            return self._load_slices(known, transfer)
        choice = self._choose(known)
        if self.job.earlier_loads is EarlierLoads.REPLACED and self._is_pattern:
            dated_patterns.check_table(self._files, known)
        skipped = len(self._files) - len(choice.files)
        if not choice.files:
            return Loaded(None, choice.update, skipped, [_ALL_KNOWN])
        keys = self._pattern_keys()
        filled_before = state.source_columns(keys)
        judge = twin_files.as_first_append(choice.files, known) if self._may_have_twins else known
        repeats = RepeatedRows(judge, choice.files, choice.lines_left_out)
        read = partial(
            read_files, choice.files, self.name, self.job, transfer, filled_before, repeats=repeats
        )
        transferred = self._read_one_file(read, state) if self.job.options.within else read()
        if transferred is None:
            return Loaded(None, files_skipped=skipped, notes=[NO_RECORDS])
        if choice.if_rows_change and transferred.has_changed_stored_rows:
            raise choice.if_rows_change
        update = choice.update
        if self.job.options.ledger:
            update += self._remember(choice.files, known)
        _check_unchanged(choice.files)
        if transferred.record_columns:
            update.source_columns = dict.fromkeys(keys, transferred.record_columns)
        return Loaded(transferred, update, skipped)

    def _read_one_file(
        self, read: Callable[[ChooseSlices | None], Transferred | None], state: LedgerState
    ) -> Transferred | None:
        """A file that turns out to have no rows still has a slice, if its path says which."""
        file, paths = self._files[0], PathSlices(state, self.job.options)
        if not paths.values_of(file):
            return read(None)
        undo = state.transaction.mark()
        transferred = read(None)
        if not transferred or transferred.tables[0].counts["rows_read"] > transferred.rejects.count:
            return transferred
        undo()
        return read(lambda _: SliceChoice(paths.slices_of(file)))

    def _load_slices(self, known: KnownFiles, transfer: Transfer) -> Loaded:
        chosen = SliceFiles(self._files, known, self._has_rows)
        keys = self._pattern_keys()
        filled_before = known.state.source_columns(keys)
        while (choice := chosen.to_read(self.job.spool)).files:
            to_read, lines = choice.files, choice.lines_left_out
            repeats = RepeatedRows(known, to_read, lines) if lines else None
            try:
                transferred = read_files(
                    to_read, self.name, self.job, transfer, filled_before, chosen.choose, repeats
                )
            except MoreFilesNeeded:
                continue
            if transferred is None:
                return Loaded(None, notes=[NO_RECORDS])
            update = chosen.remember()
            _check_unchanged(to_read)
            update.source_columns = dict.fromkeys(keys, transferred.record_columns)
            return self._counting_unread(Loaded(transferred, update), chosen, len(to_read))
        return self._counting_unread(Loaded(None, chosen.remember(), notes=[_ALL_KNOWN]), chosen, 0)

    def _counting_unread(self, loaded: Loaded, chosen: SliceFiles, files_read: int) -> Loaded:
        loaded.files_skipped = len(self._files) - files_read - chosen.superseded_count
        if count := chosen.superseded_count:
            loaded.notes = [f"Files not read, since later ones take their place: {count:,}."]
        return loaded

    def _choose(self, known: KnownFiles) -> FileChoice:
        is_merge = self.job.earlier_loads is EarlierLoads.OVERWRITTEN
        if is_merge and self.job.options.again and finding.has_wildcards(self._patterns):
            choice = merge_choice.choose_again(self._files, known)
        elif self._may_have_twins:
            choice = twin_files.choose(self._files, known, self._has_rows, self.job.spool)
        elif not self._skips_known_files:
            choice = FileChoice(list(self._files))
        elif self.job.earlier_loads is EarlierLoads.ADDED_TO:
            choice = AppendChooser(known, self._has_rows, self.job.spool).choose(self._files)
        else:
            choice = merge_choice.choose(self._files, known, self._has_rows)
        if appends := self.job.task_appends:
            # The ledger cannot tell a pipe, or a file that is loaded `again`, by its location.
            for file in list(choice.files):
                if self.job.options.again or not file.locations:
                    entries = known.at_location(appends.location(_known_as(file)))
                    choice.update += appends.update(_known_as(file), entries, file.digest)
                    if not appends.is_new(file.name, entries, file.digest):
                        choice.files.remove(file)
        return choice

    def _remember(self, files: list[File], known: KnownFiles) -> LedgerUpdate:
        """After an append, the table holds the rows of each version of a file that it was given."""
        appends = self.job.earlier_loads is EarlierLoads.ADDED_TO
        outdated = [
            version
            for file in files
            for version in known.versions_of(file)
            if not appends or version.in_doubt or file_entries.is_same(file, version)
        ]
        outdated += [entry for file in files for entry in known.entries_of_other_runs(file)]
        entries = [entry for file in files for entry in known.entries_for(file)]
        return LedgerUpdate(entries, outdated)

    def _pattern_keys(self) -> list[str]:
        if not self._is_pattern:
            return []
        first = replace(self._patterns, patterns=self._patterns.patterns[:1])
        pattern, options = locations.of_patterns(first)[-1], self.job.options
        if not glob.has_magic(pattern):
            # A shell has expanded the pattern, and its first file may be archived by next time.
            pattern = locations.series_of(pattern)
        return self.source_keys(f"{pattern} {options.records or ''}")

    def _has_rows(self, file: File) -> bool:
        reader = FileReader([file], self.job.options, NO_TABLE, self.job.spool)
        return any(batch.size or batch.bad for batch in reader.batches())


def _known_as(file: File) -> str:
    return file.locations[-1] if file.locations else file.name


def read_files(
    chosen: list[File],
    name: str,
    job: Job,
    transfer: Transfer,
    filled_before: list[str],
    choose_slices: ChooseSlices | None = None,
    repeats: RepeatedRows | None = None,
) -> Transferred | None:
    reader = FileReader(chosen, job.options, transfer.hints, job.spool)

    def batches() -> Iterator[Batch]:
        return repeats.without(reader.batches()) if repeats else reader.batches()

    try:
        transferred = transfer.run(batches, filled_before, choose_slices)
    except Refused as refusal:
        _check_unchanged(chosen)  # A file that is still being written is not bad data.
        if isinstance(refusal, Undecodable) and not job.options.encoding:
            refusal.hint += _next_refusal(chosen, job, transfer)
        raise
    if transferred is None and not reader.found_a_table:
        raise Refused(f"{name} is empty.")
    return transferred


def _next_refusal(chosen: list[File], job: Job, transfer: Transfer) -> str:
    """What else small files would need once they decode, so that one message is enough."""
    if sum(file.size for file in chosen) > _MOST_BYTES_TO_LOOK_AHEAD:
        return ""
    options = msgspec.structs.replace(job.options, encoding="cp1252")
    try:
        transfer.plan_only(FileReader(chosen, options, transfer.hints, job.spool).batches)
    except Refused as refusal:
        if not isinstance(refusal, Undecodable):
            return f"\nRead as cp1252, it needs more. {refusal}"
    return ""


def _check_unchanged(chosen: list[File]) -> None:
    for file in chosen:
        file.check_unchanged()
