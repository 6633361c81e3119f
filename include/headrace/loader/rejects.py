"""The rows that a load sets aside, kept on disk until it commits."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

import msgspec

from headrace.batch import BadRow
from headrace.errors import Refused
from headrace.options import Options

_SHOWN = 5


class Rejects:
    def __init__(self, options: Options, spool: Callable[[], Path]) -> None:
        self._options = options
        self._path = cache(spool)
        self.count = 0
        self.first: list[BadRow] = []

    def add(self, rows: list[BadRow]) -> None:
        if not rows:
            return
        self.count += len(rows)
        self.first += rows[: _SHOWN - len(self.first)]
        if isinstance(self._options.max_rejects, int) or self._options.delete_missing:
            self.check(0)
        with self._path().open("ab") as file:
            file.write(msgspec.json.Encoder().encode_lines(rows))

    def room(self, rows_read: int) -> float:
        """How many more rows may be rejected."""
        allowed = 0 if self._options.delete_missing else self._options.rejects_allowed(rows_read)
        return allowed - self.count

    def check(self, rows_read: int) -> None:
        if self.room(rows_read) >= 0:
            return
        first = self.first[0]
        if self._options.delete_missing:
            step = "With `delete_missing`, setting it aside would delete its key."
        elif limit := self._options.max_rejects:
            step = "Correct the rows, or raise the limit."
            problem = f"More rows are bad than the {limit} that `max_rejects` allows. The first:"
            raise Refused(f"{problem}\n{first}", f"{first.hint} {step}".strip())
        else:
            step = "To load the rest and set bad rows aside, set `max_rejects`."
        raise Refused(str(first), f"{first.hint or 'Correct the row.'} {step}")

    def __iter__(self) -> Iterator[BadRow]:
        if self.count:
            with self._path().open("rb") as file:
                yield from map(msgspec.json.Decoder(BadRow).decode, file)

    def notes(self) -> Iterable[str]:
        yield from (f"Rejected {row}" for row in self.first)
        if self.count > _SHOWN:
            yield f"Rejected {self.count - _SHOWN:,} more."
