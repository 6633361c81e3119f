"""What a name and its value say about paging, judged by the name's words and the kind of value.

No vendor is named here. `nextPageToken`, `next_page_token` and `X-Next-Page-Token` are the same
three words, and they mean the same at any depth of a body or in a header.
"""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import Any

Words = frozenset[str]


class Meaning(Enum):
    TOTAL = auto()  # The number of records on all pages.
    COUNT = auto()  # A number of records, though it may be of this page's or of other things.
    PAGE_COUNT = auto()
    PAGE_SIZE = auto()
    NEXT = auto()  # A link or token that leads on.
    NO_NEXT = auto()
    MORE = auto()  # A flag such as `has_more: true`.
    NO_MORE = auto()
    INCOMPLETE = auto()  # A flag such as `truncated: true`, which need not mean pages.


def _set(text: str) -> Words:
    return frozenset(text.split())


# Words that add nothing to a name's meaning, such as those for the records themselves.
_FILLER = _set(
    "x odata hydra opensearch meta metadata has have is are of in on the all any value data set "
    "record records result results item items row rows entry entries element elements object "
    "objects document documents doc docs resource resources collection list "
    "stream search response"
)
PAGING = _set("page pages paging pagination pager paginated")
LINKS = _set("link links url uri href")
# These are whole names, for where a page lies among the others.
OFFSETS = tuple(map(_set, ["offset", "skip", "start", "start at", "start index"]))
PAGE_NUMBERS = tuple(map(_set, ["page", "current page", "page number", "x page"]))
_COUNTS = _set("total count num nb n")
_MATCHES = _set("found matched matches matching hits hit filtered available")
_ESTIMATES = _set("estimate estimated approximate approx")
_SIZES = _set("limit size per max maximum top take first length batch")
_TOKENS = _set(
    "cursor continuation continue marker bookmark scroll resumption resume locator older evaluated"
)
_WEAK_TOKENS = _set("token key state after offset skip start id")
_CUT_SHORT = _set("truncated partial incomplete exceeded limited capped timed")
_FINISHED = _set("done complete completed finished final end eof exhausted last")
_BACKWARDS = _set("prev previous before start first current self newer")
# "Next" is also said of things that will happen.
_EVENTS = _set(
    "update updated refresh run poll sync delta reset retry check release billing payment invoice "
    "due renewal execution scheduled maintenance action step steps"
)
_DOCUMENTATION = _set("info information learn read details help")
# These count or measure something other than records.
_MEASURES = _set(
    "amount amounts price prices cost costs sum tax taxes fee fees cents dollars sales earnings "
    "time took duration elapsed ms millis milliseconds seconds minutes hours days bytes "
    "word words char chars characters column columns field fields error errors warning warnings "
    "failed retry retries attempt attempts query queries unfiltered tokens request requests calls "
    "scanned examined"
)
# Nothing under such a name speaks of pages.
UNRELATED = _set(
    "rate ratelimit quota throttle credit credits usage cache shards clusters facet facets "
    "aggregations aggs debug timing timings"
)
_KNOWN = (_FILLER | PAGING | LINKS | _COUNTS | _MATCHES | _ESTIMATES | _SIZES | _TOKENS).union(
    _WEAK_TOKENS,
    _FINISHED,
    _set("next more number remaining left additional full returned reached"),
)

_OFF = _set("false no n 0 null")
_ON = _set("true yes y 1")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_RUN_TOGETHER = re.compile("|".join(sorted((w for w in _KNOWN if len(w) > 2), key=len)[::-1]))
_PLURAL = re.compile(r".{2,}[^su]s|people|children")
_TIME_OR_PROSE = re.compile(r"[+-]?\d\d?:\d\d.*|[+-]\d+|\d{4}-\d\d-\d\d.*|.*\s.*|Z|UTC")


@lru_cache(maxsize=4096)
def words_of(name: str) -> Words:
    """A name's words in lower case. Known words that run together, as in `totalpages`, part."""
    words: list[str] = []
    for word in map(str.lower, _WORD.findall(name)):
        parts = _RUN_TOGETHER.findall(word)
        words += parts if "".join(parts) == word else [word]
    return frozenset(words)


def as_count(value: Any) -> int | None:
    """A whole number, or None. Some APIs write 25 as 25.0, whereas 25.00 is money."""
    found = re.fullmatch(r"([0-9]{1,18})(?:\.0)?", str(value))
    return int(found[1]) if found else None


def is_set(value: Any) -> bool:
    """Whether a flag is on, in a body or in a header."""
    return bool(value) and not (isinstance(value, str) and value.lower() in _OFF)


def is_page_size(words: Words) -> bool:
    """Whether a request's parameter of this name may say how many records to send."""
    return words <= _KNOWN and bool(words & (_SIZES | _COUNTS | {"rows", "results"}))


def is_position(words: Words) -> bool:
    """Whether a request's parameter of this name counts pages or records, as `$skip` does."""
    is_page = words in PAGE_NUMBERS or words - {"index", "num", "no"} == {"page"}
    return is_page or words in OFFSETS or "offset" in words


