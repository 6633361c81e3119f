"""Options that name a key go on working through a load in which no record has that key."""

import json

import pytest

import headrace
from headrace.sources import text

MERGE = {"mode": "merge", "key": "id"}


def merge_next_file(pg, records, **options):
    number = len(list(pg.folder.glob("*.ndjson")))
    pg.file("".join(json.dumps(record) + "\n" for record in records), f"{number}.ndjson")
    return pg.load(pg.folder / "*.ndjson", **MERGE, **options)


@pytest.mark.parametrize(
    "options",
    [{"types": {"Tip": "int2"}}, {"formats": {"tip": "percent"}}, {"columns": ["id", "Tip"]}],
)
def test_a_later_file_may_lack_the_key(pg, options):
    tip = "5%" if "formats" in options else 5
    merge_next_file(pg, [{"id": 1, "Tip": tip}, {"id": 2, "Tip": tip}], **options)
    merge_next_file(pg, [{"id": 1}], **options)
    assert pg.sql("select id, tip is null from t order by id") == [(1, True), (2, False)]


@pytest.mark.parametrize("later", [{}, {"lines": []}, {"lines": [{"sku": "b"}]}])
def test_later_elements_may_lack_the_key(pg, later):
    options = {"children": {"lines": "lines"}, "types": {"lines.price": "numeric(8,2)"}}
    merge_next_file(pg, [{"id": 1, "lines": [{"sku": "a", "price": 1}]}], **options)
    merge_next_file(pg, [{"id": 2, **later}], **options)
    rows = pg.sql("select sku, price::text from lines order by 1")
    assert rows == [("a", "1.00"), *[("b", None)] * len(later.get("lines", []))]


@pytest.mark.parametrize("options", [{"types": {"tipp": "int2"}}, {"columns": ["id", "tipp"]}])
def test_a_name_that_the_table_lacks_too_is_refused(pg, options):
    merge_next_file(pg, [{"id": 1, "tip": 5}])
    with pytest.raises(headrace.Refused, match=r'"tipp", which the source does not load'):
        merge_next_file(pg, [{"id": 2}], **options)


def test_a_csv_file_that_lacks_a_chosen_column_is_refused(pg):
    pg.load("id,tip\n1,5\n", "a.csv")
    with pytest.raises(headrace.Refused, match=r'"tip", which the source does not load'):
        pg.load("id,name\n2,x\n", "b.csv", columns=["id", "tip"])


def test_a_stored_array_stays_until_a_load_has_elements_for_its_new_table(pg):
    options = {"children": {"lines": "lines"}, **MERGE}
    pg.load([{"id": 1, "status": "new", "lines": ["a"]}], **MERGE)
    pg.load([{"id": 1, "status": "paid"}], **options)
    assert pg.sql("select status, lines from t") == [("paid", ["a"])]
    pg.load([{"id": 1, "status": "paid", "lines": ["b"]}], **options)
    assert pg.sql("select lines, value from t, lines") == [(None, "b")]


@pytest.mark.parametrize("chunk_bytes", [20, 1000])
@pytest.mark.parametrize(("indent", "lines"), [(None, [1, 2, 3, 4]), (1, [2, 5, 8, 11])])
def test_records_that_share_a_line_get_a_number_each(pg, monkeypatch, indent, lines, chunk_bytes):
    monkeypatch.setattr(text, "CHUNK_BYTES", chunk_bytes)
    monkeypatch.setattr(text, "FIRST_CHUNK_BYTES", chunk_bytes)
    for name in "ab":
        pg.file(json.dumps([{"id": name}] * 4, indent=indent), f"{name}.json")
    add = {"file": {"from": "file"}, "line": {"from": "line"}}
    pg.load(pg.folder / "*.json", mode="merge", key=["file", "line"], add=add)
    assert pg.sql("select id, line from t order by 1, 2") == [(n, at) for n in "ab" for at in lines]


def test_none_stands_for_an_options_default(pg):
    assert pg.load([{"id": 1}], key=None, children=None, mode=None).rows_inserted == 1
    with pytest.raises(headrace.UsageError, match="kee"):
        pg.load([{"id": 1}], kee=None)
