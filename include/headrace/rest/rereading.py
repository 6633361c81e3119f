"""Read an incremental load's pages again, for the records that their shifting has hidden.

A record that is deleted or moved during the paging pulls another onto a page that has been read.
The cursor would then pass that record, and no later run would ask for it.
"""

from array import array
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from msgspec import Raw

from headrace.rest.page import Page
from headrace.rest.repeats import as_numbers
from headrace.rest.request import ApiRequest
from headrace.sources.web.failures import HttpRefused

if TYPE_CHECKING:
    from headrace.rest.paging import PageReader

_MOST_REREADINGS = 3


class Rereading:
    """Remembers the request for each page, and eight bytes for each record."""

    def __init__(self, reader: "PageReader", end_statuses: Collection[int]) -> None:
        self._reader = reader
        self._end_statuses = end_statuses
        self._requests: list[ApiRequest] = []
        self._seen = array("q")

    def note(self, page: Page) -> None:
        if page.records:
            self._requests.append(page.request)
            self._seen.extend(_hashes(page))

    def missed_records(self) -> Iterator[list[Raw]]:
        """A reading that finds something shows that the data moves, so another follows it."""
        import numpy as np  # Parsing a DAG file imports this module, and must stay quick.

        seen, found = np.sort(self._seen), set[int]()
        for _ in range(_MOST_REREADINGS):
            found_before = len(found)
            for page in self._pages():
                hashes = np.asarray(_hashes(page))
                is_unseen = seen.take(seen.searchsorted(hashes), mode="clip") != hashes
                unseen = {int(hashes[at]): page.records[at] for at in np.flatnonzero(is_unseen)}
                yield [record for key, record in unseen.items() if key not in found]
                found.update(unseen)
            if len(found) == found_before:
                return

    def _pages(self) -> Iterator[Page]:
        reader = self._reader
        for index, request in enumerate(self._requests):
            reader.expect(self._requests[index : index + reader.shared.pages_ahead])
            try:
                yield reader.read(request, number=index + 1)
            except HttpRefused as error:
                # Deletions may have done away with the last pages.
                if index and error.status in self._end_statuses:
                    return
                raise


def _hashes(page: Page) -> "array[int]":
    """An id knows a record even if the API stamps each answer with the time."""
    return as_numbers(page.ids or list(map(bytes, page.records)))
