"""The settings of `for_each`, and the items that they list."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from operator import is_
from typing import Annotated, Any
from uuid import UUID

import msgspec
from msgspec import Meta

from headrace.errors import UsageError, quoted
from headrace.rest import placeholders
from headrace.rest.request import as_text, encode_exactly
from headrace.sources import Item, Items, ItemValue
from headrace.validation import Strict

START, END = "start", "end"
_MOST_WINDOWS = 100_000


class Days(Strict, frozen=True):
    """Windows of days. `start` and `end` are the first and the last day of each."""

    first: Annotated[Any, Meta(description="The first day, such as 2026-03-01.")] = msgspec.field(
        name="from"
    )
    last: Annotated[Any, Meta(description="The last day. Default: today, in UTC.")] = msgspec.field(
        name="to", default=None
    )
    step: Annotated[int, Meta(ge=1, le=100_000, description="The days in a window.")] = 1

    def __post_init__(self) -> None:
        if "{" not in f"{self.first}{self.last}":  # A template is checked once it is filled in.
            self._range()

    def _range(self) -> tuple[date, date]:
        first = _day(self.first, "from")
        last = datetime.now(UTC).date() if self.last is None else _day(self.last, "to")
        if last < first and self.last is not None:
            raise ValueError(f"`days` ends on {last}, before it begins on {first}")
        if (last - first).days >= _MOST_WINDOWS * self.step:
            raise ValueError(f"`days` makes more than {_MOST_WINDOWS:,} windows")
        return first, last

    def windows(self) -> Iterator[Item]:
        try:
            first, last = self._range()
        except ValueError as error:
            raise UsageError(f"{error}.") from None
        span = (last - first).days
        for offset in range(0, span + 1, self.step):
            ends = (offset, min(offset + self.step - 1, span))
            yield tuple(str(first + timedelta(days)) for days in ends)


class ForEach(Strict, frozen=True):
    """Make the request once for each item. An item's names fill `{placeholders}`."""

    query: Annotated[
        Annotated[str, Meta(min_length=1)] | None,
        Meta(description="A SELECT on the target's database, whose rows are the items."),
    ] = None
    values: Annotated[
        Annotated[list[dict[str, Any]], Meta(min_length=1)] | None,
        Meta(description="The items, as mappings that all have the same names."),
    ] = None
    days: Days | None = None

    def __post_init__(self) -> None:
        if [self.query, self.values, self.days].count(None) != 2:
            raise ValueError("`for_each` needs exactly one of `query`, `values` and `days`")
        if self.values and any(item.keys() != self.values[0].keys() for item in self.values):
            raise ValueError("Each item in `values` needs the same names")

    @property
    def names(self) -> tuple[str, ...] | None:
        """None for a query, whose names only the database knows."""
        if self.values:
            return tuple(self.values[0])
        return (START, END) if self.days else None

    def items(self, queried: Items | None) -> Items:
        """Each item once, in the order given."""
        if self.days:
            return Items((START, END), list(self.days.windows()))
        if self.values:
            names = tuple(self.values[0])
            queried = Items(names, [tuple(item[name] for name in names) for item in self.values])
        if queried is None:
            raise UsageError("`query` in `for_each` needs a load, on whose database it runs.")
        names = queried.names
        _check_names(names)
        return Items(names, list(_each_once(names, queried.rows)))


def _each_once(names: tuple[str, ...], rows: list[Item]) -> Iterator[Item]:
    """Items are the same if their requests are: 1 and "1" are, but 1.1 and 1.10 are not.

    There may be very many, so a row that is plain already is not copied.
    """
    seen: set[bytes] = set()
    for row in rows:
        item = tuple(map(_plain, names, row))
        texts = encode_exactly([None if value is None else as_text(value) for value in item])
        if texts not in seen:
            seen.add(texts)
            yield row if all(map(is_, item, row)) else item


def _day(value: object, setting: str) -> date:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError(
            f"`{setting}` in `days` must be a day such as 2026-03-01, not {quoted(str(value))}"
        ) from None


def _check_names(names: tuple[str, ...]) -> None:
    for name in names:
        if not placeholders.NAME.fullmatch(name) or name == placeholders.CURSOR:
            problem = f"`for_each` cannot use {quoted(name)} as a name."
        elif names.count(name) > 1:
            problem = f"`for_each` has the name {quoted(name)} twice."
        else:
            continue
        raise UsageError(problem, "Give it another, of letters, digits and underscores.")


def _plain(name: str, value: object) -> ItemValue:
    """The value as text, a number or a boolean, spelled alike in every run."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | Decimal):
        number = Decimal(str(value))
        return Decimal(f"{number:f}") if number.is_finite() else str(number)
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).isoformat()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    raise UsageError(
        f"{quoted(name)} in `for_each` is not text, a number, a boolean, a date or a timestamp.",
        "Give it as text.",
    )
