"""A response gives the same table as the same bytes in a file."""

import json

import pytest

from headrace import Refused, load
from rest.api_server import open_feed


def table(db, name):
    result = db.execute(f"select * from {name}")
    return [(column.name, column.type_code) for column in result.description], result.fetchall()


@pytest.mark.parametrize(
    ("body", "path", "options", "rows"),
    [
        ({"data": [{"id": 1}, {"id": 2}], "total": 2, "next": None}, None, {}, 2),
        ({"data": [{"id": 1}, {"id": 2}], "total": 2}, None, {"shape": "record"}, 1),
        ({"id": 7, "customer": "Ann", "items": [{"n": 1}, {"n": 2}]}, None, {}, 1),
        ({"lat": 1, "hourly": {"time": ["a", "b", "c"], "temp": [1.5, 2, None]}}, "hourly", {}, 3),
        ({"total": {"0": 100, "1": 200}, "next": {"0": "a", "1": "b"}}, None, {}, 2),
        ([["a", "b"], [1, 2], [3, 4]], None, {}, 2),
        ([[1, 2], [3, 4]], None, {"header": "none"}, 2),
        ({"columns": ["a", "b"], "data": [[1, 2], [3, 4]]}, None, {}, 2),
        ({"rates": {"2026-01-01": {"usd": 1.1}, "2026-01-02": {"usd": 1.2}}}, "rates", {}, 2),
        ({"usd": 1.1, "total": 99, "next": 3}, None, {"shape": "keyed"}, 3),
        ({"odata.value": [{"id": 1}]}, "odata.value", {}, 1),
    ],
)
def test_each_shape(api, dsn, db, tmp_path, body, path, options, rows):
    (tmp_path / "a.json").write_text(json.dumps(body))
    load(tmp_path / "a.json", "from_file", dsn, records=path, **options)
    with open_feed(api(lambda asked: body).url, records=path) as feed:
        load(feed, "from_api", dsn, **options)
    assert table(db, "from_api") == table(db, "from_file")
    assert len(table(db, "from_api")[1]) == rows


def test_an_object_of_two_possible_shapes_is_refused(api, dsn):
    server = api(lambda asked: {"oslo": {"low": 1, "high": 2}, "rome": {"low": 8, "high": 9}})
    with open_feed(server.url) as feed, pytest.raises(Refused, match="`shape`"):
        load(feed, "t", dsn)


def test_the_records_of_a_list_are_never_unwrapped(api, dsn, db):
    with open_feed(api(lambda asked: [{"data": [{"id": 1}, {"id": 2}]}]).url) as feed:
        load(feed, "t", dsn)
    assert table(db, "t")[1] == [([{"id": 1}, {"id": 2}],)]


def test_a_table_of_whole_responses_goes_on_getting_them_whole(api, dsn, db):
    server = api(lambda asked: {"data": [{"id": 1}, {"id": 2}], "total": 2})
    for options in ({"shape": "record"}, {}):
        with open_feed(server.url) as feed:
            load(feed, "t", dsn, again=True, **options)
    assert table(db, "t")[1] == [([{"id": 1}, {"id": 2}], 2)] * 2


BARS = [{"day": 1}, {"day": 2}]


@pytest.mark.parametrize("pagination", [None, {"type": "first_page"}])
@pytest.mark.parametrize(
    ("body", "given", "path"),
    [
        ({"ticker": "A", "results": BARS}, None, "results"),
        ({"ticker": "A", "count": 2, "bars": BARS}, None, "bars"),
        ({"data": {"bars": BARS}}, None, "data.bars"),
        ({"chart": {"ticker": "A", "results": BARS}}, "chart", "chart.results"),
    ],
)
def test_an_unusual_wrapper_is_refused_as_in_a_file(api, pg, body, given, path, pagination):
    url, advice = api(lambda asked: body).url, f'set `records` to "{path}"'
    assert advice in pg.refusal(json.dumps(body), "a.json", records=given)
    with open_feed(url, records=given, pagination=pagination) as feed:
        assert advice in pg.refusal(feed)
        assert pg.load(feed, table="whole", shape="record").rows_inserted == 1
        assert pg.load(feed, table="whole").rows_inserted == 1
    with open_feed(url, records=path, pagination=pagination) as feed:
        pg.load(feed)
    assert pg.rows() == [("1",), ("2",)]


ORDER = {"number": 7, "buyer": "Ann", "count": 2, "lines": [{"sku": "a"}, {"sku": "b"}]}


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "merge", "key": "number"},
        {"types": {"lines": "jsonb"}},
        {"add": {"shop": "x"}, "key": "shop", "children": {"lines": "lines"}},
    ],
)
def test_options_may_show_that_an_object_is_one_record(api, pg, options):
    with open_feed(api(lambda asked: ORDER).url) as feed:
        assert pg.load(feed, **options).rows_inserted == 1
    pg.reset()
    assert pg.load(json.dumps(ORDER), "a.json", **options).rows_inserted == 1


def test_an_object_with_the_id_that_was_asked_for_is_one_record(api, pg):
    url, items = api(lambda asked: ORDER).url, {"values": [{"id": 7}]}
    with open_feed(url, path="/shops/{id}/orders", for_each=items) as feed:
        assert "`records`" in pg.refusal(feed)
    with open_feed(url, path="/orders/{id}", for_each=items) as feed:
        pg.load(feed)
    assert pg.sql("select id, lines from t") == [(7, ORDER["lines"])]
