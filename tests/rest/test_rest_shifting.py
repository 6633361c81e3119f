"""A record that a deletion has pulled onto an earlier page does not lose its row."""

import pytest

from headrace import Refused, Unavailable
from headrace.rest.request import ApiRequest
from rest.api_server import ROWS, Reply, open_feed, records, replies

PAGINGS = [{"type": "page", "start": 1}, {"type": "offset", "start": 0}]
DELETING = [
    {"mode": "replace"},
    {"mode": "merge", "key": "id", "delete_missing": True},
    {"mode": "history", "key": "id", "delete_missing": True},
]


class Listing:
    """Pages of five. Each of `changes` happens just before a third page is sent."""

    def __init__(self, api, rows=ROWS, has_total=False):
        self.rows, self.changes, self._has_total = list(rows), [], has_total
        self.server = api(self._answer)

    def _answer(self, asked):
        start = int(asked.query.get("offset", (asked.page - 1) * 5))
        if start == 10 and self.changes:
            self.changes.pop(0)(self.rows)
        page = {"data": self.rows[start : start + 5]}
        return page | {"total": len(self.rows)} if self._has_total else page

    def load(self, pg, options, paging=PAGINGS[0], **settings):
        """Returns the number of requests."""
        self.server.asked.clear()
        with open_feed(self.server.url, pagination=paging, **settings) as feed:
            pg.load(feed, **options)
        return len(self.server.asked)


def delete_and_add(rows):
    del rows[1]
    rows.append({key: 99 if key == "id" else "new" for key in rows[0]})


def stored_names(pg):
    current = "where valid_to is null" if "valid_to" in pg.types() else ""
    return sorted(name for (name,) in pg.sql(f"select name from t {current}"))


def names(listing):
    return sorted(row["name"] for row in listing.rows)


@pytest.mark.parametrize("paging", PAGINGS)
@pytest.mark.parametrize("options", DELETING)
def test_a_hidden_record_keeps_its_row(api, pg, options, paging):
    listing = Listing(api)
    assert listing.load(pg, options, paging) == 6
    listing.changes = [delete_and_add]
    listing.load(pg, options, paging)
    assert stored_names(pg) == names(listing)
    listing.rows.append({"id": 100, "name": "newer"})
    assert listing.load(pg, options, paging) == 6


@pytest.mark.parametrize(
    ("rows", "change"),
    [
        ([{"kind": "x", "name": row["name"]} for row in ROWS], delete_and_add),
        ([{"name": f"row {n % 7}"} for n in range(23)], lambda rows: rows.pop(1)),
    ],
)
def test_records_without_ids(api, pg, rows, change):
    listing = Listing(api, rows)
    assert [listing.load(pg, DELETING[0]) for _ in range(2)] == [6, 6]
    listing.changes = [change]
    listing.load(pg, DELETING[0])
    assert stored_names(pg) == names(listing)


def test_the_pages_of_an_item(api, pg):
    listing, items = Listing(api), {"path": "/{shop}", "for_each": {"values": [{"shop": "a"}]}}
    listing.load(pg, DELETING[0], **items)
    listing.changes = [delete_and_add]
    listing.load(pg, DELETING[0], **items)
    assert stored_names(pg) == names(listing)


def test_a_total_that_a_new_record_has_made_up_proves_nothing(api, pg):
    listing = Listing(api, has_total=True)
    listing.load(pg, DELETING[0])
    answer = listing.server.answer

    def adding_later(asked):
        if asked.page == 4 and len(listing.rows) < len(ROWS):
            listing.rows.append({"id": 99, "name": "new"})
        return answer(asked)

    listing.changes, listing.server.answer = [lambda rows: rows.pop(1)], adding_later
    listing.load(pg, DELETING[0], concurrency=1)
    assert stored_names(pg) == names(listing)


