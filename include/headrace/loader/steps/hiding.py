"""Keep the cells of columns that are left out from reaching a message or the ledger."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from headrace.batch import BadRow, Batch, Header
from headrace.loader.steps.hiding_keys import without_keys
from headrace.loader.steps.renaming import without_renamed_twins
from headrace.loader.steps.shown_rows import ShownRows
from headrace.options import Options
from headrace.schema import assignment, names
from headrace.schema.table import TableDefinition

_QUOTED = re.compile(r'".*"', re.DOTALL)


def exclude(batch: Batch, options: Options) -> Batch:
    excluded = {
        n for name in options.exclude for n in positions_to_exclude(name, batch.headers, options)
    }
    kept = without_keys(without_columns(batch, excluded), options.exclude)
    return showing_only(kept, list(range(len(kept.headers))))


def positions_to_exclude(name: str, headers: Sequence[Header], options: Options) -> list[int]:
    return without_renamed_twins(name, excluded_positions(name, headers), headers, options)


def excluded_positions(name: str, headers: Sequence[Header]) -> list[int]:
    """A name covers each column with that header, and each that is flattened from under it."""
    clean = names.snake(name)
    alike = {
        position: ".".join(header.path[:n])
        for position, header in enumerate(headers)
        for n in range(1, len(header.path) + 1)
        if clean and names.snake("_".join(header.path[:n])) == clean
    }
    covered = names.meant_by(name, alike)
    return sorted({*covered, *(n for n in names.positions_of(name, headers) if n not in alike)})


def without_columns(batch: Batch, positions: Collection[int]) -> Batch:
    kept = [position for position in range(len(batch.headers)) if position not in positions]
    headers = tuple(batch.headers[position] for position in kept)
    return replace(batch, headers=headers, columns=[batch.columns[position] for position in kept])


def hide_unchosen(batch: Batch, table: TableDefinition, options: Options) -> Batch:
    """For the `columns` option. It is the planner that leaves the others out of the table."""
    return showing_only(batch, chosen_positions(batch, table, options))


def chosen_positions(batch: Batch, table: TableDefinition, options: Options) -> list[int]:
    assigned = assignment.assign(batch.headers, table.columns, table.metadata.headers, options)
    by_name = {name: [header] for name, header in zip(assigned, batch.headers, strict=True)}
    chosen = {names.find(name, by_name) for name in options.columns}
    return [position for position, name in enumerate(assigned) if name in chosen]


def showing_only(batch: Batch, positions: list[int]) -> Batch:
    """The batch with each row spelled anew from the columns at `positions`."""
    locate = ShownRows(batch, positions).locate
    return replace(batch, locate=locate, bad=[_without_cells(row) for row in batch.bad])


def _without_cells(row: BadRow) -> BadRow:
    """Nobody can tell which cells of a row that cannot be split are the hidden ones."""
    return row._replace(place=row.place.without_record(), reason=_QUOTED.sub('"..."', row.reason))
