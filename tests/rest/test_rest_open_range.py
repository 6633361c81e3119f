"""A server that gives the range of each response but no total, as PostgREST does."""

import pytest

import headrace
from headrace import Refused
from rest.api_server import ROWS, Reply, open_feed, records


def capped_at(most, rows=ROWS):
    def answer(asked):
        first = int(asked.query.get("offset", 0))
        sent = rows[first : first + most]
        span = f"{first}-{first + len(sent) - 1}" if sent else "*"
        return Reply(sent, headers={"Content-Range": f"{span}/*"})

    return answer


@pytest.mark.parametrize("start", [0, 4])
def test_a_response_that_was_cut_short_is_refused_with_settings_that_work(api, start):
    url, params = api(capped_at(7)).url, {"offset": start} if start else {}
    with pytest.raises(Refused, match=f"`pagination: {{type: offset, start: {start}}}`"):
        records(url, params=params)
    assert (
        records(url, params=params, pagination={"type": "offset", "start": start}) == ROWS[start:]
    )
    assert records(url, pagination={"type": "first_page"}) == ROWS[:7]


def test_a_whole_response_loads_and_may_shrink_the_table_to_a_round_number(api, dsn, db):
    for count in (23, 20):
        server = api(capped_at(1000, ROWS[:count]))
        with open_feed(server.url) as feed:
            headrace.load(feed, "t", dsn, mode="replace")
        assert db.execute("select count(*) from t").fetchone() == (count,)
        assert len(server.asked) == 2


@pytest.mark.parametrize("status", [400, 416, None])
def test_a_server_that_refuses_or_ignores_the_offset_still_loads(api, status):
    whole = Reply(ROWS, headers={"Content-Range": "items 0-22/*"})
    server = api(lambda asked: Reply(status=status) if status and asked.query else whole)
    assert records(server.url) == ROWS
