"""The items of `for_each`, their cursors, and how they are fetched."""

import threading
import time

import pytest

from headrace import Refused, Unavailable
from headrace.sources.web.failures import HttpFailure
from headrace.sources.web.pace import Pace
from rest.api_server import ROWS, Reply, page_of
from rest.issue_tracker import MERGE, REPOS, SINCE, issues, read


def test_the_rows_of_a_query_are_the_items_and_become_typed_columns(load, db):
    query = """select * from (values ('a', 7, date '2024-01-31', 1.50), ('b', 8, null, 2.25),
               ('a', 7, '2024-01-31', 1.50)) v (repo, repo_id, made, score)
               where repo like '%' order by 1; -- The repeat is fetched once."""
    report = load({"query": query}, {})
    assert issues(db) == [("a", 1), ("a", 2), ("a", 3), ("b", 4)]
    types = [report.columns[name] for name in ("repo", "repo_id", "made", "score")]
    assert types == ["text", "bigint", "date", "numeric"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("select 'a' as repo; delete from repos", "one SELECT"),
        ("with gone as (delete from repos returning *) select * from gone", "one SELECT"),
        ("delete from repos returning repo", "one SELECT"),
        ("select repo, nextval('numbers') as n from repos", "read-only"),
        ("select repo from missing", "does not exist"),
        ("select repo as name from repos", "Nothing fills the placeholder {repo}"),
        ("select repo, repo from repos", "twice"),
        ("select repo, 1 + 1 from repos", "as a name"),
        ("select repo, array[1] as n from repos", "Give it as text"),
        ("select null as repo", "where repo is not null"),
    ],
)
def test_a_query_only_reads_and_must_fill_the_placeholders(load, tracker, db, query, message):
    db.execute("create table repos as select 'a' as repo; create sequence numbers")
    with pytest.raises(Refused, match=message):
        load({"query": query})
    assert db.execute("select count(*) from repos").fetchone() == (1,)
    assert not tracker.server.asked


def test_no_items_is_nothing_new(load):
    report = load({"query": "select 'a' as repo where false"}, {"mode": "replace"})
    assert (report.status, report.notes) == ("skipped", ["`for_each` has no items."])


@pytest.mark.parametrize("at_once", [1, 10_000])
def test_each_item_goes_on_from_its_own_cursor(load, tracker, db, monkeypatch, at_once):
    for module in ("postgres.ledger.saving", "loader.inputs.for_each"):
        monkeypatch.setattr(f"headrace.{module}.CURSORS_AT_ONCE", at_once)
    load({"values": REPOS["values"][:2]}, incremental=SINCE)
    tracker.put("a", [5], day=4)  # This is older than the cursor of b.
    tracker.put("c", [6], day=1)
    tracker.server.asked.clear()
    load(incremental=SINCE)
    assert {
        asked.path.split("/")[2]: asked.query.get("since") for asked in tracker.server.asked
    } == {
        "a": "2024-05-03T09:50:00Z",
        "b": "2024-05-09T09:50:00Z",
        "c": None,
    }
    assert [n for _, n in issues(db)] == [1, 2, 3, 4, 5, 6]
    assert load(incremental=SINCE).rows_read == 3
    assert load(incremental=SINCE, options=MERGE | {"again": True}).rows_read == 6
    db.execute("truncate issues")
    assert load(incremental=SINCE).rows_inserted == 6


def test_one_failing_item_keeps_all_rows_and_cursors_back(load, tracker, db):
    load(incremental=SINCE)
    tracker.put("a", [5], day=20)
    tracker.trouble = lambda asked: "/c/" in asked.path and Reply(status=500)
    with pytest.raises(Unavailable, match=r'For the item repo="c": GET .* status 500'):
        load(incremental=SINCE, attempts=1)
    assert len(issues(db)) == 4
    tracker.trouble = lambda asked: None
    assert load(incremental=SINCE).rows_read == 5


def test_only_an_items_first_request_is_skipped(load, tracker, db):
    del tracker.issues["b"]
    with pytest.raises(HttpFailure, match=r"`skip_statuses: \[404\]`") as caught:
        load()
    assert caught.value.status == 404
    assert "Items skipped: 1 of 3 (1 with status 404)." in load(skip_statuses=[404]).notes
    tracker.trouble = lambda asked: asked.page == 2 and Reply(status=404)
    with pytest.raises(Refused, match="page=2 failed with status 404"):
        load(skip_statuses=[404])
    tracker.issues.clear()
    with pytest.raises(Refused, match="Every item was skipped"):
        load(skip_statuses=[404])
    assert len(issues(db)) == 3


