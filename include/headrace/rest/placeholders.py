"""`{name}` in a request, which an item of `for_each` or the incremental cursor fills.

Only the names that exist are placeholders, since GraphQL and other query languages use braces too.
"""

import difflib
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from headrace.errors import Refused, UsageError, quoted

CURSOR = "cursor"
NAME = re.compile(r"[^\W\d]\w*")
_PLACEHOLDER = re.compile(rf"\{{({NAME.pattern})\}}")
_ID_AT_END = re.compile(r"/\{((?:\w+_)?(?i:id|uuid|number|no)|\w+(?:Id|Number))\}(?:/|\.json)?$")
# Airflow fills these in before any placeholder is looked for.
TEMPLATE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)


def names_in(setting: Any) -> set[str]:
    """Each word that stands in braces in the values of a setting."""
    texts = (TEMPLATE.sub("", text) for text in texts_in(setting))
    return {name for text in texts for name in _PLACEHOLDER.findall(text)}


def id_at_end(url: str) -> str:
    """The placeholder that ends a path such as `/orders/{id}`, or "" if it is no id."""
    found = _ID_AT_END.search(url.partition("?")[0])
    return found[1] if found else ""


def names_filling(setting: Any, is_wanted: Callable[[str], bool]) -> set[str]:
    """The names that fill a parameter or key with a wanted name, at any depth."""
    if isinstance(setting, Mapping):
        wanted = [value for key, value in setting.items() if is_wanted(str(key))]
        return names_in(wanted) | names_filling(list(setting.values()), is_wanted)
    if isinstance(setting, list | tuple):
        return {name for value in setting for name in names_filling(value, is_wanted)}
    return set()


def fill(setting: Any, values: Mapping[str, str]) -> Any:
    """A copy of `params` or `body`, which is encoded afterwards like any other."""
    if isinstance(setting, str):
        return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), setting)
    if isinstance(setting, Mapping):
        return {key: fill(value, values) for key, value in setting.items()}
    if isinstance(setting, list | tuple):
        return [fill(value, values) for value in setting]
    return setting


def fill_address(url: str, values: Mapping[str, str]) -> str:
    """The address with each value percent-encoded, so that it stays within its own part."""
    encoded = {name: quote(value, safe="") for name, value in values.items()}
    for part in url.partition("?")[0].split("/"):
        # No encoding keeps a server from reading these as another path.
        if (filled := fill(part, encoded)) != part and unquote(filled) in ("", ".", ".."):
            raise Refused(
                f"{part} would be {quoted(filled)} in the path, and so lead somewhere else.",
                "Leave that item out of `for_each`.",
            )
    return str(fill(url, encoded))


def check(url: str, filled: Any, fixed: Mapping[str, Any], known: Collection[str]) -> None:
    """Refuse the placeholders that would be sent as they stand.

    `filled` holds the settings besides the address whose values take placeholders, and `fixed`
    those that take none.
    """
    parts = urlsplit(TEMPLATE.sub("x", url))
    if names_in(parts.netloc):
        raise UsageError("A placeholder cannot stand in the host of the address.")
    query_names = [part.partition("=")[0] for part in parts.query.split("&")]
    in_keys = names_in([*query_names, *keys_in(filled)])
    for name in sorted(in_keys.intersection(known)):
        raise UsageError(f"{{{name}}} can fill a value, but not the name of a parameter or key.")
    for setting, value in fixed.items():
        for name in sorted(names_in(value).intersection(known)):
            raise UsageError(
                f"`{setting}` cannot hold {{{name}}}.",
                "Placeholders work in the path, the parameters and the body.",
            )
    unknown = names_in(parts.path)
    for text in texts_in([parts.query, filled]) if known else ():
        for name in names_in(text):
            if text == f"{{{name}}}" or difflib.get_close_matches(name, known, cutoff=0.85):
                unknown.add(name)
    for text in texts_in([parts.query, filled]):
        # Within further braces, this is GraphQL's field of that name.
        if CURSOR in names_in(text) and "{" not in _PLACEHOLDER.sub("", TEMPLATE.sub("", text)):
            unknown.add(CURSOR)
    for name in sorted(unknown.difference(known)):
        hint = "Give its values in `for_each`."
        if name == CURSOR:
            hint = "Set `incremental`, whose cursor it stands for."
        elif set(known) - {CURSOR}:
            hint = f"The names are: {', '.join(known)}."
        raise UsageError(f"Nothing fills the placeholder {{{name}}}.", hint)


def texts_in(setting: Any) -> Iterator[str]:
    """The strings among a setting's values."""
    if isinstance(setting, str):
        yield setting
    elif isinstance(setting, Mapping | list | tuple):
        for value in setting.values() if isinstance(setting, Mapping) else setting:
            yield from texts_in(value)


def keys_in(setting: Any) -> Iterator[Any]:
    if isinstance(setting, Mapping):
        yield from setting
        yield from keys_in(list(setting.values()))
    elif isinstance(setting, list | tuple):
        for value in setting:
            yield from keys_in(value)
