"""Where paging starts, where it ends, and what happens when the data moves in between."""

import itertools

import pytest

from headrace import HeadraceError, Refused, Unavailable
from headrace.rest.links import next_link
from rest.api_server import ROWS, Reply, page_of, records

PAGES = {"pagination": {"type": "page"}}
BELOW_THE_START = {
    "clamped": lambda rows: rows[:5],
    "all records": lambda rows: rows,
    "empty": lambda rows: [],
    "wrapped around": lambda rows: rows[-5:],
    "400": lambda rows: Reply(status=400),
    "404": lambda rows: Reply(status=404),
    "422": lambda rows: Reply(status=422),
    "500": lambda rows: Reply(status=500),
    "an error with status 200": lambda rows: {"error": "Out of range"},
}


def counting_from(start, kind, rows, below="empty"):
    def answer(asked):
        position = int(asked.query.get(kind, start)) - start
        if position < 0:
            return BELOW_THE_START[below](rows)
        return rows[position * (5 if kind == "page" else 1) :][:5]

    return answer


@pytest.mark.parametrize("kind", ["page", "offset"])
def test_the_start_is_learnt_from_the_api(api, waits, kind):
    server = api(None)
    starts = [(0, "empty"), *((1, below) for below in BELOW_THE_START)]
    for (start, below), size in itertools.product(starts, [0, 1, 2, 5, 6, 10, 23]):
        if kind == "offset" and below == "wrapped around":
            continue
        server.answer = counting_from(start, kind, ROWS[:size], below)
        assert records(server.url, pagination={"type": kind}) == ROWS[:size], (start, below, size)
    assert waits == []


def test_an_outage_on_page_zero_does_not_make_it_count_from_one(api, waits):
    outages = [Reply(status=503)]
    answer = counting_from(0, "page", ROWS)
    assert records(api(lambda a: outages.pop() if outages else answer(a)).url, **PAGES) == ROWS


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("kind", ["page", "offset"])
def test_records_that_differ_in_each_response_are_compared_by_id(api, kind, start):
    ticks = itertools.count()
    answer = counting_from(start, kind, ROWS, "clamped")
    server = api(lambda asked: [{**row, "asked_at": next(ticks)} for row in answer(asked)])
    found = records(server.url, pagination={"type": kind})
    assert [row["id"] for row in found] == [row["id"] for row in ROWS]


@pytest.mark.parametrize("kind", ["page", "offset"])
def test_a_start_that_cannot_be_learnt_is_refused_and_can_be_given(api, kind):
    ticks = itertools.count()
    answer = counting_from(1, kind, ROWS, "clamped")
    server = api(lambda asked: [{"n": row["id"], "at": next(ticks)} for row in answer(asked)])
    with pytest.raises(Refused, match="`start`"):
        records(server.url, pagination={"type": kind})
    assert len(records(server.url, pagination={"type": kind, "start": 1})) == 23


def levels_from(start, letters, size, has_total):
    """The rows, and an API that takes an offset below its start for the start."""
    rows = [{"level": letter} for letter in letters]
    total = {"total": len(rows)} if has_total else {}
    return rows, lambda a: {"data": rows[max(int(a.query["offset"]) - start, 0) :][:size], **total}


@pytest.mark.parametrize(
    ("start", "letters", "size", "has_total"),
    [
        (1, "aabc", 2, False),
        (1, "aabc", 2, True),
        (1, "aa", 5, False),
        (0, "aaabc", 2, False),
        (1, "abc", 1, False),
    ],
)
def test_equal_records_that_hide_the_first_offset_need_start(api, start, letters, size, has_total):
    rows, answer = levels_from(start, letters, size, has_total)
    url, params = api(answer).url, {"limit": size}
    with pytest.raises(Refused, match="Set `start`"):
        records(url, params=params, pagination={"type": "offset"})
    pagination = {"type": "offset", "start": start, "repeated_records": "keep"}
    assert records(url, params=params, pagination=pagination) == rows


@pytest.mark.parametrize(
    ("start", "letters", "size", "has_total"),
    [
        (0, "aabc", 2, False),
        (0, "aaabc", 2, True),
        (0, "aaa", 5, False),
        (0, "abc", 1, False),
        (1, "aabc", 3, False),
        (1, "a", 5, False),
    ],
)
def test_equal_records_that_show_the_first_offset_load(api, start, letters, size, has_total):
    rows, answer = levels_from(start, letters, size, has_total)
    assert records(api(answer).url, params={"limit": size}, pagination={"type": "offset"}) == rows


def test_an_api_that_needs_the_page_parameter(api):
    def needing_page(answer):
        return api(lambda asked: answer(asked) if asked.query else Reply(status=400)).url

    assert records(needing_page(counting_from(0, "page", ROWS)), **PAGES) == ROWS
    with pytest.raises(Refused, match="`start`"):
        records(needing_page(counting_from(1, "page", ROWS, "wrapped around")), **PAGES)


def test_an_offset_that_counts_pages_is_refused(api):
    server = api(lambda asked: ROWS[int(asked.query["offset"]) * 5 :][:5])
    with pytest.raises(Refused, match="use the type page"):
        records(server.url, pagination={"type": "offset"})


def ending_in(beyond, rows, **envelope):
    def answer(asked):
        found = page_of(asked, rows) if asked.page > 0 else []
        return {"data": found, **envelope} if found else beyond

    return answer


@pytest.mark.parametrize("status", [400, 404, 416])
@pytest.mark.parametrize(
    ("rows", "envelope"),
    [(ROWS, {}), (ROWS[:10], {"total": 10}), (ROWS[:10], {"pages": 2}), (ROWS[:3], {"limit": 5})],
)
def test_no_such_page_ends_pages_that_show_they_are_complete(api, status, rows, envelope):
    server = api(ending_in(Reply(status=status), rows, **envelope))
    assert records(server.url, records="data", **PAGES) == rows


