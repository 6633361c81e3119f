"""Weigh what one response says about further pages."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from headrace.rest import vocabulary
from headrace.rest.envelope import Fact
from headrace.rest.request import ApiRequest, as_text
from headrace.rest.vocabulary import Meaning, Words, as_count, other_words, words_of

LINK_HEADER = "header:Link"
_COUNTS = (Meaning.TOTAL, Meaning.COUNT, Meaning.PAGE_COUNT)
_POSITIONS = (*vocabulary.OFFSETS, *vocabulary.PAGE_NUMBERS)
_ONLY_OF_RESULTS = frozenset({"truncated", "transfer", "results", "records", "rows"})


class PagingSigns:
    """The facts of a response by their meaning.

    `records_name` is the key that holds the records, and `record_keys` are the keys of one.
    """

    def __init__(
        self,
        facts: Iterable[Fact],
        request: ApiRequest,
        records_name: str,
        record_keys: Collection[str],
    ) -> None:
        self.facts = list(facts)
        self._sent = [(words_of(name), text) for name, text in request.parameters()]
        self._record_keys = record_keys
        self._by_meaning: dict[Meaning | None, list[Fact]] = defaultdict(list)
        # Beside `rates` or `queries`, that word is no reason to overlook `total_rates`.
        own_words = other_words(words_of(f"{records_name} {records_name.removesuffix('s')}"))
        for fact in self.facts:
            self._by_meaning[self._meaning_of(fact, own_words)].append(fact)

    def _meaning_of(self, fact: Fact, own_words: Words) -> Meaning | None:
        words = fact.words if fact.in_header else fact.words - own_words
        meaning = vocabulary.meaning_of(words, fact.value, fact.in_header)
        if meaning in (Meaning.COUNT, Meaning.NEXT) and self._repeats_request(fact):
            return None
        if meaning in _COUNTS and (fact.describes_entity or self._adds_up_a_field(words)):
            return None
        if meaning in (Meaning.NO_MORE, Meaning.NO_NEXT) and fact.is_aside:
            return None
        # `summary.total`, or `invoice_total` beside `invoices`, may as well be money.
        if meaning is Meaning.TOTAL and (fact.is_aside or words != fact.words):
            return Meaning.COUNT
        return meaning

    def _repeats_request(self, fact: Fact) -> bool:
        return (fact.words, as_text(fact.value)) in self._sent

    def _adds_up_a_field(self, words: Words) -> bool:
        """`total_views` is a sum if each record has `views`."""
        subject = other_words(words)
        return bool(subject) and any(
            other_words(words_of(key)) == subject and "id" not in words_of(key)
            for key in self._record_keys
        )

    def of(self, *meanings: Meaning) -> list[Fact]:
        return [fact for meaning in meanings for fact in self._by_meaning[meaning]]

    def number(self, meaning: Meaning) -> int | None:
        """The number with that meaning. Of two totals, the one after filtering counts."""
        facts = [fact for fact in self.of(meaning) if not fact.is_aside]
        facts.sort(key=lambda fact: not fact.words & {"filtered", "matched"})
        return as_count(facts[0].value) if facts else None

    @property
    def plain_count(self) -> int | None:
        """The number called just `count`, which is the total in some APIs and not in others."""
        counts = (fact for fact in self.of(Meaning.COUNT) if fact.words - {"odata"} == {"count"})
        return next((as_count(fact.value) for fact in counts if not fact.is_aside), None)

    @property
    def sizes_asked_for(self) -> list[int]:
        asked = [text for words, text in self._sent if vocabulary.is_page_size(words)]
        return [size for size in map(as_count, asked) if size]

    @property
    def page_sizes(self) -> list[int]:
        """The page sizes that the request asked for or that the response states."""
        stated = [as_count(fact.value) for fact in self.of(Meaning.PAGE_SIZE)]
        return [*self.sizes_asked_for, *filter(None, stated)]

    def ways_on(self) -> list[Fact]:
        """The links, tokens and flags that may mean "more"."""
        onward = self.of(Meaning.NEXT)
        if self.of(Meaning.NO_MORE):
            # Many APIs send a token even on the last page, and say by a flag that it is the last.
            onward = [fact for fact in onward if fact.place == LINK_HEADER]
        return onward + self.of(Meaning.MORE, Meaning.INCOMPLETE)

    def larger_counts(self, received: int) -> list[Fact]:
        counts = self.of(Meaning.TOTAL, Meaning.COUNT)
        return [fact for fact in counts if _count(fact) > received]

    def further_pages(self, pages_read: int) -> list[Fact]:
        """Where pages count from 0, the number of the last is one less than their count."""
        last_read = 0 if self.page_numbers == {"0"} else pages_read
        return [
            fact
            for fact in self.of(Meaning.PAGE_COUNT)
            if _count(fact) > (last_read if fact.words & {"last", "max"} else pages_read)
        ]

    def links_to_other_last_page(self) -> list[Fact]:
        """A link to the last page means "more" if the link to the first is a different one."""
        links = [fact for fact in self.facts if isinstance(fact.value, str) and "?" in fact.value]
        named = [(fact.words - vocabulary.LINKS - {"page"}, fact) for fact in links]
        first = {fact.value for words, fact in named if words == {"first"}}
        last = [fact for words, fact in named if words == {"last"}]
        return [fact for fact in last if first and fact.value not in first]

    @property
    def page_numbers(self) -> set[str]:
        """The number that the page gives itself."""
        return {str(fact.value) for fact in self.facts if fact.words in vocabulary.PAGE_NUMBERS}

    def filled_size(self, count: int) -> list[Fact]:
        """The stated page size, if `count` records fill it and the page says where it lies."""
        is_placed = any(f.words in _POSITIONS and as_count(f.value) is not None for f in self.facts)
        sizes = [fact for fact in self.of(Meaning.PAGE_SIZE) if not fact.is_aside]
        return [fact for fact in sizes if is_placed and 0 < count == _count(fact)]

    def earlier_pages(self) -> list[Fact]:
        """The flags that say that this is not the first page."""
        return [
            fact
            for fact in self.facts
            if not fact.is_aside
            and (
                (fact.value is False and fact.words - {"is", "page"} == {"first"})
                or (fact.value is True and fact.words - {"has", "page"} in ({"prev"}, {"previous"}))
            )
        ]

    def only_marks_the_end(self, token: Fact) -> bool:
        """Tokens for `before` and `after` come as a pair on every page, the last one included."""
        return "after" in token.words and any(
            "before" in fact.words and fact.value for fact in self.facts
        )

    @property
    def says_last(self) -> bool:
        if self.ways_on():
            return False
        return bool(self.of(Meaning.NO_MORE, Meaning.NO_NEXT))


def without_doubtful_signs(facts: list[Fact], count: int) -> Iterator[Fact]:
    """The facts of a lone record that has a list of `count` items, less those that may be data.

    An order has a `total`, a book has `pages` and a login has a `token`. So one word is too few,
    unless a page number, offset or page size stands beside it.
    """
    meanings = [vocabulary.meaning_of(fact.words, fact.value, in_header=False) for fact in facts]
    is_page = Meaning.PAGE_SIZE in meanings or any(
        fact.words in _POSITIONS and as_count(fact.value) is not None for fact in facts
    )
    for fact, meaning in zip(facts, meanings, strict=True):
        if meaning in (None, Meaning.PAGE_SIZE):
            yield fact
            continue
        if meaning in _COUNTS:
            means_more = _count(fact) > (1 if meaning is Meaning.PAGE_COUNT else count)
            is_plain = len(fact.words) > 1 and meaning is not Meaning.COUNT
        else:
            means_more = meaning in (Meaning.NEXT, Meaning.MORE)
            is_plain = fact.words != {"token"} and not other_words(fact.words)
            # A task may be not `done` and a payment `partial`, but only a result is `truncated`.
            if meaning is Meaning.INCOMPLETE and fact.words & _ONLY_OF_RESULTS:
                means_more = is_plain = True
            is_plain |= {"last", "evaluated"} <= fact.words
        if means_more and (is_plain or is_page):
            yield fact


def _count(fact: Fact) -> int:
    return as_count(fact.value) or 0


def is_round(count: int) -> bool:
    """Whether someone might choose this as a page size: 10, 20, 25, 50, 100, 250 and so on."""
    digits = str(count).rstrip("0")
    return count >= 10 and (len(digits) == 1 or digits in ("25", "75") or count in (150, 1500))
