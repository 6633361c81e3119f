"""The refresh token grant outside Airflow, where rotated tokens are kept in files."""

import logging
import multiprocessing
import os
import signal
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import parse_qsl

import pytest

from headrace import Refused, Unavailable, UsageError
from headrace.connections import Connection
from headrace.rest import refresh_tokens
from headrace.rest.client import Client
from headrace.rest.feed import RestFeed
from headrace.rest.server import Server
from headrace.rest.settings import Access, Resource
from headrace.rest.token_store import TokenFiles
from headrace.validation import convert
from rest.api_server import ROWS, Reply, open_feed, page_of, records
from rest.services.oauth import CLIENT_ID, CLIENT_SECRET, FIRST_TOKEN, Issuer

AUTH = {
    "type": "oauth2",
    "grant": "refresh_token",
    "token_url": "/token",
    "login": CLIENT_ID,
    "secret_env": "CRM_SECRET",
    "refresh_token_env": "CRM_REFRESH",
}
PAGED = {"pagination": {"type": "page", "start": 1}}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_HOME", str(tmp_path))
    monkeypatch.setenv("CRM_SECRET", CLIENT_SECRET)
    monkeypatch.setenv("CRM_REFRESH", FIRST_TOKEN)
    return tmp_path


@pytest.fixture
def issuer():
    return Issuer()


@pytest.fixture
def server(api, issuer):
    def answer(asked):
        if asked.path == "/token":
            return issuer(asked)
        return page_of(asked, size=12) if issuer.accepts(asked) else Reply(status=401)

    return api(answer)


def read(server, **changes):
    return records(server.url, auth=AUTH | changes, **PAGED)


@pytest.mark.parametrize("rotates", [True, False])
def test_each_run_uses_the_token_that_the_last_one_left(server, issuer, home, rotates):
    issuer.rotates = rotates
    assert [read(server), read(server), read(server)] == [ROWS] * 3
    assert (issuer.issued, issuer.refused) == (3, 0)
    (saved,) = home.glob("tokens/*.json")
    assert (saved.stat().st_mode & 0o777, saved.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_a_rotated_token_is_kept_though_the_load_fails(server):
    with pytest.raises(Refused, match="has no"):
        records(server.url, auth=AUTH, records="missing")
    assert read(server) == ROWS


def test_a_newly_configured_token_supersedes_the_saved_one(server, issuer, monkeypatch):
    read(server)
    issuer.refresh_token = "after-a-new-login"
    with pytest.raises(Refused, match=r"(?s)expired.*new login.*variable CRM_REFRESH"):
        read(server)
    monkeypatch.setenv("CRM_REFRESH", "after-a-new-login")
    assert [read(server), read(server)] == [ROWS] * 2


def test_a_token_that_another_place_has_used_up_is_named_as_such(server, issuer, home, monkeypatch):
    read(server)
    monkeypatch.setenv("HEADRACE_HOME", str(home / "other"))
    with pytest.raises(Refused, match=r"(?s)used up.*by Airflow.*each need a login of their own"):
        read(server)
    issuer.refresh_token = "a-login-of-its-own"
    monkeypatch.setenv("CRM_REFRESH", issuer.refresh_token)
    assert read(server) == ROWS


def test_two_variables_with_one_token_share_its_successors(server, monkeypatch):
    monkeypatch.setenv("COPY", FIRST_TOKEN)
    assert [read(server), read(server, refresh_token_env="COPY"), read(server)] == [ROWS] * 3


def test_two_accounts_keep_their_own_tokens_and_cursors(api, monkeypatch):
    def answer(asked):
        if asked.path != "/token":
            return [{"as": asked.headers["Authorization"]}]
        token = dict(parse_qsl(asked.body.decode()))["refresh_token"]
        return {"access_token": token, "refresh_token": token + "+"}

    url, other = api(answer).url, AUTH | {"refresh_token_env": "OTHER"}
    monkeypatch.setenv("OTHER", "other-0")
    seen = [records(url, auth=auth)[0]["as"].split()[1] for auth in (AUTH, other, AUTH, other)]
    assert seen == ["refresh-0", "other-0", "refresh-0+", "other-0+"]
    with open_feed(url, auth=AUTH) as one, open_feed(url, auth=other) as two:
        assert one.identities != two.identities


def test_runs_that_start_together_take_turns_and_share_one_refresh(server, issuer, monkeypatch):
    turn, together = TokenFiles.turn, threading.Barrier(4)

    def turn_once_all_wait(store, name):
        together.wait(30)
        return turn(store, name)

    monkeypatch.setattr(TokenFiles, "turn", turn_once_all_wait)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, [server] * 4)) == [ROWS] * 4
    assert (issuer.issued, issuer.refused) == (1, 0)


