"""Offset pages overlap if the API hides records after it has cut a page."""

import pytest

from headrace import Refused, Unavailable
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


KEEP = OFFSET | {"repeated_records": "keep"}


@pytest.mark.parametrize("limit", [2, 100])
@pytest.mark.parametrize("letters", ["ababcd", "abab", "aaaaaaaab", "aaaaa"])
def test_a_page_of_records_that_equal_those_before_is_not_the_end(api, letters, limit):
    rows = [{"level": letter} for letter in letters]
    server = api(serving(rows, 2))
    with pytest.raises(Refused, match="repeated_records: keep"):
        records(server.url, params={"limit": limit}, pagination=OFFSET)
    assert records(server.url, params={"limit": limit}, pagination=KEEP) == rows


@pytest.mark.parametrize("params", [{"limit": 4}, {}])
@pytest.mark.parametrize("key", ["id", "order_no"])
def test_nor_is_a_repeat_that_is_the_first_sign_of_hidden_records(api, key, params):
    rows = numbered(key, lambda number: number in (1, 2, 3, 4, 8, 10, 11))
    server = api(serving(rows, 4))
    assert records(server.url, params=params, pagination=OFFSET) == list(filter(None, rows))


@pytest.mark.parametrize("pagination", [OFFSET, KEEP])
@pytest.mark.parametrize(
    ("count", "start_at"),
    [
        (3, lambda n: 0),
        (23, lambda n: min(n, 20)),
        (23, lambda n: n - n % 10),
        (3, lambda n: n % 3),
    ],
    ids=["ignored", "clamped", "rounded down", "wrapped around"],
)
def test_a_last_page_that_is_sent_again_is_loaded_once(api, pagination, count, start_at):
    rows = numbered("order_no", bool)[:count]
    server = api(lambda asked: rows[start_at(int(asked.query["offset"])) :][:10])
    assert records(server.url, params={"limit": 10}, pagination=pagination) == rows
    assert len(server.asked) < 12


def sticking(rows, size, beyond, **envelope):
    """`beyond` is the answer to every offset past the end."""
    return lambda asked: {"data": rows[int(asked.query["offset"]) :][:size] or beyond, **envelope}


def levels(letters):
    return [{"level": letter} for letter in letters]


@pytest.mark.parametrize("pagination", [OFFSET, KEEP])
@pytest.mark.parametrize("key", ["id", "order_no"])
@pytest.mark.parametrize("has_total", [False, True])
@pytest.mark.parametrize(("count", "resent"), [(10, 1), (20, 1), (20, 3), (23, 1)])
def test_last_records_that_are_sent_again_are_loaded_once(
    api, pagination, key, has_total, count, resent
):
    rows = numbered(key, bool)[:count]
    server = api(sticking(rows, 10, rows[-resent:], **({"total": count} if has_total else {})))
    assert records(server.url, params={"limit": 10}, pagination=pagination) == rows


@pytest.mark.parametrize("beyond", ["", "d"])
@pytest.mark.parametrize("letters", ["abcdd", "abcdcd", "abdddd"])
def test_last_records_that_only_equal_those_before_are_kept(api, letters, beyond):
    server = api(sticking(levels(letters), 4, levels(beyond)))
    assert records(server.url, params={"limit": 4}, pagination=OFFSET) == levels(letters)


@pytest.mark.parametrize(
    ("envelope", "error", "message"),
    [({"total": 5}, Unavailable, "declared 5"), ({"has_more": True}, Refused, "there are more")],
)
def test_a_record_sent_again_does_not_stand_for_a_promised_one(api, envelope, error, message):
    server = api(sticking(levels("abcd"), 4, levels("d"), **envelope))
    with pytest.raises(error, match=message):
        records(server.url, params={"limit": 4}, pagination=OFFSET)


@pytest.mark.parametrize("pagination", [OFFSET, KEEP])
@pytest.mark.parametrize("key", ["id", "order_no"])
@pytest.mark.parametrize("limit", [10, 100])
@pytest.mark.parametrize(("count", "resent"), [(10, 0), (20, 10), (20, 0)])
def test_a_full_page_that_is_sent_past_the_end_is_loaded_once(
    api, pagination, key, limit, count, resent
):
    rows = numbered(key, bool)[:count]
    server = api(sticking(rows, 10, rows[resent:][:10]))
    assert records(server.url, params={"limit": limit}, pagination=pagination) == rows


def starting_at(rows, position, **envelope):
    """`position(offset, limit)` is where the API really starts a page."""

    def answer(asked):
        limit = int(asked.query["limit"])
        start = position(int(asked.query.get("offset", 0)), limit)
        return {"data": rows[start:][:limit], **envelope}

    return answer


@pytest.mark.parametrize("pagination", [OFFSET, KEEP])
@pytest.mark.parametrize("key", ["id", "order_no"])
@pytest.mark.parametrize(("cap", "advice"), [(0, "seems to ignore"), (10, "may cap the offset")])
def test_an_offset_that_is_ignored_or_capped_is_refused(api, pagination, key, cap, advice):
    server = api(starting_at(numbered(key, bool), lambda offset, _: min(offset, cap)))
    with pytest.raises(Refused, match=advice) as caught:
        records(server.url, params={"limit": 10}, pagination=pagination)
    assert "repeated_records" not in str(caught.value)


@pytest.mark.parametrize("key", ["id", "order_no"])
def test_a_full_last_page_that_looks_like_a_cap_loads_as_advised(api, key):
    rows = numbered(key, bool)[:20]
    url = api(starting_at(rows, lambda offset, limit: min(offset, 19) // limit * limit)).url
    with pytest.raises(Refused, match=r"leaves the last page short.*first_page"):
        records(url, params={"limit": 10}, pagination=OFFSET)
    assert records(url, params={"limit": 9}, pagination=OFFSET) == rows
    assert records(url, params={"limit": 21}, pagination={"type": "first_page"}) == rows


def test_a_total_ends_pages_whose_last_is_filled_up_with_earlier_records(api):
    rows = numbered("id", bool)[:25]
    server = api(starting_at(rows, lambda offset, limit: min(offset, 25 - limit), total=25))
    assert records(server.url, params={"limit": 10}, pagination=OFFSET) == rows


@pytest.mark.parametrize(
    ("letters", "size"),
    [("aaabbbbbab", 2), ("abaabbaa", 2), ("abcdabe", 2), ("aabc", 1), ("abcd" * 300, 2)],
    ids=lambda value: str(value)[:10],
)
def test_equal_pages_anywhere_load_as_advised(api, letters, size):
    server = api(serving(levels(letters), size))
    with pytest.raises(Refused, match="repeated_records: keep"):
        records(server.url, params={"limit": size}, pagination=OFFSET)
    assert records(server.url, params={"limit": size}, pagination=KEEP) == levels(letters)


@pytest.mark.parametrize("position", [lambda n, _: n % 4, lambda n, _: n if n < 4 else 0])
def test_keep_does_not_follow_an_offset_that_starts_over_before_the_end(api, position):
    server = api(starting_at(levels("abcdefgh"), position))
    with pytest.raises(Refused, match="repeats page 1"):
        records(server.url, params={"limit": 2}, pagination=KEEP)
