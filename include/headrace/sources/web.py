"""Download a file over HTTP."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

import requests
import urllib3

from headrace.errors import Refused, Unavailable

_TIMEOUTS = (15, 120)


@contextmanager
def download(url: str, name: str, session: requests.Session | None = None) -> Iterator[IO[bytes]]:
    """Errors speak of `name` alone, since the URL may hold a secret."""
    try:
        with (session or requests).get(url, stream=True, timeout=_TIMEOUTS) as response:
            if response.status_code != 200:
                passing = response.status_code in (408, 429) or response.status_code >= 500
                problem = f"{name} answered with status {response.status_code}."
                raise Unavailable(problem) if passing else Refused(problem, "Check the address.")
            response.raw.decode_content = True
            yield cast(IO[bytes], response.raw)
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise Unavailable(f"Could not download {name}: {type(error).__name__}.") from None
