"""Requests as values, before any credentials are added."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any, Self
from urllib.parse import parse_qsl, quote, unquote_plus, urlencode, urlsplit

import msgspec
from msgspec import Raw

from headrace import dotted_paths
from headrace.errors import UsageError
from headrace.exact_numbers import exact_number

decode_exactly = msgspec.json.Decoder(float_hook=Decimal).decode
to_python = msgspec.json.Decoder(float_hook=exact_number).decode
encode_exactly = msgspec.json.Encoder(decimal_format="number").encode


@dataclass(frozen=True, repr=False)
class ApiRequest:
    url: str
    method: str = "GET"
    body: bytes | None = None
    # Values in it that no message may show, besides the client's own secrets.
    hidden: tuple[str, ...] = ()

    def with_param(self, param: str, value: Any) -> Self:
        """Set a query parameter, or a `body:` path."""
        if not param.startswith("body:"):
            return replace(self, url=with_query(self.url, {param: value}))
        body = decode_exactly(self.body or b"{}")
        path = param.removeprefix("body:")
        if value is None and dotted_paths.find(Raw(self.body or b"{}"), path) is None:
            return self
        try:
            dotted_paths.put(body, path, value)
        except LookupError as error:
            raise UsageError(
                f'`param` leads through "{error.args[0]}", which is no object or item in `body`.'
            ) from None
        return replace(self, body=encode_exactly(body))

    @cached_property
    def at_position(self) -> Callable[[str, int], Self]:
        """As `with_param`. The next few pages' requests are asked for again after every page."""
        return lru_cache(maxsize=64)(self.with_param)

    def parameters(self) -> Iterator[tuple[str, str]]:
        """The name and text of each query parameter, and of each plain value in the body."""
        yield from parse_qsl(urlsplit(self.url).query)
        objects = [decode_exactly(self.body or b"{}")]
        while objects:
            for name, value in dotted_paths.members(objects.pop()).items():
                if isinstance(value, dict):
                    objects.append(value)
                elif not isinstance(value, list):
                    yield name, as_text(value)


def as_text(value: Any) -> str:
    """A value as it is spelled in a query."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal) and abs(value.adjusted()) < 100:
        return f"{value:f}"  # Not 1E-7, which few APIs read.
    return encode_exactly(value).decode() if isinstance(value, bool | dict | list) else str(value)


def query_parts(url: str) -> list[tuple[str, str]]:
    """Each parameter's name and its `name=value` as written, so that signed links stay valid."""
    parts = filter(None, urlsplit(url).query.split("&"))
    return [(unquote_plus(part.partition("=")[0]), part) for part in parts]


def with_parts(url: str, parts: list[str]) -> str:
    return urlsplit(url)._replace(query="&".join(parts), fragment="").geturl()


def with_query(url: str, params: Mapping[str, Any]) -> str:
    parts = [part for name, part in query_parts(url) if name not in params]
    for name, value in params.items():
        values = value if isinstance(value, list | tuple) else [value]
        parts += [urlencode({name: as_text(v)}, quote_via=quote) for v in values if v is not None]
    return with_parts(url, parts)


def with_missing_params(url: str, original: str) -> str:
    """The address with those of the original's parameters that it lacks."""
    own = query_parts(url)
    names = {name for name, _ in own}
    missing = [(name, part) for name, part in query_parts(original) if name not in names]
    return with_parts(url, [part for _, part in own + missing])


def join(base: str, path: str) -> str:
    """Put a path under a base address, keeping the base's own path and query."""
    if not path or path.startswith(("http://", "https://")):
        return path or base
    prefix, _, _ = base.partition("?")
    return with_missing_params(f"{prefix.rstrip('/')}/{path.lstrip('/')}", base)


def origin(url: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url)
    # urllib3 ends the host at a backslash and urlsplit does not, so such an address matches none.
    host = None if "\\" in parts.netloc else parts.hostname
    return parts.scheme, host, parts.port or {"http": 80, "https": 443}.get(parts.scheme)
