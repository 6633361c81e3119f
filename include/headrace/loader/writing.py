"""One try at writing a load's tables by a given set of plans."""

import math
import pickle
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from typing import IO, NamedTuple

from headrace.errors import Refused
from headrace.loader import guards
from headrace.loader.child_messages import naming_by_path
from headrace.loader.child_writing import ChildWriting
from headrace.loader.column_record import ColumnTracker, SourceColumns
from headrace.loader.encoding import EncodedGroup
from headrace.loader.table_load import TableLoad, TableResult
from headrace.postgres import slices
from headrace.postgres.ledger.row_columns import RowColumns
from headrace.postgres.modes.keyed import KeyedMode
from headrace.postgres.slices import SliceName, Slices
from headrace.postgres.stage import EncodedRows
from headrace.postgres.writer import RefusedRow, Route, TableWriter, can_copy
from headrace.schema.plan import Plan
from headrace.scratch import Spool

_SHARE_FOR_ROUND_TRIPS = 0.05


class SliceChoice(NamedTuple):
    replaced: Collection[SliceName]
    # The rows that these sources have in these slices are not to be loaded.
    left_out: Collection[tuple[str, SliceName]] = ()
    # The load is refused like this if the table has rows in one of these slices.
    must_be_new: Mapping[SliceName, Refused] = {}


# Given the slices that each source's rows lie in, this says what the load may touch.
ChooseSlices = Callable[[Mapping[str, set[SliceName]]], SliceChoice]


