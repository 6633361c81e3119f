"""`replace` and `delete_missing` touch only the rows of the items that were fetched."""

import pytest

import headrace
from headrace import Refused
from rest.api_server import open_feed
from rest.issue_tracker import MERGE, issues


@pytest.mark.parametrize("options", [{"mode": "replace"}, MERGE | {"delete_missing": True}])
def test_deleting_touches_only_the_items_that_were_fetched(load, tracker, db, options):
    tracker.put("c", [5])
    tracker.issues["d"] = {6: {"id": 6, "at": "2024-01-01T00:00:00Z"}}
    load({"values": [{"repo": name, "label": "old"} for name in "abcd"]}, options)
    del tracker.issues["a"][2], tracker.issues["b"][4], tracker.issues["c"]
    relabelled = {"values": [{"repo": name, "label": "new"} for name in "abc"]}
    report = load(relabelled, options, skip_statuses=[404])
    assert issues(db) == [("a", 1), ("a", 3), ("c", 5), ("d", 6)]
    assert report.items_skipped == 1
    tracker.issues["a"].clear()
    load(relabelled, options, skip_statuses=[404])
    assert issues(db) == [("c", 5), ("d", 6)]


@pytest.mark.parametrize("options", [{"mode": "replace"}, MERGE | {"delete_missing": True}])
def test_rows_from_before_for_each_belong_to_no_item(load, db, options):
    db.execute("create table issues (id bigint primary key); insert into issues values (99)")
    load({"values": [{"repo": "c"}]}, options)
    assert db.execute("select id from issues").fetchall() == [(99,)]


@pytest.mark.parametrize(
    ("name", "options"), [("repoName", {}), ("r", {"rename": {"r": "repo_name"}})]
)
def test_an_items_slice_is_found_under_its_columns_name(load, tracker, db, name, options):
    settings = {"path": f"/repos/{{{name}}}/issues", "options": {"mode": "replace", **options}}
    items = {"values": [{name: "a"}, {name: "b"}]}
    load(items, **settings)
    tracker.issues["a"].clear()
    load(items, **settings)
    assert db.execute("select repo_name, id from issues").fetchall() == [("b", 4)]


def test_a_records_own_key_never_stands_in_for_an_items_column(load, tracker):
    for issue in tracker.issues["a"].values():
        issue["repo_name"] = "b"
    with pytest.raises(Refused, match="another name"):
        load({"values": [{"repoName": "a"}]}, {"mode": "replace"}, path="/repos/{repoName}/issues")


def test_windows_replace_the_earlier_ones_that_they_cover(api, dsn, db):
    def days(asked):
        first, last = (int(asked.query[name][-2:]) for name in ("from", "to"))
        return [{"day": day} for day in range(first, last + 1)]

    url = api(days).url

    def load(first, last, step):
        for_each = {
            "days": {"from": f"2024-03-{first:02}", "to": f"2024-03-{last:02}", "step": step}
        }
        with open_feed(url, params={"from": "{start}", "to": "{end}"}, for_each=for_each) as feed:
            headrace.load(feed, "days", dsn, mode="replace")
        return [day for (day,) in db.execute("select day from days order by day")]

    assert load(1, 9, 7) == list(range(1, 10))
    assert load(8, 12, 7) == list(range(1, 13))
    assert load(1, 13, 3) == list(range(1, 14))
    with pytest.raises(Refused, match="from 2024-03-01 to 2024-03-03"):
        load(2, 13, 3)


@pytest.mark.parametrize("mode", [{"mode": "replace"}, {"mode": "merge", "delete_missing": True}])
def test_child_tables_follow_the_items_that_are_replaced(load, tracker, db, mode):
    for issue in (*tracker.issues["a"].values(), *tracker.issues["b"].values()):
        issue["labels"] = ["bug"]
    options = {**mode, "key": "id", "children": {"labels": "labels"}}
    load(options=options)
    tracker.issues["a"].clear()
    load({"values": [{"repo": "a"}]}, options)
    assert db.execute("select parent_id, value from labels").fetchall() == [(4, "bug")]


@pytest.mark.parametrize("options", [{"mode": "replace"}, MERGE | {"delete_missing": True}])
@pytest.mark.parametrize("first", ["'a'", "7", "timestamptz '2024-05-01 10:00+02'"])
def test_an_item_with_one_full_page_is_judged_by_its_own_rows(
    api, dsn, db, monkeypatch, options, first
):
    monkeypatch.setenv("PGTZ", "Asia/Tokyo")
    query = f"select {first} as shop, 0 as n union all select {first}, 1"
    counts = []
    server = api(
        lambda asked: [
            {"id": f"{asked.query['n']}-{n}"} for n in range(counts[int(asked.query["n"])])
        ]
    )

    def load(*sizes):
        counts[:] = sizes
        settings = {"path": "/{shop}", "params": {"n": "{n}"}, "for_each": {"query": query}}
        with open_feed(server.url, **settings) as feed:
            headrace.load(feed, "t", dsn, **options)
        return db.execute("select count(*) from t").fetchone()[0]

    assert load(20, 7) == 27
    assert load(20, 3) == 23
    assert load(23, 3) == 26
    with pytest.raises(Refused, match=r"Item 1 .* 20 records.* 23 rows"):
        load(20, 9)


@pytest.mark.parametrize(
    ("own", "other", "options"),
    [
        ("01.02.2026", "02.01.2026", {"types": {"k": "date"}, "date_order": "dmy"}),
        ("31.01.2026", "30.01.2026", {"types": {"k": "date"}}),
        ("2026-01-01T10:00:00", "2026-01-01T19:00:00", {"timezone": "Asia/Tokyo"}),
        ("2026-01-01T10:00:00.5", "2026-01-01T19:00:00", {}),
        ("1.000", "1", {"types": {"k": "numeric"}, "decimal": ","}),
        (1767261600, 1767261601, {"formats": {"k": "epoch_seconds"}}),
        ("infinity", "2026-01-01", {"types": {"k": "date"}}),
        (True, False, {}),
    ],
)
@pytest.mark.parametrize("answer", [[], [{"id": 2}]])
def test_an_items_rows_are_found_by_the_loads_own_rules(api, dsn, db, own, other, options, answer):
    def load(values, records):
        for_each = {"values": [{"k": value} for value in values]}
        with open_feed(api(lambda asked: records).url, path="/{k}", for_each=for_each) as feed:
            headrace.load(feed, "t", dsn, mode="replace", **options)

    load([own], [{"id": 0}])
    load([other], [{"id": 1}])
    load([own], answer)
    ids = db.execute("select id from t order by 1").fetchall()
    assert ids == [(1,), *((record["id"],) for record in answer)]


@pytest.mark.parametrize(("item", "types"), [(7, {"shop": "bigint"}), ("07", {})])
def test_an_item_that_its_records_respell_is_refused_until_its_rows_can_be_found(
    api, dsn, db, item, types
):
    rows = [{"shop": "07", "id": 1}]
    server = api(lambda asked: rows)

    def load(item, **options):
        with open_feed(server.url, path="/{shop}", for_each={"values": [{"shop": item}]}) as feed:
            headrace.load(feed, "t", dsn, mode="replace", **options)

    with pytest.raises(Refused, match="such as 07 for 7"):
        load(7)
    load(item, types=types)
    assert db.execute("select shop from t").fetchall() == [(item,)]
    rows.clear()
    load(item, types=types)
    assert db.execute("table t").fetchall() == []
