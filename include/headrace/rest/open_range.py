"""Ask whether records follow a `Content-Range: 0-999/*`, which says nothing either way.

PostgREST sends such a header with every response, whether it is whole or was cut at the server's
limit. Only the answer to the next `offset` tells which.
"""

from headrace.errors import Refused
from headrace.rest.page import Page
from headrace.rest.paging import PageReader, PageRefused
from headrace.rest.suggestions import as_yaml
from headrace.rest.tally import JUST_THIS_PAGE


def is_proven_whole(page: Page, reader: PageReader) -> bool:
    """Refuses a page that records follow. A server that does not take `offset` proves nothing."""
    if not (sent := page.open_range):
        return False
    try:
        following = reader.read(page.request.with_param("offset", sent.stop), number=2)
    except PageRefused as error:
        return error.status == 416
    if not following.records:
        return True
    if not following.open_range or following.open_range.start != sent.stop:
        return False
    paging = as_yaml({"type": "offset", "start": sent.start})
    raise Refused(
        f"{page.name} answered with {len(page.records):,} records, and more follow at offset "
        f"{sent.stop:,}.",
        f"Set `pagination: {paging}`, and ask for a fixed order in `params`, such as "
        f"`order: id`. {JUST_THIS_PAGE}",
    )
