"""Write the staged rows of child tables, for just those parents that their table took."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice, pairwise

import psycopg
from psycopg import sql

from headrace.errors import Refused
from headrace.loader.family import FamilyMember
from headrace.loader.table_load import TableLoad, parent_columns
from headrace.postgres.catalog import TargetTable
from headrace.postgres.connection import blames_a_row, compose, listed
from headrace.postgres.ledger.contents import EarlierRows
from headrace.postgres.ledger.state import LedgerState
from headrace.postgres.modes.base import ChildLink, Mode, RowCounts
from headrace.postgres.modes.child_merge import ChildMerge
from headrace.postgres.modes.merge import Merge
from headrace.postgres.slices import Slices
from headrace.postgres.stage import CHILD_BITS, POSITION, equal_in
from headrace.postgres.writer import RefusedRow, TableWriter

_LIST_PARENTS = """
    create temporary table {parents} on commit drop as select {position}, {key} from {rows} s;
    analyze {parents}
"""

_FORGET_ABSENT_PARENTS = """
    delete from {parents} s where not exists (select from {table} t where {equal})
"""

_UNSTAGE_CHILDREN_OF_OTHERS = """
    delete from {stage} s
    where not exists (select from {parents} p where p.{position} = s.{position} >> {bits})
"""

# The ledger has the name that a table had at its last load, so it finds one that was renamed since.
_IS_ANOTHER_TABLE = """
    select bool_and(c.oid <> {oid}::oid) from headrace.tables join pg_class c on c.oid = target
    where (table_schema, table_name) = ({schema}, {name})
