"""One resource of one API: its requests, and the pass over the pages of each."""

import hashlib
import logging
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from msgspec import Raw

from headrace.errors import UsageError
from headrace.rest import placeholders
from headrace.rest.auth import login_identity
from headrace.rest.client import Client
from headrace.rest.cursor import IncrementalCursor
from headrace.rest.open_range import is_proven_whole
from headrace.rest.pagination import Paging
from headrace.rest.paging import PageReader, every_page
from headrace.rest.request import ApiRequest, as_text, encode_exactly, join, with_query
from headrace.rest.settings import Resource
from headrace.rest.tally import check_only_page
from headrace.sources import Fetched

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOGS = 10


class Endpoint:
    """What a feed of one request and a feed of many have in common."""

    def __init__(self, client: Client, resource: Resource) -> None:
        self._client = client
        self._resource = resource
        self._address = join(client.server.base_url, resource.path)
        try:
            unfilled = self._request_with({})
        except TypeError as error:
            raise UsageError(f"`body` is not JSON: {error}.") from None
        self._request = client.request(unfilled.url, unfilled.method, unfilled.body)

    @property
    def name(self) -> str:
        return self._client.secrets.mask(self._request.url.partition("?")[0])

    @property
    def incremental(self) -> bool:
        return self._resource.incremental is not None

    @property
    def identities(self) -> list[str]:
        """Another filter or login is another feed, whose older records were never loaded."""
        client, request = self._client, self._request
        headers = [f"{name}: {value}" for name, value in sorted(client.access.headers.items())]
        parts: list[object] = [client.server.conn_id, request.url, request.body, *headers]
        parts.append(self._resource.records)
        login = login_identity(client.access.auth, client.server)
        if not (incremental := self._resource.incremental):
            return [self._key([*parts, login])]
        # Ledger format 1 knew a cursor by exactly these parts, so they must stay as they are.
        parts += [incremental.field, incremental.param, incremental.start]
        return [self._key([*parts, login]), self._key(parts)]

    def _key(self, parts: list[object]) -> str:
        digest = hashlib.sha256("\n".join(map(str, parts)).encode())
        return f"{self.name} {digest.hexdigest()[:16]}"

    def _check_placeholders(self, item_names: Collection[str]) -> None:
        self._resource.check_placeholders(self._address, self._client.access, item_names)

    def _request_with(self, values: Mapping[str, str]) -> ApiRequest:
        resource = self._resource
        address = placeholders.fill_address(self._address, values)
        url = with_query(address, placeholders.fill(resource.params, values))
        request = ApiRequest(url, resource.method)
        if resource.body is None:
            return request
        return replace(request, body=encode_exactly(placeholders.fill(resource.body, values)))

    def _read(
        self,
        reader: PageReader,
        values: Mapping[str, str],
        cursor: str | None,
        keep: Callable[[list[Raw]], object],
        hidden: tuple[str, ...] = (),
    ) -> Fetched:
        """Hand `keep` each page's records, from `cursor` on, with `values` in the placeholders."""
        if not (incremental := self._resource.incremental):
            request, tracker = self._request_with(values), None
        else:
            tracker = IncrementalCursor(incremental, cursor)
            bound = tracker.bound()
            request = self._request_with({**values, placeholders.CURSOR: as_text(bound)})
            if incremental.param and bound is not None:
                request = request.with_param(incremental.param, bound)
        own_id = values.get(placeholders.id_at_end(self._address))
        for records in self._pages(reader, replace(request, hidden=hidden), own_id):
            # Records that a full page has left out may be older than those that it has.
            if tracker and (not reader.may_be_partial or tracker.are_oldest_first(records)):
                tracker.see(records)
            keep(records)
        # These leave the cursor alone, since changes to the other records go unseen by then.
        for records in reader.rereading.missed_records() if reader.rereading else ():
            keep(records)
        cursor = tracker.to_store() if tracker else None
        return Fetched(
            cursor, reader.if_table_shrinks, reader.shared.dialects, reader.may_have_shifted
        )

    def _pages(
        self, reader: PageReader, request: ApiRequest, own_id: str | None = None
    ) -> Iterable[list[Raw]]:
        """The records of each page. `own_id` is that of the one thing which the address names."""
        if isinstance(paging := self._resource.pagination, Paging):
            return self._logged(every_page(reader, paging, request))
        page = reader.read(request)
        if paging is None:
            doubt = check_only_page(page)
            reader.if_table_shrinks = None if is_proven_whole(page, reader) else doubt
            reader.may_be_partial = reader.if_table_shrinks is not None
        elif self.incremental:
            reader.may_be_partial = page.looks_full or bool(page.signs.ways_on())
            reader.may_be_partial |= (page.total or 0) > len(page.records)
        # This comes last, so that a wrapper with further pages gets one message about both.
        page.check_is_no_wrapper(own_id)
        return [page.records]

    def _logged(self, pages: Iterator[list[Raw]]) -> Iterator[list[Raw]]:
        count, logged = 0, time.monotonic()
        for number, records in enumerate(pages, 1):
            count += len(records)
            if time.monotonic() - logged > _SECONDS_BETWEEN_LOGS:
                log.info("%s: %s records in %s pages so far.", self.name, count, number)
                logged = time.monotonic()
            yield records
