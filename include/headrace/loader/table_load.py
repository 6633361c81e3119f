"""One table's share of a load, in three phases: infer, write and validate."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec

from headrace.batch import Header
from headrace.errors import Refused, quoted
from headrace.loader import repeat_refusals
from headrace.loader.child_messages import ChildPlanner
from headrace.loader.family import FamilyMember
from headrace.options import Options
from headrace.postgres import ddl
from headrace.postgres.connection import compose
from headrace.postgres.ledger import deletion_terms
from headrace.postgres.ledger.contents import EarlierRows
from headrace.postgres.ledger.deleted_keys import DeletedKeys
from headrace.postgres.modes import MODES
from headrace.postgres.modes.base import ChildLink, Mode, RowCounts
from headrace.postgres.modes.child_merge import ChildMerge
from headrace.postgres.modes.replace_differences import ReplaceDifferences
from headrace.postgres.writer import Written
from headrace.schema import names
from headrace.schema.plan import ColumnPlan, Plan
from headrace.schema.planner import Planner
from headrace.schema.table import BUILT_IN, ColumnType, DeletionTerms


@dataclass(frozen=True)
class TableResult:
    member: FamilyMember
    plan: Plan
    counts: RowCounts
    schema_changes: list[str]
    notes: list[str]


class TableLoad:
    def __init__(
        self,
        member: FamilyMember,
        types: Mapping[str, ColumnType],
        filled_before: Collection[str] = (),
    ) -> None:
        """`types` has the types that `types` names, by their spelling there.

        `filled_before` are the columns that are NULL for a record which lacks their keys.
        """
        self.member, self.options = member, member.options
        self.may_write_differences = True
        self._transaction = member.state.transaction
        self._target = replace(member.state.target, definition=member.state.definition())
        named = {} if self.options.types == "text" else self.options.types
        requested = {column: types[type_name] for column, type_name in named.items()}
        table = self._target.definition
        positions = (n for n in member.position_names if n not in table.columns or table.is_ours(n))
        requested |= dict.fromkeys(positions, BUILT_IN["bigint"])
        self.planner = (
            ChildPlanner(self._target.definition, self.options, requested, member.path)
            if member.path
            else Planner(self._target.definition, self.options, requested)
        )
        stored = self._target.definition.columns
        self.filled_before = [n for n in filled_before if n in stored and not stored[n].generated]

    def infer(self) -> Plan:
        """The plan for the batches that the planner has seen so far."""
        plan, metadata = self.planner.plan(), self._target.definition.metadata
        if self.options.replaces_table:
            return plan
        # A column that we left all NULL may take any type, unless someone has filled it since.
        retyped = [name for name in plan.retyped if name in metadata.all_null]
        if filled := ddl.filled_columns(self._transaction, self._target, retyped, self.options):
            metadata.all_null = [name for name in metadata.all_null if name not in filled]
            return self.planner.plan()
        return plan

    def write(self, plan: Plan, children: Sequence["TableLoad"]) -> Mode:
        """The mode that writes the main table by this plan."""
        options = self._with_column_names(plan)
        mode = MODES[options.mode]
        if self.may_write_differences and ReplaceDifferences.suits(self._target, plan, options):
            mode = ReplaceDifferences
        plan = mode.full_plan(self._with_absent_columns(plan), self._target, options)
        if children and not plan.columns:
            plan = self._with_stored_key(plan)
        links = [ChildLink(child._target, parent_columns(plan)) for child in children if plan.key]
        added = self.options.added_columns
        about_the_load = [name for name in added if added[name].describes_the_load]
        # A row that comes in another slice has moved there, even if that is only a file's name.
        load_columns = {_find(plan, name) or name for name in about_the_load} - {*options.within}
        deleted_keys = self._deleted_keys(plan, options)
        return mode(
            self._transaction, self._target, plan, options, links, load_columns, deleted_keys
        )

    def write_as_child(self, plan: Plan, parent: Mode) -> Mode:
        """The mode that makes a child table follow the main table's."""
        own_key = parent_columns(parent.plan)
        supplied = [
            ColumnPlan(name, parent.plan.columns[source].type)
            for name, source in zip(own_key, parent.plan.key, strict=True)
        ]
        if not plan.columns:
            supplied += [ColumnPlan(n, BUILT_IN["bigint"]) for n in self.member.position_names]
        plan = self._with_absent_columns(plan).with_columns(supplied, self._target.definition)
        # The parent's key comes first, as someone who made the table by hand would have it.
        plan.added = sorted(plan.added, key=lambda name: name not in own_key)
        options = self.options
        if not parent.options.replaces_table:
            self._require_parent_columns(own_key)
        if parent.options.matches_keys:
            # The rows of each written parent are merged, which leaves the unchanged ones alone.
            plan.key = [*own_key, *(self._position(plan, n) for n in self.member.position_names)]
            options = msgspec.structs.replace(
                options, mode="merge", key=plan.key, delete_missing=True, within=own_key
            )
            return ChildMerge(self._transaction, self._target, plan, options)
        return MODES[options.mode](self._transaction, self._target, plan, options)

    def _require_parent_columns(self, own_key: list[str]) -> None:
        """Stored children that lack their parent's key would never be replaced or deleted."""
        table, state = self._target.definition, self.member.state
        if not self._target.facts.has_pages or state.earlier_rows is EarlierRows.GONE:
            return
        missing = [name for name in own_key if name not in table.columns]
        any_row = compose("select from {table} limit 1", table=self._target.sql)
        if missing and self._transaction.rows(any_row):
            raise Refused(
                f"The child table {table} has rows, but no column {quoted(missing[0])} to say "
                "whose they are.",
                "If the parent's key has a new name, rename this table's column to match. If `key` "
                "has changed, add that column and fill it, or load everything anew with a replace.",
            )

    def _position(self, plan: Plan, name: str) -> str:
        if (found := _find(plan, name) or name) not in plan.columns:
            raise Refused(
                f"The child table {self._target} has no column {quoted(name)}, by which a merge "
                "matches its rows.",
                "Add that column as a bigint, or set `new_columns` to add.",
            )
        return found

    def _with_stored_key(self, plan: Plan) -> Plan:
        """A source without records has no columns, yet the rows that it deletes have children."""
        stored = self._target.definition.columns
        found = [names.find(name, dict.fromkeys(stored, ())) for name in self.options.key]
        key = [name for name in found if name]
        if len(key) < len(found):
            return plan
        return replace(plan, key=key, columns={n: ColumnPlan(n, stored[n].type) for n in key})

    def _with_absent_columns(self, plan: Plan) -> Plan:
        stored = self._target.definition.columns
        absent = [name for name in self.filled_before if name not in plan.columns]
        if not plan.columns or self.options.replaces_table:
            return plan
        return replace(
            plan, columns=plan.columns | {n: ColumnPlan(n, stored[n].type) for n in absent}
        )

    def _with_column_names(self, plan: Plan) -> Options:
        """The options, with `newest` and `within` spelled as the table's columns are."""
        options = self.options
        if not plan.columns:
            return msgspec.structs.replace(options, newest=None)
        within = [_require(plan, name, "within") for name in options.within]
        newest = options.newest and _require(plan, options.newest, "newest")
        if newest:
            column = plan.columns[newest]
            has_values = newest not in plan.metadata.all_null
            # Under `types: text`, nobody has said that this very column is ordered by its letters.
            by_default = column.inferred or (options.types == "text" and self._makes(newest))
            if by_default and has_values and column.type.family not in ("number", "temporal"):
                raise Refused(
                    f"`newest` names the column {quoted(newest)}, whose values are not all numbers "
                    "or times, so their order is not known.",
                    "Say how they are written in `formats`, or name the column's type in `types`. "
                    "As text, they are ordered by their letters.",
                )
        return msgspec.structs.replace(options, within=within, newest=newest)

    def _makes(self, name: str) -> bool:
        table = self._target.definition
        return name not in table.columns or table.is_ours(name)

    def _deleted_keys(self, plan: Plan, options: Options) -> DeletedKeys | None:
        state = self.member.state
        record_id = None if state.earlier_rows is EarlierRows.GONE else state.record_id
        if not options.newest or not (options.deleted_when or record_id):
            return None
        if state.earlier_rows is EarlierRows.IN_DOUBT and not state.is_trusted:
            if not options.again and deletion_terms.has_deletions(self._transaction, record_id):
                raise repeat_refusals.doubt(state, "the deletions that the ledger remembers")
            record_id = None
        wanted = DeletionTerms(plan.key, options.newest, plan.columns[options.newest].type.family)
        terms = deletion_terms.settle(self._transaction, self._target.definition, wanted, record_id)
        return DeletedKeys(self._transaction, self._target, plan, terms, record_id)

    def validate(self, mode: Mode, written: Written, rows_read: int, rejected: int) -> TableResult:
        """Refuse a result that the options forbid, and account for every row that was read."""
        counts = Counter({**written.counts, "rows_read": rows_read, "rows_rejected": rejected})
        good = rows_read - rejected
        if not good and counts["rows_deleted"] and not self.options.allow_empty:
            what = "its slices" if self.options.within else "the table"
            raise Refused(
                f"The source has no rows to load, so it would leave {what} empty.",
                "If that is right, set `allow_empty`.",
            )
        changed = counts["rows_inserted"] + counts["rows_updated"] + counts["rows_superseded"]
        counts["rows_unchanged"] = good - changed
        # Only now has the planner seen every value, which its metadata and its notes depend on.
        final = self.planner.plan()
        terms = self.member.state.metadata.deletion_terms
        if mode.deleted_keys and (terms or mode.options.deleted_when):
            terms = mode.deleted_keys.terms
        column_record = mode.plan.metadata.column_record or self.member.state.metadata.column_record
        metadata = msgspec.structs.replace(
            final.metadata,
            columns=mode.plan.metadata.columns,
            parent=mode.plan.metadata.parent or self.member.state.metadata.parent,
            dated_by=mode.plan.metadata.dated_by,
            deletion_terms=terms,
            column_record=None if self.options.replaces_table else column_record,
        )
        notes = list(final.notes)
        if counts["rows_unchanged"] and not mode.options.matches_keys:
            notes.append(f"A trigger turned away or redirected {counts['rows_unchanged']:,} rows.")
        if self._target.facts.has_pages and not self.options.replaces_table:
            added = {_find(final, name) for name in self.options.add}.intersection(final.added)
            notes += [
                f"Earlier rows lack the added column {quoted(n)}."
                for n in sorted(filter(None, added))
            ]
        plan = replace(mode.plan, metadata=metadata, layouts=final.layouts)
        return TableResult(self.member, plan, counts, written.schema_changes, notes)


def parent_columns(main: Plan) -> list[str]:
    return [names.fit(f"parent_{name}") for name in main.key]


def _find(plan: Plan, name: str) -> str | None:
    headers_of: dict[str, list[Header]] = {}
    for layout in plan.layouts.values():
        for header, column in layout.items():
            headers_of.setdefault(column, []).append(header)
    found = names.find(name, headers_of)
    return found if found in plan.columns else None


def _require(plan: Plan, name: str, option: str) -> str:
    if (found := _find(plan, name)) is None:
        raise Refused(
            f"`{option}` names the column {quoted(name)}, which the source does not load.",
            f"Its columns are: {quoted(', '.join(plan.columns), 400)}.",
        )
    return found
