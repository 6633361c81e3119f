"""Find out what one batch shows about each of its columns, for the planner to record."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import pyarrow as pa

from headrace.batch import Batch, Column, Dialect
from headrace.options import Options
from headrace.schema import cells, formats, key_spellings, matching
from headrace.schema.key_spellings import KeySpellings
from headrace.schema.matching import Matches
from headrace.schema.patterns import ValuePattern

# pandas gives these to a column in which it found no value, so they say nothing about later ones.
_TYPES_OF_EMPTY_COLUMNS = ("double precision", "bigint")


class Typing(Enum):
    """Where a column's type comes from, which decides how freely its cells are read."""

    INFERRING = auto()  # From the values of this load.
    INFERRED = auto()  # From the values of earlier loads, so new ones must be as plainly typed.
    GIVEN = auto()  # From the user, who thereby says that "12" in JSON or $12 is a number.


class ProfileRequest(NamedTuple):
    """What to look for in a column."""

    typing: Typing = Typing.GIVEN
    expected: frozenset[ValuePattern] = frozenset()  # The patterns that earlier batches had.
    is_number: bool = False
    format: str | None = None  # Its entry in the `formats` option.
    track_respelling: bool = False
    track_key_spellings: bool = False


class PatternCount(NamedTuple):
    pattern: ValuePattern
    cells: int
    first_row: int = 0
    example: str = ""


@dataclass
class ColumnProfile:
    counts: list[PatternCount] = field(default_factory=list)
    respelled: bool = False  # Its type prints some cell in another way than it is written.
    currency: str | None = None  # The first that any cell has.
    key_spellings: KeySpellings = field(default_factory=KeySpellings)
    provisional_type: str | None = None  # It is declared, but yields to the first values.


def profile_batch(
    batch: Batch, requests: Sequence[ProfileRequest | None], options: Options
) -> list[ColumnProfile]:
    """Profile each column without converting it, for `Planner.record_profiles`."""
    pairs = zip(batch.columns, requests, strict=True)
    return [profile_column(column, request, options) for column, request in pairs]


def profile_column(
    column: Column, request: ProfileRequest | None, options: Options
) -> ColumnProfile:
    if request and request.format:
        column, _ = formats.read(column, request.format, options)
    if declared := declared_profile(column, request):
        return declared
    if request is None or pa.types.is_binary(column.values.type):
        return ColumnProfile()
    return match_column(column, request, options)[0]


def declared_profile(column: Column, request: ProfileRequest | None) -> ColumnProfile | None:
    """What the source's own type says, or None if the cells have to be looked at."""
    if column.declared is None:
        return None
    # Whether they fit a column that has its type already depends on the values themselves.
    has_type = request and request.typing is not Typing.INFERRING and not request.format
    if has_type and len(column.values):
        return None
    if column.declared in _TYPES_OF_EMPTY_COLUMNS and 0 < column.values.null_count == len(
        column.values
    ):
        return ColumnProfile(provisional_type=column.declared)
    pattern = ValuePattern("other", column.declared, declared=True)
    return ColumnProfile([PatternCount(pattern, len(column.values))])


def match_column(
    column: Column,
    request: ProfileRequest,
    options: Options,
    fits: Callable[[ValuePattern], bool] = lambda pattern: True,
) -> tuple[ColumnProfile, list[tuple[Matches, Dialect]]]:
    """Profile a column's cells. The matches list the rows of each pattern that `fits` refuses."""
    given = request.typing is Typing.GIVEN or column.declared is not None
    expected = frozenset(filter(fits, request.expected))
    profile, parts = ColumnProfile(), []
    for written, dialect in cells.by_dialect(column, options):
        if given and dialect in ("json", "text"):
            dialect = "comma"
        matches = matching.match(
            written,
            dialect,
            expected,
            options,
            takes_currency=given and request.is_number,
            stop_at_text=request.typing is Typing.INFERRING,
        )
        parts.append((matches, dialect))
        profile.counts += _counts(matches)
        profile.currency = profile.currency or next(iter(matches.currencies), None)
        if request.track_respelling:
            profile.respelled |= matches.are_respelled()
        if request.track_key_spellings and column.declared is None:
            profile.key_spellings.update(key_spellings.observe(matches, dialect, options))
    return profile, parts


def _counts(matches: Matches) -> list[PatternCount]:
    counts = [
        PatternCount(pattern, len(rows), int(rows[0]), matches.cells[int(rows[0])].as_py())
        for pattern, rows in matches.others.items()
    ]
    # The planner knows the expected patterns already, so any of them can stand for the rest.
    if rest := len(matches.cells) - matches.cells.null_count - sum(each.cells for each in counts):
        counts.append(PatternCount(next(iter(matches.expected)), rest))
    return counts
