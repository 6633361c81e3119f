"""The kinds of paging. Each is one class: its settings, and how it gets from a page to the next."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self
from urllib.parse import urljoin

import msgspec
from msgspec import Meta

from headrace import dotted_paths
from headrace.errors import Refused, quoted
from headrace.rest import counting_start, links
from headrace.rest.counting_start import ReadAt, Start
from headrace.rest.request import ApiRequest, origin, query_parts, with_missing_params
from headrace.rest.vocabulary import Meaning, as_count
from headrace.validation import Strict

if TYPE_CHECKING:
    from headrace.rest.page import Page
    from headrace.rest.paging import PageReader
    from headrace.rest.tally import PageTally

NonEmpty = Annotated[str, Meta(min_length=1)]
Param = Annotated[
    str, Meta(min_length=1, description="A query parameter, or `body:` and a path in the body.")
]
PLACE = "a dotted path in the response, or `header:` and a name"
_NO_TOKEN = (None, "", False, 0, "0", -1, "-1")
CHECK_PAGINATION = "Check `pagination` against the API's documentation."


class Paging(Strict, kw_only=True, frozen=True, tag_field="type"):
    """What all kinds share. A new kind needs `next_request`, and a place in `Pagination`."""

    # Headrace counts such pages itself, so it may ask for one that does not exist.
    is_positional: ClassVar[bool] = False

    more: Annotated[
        NonEmpty | None, Meta(description=f"What is false or absent on the last page: {PLACE}.")
    ] = None
    max_pages: Annotated[int, Meta(ge=1, description="Fail rather than go further.")] = 100_000
    end_statuses: Annotated[
        list[Annotated[int, Meta(ge=400, le=499)]],
        Meta(description="The error statuses that the API sends after its last page."),
    ] = msgspec.field(default_factory=list)
    repeated_records: Annotated[
        Literal["check", "keep"],
        Meta(description="`keep` if the same id on several pages is no sign of shifting pages."),
    ] = "check"
    reread: Annotated[
        bool,
        Meta(description="False if records are never deleted or reordered: one reading will do."),
    ] = True

    def begin(self, reader: "PageReader", request: ApiRequest) -> tuple[Self, Start]:
        """Read the first page. The settings come back with whatever that has taught."""
        return self, Start(0, reader.read(request))

    def next_request(
        self, page: "Page", tally: "PageTally", first: ApiRequest
    ) -> ApiRequest | None:
        """The request for the page after `page`, which `tally` has counted, or None at the end."""
        raise NotImplementedError

    def requests_ahead(
        self, page: "Page", tally: "PageTally", first: ApiRequest, most: int
    ) -> list[ApiRequest]:
        """The coming requests, as far as they are known before their turn."""
        return []

    def page_count(self, page: "Page") -> int | None:
        return page.signs.number(Meaning.PAGE_COUNT)

    def hint_for_refusal(self, page: "Page", request: ApiRequest, status: int | None) -> str:
        """What to do if the server turns down `request`, which follows `page`."""
        return (
            "The page before it was read, so this one may lie past the last. If the API always "
            f"answers so there, set `end_statuses: [{status}]` in `pagination`."
        )


class _Positional(Paging, kw_only=True, frozen=True):
    is_positional: ClassVar[bool] = True

    param: Param
    start: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        Meta(description="Where the API starts to count. Default: ask it for both 0 and 1."),
    ] = None

    def begin(self, reader: "PageReader", request: ApiRequest) -> tuple[Self, Start]:
        def read(position: int | None, retry_faults: bool = True) -> "Page":
            return reader.read(request.with_param(self.param, position), retry_faults)

        if self.start is not None:
            return self, Start(self.start, read(self.start))
        start = self._learn_start(read)
        return msgspec.structs.replace(self, start=start.position), start

    def next_request(
        self, page: "Page", tally: "PageTally", first: ApiRequest
    ) -> ApiRequest | None:
        if not self.more and self._is_last(page, tally):
            return None
        return self._request_at(self._advance(tally.pages, tally.received), first)

    def _is_last(self, page: "Page", tally: "PageTally") -> bool:
        """A short page is not the last, since servers cap sizes. Nor does a guessed total tell."""
        if page.resource.total != "auto" and tally.received == page.total:
            return True
        if page.records:
            return False
        if (flags := page.signs.of(Meaning.MORE)) and tally.received != page.total:
            raise Refused(
                f"{page.name} has no records, but its {quoted(flags[0].place)} says there is more.",
                "If pages may be empty, name that place as `more` in `pagination`.",
            )
        return True

    def requests_ahead(
        self, page: "Page", tally: "PageTally", first: ApiRequest, most: int
    ) -> list[ApiRequest]:
        """A total says that these pages exist, provided that pages keep their size."""
        if not (size := len(page.records)):
            return []
        if page_count := self.page_count(page):
            left = page_count - tally.pages
        else:
            left = math.ceil(((page.total or 0) - tally.received) / size)
        return [
            self._request_at(self._advance(tally.pages + n, tally.received + n * size), first)
            for n in range(min(left, most))
        ]

    def _request_at(self, distance: int, first: ApiRequest) -> ApiRequest:
        assert self.start is not None, "begin() has settled it"
        return first.at_position(self.param, self.start + distance)

    def _advance(self, pages: int, records: int) -> int:
        """How far the position has moved once that many pages and records have been read."""
        raise NotImplementedError

    def _learn_start(self, read: ReadAt) -> Start:
        raise NotImplementedError


class PageNumber(_Positional, kw_only=True, frozen=True, tag="page"):
    """Count pages up from `start`."""

    param: Param = "page"
    total_pages: Annotated[NonEmpty | None, Meta(description=f"The page count: {PLACE}.")] = None

    def page_count(self, page: "Page") -> int | None:
        if not self.total_pages:
            return super().page_count(page)
        count = as_count(page.value(self.total_pages))
        if count is None and page.records:
            raise page.refusal(
                f"has no count at {quoted(self.total_pages)}", "Check `total_pages`."
            )
        return count

    def _is_last(self, page: "Page", tally: "PageTally") -> bool:
        if page.resource.total == "auto" or tally.received != page.total:
            page_count = self.page_count(page)
            if page_count and tally.pages < page_count:
                return False
            if page_count and self.total_pages:
                return True
        return super()._is_last(page, tally)

    def _advance(self, pages: int, records: int) -> int:
        return pages

    def _learn_start(self, read: ReadAt) -> Start:
        return counting_start.learn_first_page(read)


class Offset(_Positional, kw_only=True, frozen=True, tag="offset"):
    """Count records up from `start`."""

    param: Param = "offset"

    def request_back(self, records: int, tally: "PageTally", first: ApiRequest) -> ApiRequest:
        """The request that starts this many records before the page that `tally` counts next."""
        return self._request_at(tally.received - records, first)

    def _advance(self, pages: int, records: int) -> int:
        return records

    def _learn_start(self, read: ReadAt) -> Start:
        return counting_start.learn_first_offset(read)


class Cursor(Paging, frozen=True, tag="cursor"):
    """Send back a token from the response (`path`) or from its last record (`field`)."""

    param: Param = "cursor"
    path: Annotated[NonEmpty | None, Meta(description=f"The next token: {PLACE}.")] = None
    field: Annotated[NonEmpty | None, Meta(description="The token's path in the last record.")] = (
        None
    )

    def __post_init__(self) -> None:
        if (self.path is None) == (self.field is None):
            raise ValueError("Cursor pagination needs either `path` or `field`")

    def next_request(
        self, page: "Page", tally: "PageTally", first: ApiRequest
    ) -> ApiRequest | None:
        if self.field:
            if not page.records:
                return None
            (token,) = dotted_paths.find_in_each(page.records[-1:], self.field)
            if token in (None, ""):
                raise page.refusal("ends in a record without the cursor", "Check `field`.")
        else:
            token = page.value(str(self.path))
            if token in _NO_TOKEN:
                tally.check_is_last(page, self.path)
                return None
        return first.with_param(self.param, token)


class _Linked(Paging, kw_only=True, frozen=True):
    keep_params: Annotated[
        bool, Meta(description="Put back the parameters that a next link leaves out.")
    ] = True

    def hint_for_refusal(self, page: "Page", request: ApiRequest, status: int | None) -> str:
        own = {name for name, _ in query_parts(str(self._link(page)))}
        added = dict.fromkeys(name for name, _ in query_parts(request.url) if name not in own)
        if added and status != 404:
            return (
                f"The next link lacked {', '.join(added)}, which Headrace put back. If the API "
                "wants its links as they are, set `keep_params: false` in `pagination`."
            )
        return super().hint_for_refusal(page, request, status)

    def _link(self, page: "Page") -> object:
        raise NotImplementedError

    def _follow(self, link: object, page: "Page", first: ApiRequest) -> ApiRequest:
        if not isinstance(link, str):
            raise page.refusal("has a next link that is no address", CHECK_PAGINATION)
        try:
            url = urljoin(page.response.url, link)
            is_same_server = origin(url) == origin(first.url)
        except ValueError:
            is_same_server = False
        if not is_same_server:
            raise Refused(
                f"{page.name} links to another server: {page.excerpt(link.encode())}.",
                "Use that server's address, or another type of `pagination`.",
            )
        return replace(first, url=with_missing_params(url, first.url) if self.keep_params else url)


class NextUrl(_Linked, frozen=True, tag="next_url"):
    """Follow an address in the response."""

    path: Annotated[NonEmpty, Meta(description=f"The next address: {PLACE}.")] = "next"

    def _link(self, page: "Page") -> object:
        return links.next_in(page.value(self.path))

    def next_request(
        self, page: "Page", tally: "PageTally", first: ApiRequest
    ) -> ApiRequest | None:
        if link := self._link(page):
            return self._follow(link, page, first)
        tally.check_is_last(page, self.path)
        return None


class LinkHeader(_Linked, frozen=True, tag="link_header"):
    """Follow the `next` address of the Link header."""

    def _link(self, page: "Page") -> object:
        return page.response.next_link

    def next_request(
        self, page: "Page", tally: "PageTally", first: ApiRequest
    ) -> ApiRequest | None:
        if link := self._link(page):
            return self._follow(link, page, first)
        tally.check_is_last(page, None)
        return None


class FirstPage(Strict, frozen=True, tag_field="type", tag="first_page"):
    """Take one page, whatever signs of more it shows."""


Pagination = PageNumber | Offset | Cursor | NextUrl | LinkHeader | FirstPage
