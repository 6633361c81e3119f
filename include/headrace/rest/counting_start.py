"""Learn from an API whether its pages and offsets count from 0 or from 1.

To start at 1 where pages count from 0 loses the first page, and to start at 0 where they count
from 1 mostly repeats it. So both are asked for, and the answers are compared.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from headrace.errors import HeadraceError, Refused

if TYPE_CHECKING:
    from headrace.rest.page import Page

_OUT_OF_RANGE = (400, 404, 416, 422)
SET_START = "Set `start` in `pagination` to 0 or 1, as the API's documentation says."


class ReadAt(Protocol):
    def __call__(self, position: int | None, retry_faults: bool = True) -> "Page":
        """The page at that number or offset. With None, the parameter is not given."""


class Start(NamedTuple):
    position: int
    page: "Page"
    # Without this, the page may be one that the API also sends later, under its proper number.
    is_proven: bool = True


def learn_first_page(read: ReadAt) -> Start:
    return _learn_start(read, _compare_pages)


def learn_first_offset(read: ReadAt) -> Start:
    start = _learn_start(read, _compare_offsets)
    # Pages that count from 1 answer 0 and 1 just as offsets from 1 do. Taken for offsets, most
    # of them would be skipped.
    if start.position == 1 and len(start.page.records) > 1:
        two = _read_if_it_exists(read, 2)
        if two and not _is_one_record_on(start.page, two):
            raise Refused(
                f"The answers to {start.page.name} and to offset 2 are not one record apart.",
                f"If the parameter counts pages, use the type page. Otherwise: {SET_START}",
            )
    return start


def _is_one_record_on(first: "Page", second: "Page") -> bool:
    if first.ids and second.ids:
        return _is_prefix(first.ids[1:], second.ids)
    return _is_prefix(first.records[1:], second.records)


def _learn_start(read: ReadAt, compare: "Callable[[ReadAt, Page, Page], Start]") -> Start:
    """`compare` decides if the API has records both at 0 and at 1."""
    try:
        zero = _read_if_it_exists(read, 0, retry_faults=False)
    except HeadraceError:
        # A 0 crashes many servers that count from 1, but this may also have been an outage.
        first = read(1)
        if (default := _default_page(read)) and _begin_alike(default, first):
            return Start(1, first)
        zero = _read_zero_again(read)
    if zero is None:
        return Start(1, read(1))
    one = _read_one(read)
    return compare(read, zero, one) if one else Start(0, zero)


def _compare_pages(read: ReadAt, zero: "Page", one: "Page") -> Start:
    # Where pages count from 1, page 0 is mostly the same as page 1, or else all the records.
    if _begin_alike(zero, one):
        return Start(1, one)
    # A different page 0 is not yet the first: it may be the last, or the data may have changed.
    # The page that comes when none is asked for is the first.
    default = _default_page(read)
    if default and _begin_alike(default, zero) != _begin_alike(default, one):
        return Start(0, zero) if _begin_alike(default, zero) else Start(1, one)
    if zero.signs.page_numbers == one.signs.page_numbers == {"1"} or _ids_begin_alike(zero, one):
        return Start(1, one)
    if default and _ids_begin_alike(default, zero):
        return Start(0, zero)
    if not (default and default.records) and not share_records(zero, one):
        return Start(0, zero, is_proven=False)
    raise Refused(
        f"The answers to {zero.name} and to page 1 do not show which is first.", SET_START
    )


def _fit_either_start(zero: "Page", one: "Page") -> bool:
    """Among equal records, the same page again is also the page that is one record on."""
    return (
        zero.ids is None
        and (len(zero.records) > 1 or zero.looks_full)
        and len(one.records) != len(zero.records) - 1
        and _is_prefix(zero.records, one.records)
        and _is_prefix(zero.records[1:], one.records)
    )


def _compare_offsets(read: ReadAt, zero: "Page", one: "Page") -> Start:
    if _fit_either_start(zero, one):
        # An API that counts from 1 has its last record at the offset that equals its total.
        if zero.total and not _read_if_it_exists(read, zero.total):
            return Start(0, zero)
        raise Refused(
            f"The answers to {zero.name} and to offset 1 do not show which is first, "
            "since their records are all equal.",
            SET_START,
        )
    for at_zero, at_one in ((zero.records, one.records), (zero.ids, one.ids)):
        if not at_zero or not at_one:
            continue
        if len(at_zero) > 1 and _is_prefix(at_zero[1:], at_one):
            return Start(0, zero)
        if _is_prefix(at_zero, at_one) or len(at_zero) == 1 < len(at_one):
            return Start(1, one)
    if len(zero.records) == 1:
        return Start(0, zero)
    raise Refused(
        f"The answers to {zero.name} and to offset 1 are neither the same nor one record apart.",
        f"If the parameter counts pages, use the type page. Otherwise: {SET_START}",
    )


def share_records(first: "Page", second: "Page") -> bool:
    return not set(map(bytes, first.records)).isdisjoint(map(bytes, second.records))


def _read_if_it_exists(read: ReadAt, position: int, retry_faults: bool = True) -> "Page | None":
    try:
        page = read(position, retry_faults)
    except Refused as error:
        if getattr(error, "status", None) in _OUT_OF_RANGE:
            return None
        raise
    return page if page.records else None


def _read_zero_again(read: ReadAt) -> "Page | None":
    try:
        return _read_if_it_exists(read, 0)
    except HeadraceError as error:
        error.hint = f"{error.hint} If the API counts from 1, set `start: 1` in `pagination`."
        raise


def _read_one(read: ReadAt) -> "Page | None":
    """The page at 1, if there is one. A body without records is an API's way to say no."""
    try:
        return _read_if_it_exists(read, 1)
    except Refused as error:
        if getattr(error, "status", None):
            raise
        return None


def _default_page(read: ReadAt) -> "Page | None":
    try:
        return read(None, retry_faults=False)
    except HeadraceError:
        return None


def _is_prefix(first: Sequence[object], second: Sequence[object]) -> bool:
    """Whether the shorter of the two is how the longer begins."""
    return all(a == b for a, b in zip(first, second, strict=False))


def _begin_alike(first: "Page", second: "Page") -> bool:
    return bool(first.records) == bool(second.records) and _is_prefix(first.records, second.records)


def _ids_begin_alike(first: "Page", second: "Page") -> bool:
    return first.ids is not None and second.ids is not None and _is_prefix(first.ids, second.ids)
