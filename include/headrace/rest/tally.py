"""Count what has arrived, and catch the ways in which paging loses or repeats records."""

import xxhash
from msgspec import Raw

from headrace.errors import Refused, Unavailable, quoted
from headrace.rest.page import Page
from headrace.rest.settings import FirstPage, Resource


class Tally:
    def __init__(self, resource: Resource) -> None:
        self._resource = resource
        self.pages = 0
        self.received = 0
        self.seems_complete = False
        self._kept = 0
        self._promised: int | None = None
        self._previous: Page | None = None
        self._pages_seen: dict[int, int] = {}

    def repeats(self, page: Page) -> int | None:
        """The number of an earlier page with the very same records."""
        earlier = self._pages_seen.get(_digest(page)) if page.records else None
        # Two equal records may lie on one-record pages far apart without there being a loop.
        return earlier if len(page.records) > 1 or earlier == self.pages else None

    def add(self, page: Page) -> list[Raw]:
        """Count a page, and return those of its records that belong in the load."""
        if self._previous is None:
            self._check_counts_exist(page)
            self._promised = page.total
        records = self._without_overlap(page)
        self.pages += 1
        self.received += len(page.records)
        self._kept += len(records)
        self._pages_seen[_digest(page)] = self.pages
        self._previous = page
        signs = page.signs_of_more.values()
        self.seems_complete = (
            self.received == page.total
            or self.pages == page.total_pages
            or (bool(signs) and not any(signs))
        )
        return records

    def _check_counts_exist(self, page: Page) -> None:
        total = self._resource.total
        total_pages = getattr(self._resource.pagination, "total_pages", None)
        for setting, place, found in (
            ("total", None if total == "auto" else total, page.total),
            ("total_pages", total_pages, page.total_pages),
        ):
            if place and found is None and page.records:
                raise page.refusal(f"has no count at {quoted(place)}", f"Check `{setting}`.")

    def _without_overlap(self, page: Page) -> list[Raw]:
        """A record added during the run pushes others onto the next page, where they recur."""
        previous = self._previous
        if previous is None or page.total in (previous.total, None):
            return page.records
        seen = set(map(bytes, previous.records))
        return [record for record in page.records if bytes(record) not in seen]

    def check_nothing_is_missing(self) -> None:
        assert self._previous is not None
        page, style = self._previous, self._resource.pagination
        if isinstance(style, FirstPage):
            return
        if self._promised is not None and self._kept < self._promised:
            problem = (
                f"The API declared {self._promised:,} records, but only {self._kept:,} "
                f"had arrived after {page.name}."
            )
            if style is None:
                raise Refused(problem, f"{_SET_PAGINATION} If that is no record count, {_NO_TOTAL}")
            raise Unavailable(
                problem,
                "If the data changed meanwhile, try again. Otherwise check `pagination`, "
                f"or if that is no record count, {_NO_TOTAL}",
            )

    def check_no_sign_of_more(self, page: Page) -> None:
        """For a first page in which the settings find no way onward."""
        for name, is_set in page.signs_of_more.items():
            if is_set:
                hint = "Check `pagination`." if self._resource.pagination else _SET_PAGINATION
                raise Refused(f"{page.name} has more pages, says its {quoted(name)}.", hint)


_SET_PAGINATION = "Set `pagination`; its type first_page takes just this page."
_NO_TOTAL = "set `total` to null."


def _digest(page: Page) -> int:
    return xxhash.xxh3_128_intdigest(b"\n".join(page.records))
