"""Which rows a `replace` or `delete_missing` may touch when a feed is fetched for each item."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from datetime import date, timedelta
from itertools import chain

import msgspec
from psycopg import sql

from headrace.batch import Header
from headrace.errors import Refused, UsageError, quoted
from headrace.loader.inputs.item_values import as_stored, as_text
from headrace.loader.transfer import Transfer, Transferred
from headrace.loader.writing import SliceChoice
from headrace.options import Options
from headrace.postgres import slices
from headrace.postgres.connection import compose, listed
from headrace.postgres.ledger.state import LedgerState
from headrace.postgres.slices import SliceName
from headrace.schema import assignment, names
from headrace.schema.plan import Plan
from headrace.schema.table import TEXTS
from headrace.sources import Item, Items

_NUMBER = re.compile(r"\s*[-+]?[\d.]+(e[-+]?\d+)?\s*", re.IGNORECASE)


def with_loaded_slice_names(items: Items, options: Options) -> Items:
    """A secret that is kept out of the table cannot tell whose rows are whose. Others must."""
    left_out = [
        name
        for name in items.slice_names
        if name in items.secret_names or names.is_left_out(name, options)
    ]
    if not left_out:
        return items
    within = set(map(names.snake, options.within))
    kept = tuple(
        name
        for name in items.names
        if name not in left_out and (name in items.slice_names or names.snake(name) in within)
    )
    are_secrets = set(left_out).issubset(items.secret_names)
    if are_secrets and kept and items.are_told_apart_by(kept):
        return items._replace(slice_names=kept)
    hint = "Load that column."
    if are_secrets:
        hint = (
            "Give each item another name of its own, and list that in `within`. If it is no "
            "secret, load it: name it in `rename`, and not in `exclude`."
        )
    raise UsageError(
        f"{quoted(left_out[0])} of `for_each` is left out of the table, so nothing there tells "
        "which rows are an item's to replace or delete.",
        hint,
    )


class ItemSlices:
    """The slice of each item that was fetched, whether or not it has records."""

    def __init__(
        self, state: LedgerState, options: Options, items: Items, skipped: Collection[int]
    ) -> None:
        self._state, self._options, self._items = state, options, items
        self._fetched = [item for n, item in enumerate(items.rows) if n not in skipped]
        self._headers = [Header((name,)) for name in items.slice_names]
        table = state.definition()
        self._columns = assignment.assign(
            self._headers, table.columns, table.metadata.headers, options, ordered=False
        )
        own = {
            column: [header] for column, header in zip(self._columns, self._headers, strict=True)
        }
        self._other_columns = [name for name in options.within if not names.find(name, own)]
        self._in_records: set[SliceName] = set()

    @property
    def can_be_emptied(self) -> bool:
        """Whether the items alone, with no record, tell which stored rows are theirs."""
        return self._are_in_the_table and not self._other_columns

    @property
    def can_be_counted(self) -> bool:
        """Whether each stored row of an item is one that the load keeps or deletes."""
        return self.can_be_emptied and self._options.mode != "history"

    @property
    def _are_in_the_table(self) -> bool:
        return all(column in self._state.target.definition.columns for column in self._columns)

    def limit(self, transfer: Transfer, has_records: bool) -> Transfer:
        """That items have no records is ordinary. That all their records are rejected is not."""
        settings = msgspec.structs.asdict(self._options)
        settings["within"] = [*self._columns, *self._other_columns]
        settings["allow_empty"] |= not has_records
        return replace(transfer, options=Options.parse(settings))

    def choose(self, in_sources: Mapping[str, set[SliceName]]) -> SliceChoice:
        self._in_records = set(chain.from_iterable(in_sources.values()))
        chosen = set(self._in_records)
        # With further columns in `within`, only the records can say which slices there are.
        if not self._other_columns:
            chosen.update(self._names_of(self._fetched))
            if self._items.are_windows and self._are_in_the_table:
                chosen.update(self._names_of(list(self._earlier_windows())))
        return SliceChoice(chosen)

    def refuse_shrinking(self, full_pages: Mapping[int, int], hint: str) -> None:
        """Each item with one full page is judged alone, whether the others grow or shrink."""
        items = [self._items.rows[position] for position in full_pages]
        by_texts = dict(zip(self._texts_of(items), full_pages, strict=True))
        query = compose(
            "select {columns}, count(*) from {table} group by {columns} having count(*) > {least}",
            table=self._state.target.sql,
            columns=listed(self._columns),
            least=min(full_pages.values()),
        )
        for *stored, count in self._state.transaction.rows(query):
            position = by_texts.get(tuple(map(as_text, stored)))
            if position is not None and count > full_pages[position]:
                raise Refused(
                    f"Item {position + 1:,} of `for_each` answered with {full_pages[position]:,} "
                    "records, which looks like one full page of several, and the table has "
                    f"{count:,} rows for it.",
                    hint,
                )

    def check(self, transferred: Transferred) -> None:
        """A record's own key, such as `repo_id` beside the name `repoId`, may take the column."""
        for layout in transferred.tables[0].plan.layouts.values():
            by_path = {header.path: column for header, column in layout.items()}
            for header, column in zip(self._headers, self._columns, strict=True):
                if by_path.get(header.path, column) != column:
                    raise Refused(
                        f"The records have a key of their own for the column {quoted(column)}.",
                        f"Give {quoted(header.text)} another name in `for_each`.",
                    )
        if not self._other_columns:
            self._refuse_respelled_numbers(transferred.tables[0].plan)

    def _refuse_respelled_numbers(self, plan: Plan) -> None:
        """Rows stored under the text 07 would not be found once the item 7 has no records."""
        for header, column in zip(self._headers, self._columns, strict=True):
            if column not in plan.columns or plan.columns[column].type.base not in TEXTS:
                continue
            position = self._items.names.index(header.text)
            stored = {msgspec.json.decode(name)[column] for name in self._in_records}
            stored -= {as_text(item[position]) for item in self._fetched}
            if any(_NUMBER.fullmatch(text) for text in stored if text):
                raise Refused(
                    f"The records spell {quoted(header.text)} in another way than `for_each` "
                    "does, such as 07 for 7, so an item's rows could not be found later.",
                    f"Give the column {quoted(column)} a number type in `types`, or write the "
                    "items as text in the records' spelling.",
                )

    def _names_of(self, items: list[Item]) -> Iterator[SliceName]:
        for texts in self._texts_of(items):
            values = zip(self._columns, texts, strict=True)
            if None not in texts:
                yield slices.name_of({column: str(text) for column, text in values})

    def _texts_of(self, items: list[Item]) -> Iterator[tuple[str | None, ...]]:
        """What each item's rows have in the columns of its slice."""
        table, columns = self._state.definition(), []
        for header, column in zip(self._headers, self._columns, strict=True):
            position = self._items.names.index(header.text)
            values = [item[position] for item in items]
            columns.append(as_stored(values, header, column, table, self._options))
        return zip(*columns, strict=True)

    def _earlier_windows(self) -> Iterator[Item]:
        """Stored windows whose days have all been fetched again, though cut differently."""
        spans = _joined([_days(window) for window in self._fetched])
        start, end = map(sql.Identifier, self._columns)
        query = compose(
            """select distinct {start}::date, {end}::date from {table}
               where {start}::date <= {last} and {end}::date >= {first}""",
            start=start,
            end=end,
            table=self._state.target.sql,
            first=spans[0][0],
            last=spans[-1][1],
        )
        for first, last in self._state.transaction.rows(query):
            span = spans[bisect_right(spans, (last, date.max)) - 1]
            if span[0] <= first and last <= span[1]:
                yield str(first), str(last)
            elif first <= span[1]:
                raise Refused(
                    f"The table has rows for the days from {first} to {last}, and only some of "
                    "those days were fetched. The rows could be neither kept nor replaced.",
                    "Let `days` cover all of them. With a `step` of 1, this cannot happen.",
                )


def _days(window: Item) -> tuple[date, date]:
    first, last = (date.fromisoformat(str(day)) for day in window)
    return first, last


def _joined(windows: list[tuple[date, date]]) -> list[tuple[date, date]]:
    """The unbroken runs of days. A skipped window leaves a gap."""
    spans: list[tuple[date, date]] = []
    for first, last in windows:
        if spans and spans[-1][1] + timedelta(1) == first:
            first = spans.pop()[0]
        spans.append((first, last))
    return spans
