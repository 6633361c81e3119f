"""What every reader yields: columns of cells whose rows know where they came from."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

import pyarrow as pa

from headrace.arrays import Mask, Numbers
from headrace.errors import Refused, quoted

if TYPE_CHECKING:
    from headrace.sources.json_columns import UniformElements

MAX_COLUMNS = 1600

# Who spelled the cells, which decides how numbers and dates may be read: a person's file by its
# separator, JSON strings, strings that are declared to be text, or a program.
Dialect = Literal["comma", "semicolon", "other", "json", "text", "literal"]


class Header(NamedTuple):
    """A source column: a CSV header, or the keys that lead to a nested JSON value."""

    path: tuple[str, ...]
    repeat: int = 0
    unnamed: bool = False
    flattens: bool = False  # Objects under this JSON key go to columns of their own.
    added: bool = False  # It comes from the `add` option, and not from the source.

    @property
    def text(self) -> str:
        return "_".join(self.path)


class Place(NamedTuple):
    """Where a row is, and how it was spelled. `header` is None when the record is JSON."""

    source: str
    line: int
    record: str = ""
    header: str | None = None
    unit: str = "line"

    def __str__(self) -> str:
        return f"{self.source}, {self.unit} {self.line}"

    def without_record(self) -> "Place":
        return self._replace(record="", header=None)


class BadRow(NamedTuple):
    place: Place
    reason: str
    column: str | None = None
    hint: str = ""
    # False when the row shows that the file is misread, so that `max_rejects` is the wrong advice.
    skippable: bool = True

    def __str__(self) -> str:
        column = f", column {quoted(self.column)}" if self.column else ""
        return f"{self.place}{column}: {self.reason}."


class RowOrigins(NamedTuple):
    """Where all the rows of a batch come from, without the cost of a `Place` for each."""

    sources: list[str]
    sizes: list[int]  # How many consecutive rows each source has.
    lines: Callable[[], Numbers]


@dataclass
class Column:
    values: pa.Array
    dialect: Dialect
    literal: Mask | None = None  # The cells that a program spelled, when only some are.
    declared: str | None = None  # The Postgres type, when the source has types of its own.
    json: Callable[[], pa.Array] | None = None  # The values as JSON, for a JSON column.
    other_spellings: tuple[Header, ...] = ()  # The other JSON keys whose values it holds.
    elements: "UniformElements | None" = None  # Its arrays, if the reader has taken them apart.


@dataclass
class Batch:
    layout: Hashable  # Batches with one layout have the same headers, or later ones have more.
    headers: tuple[Header, ...]
    columns: list[Column]
    size: int
    locate: Callable[[int], Place]
    bad: list[BadRow] = field(default_factory=list)
    skipped: int = 0
    notes: list[str] = field(default_factory=list)
    titles: Sequence[Sequence[str]] = ()  # The rows above the header, in a sheet's first batch.
    fraction: float | None = None
    source: str = "The source"
    origins: Callable[[], RowOrigins] | None = None  # None for rows that are not from a file.
    separator: str = ""  # What stands between the cells, if the rows are CSV with several columns.
    from_records: bool = False  # The rows are JSON records, each with only the keys that it names.
    # The rows, by their number, in which a step could not read a cell. They are still in `columns`.
    unreadable: dict[int, BadRow] = field(default_factory=dict)


def flat_headers(names: Iterable[str]) -> tuple[Header, ...]:
    headers = []
    seen: Counter[str] = Counter()
    for position, name in enumerate(names, 1):
        if name.strip():
            headers.append(Header((name,), seen[name]))
            seen[name] += 1
        else:
            headers.append(Header((f"column_{position}",), unnamed=True))
    return tuple(headers)


def check_width(columns: int, source: str) -> None:
    if columns > MAX_COLUMNS:
        raise Refused(
            f"{source} has more than {MAX_COLUMNS:,} columns, which is the limit in Postgres.",
            "Split it, or keep a JSON object whole by giving it the type jsonb in `types`.",
        )
