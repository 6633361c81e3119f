"""Count what one reading of a source comes across."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from headrace.batch import BadRow
from headrace.loader.rejects import Rejects
from headrace.loader.table_batch import BatchGroup
from headrace.progress import Progress


@dataclass
class Tally:
    rejects: Rejects
    progress: Progress
    rows_read: int = 0
    lines_skipped: int = 0
    notes: list[str] = field(default_factory=list)
    record_layouts: set[Hashable] = field(default_factory=set)
    tables_with_arrays: set[int] = field(default_factory=set)
    arrays_of_records: set[int] = field(
        default_factory=set
    )  # Those of them that JSON records have.

    def add(self, group: BatchGroup, bad: list[BadRow]) -> None:
        batch = group[0].batch
        self.rejects.add(bad)
        self.rows_read += batch.size + len(batch.bad)
        self.lines_skipped += batch.skipped
        self.notes += batch.notes
        with_arrays = {number for number, part in enumerate(group) if part.has_the_array}
        self.tables_with_arrays |= with_arrays
        if batch.from_records:
            self.record_layouts.add(batch.layout)
            self.arrays_of_records |= with_arrays
        self.progress(self.rows_read, batch.fraction)

    def counting(self, groups: Iterable[BatchGroup]) -> Iterator[BatchGroup]:
        for group in groups:
            self.add(group, group[0].batch.bad)
            yield group
