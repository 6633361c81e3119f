"""Walk the pages of a resource in order, fetching ahead where their addresses are known."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import msgspec
from msgspec import Raw

from headrace.errors import Refused, Unavailable, quoted
from headrace.rest.client import ApiResponse, Client
from headrace.rest.content import RecordFinder
from headrace.rest.counting_start import SET_START, Start, share_records
from headrace.rest.outer_keys import OuterKeys
from headrace.rest.overlap import OffsetOverlap, end_alike
from headrace.rest.page import Page
from headrace.rest.pagination import CHECK_PAGINATION, Offset, Paging
from headrace.rest.repeats import RepeatedRecords
from headrace.rest.request import ApiRequest
from headrace.rest.rereading import Rereading
from headrace.rest.settings import Resource
from headrace.rest.shifting import can_shift
from headrace.rest.tally import PageTally
from headrace.rest.vocabulary import is_set
from headrace.sources.web.failures import HttpRefused

if TYPE_CHECKING:
    from headrace.batch import Dialect

_NO_SUCH_PAGE = (400, 404, 416)


class PageRefused(HttpRefused):
    """The request for a page was turned down, and not one that the login made on the way."""


@dataclass
class SharedByItems:
    """What the readers for the items of one `for_each` have in common."""

    pages_ahead: int
    cancelled: threading.Event = field(default_factory=threading.Event)
    # The settings with the `start` that one item has shown, which spares the others the search.
    paging: Paging | None = None
    dialects: "dict[str, Dialect]" = field(default_factory=dict)  # Of the columns of CSV pages.
    are_csv: set[bool] = field(default_factory=set)  # The answers for the pages with records.


class PageReader:
    """Reads the pages of one resource, those that are expected on other threads."""

    def __init__(
        self,
        client: Client,
        resource: Resource,
        finder: RecordFinder,
        shared: SharedByItems | None = None,
    ) -> None:
        self.shared = shared or SharedByItems(pages_ahead=client.access.concurrency)
        self.has_read_a_page = False
        # These are set if the only page that was read may be the first of several.
        self.may_be_partial = False
        self.if_table_shrinks: Refused | None = None
        self.may_have_shifted = False
        self.rereading: Rereading | None = None  # Set if an incremental load needs one.
        self._client = client
        self._resource = resource
        self._finder = finder
        self._pool = ThreadPoolExecutor(client.access.concurrency, "headrace-page")
        self._cancelled = threading.Event()
        self._keys: OuterKeys | None = None  # Those of the last page.
        self._coming: dict[ApiRequest, Future[ApiResponse]] = {}

    def read(self, request: ApiRequest, retry_faults: bool = True, number: int = 1) -> Page:
        name = self._client.describe(request) + (f" (page {number:,})" if number > 1 else "")
        response = self._fetch(request, retry_faults)
        self.has_read_a_page = True
        page = Page(name, request, response, self._resource, self._finder, self._client, self._keys)
        page.check_has_no_excuse()
        self._keys = page.outer_keys
        self._note_dialects(page)
        if page.content.is_one_record and isinstance(self._resource.pagination, Paging):
            raise page.refusal("has no list of records", "Give the list's path in `records`.")
        if response.status == 202 and (page.content.is_one_record or not page.records):
            raise Unavailable(
                f"{name} answered with status 202: the records are not ready.", "Try again later."
            )
        return page

    def _note_dialects(self, page: Page) -> None:
        """The dialect decides what 1.234 and NA mean, so it cannot differ between pages."""
        if not page.records:
            return
        self.shared.are_csv.add(bool(page.dialects))
        if len(self.shared.are_csv) > 1:
            raise Refused(
                f"Of {page.name} and the other pages, some are CSV and some are JSON, "
                "whose values are read by different rules.",
                "Ask the API for one format in `headers` or `params`, or load each format apart.",
            )
        for name, dialect in page.dialects.items():
            if self.shared.dialects.setdefault(name, dialect) != dialect:
                raise Refused(
                    f"{page.name} has another separator than earlier pages.", "Set `delimiter`."
                )

    def _fetch(self, request: ApiRequest, retry_faults: bool) -> ApiResponse:
        try:
            if future := self._coming.pop(request, None):
                return future.result()
            return self._client.fetch(request, self.shared.cancelled, retry_faults)
        except HttpRefused as error:
            if error.request != self._client.describe(request):
                raise
            raise PageRefused(error.problem, error.hint, error.status) from None

    def keep_records_path(self, first: Page) -> None:
        """Later pages have their records where the first had, even if they look different."""
        if first.content.is_list and first.content.keys and not self._resource.records_optional:
            path = ".".join(first.content.keys)
            self._resource = msgspec.structs.replace(self._resource, records=path)

    def expect(self, requests: list[ApiRequest]) -> None:
        """Start to fetch these, and give up on any others that were expected."""
        for request in self._coming.keys() - set(requests):
            self._coming.pop(request).cancel()
        for request in requests:
            if request not in self._coming:
                future = self._pool.submit(self._client.fetch, request, self._cancelled)
                self._coming[request] = future

    def close(self) -> None:
        self._cancelled.set()
        self._pool.shutdown(wait=False, cancel_futures=True)


def every_page(reader: PageReader, paging: Paging, first: ApiRequest) -> Iterator[list[Raw]]:
    """Each page's records. Only the end of the iteration proves that none is missing."""
    shared = reader.shared
    paging, start = (shared.paging or paging).begin(reader, first)
    reader.keep_records_path(start.page)
    pages_with_records = 0
    for records in _PageWalk(reader, paging, first, start).records(shared.pages_ahead):
        pages_with_records += bool(records)
        yield records
    # With a single page, an API that repeats its last page looks as if it counted from 1.
    if start.is_proven and pages_with_records > 1:
        shared.paging = paging


