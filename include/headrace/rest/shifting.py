"""Tell whether an API's pages shift when its data changes, as they do if asked for by position."""

import re
from urllib.parse import urlsplit

from headrace.rest.page import Page
from headrace.rest.pagination import Cursor, Paging
from headrace.rest.request import ApiRequest
from headrace.rest.vocabulary import as_count, is_position, may_be_token, words_of

_PAGE_IN_PATH = r"(?i)/(?:pages?|offset)[/-]?\d+(?:\.\w+)?/?\Z"
_RELAY_OFFSET = "YXJyYXljb25uZWN0aW9u"  # GraphQL Relay's "arrayconnection", in base 64.


def can_shift(paging: Paging, first: Page, second: ApiRequest) -> bool:
    """A link or a token may only be a position, as the request for the second page shows."""
    if paging.is_positional or re.search(_PAGE_IN_PATH, urlsplit(second.url).path):
        return True
    if isinstance(paging, Cursor) and paging.field:
        return False
    has_position = False
    for name, value in sorted(set(second.parameters()) - set(first.request.parameters())):
        words, number = words_of(name), as_count(value)
        if number is not None and is_position(words):
            has_position = True
        elif may_be_token(words):
            # The token decides, since a page number beside it only counts along.
            is_count = number == len(first.records) and "id" not in words
            return is_count or value.startswith(_RELAY_OFFSET)
    return has_position
