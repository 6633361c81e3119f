"""Turn a converted batch into COPY payloads, leaving out each bad row with all its children."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from headrace import arrays
from headrace.arrays import Mask, Numbers
from headrace.batch import BadRow
from headrace.loader.inference import ConvertedGroup
from headrace.loader.table_batch import BatchGroup
from headrace.loader.table_load import TableLoad, parent_columns
from headrace.postgres.stage import CHILD_BITS, Arrays, EncodedRows
from headrace.postgres.writer import RefusedRow, TableWriter
from headrace.schema.convert import Converted


class EncodedGroup(NamedTuple):
    group: BatchGroup
    rows: list[EncodedRows | None]  # For each table, unless it gets no row.
    sizes: list[int]
    bad: list[BadRow]


@dataclass(frozen=True)
class Encoder:
    """This runs in the converting thread."""

    tables: Sequence[TableLoad]
    writers: Sequence[TableWriter]
    # By position, the rows of which Postgres refused a child in an earlier try.
    refused_parents: Mapping[int, RefusedRow]

    def encode(self, done: ConvertedGroup) -> EncodedGroup:
        main, *children = done.group
        bad = self._bad_rows(done)
        is_good = np.ones(main.batch.size, bool)
        is_good[list(bad)] = False

        values, rows = _only(done.converted[0], is_good[done.converted[0].rows])
        marks = {name: mark.take(arrays.from_numpy(rows)) for name, mark in main.marks.items()}
        whole = self._whole(0, done, values, len(rows))
        encoded = [self._encoded(0, whole | marks, rows + done.position, _arrays_of(done.group))]
        sizes = [len(rows)]
        plan = self.writers[0].mode.plan
        for number, child in enumerate(children, 1):
            assert child.source_rows is not None
            converted = done.converted[number]
            own, own_rows = _only(converted, is_good[child.source_rows[converted.rows]])
            source_rows = child.source_rows[own_rows]
            if len(own_rows):
                parents = arrays.from_numpy(rows.searchsorted(source_rows))
                key = [values[name].take(parents) for name in plan.key]
                own = dict(zip(parent_columns(plan), key, strict=True)) | own
            positions = ((source_rows + done.position) << CHILD_BITS) + own_rows
            encoded.append(
                self._encoded(number, self._whole(number, done, own, len(own_rows)), positions)
            )
            sizes.append(len(own_rows))
        in_order = sorted([*main.batch.bad, *bad.values()], key=lambda row: row.place[:2])
        return EncodedGroup(done.group, encoded, sizes, in_order)

    def _bad_rows(self, done: ConvertedGroup) -> dict[int, BadRow]:
        """The first fault of each bad row, by its number in the source's batch."""
        batch, main = done.group[0].batch, done.converted[0]
        bad = dict(zip(_left_out(main, batch.size), main.bad_rows(batch), strict=True))
        bad |= batch.unreadable
        options = self.writers[0].mode.options
        for option, name in [("newest", options.newest), *(("within", n) for n in options.within)]:
            if name and batch.size:
                present = arrays.present(main.values[name]) if name in main.values else False
                for row in main.rows[np.logical_not(np.broadcast_to(present, len(main.rows)))]:
                    reason = f"it is empty, but `{option}` needs a value"
                    bad.setdefault(int(row), BadRow(batch.locate(int(row)), reason, name))
        for table, child, converted in list(
            zip(self.tables, done.group, done.converted, strict=True)
        )[1:]:
            assert child.source_rows is not None
            found = dict(child.bad_source_rows)
            left_out = _left_out(converted, child.batch.size)
            faults = zip(left_out, converted.bad_rows(child.batch), strict=True)
            for row, fault in (*child.batch.unreadable.items(), *faults):
                column = f"{table.member.path}.{fault.column}"
                found.setdefault(int(child.source_rows[row]), fault._replace(column=column))
            bad = found | bad
        if self.refused_parents:
            for row in range(batch.size):
                if refused := self.refused_parents.get(done.position + row):
                    bad.setdefault(row, BadRow(batch.locate(row), refused.reason, refused.column))
        place_of = done.group[0].place_of_reject
        return {row: fault._replace(place=place_of(row)) for row, fault in bad.items()}

    def _whole(
        self, number: int, done: ConvertedGroup, values: dict[str, pa.Array], size: int
    ) -> dict[str, pa.Array]:
        """A record is whole, so a key that it lacks clears what earlier records put there."""
        if not done.group[number].batch.from_records:
            return values
        written = self.writers[number].mode.plan.columns
        absent = [name for name in self.tables[number].filled_before if name not in values]
        if self.tables[number].member.parent is not None:
            absent = [name for name in written if name not in values]
        return values | {name: pa.nulls(size, pa.string()) for name in absent if name in written}

    def _encoded(
        self, number: int, values: dict[str, pa.Array], positions: Numbers, named: Arrays = None
    ) -> EncodedRows | None:
        return self.writers[number].encode(values, positions, named) if len(positions) else None


def _arrays_of(group: BatchGroup) -> Arrays:
    if len(group) == 1 or group[0].batch.from_records:
        return None
    return frozenset(number for number, part in enumerate(group) if part.has_the_array)


def _left_out(converted: Converted, size: int) -> list[int]:
    rows = np.setdiff1d(np.arange(size), converted.rows) if converted.faults else np.arange(0)
    return rows.tolist()  # type: ignore[no-any-return]


def _only(converted: Converted, keep: Mask) -> tuple[dict[str, pa.Array], Numbers]:
    if keep.all():
        return converted.values, converted.rows
    mask = arrays.from_numpy(keep)
    values = {name: cells.filter(mask) for name, cells in converted.values.items()}
    return values, converted.rows[keep]
