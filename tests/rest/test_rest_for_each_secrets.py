"""A secret among the values of `for_each` reaches no message or table, and may change."""

import pytest

import headrace
from headrace import Refused
from rest.api_server import ROWS, Reply, open_feed
from rest.issue_tracker import MERGE, SINCE, issues, read


def test_an_items_secret_stays_out_of_the_error(api):
    server = api(lambda asked: Reply(asked.target.encode(), 400))
    for_each = {"values": [{"shop": "a", "token": "s3cr3t-of-a"}]}
    with pytest.raises(Refused, match='shop="a"') as caught:
        read(server.url, path="/{shop}/{token}", for_each=for_each)
    assert "s3cr3t" not in str(caught.value)


@pytest.mark.parametrize(
    "settings",
    [
        {"params": {"api_key": "{pass}"}},
        {"path": "/?api_key={pass}"},
        {"method": "POST", "body": [{"login": {"password": "{pass}"}}]},
    ],
)
def test_a_value_that_fills_a_secret_parameter_is_a_secret(api, settings):
    server = api(lambda asked: Reply(b"s3cr3t is wrong", 400))
    with pytest.raises(Refused, match='shop="open"') as caught:
        read(server.url, for_each={"values": [{"shop": "open", "pass": "s3cr3t"}]}, **settings)
    assert "s3cr3t" not in str(caught.value)


@pytest.mark.parametrize(("path", "within"), [("/{shop}/{token}", []), ("/{token}", ["shop"])])
def test_a_replace_needs_no_column_for_an_items_secret(api, dsn, db, path, within):
    server = api(lambda asked: [] if "none" in asked.path else ROWS[:1])

    def load(**tokens):
        values = [{"shop": shop, "token": token} for shop, token in tokens.items()]
        with open_feed(server.url, path=path, for_each={"values": values}) as feed:
            headrace.load(feed, "t", dsn, mode="replace", exclude=["token"], within=within)

    load(a="old", b="old-b", c="old-c")
    load(a="new", b="none")
    assert db.execute("select shop, id from t order by 1").fetchall() == [("a", 1), ("c", 1)]


@pytest.mark.parametrize("name", ["token", "region"])
def test_a_replace_that_cannot_tell_items_apart_is_refused_at_once(load, tracker, name):
    values = [{"repo": "a", name: "one"}, {"repo": "a", name: "two"}]
    with pytest.raises(Refused, match="nothing there tells"):
        load(
            {"values": values}, {"mode": "replace", "exclude": [name]}, params={"x": f"{{{name}}}"}
        )
    assert not tracker.server.asked


@pytest.mark.parametrize(
    ("name", "settings", "options"),
    [
        ("api_key", {"params": {"k": "{api_key}"}}, {}),
        ("accessToken", {"params": {"k": "{accessToken}"}}, {}),
        ("pass", {"params": {"token": "{pass}"}}, {}),
        ("token", {"params": {"k": "{token}"}}, {"exclude": ["token"]}),
    ],
)
def test_a_secret_is_not_loaded_and_may_change(load, tracker, db, name, settings, options):
    def run(secret, mode, **more):
        items = {"values": [{"repo": repo, name: f"{secret}-{repo}"} for repo in "ab"]}
        return load(items, mode | options, **settings, **more)

    assert list(run("first", MERGE, incremental=SINCE).columns) == ["repo", "id", "at"]
    tracker.server.asked.clear()
    run("second", MERGE, incremental=SINCE)
    assert all("since" in a.query and "second-" in a.target for a in tracker.server.asked)
    tracker.issues["a"].clear()
    run("third", {"mode": "replace"})
    assert issues(db) == [("b", 4)]


@pytest.mark.parametrize("name", ["project_key", "key", "appid", "author", "token_count"])
def test_a_name_that_only_sounds_secret_is_a_column(load, name):
    items = {"values": [{"repo": "a", name: "x"}]}
    assert name in load(items, params={name: f"{{{name}}}"}).columns


@pytest.mark.parametrize("parameter", ["coin", "token"])
def test_a_token_that_may_be_data_is_refused_until_an_option_decides(load, db, parameter):
    items = {"values": [{"repo": "b", "token": coin} for coin in ("BTC", "ETH")]}
    params = {parameter: "{token}"}
    with pytest.raises(Refused, match=r"`exclude`.*`rename`, as in \{token: token\}"):
        load(items, {}, params=params)
    load(items, {"rename": {"token": "token"}}, params=params)
    assert db.execute("select token from issues").fetchall() == [("BTC",), ("ETH",)]


def test_items_that_differ_only_in_a_secret_keep_their_own_cursors(load, tracker):
    for tokens in (["one"], ["one", "two"]):
        tracker.server.asked.clear()
        settings = {"path": "/repos/b/issues", "params": {"k": "{token}"}, "incremental": SINCE}
        load({"values": [{"token": t} for t in tokens]}, MERGE | {"exclude": ["token"]}, **settings)
    assert {a.query["k"]: "since" in a.query for a in tracker.server.asked} == {
        "one": True,
        "two": False,
    }


def test_records_in_python_lack_an_items_secret(api):
    for_each = {"values": [{"shop": "a", "api_key": "s3cr3t"}]}
    url = api(lambda asked: [{"id": 1}]).url
    assert read(url, path="/{shop}/{api_key}", for_each=for_each) == [{"shop": "a", "id": 1}]