@pytest.mark.parametrize(
    ("has_total", "options", "requests"),
    [(False, DELETING[1], 12), (True, DELETING[1], 12), (False, {"mode": "merge", "key": "id"}, 6)],
)
def test_only_a_deletion_costs_a_second_reading(api, pg, has_total, options, requests):
    listing = Listing(api, has_total=has_total)
    listing.load(pg, options)
    del listing.rows[1]
    assert listing.load(pg, options) == requests
    assert (stored_names(pg) == names(listing)) == ("delete_missing" in options)


@pytest.mark.parametrize("options", DELETING)
def test_data_that_never_rests_loads_and_keeps_the_row_of_each_record(api, pg, options):
    listing = Listing(api)
    listing.load(pg, options)
    listing.changes = [lambda rows: rows.pop(1)] * 3
    listing.load(pg, options)
    # The last two were deleted after a reading had seen them, so they go with the next run.
    assert stored_names(pg) == sorted([*names(listing), ROWS[2]["name"], ROWS[3]["name"]])
    listing.load(pg, options)
    assert stored_names(pg) == names(listing)


def test_data_that_never_rests_needs_a_key_if_it_has_no_ids(api, pg):
    listing = Listing(api, [{"name": row["name"]} for row in ROWS])
    listing.load(pg, DELETING[0])
    listing.changes = [lambda rows: rows.pop(1)] * 6
    with pytest.raises(Unavailable, match="went missing in each"):
        listing.load(pg, DELETING[0])
    assert len(stored_names(pg)) == len(ROWS)
    listing.load(pg, DELETING[1] | {"key": "name"})
    assert set(names(listing)) < set(stored_names(pg))


@pytest.mark.parametrize(("key", "totals"), [("id", (None, None)), ("n", (3, 4))])
def test_a_pushed_record_is_known_whatever_the_order_of_its_keys(api, key, totals):
    pages = [[{key: 1, "v": 0}, {key: 2, "v": 0}], [{"v": 0, key: 2}, {key: 3, "v": 0}], []]
    bodies = [{"data": page, "total": totals[bool(n)]} for n, page in enumerate(pages)]
    found = records(api(replies(*bodies)).url, pagination=PAGINGS[0], concurrency=1)
    assert [record[key] for record in found] == [1, 2, 3]


@pytest.mark.parametrize("totals", [(None, None), (3, 4)])
def test_an_id_that_is_an_object_is_known_whatever_the_order_of_its_keys(api, totals):
    ids = [[{"a": 1, "b": 0.5}, {"a": 2, "b": 0.5}], [{"b": 0.5, "a": 2}, {"a": 3, "b": 0.5}], []]
    pages = [[{"_id": each} for each in page] for page in ids]
    bodies = [{"data": page, "total": totals[bool(n)]} for n, page in enumerate(pages)]
    found = records(api(replies(*bodies)).url, pagination=PAGINGS[0], concurrency=1)
    assert [record["_id"]["a"] for record in found] == [1, 2, 3]


@pytest.mark.parametrize("second", [ROWS[5:7], {"results": ROWS[5:7]}])
def test_records_at_another_place_do_not_pass_for_an_empty_page(api, second):
    server = api(replies({"data": ROWS[:5]}, second))
    with pytest.raises(Refused, match="but records elsewhere"):
        records(server.url, pagination=PAGINGS[0], records="data", records_optional=True)


def test_a_later_csv_page_may_have_another_column(api):
    pages = [b"id,v\n1,a\n2,b\n", b"id,w,v\n3,z,c\n", b"id,v\n"]
    server = api(replies(*(Reply(page, headers={"Content-Type": "text/csv"}) for page in pages)))
    assert records(server.url, pagination=PAGINGS[0])[-1] == {"id": "3", "w": "z", "v": "c"}


def test_a_request_without_a_position_has_no_null_in_its_place():
    request = ApiRequest("http://127.0.0.1/", "POST", b'{"size":5}')
    assert request.with_param("body:page", None).body == b'{"size":5}'
