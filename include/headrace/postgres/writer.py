"""Write converted rows to one table: straight into it where COPY can, and else through a stage."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import psycopg
import pyarrow as pa
from psycopg import sql

from headrace.arrays import Numbers
from headrace.errors import quoted
from headrace.postgres import comparison, ddl, prechecks, wire
from headrace.postgres.connection import blames_a_row, compose, explain, listed
from headrace.postgres.key_hashes import KeyHashes
from headrace.postgres.modes.base import Destination, Mode, NeedsStaging, RowCounts
from headrace.postgres.prechecks import PreCheck
from headrace.postgres.slices import Slices
from headrace.postgres.stage import POSITION, Arrays, EncodedRows, RowRange, Stage
from headrace.scratch import Spool

_CHECK_CONSTRAINTS_NOW = "set constraints all immediate"
_JOIN_SETTINGS = "set local work_mem = {work_mem}; set local default_statistics_target = 10"
# A hash table may take twice `work_mem`. A join that must spill to disk even with the larger
# setting is about 15% quicker with the smaller, whose batches stay in the CPU's cache.
_WORK_MEM, _WORK_MEM_IF_SPILLING, _MOST_BYTES_IN_MEMORY = "128MB", "4MB", 200 << 20


class Route(IntEnum):
    """How rows reach the table. Each route is slower than the one before, and copes with more."""

    FASTEST = auto()
    STAGED = auto()
    ISOLATE_BAD_ROWS = auto()  # Staged, and able to tell which rows Postgres refuses.


class RefusedRow(NamedTuple):
    """A row that only Postgres could refuse, by its position in the source."""

    position: int
    reason: str
    column: str | None
    is_duplicate: bool = False

    @classmethod
    def from_error(cls, position: int, error: psycopg.Error) -> "RefusedRow":
        conflicts = (psycopg.errors.UniqueViolation, psycopg.errors.ExclusionViolation)
        return cls(position, explain(error), error.diag.column_name, isinstance(error, conflicts))


class _HasBadRows(Exception):
    """Undoes the removal of rows that may yet turn out to be good."""


@dataclass(frozen=True)
class Written:
    counts: RowCounts
    schema_changes: list[str]


def can_copy(mode: Mode) -> bool:
    """Whether COPY can take the rows straight into the mode's table."""
    facts, plan, stored = mode.target.facts, mode.plan, mode.target.definition.columns
    for name, column in plan.columns.items():
        keeps_its_type = name in stored and name not in plan.retyped
        needs_a_cast = keeps_its_type and stored[name].type.base != column.type.base
        if needs_a_cast or not wire.can_encode(column.type):
            return False
    return facts.kind != "v" and not facts.row_security and mode.can_copy()


