"""An incremental load does not let its cursor pass a record that shifting pages have hidden."""

import pytest

from headrace import Unavailable
from rest.api_server import Reply, fetch, open_feed

INCREMENTAL = {"field": "at", "param": "since"}
MERGE = {"mode": "merge", "key": "id"}
PAGINGS = {
    "page": {"type": "page", "start": 1},
    "offset": {"type": "offset", "start": 0},
    "link to a page": {"type": "link_header"},
    "link to an offset": {"type": "next_url", "path": "next"},
    "offset as a token": {"type": "cursor", "param": "offset", "path": "next_offset"},
    "count as a token": {"type": "cursor", "param": "cursor", "path": "next_offset"},
}


def record(number):
    return {"id": number, "at": f"2024-01-{number:02}"}


class Listing:
    """23 records in pages of five. Each of `changes` happens just before a third page is sent."""

    def __init__(self, api, *changes, link="page={page}", has_total=False):
        self.rows, self.changes = [record(number) for number in range(1, 24)], list(changes)
        self.server, self._link, self._has_total = api(self._answer), link, has_total

    def _answer(self, asked):
        start = int(asked.query.get("offset") or asked.query.get("cursor") or (asked.page - 1) * 5)
        if start == 10 and self.changes:
            self.changes.pop(0)(self.rows)
        rows = [row for row in self.rows if row["at"] >= asked.query.get("since", "")]
        body = {"data": rows[start : start + 5], "next": None, "next_offset": None}
        body |= {"total": len(rows)} if self._has_total else {}
        if start + 5 >= len(rows):
            return body
        body |= {"next": f"?offset={start + 5}", "next_offset": start + 5}
        link = self._link.format(page=start // 5 + 2)
        return Reply(body, headers={"Link": f'<?{link}>; rel="next"'})

    def load(self, pg, paging, options=MERGE, **settings):
        """Returns the number of requests."""
        self.server.asked.clear()
        settings = {"incremental": INCREMENTAL, "concurrency": 1} | settings
        with open_feed(self.server.url, pagination=paging, **settings) as feed:
            self.report = pg.load(feed, **options)
        return len(self.server.asked)


def delete(rows):
    del rows[1]


def delete_and_add(rows):
    del rows[1]
    rows.append(record(24))


def move_to_the_end(rows):
    rows.append(rows.pop(1) | {"at": "2024-02-01"})


def stored_ids(pg):
    return [number for (number,) in pg.sql("select id from t order by id")]


@pytest.mark.parametrize("paging", PAGINGS.values(), ids=PAGINGS)
@pytest.mark.parametrize(
    ("change", "has_total"), [(delete, False), (move_to_the_end, False), (move_to_the_end, True)]
)
def test_the_hidden_record_is_loaded(api, pg, paging, change, has_total):
    listing = Listing(api, change, has_total=has_total)
    listing.load(pg, paging)
    assert stored_ids(pg) == list(range(1, 24))


@pytest.mark.parametrize("paging", PAGINGS.values(), ids=PAGINGS)
def test_a_steady_total_proves_nothing(api, pg, paging):
    Listing(api, delete_and_add, has_total=True).load(pg, paging)
    assert stored_ids(pg) == list(range(1, 25))


@pytest.mark.parametrize(
    ("link", "requests"),
    [
        ("/x/page/2", 4),
        ("?after=YXJyYXljb25uZWN0aW9uOjE%3D", 4),
        ("?$skip=2", 4),
        ("?cursor=2", 4),
        ("?id=8&state=all&page=2", 4),
        ("?since_id=2", 2),
        ("?after_id=2", 2),
        ("?cursor=77", 2),
        ("?cursor=b2Zmc2V0", 2),
    ],
)
def test_which_links_count_their_pages(api, link, requests):
    first = {"data": [record(1), record(2)], "next": link}
    server = api(
        lambda asked: first if asked.target == "/" else {"data": [record(3)], "next": None}
    )
    fetch(server.url, pagination={"type": "next_url"}, incremental=INCREMENTAL)
    assert len(server.asked) == requests


def test_a_history_gets_one_version_of_each_record(api, pg):
    Listing(api, delete).load(pg, PAGINGS["page"], {"mode": "history", "key": "id"})
    assert stored_ids(pg) == list(range(1, 24))


def test_each_item_is_read_again_by_itself(api, pg):
    listing = Listing(api, delete)
    listing.load(pg, PAGINGS["page"], path="/{shop}", for_each={"values": [{"shop": "a"}]})
    assert pg.sql("select shop from t where id = 11") == [("a",)]


def test_data_that_goes_on_moving_is_read_until_nothing_new_turns_up(api, pg):
    def hide_it_again(rows):
        rows.append(record(24))
        del rows[0]

    def push_it_back(asked, answer):
        # A new record ahead of it puts record 11 back on the third page.
        if asked.page == 1 and len(listing.rows) == 22:
            listing.rows.insert(0, record(25))
        return answer(asked)

    listing = Listing(api, delete, hide_it_again)
    answer = listing.server.answer
    listing.server.answer = lambda asked: push_it_back(asked, answer)
    listing.load(pg, PAGINGS["link to a page"])
    assert stored_ids(pg) == list(range(1, 26))


def test_records_without_ids_are_known_by_their_content(api, pg):
    listing = Listing(api, delete)
    listing.rows = [{"code": row["id"], "at": row["at"]} for row in listing.rows]
    listing.load(pg, PAGINGS["page"], MERGE | {"key": "code"})
    assert pg.sql("select count(*) from t") == [(23,)]
    assert listing.report.rows_read == 23


def test_pages_that_have_gone_end_the_second_reading(api, pg):
    listing = Listing(api)
    answer = listing.server.answer
    listing.server.answer = lambda asked: (
        Reply({}, 404) if asked.page == 5 and len(listing.server.asked) > 5 else answer(asked)
    )
    assert listing.load(pg, PAGINGS["link to a page"]) == 10
    assert stored_ids(pg) == list(range(1, 24))


@pytest.mark.parametrize(
    ("kind", "paging", "requests"),
    [
        ({}, {}, 10),
        ({}, {"reread": False}, 5),
        ({"has_total": True}, {}, 10),
        ({"link": "page={page}&after=Y3Vy{page}"}, {}, 5),
    ],
)
def test_only_pages_that_may_have_shifted_are_read_again(api, pg, kind, paging, requests):
    listing = Listing(api, **kind)
    assert listing.load(pg, PAGINGS["link to a page"] | paging) == requests
    assert listing.report.rows_read == 23
    assert listing.load(pg, PAGINGS["link to a page"] | paging) == 1


@pytest.mark.parametrize("paging", PAGINGS.values(), ids=PAGINGS)
def test_without_a_cursor_a_record_that_moves_fails_the_run(api, pg, paging):
    with pytest.raises(Unavailable, match="repeat 1 of their ids"):
        Listing(api, move_to_the_end).load(pg, paging, {}, incremental=None)


@pytest.mark.parametrize("paging", PAGINGS.values(), ids=PAGINGS)
def test_a_replace_keeps_the_row_of_a_hidden_record(api, pg, paging):
    listing, replace = Listing(api), {"mode": "replace"}
    listing.load(pg, paging, replace, incremental=None)
    listing.changes = [delete]
    listing.load(pg, paging, replace, incremental=None)
    assert stored_ids(pg) == [1, *range(3, 24)]
