"""Empty the cells that a row which deletes its key has no use for.

Such cells often hold placeholders, which must neither make a bad row nor decide a column's type.
"""

from dataclasses import replace

from headrace import arrays
from headrace.arrays import Mask
from headrace.batch import Batch, Column
from headrace.options import Options
from headrace.schema import assignment, names
from headrace.schema.table import TableDefinition


def without_unused_cells(
    batch: Batch, deletes: Mask, table: TableDefinition, options: Options
) -> Batch:
    if not deletes.any():
        return batch
    assigned = assignment.assign(
        batch.headers, table.columns, table.metadata.headers, options, not batch.from_records
    )
    by_name = {name: [header] for name, header in zip(assigned, batch.headers, strict=True)}
    needed = [*options.key, *options.within, *filter(None, [options.newest])]
    kept = {names.find(name, by_name) for name in needed}
    if None in kept:
        return batch  # The planner may yet find that column, by the headers of another file.
    columns = [
        column if name in kept else _emptied(column, deletes)
        for name, column in zip(assigned, batch.columns, strict=True)
    ]
    return replace(batch, columns=columns)


def _emptied(column: Column, rows: Mask) -> Column:
    if not arrays.present(column.values)[rows].any():
        return column
    return replace(column, values=arrays.only(column.values, ~rows), elements=None)
