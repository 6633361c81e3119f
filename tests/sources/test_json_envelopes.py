"""Unusual wrappers around a file's records, and the records that resemble them."""

import json
import re

import pytest

ROWS = [{"id": 1, "city": "Oslo"}, {"id": 2, "city": "Lima"}]


@pytest.mark.parametrize(
    "document",
    [
        {"ticker": "A", "results": ROWS},
        {"data": ROWS, "included": [{"id": 9}]},
        {"towns": ROWS, "count": 2, "units": "metric"},
        {"towns": ROWS, "has_more": False, "quota": 300},
        {"towns": ROWS, "success": True, "base": "EUR"},
        {"towns": ROWS, "exported_at": "2026-01-01"},
        {"towns": ROWS, "version": 1},
        {"object": "list", "items": ROWS},
        {"jsonrpc": "2.0", "id": 1, "result": ROWS},
        {"request_id": "a", "source": "b", "data": ROWS},
        {"data": {"towns": ROWS}},
        {"data": {"stats": {"n": 1}, "towns": ROWS}},
        {"data": {"land": {"towns": {"edges": ROWS, "pageInfo": {}}}}},
        {"took": 1, "timed_out": False, "hits": {"max_score": 1, "hits": ROWS}},
        {"_embedded": {"towns": ROWS}, "_links": {"self": "a"}},
        {"townSearch": {"result": ROWS, "error": None}},
        {"QueryResponse": {"Town": ROWS, "maxResults": 2}, "time": "noon"},
        [{"page": 1, "pages": 1}, ROWS],
    ],
)
@pytest.mark.parametrize("padding", [0, 600])
def test_the_refusal_gives_the_path_of_the_records(pg, small_chunks, document, padding):
    content = json.dumps(document).replace('"Oslo"', '"Oslo"' + " " * padding)
    path = re.search(r'`records` to "(.*?)"', pg.refusal(content, "a.json"))[1]
    pg.load(content, "a.json", records=path)
    assert pg.rows() == [("1", "Oslo"), ("2", "Lima")]


def test_the_path_starts_with_the_one_that_was_given(pg):
    content = json.dumps({"a": {"source": "b", "data": ROWS}})
    assert '`records` to "a.data"' in pg.refusal(content, "a.json", records="a")


@pytest.mark.parametrize(
    "record",
    [
        {"customer": "Ann", "total": 60, "items": ROWS},
        {"id": 7, "results": ROWS},
        {"orderId": 7, "count": 2, "items": ROWS},
        {"title": "Emma", "pages": 300, "authors": ROWS},
        {"name": "tool", "version": "1.0", "authors": ROWS},
        {"page": "/home", "events": ROWS},
        {"name": "Ann", "data": [1, 2]},
        {"user": {"name": "Ann", "homes": ROWS}},
        {"user": {"tags": []}},
        {"data": {"id": 7, "items": ROWS}},
        {"name": "Ann", "work": {"results": ROWS}},
    ],
)
def test_a_record_with_a_list_of_its_own_is_one_row(pg, record):
    assert pg.load(json.dumps(record), "a.json").rows_inserted == 1


@pytest.mark.parametrize("record", [{"pupil": "Ann", "results": ROWS}, {"data": {"towns": ROWS}}])
def test_a_table_with_a_column_for_the_list_settles_the_doubt(pg, record):
    pg.load(json.dumps(record), "a.json", shape="record")
    pg.load(json.dumps(record, indent=1), "b.json")
    first, second = pg.rows()
    assert first == second


def test_an_empty_list_in_a_wrapper_is_not_stored_as_a_row(pg):
    content = json.dumps({"data": {"towns": []}})
    assert '`records` to "data.towns"' in pg.refusal(content, "a.json")
    assert pg.load(content, "a.json", records="data.towns").rows_read == 0
