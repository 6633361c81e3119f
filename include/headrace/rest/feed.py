"""An API resource as something to load, or to read in Python."""

from collections.abc import Iterator
from contextlib import closing
from typing import IO, Any

from headrace.errors import UsageError
from headrace.options import Options
from headrace.rest.client import Client
from headrace.rest.content import RecordFinder
from headrace.rest.endpoint import Endpoint
from headrace.rest.for_each import ForEachFeed
from headrace.rest.page import Page
from headrace.rest.paging import PageReader
from headrace.rest.request import to_python
from headrace.rest.settings import Resource
from headrace.sources import Fetched
from headrace.sources.json_syntax import as_lines
from headrace.table_hints import NO_TABLE, TableHints


def feed_of(client: Client, resource: Resource) -> "RestFeed | ForEachFeed":
    return ForEachFeed(client, resource) if resource.for_each else RestFeed(client, resource)


class RestFeed(Endpoint):
    """A `Feed` for `headrace.load`: one request, and the pages that follow it."""

    def __init__(self, client: Client, resource: Resource) -> None:
        assert resource.for_each is None, "feed_of() chooses the class"
        super().__init__(client, resource)
        self._check_placeholders(())

    def fetch(
        self, cursor: str | None, out: IO[bytes], options: Options, hints: TableHints = NO_TABLE
    ) -> Fetched:
        with closing(self._reader(RecordFinder(options, hints))) as reader:
            return self._read(reader, {}, cursor, lambda records: out.write(as_lines(records)))

    def records(self, options: Options = Options()) -> Iterator[Any]:  # noqa: B008
        """Each record in Python. A number is a Decimal only where a float would change it."""
        if self._resource.incremental:
            raise UsageError("`incremental` needs a load, which stores the cursor with the rows.")
        with closing(self._reader(RecordFinder(options))) as reader:
            for records in self._pages(reader, self._request):
                yield from map(to_python, records)

    def document(self, options: Options = Options()) -> Any:  # noqa: B008
        """The first response in Python, checked for errors but not searched for records."""
        client, request = self._client, self._request
        response = client.fetch(request)
        finder = RecordFinder(options)
        page = Page(client.describe(request), request, response, self._resource, finder, client)
        return to_python(page.body)

    def content(self) -> bytes:
        """The first response's body, unchecked."""
        return self._client.fetch(self._request).body

    def _reader(self, finder: RecordFinder) -> PageReader:
        return PageReader(self._client, self._resource, finder)
