"""Count what has arrived, and judge whether that is everything."""

from headrace import dotted_paths
from headrace.errors import Refused, Unavailable, quoted
from headrace.rest.envelope import Fact
from headrace.rest.page import Page
from headrace.rest.request import as_text
from headrace.rest.suggestions import as_yaml, suggest_pagination
from headrace.rest.vocabulary import Meaning, as_count, meaning_of, words_of

NO_TOTAL = "If that number does not count records, set `total` to null."
_PROBE = "`headrace probe` tries the settings against the API."
JUST_THIS_PAGE = "If this one page is all you want, set `pagination: {type: first_page}`."


class PageTally:
    """The counts of one pass over a resource, from its first page on."""

    def __init__(self, first: Page) -> None:
        place = first.resource.total
        if place not in ("auto", None) and first.total is None and first.records:
            raise first.refusal(f"has no count at {quoted(str(place))}", "Check `total`.")
        _check_is_first(first)
        self.pages = 0
        self.received = 0
        self._kept = 0
        self._first_size = len(first.records)
        self._promised = first.total
        self._plain_count = first.signs.plain_count if place == "auto" else None
        self._total_in_records = _total_in_records(first) if place == "auto" else []
        self._last = first
        self._page_count: int | None = None
        self._first_is_all = False

    def add(self, page: Page, kept: int, page_count: int | None) -> None:
        """Count a page, of whose records `kept` were no repeats."""
        self.pages += 1
        self.received += len(page.records)
        self._kept += kept
        self._last, self._page_count = page, page_count
        if self.pages == 1:
            self._first_is_all = self.is_complete

    @property
    def may_hide_a_deletion(self) -> bool:
        """Even a steady total does not rule one out, since a new record may make up the number."""
        return self.pages > 1 and not (self._first_is_all and self.received == self._first_size)

    @property
    def is_complete(self) -> bool:
        """Whether the pages so far show that no other follows."""
        page = self._last
        if page.signs.of(Meaning.MORE) or (page.total or 0) > self.received:
            return False
        has_all = page.total in (self.received, self._kept)
        if has_all or self.pages == self._page_count or page.signs.says_last:
            return True
        if self._larger_counts():
            return False
        if self.pages > 1:
            return len(page.records) < self._first_size
        return bool(page.signs.page_sizes) and not page.looks_full

    @property
    def promises_more(self) -> bool:
        """Whether a flag or a count says that records are still to come."""
        return bool(self._last.signs.of(Meaning.MORE) or self._larger_counts())

    @property
    def may_count_one_page(self) -> bool:
        """Whether the one sign of completeness is a total, which may be that of a full page."""
        page = self._last
        has_other_sign = self.pages > 1 or self._page_count or page.signs.says_last
        return page.looks_full and not has_other_sign

    def signs_of_more(self) -> list[Fact]:
        """For a first page, which the settings take for the only one."""
        signs = self._last.signs
        return [*signs.ways_on(), *self._larger_counts(), *signs.links_to_other_last_page()]

    def _larger_counts(self) -> list[Fact]:
        page = self._last
        counts = page.signs.larger_counts(self.received) if page.resource.total == "auto" else []
        counts += [fact for fact in self._total_in_records if fact.value > self.received]
        return counts + page.signs.further_pages(self.pages)

    def check_is_last(self, page: Page, place: str | None) -> None:
        """For a page that has nothing at `place`, where the settings look for the way on."""
        # A misspelt place looks like a last page, so it counts only once it has been seen.
        if self.pages == 1 and not (place and page.has(place)):
            signs = [
                sign for sign in self.signs_of_more() if not page.signs.only_marks_the_end(sign)
            ]
        elif place and place == getattr(page.resource.pagination, "more", None):
            signs = []
        else:
            signs = page.signs.of(Meaning.MORE, Meaning.INCOMPLETE)
            # A path that picks a link by its index misses it once the list has changed.
            signs += [fact for fact in page.signs.of(Meaning.NEXT) if fact.is_in_link_list]
        if signs:
            raise Refused(
                f"{page.name} may not be the last page, {_evidence(page, signs[0])}.",
                f"Check `pagination`. The response suggests {_suggested_settings(page)}. "
                "If another place marks the last page, name it as `more`."
                + _if_counts_hint(page, signs),
            )

    def check_nothing_is_missing(self) -> None:
        promised = self._promised
        # Once more than a page has come, a larger `count` cannot be the size of a page.
        if promised is None and self.received > self._first_size:
            promised = self._plain_count
        if promised is not None and self._kept < promised:
            raise Unavailable(
                f"The API declared {promised:,} records, but only {self._kept:,} "
                f"had arrived after {self._last.name}.",
                "If the data changed meanwhile, try again. Otherwise check `pagination`. "
                + NO_TOTAL,
            )