class Writing:
    """Making it prepares the tables. Its public methods are then called in their order."""

    def __init__(
        self,
        tables: Sequence[TableLoad],
        plans: Sequence[Plan],
        route: Route,
        marks: list[str],
        spool: Spool,
    ) -> None:
        main, *children = self._tables = tables
        self._mode = mode = main.write(plans[0], children)
        guards.refuse_to_spoil_a_history(mode, main.member.state.metadata)
        modes = [mode]
        if mode.plan.key:
            modes += [c.write_as_child(p, mode) for c, p in zip(children, plans[1:], strict=True)]
        self._children = ChildWriting(tables, modes)
        # If Postgres may turn a parent away, its children must wait in a stage too.
        needs_a_stage = marks or self._children.need_a_stage or not all(map(can_copy, modes))
        if route is Route.FASTEST and needs_a_stage:
            route = Route.STAGED
        # Children are emptied before their parents, since they may have foreign keys to them.
        writers: list[TableWriter] = []
        for table, each in reversed(list(zip(tables, modes, strict=False))):
            with naming_by_path(table.member.path):
                writers.append(TableWriter(each, route, spool, marks if each is mode else ()))
        self.writers = writers[::-1]
        self._spool = spool
        self._sizes = [0] * len(writers)
        self._slices: Slices | None = None
        self._slice_sizes: guards.SliceSizes = {}
        self.row_columns: RowColumns | None = None

    def send(self, groups: Iterator[EncodedGroup]) -> None:
        """A connection has one COPY at a time, so children wait on disk for their turn."""
        main, *children = self.writers
        with ExitStack() as stack:
            waiting = [stack.enter_context(self._spool().open("w+b")) for _ in children]

            def main_rows(first: EncodedGroup) -> Iterator[EncodedRows]:
                began = time.monotonic()
                for group in chain([first], groups):
                    for number, file in enumerate(waiting, 1):
                        pickle.dump(group.rows[number], file, pickle.HIGHEST_PROTOCOL)
                        self._sizes[number] += group.sizes[number]
                    if group.rows[0]:
                        yield group.rows[0]
                    if time.monotonic() - began > self._seconds_per_turn():
                        return

            for first in groups:
                main.send(main_rows(first))
                for writer, file in zip(children, waiting, strict=True):
                    writer.send(filter(None, _unpickled(file)))

    def _seconds_per_turn(self) -> float:
        """Frequent turns let Postgres write children while we read, but each costs round trips."""
        if len(self.writers) == 1 or not all(each.can_send_in_parts for each in self.writers):
            return math.inf
        round_trips = 2 * len(self.writers)
        return round_trips * self._mode.transaction.round_trip_seconds / _SHARE_FOR_ROUND_TRIPS

    def compare_columns(self, source: SourceColumns) -> None:
        """Under `newest`, get ready for older rows that have columns which newer ones lacked."""
        mode, writer = self._mode, self.writers[0]
        assert isinstance(mode, KeyedMode)
        members = [table.member for table in self._tables]
        tracker = ColumnTracker(mode, members, source)
        given = [tracker.given_by(*header) for header in writer.headers]
        mode.plan.metadata.column_record, self.row_columns = tracker.record(given)
        if self.row_columns:
            writer.label_ranges(tracker.given_by)
            links = zip(members[1:], mode.children, strict=True)
            arrays = {member.array_name: link for member, link in links if member.parent == 0}
            mode.expect_late_rows(self.row_columns, arrays)

    def choose_slices(self, choose: ChooseSlices | None, sources: Mapping[str, int]) -> None:
        """Without `choose`, the slices are those that the staged rows lie in."""
        mode, writer = self._mode, self.writers[0]
        transaction, within, staged = mode.transaction, mode.options.within, writer.staged
        known = mode.target.definition.columns | mode.plan.columns
        if not within or not all(name in known for name in within):
            return
        types = {name: known[name].type for name in within}
        if choose:
            by_number = slices.by_source(transaction, staged, types) if staged and sources else {}
            choice = choose({name: by_number.get(n, set()) for name, n in sources.items()})
            for name in slices.with_rows(transaction, mode.target, choice.must_be_new, types):
                raise choice.must_be_new[name]
            if staged:
                unwanted = [(sources[source], name) for source, name in choice.left_out]
                writer.count_as_superseded(slices.remove(transaction, staged, unwanted, types))
            self._slices = Slices.named(transaction, choice.replaced, types)
        elif staged:
            self._slices = Slices.of_query(transaction, staged.query, within)
        self._slice_sizes = guards.slice_sizes(mode, self._slices)

    def read_children(self, most_refused: int) -> list[RefusedRow]:
        """Returns the parents of rows that Postgres cannot read, after which the try is void."""
        return self._children.read(self.writers, most_refused)

    def move(self, most_refused: int) -> list[RefusedRow]:
        """Move the main table's staged rows, and stop once Postgres has refused too many."""
        return sorted(islice(self.writers[0].move(self._slices), most_refused + 1))

    def move_children(self, of_records: Collection[int], most_refused: int) -> list[RefusedRow]:
        """Returns the parents of the rows that Postgres refused, after which the try is void."""
        return self._children.move(self.writers, of_records, most_refused)

    def validate(self, rows_read: int, rejected: int) -> list[TableResult]:
        main, *children = [writer.finish() for writer in self.writers]
        main.counts.update(self._children.delete_former_parents())
        for link, child in zip(self._mode.children, children, strict=True):
            with_parents = sum(each.counts.pop(link.count_name, 0) for each in (main, *children))
            child.counts["rows_deleted"] += with_parents + self._children.deleted[link.count_name]
        results = [self._tables[0].validate(self._mode, main, rows_read, rejected)]
        for number, written in enumerate(children, 1):
            mode = self.writers[number].mode
            results.append(self._tables[number].validate(mode, written, self._sizes[number], 0))
        self._children.refuse_rewritten_keys(results[0].counts["rows_unchanged"])
        guards.refuse_repeated_parents(self._mode)
        guards.limit_shrinking(self._mode, main.counts, self._slices, self._slice_sizes)
        guards.run_checks(self._mode)
        return results


def _unpickled(file: IO[bytes]) -> Iterator[EncodedRows | None]:
    """What was written up to the file's position, which is then at the start again."""
    end = file.tell()
    file.seek(0)
    while file.tell() < end:
        yield pickle.load(file)
    file.seek(0)