def test_a_refused_login_is_not_taken_for_a_missing_item(api, monkeypatch):
    monkeypatch.setenv("SECRET", "the secret")
    answers = [Reply(status=400), {"access_token": "token"}]
    server = api(lambda asked: answers.pop(0) if asked.path == "/token" else [{"id": 1}])
    auth = {"type": "oauth2", "token_url": "/token", "login": "me", "secret_env": "SECRET"}
    with pytest.raises(Refused):
        read(server.url, path="{repo}", for_each=REPOS, auth=auth, skip_statuses=[400])


def test_a_record_may_repeat_an_items_value_but_not_contradict_it(api):
    records = [{"user": "7", "n": 1}, {"n": 2}, {"user": 7.0}]
    settings = {"path": "/{user}", "for_each": {"values": [{"user": 7}]}}
    url = api(lambda asked: records).url
    assert read(url, **settings) == [records[0], {"user": 7, "n": 2}, records[2]]
    for other in (8, None, {"id": 7}, "seven"):
        records[2] = {"user": other}
        with pytest.raises(Refused, match="such as parent_user"):
            read(url, **settings)


def test_days_are_cut_into_windows_that_end_on_the_last_day(api):
    server = api(lambda asked: [{"asked": asked.query["range"]}])
    days = {"from": "2024-02-27", "to": "2024-03-02", "step": 2}
    rows = read(server.url, params={"range": "{start}..{end}"}, for_each={"days": days})
    assert [row["asked"] for row in rows] == [
        "2024-02-27..2024-02-28",
        "2024-02-29..2024-03-01",
        "2024-03-02..2024-03-02",
    ]
    assert rows[0] == {"start": "2024-02-27", "end": "2024-02-28", "asked": rows[0]["asked"]}


def test_items_are_fetched_at_once_within_the_limit_and_kept_in_order(api):
    together, running, most = threading.Barrier(3, timeout=20), set(), []

    def answer(asked):
        running.add(asked.target)
        most.append(len(running))
        if asked.page == 1 and asked.path in ("/0", "/1", "/2"):
            together.wait()
        time.sleep(0.02 if asked.path == "/0" else 0)
        running.remove(asked.target)
        return {"data": page_of(asked), "total": len(ROWS)}

    settings = {"path": "/{n}", "records": "data", "pagination": {"type": "page", "start": 1}}
    items = {"values": [{"n": n} for n in range(6)]}
    rows = read(api(answer).url, for_each=items, concurrency=3, **settings)
    assert rows == [{"n": n} | row for n in range(6) for row in ROWS]
    assert max(most) == 3


def test_where_pages_start_is_learnt_only_from_an_item_that_shows_it(api):
    def answer(asked):  # Pages count from 0, and any past the last repeat it.
        rows = ROWS[:3] if asked.path == "/a" else ROWS[:8]
        page = min(int(asked.query.get("page", 0)), (len(rows) - 1) // 5)
        return {"data": rows[page * 5 :][:5], "total": len(rows)}

    server = api(answer)
    settings = {"path": "/{repo}", "pagination": {"type": "page"}, "concurrency": 1}
    rows = read(server.url, for_each=REPOS, total="total", records="data", **settings)
    assert len(rows) == 3 + 8 + 8
    assert [asked.query for asked in server.asked if asked.path == "/c"] == [
        {"page": "0"},
        {"page": "1"},
    ]


def test_a_dry_run_moves_no_cursor(load, tracker):
    load(incremental=SINCE)
    tracker.put("a", [5], day=20)
    for options in (MERGE | {"dry_run": True}, MERGE):
        assert load(incremental=SINCE, options=options).rows_read == 5


def test_all_items_share_one_rate_limit(api, monkeypatch):
    paces, wait = set(), Pace.wait
    monkeypatch.setattr(Pace, "wait", lambda pace, stop: (paces.add(pace), wait(pace, stop)))
    read(api(lambda asked: [{}]).url, path="/{repo}", for_each=REPOS, rate_limit="900/second")
    assert len(paces) == 1
