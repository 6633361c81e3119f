"""Release 0.1.0 wrote ledger_format_1.sql, and 0.4.0 ledger_format_2.sql."""

import io
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import pytest
from click.testing import CliRunner
from psycopg.conninfo import make_conninfo

import headrace
from headrace.cli import main
from headrace.sources import Stream, locations
from rest.api_server import Reply
from support.feeds import ListFeed

DEFINITION = """
    select table_name, column_name, data_type, is_nullable, is_identity, column_default
    from information_schema.columns where table_schema = 'headrace'
    union all
    select tablename, regexp_replace(indexdef, 'INDEX \\S+', ''), '', '', '', ''
    from pg_indexes where schemaname = 'headrace' order by 1, 2
"""


def stream(name, content):
    return Stream(name, lambda: nullcontext(io.BytesIO(content)))


JANUARY = stream("january.csv", b"Order No;day;total;later\n1;25/12/2024;0,5;\n2;bad\n")


every_format = pytest.mark.parametrize("old_format", [1, 2])


@pytest.fixture
def old_format():
    return 1


@pytest.fixture
def old(db, old_format):
    db.execute(Path(__file__).with_name(f"ledger_format_{old_format}.sql").read_text())
    return db


def version(db):
    return db.execute("select version from headrace.format").fetchone()[0]


def test_everything_that_format_1_knew_still_counts(dsn, old):
    assert headrace.load(JANUARY, "t", dsn).status == "skipped"
    assert headrace.load(JANUARY, "t", dsn, sheet="any part").status == "skipped"
    headrace.load(stream("more.csv", b"Order No;day;total;later\n3;03/04/2025;1.234;7\n"), "t", dsn)
    added = old.execute("select day::text, total, later from t where order_no = 3").fetchall()
    assert added == [("2025-04-03", 1234, 7)]
    feed = ListFeed([], "updated", cursor_field="at")
    headrace.load(feed, "fed", dsn, mode="merge", key="id")
    assert feed.asked == ["2024-12-25"]
    assert old.execute("select load_id, record from headrace.rejects").fetchall() == [(1, "2;bad")]
    assert old.execute("select count(*) from headrace.loads").fetchone() == (6,)


@pytest.mark.parametrize("old_format", [2])
def test_everything_that_format_2_knew_still_counts(dsn, old):
    assert headrace.load(JANUARY, "t", dsn).status == "skipped"
    feed = ListFeed([], "updated", cursor_field="at")
    headrace.load(feed, "fed", dsn, mode="merge", key="id")
    assert feed.asked == ["2024-12-25"]
    late = stream("late.csv", b"id,at,name,city\n1,1,Old,Oslo\n2,1,Deleted,Rome\n")
    headrace.load(late, "people", dsn, mode="merge", key="id", newest="at")
    assert old.execute("select id, name, city from people").fetchall() == [(1, "Ann", "Oslo")]
    assert old.execute("select load_id, record from headrace.rejects").fetchall() == [(1, "2;bad")]


@every_format
def test_a_migrated_ledger_is_like_a_new_one(dsn, old):
    headrace.load(JANUARY, "t", dsn)
    migrated = old.execute(DEFINITION).fetchall()
    old.execute("drop schema headrace cascade")
    headrace.load([{"a": 1}], "other", dsn)
    assert migrated == old.execute(DEFINITION).fetchall()


def test_a_cursor_that_two_logins_shared_goes_to_the_first(dsn, old):
    feeds = [ListFeed([], login, cursor_field="at") for login in ("first", "second")]
    for feed in feeds * 2:
        feed.identities = [feed.name, "updated"]
        headrace.load(feed, "fed", dsn, mode="merge", key="id")
    assert [feed.asked for feed in feeds] == [["2024-12-25"] * 2, [None] * 2]


def test_an_address_that_format_1_knew_without_a_parameter_stays_known(dsn, old, api):
    with JANUARY.open() as content:
        body = content.read()
    url = api(lambda asked: Reply(body)).url + "/x.csv?keyword=cats"
    old.execute("update headrace.files set location = %s", [locations.shown(url)])
    assert headrace.load(url, "t", dsn).status == "skipped"


@every_format
def test_several_loads_migrate_at_once_under_a_publication(dsn, old):
    old.execute("create publication everything for all tables")
    together = threading.Barrier(6)

    def load(number):
        together.wait()
        return headrace.load(JANUARY if number % 2 else [{"a": 1}], f"{'ut'[number % 2]}", dsn)

    with ThreadPoolExecutor(6) as pool:
        assert [report.status for report in pool.map(load, range(6))] == ["loaded", "skipped"] * 3
    assert version(old) == 3


@every_format
def test_a_dry_run_and_history_leave_the_format_as_it_is(dsn, old, old_format):
    assert headrace.load(JANUARY, "t", dsn, dry_run=True).status == "skipped"
    assert "january.csv" in CliRunner().invoke(main, ["history", "--to", dsn]).output
    assert version(old) == old_format


@every_format
def test_a_role_that_may_not_migrate_is_told_the_command_and_keeps_its_grants(dsn, old, old_format):
    role = f"writer_{uuid.uuid4().hex[:8]}"
    old.execute(f"""create role {role} login password 'sesame'; grant all on t to {role};
                    grant usage on schema headrace to {role};
                    grant select, insert, update, delete
                    on all tables in schema headrace to {role}""")
    limited = make_conninfo(dsn, user=role, password="sesame")
    with pytest.raises(headrace.Refused, match="headrace migrate"):
        headrace.load(JANUARY, "t", limited)
    assert version(old) == old_format
    assert CliRunner().invoke(main, ["migrate", "--to", dsn]).exit_code == 0
    assert headrace.load(JANUARY, "t", limited).status == "skipped"
    rights = "select has_table_privilege(%s, 'headrace.row_columns', 'insert')"
    assert old.execute(rights, [role]).fetchone() == (True,)


def test_a_ledger_that_a_restore_left_with_colliding_numbers(dsn, old):
    old.execute("""
        alter table headrace.tables drop constraint tables_pkey;
        create table bystander (x int); insert into bystander values (1);
        insert into headrace.tables
        select number, '{"created": true, "headers": {"[\\"gone\\", 0]": "gone"}}'
        from unnest(array['t', 'bystander', '4000000']::regclass[]) number""")
    with pytest.raises(headrace.Refused, match="`trust_ledger`"):
        headrace.load(JANUARY, "t", dsn)
    assert headrace.load(JANUARY, "t", dsn, trust_ledger=True).status == "skipped"
    kept = old.execute("select table_name, metadata ->> 'decimal' from headrace.tables order by 1")
    assert kept.fetchall() == [("fed", None), ("t", ",")]
