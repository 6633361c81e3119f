"""Catch the records that come twice, because the data moved or because offset pages overlap."""

from array import array
from typing import Any

from msgspec import Raw

from headrace.errors import Unavailable
from headrace.rest.overlap import OffsetOverlap, possible_overlaps
from headrace.rest.page import Page


class RepeatedRecords:
    """Remembers the previous page, a digest of each page, and eight bytes for each id."""

    def __init__(self, track_ids: bool, offsets: OffsetOverlap | None) -> None:
        self._offsets = offsets
        self._previous: Page | None = None
        self._pages = 0
        self._page_numbers: dict[int, int] = {}
        self._id_hashes = array("q") if track_ids else None

    def earlier_page_like(self, page: Page) -> int | None:
        """The number of an earlier page with the very same records."""
        earlier = self._page_numbers.get(page.digest) if page.records else None
        # Two equal records may lie on one-record pages far apart without there being a loop.
        return earlier if len(page.records) > 1 or earlier == self._pages else None

    def new_records(self, page: Page, keep_all: bool) -> list[Raw]:
        """Note the page, and return its records but for those that the previous page had."""
        previous, self._previous = self._previous, page
        self._pages += 1
        self._page_numbers[page.digest] = self._pages
        skipped = self._overlap(previous, page) if previous and not keep_all else 0
        if self._id_hashes is not None and page.records:
            if page.ids is None:
                self._id_hashes = None  # These ids do not tell records apart.
            else:
                self._id_hashes.extend(as_numbers(page.ids[skipped:]))
        return page.records[skipped:]

    def _overlap(self, previous: Page, page: Page) -> int:
        """How many records begin this page that ended the previous one.

        A record added during the run pushes others onto the next page. Equal records can also be
        separate ones, so it takes an id, a changed total or another request to show that they
        are not.
        """
        if not (page.records and previous.records):
            return 0
        size = 0
        if _may_overlap(previous, page):
            size = max(possible_overlaps(previous, page), default=0)
        elif self._offsets and page.ids is None:
            size = self._offsets.measure(previous, page)
        if self._offsets:
            self._offsets.note(previous, page, size)
        return size

    def stop_tracking_ids(self) -> None:
        self._id_hashes = None

    def check_none_came_twice(self, name: str) -> None:
        """A record that moves to a later page pulls another onto a page that was read before."""
        if not self._id_hashes or self._pages < 2:
            return
        import numpy as np

        hashes = np.frombuffer(self._id_hashes, np.int64)
        hashes.sort()
        repeats = int(np.count_nonzero(hashes[1:] == hashes[:-1]))
        # If most ids recur, they are no key: each page may be a day, with a record for each sensor.
        if 0 < repeats < len(hashes) / 2:
            raise Unavailable(
                f"The pages up to {name} repeat {repeats:,} of their ids, so records changed "
                "places during the run and others may have been missed.",
                "Try again, or ask for an order that never changes, such as by id. If an id may "
                "come more than once, set `repeated_records: keep` in `pagination`.",
            )


def as_numbers(ids: list[Any]) -> "array[int]":
    try:
        return array("q", ids)
    except (TypeError, OverflowError):
        return array("q", list(map(hash, ids)))


def _may_overlap(previous: Page, page: Page) -> bool:
    if page.ids is None:
        return page.total not in (previous.total, None)
    return previous.ids is None or page.ids[0] in previous.ids
