"""When the next request may leave: the rate limit, and waits after a failure."""

import random
import threading
import time

from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

LONGEST_WAIT = 300.0
_SECONDS = {"second": 1, "minute": 60, "hour": 3600}


class Pace:
    """Spaces requests evenly, across threads."""

    def __init__(self, rate_limit: str | None) -> None:
        count, _, unit = (rate_limit or "").partition("/")
        self._gap = _SECONDS[unit] / int(count) if rate_limit else 0.0
        self._next = float("-inf")
        self._lock = threading.Lock()

    def hold(self, seconds: float) -> None:
        """Make every thread wait, because a struggling server is so for all of them."""
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)

    def wait(self, cancelled: threading.Event) -> None:
        while True:
            with self._lock:
                now = time.monotonic()
                if (delay := self._next - now) <= 0:
                    self._next = now + self._gap
                    return
            if cancelled.wait(delay):
                return


def retry_after(header: str | None) -> float | None:
    """The seconds that a Retry-After header asks for, as a number or as a date."""
    try:
        return Retry().parse_retry_after(header) if header else None
    except (InvalidHeader, ValueError, OverflowError):
        return None


def back_off(attempt: int, status: int | None) -> float:
    """Doubles each time. After a 429, five waits outlast a limit that resets each minute."""
    first = 2.0 if status == 429 else 0.5
    return min(first * 2.0 ** (attempt - 1), 60) * random.uniform(1, 1.2)
