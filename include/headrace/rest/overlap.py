"""Find the records that a page shares with the one before it.

An offset moves on by the records that have come, since a server may cap the page size. If the
server hides records after cutting a page, it has counted more than that, and the pages overlap.
"""

from collections.abc import Callable
from typing import Any

from msgspec import Raw

from headrace.errors import Refused
from headrace.rest.page import Page
from headrace.rest.request import decode_exactly

_LARGEST_DEFAULT_PAGE = 1000


def possible_overlaps(previous: Page, page: Page) -> list[int]:
    """Each number of records that end the previous page and begin this one."""
    earlier, later = _decoded(previous), _decoded(page)
    sizes = (len(earlier) - start for start, record in enumerate(earlier) if record == later[0])
    return [size for size in sizes if earlier[-size:] == later[:size]]


def end_alike(previous: Page, page: Page) -> bool:
    """Whether the shorter of the two pages is how the longer ends."""
    pairs = zip(reversed(previous.records), reversed(page.records), strict=False)
    return bool(previous.records and page.records) and all(a == b for a, b in pairs)


class OffsetOverlap:
    """`read_back` gives the page that starts that many records before the latest, or after it."""

    def __init__(self, read_back: Callable[[int], Page]) -> None:
        self._read_back = read_back
        self._hides_records = False
        self._may_hide_records = False
        self._has_equal_records = False
        self._is_stuck: dict[int, bool] = {}  # By the digest of a page that has come twice.
        self._moved_in_vain = 0  # How far the offset has moved since a page last had a new record.

    def measure(self, previous: Page, page: Page) -> int:
        """The overlap of pages without ids, in which equal records may be separate ones."""
        if _is_full(previous) or not _may_hold(previous, page.records[0]):
            return 0
        if not (size := max(possible_overlaps(previous, page), default=0)):
            return 0
        # A page that lies across the border shows how often the equal records are there.
        earlier, later = _decoded(previous), _decoded(page)
        back = max(min(size + 1, len(earlier) // 2), 1)
        across = _decoded(self._read_back(back))
        are_separate = len(across) > back and across == (earlier[-back:] + later)[: len(across)]
        self._has_equal_records |= are_separate or _repeats_a_record(previous, page)
        if are_separate and earlier != later and not self._hides_records:
            return 0
        # Where records are both hidden and equal, no answer shows how many there are.
        if self._has_equal_records or not _is_part_of(across, earlier + later[size:]):
            raise Refused(
                f"{page.name} begins with records that ended the page before it, and they have "
                "no id to show whether they are the same ones.",
                "Ask for a field that tells records apart, or use another type of `pagination`. "
                "If the pages never overlap, set `repeated_records: keep` in `pagination`.",
            )
        return size

    def note(self, previous: Page, page: Page, overlap: int) -> None:
        if not _is_full(previous):
            self._hides_records |= bool(overlap)
            # With a total, an end that comes too soon is noticed anyway.
            self._may_hide_records |= bool(page.signs.sizes_asked_for) and page.total is None
        self._moved_in_vain = self._moved_in_vain + overlap if overlap == len(page.records) else 0

    def may_repeat(self, page: Page) -> bool:
        """Whether a page may equal the one before it because only hidden records set them apart."""
        size = max(page.signs.sizes_asked_for, default=_LARGEST_DEFAULT_PAGE)
        return (self._hides_records or self._may_hide_records) and self._moved_in_vain < size

    def goes_on_after(self, page: Page) -> bool:
        """Whether more may follow a repeated page.

        An API that ignores the offset, or sticks at its last page, sends the same far beyond it.
        """
        far = _far_beyond(page)
        if page.digest not in self._is_stuck:
            self._is_stuck[page.digest] = self._answers_with(page, -far)
        return not self._is_stuck[page.digest] and self._moved_in_vain < far

    def is_past_the_end(self, previous: Page, page: Page) -> bool:
        """Whether nothing follows the previous page, and this is what any later offset gets.

        An API that ignores or caps the offset does not answer with the last record alone.
        """
        return (
            max(len(previous.records), len(page.records)) > 1
            and self._records_across() == previous.records[-1:]
            and self._answers_with(page, -_far_beyond(page))
        )

    def _records_across(self) -> list[Raw] | None:
        """The answer to the offset of the previous page's last record."""
        try:
            return self._read_back(1).records
        except Refused:
            return None

    def has_separate_records(self, previous: Page, page: Page) -> bool:
        """Whether a repeated page holds further records, given that pages do not overlap."""
        across, joined = self._records_across() or [], previous.records[-1:] + page.records
        if len(across) < len(page.records) or across != joined[: len(across)]:
            return False
        # Among records that are all equal, an API that is stuck passes that test too.
        return across != page.records or previous.digest != page.digest or self.goes_on_after(page)

    def _answers_with(self, page: Page, records_back: int) -> bool:
        try:
            return self._read_back(records_back).digest == page.digest
        except Refused:
            return False


def _far_beyond(page: Page) -> int:
    far = max([_LARGEST_DEFAULT_PAGE, *page.signs.sizes_asked_for])
    return far + -far % len(page.records)  # An offset that wraps around comes back to this page.


def _repeats_a_record(*pages: Page) -> bool:
    return any(len(set(map(bytes, page.records))) < len(page.records) for page in pages)


def _is_full(page: Page) -> bool:
    return len(page.records) in page.signs.sizes_asked_for


def _may_hold(page: Page, record: Raw) -> bool:
    """This spares decoding most pages. The sum of a record's bytes ignores the order of keys."""
    size, total = len(record), sum(bytes(record))
    return any(len(each) == size and sum(bytes(each)) == total for each in page.records)


def _decoded(page: Page) -> list[Any]:
    """A record's keys may come in another order the second time."""
    return list(map(decode_exactly, page.records))


def _is_part_of(part: list[Any], whole: list[Any]) -> bool:
    return any(whole[start : start + len(part)] == part for start in range(len(whole)))
