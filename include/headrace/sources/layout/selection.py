"""The lines that the `lines` and `header` options choose, and how to spell another choice."""

import math
from collections.abc import Callable, Iterable
from typing import Self

from msgspec import Struct

from headrace.line_ranges import LineRanges
from headrace.options import Options


class Selection(Struct, frozen=True):
    ranges: tuple[tuple[int, float], ...] = ((1, math.inf),)  # Both ends count.
    has_start: bool = False  # The user has said on which line the table starts.
    has_end: bool = False  # The user has given its last line, and so vouches for its rows.

    @classmethod
    def of(cls, options: Options, last_filled_line: Callable[[], int]) -> Self:
        """`last_filled_line` is called only if `lines` counts from the end."""
        if options.lines is None and not isinstance(options.header, int):
            return cls()
        spelled = str(options.lines or ":").strip()
        given = LineRanges.parse(spelled)
        ranges: list[tuple[int, float]] = [
            (first, last_filled_line() + last if last and last < 0 else last or math.inf)
            for first, last in given
        ]
        if isinstance(header := options.header, int):
            ranges = [(header, header), *((max(first, header + 1), last) for first, last in ranges)]
        has_start = isinstance(header, int) or not spelled.startswith(":")
        return cls(_joined(ranges), has_start, (given[-1].last or 0) > 0)

    def __contains__(self, line: int) -> bool:
        return any(first <= line <= last for first, last in self.ranges)

    def spell(self, first: int, last: float = math.inf, without: Iterable[int] = ()) -> str:
        """The value of `lines` for the chosen lines from `first` to `last`, less some."""
        ranges = [(max(start, first), min(end, last)) for start, end in self.ranges]
        for line in without:
            ranges = [
                part
                for start, end in ranges
                for part in ((start, min(end, line - 1)), (max(start, line + 1), end))
                if part[0] <= part[1]
            ]
        return ",".join(
            str(start) if start == end else f"{start}:{'' if end == math.inf else end}"
            for start, end in _joined(ranges)
        )


def _joined(ranges: list[tuple[int, float]]) -> tuple[tuple[int, float], ...]:
    """The ranges without the empty ones, and with neighbours as one."""
    joined: list[tuple[int, float]] = []
    for first, last in ranges:
        if first > last:
            continue
        if joined and joined[-1][1] + 1 >= first:
            first = joined.pop()[0]
        joined.append((first, last))
    return tuple(joined)
