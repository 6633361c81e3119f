"""Requests as values, before any credentials are added."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Any
from urllib.parse import quote, unquote_plus, urlencode, urlsplit

import msgspec

from headrace.errors import UsageError

decode_exactly = msgspec.json.Decoder(float_hook=Decimal).decode
encode_exactly = msgspec.json.Encoder(decimal_format="number").encode


@dataclass(frozen=True, repr=False)
class Request:
    url: str
    method: str = "GET"
    body: bytes | None = None

    def with_param(self, param: str, value: Any) -> "Request":
        """Set a query parameter, or a `body:` path."""
        if not param.startswith("body:"):
            return replace(self, url=with_query(self.url, {param: value}))
        *parents, name = param.removeprefix("body:").split(".")
        body = node = decode_exactly(self.body or b"{}")
        for parent in parents:
            node = node.setdefault(parent, {})
            if not isinstance(node, dict):
                raise UsageError(f'`param` leads through "{parent}", which is no object in `body`.')
        node[name] = value
        return replace(self, body=encode_exactly(body))


def as_text(value: Any) -> str:
    """A value as it is spelled in a query."""
    if isinstance(value, date):
        return value.isoformat()
    return encode_exactly(value).decode() if isinstance(value, bool | dict | list) else str(value)


def query_parts(url: str) -> list[tuple[str, str]]:
    """Each parameter's name, beside its `name=value` as written: signed links must not change."""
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