class _PageWalk:
    """One pass from the first page to the last, with the checks that all kinds of paging share."""

    def __init__(self, reader: PageReader, paging: Paging, first: ApiRequest, start: Start) -> None:
        self._reader = reader
        self._paging = paging
        self._first = first
        self._start = start
        self._tally = PageTally(start.page)
        self._keep_repeats = paging.repeated_records == "keep"
        self._offsets = None
        if isinstance(paging, Offset):
            self._offsets = OffsetOverlap(
                lambda records: reader.read(paging.request_back(records, self._tally, first))
            )
        self._repeats = RepeatedRecords(track_ids=not self._keep_repeats, offsets=self._offsets)
        self._can_shift = False
        self._rereading = None
        if start.page.resource.incremental and paging.reread:
            self._rereading = Rereading(reader, {*_NO_SUCH_PAGE, *paging.end_statuses})
        self._asked: set[int] = set()
        self._lacks_more_flag = bool(paging.more) and not start.page.has(str(paging.more))

    def records(self, concurrency: int) -> Iterator[list[Raw]]:
        tally, page = self._tally, self._start.page
        while True:
            self._asked.add(hash(page.request))
            records = self._repeats.new_records(page, self._keep_repeats)
            tally.add(page, len(records), self._paging.page_count(page))
            request = self._next_request(page, len(records))
            paging = self._paging
            if request is None and tally.pages == 1 and not paging.is_positional:
                self._doubt_only_page(page)
            if request and tally.pages == 1:
                self._learn_whether_pages_shift(page, request)
            if self._rereading and self._can_shift:
                self._rereading.note(page)
            ahead = paging.requests_ahead(page, tally, self._first, concurrency) if request else []
            self._reader.expect(ahead)
            yield records
            if request is None or (following := self._read(request, page)) is None:
                break
            page = following
        tally.check_nothing_is_missing()
        if self._can_shift:
            self._judge_shifting(page)

    def _learn_whether_pages_shift(self, first: Page, second: ApiRequest) -> None:
        self._can_shift = can_shift(self._paging, first, second)
        if not self._can_shift:
            self._repeats.stop_tracking_ids()

    def _judge_shifting(self, last: Page) -> None:
        may_hide_a_deletion = self._paging.reread and self._tally.may_hide_a_deletion
        if not self._rereading:
            self._repeats.check_none_came_twice(last.name)
            self._reader.may_have_shifted = may_hide_a_deletion
        elif may_hide_a_deletion:
            self._reader.rereading = self._rereading

    def _doubt_only_page(self, page: Page) -> None:
        """A full page without a link is what an API sends that does not page by links at all."""
        place = getattr(self._paging, "path", None)
        if (place and page.has(place)) or self._paging.more or self._tally.is_complete:
            return
        self._reader.may_be_partial = page.looks_full
        count, sizes = len(page.records), page.signs.page_sizes
        if count in sizes or (page.looks_full and count > max(sizes, default=0)):
            self._reader.if_table_shrinks = Refused(
                f"{page.name} answered with one full page and no way on, and the table would "
                "shrink. The API may not page as `pagination` says.",
                f"{CHECK_PAGINATION} If it is right, ask for a page size above {count:,}, "
                "or set `pagination: {type: first_page}` for one run.",
            )

    def _next_request(self, page: Page, new_records: int) -> ApiRequest | None:
        paging, tally = self._paging, self._tally
        if paging.more and not is_set(page.value(paging.more)):
            tally.check_is_last(page, paging.more)
            if not (self._lacks_more_flag and page.records):
                return None
            # The flag's place may be misspelt, so only the next page can show that this is all.
            self._paging = paging = msgspec.structs.replace(paging, more=None)
        request = paging.next_request(page, tally, self._first)
        # An inclusive cursor ends on a short page with nothing but the records that it points at.
        is_spent = not new_records and len(page.records) < len(self._start.page.records)
        if request is None or (request == page.request and (is_spent or not page.records)):
            if paging.more:
                raise page.refusal("says there is more, but not where", CHECK_PAGINATION)
            return None
        if hash(request) in self._asked:
            raise Refused(f"{page.name} leads to an earlier page: a paging loop.", CHECK_PAGINATION)
        if tally.pages >= paging.max_pages and not tally.is_complete:
            raise Refused(
                f"{page.name} is not the last page, and `max_pages` is {paging.max_pages:,}.",
                "Raise it if the API really has more pages.",
            )
        return request

    def _read(self, request: ApiRequest, previous: Page) -> Page | None:
        """The page, or None if the API marks its end with an error or by repeating a page."""
        tally = self._tally
        flag_said_last = self._lacks_more_flag and tally.pages == 1
        try:
            page = self._reader.read(request, number=tally.pages + 1)
        except PageRefused as error:
            if error.status in self._paging.end_statuses:
                return None
            if (self._may_be_past_the_end or flag_said_last) and error.status in _NO_SUCH_PAGE:
                return None
            if error.status not in (401, 403):
                error.hint = self._paging.hint_for_refusal(previous, request, error.status)
            raise
        except HttpRefused:
            raise
        except Refused:
            # A body with an error or without records may also be a quota that has run out.
            if self._may_be_past_the_end and not tally.may_count_one_page:
                return None
            raise
        earlier = self._repeats.earlier_page_like(page)
        is_in_doubt = (
            not self._may_be_past_the_end if earlier else self._may_be_resent(previous, page)
        )
        if is_in_doubt and self._has_ended(previous, page):
            return None
        if earlier and self._goes_on_after_repeat(previous, page):
            return page
        if earlier:
            if self._may_be_past_the_end or (flag_said_last and not previous.looks_full):
                return None
            hint = self._hint_for_loop(previous, page)
            raise Refused(f"{page.name} repeats page {earlier:,}: a paging loop.", hint)
        self._check_fits_first_page(page)
        return page

    def _hint_for_loop(self, previous: Page, page: Page) -> str:
        offsets, pages = self._offsets, self._tally.pages
        may_keep = not (page.ids or self._keep_repeats)
        if offsets and may_keep and offsets.has_separate_records(previous, page):
            return "If its records only equal those, set `repeated_records: keep` in `pagination`."
        if pages == 1 and (param := getattr(self._paging, "param", None)):
            ignored = f"The API seems to ignore {quoted(param)}, the `param` in `pagination`."
            return f"{ignored} {CHECK_PAGINATION}"
        if offsets and previous.digest == page.digest:
            return (
                "The API may cap the offset and have more records. If so, narrow the request or "
                "use another type of `pagination`. If it has no more, ask for a page size that "
                "leaves the last page short, or for one that holds all the records, with "
                "`pagination: {type: first_page}`."
            )
        return CHECK_PAGINATION

    def _may_be_resent(self, previous: Page, page: Page) -> bool:
        """Whether the page may be the last records again, which no id would keep out."""
        return end_alike(previous, page) and (self._keep_repeats or page.ids is None)

    def _has_ended(self, previous: Page, page: Page) -> bool:
        """Some APIs answer every offset past the end with records that they have sent before."""
        if not (self._offsets and self._offsets.is_past_the_end(previous, page)):
            return False
        if self._paging.more or self._tally.promises_more:
            self._tally.check_nothing_is_missing()
            raise Refused(
                f"{page.name} repeats records, though the API says there are more: a paging loop.",
                CHECK_PAGINATION,
            )
        return True

    def _goes_on_after_repeat(self, previous: Page, page: Page) -> bool:
        """Hidden records can make an offset's page repeat the last one, and equal records any."""
        if not (offsets := self._offsets):
            return False
        is_adjacent = previous.digest == page.digest
        if is_adjacent and offsets.may_repeat(page):
            return True
        if self._tally.received == page.total:
            return False
        if self._keep_repeats:
            return page.ids is None and offsets.has_separate_records(previous, page)
        return is_adjacent and self._may_be_past_the_end and offsets.goes_on_after(page)

    @property
    def _may_be_past_the_end(self) -> bool:
        return self._paging.is_positional and self._tally.is_complete

    def _check_fits_first_page(self, page: Page) -> None:
        first = self._start.page
        if not self._start.is_proven and share_records(first, page):
            raise Refused(f"{page.name} repeats records of {first.name}.", SET_START)
        names, first_names = page.first_record.keys(), first.first_record.keys()
        # A later page may have more columns or fewer, but a row of data has other cells altogether.
        if page.content.has_header_row and not (names <= first_names or names >= first_names):
            raise page.refusal(
                "does not begin with the column names of the first page",
                "If no page has names, set `header` to none.",
            )
