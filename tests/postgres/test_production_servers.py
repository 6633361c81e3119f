"""Databases as they are set up in production, and machines that run short."""

import os
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

import headrace
from support.feeds import ListFeed
from support.waiting import wait_for

MERGE = {"mode": "merge", "key": "id"}


@pytest.mark.parametrize("publish", ["insert, update, delete, truncate", "insert, update, delete"])
def test_a_publication_of_all_tables(dsn, db, publish):
    db.execute(f"create publication everything for all tables with (publish = '{publish}')")
    for value in "ab":
        headrace.load([{"id": 1, "v": value}], "t", dsn, **MERGE)
        headrace.load([{"id": 1, "v": value}], "u", dsn, mode="replace")
    assert db.execute("select t.v, u.v from t, u").fetchall() == [("b", "b")]


def test_a_replace_fires_delete_triggers(pg):
    pg.sql("""
        create table t (id int); insert into t values (1); create table audit (id int);
        create function note() returns trigger language plpgsql
            as 'begin insert into audit values (old.id); return old; end';
        create trigger note after delete on t for each row execute function note()""")
    pg.load("id\n2\n", mode="replace")
    assert (pg.sql("table audit"), pg.column()) == ([(1,)], ["2"])


def test_a_replace_does_not_wait_for_a_long_reader(pg):
    pg.load("a\n1\n")
    with psycopg.connect(pg.dsn) as reader:
        reader.execute("table t")
        pg.load("a\n2\n", mode="replace", lock_timeout=5)
    assert pg.column() == ["2"]


def test_new_readers_pass_while_a_change_of_columns_waits_for_a_long_one(pg):
    pg.load("a\n1\n")
    waiting = "select from pg_locks where relation = 't'::regclass and mode ~ 'ShareRow'"
    with ThreadPoolExecutor(1) as pool, psycopg.connect(pg.dsn) as long_reader:
        long_reader.execute("table t")
        load = pool.submit(pg.load, "a,b\n2,3\n", mode="replace", lock_timeout=120)
        wait_for(lambda: pg.connection.execute(waiting).rowcount, "the load to ask for its lock")
        with psycopg.connect(pg.dsn, options="-c lock_timeout=20s") as new_reader:
            assert new_reader.execute("table t").fetchall() == [(1,)]
        assert not load.done()
    assert (load.result().rows_deleted, pg.rows()) == (1, [("2", "3")])


OUR_SESSIONS = """select pid from pg_stat_activity
                  where application_name = 'headrace' and datname = current_database()"""


def test_no_connection_is_held_through_a_long_fetch(pg, monkeypatch):
    monkeypatch.setattr("headrace.postgres.connection._IDLE_SECONDS", 0.1)

    def slow_records():
        wait_for(lambda: not pg.sql(OUR_SESSIONS), "the load to hang up", 20)
        yield {"id": 1}

    assert pg.load(slow_records()).rows_inserted == 1


@pytest.mark.parametrize("is_dropped", [False, True])
def test_a_short_fetch_keeps_its_connection_unless_the_server_drops_it(pg, monkeypatch, is_dropped):
    monkeypatch.setattr("headrace.postgres.connection._IDLE_SECONDS", 600)
    during_fetch, during_load = [], []

    def records():
        during_fetch.extend(pid for (pid,) in pg.sql(OUR_SESSIONS))
        for pid in during_fetch if is_dropped else ():
            pg.sql("select pg_terminate_backend(%s, 20000)", pid)
        yield {"id": 1}

    pg.load(records(), after=lambda connection: during_load.append(connection.info.backend_pid))
    assert during_fetch
    assert (during_load[0] in during_fetch) != is_dropped
    assert pg.rows() == [("1",)]


def test_a_role_without_temporary_tables_is_told_the_grant(dsn, db):
    role, name = f"role_{uuid.uuid4().hex[:8]}", db.info.dbname
    db.execute(f"""create role {role} login password 'sesame'; grant all on schema public to {role};
                   revoke temp on database {name} from public;
                   grant create on database {name} to {role}""")
    limited = make_conninfo(dsn, user=role, password="sesame")
    headrace.load([{"id": 1, "v": "a"}], "t", limited, **MERGE)
    with pytest.raises(headrace.Refused, match="GRANT TEMPORARY") as caught:
        headrace.load([{"id": 1, "v": "b"}], "t", limited, **MERGE)
    db.execute(caught.value.hint.removeprefix("Ask for: "))
    assert headrace.load([{"id": 1, "v": "b"}], "t", limited, **MERGE).rows_updated == 1


def test_a_feed_that_may_be_one_page_of_many_shrinks_no_table(pg):
    doubt = headrace.Refused("This may be one page.")
    records = [{"id": number} for number in range(3)]
    pg.load(ListFeed(records, if_table_shrinks=doubt), mode="replace")
    pg.load(ListFeed(records, if_table_shrinks=doubt), mode="replace")
    for options in ({"mode": "replace"}, MERGE | {"delete_missing": True}):
        assert "one page" in pg.refusal(ListFeed(records[:2], if_table_shrinks=doubt), **options)


def test_running_out_of_memory_is_explained_and_recorded(pg):
    def progress(rows, fraction):
        raise MemoryError

    with pytest.raises(headrace.Unavailable, match="out of memory"):
        pg.load("a\n1\n", progress=progress)
    assert pg.sql("select error ~ 'memory' from headrace.loads order by id desc limit 1") == [
        (True,)
    ]


def piped_load(pg, limits=""):
    line = f"{limits} exec {sys.executable} -m headrace load - --table t --to {pg.dsn}"
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(["bash", "-c", line], env=os.environ | {"TMPDIR": pg.folder}, **pipes)


def test_a_full_temporary_disk_is_named(pg):
    with piped_load(pg, "ulimit -f 100;") as process:
        _, said = process.communicate(b"a\n" + b"x\n" * 100_000)
    assert (process.returncode, b"TMPDIR" in said, b"Traceback" in said) == (1, True, False)


def test_the_next_load_removes_a_killed_ones_files_and_no_others(pg):
    with piped_load(pg) as killed, piped_load(pg) as running:
        wait_for(lambda: len(list(pg.folder.glob("*/*"))) == 2, "both loads to copy their input")
        killed.kill()
        killed.wait()
        with piped_load(pg) as next_load:
            next_load.communicate(b"a\nx\n")
        assert len(list(pg.folder.iterdir())) == 1
        running.communicate(b"a\ny\n")
    assert (pg.column(), list(pg.folder.iterdir())) == (["x", "y"], [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "id,ssn,n\n1,000-0001,5\n2,000-0002,x\n3,000-0003,7,8\n"),
        (
            "a.ndjson",
            '{"id": 1, "n": 5}\n{"id": 2, "ssn": "000-0002", "n": "x"}\n{"ssn": 000-0003}\n',
        ),
    ],
)
def test_a_column_that_is_left_out_reaches_no_message_and_no_table(pg, name, content):
    options = {"columns": ["id", "n"], "types": {"n": "bigint"}}
    message = pg.refusal(content, name, **options)
    report = pg.load(content, name, max_rejects=2, **options)
    kept = pg.sql(
        "select record from headrace.rejects where load_id = %s order by line", report.load_id
    )
    everything = [message, report, pg.sql("table headrace.rejects"), pg.sql("table headrace.loads")]
    assert kept == [("2,x" if name == "a.csv" else '{"id":2,"n":"x"}',), ("",)]
    assert "00-000" not in str(everything)
