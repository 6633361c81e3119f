import json
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import headrace
from headrace.cli import main
from headrace.report import Task
from support.ledgers import Ledger

FORMAT_1 = Path(__file__).parents[1] / "postgres" / "ledger_format_1.sql"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(dsn):
    return lambda *args: CliRunner().invoke(main, [*args, "--to", dsn], catch_exceptions=False)


@pytest.fixture
def load(dsn, db):
    """Load files, given by name and text, into a table whose `n` takes only integers."""
    db.execute("create table t (id integer primary key, n integer, note text)")

    def load(files, table="t", **options):
        for name, text in files.items():
            Path(name).write_bytes(text.encode())
        source = next(iter(files)) if len(files) == 1 else "part_*"
        return headrace.load(source, table, dsn, **{"max_rejects": 100, **options})

    return load


def listed(cli, *args):
    return json.loads(cli("history", "--json", *args).stdout)


def test_a_database_with_no_ledger(cli, db):
    assert cli("history").stdout.startswith("No loads found")
    assert listed(cli) == []
    assert cli("history", "--prune", "0").stdout.startswith("Pruned 0 loads")
    assert cli("history", "1").exit_code == 1
    assert db.execute("select to_regnamespace('headrace')").fetchone() == (None,)


def test_loads_are_listed_newest_first_and_filtered(cli, load):
    load({"a.csv": "id,n\n1,1\n2,x\n"})
    load({"b.csv": "id\n1\n"}, table='other."My.T%"')
    with pytest.raises(headrace.Refused):
        load({"c.csv": "id,n\n3,x\n"}, max_rejects=0)

    assert [(x["table_name"], x["status"]) for x in listed(cli)] == [
        ("t", "failed"),
        ("My.T%", "loaded"),
        ("t", "loaded"),
    ]
    assert [x["id"] for x in listed(cli, "--table", "t")] == [3, 1]
    assert [x["id"] for x in listed(cli, "--table", 'other."My.T%"')] == [2]
    assert [x["id"] for x in listed(cli, "--status", "loaded", "--limit", "1")] == [2]
    oldest = cli("history").stdout.splitlines()[-1].split()
    assert oldest[3:11] == ["loaded", "public.t", "append", "2", "1", "0", "0", "1"]
    assert '"x"' in cli("history", "3").stdout.partition("Error")[2]


def test_one_load_shows_its_rejected_rows_as_inert_text(cli, load):
    load({"a.csv": "id,n\n1,1\n2,\x1b[2J\n3,[bold]\n"})
    shown = cli("history", "1").stdout
    assert "3 read, 1 inserted, 2 rejected" in shown
    assert r"'2,\x1b[2J'" in shown
    assert "3,[bold]" in shown
    assert "(1 of 2 rejected rows)" in cli("history", "1", "--limit", "1").stdout
    rejects = listed(cli, "1")["rejects"]
    assert [(r["line"], r["column_name"], r["record"]) for r in rejects] == [
        (3, "n", "2,\x1b[2J"),
        (4, "n", "3,[bold]"),
    ]


def correct_and_reload(cli, printed):
    for line in printed.splitlines():
        if line.startswith("  headrace load"):
            _, *words = shlex.split(line.replace("KEY", "id"))
            file = Path(words[1])
            file.write_bytes(file.read_bytes().replace(b"oops", b"7"))
            assert cli(*words).exit_code == 0


@pytest.mark.parametrize(
    "options", [{}, {"mode": "replace"}, {"mode": "merge", "key": "id"}], ids=str
)
def test_rejected_rows_come_out_exact_and_load_again(cli, load, db, options):
    bad = '2;oops;"é ""x""\r\n; 007 "'
    load({"a.csv": f"ID;n;note\r\n1;1;a\r\n{bad}\r\n"}, **options)
    printed = cli("history", "1", "--write-rejects", "my fix.csv").stdout
    assert "--to DSN" in printed
    assert Path("my fix.csv").read_bytes().decode() == f"ID;n;note\n{bad}\n"

    correct_and_reload(cli, printed)
    rows = db.execute("select * from t order by id").fetchall()
    assert rows == [(1, 1, "a"), (2, 7, 'é "x"\r\n; 007 ')]