def test_a_run_takes_the_access_token_of_one_that_logged_it_out(server, issuer):
    with open_feed(server.url, auth=AUTH, **PAGED) as feed:
        slow = feed.records()
        first = next(slow)
        assert read(server) == ROWS
        assert [first, *slow] == ROWS
    assert issuer.issued == 2


def test_a_token_that_expires_between_pages_is_refreshed(server, issuer):
    with open_feed(server.url, auth=AUTH, **PAGED) as feed:
        rows = feed.records()
        first = next(rows)
        issuer.access_token = None
        assert [first, *rows] == ROWS
    assert read(server) == ROWS


def test_a_failed_refresh_is_not_taken_for_the_end_of_the_pages(server, issuer):
    paging = {"type": "page", "start": 1, "end_statuses": [400]}
    with open_feed(server.url, auth=AUTH, pagination=paging) as feed:
        rows = feed.records()
        next(rows)
        issuer.access_token = issuer.refresh_token = "revoked"
        with pytest.raises(Refused, match="new login"):
            list(rows)


def killed_run(server, at_request, is_answered):
    """Run in another process, and kill it before or after the server acts on that request."""
    answer, before = server.answer, len(server.asked)
    process = multiprocessing.get_context("spawn").Process(
        target=records, args=[server.url], kwargs={"auth": AUTH, **PAGED}
    )

    def answer_or_kill(asked):
        if len(server.asked) - before != at_request:
            return answer(asked)
        if is_answered:
            answer(asked)
        os.kill(process.pid, signal.SIGKILL)
        return Reply(status=503)

    server.answer = answer_or_kill
    process.start()
    process.join(60)
    server.answer = answer
    assert process.exitcode == -signal.SIGKILL


@pytest.mark.parametrize("at_request", [1, 2, 3, 4])
def test_a_run_that_is_killed_at_any_request_leaves_a_usable_token(server, at_request):
    killed_run(server, at_request, is_answered=at_request > 1)
    assert read(server) == ROWS


def test_a_token_lost_between_rotation_and_saving_needs_a_new_login(server):
    killed_run(server, 1, is_answered=True)
    for _ in range(2):
        with pytest.raises(Refused, match=r"(?s)token is lost.*needs a new login"):
            read(server)


def test_no_token_is_spent_unless_its_successor_can_be_saved(server, issuer, home):
    (home / "tokens").write_text("a file where the folder should be")
    with pytest.raises(Unavailable, match="HEADRACE_HOME"):
        read(server)
    assert server.asked == []


@pytest.mark.parametrize("failures", [2, 9])
def test_saving_a_rotated_token_is_tried_again(server, issuer, monkeypatch, failures):
    write, waits = TokenFiles.write, []

    def write_or_fail(store, name, login):
        if issuer.issued and len(waits) < failures:
            raise Unavailable("The disk is full.")
        write(store, name, login)

    monkeypatch.setattr(TokenFiles, "write", write_or_fail)
    monkeypatch.setattr(refresh_tokens, "time", SimpleNamespace(sleep=waits.append))
    if failures == 2:
        assert [read(server), read(server)] == [ROWS] * 2
    else:
        with pytest.raises(Refused, match=r"(?s)could not be saved.*disk is full.*new login"):
            read(server)


