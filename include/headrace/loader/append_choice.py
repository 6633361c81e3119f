"""Which files an append loads: those whose rows the table does not have yet."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from headrace.errors import Refused
from headrace.loader import file_entries, repeat_refusals, task_appends
from headrace.loader.grown_files import MOST_BYTES_WITHOUT_ROWS, GrownFiles
from headrace.loader.known_files import FileChoice, KnownFiles
from headrace.postgres.ledger.state import LoadedFile
from headrace.scratch import Spool
from headrace.sources.files import File


class AppendChooser:
    def __init__(self, known: KnownFiles, has_rows: Callable[[File], bool], spool: Spool) -> None:
        self._known, self._options = known, known.options
        self._has_rows, self._spool = has_rows, spool
        self._choice = FileChoice()
        # By the head of a content, and the values that its location gives the rows.
        self._chosen: dict[tuple[object, ...], list[File]] = defaultdict(list)
        self._outlines: set[int] = set()  # Those of the chosen files.

    def choose(self, files: list[File]) -> FileChoice:
        for file in files:
            if not file.locations:
                self._choice.files.append(file)
            elif self._known.is_unchanged(file):
                self._choice.update += self._known.refresh(file)
            else:
                self._consider(file)
        if self._choice.files and self._options.repeated_files != "append":
            grown = GrownFiles(self._known, self._choice.files, self._has_rows, self._spool)
            self._choice.lines_left_out = grown.lines_to_leave_out()
        return self._choice

    def _consider(self, file: File) -> None:
        known = self._known
        values = known.values_from(file.locations[0], file)
        # These files of the same load may share content with this one.
        has_like = not self._outlines.isdisjoint(file.start.outlines)
        if not has_like and known.is_empty:
            self._take(file, values)
            return
        heads = sorted(known.resavings_of(file).heads) if has_like else file.heads
        twins = [twin for head in heads for twin in self._chosen.get((head, *values), ())]
        if any(t.locations == file.locations and t.contents == file.contents for t in twins):
            return  # This is one URL, signed twice.
        # A copy under another name may still be where it was.
        namesakes = [e for e in known.copies_of(file) if file_entries.has_name_of(file, e)]
        has_moved = known.has_moved(file, namesakes)
        repeated = frozenset[int]() if has_moved else self._repeated_members(file, twins)
        if has_moved or (repeated and len(repeated) == len(file.heads)):
            self._choice.update.files += known.entries_for(file)
            return
        if self._options.changed_files == "fail" and not self._is_judged_by_rows(file):
            for version in known.versions_of(file):
                self._require_no_rows(file, version)
        file.members_left_out = repeated
        if any(twin.contents == file.contents for twin in twins):
            self._choice.files.append(file)
        else:
            self._take(file, values)

    def _is_judged_by_rows(self, file: File) -> bool:
        """Only once a workbook is read does it show whether it has changed, or was just saved."""
        is_compared = self._options.repeated_files != "append" and file.start.is_workbook
        return is_compared and any(map(file_entries.rows_digest_of, self._known.versions_of(file)))

    def _take(self, file: File, values: tuple[object, ...]) -> None:
        """Choose the file, and note it as one that later files may repeat."""
        self._choice.files.append(file)
        self._outlines.update(file.start.outlines)
        for head in set(file.heads):
            self._chosen[head, *values].append(file)

    def _repeated_members(self, file: File, twins: list[File]) -> frozenset[int]:
        """Which of the file's contents to leave out, as the table gets their rows from another."""
        if self._options.repeated_files == "append":
            return frozenset()
        holders = {content: twin.name for twin in twins for content in twin.contents}
        entries = self._known.sharing_content_with(file)
        for entry in entries:
            holders |= dict.fromkeys(file_entries.contents_of(entry), entry.location)
        if not holders:
            return frozenset()
        whole = holders.get(file.digest)  # Format 1 knows a packed file only as a whole.
        resaved = self._known.resavings_of(file).among(
            file_entries.digests_by_head([*twins, *entries])
        )
        contents = [other or own for other, own in zip(resaved, file.contents, strict=True)]
        originals = [holders.get(each, whole) for each in contents]
        repeated = frozenset(number for number, original in enumerate(originals) if original)
        others = frozenset(range(len(originals))) - repeated
        if not repeated or not self._has_rows(replace(file, members_left_out=others)):
            return frozenset()
        original = next(filter(None, originals))
        if self._options.repeated_files == "fail" and original not in file.locations:
            raise repeat_refusals.repeated(file, original.partition("#")[0], partly=bool(others))
        return repeated

    def _require_no_rows(self, file: File, version: LoadedFile) -> None:
        """A file may be found with only its header, and get its rows later."""
        if version.size and version.size < file.size:
            if file.digest_of_start(version.size) != version.digest:
                raise task_appends.changed(file.name)
            is_short = version.size <= MOST_BYTES_WITHOUT_ROWS
            if is_short and not self._has_rows(file.cut_to(version.size, self._spool)):
                return
            raise Refused(
                f"{file.name} was appended before and has changed since. It has grown, "
                "so its first rows would be repeated.",
                "Set `mode` to merge, with a `key`, or to replace. To add all its rows anyway, "
                "those loaded before too, set `changed_files` to append.",
            )
        raise task_appends.changed(file.name)
