"""Keep credentials out of everything that is shown, logged or recorded."""

import json
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, quote_plus, unquote_plus

from headrace.rest.request import query_parts

_NAME = r"(?:key|token|secret|password|passwd|pwd|sig|signature|appid|auth|credentials?|cookie)"
_SECRET_NAME = re.compile(rf"{_NAME}$|authorization", re.IGNORECASE)
_IN_QUERY = re.compile(rf"({_NAME}=)[^&\s\"']+", re.IGNORECASE)
_IN_ADDRESS = re.compile(r"(?<=://)[^/\s]+@")
_SHORTEST = 4  # Masking every "1" or "on" would garble messages and protect nothing.


class Secrets:
    def __init__(self) -> None:
        self._spellings: list[str] = []

    def add(self, secret: str) -> None:
        if len(secret) < _SHORTEST or secret in self._spellings:
            return
        escaped = json.dumps(secret)[1:-1]
        urls = {quote(secret), quote(secret, safe=""), quote_plus(secret)}
        spellings = {*self._spellings, *urls, secret, escaped, escaped.replace("/", r"\/")}
        self._spellings = sorted(spellings, key=len, reverse=True)

    def add_named(self, values: Mapping[str, Any]) -> None:
        """Add the values whose names mark them as secret, without a prefix such as `Bearer`."""
        for name, value in values.items():
            if isinstance(value, dict):
                self.add_named(value)
            elif _SECRET_NAME.search(str(name)):
                self.add(str(value).rpartition(" ")[2])

    def add_query(self, url: str) -> None:
        for name, part in query_parts(url):
            self.add_named({name: unquote_plus(part.partition("=")[2])})

    def found_in(self, text: str) -> bool:
        return any(secret in text or secret in unquote_plus(text) for secret in self._spellings)

    def mask(self, text: str) -> str:
        for secret in self._spellings:
            text = text.replace(secret, "***")
        return _IN_ADDRESS.sub("", _IN_QUERY.sub(r"\1***", text))

    @contextmanager
    def masking_logs(self) -> Iterator[None]:
        """urllib3 logs whole addresses, and an API key may be part of one."""

        def mask(record: logging.LogRecord) -> bool:
            record.msg, record.args = self.mask(record.getMessage()), None
            return True

        loggers = [
            logging.getLogger(f"urllib3.{name}") for name in ("connection", "connectionpool")
        ]
        for logger in loggers:
            logger.addFilter(mask)
        try:
            yield
        finally:
            for logger in loggers:
                logger.removeFilter(mask)
