"""Stream a source's batches into its tables, converting the next while Postgres writes the last.

The whole source decides the plan, but its first batch nearly always has it right. So we write as
we read, and if a later batch changes the plan, we roll back, read on to the end and start again.
"""

from collections import deque
from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice

import psycopg

from headrace.batch import Batch
from headrace.errors import Refused, quoted
from headrace.loader.column_record import SourceColumns
from headrace.loader.encoding import EncodedGroup, Encoder
from headrace.loader.family import FamilyMember, members_of
from headrace.loader.inference import Inference, PlanChanged
from headrace.loader.reading import Groups, located, read_ahead
from headrace.loader.rejects import Rejects
from headrace.loader.sharing import BatchSharer
from headrace.loader.steps.adding import LoadFacts
from headrace.loader.table_batch import BatchGroup
from headrace.loader.table_load import TableLoad, TableResult
from headrace.loader.tally import Tally
from headrace.loader.writing import ChooseSlices, Writing
from headrace.options import Options
from headrace.postgres.connection import blames_a_row
from headrace.postgres.ledger.deleted_keys import DeletedKeys
from headrace.postgres.ledger.row_columns import RowColumns
from headrace.postgres.ledger.state import LedgerState
from headrace.postgres.modes.base import NeedsStaging
from headrace.postgres.modes.replace_differences import NeedsPlainReplace
from headrace.postgres.query import MaterialisedQuery
from headrace.postgres.writer import RefusedRow, Route
from headrace.progress import Progress
from headrace.schema.plan import Plan
from headrace.schema.table import ColumnType
from headrace.scratch import Spool
from headrace.table_hints import TableHints

Batches = Callable[[], Iterator[Batch]]  # Each call reads the source from its start.

# The second plan is final unless a reader finds new keys on its way. A bug must not loop for ever.
_MOST_PLANS = 10


@dataclass(frozen=True)
class Transferred:
    tables: list[TableResult]  # The main table comes first.
    rejects: Rejects
    lines_skipped: int = 0
    notes: list[str] = field(default_factory=list)
    # The columns that this source's JSON records have filled, and its arrays as `[path]`.
    record_columns: list[str] = field(default_factory=list)
    deleted_keys: DeletedKeys | None = None
    row_columns: RowColumns | None = None

    @property
    def has_changed_stored_rows(self) -> bool:
        """New children may be those of a stored row, unless all the parents are new too."""
        main, *children = (table.counts for table in self.tables)
        if any(each["rows_updated"] or each["rows_deleted"] for each in (main, *children)):
            return True
        return bool(main["rows_unchanged"]) and any(each["rows_inserted"] for each in children)


@dataclass(frozen=True)
class Transfer:
    """All that is needed to write a source, short of the source itself."""

    states: Mapping[str, LedgerState]  # By their path in `children`; the main table's is "".
    options: Options
    types: Mapping[str, ColumnType]  # What each type that `types` names means.
    facts: LoadFacts
    spool: Spool
    progress: Progress
    # The types of a query's columns, which a new column may take besides the built-in ones.
    declared_types: Mapping[str, ColumnType] = field(default_factory=dict)

    @property
    def hints(self) -> TableHints:
        return members_of(self.states, self.options)[0].hints

    def run(
        self,
        source: Batches,
        filled_before: Collection[str] = (),
        choose_slices: ChooseSlices | None = None,
    ) -> Transferred | None:
        """Returns None if the source has no columns, and so says nothing about a new table.

        `filled_before` are the `record_columns` of this same source's earlier loads.
        """
        return _Tries(self, filled_before, choose_slices).run(source)

    def plan_only(self, source: Batches) -> None:
        """Raise what reading and planning would refuse, and write nothing."""
        _Tries(self, (), None).plan_only(source)

    def run_in_server(self, headers: Batch, query: MaterialisedQuery) -> Transferred | None:
        """Write a query's rows without fetching them. Returns None if that cannot be done."""
        return _Tries(self, (), None).run_in_server(headers, query)


class _ChildrenRefused(Exception):
    """Postgres has refused child rows, so the load must start again without their parents."""