def test_each_header_gets_its_own_file(cli, load, db):
    load(
        {
            "part_1.csv": "id,n\n1,oops\n9,9\n",
            "part_2.csv": "n,id\noops,2\n",
            "part_3.csv": "id,n\n3,oops\n",
        }
    )
    printed = cli("history", "1", "--write-rejects", "fix.csv").stdout
    assert Path("fix-1.csv").read_text() == "id,n\n1,oops\n3,oops\n"
    assert Path("fix-2.csv").read_text() == "n,id\noops,2\n"
    correct_and_reload(cli, printed)
    assert db.execute("select id from t where n = 7 order by 1").fetchall() == [(1,), (2,), (3,)]


def test_rows_rejected_from_slices_go_back_with_the_values_of_their_paths(cli, load, db):
    added = {"day": {"from": "file", "match": r"part_(\d+)"}, "file": {"from": "file"}}
    files = {"part_1.csv": "id,n\n1,1\n2,oops\n", "part_2,a=b.csv": "id,n\n3,oops\n4,4\n"}
    load(files, mode="replace", within=["day"], add=added)
    printed = cli("history", "1", "--write-rejects", "fix.csv").stdout
    assert all(flag in printed.partition("except")[2] for flag in ("--mode", "--within", "--add"))
    correct_and_reload(cli, printed)
    first, second = files
    rows = db.execute("select n, day, file from t order by id").fetchall()
    assert rows == [(1, 1, first), (7, 1, first), (7, 2, second), (4, 2, second)]


def test_json_records_come_out_as_ndjson(cli, load, db):
    load({"a.json": '[{"id": 1, "n": 1},\n {"id": 2,\n  "n": "oops", "note": "=1.10\\n"}]'})
    assert cli("history", "1", "--write-rejects", "fix.csv").exit_code == 2
    printed = cli("history", "1", "--write-rejects", "fix.ndjson").stdout
    assert len(Path("fix.ndjson").read_text().splitlines()) == 1
    correct_and_reload(cli, printed)
    assert db.execute("select * from t where id = 2").fetchall() == [(2, 7, "=1.10\n")]


def test_a_formula_goes_only_to_a_text_file_and_reloads_unchanged(cli, load, db):
    load({"part_1.csv": "id,n\n1,oops\n9,9\n", "part_2.csv": "id,n,note\n2,oops,=1+1\n"})
    refused = cli("history", "1", "--write-rejects", "fix.CSV")
    assert refused.exit_code == 1
    assert ".txt" in refused.stderr
    assert list(Path().glob("fix*")) == []

    correct_and_reload(cli, cli("history", "1", "--write-rejects", "fix.txt").stdout)
    assert db.execute("select * from t where id = 2").fetchall() == [(2, 7, "=1+1")]


def test_an_existing_file_is_not_overwritten(cli, load):
    load({"a.csv": "id,n\n1,1\n2,x\n"})
    assert cli("history", "1", "--write-rejects", "a.csv").exit_code == 1
    assert Path("a.csv").read_text() == "id,n\n1,1\n2,x\n"


@pytest.mark.parametrize(
    "args",
    [
        "--write-rejects a.csv",
        "1 --prune 3",
        "--prune -1",
        "--prune 3 --limit 1",
        "x",
        "--check 1",
        "--check --prune 0",
    ],
)
def test_wrong_usage(cli, args):
    assert cli("history", *args.split()).exit_code == 2


def test_pruning_forgets_loads_but_not_what_was_loaded(cli, load, db, dsn):
    task = Task("dag", "task", "run")
    load({"a.csv": "id,n\n1,1\n2,x\n"})
    headrace.load([{"id": 5}], "t", dsn, task=task)
    load({"b.csv": "id\n3\n"})
    load({"c.csv": "id\n4\n"}, table="dropped")
    db.execute("drop table dropped")
    db.execute("update headrace.loads set started_at = now() - interval '10 days'")

    assert cli("history", "--prune", "11").stdout.startswith("Pruned 0 loads")
    assert cli("history", "--prune", "9", "--table", "dropped").stdout.startswith("Pruned 1 load ")
    assert cli("history", "--prune", "9").stdout.startswith("Pruned 2 loads")
    assert [x["id"] for x in listed(cli)] == [3]
    assert db.execute("select count(*) from headrace.rejects").fetchone() == (0,)
    assert headrace.load("a.csv", "t", dsn).status == "skipped"
    assert headrace.load([{"id": 5}], "t", dsn, task=task).status == "skipped"


