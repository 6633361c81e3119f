"""Gather evidence batch by batch, and say at any point which plan it calls for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from headrace.batch import Batch, Header, check_width
from headrace.errors import Refused, quoted
from headrace.options import Options
from headrace.schema import advice, conventions, formats, names, notices, selection
from headrace.schema.column_types import SourceColumn
from headrace.schema.conventions import Convention, Conventions
from headrace.schema.evidence import Evidence, source_kind
from headrace.schema.layouts import Layouts
from headrace.schema.patterns import Family
from headrace.schema.plan import ColumnPlan, Plan
from headrace.schema.profile import ColumnProfile, ProfileRequest, Typing
from headrace.schema.table import (
    BUILT_IN,
    TEXT,
    ColumnHistory,
    ColumnType,
    TableDefinition,
    TableMetadata,
)

Setting = TypeVar("Setting")
Columns = Mapping[str, SourceColumn]


class Planner:
    """For each batch, call `register`, `profile_requests` and `record_profiles` in that order."""

    def __init__(
        self, table: TableDefinition, options: Options, requested: Mapping[str, ColumnType]
    ) -> None:
        """`requested` is the `types` option, with each type looked up."""
        self.table = table
        self.options = options
        self.declarable_types = dict(BUILT_IN)  # The types that a source may declare, by name.
        self._requested = requested
        self._has_rows = False
        self._layouts = Layouts(table, options)
        self._evidence: dict[Header, Evidence] = defaultdict(Evidence)
        # What the options say of single columns, by the columns' own names.
        self._types: dict[str, ColumnType] = {}
        self._formats: dict[str, str] = {}
        self._key: set[str] = set()
        for format_ in options.formats.values():
            formats.type_of(format_)

    def register(self, batch: Batch) -> bool:
        """Take in a batch's headers, and say whether the plan may have changed."""
        first_rows = bool(batch.size) and not self._has_rows
        self._has_rows |= first_rows
        if not self._layouts.register(batch):
            return first_rows
        self._types = self._by_column(self._requested)
        self._formats = self._by_column(self.options.formats)
        self._key = set(self._by_column(dict.fromkeys(self.options.key)))
        return True

    def profile_requests(self, batch: Batch) -> list[ProfileRequest | None]:
        """What to look for in each of a batch's columns, if anything."""
        requests = []
        for header, cells in zip(batch.headers, batch.columns, strict=True):
            name = self._layouts.column_names[batch.layout][header]
            column = self._column(name, self._evidence[header])
            request = column.profile_request()
            # Only a value can show that an unnamed column is more than a trailing separator.
            if (
                not request
                and header.unnamed
                and not (column.present_type or column.evidence.counts)
            ):
                request = ProfileRequest(Typing.INFERRING)
            if request and request.expected:
                # Expected patterns are not reported, but each kind of source must show its own.
                seen = column.evidence.seen_in(source_kind(batch, cells), request.expected)
                request = request._replace(expected=seen)
            requests.append(request)
        return requests

    def record_profiles(self, batch: Batch, profiles: Sequence[ColumnProfile]) -> bool:
        """Take in what a batch's values show, and say whether the plan may have changed."""
        changed = False
        for header, cells, profile in zip(batch.headers, batch.columns, profiles, strict=True):
            changed |= self._evidence[header].record(profile, batch, source_kind(batch, cells))
            if profile.key_spellings.ranges:
                column = self._column(self._layouts.column_names[batch.layout][header])
                changed |= any(map(column.overlapping_keys, column.possible_conventions))
        return changed

    def is_inferred(self, name: str) -> bool:
        """Whether the values of this load decide the column's type."""
        return self._column(name, Evidence()).typing is Typing.INFERRING

    def plan(self) -> Plan:
        """The plan for all that has been recorded. Later batches may yet lift a refusal."""
        table = self.table
        columns, key, notes = self._select()
        types, settled = self._choose_types(columns)
        plans = {
            name: ColumnPlan(
                name,
                types[name],
                decimal=_convention(name, "number", settled),
                date_order=_convention(name, "temporal", settled),
                requested=column.requested is not None,
                inferred=column.typing is not Typing.GIVEN,
                format=column.format,
                currency=column.currency,
                encoding=table.encoding,
            )
            for name, column in columns.items()
        }
        added = [name for name in columns if name not in table.columns]
        retyped = [
            name for name in columns if columns[name].present_type not in (None, types[name])
        ]
        requested_retypes = [
            name
            for name in retyped
            if columns[name].requested and not (columns[name].is_open or self._replacing)
        ]
        dropped = [
            name
            for name in table.columns
            if name not in columns and self._replacing and table.may_retype_or_drop(name)
        ]
        check_width(len(table.columns) + len(added) - len(dropped), str(table))
        names.check_storable(added, table.encoding)
        notes += names.notes_on_keywords(added)
        for name, column in columns.items():
            if types[name] == TEXT and column.typing is Typing.INFERRING:
                notes += filter(None, [_why_text(column)])
        metadata = self._metadata(columns, types, added + retyped, dropped, settled)
        layouts = self._layouts.column_names
        return Plan(
            plans, key, added, retyped, requested_retypes, dropped, layouts, metadata, notes
        )

    @property
    def _replacing(self) -> bool:
        return self.options.replaces_table and self._has_rows

    def _by_column(self, settings: Mapping[str, Setting]) -> dict[str, Setting]:
        found = {
            names.find(name, self._layouts.headers_of): each for name, each in settings.items()
        }
        return {name: each for name, each in found.items() if name}

    def _column(self, name: str, evidence: Evidence | None = None) -> SourceColumn:
        if evidence is None:
            headers = self._layouts.headers_of[name]
            evidence = Evidence.of_all([self._evidence[header] for header in headers])
        return SourceColumn(
            name,
            evidence,
            self.table,
            self.options,
            self._replacing,
            requested=self._types.get(name),
            format=self._formats.get(name),
            is_key=name in self._key,
        )

    def _select(self) -> tuple[Columns, list[str], list[str]]:
        """The columns to write, the key, and notes on the columns that are left out."""
        layouts, table, options = self._layouts, self.table, self.options
        every = {name: self._column(name) for name in layouts.headers_of}
        columns, notes = selection.columns_to_write(layouts, every, table, options)
        if not columns and self._has_rows:
            raise Refused(f"The source has no column that can be written to {table}.")
        if options.replaces_table:
            notices.refuse_notices(layouts, table)
        selection.check_overlap(layouts, columns, table, options)
        for option, named in (("types", self._requested), ("formats", options.formats)):
            selection.find_columns(layouts, table, named, option)
        key = (selection.find_column(layouts, n, "key", columns) for n in options.key if columns)
        return columns, list(dict.fromkeys(key)), notes

    def _choose_types(
        self, columns: Columns
    ) -> tuple[dict[str, ColumnType], dict[Family, Conventions]]:
        """Types show which columns need a convention, and conventions then refine the types."""
        types = {name: column.first_type(self.declarable_types) for name, column in columns.items()}
        inferring = [name for name, column in columns.items() if column.typing is Typing.INFERRING]

        def evidence_of(family: Family) -> dict[str, Evidence]:
            return {name: columns[name].evidence for name in types if types[name].family == family}

        if conventions.shows_decimal_points(evidence_of("number").values()):
            for name in inferring:
                could_be_lists = any(each.could_be_list for each in columns[name].evidence.counts)
                if could_be_lists and types[name].family == "number":
                    types[name] = TEXT
        texts = {name: columns[name].evidence for name in inferring if types[name] == TEXT}
        given: dict[Family, str | None] = {
            "number": self.options.decimal,
            "temporal": self.options.date_order,
        }
        settled = {
            family: conventions.given(family, option, evidence_of(family), self._remembered(family))
            if option
            else conventions.settle(
                family, evidence_of(family), texts, self._remembered(family), self._replacing
            )
            for family, option in given.items()
        }
        for name, type_ in types.items():
            types[name] = columns[name].final_type(type_, _convention(name, type_.family, settled))
        return types, settled

    def _remembered(self, family: Family) -> Conventions:
        metadata, columns = self.table.metadata, self.table.columns
        return Conventions(
            metadata.decimal if family == "number" else metadata.date_order,
            {
                name: Convention(history.convention, history.convention_assumed)
                for name, history in metadata.histories.items()
                if history.convention and name in columns and columns[name].type.family == family
            },
            metadata.notations,
        )

    def _metadata(
        self,
        columns: Columns,
        types: Mapping[str, ColumnType],
        typed: list[str],
        dropped: list[str],
        settled: Mapping[Family, Conventions],
    ) -> TableMetadata:
        """What the ledger should hold after the load. `typed` are the columns that get a type."""
        table, before = self.table, self.table.metadata
        kept = (table.columns.keys() - dropped) | set(typed)
        ours = before.columns | {name: types[name].sql for name in typed}
        inferring = [name for name, column in columns.items() if column.typing is Typing.INFERRING]
        all_null = [name for name in before.all_null if name not in columns]
        # NA is a good key in a text column, so it must not turn into NULL later.
        all_null += [
            name
            for name in inferring
            if not columns[name].evidence.counts and not (columns[name].is_key and self._has_rows)
        ]
        flattening = [name for name in before.flattening if name not in typed]
        flattening += [
            name
            for name in set(typed).intersection(inferring)
            if any(header.flattens for header in self._layouts.headers_of[name])
        ]
        by_column = settled["number"].of_columns | settled["temporal"].of_columns
        histories = {}
        for name in kept:
            if name in columns:
                convention = _convention(name, types[name].family, settled)
                history = columns[name].next_history(types[name], convention)
            else:
                history = before.histories.get(name, ColumnHistory())
            found, assumed = by_column.get(name, (None, False))
            histories[name] = replace(history, convention=found, convention_assumed=assumed)
        return TableMetadata(
            created=before.created or not table.exists,
            columns={name: sql for name, sql in ours.items() if name in kept},
            all_null=[name for name in all_null if name in kept],
            flattening=sorted(name for name in flattening if name in kept),
            headers={key: name for key, name in self._layouts.remembered.items() if name in kept},
            date_order=settled["temporal"].of_table,
            decimal=settled["number"].of_table,
            notations=settled["number"].notations | settled["temporal"].notations,
            histories={name: each for name, each in histories.items() if each != ColumnHistory()},
        )


def _convention(name: str, family: Family, settled: Mapping[Family, Conventions]) -> str:
    """A column that has none holds no value that depends on one, so any will do."""
    found = settled[family].of(name) if family in settled else None
    return found or ("dmy" if family == "temporal" else ".")


def _why_text(column: SourceColumn) -> str | None:
    if not column.evidence.odd_cells():
        for keys in filter(None, map(column.overlapping_keys, column.possible_conventions)):
            return (
                f"The key {quoted(column.name)} is spelled in two ways, as in {quoted(keys[0])} "
                f"and {quoted(keys[1])}, so it is text. To compare keys by their values, name "
                "its type in `types`."
            )
    return advice.why_text(column.name, column.evidence)