@pytest.mark.parametrize(
    ("status", "rows", "envelope"),
    [
        (401, ROWS, {"total": 23}),
        (403, ROWS[:5], {"total": 5}),
        (410, ROWS, {"total": 23}),
        (404, ROWS[:10], {}),
        (400, ROWS, {"has_more": True}),
    ],
)
def test_any_other_error_ends_the_pages_only_if_it_is_named(api, status, rows, envelope):
    server = api(ending_in(Reply(status=status), rows, **envelope))
    pagination = {"type": "page", "start": 1}
    with pytest.raises(Refused, match=f"status {status}") as caught:
        records(server.url, records="data", pagination=pagination)
    assert caught.value.status == status
    named = {**pagination, "end_statuses": [status]}
    assert records(server.url, records="data", pagination=named) == rows


def test_a_named_status_does_not_excuse_a_shortfall(api):
    server = api(ending_in(Reply(status=400), ROWS[:10], total=23))
    with pytest.raises(Unavailable, match="declared 23 records, but only 10"):
        records(server.url, pagination={"type": "page", "end_statuses": [400]})


def test_an_error_after_one_full_page_is_no_end_though_a_total_agrees(api):
    first = {"data": ROWS[:10], "total": 10}
    server = api(lambda asked: first if asked.page < 2 else {"error": "Quota used up"})
    with pytest.raises(Refused, match="Quota used up"):
        records(server.url, records="data", **PAGES)


def test_a_count_beyond_several_pages_is_a_total(api):
    server = api(lambda asked: {"data": page_of(asked), "count": 30})
    with pytest.raises(Unavailable, match="declared 30 records, but only 23"):
        records(server.url, **PAGES)
    server = api(lambda asked: {"data": page_of(asked, ROWS[:3]), "count": 5})
    assert records(server.url, **PAGES) == ROWS[:3]


def test_a_total_of_something_else_promises_no_records(api):
    envelope = {"summary": {"total": 1500}, "book": {"pages": 300}}
    server = api(lambda asked: {**envelope, "data": page_of(asked)})
    assert records(server.url, records="data", pagination={"type": "page", "start": 1}) == ROWS
    assert len(server.asked) == 6


def test_the_only_page_may_have_tokens_for_both_its_ends(api):
    server = api(lambda asked: {"data": ROWS, "paging": {"cursors": {"before": "a", "after": "b"}}})
    assert records(server.url, pagination={"type": "next_url", "path": "paging.next"}) == ROWS


def test_a_last_page_that_says_there_is_more_is_refused(api):
    server = api(lambda a: {"data": page_of(a), "has_more": True, "next": a.page < 2 and "?page=2"})
    with pytest.raises(Refused, match='"has_more" is true'):
        records(server.url, pagination={"type": "next_url"})


def test_an_empty_page_that_says_there_is_more_is_no_end(api):
    server = api(lambda a: {"data": [] if a.page == 2 else page_of(a), "has_more": a.page < 5})
    with pytest.raises(Refused, match="name that place as `more`"):
        records(server.url, **PAGES)
    found = records(server.url, pagination={"type": "page", "more": "has_more"})
    assert found == ROWS[:5] + ROWS[10:]


def changing_before_page_three(changed):
    return lambda asked: page_of(asked, ROWS if asked.page < 3 else changed)


def test_a_record_added_during_the_run_repeats_no_other_without_a_total(api):
    assert records(api(changing_before_page_three([{"id": 0}, *ROWS])).url, **PAGES) == ROWS


def test_a_record_that_moves_to_the_end_fails_the_run(api):
    server = api(changing_before_page_three([*ROWS[1:], {"id": 1, "name": "changed"}]))
    with pytest.raises(Unavailable, match="changed places"):
        records(server.url, **PAGES)
    assert len(records(server.url, pagination={"type": "page", "repeated_records": "keep"})) == 23


@pytest.mark.parametrize("id_of", [lambda n: n % 5, lambda n: n // 3])
def test_ids_that_are_no_key_may_recur(api, id_of):
    rows = [{"id": id_of(n), "reading": n} for n in range(23)]
    assert records(api(lambda asked: page_of(asked, rows)).url, **PAGES) == rows


def test_rows_need_the_same_names_on_each_page(api):
    pages = {1: [["a", "b"], [1, 2]], 2: [["a", "b"], [3, 4]]}
    server = api(lambda asked: pages.get(asked.page, []))
    assert records(server.url, **PAGES) == [{"a": 1, "b": 2}, {"a": 3, "b": 4}]
    pages[2] = [["x", "y"], [3, 4]]
    with pytest.raises(HeadraceError, match="column names of the first page"):
        records(server.url, **PAGES)


@pytest.mark.parametrize(
    ("header", "target"),
    [
        ('</2>; title="a=b; c"; rel="Next last"', "/2"),
        ('</1>; rel=prev, </2?ids=1,2;3>;REL = "next"', "/2?ids=1,2;3"),
        (r'</1>; title="a \"b\", </3>; rel=next"; rel=prev, </2>; crossorigin; rel=next', "/2"),
        ('</3>; rel=next; anchor="/other", </2>; rel=next; anchor=""', "/2"),
        ("/2; rel='next'", "/2"),
        ("</1>; rel=prev; rel=next", None),
        ('</1>; rel="next-archive"; rev=next', None),
        ("", None),
    ],
)
def test_the_link_header_is_read_as_rfc_8288_says(header, target):
    assert next_link(header, "https://api.test/1") == target