def test_a_newer_ledger_is_neither_read_nor_pruned(cli, load, db):
    load({"a.csv": "id\n1\n"})
    db.execute("update headrace.format set version = 999")
    assert cli("history").exit_code == 1
    assert cli("history", "--prune", "0").exit_code == 1


def test_a_check_lists_failed_and_late_tables(cli, db):
    ledger = Ledger(db)
    assert "no loads to check" in cli("history", "--check").stderr
    ledger.daily("well")
    ledger.add("_tmp_old", 500, due_in_hours=24, dag_id="d")
    assert cli("history", "--check").exit_code == 0
    assert {entry["table_name"] for entry in listed(cli)} == {"well"}

    ledger.daily("stale", last_hours_ago=9 * 24)
    failed = ledger.add("broken", status="failed")
    checked = cli("history", "--check")
    assert checked.exit_code == 1
    assert [line.split()[:2] for line in checked.stdout.splitlines()[2:]] == [
        ["public.broken", "failed"],
        ["public.stale", "late"],
    ]
    assert listed(cli, "--check", "--table", "broken") == [
        {"table": "public.broken", "state": "failed", "load": failed, "reason": "It broke."}
    ]
    assert cli("history", "--check", "--table", "well").exit_code == 0
    assert cli("history", "--check", "--table", "misspelt").exit_code == 1


def test_pruning_a_late_table_retires_it(cli, db):
    ledger = Ledger(db)
    ledger.daily("retired", last_hours_ago=9 * 24, due_in_hours=24)
    cli("history", "--prune", "30")
    assert cli("history", "--check").exit_code == 1
    cli("history", "--prune", "0", "--table", "retired")
    assert cli("history", "--check").exit_code == 0


def test_a_load_names_its_children_and_its_failed_check(cli, dsn):
    options = {"children": {"items": "items"}, "key": "id", "checks": ["total >= 0"]}
    headrace.load([{"id": 1, "total": 5, "items": [{"n": 1}] * 7}], "orders", dsn, **options)
    with pytest.raises(headrace.Refused):
        headrace.load([{"id": 2, "total": -5, "items": []}], "orders", dsn, **options)
    assert "Children public.items, 7 rows (load 2)" in cli("history", "1").stdout
    assert "Parent   load 1" in cli("history", "2").stdout
    assert "Check    failed: total >= 0" in cli("history", "3").stdout


def test_pruning_forgets_a_dropped_table_once_its_loads_are_gone(cli, load, db):
    for table in ("kept", "renamed", "dropped", "dropped_lately"):
        load({"a.csv": "id\n1\n"}, table=table)
    db.execute("drop table dropped, dropped_lately; alter table renamed rename to other")
    db.execute("update headrace.loads set started_at = now() - interval '10 days' where id < 4")
    cli("history", "--prune", "9")
    known = "select table_name from headrace.tables t join headrace.files on table_id = t.id"
    assert sorted(db.execute(known)) == [("dropped_lately",), ("kept",), ("renamed",)]
    assert db.execute("select count(*) from headrace.files").fetchone() == (3,)


def test_a_ledger_of_format_1_is_read_as_it_is(cli, db):
    db.execute(FORMAT_1.read_text())
    assert [(x["id"], x["parent_id"]) for x in listed(cli)] == [(2, None), (1, None)]
    assert "2;bad" in cli("history", "1").stdout
    assert cli("history", "--check").exit_code == 0
    assert cli("history", "--prune", "0").stdout.startswith("Pruned 0 loads")
    assert db.execute("select version from headrace.format").fetchone() == (1,)


def test_a_pipeline_whose_folder_is_missing_fails_the_check_until_it_is_back(cli):
    Path("dags").mkdir()
    Path("dags/p.yaml").write_text("source: {files: drop/*.csv}\ntarget: {table: t}")
    assert cli("run", "dags/p.yaml", "--dry-run").exit_code == 1
    assert listed(cli) == []
    assert cli("run", "dags/p.yaml").exit_code == 1
    (trouble,) = listed(cli, "--check")
    assert (trouble["table"], trouble["state"]) == ("public.t", "failed")
    assert "does not exist" in trouble["reason"]
    Path("drop").mkdir()
    assert cli("run", "dags/p.yaml").exit_code == 0
    assert cli("history", "--check").exit_code == 0