def is_only_page(page: Page) -> bool:
    """Whether a first page shows that no other follows."""
    tally = PageTally(page)
    tally.add(page, len(page.records), page.signs.number(Meaning.PAGE_COUNT))
    return tally.is_complete and not tally.may_count_one_page


def check_only_page(page: Page) -> Refused | None:
    """Without `pagination`, refuse a response that may have further pages.

    A full page that shows no such sign is as likely to be everything. The refusal for that is
    returned, for a load to raise if it would delete rows on the strength of this page.
    """
    tally, count = PageTally(page), len(page.records)
    tally.add(page, count, page.signs.number(Meaning.PAGE_COUNT))
    signs = tally.signs_of_more()
    if not signs and not tally.is_complete and page.signs.plain_count != count:
        signs = page.signs.filled_size(count)
    if signs:
        evidence = _evidence(page, signs[0])
    elif (page.total or 0) > count:
        evidence = f"since it has {count:,} of {page.total:,} records"
    elif page.response.status == 206 and page.total != count:
        evidence = "since its status is 206 (Partial Content)"
    elif page.looks_full and not tally.is_complete:
        return Refused(
            f"{page.name} answered with {count:,} records, which looks like one full page of "
            "several, and the table would shrink.",
            f"Set `pagination` as the API's documentation says. {JUST_THIS_PAGE}",
        )
    else:
        return None
    raise Refused(
        f"{page.name} may have more pages, {evidence}.",
        f"Set `pagination`. The response suggests {_suggested_settings(page)}. {JUST_THIS_PAGE}"
        f"{_if_counts_hint(page, signs)} {_PROBE}",
    )


def _check_is_first(page: Page) -> None:
    """A `start` of 1 is meant as the beginning, whereas a larger one skips on purpose."""
    if getattr(page.resource.pagination, "start", None) != 1:
        return
    for sign in page.signs.earlier_pages():
        raise Refused(
            f"{page.name} is not the first page, {_evidence(page, sign)}.",
            "The API counts from 0, so set `start` in `pagination` to 0.",
        )


def _total_in_records(page: Page) -> list[Fact]:
    """An API that wraps a SQL query may give the count of all rows as a column of each."""
    facts = []
    for key in page.first_record if len(page.records) > 2 else ():
        words = words_of(key)
        if "total" in words and words & {"count", "rows", "records", "results"}:
            values = dotted_paths.find_in_each(page.records, key, page.content.as_array)
            count = as_count(values[0])
            is_total = meaning_of(words, count, in_header=False) is Meaning.TOTAL
            if is_total and values.count(values[0]) == len(values):
                facts.append(Fact(key, words, count))
    return facts


def _if_counts_hint(page: Page, signs: list[Fact]) -> str:
    counts = page.signs.of(Meaning.TOTAL, Meaning.COUNT) + _total_in_records(page)
    return f" {NO_TOTAL}" if signs and all(sign in counts for sign in signs) else ""


def _evidence(page: Page, sign: Fact) -> str:
    """A token is not shown, since it may be as good as a login."""
    is_token = sign in page.signs.of(Meaning.NEXT)
    value = "set" if is_token else page.excerpt(as_text(sign.value).encode()).strip('"')
    count = len((page.hidden_list or page.content).records)
    return f"since it has {count:,} records and its {quoted(sign.place)} is {value}"


def _suggested_settings(page: Page) -> str:
    settings = f"`pagination: {as_yaml(suggest_pagination(page))}`"
    if page.hidden_list:
        return f"`records: {as_yaml('.'.join(page.hidden_list.keys))}` and {settings}"
    return settings
