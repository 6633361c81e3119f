"""The records of an API that is asked once for each of many items."""

from collections.abc import Iterator
from typing import IO

import psycopg

from headrace.errors import Refused, quoted
from headrace.loader import repeat_refusals
from headrace.loader.inputs.base import NO_RECORDS, Job, Loaded, Peek
from headrace.loader.inputs.feed import ApiInput, emptied_meanwhile
from headrace.loader.inputs.item_slices import ItemSlices, with_loaded_slice_names
from headrace.loader.transfer import Transfer
from headrace.postgres.connection import explain, translate
from headrace.postgres.ledger.state import CURSORS_AT_ONCE, LedgerState
from headrace.schema.nesting import hints_for
from headrace.schema.table import TableDefinition
from headrace.sources import FeedPerItem, FetchedItems, Items


class ForEachInput(ApiInput):
    _fetched: FetchedItems

    def __init__(self, job: Job, feed: FeedPerItem) -> None:
        super().__init__(job, feed)
        self._feed = feed
        self._deletes = job.options.mode == "replace" or job.options.delete_missing
        self._items = Items((), [])
        self._had_cursor = b""  # A flag for each item.
        self._fetched = FetchedItems([])

    def fetch(self, peek: Peek) -> None:
        feed, options = self._feed, self.job.options
        cursors: list[str | None] = []

        def prepare(state: LedgerState) -> TableDefinition:
            self._items = feed.items(_query(state, feed.query) if feed.query else None, options)
            if self._deletes:
                self._items = with_loaded_slice_names(self._items, options)
            cursors.extend(self._cursors(state))
            return state.definition()

        table = peek(prepare)
        hints = hints_for(table, options)
        self._had_cursor = bytes(cursor is not None for cursor in cursors)

        def write(out: IO[bytes]) -> None:
            self._fetched = feed.fetch_each(self._items, cursors, out, options, hints)

        self._fetch_file(write, table, peek)

    def _cursors(self, state: LedgerState) -> Iterator[str | None]:
        """The stored cursor of each item, if this load goes on from there."""
        rows = self._items.rows
        if not self._resumes:
            yield from [None] * len(rows)
            return
        for first in range(0, len(rows), CURSORS_AT_ONCE):
            some = rows[first : first + CURSORS_AT_ONCE]
            keys = [self._feed.cursor_key(self._items, item) for item in some]
            stored = state.cursors(keys)
            if any(cursor.in_doubt for cursor in stored.values()):
                raise repeat_refusals.doubt(state, f"the records of {self.name} up to its cursors")
            yield from (stored[key].value if key in stored else None for key in keys)

    def load(self, state: LedgerState, transfer: Transfer) -> Loaded:
        items, fetched = self._items, self._fetched
        if not items.rows:
            return Loaded(None, notes=["`for_each` has no items."])
        if any(self._had_cursor):
            pairs = zip(self._had_cursor, self._cursors(state), strict=True)
            if any(had_one and now is None for had_one, now in pairs):
                raise emptied_meanwhile()
        if self._deletes:
            loaded = self._load_in_slices(state, transfer)
        else:
            loaded = self._load_records(state, transfer, fetched.dialects)
        if fetched.skipped:
            loaded.items_skipped = len(fetched.skipped)
            loaded.notes.append(fetched.note_on_skipped)
        loaded.notes += [
            f"Left out {quoted(name)} of `for_each` as a secret. To load it, name it in `rename`."
            for name in items.withheld_names
        ]
        if loaded.transferred:
            loaded.update.cursors = self._moved_cursors()
        return loaded

    def _load_in_slices(self, state: LedgerState, transfer: Transfer) -> Loaded:
        slices = ItemSlices(state, self.job.options, self._items, self._fetched.skipped)
        has_records = self._file.size > 0
        if not has_records and not slices.can_be_emptied:
            return Loaded(None, notes=[NO_RECORDS])
        doubt = self._fetched.if_table_shrinks
        if doubt and slices.can_be_counted:
            slices.refuse_shrinking(self._fetched.full_pages, doubt.hint)
            # A window may replace rows that are stored under other days.
            doubt = doubt if self._items.are_windows else None
        transfer = slices.limit(transfer, has_records)
        loaded = self._load_records(state, transfer, self._fetched.dialects, slices.choose)
        if loaded.transferred:
            slices.check(loaded.transferred)
            loaded.if_table_shrinks = doubt
        return loaded

    def _moved_cursors(self) -> Iterator[tuple[str, str | None]]:
        """After a reset, an item without records forgets the cursor that it had."""
        if not self._feed.incremental:
            return
        is_reset = not self._resumes
        every = zip(self._items.rows, self._fetched.cursors, self._fetched.moved, strict=True)
        for item, cursor, has_moved in every:
            if has_moved or is_reset:
                yield self._feed.cursor_key(self._items, item), cursor


def _query(state: LedgerState, query: str) -> Items:
    """Postgres declares a cursor only for a single statement that is a query."""
    state.transaction.queue("set local transaction_read_only = on")
    connection = state.transaction.flushed_connection()
    try:
        with connection.cursor("headrace_items") as cursor:
            cursor.itersize = 2000
            cursor.execute(query.encode())
            return Items(tuple(column.name for column in cursor.description or ()), list(cursor))
    except psycopg.Error as error:
        has_written = isinstance(error, psycopg.errors.ReadOnlySqlTransaction)
        if not (has_written or isinstance(translate(error), Refused)):
            raise
        raise Refused(
            f"The query of `for_each` failed: {explain(error)}.",
            "It must be one SELECT that only reads, from tables in the target's database.",
        ) from None
