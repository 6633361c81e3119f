"""Fetch a resource once for each item, several items at a time."""

import hashlib
import logging
import threading
from array import array
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from functools import cached_property
from operator import length_hint
from tempfile import TemporaryFile
from typing import IO, Any

from msgspec import Raw

from headrace.errors import HeadraceError, Refused, UsageError, quoted
from headrace.masking import is_secret_name, without
from headrace.options import Options
from headrace.rest.client import Client
from headrace.rest.content import RecordFinder
from headrace.rest.endpoint import Endpoint
from headrace.rest.item_columns import ItemColumns
from headrace.rest.item_secrets import credentials_among, with_secrets_marked
from headrace.rest.items import END, START
from headrace.rest.paging import PageReader, PageRefused, SharedByItems
from headrace.rest.placeholders import names_filling
from headrace.rest.request import as_text, encode_exactly, query_parts, to_python
from headrace.rest.settings import Resource
from headrace.schema.names import is_left_out
from headrace.sources import FetchedItems, Item, Items
from headrace.sources.json_syntax import as_lines
from headrace.sources.web.failures import HttpRefused
from headrace.table_hints import NO_TABLE, TableHints

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOGS = 10


class ForEachFeed(Endpoint):
    """A `FeedPerItem` for `headrace.load`."""

    def __init__(self, client: Client, resource: Resource) -> None:
        super().__init__(client, resource)
        assert resource.for_each
        self._for_each = resource.for_each

    @property
    def query(self) -> str | None:
        return self._for_each.query

    def items(self, queried: Items | None, options: Options) -> Items:
        return with_secrets_marked(self._listed(queried), self._names_filling, options)

    def _listed(self, queried: Items | None) -> Items:
        """The items, whose names must fit the placeholders."""
        items = self._for_each.items(queried)
        self._check_placeholders(items.names)
        used = self._resource.placeholders_used(self._address).intersection(items.names)
        for item in items.rows:
            for name, value in zip(items.names, item, strict=True):
                if value is None and name in used:
                    raise Refused(
                        f"An item of `for_each` has no value for {{{name}}}.",
                        f"Leave such items out, as with: where {name} is not null",
                    )
        if self._for_each.days:
            return items._replace(slice_names=(START, END), are_windows=True)
        return items._replace(slice_names=tuple(name for name in items.names if name in used))

    def cursor_key(self, items: Items, item: Item) -> str:
        """It is short, since a load holds one for each of its items."""
        texts = _as_texts(items.names, item).items()
        values = encode_exactly(sorted(pair for pair in texts if pair[0] in items.identity_names))
        return "item " + hashlib.sha256(self._identity + values).hexdigest()[:24]

    @cached_property
    def _identity(self) -> bytes:
        return self.identities[0].encode()

    def fetch_each(
        self,
        items: Items,
        cursors: list[str | None],
        out: IO[bytes],
        options: Options,
        hints: TableHints = NO_TABLE,
    ) -> FetchedItems:
        concurrency = self._client.access.concurrency
        workers = max(min(concurrency, len(items.rows)), 1)
        shared = SharedByItems(pages_ahead=concurrency // workers)
        finder = RecordFinder(options, hints)
        columns = ItemColumns(items.names, items.withheld_names)
        result = FetchedItems(cursors, bytearray(len(cursors)), dialects=shared.dialects)
        pages = _PagesByItem()
        hidden_names = {name for name in items.names if _is_hidden(name, options)}
        hidden_names |= self._names_filling(is_secret_name)

        def fetch(position: int) -> None:
            item = items.rows[position]
            values = _as_texts(items.names, item)
            hidden = tuple(text for name, text in values.items() if name in hidden_names)
            page_sizes: list[int] = []

            def keep(records: list[Raw]) -> None:
                page_sizes.append(len(records))
                pages.add(position, as_lines(columns.added_to(records, item)))

            with closing(PageReader(self._client, self._resource, finder, shared)) as reader:
                try:
                    fetched = self._read(reader, values, cursors[position], keep, hidden)
                except HeadraceError as error:
                    if status := self._status_to_skip(error, reader):
                        result.skipped[position] = status
                        return
                    shown = self._describe(values, hidden_names)
                    error.problem = f"For the item {shown}: {without(hidden, error.problem)}"
                    error.args = (error.problem, error.hint)
                    raise
            if fetched.cursor != cursors[position]:
                cursors[position], result.moved[position] = fetched.cursor, True
            if fetched.may_have_shifted:
                result.may_have_shifted = True
            if fetched.if_table_shrinks:
                result.if_table_shrinks = fetched.if_table_shrinks
                result.full_pages[position] = sum(page_sizes)

        with closing(pages):
            try:
                self._on_threads(fetch, len(items.rows), workers)
            finally:
                shared.cancelled.set()  # After one item's failure, this stops the others.
            self._check_some_answered(items, result)
            pages.copy_in_order(out)
        if shared.paging:  # Some item had several pages, so the paging is known to work.
            result.if_table_shrinks = None
        return result

    def _names_filling(self, is_wanted: Callable[[str], bool]) -> set[str]:
        query = [{name: text} for name, text in query_parts(self._address)]
        return names_filling([query, self._resource.params, self._resource.body], is_wanted)

    def _on_threads(self, fetch: Callable[[int], None], count: int, workers: int) -> None:
        """Each thread takes the next position, since a future for each would fill the memory."""
        waiting = iter(range(count))

        def work() -> None:
            for position in waiting:
                fetch(position)

        pool = ThreadPoolExecutor(workers, "headrace-item")
        running = {pool.submit(work) for _ in range(workers)}
        pool.shutdown(wait=False)
        while running:
            done, running = wait(running, _SECONDS_BETWEEN_LOGS, FIRST_EXCEPTION)
            for worker in done:
                worker.result()
            if running:
                log.info("%s: at item %s of %s.", self.name, count - length_hint(waiting), count)

    def records(self, options: Options = Options()) -> Iterator[Any]:  # noqa: B008
        """Each record in Python, once all have been fetched."""
        if self.incremental:
            raise UsageError("`incremental` needs a load, which stores the cursor with the rows.")
        items = self._listed(None)
        withheld = credentials_among(items.names, self._names_filling)
        items = items._replace(withheld_names=tuple(withheld))
        with TemporaryFile() as lines:
            fetched = self.fetch_each(items, [None] * len(items.rows), lines, options)
            if fetched.skipped:
                log.warning("%s: %s", self.name, fetched.note_on_skipped)
            lines.seek(0)
            yield from map(to_python, lines)

    def _status_to_skip(self, error: HeadraceError, reader: PageReader) -> int | None:
        """To skip an item after one of its pages has come would leave it half loaded."""
        if not isinstance(error, PageRefused) or reader.has_read_a_page:
            return None
        if error.status in self._resource.skip_statuses:
            return error.status
        if error.status in (403, 404, 409, 410):
            statuses = sorted([*self._resource.skip_statuses, error.status])
            error.hint += f" To go on without such items, set `skip_statuses: {statuses}`."
        return None

    def _check_some_answered(self, items: Items, result: FetchedItems) -> None:
        if items.rows and len(result.skipped) == len(items.rows):
            status = result.skipped[0]
            raise HttpRefused(
                f"Every item was skipped for {self.name}. {result.note_on_skipped}",
                "Check the address and the login: a mistake in either fails all items alike.",
                status,
            )

    def _describe(self, values: Mapping[str, str], hidden_names: Collection[str]) -> str:
        shown = (
            f"{name}={quoted('***' if name in hidden_names else self._client.secrets.mask(text))}"
            for name, text in values.items()
        )
        return ", ".join(shown)


class _PagesByItem:
    """Keeps pages as they arrive, and gives them back in the order of their items.

    The order decides which of two records with one key wins a merge, and whether a task's retry
    is seen to have the same rows. So it must not depend on which answer came first.
    """

    def __init__(self) -> None:
        self._file = TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        self._positions = array("q")
        self._offsets = array("q", [0])

    def add(self, position: int, lines: bytes) -> None:
        if lines:
            with self._lock:
                self._file.write(lines)
                self._positions.append(position)
                self._offsets.append(self._offsets[-1] + len(lines))

    def copy_in_order(self, out: IO[bytes]) -> None:
        import numpy as np  # Parsing a DAG file imports this module, and must stay quick.

        for page in np.argsort(self._positions, kind="stable"):
            self._file.seek(self._offsets[page])
            out.write(self._file.read(self._offsets[page + 1] - self._offsets[page]))

    def close(self) -> None:
        self._file.close()


def _is_hidden(name: str, options: Options) -> bool:
    """Whether the values of this name are secrets, or are left out of the load."""
    return is_secret_name(name) or is_left_out(name, options)


def _as_texts(names: Sequence[str], item: Item) -> dict[str, str]:
    pairs = zip(names, item, strict=True)
    return {name: as_text(value) for name, value in pairs if value is not None}
