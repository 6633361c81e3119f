"""The records of an API."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import IO

import msgspec

from headrace.batch import Batch, Column, Dialect
from headrace.errors import Unavailable
from headrace.loader import repeat_refusals
from headrace.loader.inputs import missed_records
from headrace.loader.inputs.base import Input, Job, Loaded, Peek
from headrace.loader.transfer import Transfer
from headrace.loader.writing import ChooseSlices
from headrace.postgres.ledger.state import LedgerState
from headrace.schema.nesting import hints_for
from headrace.schema.table import TableDefinition
from headrace.sources import Feed, FeedPerItem, Fetched, FetchedItems, check_can_resume, files
from headrace.sources.reader import FileReader


class ApiInput(Input):
    """Loads the records that a subclass has fetched into `_file`."""

    is_slow = False  # It always peeks before it fetches, and a peek releases the connection.
    _file: files.File
    _fetched: Fetched | FetchedItems

    def __init__(self, job: Job, feed: Feed | FeedPerItem) -> None:
        super().__init__(job)
        if feed.incremental:
            check_can_resume(job.options)
        self.name, self._identity = feed.name, feed.identities[0]
        self._resumes = feed.incremental and not job.options.again

    def _fetch_file(
        self, write: Callable[[IO[bytes]], None], table: TableDefinition, peek: Peek
    ) -> None:
        """`write` fetches every record, and leaves what else it has learned in `_fetched`."""
        options, read = self.job.options, partial(files.written, self.name, self.job.spool, write)
        self._file = read()
        deletes = options.mode == "replace" or options.delete_missing
        if deletes and table.exists and self._fetched.may_have_shifted:
            self._file = missed_records.confirmed(
                self._file, read, self._has_fetched_all, table, options, peek
            )

    def _has_fetched_all(self) -> bool:
        """The stored rows of a skipped item stay, so its earlier records would double them."""
        return not (isinstance(self._fetched, FetchedItems) and self._fetched.skipped)

    def _load_records(
        self,
        state: LedgerState,
        transfer: Transfer,
        dialects: Mapping[str, Dialect],
        choose_slices: ChooseSlices | None = None,
    ) -> Loaded:
        # The records are UTF-8 by now, whatever the responses were.
        options = msgspec.structs.replace(self.job.options, encoding=None)
        reader = FileReader([self._file], options, transfer.hints, self.job.spool)

        def batches() -> Iterator[Batch]:
            return (_as_cells(batch, dialects) if dialects else batch for batch in reader.batches())

        keys = self.source_keys(self._identity)
        filled_before = state.source_columns(keys)
        loaded = self.load_once_per_task(
            state,
            digest=lambda: self._file.digest,
            write=lambda: transfer.run(batches, filled_before, choose_slices),
        )
        if loaded.transferred:
            loaded.update.source_columns = dict.fromkeys(keys, loaded.transferred.record_columns)
        return loaded


class FeedInput(ApiInput):
    _fetched: Fetched

    def __init__(self, job: Job, feed: Feed) -> None:
        super().__init__(job, feed)
        self._feed = feed
        self._started_from: str | None = None
        self._fetched = Fetched()

    def fetch(self, peek: Peek) -> None:
        feed, options = self._feed, self.job.options
        self._started_from, table = peek(
            lambda state: (self._cursor(state) if self._resumes else None, state.definition())
        )

        def write(out: IO[bytes]) -> None:
            self._fetched = feed.fetch(self._started_from, out, options, hints_for(table, options))

        self._fetch_file(write, table, peek)

    def _cursor(self, state: LedgerState) -> str | None:
        stored = state.cursors(self._feed.identities)
        cursor = next((stored[key] for key in self._feed.identities if key in stored), None)
        if cursor and cursor.in_doubt:
            raise repeat_refusals.doubt(state, f"the records of {self.name} up to its cursor")
        return cursor.value if cursor else None

    def load(self, state: LedgerState, transfer: Transfer) -> Loaded:
        if self._started_from is not None and self._cursor(state) is None:
            raise emptied_meanwhile()
        loaded = self._load_records(state, transfer, self._fetched.dialects)
        if loaded.transferred is None:
            return loaded
        if self._fetched.cursor is not None:
            own_key, *former_keys = self._feed.identities
            # A former key may have served two logins, so the first of them to run takes it over.
            cursors = {**dict.fromkeys(former_keys), own_key: self._fetched.cursor}
            loaded.update.cursors = cursors.items()
        loaded.if_table_shrinks = self._fetched.if_table_shrinks
        return loaded


def _as_cells(batch: Batch, dialects: Mapping[str, Dialect]) -> Batch:
    """The batch as the CSV reader would have given it."""
    columns = [
        Column(column.values, dialects[header.text]) if header.text in dialects else column
        for header, column in zip(batch.headers, batch.columns, strict=True)
    ]
    headers = tuple(header._replace(flattens=False) for header in batch.headers)
    return replace(batch, headers=headers, columns=columns, from_records=False)


def emptied_meanwhile() -> Unavailable:
    return Unavailable("The table was emptied while its updates were fetched.", "Try again.")