class TableWriter:
    """One try at a table. Making it prepares the table; `send`, `move` and `finish` follow."""

    def __init__(self, mode: Mode, route: Route, spool: Spool, marks: Collection[str] = ()) -> None:
        """The route is FASTEST only if `can_copy` allows. `marks` are staged with each row."""
        self.mode, self._route = mode, route
        self._transaction, self._target, self._plan = mode.transaction, mode.target, mode.plan
        transaction, target, options = mode.transaction, mode.target, mode.options
        if options.dry_run:
            ddl.hold_sequences(transaction, target)
        self._schema_changes: list[sql.Composed] = []
        if options.mode != "append":
            self._schema_changes += ddl.allow_changes_when_published(transaction, target)
        prepared = mode.prepare(copying=route is Route.FASTEST)
        self._destination, self._counts = prepared.destination, prepared.counts
        self._schema_changes += ddl.apply_plan(
            transaction, target, mode.plan, options, prepared.emptied
        )
        if route is Route.ISOLATE_BAD_ROWS:
            transaction.queue(_CHECK_CONSTRAINTS_NOW)
        staged = self._destination is Destination.STAGE
        self._stage = Stage(transaction, target, mode.plan, marks) if staged else None
        self._staged: list[RowRange] = []
        self.headers: set[tuple[tuple[str, ...], Arrays]] = set()  # Those of the rows sent so far.
        self._bytes_encoded = 0
        self._has_position_index = False
        columns = [mode.plan.columns[name] for name in mode.key]
        hashable = all(comparison.is_identified_by_bytes(target, column) for column in columns)
        self._key_hashes = KeyHashes(mode.key, spool) if staged and columns and hashable else None

    @property
    def staged(self) -> RowRange | None:
        """All the staged rows, with the columns that they all have."""
        if not self._staged:
            return None
        first, *others = self._staged
        shared = {
            name: value
            for name, value in first.values.items()
            if all(name in other.values for other in others)
        }
        return replace(first, values=shared, last=self._staged[-1].last)

    @property
    def ranges(self) -> Sequence[RowRange]:
        return self._staged

    def encode(
        self, values: Mapping[str, pa.Array], positions: Numbers, arrays: Arrays = None
    ) -> EncodedRows:
        """This runs in the converting thread. `positions` are the rows' positions in the source."""
        if self._key_hashes:
            self._key_hashes.add(values, len(positions))
        if self._stage:
            payload = self._stage.encode(values, positions)
        else:
            columns = self._plan.columns
            payload = wire.encode(
                [(cells, columns[name].type.base) for name, cells in values.items()]
            )
        self._bytes_encoded += len(payload)
        return EncodedRows(tuple(values), payload, int(positions[0]), int(positions[-1]), arrays)

    @property
    def can_send_in_parts(self) -> bool:
        """A trigger or a foreign key, which acts when a COPY ends, could tell the difference."""
        facts = self._target.facts
        return self._stage is not None or not (facts.has_triggers or facts.has_constraints)

    def send(self, batches: Iterable[EncodedRows]) -> None:
        for (columns, arrays), alike in groupby(batches, attrgetter("columns", "arrays")):
            self.headers.add((columns, arrays))
            if self._stage:
                rows = replace(self._stage.copy(columns, alike), arrays=arrays)
                last = self._staged[-1] if self._staged else None
                if last and (last.columns, last.arrays) == (rows.columns, arrays):
                    rows = replace(rows, first=self._staged.pop().first)
                self._staged.append(rows)
            else:
                freeze = self._destination is Destination.FRESH_TABLE
                payloads = map(attrgetter("payload"), alike)
                copied = self._transaction.copy(self._target.sql, columns, payloads, freeze)
                self._counts["rows_inserted"] += copied

    def use_staged(self, rows: RowRange) -> None:
        """Take rows that the server holds already, in place of `send`."""
        self.headers.add((tuple(rows.values), rows.arrays))
        self._staged.append(rows)

    def label_ranges(self, given_by: Callable[[Collection[str], Arrays], frozenset[str]]) -> None:
        """Tell each range what its rows give, which is of use only if they are staged."""
        if self._destination is not Destination.STAGE:
            raise NeedsStaging
        self._staged = [replace(r, given=given_by(r.values, r.arrays)) for r in self._staged]

    def count_as_superseded(self, rows: int) -> None:
        """For rows that the caller has taken out of the stage."""
        self._counts["rows_superseded"] += rows

    def unreadable_rows(self) -> Iterator[RefusedRow]:
        """The staged rows with a value that Postgres cannot read, if the route can tell them."""
        for rows in self._staged if self._route is Route.ISOLATE_BAD_ROWS else ():
            yield from self._in_halves(rows, [], self._read)

    def move(self, slices: Slices | None = None) -> Iterator[RefusedRow]:
        """Move the staged rows into the table, except those that this yields."""
        transaction, mode = self._transaction, self.mode
        if self._staged:
            first = self._staged[0]
            key = [first.columns[name] for name in mode.key if name in first.columns]
            columns = listed([POSITION, *key])
            analyze = compose("analyze {stage} ({columns})", stage=first.table, columns=columns)
            spills = min(self._bytes_encoded, self._target.facts.bytes) > _MOST_BYTES_IN_MEMORY
            work_mem = _WORK_MEM_IF_SPILLING if spills else _WORK_MEM
            transaction.queue(compose(_JOIN_SETTINGS, work_mem=work_mem), analyze)
        if self._key_hashes and self._key_hashes.are_distinct():
            self._staged = [replace(rows, has_distinct_keys=True) for rows in self._staged]
        checks = prechecks.for_rounding(self._plan)
        if self._route is Route.ISOLATE_BAD_ROWS:
            checks += mode.constraint_checks()
        needs_parts = checks or self._route is Route.ISOLATE_BAD_ROWS or mode.may_write_in_vain
        if len(self._staged) == 1 and not needs_parts:
            self._counts.update(mode.write_all(self._staged[0], slices))
        elif self._stage:
            self._counts.update(mode.before_writing(self.staged, slices))
            move = self._move_net_changes if mode.may_write_in_vain else self._move_ranges
            yield from move(checks)

    def _move_ranges(self, checks: list[PreCheck]) -> Iterator[RefusedRow]:
        ranges, staged = self._staged, self.staged
        if staged and len(ranges) > 1:
            self._index_positions(staged)
            if self._route is Route.ISOLATE_BAD_ROWS and self.mode.may_reorder(staged, ranges):
                ranges = self._move_those_that_fit(checks)
        for rows in ranges:
            yield from self._in_halves(rows, checks, self.mode.write)

    def _move_those_that_fit(self, checks: list[PreCheck]) -> list[RowRange]:
        """A range may need a later one first, as updates need the rows that they complete.

        Returns the ranges that have bad rows all the same. Those that can make a row come first.
        """
        waiting = self._staged
        while len(left := [r for r in waiting if not self._move_whole(r, checks)]) < len(waiting):
            waiting = left
        required = {n for n, column in self._target.definition.columns.items() if column.not_null}
        return sorted(waiting, key=lambda rows: len(required - rows.values.keys()))

    def _move_whole(self, rows: RowRange, checks: list[PreCheck]) -> bool:
        try:
            with self._transaction.savepoint():
                if self._remove_bad_rows(rows, checks):
                    raise _HasBadRows
                self._counts.update(self.mode.write(rows))
        except _HasBadRows:
            return False
        except psycopg.Error as error:
            if not (blames_a_row(error) and self._transaction.is_usable):
                raise
            return False
        return True

    def _move_net_changes(self, checks: list[PreCheck]) -> Iterator[RefusedRow]:
        """If some rows turn out to cancel each other, start again without them."""
        undo, counts, refused = self._transaction.mark(), self._counts.copy(), []
        for row in self._move_ranges(checks):
            refused.append(row.position)
            yield row
        if (staged := self.staged) and (in_vain := self.mode.written_in_vain(staged)):
            undo()
            self._counts, self._has_position_index = counts, False
            bad = compose("select unnest({all}::int8[]) as {it}", all=refused, it=POSITION)
            self._transaction.queue(staged.remove(bad), staged.remove(in_vain))
            yield from self._move_ranges(checks)

    def prepare_to_move_parts(self, slices: Slices | None) -> None:
        """Start again after `move` has been rolled back. Rows are no longer counted."""
        self._has_position_index = False
        self.mode.before_writing(self.staged, slices)
        for rows in self._staged:
            self._index_positions(rows)

    def move_part(self, first: int, last: int) -> None:
        """Move the staged rows between two positions, or raise the error that Postgres gives."""
        for rows in self._staged:
            part = replace(rows, first=max(first, rows.first), last=min(last, rows.last))
            if part.first <= part.last:
                self.mode.write(part)

    def _read(self, rows: RowRange) -> RowCounts:
        """Raises if Postgres cannot read some staged value as its column's type."""
        self._transaction.run(compose("select count(s.*) from {rows} s", rows=rows.query))
        return RowCounts()

    def _in_halves(
        self, rows: RowRange, checks: list[PreCheck], act: Callable[[RowRange], RowCounts]
    ) -> Iterator[RefusedRow]:
        """Act on the rows, and if Postgres refuses one of them, on each half."""
        transaction = self._transaction
        try:
            with transaction.savepoint():
                refused = self._remove_bad_rows(rows, checks)
                counts = act(rows)
        except psycopg.Error as error:
            isolating = self._route is Route.ISOLATE_BAD_ROWS
            if not (isolating and blames_a_row(error) and transaction.is_usable):
                raise
            if rows.first == rows.last:
                template = "delete from {stage} where {is_the_row}"
                transaction.queue(compose(template, stage=rows.table, is_the_row=rows.condition))
                yield RefusedRow.from_error(rows.first, error)
                return
            self._index_positions(rows)
            for half in rows.halves():
                yield from self._in_halves(half, checks, act)
        else:
            self._counts.update(counts)
            yield from refused

    def _remove_bad_rows(self, rows: RowRange, checks: list[PreCheck]) -> list[RefusedRow]:
        pairs = [(check, statement) for check in checks for statement in check.statements(rows)]
        if not pairs:
            return []
        results = self._transaction.run(*(statement for _, statement in pairs))
        return sorted(
            RefusedRow(
                position,
                f"{quoted(value)} {check.reason}",
                ", ".join(check.columns),
                check.is_unique_key,
            )
            for (check, _), found in zip(pairs, results, strict=True)
            for position, value in found.rows
        )

    def _index_positions(self, rows: RowRange) -> None:
        """Without an index, each of many small ranges would read the whole stage."""
        if not self._has_position_index:
            self._has_position_index = True
            template = "create index on {stage} ({position})"
            self._transaction.queue(compose(template, stage=rows.table, position=POSITION))

    def finish(self) -> Written:
        transaction = self._transaction
        ddl.advance_sequences(transaction, self._target, self._plan)
        statements = self._schema_changes + self.mode.finish(self._destination)
        if self._target.facts.may_defer_checks or self._target.facts.has_triggers:
            # A deferred check must fail here, where its row can still be found.
            transaction.run(_CHECK_CONSTRAINTS_NOW)
        return Written(
            self._counts, [each.as_string(transaction.connection) for each in statements]
        )
