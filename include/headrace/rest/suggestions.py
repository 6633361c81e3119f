"""The paging settings that a response suggests, from the signs of more that it shows.

A refusal prints the likeliest, and `headrace probe` tries one after another. A wrong `param` cannot
lose records: the API ignores it, and the page that repeats fails the load.
"""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from headrace import dotted_paths
from headrace.rest.envelope import Fact
from headrace.rest.page import Page
from headrace.rest.signs import LINK_HEADER
from headrace.rest.vocabulary import LINKS, OFFSETS, PAGE_NUMBERS, Meaning, as_count

_ADDRESS = re.compile(r"https?://|[/?]|[\w./()'-]+\?\S")
_ITEM_OF_LINK_LIST = re.compile(r"\.\d+\.[^.]+$")

# What APIs call their parameters where a response does not say, the most usual first.
_TOKEN_PARAMS = ("cursor", "after", "start_cursor", "pagination_token", "page_token", "pageToken")
_POSITION_PARAMS = (
    ("page", "page"),
    ("offset", "offset"),
    ("offset", "skip"),
    ("offset", "start"),
    ("cursor", "starting_after"),
    ("offset", "from"),
    ("page", "pageNumber"),
    ("page", "page[number]"),
    ("cursor", "after"),
    ("offset", "resultOffset"),
)


class Suggestion(NamedTuple):
    """A value for `pagination`, and the fact that suggests it. A mere guess has none."""

    settings: dict[str, Any]
    sign: Fact | None = None


def suggest_pagination(page: Page) -> dict[str, Any]:
    return suggestions(page)[0].settings


def suggestions(page: Page) -> list[Suggestion]:
    """Each way in which the API may page, the likeliest first."""
    flags = [
        fact for fact in page.signs.of(Meaning.MORE) if not fact.words & {"last", "final", "no"}
    ]
    found: dict[str, Suggestion] = {}
    for settings, sign in (*_by_link(page), *_by_token(page), *_by_position(page, flags)):
        if "param" in settings:
            if page.request.body:
                settings["param"] = f"body:{settings['param']}"
            if flags:
                settings["more"] = flags[0].place
        found.setdefault(repr(settings), Suggestion(settings, sign))
    return list(found.values())


def _is_link(fact: Fact) -> bool:
    return isinstance(fact.value, str) and bool(fact.words & LINKS or _ADDRESS.match(fact.value))


def _by_link(page: Page) -> Iterator[Suggestion]:
    for fact in page.signs.of(Meaning.NEXT):
        if fact.place == LINK_HEADER:
            yield Suggestion({"type": "link_header"}, fact)
        elif _is_link(fact):
            # In a list of links, the next one stands at another index on other pages.
            path = _ITEM_OF_LINK_LIST.sub("", fact.place) if fact.is_in_link_list else fact.place
            yield Suggestion({"type": "next_url", "path": path}, fact)


def _by_token(page: Page) -> Iterator[Suggestion]:
    tokens = [
        fact
        for fact in page.signs.of(Meaning.NEXT)
        if fact.place != LINK_HEADER and not _is_plainly_a_link(fact)
    ]
    if not tokens:
        return
    token = max(tokens, key=lambda fact: "next" in fact.words)
    if as_count(token.value) is not None and token.words & {"page", "offset"}:
        kind = "offset" if "offset" in token.words else "page"
        yield Suggestion({"type": kind, "param": _names_to_send(page, token)[0]}, token)
    for param in (*_names_to_send(page, token), *_TOKEN_PARAMS):
        yield Suggestion({"type": "cursor", "param": param, "path": token.place}, token)


def _is_plainly_a_link(fact: Fact) -> bool:
    """A token in base 64 may begin with a slash too."""
    return _is_link(fact) and bool(fact.words & LINKS or re.search(r"\?|://", fact.value))


def _by_position(page: Page, flags: list[Fact]) -> Iterator[Suggestion]:
    facts = page.signs.facts
    numbers = [fact for fact in facts if as_count(fact.value) is not None]
    for fact in numbers:
        if fact.words in OFFSETS:
            yield Suggestion({"type": "offset", "param": _last_name(fact)}, fact)
    for fact in numbers:
        if fact.words in PAGE_NUMBERS:
            param = _last_name(fact) if "number" in fact.words else "page"
            yield Suggestion({"type": "page", "param": param}, fact)
    if page.open_range:
        yield Suggestion({"type": "offset", "param": "offset"})
    if any("odata" in fact.words for fact in facts):
        yield Suggestion({"type": "offset", "param": "$skip"})
    has_ids = bool(page.records and dotted_paths.find(page.records[-1], "id"))
    has_numbers = any("page" in fact.words for fact in facts) or page.total is not None
    if flags and has_ids and not has_numbers:
        yield Suggestion({"type": "cursor", "param": "starting_after", "field": "id"}, flags[0])
    for kind, param in _POSITION_PARAMS:
        if kind != "cursor":
            yield Suggestion({"type": kind, "param": param})
        elif has_ids:
            yield Suggestion({"type": kind, "param": param, "field": "id"})


def _last_name(fact: Fact) -> str:
    return re.sub(r"^header:(x-)?", "", fact.place, flags=re.IGNORECASE).rpartition(".")[2]


def _names_to_send(page: Page, token: Fact) -> list[str]:
    """APIs mostly take `nextPageToken` back as `pageToken`, and `next_cursor` as `cursor`."""
    if token.words == {"end", "cursor"} and page.request.body:
        return ["variables.after"]  # This is how GraphQL pages.
    name = _last_name(token)
    short = re.sub(r"^next[_-]?", "", name, flags=re.IGNORECASE) or "cursor"
    if token.in_header:
        words = short.lower().split("-")
        return ["_".join(words), words[0] + "".join(map(str.title, words[1:])), words[0]]
    short = short[0].lower() + short[1:]
    return [name, short] if token.words == {"next", "token"} else [short, name]


def as_yaml(value: Any) -> str:
    """A value on one line, with quotes around what YAML would not read as plain text."""
    if isinstance(value, dict):
        pairs = (f"{as_yaml(name)}: {as_yaml(inner)}" for name, inner in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_yaml, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    is_word = re.fullmatch(r"[A-Za-z_][\w.-]*", value, re.ASCII)
    if is_word and value.lower() not in ("true", "false", "null", "yes", "no", "on", "off"):
        return value
    import yaml  # Only a refusal or a probe gets here, and the import is slow.

    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=math.inf).strip()
