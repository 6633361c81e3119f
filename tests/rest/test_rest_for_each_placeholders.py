"""How the values of `for_each` and `{cursor}` fill a request."""

import json
from decimal import Decimal
from urllib.parse import unquote

import pytest

from headrace import Refused
from rest.api_server import ROWS, fetch
from rest.issue_tracker import read


@pytest.mark.parametrize(
    "value", ["a/../b", "x?y=1&z#f", "%2F é", '"}, {"a', "{other}", "{cursor}"]
)
def test_a_value_arrives_as_itself_and_changes_nothing_else(api, value):
    server = api(lambda asked: [{}])
    body = {"filter": [{"is": "<{v}>"}], "query": "{people{name}}", "n": "{other}"}
    item = {"v": value, "other": 5}
    settings = {"path": "/a/{v}/b", "params": {"q": "{v}", "n": 1}, "method": "POST", "body": body}
    assert read(server.url, for_each={"values": [item]}, **settings) == [item]
    (asked,) = server.asked
    assert list(map(unquote, asked.path.split("/"))) == ["", "a", value, "b"]
    assert asked.query == {"q": value, "n": "1"}
    assert json.loads(asked.body) == body | {"filter": [{"is": f"<{value}>"}], "n": "5"}


@pytest.mark.parametrize(
    ("value", "settings", "message"),
    [
        ("..", {"path": "/a/{repo}/b"}, "lead somewhere else"),
        (".", {"path": "/a/.{repo}"}, "lead somewhere else"),
        ("", {"path": "/a/{repo}/b"}, "lead somewhere else"),
        (".", {"path": "/a/%2e{repo}/b"}, "lead somewhere else"),
        ("1", {"path": "http://127.0.0.{repo}/a"}, "host"),
        ("a", {"path": "/{repo}/{owner}"}, "Nothing fills the placeholder {owner}"),
        ("a", {"path": "/{repo}", "params": {"q": "is:{repos}"}}, "placeholder {repos}"),
        ("a", {"params": {"{repo}": 1}}, "not the name of a parameter"),
        ("a", {"path": "/{repo}", "headers": {"X": "{repo}"}}, "`headers` cannot hold {repo}"),
        ("a", {"path": "/all"}, "the same request"),
    ],
)
def test_a_placeholder_that_cannot_be_filled_is_refused(api, value, settings, message):
    server = api(lambda asked: [])
    with pytest.raises(Refused, match=message):
        read(server.url, for_each={"values": [{"repo": value}]}, **settings)
    assert not server.asked


def test_the_cursor_may_stand_inside_a_parameter_or_the_body(api):
    server = api(lambda asked: [{"at": "2024-05-01T10:00:00+02:00"}])
    settings = {
        "params": {"q": "select id where at > {cursor}"},
        "method": "POST",
        "body": {"filters": [{"value": "{cursor}"}]},
        "incremental": {"field": "at", "start": "2020-01-01"},
    }
    _, cursor = fetch(server.url, **settings)
    fetch(server.url, cursor, **settings)
    for asked, bound in zip(server.asked, ["2020-01-01", "2024-05-01T09:50:00+02:00"], strict=True):
        assert asked.query == {"q": f"select id where at > {bound}"}
        assert json.loads(asked.body) == {"filters": [{"value": bound}]}
    settings["incremental"]["format"] = "epoch_millis"
    fetch(server.url, cursor, **settings)
    assert server.asked[-1].query["q"].endswith("> 1714549800000")


def test_items_are_the_same_if_their_requests_are(api):
    server = api(lambda asked: [])
    values = [{"n": n} for n in (1, "1", True, Decimal("1.1"), Decimal("1.10"))]
    read(server.url, path="/{n}", for_each={"values": values})
    assert sorted(asked.path for asked in server.asked) == ["/1", "/1.1", "/1.10", "/true"]


@pytest.mark.parametrize("settings", [{"params": {"q": "at > {cursor}"}}, {"path": "?q={cursor}"}])
def test_a_cursor_without_incremental_is_refused_unless_it_is_graphql(api, settings):
    server = api(lambda asked: ROWS[:1])
    with pytest.raises(Refused, match="Set `incremental`"):
        read(server.url, **settings)
    assert read(server.url, params={"query": "{people {edges {cursor}}}"}) == ROWS[:1]
