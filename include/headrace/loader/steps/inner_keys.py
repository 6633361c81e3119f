"""Follow an option's name into JSON values that are stored whole, such as arrays."""

import re
from collections.abc import Iterable
from functools import lru_cache

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw

from headrace.batch import Column, Header
from headrace.dotted_paths import first_byte
from headrace.schema import names

# By the cleaned rest of each name, the last key of each such name that has a dot. Text is taken for
# JSON only if a dot says so, since `user_id` need not be a part of `user`.
Paths = dict[str, list[str]]

_CONTAINER = msgspec.json.Decoder(dict[str, Raw] | list[Raw] | str)
_OPENS_LIKE_JSON = re.compile(r"""\s*(\[\s*"|(\[.*?)?\{\s*(\\*["']|[\w.-]+\s*[:=]))""", re.DOTALL)
_QUOTED_KEY = re.compile(r"""["']([^"'\\]+)\\*["']\s*:""")
cleaned = lru_cache(maxsize=4096)(names.snake)


class DamagedJson(Exception):
    """A value looks like JSON but cannot be parsed, so nobody can tell where its keys end."""


class LeadsIntoArray(Exception):
    """A path meets an array before its end, and so names no single value."""


def paths_of(option_names: Iterable[str]) -> Paths:
    paths: Paths = {}
    for name in option_names:
        _, dot, last = name.rpartition(".")
        paths.setdefault(cleaned(name), []).extend([last] if dot else [])
    return paths


def paths_in_elements(rests: Iterable[str]) -> Paths:
    """For what option names have after an array's path, which a dot has always preceded."""
    return paths_of(f".{rest}" for rest in rests)


def keys_at(paths: Paths, keys: Iterable[str]) -> list[str]:
    """Those of an object's keys at which one of the paths ends."""
    alike = [key for key in keys if cleaned(key) in paths]

    def is_meant(key: str) -> bool:
        spellings = {each: each for each in alike if cleaned(each) == cleaned(key)}
        written = paths[cleaned(key)] or [cleaned(key)]
        return any(key in names.meant_by(name, spellings) for name in written)

    return list(filter(is_meant, alike))


def paths_into(option_names: Iterable[str], header: Header, column: Column) -> Paths:
    if not pa.types.is_string(column.values.type):
        return {}
    paths = below(paths_of(option_names), header.text)
    return paths if column.declared else dotted(paths)


def may_hold_objects(column: Column) -> bool:
    return bool(pc.any(pc.match_substring_regex(column.values, r'\{\s*"')).as_py())


def below(paths: Paths, key: str) -> Paths:
    prefix = f"{cleaned(key)}_"
    return {p.removeprefix(prefix): last for p, last in paths.items() if p.startswith(prefix)}


def dotted(paths: Paths) -> Paths:
    return {path: last_keys for path, last_keys in paths.items() if last_keys}


def parsed(value: Raw, paths: Paths) -> dict[str, Raw] | list[Raw] | str | None:
    """The outer level of an object, an array or a string. Anything else gives None."""
    try:
        return _CONTAINER.decode(value)  # type: ignore[no-any-return]
    except msgspec.DecodeError:
        if (meant := dotted(paths)) and _looks_like_json(bytes(value).decode(), meant):
            raise DamagedJson from None
        return None


def _looks_like_json(text: str, paths: Paths) -> bool:
    """JSON that has lost its start still shows by the keys that the paths lead through."""
    keys = _QUOTED_KEY.findall(text)
    return bool(_OPENS_LIKE_JSON.match(text)) or any(
        cleaned(key) in paths or below(paths, key) for key in keys
    )


def value_at(value: Raw, paths: Paths) -> Raw | None:
    """What an object has at one of the paths."""
    members = parsed(value, paths)
    if isinstance(members, list):
        raise LeadsIntoArray
    if isinstance(members, str):
        return value_at(Raw(members), dotted(paths))
    ends = keys_at(paths, members or ())
    for key, member in (members or {}).items():
        if key in ends:
            return member
        if (rest := below(paths, key)) and (found := value_at(member, rest)):
            return found
    return None


def as_text(value: Raw | None) -> str | None:
    """A JSON value as its own column would hold it."""
    if value is None or first_byte(value) == b"n":
        return None
    is_string = first_byte(value) == b'"'
    return msgspec.json.decode(value, type=str) if is_string else bytes(value).decode()
