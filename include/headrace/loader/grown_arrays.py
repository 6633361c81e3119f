"""Tell which rows of a JSON array it had before it gained elements."""

from collections.abc import Iterator
from contextlib import suppress

from headrace.batch import Batch
from headrace.errors import Refused
from headrace.loader.family import FamilyMember
from headrace.loader.known_files import KnownFiles
from headrace.loader.steps.adding import origins_of
from headrace.scratch import Spool
from headrace.sources.files import File
from headrace.sources.json_numbering import with_distinct_lines
from headrace.sources.reader import FileReader


def last_shared_line(earlier: File, file: File, known: KnownFiles, spool: Spool) -> int:
    """The line of the earlier file's last row, counted so that each row has a line of its own.

    It is 0 if there is no such row, or if the array lies within it, so that the row has changed.
    """
    hints = FamilyMember("", known.state, known.options).hints

    def batches(source: File) -> Iterator[Batch]:
        read = FileReader([source], known.options, hints, spool).batches()
        return with_distinct_lines(batch for batch in read if batch.size and batch.from_records)

    line, record = 0, ""
    with suppress(Refused):  # The options may ask for what only the later file has.
        for batch in batches(earlier):
            line, record = int(origins_of(batch).lines()[-1]), batch.locate(batch.size - 1).record
        for batch in batches(file) if line else ():
            if (row := int(origins_of(batch).lines().searchsorted(line))) < batch.size:
                return line if batch.locate(row).record == record else 0
    return 0