class _Tries:
    """Writes a source, and starts again for as long as each try teaches something new."""

    def __init__(
        self, transfer: Transfer, filled_before: Collection[str], choose_slices: ChooseSlices | None
    ) -> None:
        self._transfer, self._options = transfer, transfer.options
        self._filled_before, self._choose_slices = filled_before, choose_slices
        self._members = members_of(transfer.states, transfer.options)
        self._transaction = self._members[0].state.transaction
        self._tables = [
            TableLoad(member, transfer.types, self._cleared_columns(member))
            for member in self._members
        ]
        for table in self._tables:
            table.planner.declarable_types |= transfer.declared_types
        self._inference = Inference([table.planner for table in self._tables])
        self._sharer = BatchSharer(self._members, transfer.facts, choose_slices is not None)
        self._refused_parents: dict[int, RefusedRow] = {}

    def _cleared_columns(self, member: FamilyMember) -> list[str]:
        """The columns that a record sets to NULL when it lacks their keys."""
        # An element replaces its row whole, whichever source filled it.
        loaded = member.state.metadata.headers.values()
        filled = self._filled_before if member.parent is None else loaded
        # An array that now has a table of its own must not linger in the column that it once had.
        arrays = chain.from_iterable(map(member.former_columns, member.own_arrays))
        return list(dict.fromkeys([*member.not_left_out(filled), *arrays]))

    def _spare_absent_arrays(self, tally: Tally) -> None:
        """If no record has an array, the elements that its former column holds must stay there."""
        main, *children = self._tables
        if tally.rows_read and not tally.record_layouts:
            return  # Only a record clears a column that it lacks.
        spared = {
            column
            for number, child in enumerate(children, 1)
            if child.member.parent == 0 and not self._records_have_array(number, tally)
            for column in main.member.former_columns(child.member.array)
            if column in main.filled_before and column not in self._filled_before
        }
        if spared:
            main.filled_before = [name for name in main.filled_before if name not in spared]
            raise PlanChanged

    def run(self, source: Batches) -> Transferred | None:
        def groups() -> Iterator[BatchGroup]:
            return map(self._sharer.share, source())

        route, plans_left = self._first_route(), _MOST_PLANS
        # No batch is taken during the children's turn, so the reader needs room for one more.
        ahead = 2 if self._options.children else 1
        while plans_left:
            with closing(read_ahead(groups(), ahead)) as stream:
                try:
                    with self._transaction.savepoint():
                        return self._try(route, stream, groups)
                except PlanChanged:
                    plans_left -= 1
                except _ChildrenRefused:
                    pass
                except NeedsPlainReplace:
                    self._tables[0].may_write_differences = False
                except NeedsStaging:
                    route = Route.STAGED
                except psycopg.Error as error:
                    if route is Route.ISOLATE_BAD_ROWS or not self._can_isolate(error):
                        raise
                    route = Route.ISOLATE_BAD_ROWS
                self._inference.complete(self._new_tally().counting(stream))
        raise AssertionError("The source gives other columns each time that it is read.")

    def plan_only(self, source: Batches) -> None:
        self._inference.complete(map(self._sharer.share, source()))
        for table in self._tables:
            table.infer()

    def _first_route(self) -> Route:
        """Where rows may be rejected and Postgres may refuse some, expect that it will."""
        targets = [member.state.target for member in self._members]
        columns = (column for target in targets for column in target.definition.columns.values())
        has_not_null = any(column.not_null for column in columns)
        may_refuse = has_not_null or any(target.facts.has_constraints for target in targets)
        if self._options.max_rejects and may_refuse and targets[0].may_create_temporary_tables:
            return Route.ISOLATE_BAD_ROWS
        return Route.FASTEST

    def _can_isolate(self, error: psycopg.Error) -> bool:
        may_stage = self._members[0].state.target.may_create_temporary_tables
        return may_stage and self._transaction.is_usable and blames_a_row(error)

    def _new_tally(self) -> Tally:
        return Tally(Rejects(self._options, self._transfer.spool), self._transfer.progress)

    def _try(
        self, route: Route, stream: Iterator[BatchGroup], groups: Groups
    ) -> Transferred | None:
        inference, tally = self._inference, self._new_tally()
        self._tables[0].may_write_differences &= route is Route.FASTEST
        first = list(islice(stream, 1))
        for group in first:
            inference.sample(group)
        try:
            plans = [table.infer() for table in self._tables]
            if not plans[0].columns and not inference.is_complete:
                raise PlanChanged
            if not plans[0].columns and not self._members[0].state.target.definition.exists:
                deque(tally.counting(chain(first, stream)), maxlen=0)
                tally.rejects.check(rows_read=0)
                return None
            writing = Writing(self._tables, plans, route, self._sharer.marks, self._transfer.spool)
        except Refused:
            if inference.is_complete:
                raise
            raise PlanChanged from None  # Later values may yet settle what is unclear now.

        encoder = Encoder(self._tables, writing.writers, self._refused_parents)

        def encoded() -> Generator[EncodedGroup, None, None]:
            for done in inference.convert(chain(first, stream), plans, encoder.encode):
                tally.add(done.group, done.bad)
                yield done

        with closing(encoded()) as rows:
            writing.send(rows)
        tally.rejects.check(tally.rows_read)
        self._spare_absent_arrays(tally)
        notes = self._notes_on_names(tally)
        self._compare_columns(writing, tally)
        writing.choose_slices(self._choose_slices, self._sharer.source_numbers or {})
        self._move(writing, tally, groups)
        results = writing.validate(tally.rows_read, tally.rejects.count)
        for result, tracker in zip(results, self._sharer.trackers, strict=True):
            result.plan.metadata.matched_names = tracker.matched_names(result.member.state.metadata)
        return Transferred(
            results,
            tally.rejects,
            tally.lines_skipped,
            tally.notes + notes,
            self._record_columns(results[0].plan, tally),
            writing.writers[0].mode.deleted_keys,
            writing.row_columns,
        )

    def _compare_columns(self, writing: Writing, tally: Tally) -> None:
        if writing.writers[0].mode.options.newest:
            plan = self._tables[0].planner.plan()
            of_records = self._record_columns(plan, tally)
            source = SourceColumns(plan.metadata.headers, of_records, self._filled_before)
            writing.compare_columns(source)

    def _move(self, writing: Writing, tally: Tally, groups: Groups) -> None:
        rejects = tally.rejects
        self._restart_without(writing.read_children(int(rejects.room(tally.rows_read))))
        for bad in located(writing.move(int(rejects.room(tally.rows_read))), groups):
            rejects.add(bad)
        rejects.check(tally.rows_read)
        of_records = {n for n in range(1, len(self._members)) if self._records_have_array(n, tally)}
        self._restart_without(writing.move_children(of_records, int(rejects.room(tally.rows_read))))

    def _restart_without(self, refused: list[RefusedRow]) -> None:
        if refused:
            # A later duplicate may have repeated only a child that is now left out.
            first = min(refused).position
            known = self._refused_parents.values()
            certain = [row for row in known if row.position < first or not row.is_duplicate]
            self._refused_parents = {row.position: row for row in (*certain, *refused)}
            raise _ChildrenRefused

    def _records_have_array(self, number: int, tally: Tally) -> bool:
        """An array that no record has leaves its table alone, as an absent key does its column."""
        name = self._members[number].array_name
        return number in tally.arrays_of_records or name in self._filled_before

    def _record_columns(self, main: Plan, tally: Tally) -> list[str]:
        filled = {*self._filled_before}
        for layout in tally.record_layouts:
            filled |= main.columns.keys() & main.layouts[layout].values()
            filled |= {self._members[n].array_name for n in tally.arrays_of_records}
        return sorted(filled)

    def _notes_on_names(self, tally: Tally) -> list[str]:
        notes = []
        has_earlier_rows = self._members[0].state.target.facts.has_pages
        for number, member in enumerate(self._members):
            target = member.state.target
            notes += self._sharer.trackers[number].notes(member.state.metadata)
            if not number or target.definition.exists:
                continue
            if has_earlier_rows and not self._options.replaces_table:
                notes.append(
                    f"Earlier rows of {self._members[0].state.target} have none in {target}."
                )
            if tally.rows_read and number not in tally.tables_with_arrays:
                notes.append(f"`children` names {quoted(member.path)}, which no record has.")
        return notes

    def run_in_server(self, headers: Batch, query: MaterialisedQuery) -> Transferred | None:
        options = self._options
        has_steps = options.add or options.exclude or options.children or options.deleted_when
        changes_cells = options.trim or options.null_values or options.formats
        if has_steps or (query.size and changes_cells):
            return None
        self._tables[0].may_write_differences = False
        self._inference.complete([self._sharer.share(headers)])
        plan = self._tables[0].infer()
        sources = dict(zip(plan.layouts[headers.layout].values(), query.types, strict=True))
        try:
            with self._transaction.savepoint():
                writing = Writing(self._tables, [plan], Route.STAGED, [], self._transfer.spool)
                mode = writing.writers[0].mode
                required = [*plan.key, *mode.options.within, *filter(None, [mode.options.newest])]
                if query.size:
                    if not query.needs_no_conversion(plan, sources, required):
                        raise NeedsStaging
                    writing.writers[0].use_staged(query.as_staged(mode.target, plan, sources))
                self._compare_columns(writing, self._new_tally())
                writing.choose_slices(None, {})
                if writing.move(most_refused=0):
                    raise NeedsStaging
                results = writing.validate(query.size, rejected=0)
        except NeedsStaging:
            return None
        except psycopg.Error as error:
            if not self._can_isolate(error):
                raise
            return None
        tally = self._new_tally()
        notes = self._notes_on_names(tally)
        return Transferred(results, tally.rejects, notes=notes, row_columns=writing.row_columns)