def may_be_token(words: Words) -> bool:
    """Whether a request's parameter of this name may mark a place among the records."""
    return bool(words & (_TOKENS | {"token", "after"}))


def other_words(words: Words) -> Words:
    """The words that are not about paging. They say what a name is about instead."""
    return words - _KNOWN


def meaning_of(words: Words, value: Any, in_header: bool) -> Meaning | None:
    if words & UNRELATED:
        return None
    if {"no", "more"} <= words:
        return Meaning.NO_MORE if is_set(value) else Meaning.MORE
    if "next" in words or "more" in words:
        return _onward(words, value)
    is_digit_flag = "is" in words and value in (0, 1, "0", "1")
    is_word_flag = isinstance(value, str) and value.lower() in ("true", "false", "yes", "no")
    if isinstance(value, bool) or is_word_flag or is_digit_flag:
        return _flag(words, is_set(value))
    if (number := as_count(value)) is not None:
        return _number(words, number, in_header)
    if words == {"status"} and str(value).lower() in ("partial", "truncated", "incomplete"):
        return Meaning.INCOMPLETE
    return Meaning.NEXT if _is_token(words, value) else None


def _onward(words: Words, value: Any) -> Meaning | None:
    """The meaning of a name that has the word "next" or "more"."""
    if words & _EVENTS or ("next" not in words and words & _DOCUMENTATION):
        return None
    is_flag = "has" in words or "next" not in words or value is True
    if not is_set(value) or value in (-1, "-1") or str(value).lower().startswith("no_more"):
        # `has_more_comments: false` does not say that the records are complete.
        if other_words(words):
            return None
        return Meaning.NO_MORE if is_flag else Meaning.NO_NEXT
    if is_flag and (not isinstance(value, str) or value.lower() in _ON):
        return Meaning.MORE
    is_about_paging = not other_words(words) or words & (PAGING | LINKS | _TOKENS | _WEAK_TOKENS)
    return Meaning.NEXT if is_about_paging or not _TIME_OR_PROSE.fullmatch(str(value)) else None


def _flag(words: Words, is_on: bool) -> Meaning | None:
    if words & _CUT_SHORT or {"limit", "reached"} <= words:
        return Meaning.INCOMPLETE if is_on else None
    if other_words(words):
        return None
    if "last" in words or {"final", "page"} <= words:
        return Meaning.NO_MORE if is_on else Meaning.MORE
    if words & _FINISHED or "all" in words:
        return None if is_on else Meaning.INCOMPLETE
    if words & {"continue", "additional", "remaining"}:
        return Meaning.MORE if is_on else Meaning.NO_MORE
    return None


def _number(words: Words, number: int, in_header: bool) -> Meaning | None:
    others = other_words(words)
    if words & _MEASURES:
        return None
    if words & _TOKENS:
        return Meaning.NEXT if number and not words & _BACKWARDS else None
    if words & {"remaining", "left"}:
        return Meaning.MORE if number and not others and "limit" not in words else None
    if "per" in words or (words & _SIZES and not words & (_COUNTS | _ESTIMATES | {"page"})):
        return None if others else Meaning.PAGE_SIZE
    if "page" in words and words & {"size", "limit", "length"}:
        return Meaning.PAGE_SIZE
    if "limit" in words or ("max" in words and words & {"count", "total"}):
        return None
    if "pages" in words or ("page" in words and words & {"total", "count", "last", "max"}):
        return Meaning.PAGE_COUNT
    return None if "page" in words else _record_count(words, in_header)


def _record_count(words: Words, in_header: bool) -> Meaning | None:
    others = other_words(words)
    if not others:
        if words & _ESTIMATES:
            return Meaning.COUNT
        if "total" in words or words & {"found", "matched", "filtered"}:
            return Meaning.TOTAL
        return Meaning.COUNT if words & (_COUNTS | _MATCHES | {"results", "records"}) else None
    if in_header:
        # The other word of a header is mostly its vendor's, as in X-WP-Total.
        if "total" in words:
            return Meaning.TOTAL
        return Meaning.COUNT if "count" in words and words & (_FILLER - {"x"} | PAGING) else None
    # `total_users` and `user_count` count things, whereas `total_revenue` adds something up.
    is_plural = any(map(_PLURAL.fullmatch, words))
    counts = "count" in words or (is_plural and words & (_COUNTS | _MATCHES | {"number"}))
    return Meaning.COUNT if counts else None


def _is_token(words: Words, value: Any) -> bool:
    if not is_set(value) or not isinstance(value, str | list) or words & (_BACKWARDS | _EVENTS):
        return False
    if words & _TOKENS or (words & PAGING and words & {"token", "key", "state"}):
        return True
    # `access_token`, `utc_offset` and `updated_after` are about their other word.
    if other_words(words):
        return False
    if words & {"offset", "after"}:  # As a time, it is a time zone or a filter.
        return isinstance(value, list) or not _TIME_OR_PROSE.fullmatch(value)
    return "token" in words or {"last", "key"} <= words
