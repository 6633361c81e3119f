"""Find the files that begin with all of another file, as one does that has grown under a new name.

The ledger has the size and digest of each file, so a new file is hashed up to those sizes, as it
is and as it would be if saved in other ways. Past its head, it is read only if that head is known.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from operator import attrgetter

import numpy as np

from headrace.arrays import Numbers
from headrace.errors import Refused
from headrace.loader import grown_arrays, repeat_refusals
from headrace.loader.known_files import KnownFiles
from headrace.scratch import Spool
from headrace.sources.beginnings import Beginning, beginnings, blank_lines_of, closing_of
from headrace.sources.file_start import HEAD_BYTES
from headrace.sources.files import File
from headrace.sources.resaving import Resavings, SavedText, as_it_is

MOST_BYTES_WITHOUT_ROWS = 1 << 16
_WIDEST_CHARACTER = 4  # The one after a beginning may be what shows that a line has ended.


class GrownFiles:
    """Compares the files that an append has chosen with the ledger's, and with each other."""

    def __init__(
        self, known: KnownFiles, files: list[File], has_rows: Callable[[File], bool], spool: Spool
    ) -> None:
        self._known, self._has_rows, self._spool = known, has_rows, spool
        self._files = [
            f for f in files if f.locations and len(f.heads) == 1 and not f.start.is_workbook
        ]
        self._have_rows: dict[str, bool] = {}  # By the digest of a beginning.
        # Nearly all files differ in their first lines, and need no second look.
        counts = Counter(lines for file in self._files for lines in set(file.start.first_lines))
        shared = {own for f in self._files for own in f.start.first_lines[-1:] if counts[own] > 1}
        self._alike = [f for f in self._files if not shared.isdisjoint(f.start.first_lines)]
        self._are_saved_alike = len({(f.start.has_bom, f.start.line_end) for f in self._alike}) < 2
        # These have the values that a file's location gives its rows in their keys.
        self._by_digest: dict[tuple[object, ...], File] = {}
        self._sizes_by_head: dict[tuple[object, ...], set[int | None]] = defaultdict(set)
        starts = Counter(map(self._start_of, self._alike))
        short = {*known.short_contents.values()} if known.knows_a_beginning else set()
        for file in self._alike:
            if file.start.short_size:
                short.add(file.start.short_size)
            elif starts[self._start_of(file)] > 1:
                size = None if file.start.is_packed else file.size
                self._sizes_by_head[self._with_values(file.heads[0], file)].add(size)
            else:
                continue
            self._by_digest.setdefault(self._with_values(file.contents[0], file), file)
        self._short_sizes = _sorted(short)
        self._blank_lines = set(map(blank_lines_of, self._by_digest.values()))

    def _blank_lines_before(self, file: File) -> set[int]:
        """The ledger does not say how its files ended, so that is guessed from this one."""
        guesses = (1, blank_lines_of(file)) if self._known.knows_a_beginning else ()
        return self._blank_lines.union(guesses)

    def _with_values(self, digest: str, file: File) -> tuple[object, ...]:
        return digest, *self._known.values_from(file.locations[0], file)

    def _start_of(self, file: File) -> tuple[object, ...]:
        start = file.heads[0] if self._are_saved_alike else str(file.start.outlines[0])
        return self._with_values(start, file)

    def lines_to_leave_out(self) -> dict[str, int]:
        """By a file's name, how many of its first lines the table gets from another file."""
        lines = {}
        for file in self._files if self._known.knows_a_beginning else self._alike:
            # What becomes of a file that has grown where it was is for `changed_files` to say.
            if not self._known.versions_of(file) and (count := self._repeated_lines(file)):
                lines[file.name] = count
        return lines

    def _repeated_lines(self, file: File) -> int:
        known, closing = self._known, cache(partial(closing_of, file))
        blank_lines = cache(partial(self._blank_lines_before, file))
        texts = [as_it_is(file)]
        if known.knows_a_beginning or not self._are_saved_alike:
            texts += Resavings(file).others()
        # Sizes compare only within one way of saving, so each gives its longest beginning.
        most, original = 0, ""
        for text in texts:
            found = self._known_beginnings(file, text, closing, blank_lines)
            for beginning in sorted(found, key=attrgetter("size"), reverse=True):
                if not (lines := self._lines_with_rows(file, beginning)):
                    continue
                entries = known.entries_with(beginning.digest, text.head, file)
                originals = [entry.location for entry in entries]
                other = self._by_digest.get(self._with_values(beginning.digest, file))
                if other and other is not file:
                    originals.append(other.name)
                if originals:
                    most, original = max((most, original), (lines, originals[0]))
                    break
        if most and known.options.repeated_files == "fail":
            raise repeat_refusals.grown(file, original)
        return most

    def _known_beginnings(
        self,
        file: File,
        text: SavedText,
        closing: Callable[[], str],
        blank_lines: Callable[[], set[int]],
    ) -> Iterator[Beginning]:
        """Those that are the whole of some other file."""
        loaded, short = self._known.contents_with_head(text.head, file), self._known.short_contents
        _, *values = key = self._with_values(text.head, file)
        long = {*loaded.values(), *self._sizes_by_head.get(key, ())}
        limit = math.inf if None in long else max(filter(None, long), default=0) + _WIDEST_CHARACTER
        searches = [(self._short_sizes, HEAD_BYTES + _WIDEST_CHARACTER), (_sorted(long), limit)]
        most_bytes = math.inf
        if text.head == file.heads[0]:
            most_bytes = file.start.short_size or (math.inf if file.start.is_packed else file.size)
        for sizes, end in searches:
            if sizes is None or (len(sizes) and sizes[0] < most_bytes):
                for each in beginnings(text, closing(), blank_lines(), sizes, end):
                    digest = each.digest
                    if digest in short or digest in loaded or (digest, *values) in self._by_digest:
                        yield each

    def _lines_with_rows(self, file: File, beginning: Beginning) -> int:
        """How many lines the beginning has, or 0 if it holds none of the file's rows."""
        if beginning.closing:
            earlier = self._as_file(file, beginning)
            return grown_arrays.last_shared_line(earlier, file, self._known, self._spool)
        return beginning.count_lines() if self._holds_rows(file, beginning) else 0

    def _holds_rows(self, file: File, beginning: Beginning) -> bool:
        """Every file of a series begins with all of one that has only the header."""
        if beginning.size > MOST_BYTES_WITHOUT_ROWS:
            return True
        if beginning.digest not in self._have_rows:
            try:
                has_rows = self._has_rows(self._as_file(file, beginning))
            except Refused:  # As with `lines`, the options may ask for what only follows it.
                has_rows = False
            self._have_rows[beginning.digest] = has_rows
        return self._have_rows[beginning.digest]

    def _as_file(self, file: File, beginning: Beginning) -> File:
        with (path := self._spool()).open("wb") as out:
            out.writelines(beginning.blocks())
        return File(file.name, lambda: path, is_local=True)


def _sorted(sizes: Collection[int | None]) -> Numbers | None:
    """None stands for any size, since that of a long packed content is not recorded."""
    return None if None in sizes else np.array(sorted({*filter(None, sizes)}), np.int64)
