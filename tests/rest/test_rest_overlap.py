"""Offset pages overlap if the API hides records after it has cut a page."""

import pytest

from headrace import Refused
from rest.api_server import records

OFFSET = {"type": "offset", "start": 0}


def serving(rows, size):
    """None stands for a hidden record."""
    return lambda asked: {"data": list(filter(None, rows[int(asked.query["offset"]) :][:size]))}


def numbered(key, is_visible):
    return [{key: number} if is_visible(number) else None for number in range(1, 51)]


@pytest.mark.parametrize("params", [{"limit": 10}, {"limit": 100}, {}])
@pytest.mark.parametrize("key", ["id", "order_no"])
@pytest.mark.parametrize(
    "is_visible",
    [lambda number: number % 5, lambda number: number in (1, 2, 3, 9, 12, 19, 20, 28, 33)],
    ids=["most", "few"],
)
def test_each_visible_record_comes_once(api, params, key, is_visible):
    rows = numbered(key, is_visible)
    server = api(serving(rows, 10))
    assert records(server.url, params=params, pagination=OFFSET) == list(filter(None, rows))


def test_a_page_that_repeats_for_want_of_visible_records_is_not_the_last(api):
    rows = numbered("order_no", lambda number: number in (1, 2, 3, 12, 20))
    server = api(serving(rows, 10))
    assert records(server.url, params={"limit": 10}, pagination=OFFSET) == list(filter(None, rows))


def test_a_capped_api_may_repeat_its_last_page(api):
    rows = numbered("order_no", bool)[:23]
    server = api(lambda asked: rows[min(int(asked.query["offset"]), 20) :][:10])
    assert records(server.url, params={"limit": 15}, pagination=OFFSET) == rows


@pytest.mark.parametrize("limit", [4, 100])
def test_equal_records_on_both_sides_of_a_border_are_kept(api, limit):
    rows = [{"level": letter} for letter in "abccccdeefgfgfhi"]
    server = api(serving(rows, 4))
    assert records(server.url, params={"limit": limit}, pagination=OFFSET) == rows


def test_a_capped_page_size_costs_no_request(api):
    rows = numbered("order_no", bool)
    server = api(serving(rows, 10))
    assert records(server.url, params={"limit": 100}, pagination=OFFSET) == rows
    assert [int(asked.query["offset"]) for asked in server.asked] == [0, 10, 20, 30, 40, 50]


def test_an_overlap_that_cannot_be_measured_is_refused(api):
    pages = {0: "abcc", 4: "ccde", 2: "bc", 8: ""}
    server = api(lambda asked: [{"level": each} for each in pages[int(asked.query["offset"])]])
    with pytest.raises(Refused, match="repeated_records"):
        records(server.url, pagination=OFFSET)
    assert len(records(server.url, pagination=OFFSET | {"repeated_records": "keep"})) == 8