"""


class ChildWriting:
    def __init__(self, tables: Sequence[TableLoad], modes: Sequence[Mode]) -> None:
        """In both sequences, the main table comes first."""
        self._main = main = modes[0]
        self._paths = [table.member.path for table in tables[1:]]
        # The table of an array within an array follows that of the outer one.
        self._outermost = [_outermost(number, tables) for number in range(1, len(tables))]
        self._array_names = [tables[number].member.array_name for number in self._outermost]
        options, target = main.options, main.target
        for table, child in zip(tables[1:], modes[1:], strict=False):
            _refuse_another_parent(table.member.state, target)
            child.plan.metadata.parent = (target.definition.schema, target.definition.name)
        for number, child in enumerate(modes[1:], 1):
            beneath = [
                other
                for table, other in zip(tables, modes, strict=True)
                if _descends_from(table.member, number, tables)
            ]
            depth = len(child.plan.key)
            child.children = [ChildLink(other.target, other.plan.key[:depth]) for other in beneath]
            if isinstance(child, ChildMerge):
                child.descendants = [other for other in beneath if isinstance(other, ChildMerge)]
        if options.within:
            for child in modes[1:]:
                child.parent_columns = parent_columns(main.plan)
        # Children that have outlived their parents would be there twice after a reload.
        was_emptied = tables[0].member.state.earlier_rows is EarlierRows.GONE
        self._may_have_orphans = (
            (was_emptied or target.facts.has_had_deletes or options.again)
            and not (options.matches_keys or options.replaces_table)
            and any(child.target.facts.has_pages for child in main.children)
        )
        self._may_lose_parents = (
            bool(main.children) and target.facts.has_triggers and target.shows_all_rows
        )
        self._parents_lost = 0
        self.deleted: Counter[str] = Counter()  # The orphans, by their table's `count_name`.

    @property
    def need_a_stage(self) -> bool:
        return self._may_have_orphans or self._may_lose_parents

    def read(self, writers: Sequence[TableWriter], most_refused: int) -> list[RefusedRow]:
        """Let a merge see the staged rows of the tables beneath its own, if it needs to.

        Returns the parents of the rows that Postgres cannot read.
        """
        main, children = self._main, writers[1:]
        merges = [each.mode for each in children if isinstance(each.mode, ChildMerge)]
        if not any(merge.follows_elements for merge in merges):
            return []
        for merge, writer in zip(merges, children, strict=True):
            merge.rows.staged = writer.staged
        if isinstance(main, Merge):
            queries = (merge.find_new_parents(main.key) for merge in merges)
            main.new_parents = list(filter(None, queries))
        return self._parents_of([each.unreadable_rows() for each in children], most_refused)

    def delete_former_parents(self) -> RowCounts:
        return self._main.delete_former_parents() if isinstance(self._main, Merge) else Counter()

    def move(
        self, writers: Sequence[TableWriter], of_records: Collection[int], most_refused: int
    ) -> list[RefusedRow]:
        """Returns the parents of the rows that Postgres refused.

        `of_records` are the tables, by number, whose array is empty in a JSON record that lacks it.
        """
        main, *children = writers
        if not children or not main.staged:
            return []
        listed_parents: dict[tuple[int, ...], Slices] = {}
        slices: list[Slices | None] = []
        replaces = self._main.options.matches_keys
        for number, writer in enumerate(children):
            ranges = [
                rows
                for rows in main.ranges
                if self._outermost[number] in (of_records if rows.arrays is None else rows.arrays)
            ]
            late = self._main.late_parents(self._array_names[number])
            has_slices = replaces and (ranges or late)
            among = ranges if has_slices else main.ranges
            choice = (self._outermost[number] if late else 0, *(rows.first for rows in among))
            if choice not in listed_parents:
                written = self._main.written_rows(main.staged, among, late)
                listed_parents[choice] = self._list_parents(written)
            parents = listed_parents[choice]
            slices.append(parents if has_slices else None)
            self._leave_out_others(writer, parents)
            if self._may_have_orphans:
                self._delete_orphans(number, parents)
        undo = self._main.transaction.mark()
        # Going table by table is quick, but leaves the good children of a refused parent there.
        moves = [writer.move(own) for writer, own in zip(children, slices, strict=True)]
        refused = self._parents_of(moves, most_refused)
        # A child may repeat only a child of a bad parent, so duplicates wait for the next try.
        if surely_bad := [parent for parent in refused if not parent.is_duplicate]:
            return surely_bad
        if len(refused) < 2:
            return refused
        # For the same reason, a duplicate is certain only once all earlier parents are settled.
        undo()
        for writer, own in zip(children, slices, strict=True):
            writer.prepare_to_move_parts(own)
        suspects = [parent.position for parent in refused]
        edges = {main.staged.first, main.staged.last + 1, *suspects, *(n + 1 for n in suspects)}
        in_order = chain.from_iterable(
            self._move_families(children, range(*pair)) for pair in pairwise(sorted(edges))
        )
        return list(islice(in_order, most_refused + 1)) or [min(refused)]

    def _parents_of(
        self, by_table: Sequence[Iterator[RefusedRow]], most_refused: int
    ) -> list[RefusedRow]:
        refused: dict[int, RefusedRow] = {}
        for path, rows in zip(self._paths, by_table, strict=True):
            for row in rows:
                # The first fault counts, since a refused row fails its own children's foreign key.
                parent = _as_parent(row, path)
                refused.setdefault(parent.position, parent)
                if len(refused) > most_refused:
                    return list(refused.values())
        return list(refused.values())

    def _move_families(
        self, children: Sequence[TableWriter], parents: range
    ) -> Iterator[RefusedRow]:
        """Move all of each parent's children or none, and yield the parents that get none."""
        transaction, path = self._main.transaction, ""
        first, last = parents.start << CHILD_BITS, (parents.stop << CHILD_BITS) - 1
        try:
            with transaction.savepoint():
                for number, writer in enumerate(children):
                    path = self._paths[number]
                    writer.move_part(first, last)
        except psycopg.Error as error:
            if not (blames_a_row(error) and transaction.is_usable):
                raise
            if middle := len(parents) // 2:
                yield from self._move_families(children, parents[:middle])
                yield from self._move_families(children, parents[middle:])
            else:
                yield _as_parent(RefusedRow.from_error(first, error), path)

    def refuse_rewritten_keys(self, parents_not_written: int) -> None:
        """If more parents are missing than were turned away, the rest are there by other keys."""
        if self._parents_lost > parents_not_written:
            raise Refused(
                f"A trigger on {self._main.target} changes the key of rows or moves them away, "
                "so their children would name no parent.",
                "Name columns in `key` that the trigger leaves alone.",
            )

    def _list_parents(self, rows: sql.Composable) -> Slices:
        """Each parent's key is a slice of a child table."""
        main, transaction = self._main, self._main.transaction
        key, in_children = main.plan.key, parent_columns(main.plan)
        table = transaction.temporary_name("parents")
        renamed = listed(listed(pair, " as ") for pair in zip(key, in_children, strict=True))
        transaction.queue(
            compose(_LIST_PARENTS, parents=table, position=POSITION, key=renamed, rows=rows)
        )
        if self._may_lose_parents:
            equal = equal_in(in_children, key)
            lost = transaction.rowcount(
                compose(_FORGET_ABSENT_PARENTS, parents=table, table=main.target.sql, equal=equal)
            )
            self._parents_lost = max(self._parents_lost, lost)
        if isinstance(main, Merge) and main.former_parents:
            template = "insert into {parents} select null, * from {former}"
            transaction.queue(
                compose(template, parents=table, former=main.former_parents.keys.table)
            )
        return Slices(table, in_children)

    def _leave_out_others(self, writer: TableWriter, parents: Slices) -> None:
        if rows := writer.staged:
            statement = compose(
                _UNSTAGE_CHILDREN_OF_OTHERS,
                stage=rows.table,
                parents=parents.table,
                position=POSITION,
                bits=CHILD_BITS,
            )
            writer.count_as_superseded(self._main.transaction.rowcount(statement))

    def _delete_orphans(self, number: int, parents: Slices) -> None:
        link = self._main.children[number]
        template = "delete from {table} t where {is_an_orphan}"
        statement = compose(template, table=link.target.sql, is_an_orphan=parents.hold_the_row)
        self.deleted[link.count_name] = self._main.transaction.rowcount(statement)


def _as_parent(child: RefusedRow, path: str) -> RefusedRow:
    column = f"{path}.{child.column}" if child.column else path
    return child._replace(position=child.position >> CHILD_BITS, column=column)


def _outermost(number: int, tables: Sequence[TableLoad]) -> int:
    parent = tables[number].member.parent
    return _outermost(parent, tables) if parent else number


def _descends_from(member: FamilyMember, ancestor: int, tables: Sequence[TableLoad]) -> bool:
    if member.parent is None:
        return False
    return member.parent == ancestor or _descends_from(
        tables[member.parent].member, ancestor, tables
    )


def _refuse_another_parent(child: LedgerState, parent: TargetTable) -> None:
    """A child row does not say which table its parent is in, so each would delete the other's."""
    known = child.metadata.parent
    has_rows = child.target.facts.has_pages and child.earlier_rows is not EarlierRows.GONE
    if not (known and has_rows) or known == (parent.definition.schema, parent.definition.name):
        return
    schema, name = known
    query = compose(_IS_ANOTHER_TABLE, oid=parent.facts.oid, schema=schema, name=name)
    if child.transaction.rows(query)[0][0]:
        raise Refused(
            f"{child.target} holds the children of {schema}.{name}, "
            f"which could not be told from those of {parent}.",
            "Name another table in `children`. To hand this one over, truncate it first.",
        )
