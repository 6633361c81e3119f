"""Say how a long load is getting on."""

import logging
import time
from collections.abc import Callable

Progress = Callable[[int, float | None], None]  # Rows so far, and the share of the source read.

_SECONDS_BETWEEN_LINES = 5


def log_lines(table: str) -> Progress:
    due = time.monotonic() + _SECONDS_BETWEEN_LINES

    def progress(rows: int, fraction: float | None) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            share = "" if fraction is None else f" ({fraction:.0%})"
            logging.getLogger("headrace").info("%s: %s rows read%s", table, f"{rows:,}", share)

    return progress
