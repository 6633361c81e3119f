"""What the ledger learns from tasks that end before a load, and what OpenLineage learns."""

import json
from importlib.util import find_spec

import psycopg
import pytest

DAGS = "tests/airflow/airflow_files/missed_dags.py"


@pytest.fixture(scope="module")
def site(dag_runner, new_database):
    with (
        new_database() as dsn,
        dag_runner(dsn) as run_dag,
        psycopg.connect(dsn, autocommit=True) as db,
    ):
        yield run_dag, db


def test_each_table_that_waited_for_the_task_is_marked_once(site):
    run_dag, db = site
    run = run_dag(DAGS, "missed")
    assert run.tries["breaks"] == 2
    query = "select table_name, status, task_id, error, due_at > now(), notes from headrace.loads"
    entries = db.execute(query + " order by 1, id").fetchall()
    assert [entry[:3] for entry in entries] == [
        ("after_failure", "failed", "breaks"),
        ("after_skip", "skipped", "skips"),
        ("anyway", "loaded", "anyway"),
        ("by_outlet", "loaded", "first_load"),
        ("by_outlet", "failed", "breaks"),
        ("fails_afterwards", "loaded", "fails_afterwards"),
        ("refused", "failed", "refused"),
    ]
    assert entries[0][3].splitlines() == [
        "ValueError: https://example.invalid/?api_key=*** refused ***",
        "The task breaks failed before a load began; public.after_failure is unchanged.",
    ]
    assert all(entry[4] for entry in entries)
    assert entries[0][5] == ["The task after_failure was to load the table."]


def test_openlineage_is_told_of_tables_and_row_counts(site, tmp_path):
    if not find_spec("airflow.providers.openlineage"):
        pytest.skip("needs the OpenLineage provider")
    run_dag, db = site
    file = tmp_path / "events.ndjson"
    transport = json.dumps({"type": "file", "log_file_path": str(file), "append": True})
    run = run_dag(DAGS, "traced", env={"AIRFLOW__OPENLINEAGE__TRANSPORT": transport})
    assert run.state == "success"

    def named(dataset):
        assert dataset["namespace"] == f"postgres://{db.info.host}:{db.info.port}"
        return dataset["name"].removeprefix(f"{db.info.dbname}.public.")

    told = {
        (event["job"]["name"], event["eventType"]): (
            [named(table) for table in event["inputs"]],
            {named(t): t["outputFacets"]["outputStatistics"]["rowCount"] for t in event["outputs"]},
        )
        for event in map(json.loads, file.read_text().splitlines())
        if event["outputs"]
    }
    assert told == {
        ("traced.twice", "COMPLETE"): ([], {"numbers": 3, "others": 1}),
        ("traced.mapped", "COMPLETE"): ([], {"mapped": 1}),
        ("traced.family", "COMPLETE"): ([], {"baskets": 1, "items": 2}),
        ("traced.classic", "RUNNING"): ([], {"classic": 1}),
        ("traced.doubled", "COMPLETE"): (["numbers"], {"doubled": 3}),
    }