def test_a_connection_gives_its_token_only_to_the_token_server(server):
    connection = Connection(
        "crm",
        host=server.url,
        login=CLIENT_ID,
        password=CLIENT_SECRET,
        extra={"refresh_token": FIRST_TOKEN},
    )
    auth = {"type": "oauth2", "grant": "refresh_token", "token_url": "/token"}
    with closing(Client(Server.of(connection), convert({"auth": auth}, Access))) as client:
        assert list(RestFeed(client, convert(PAGED, Resource)).records()) == ROWS
    assert not [asked for asked in server.asked if FIRST_TOKEN in str(asked.headers)]


def test_a_client_without_a_secret_sends_its_id_as_a_field(api):
    server = api(lambda asked: {"access_token": "abcd"} if asked.body else ROWS)
    assert records(server.url, auth=AUTH | {"secret_env": None}) == ROWS
    form = {"grant_type": "refresh_token", "refresh_token": FIRST_TOKEN, "client_id": CLIENT_ID}
    assert dict(parse_qsl(server.asked[0].body.decode())) == form
    assert "Authorization" not in server.asked[0].headers


@pytest.mark.parametrize(("wanted", "sent"), [("body", "header"), ("header", "body")])
def test_a_server_that_wants_the_credentials_elsewhere_is_named(server, issuer, wanted, sent):
    issuer.credentials_in = wanted
    with pytest.raises(Refused, match=f"set `credentials_in: {wanted}`"):
        read(server, credentials_in=sent)
    assert read(server, credentials_in=wanted) == ROWS


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (Reply({"status": "BAD_CLIENT_ID"}, 400), "credentials_in: body"),
        (Reply({"error": "invalid_request", "message": "client_id missing"}, 400), "in: body"),
        ({"error": "incorrect_client_credentials"}, "credentials_in: body"),
        (Reply({"status": "BAD_REFRESH_TOKEN"}, 400), "new login"),
        (Reply({"message": "Refresh token has expired"}, 401), "new login"),
        ({"error": "bad_refresh_token"}, "new login"),
        (Reply({"error": "invalid_scope"}, 400), "Check the scope"),
        (Reply(b"Not found", 404), "Check `token_url`"),
    ],
)
def test_a_refusal_by_the_token_server_gets_fitting_advice(api, reply, advice):
    with pytest.raises(Refused) as caught:
        read(api(lambda asked: reply))
    assert advice in caught.value.hint


def test_no_error_or_log_shows_a_token(server, caplog):
    caplog.set_level(logging.DEBUG)
    read(server)
    server.answer = lambda asked: Reply(asked.body.replace(b"=", b" "), 400)
    with pytest.raises(Refused) as caught:
        read(server, credentials_in="body")
    shown = "".join(traceback.format_exception(caught.value)) + caplog.text
    assert "refresh_token ***" in shown
    assert not [secret for secret in ("refresh-", "access-", CLIENT_SECRET) if secret in shown]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"params": {"scope": "{{ var.value.scope }}"}}, "cannot hold a template"),
        ({"token_url": "/{{ params.tenant }}/token"}, "cannot hold a template"),
        ({"params": {"refresh_token": "abcd"}}, "does not go in the `params`"),
        ({"grant": "client_credentials"}, "needs `grant` refresh_token"),
    ],
)
def test_a_setting_that_would_not_work_is_refused(changes, message):
    with pytest.raises(UsageError, match=message):
        convert({"auth": AUTH | changes}, Access)


def test_json_in_a_field_is_no_template(server):
    assert read(server, params={"claims": '{"token": {"acr": {"essential": true}}}'}) == ROWS


def test_a_missing_refresh_token_says_where_to_put_it(server):
    with pytest.raises(Refused, match="extra `refresh_token`"):
        read(server, refresh_token_env=None)
    with pytest.raises(Refused, match="`refresh_token_env` names is not set"):
        read(server, refresh_token_env="NOT_SET")
