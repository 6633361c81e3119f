"""The rows that one batch of the source gives one table."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pyarrow as pa

from headrace.arrays import Numbers
from headrace.batch import BadRow, Batch, Place


@dataclass
class TableBatch:
    batch: Batch
    # For a child table: the row of the source's own batch that each row belongs to.
    source_rows: Numbers | None = None
    marks: dict[str, pa.Array] = field(default_factory=dict)  # See `postgres.stage`.
    # The rows of the source's own batch that a step has found to be bad.
    bad_source_rows: dict[int, BadRow] = field(default_factory=dict)
    has_the_array: bool = False  # For a child table: whether any record had its key at all.
    # It stands in for the batch's `locate` where spelling a row is too slow for any but bad ones.
    locate_reject: Callable[[int], Place] | None = None

    def rejected(self, row: int, reason: str, column: str | None) -> BadRow:
        return BadRow(self.place_of_reject(row), reason, column)

    def place_of_reject(self, row: int) -> Place:
        return (self.locate_reject or self.batch.locate)(row)


# One TableBatch for each table of the load: the main table first, and parents before children.
BatchGroup = list[TableBatch]
